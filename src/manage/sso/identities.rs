//! Users who sign in through the provider, and the roles their groups give them.

use std::collections::BTreeSet;

use crate::domain::sso::roles::{self, GroupRole, GroupRule, SsoRole, SsoRoles};
use crate::manage::prelude::*;
use crate::manage::users;
use crate::store::Conn;
use crate::store::models::{Membership, User};
use crate::store::sso::Identity;
use crate::store::tokens::Token;

/// A user's link to the single sign-on provider.
#[derive(Debug, Clone)]
pub struct IdentityView {
    pub subject: String,
    pub groups: Vec<String>,
    /// The roles that the groups give, in words.
    pub given: Vec<String>,
    pub signed_in_at: Timestamp,
    pub password_works: bool,
}

/// Whether the user may sign in with a password. That would let them keep their roles by never asking the provider
/// again. An admin who was appointed by hand may, as the way in while the provider is down.
fn password_works(user: &User, identity: Option<&Identity>) -> bool {
    let is_admin_by_hand =
        |identity: &Identity| user.admin && identity.loans.iter().all(|loan| loan.team.is_some());
    user.has_password() && identity.is_none_or(is_admin_by_hand)
}

pub(in crate::manage) fn may_use_password(conn: &mut Conn, user: &User) -> Result<bool> {
    Ok(password_works(user, Identity::of_user(conn, &user.id)?.as_ref()))
}

fn in_words(catalog: &Catalog, ranks: &SsoRoles) -> Vec<String> {
    let words = ranks.iter().map(|(team, rank)| match team.as_ref().and_then(|id| catalog.teams.get(id)) {
        Some(team) if *rank == SsoRole::Lead => format!("Lead of {}", team.name),
        Some(team) => format!("Member of {}", team.name),
        None => "Admin".to_owned(),
    });
    words.collect()
}

pub fn of_user(caller: &Caller, id: UserId) -> TxFuture<'_, Option<IdentityView>> {
    caller.read(move |tx| {
        let user = users::visible(tx, &id)?;
        Ok(Identity::of_user(tx.conn, &id)?.map(|identity| {
            let lent = identity.loans.iter().map(|loan| (loan.team.clone(), loan.rank)).collect();
            IdentityView {
                password_works: password_works(user, Some(&identity)),
                given: in_words(tx.catalog, &lent),
                subject: identity.subject,
                groups: identity.group_names.0,
                signed_in_at: identity.signed_in_at,
            }
        }))
    })
}

/// The current admins. A transaction that changes roles tracks them here, since its catalog is from before.
pub(super) struct Admins(BTreeSet<UserId>);

impl Admins {
    pub fn of(catalog: &Catalog) -> Self {
        Self(catalog.users.values().filter(|user| user.admin).map(|user| user.id.clone()).collect())
    }
}

/// Brings the user's roles in line with what they have `earned`, and notes the loans in `identity`.
pub(super) fn apply(
    tx: &mut Transaction<'_>,
    admins: &mut Admins,
    user: &User,
    identity: &mut Identity,
    earned: &SsoRoles,
) -> Result<()> {
    let memberships = tx.catalog.memberships.iter().filter(|membership| membership.user_id == user.id);
    let mut held: SsoRoles =
        memberships.map(|row| (Some(row.team_id.clone()), SsoRole::of(row.role))).collect();
    held.extend(user.admin.then_some((None, SsoRole::Admin)));
    let (mut ranks, mut loans) = roles::settle(&held, &identity.loans, earned);
    if user.admin && !ranks.contains_key(&None) && admins.0.len() == 1 {
        // The last admin stays one, until there is another.
        ranks.insert(None, SsoRole::Admin);
        loans.push(GroupRole { team: None, rank: SsoRole::Admin, before: None });
    }
    identity.loans = Json(loans);
    if ranks == held {
        return Ok(());
    }

    for (team, rank) in held.iter().chain(&ranks).filter(|(team, _)| held.get(*team) != ranks.get(*team)) {
        let stays = ranks.contains_key(team);
        let Some(team) = team else {
            User { admin: stays, ..user.clone() }.save(tx.conn)?;
            admins.0.remove(&user.id);
            admins.0.extend(stays.then(|| user.id.clone()));
            continue;
        };
        let membership = Membership { team_id: team.clone(), user_id: user.id.clone(), role: rank.in_team() };
        if stays { membership.save(tx.conn)? } else { membership.delete(tx.conn)? }
    }
    let [before, after]: [Value; 2] =
        [&held, &ranks].map(|ranks| json!({ "roles": in_words(tx.catalog, ranks).join(", ") }));
    tx.audit(
        AuditAction::ApplyGroups,
        (AuditKind::User, user.id.as_str(), user.email.as_str()),
        before,
        after,
    )
}

pub(super) fn apply_to_all(tx: &mut Transaction<'_>, rules: &[GroupRule]) -> Result<()> {
    let (catalog, mut admins) = (tx.catalog, Admins::of(tx.catalog));
    let earned = |identity: &Identity| roles::earned(rules, &identity.group_names);
    let mut identities = Identity::all(tx.conn)?;
    // New admins come first, so that an admin whom they replace is not kept as the last one.
    identities.sort_by_cached_key(|identity| !earned(identity).contains_key(&None));
    for mut identity in identities {
        let (loans, earned) = (identity.loans.0.clone(), earned(&identity));
        apply(tx, &mut admins, catalog.user(&identity.user_id)?, &mut identity, &earned)?;
        if identity.loans.0 != loans {
            identity.save(tx.conn)?;
        }
    }
    Ok(())
}

fn release(tx: &mut Transaction<'_>, admins: &mut Admins, mut identity: Identity) -> Result<()> {
    let (catalog, id) = (tx.catalog, identity.user_id.clone());
    let user = catalog.user(&id)?;
    apply(tx, admins, user, &mut identity, &SsoRoles::new())?;
    identity.delete(tx.conn)?;
    let before = json!({ "subject": identity.subject });
    tx.audit(AuditAction::UnlinkSingleSignOn, (AuditKind::User, id.as_str(), user.email.as_str()), before, ())
}

pub(super) fn unlink_all(tx: &mut Transaction<'_>) -> Result<()> {
    let (identities, mut admins) = (Identity::all(tx.conn)?, Admins::of(tx.catalog));
    let can_get_in = |user: &User| {
        user.admin && password_works(user, identities.iter().find(|identity| identity.user_id == user.id))
    };
    if !identities.is_empty() && !tx.catalog.users.values().any(can_get_in) {
        return Err(Code::Conflict.because(
            "No admin could sign in afterwards. First add an admin who has a password, under Users.",
        ));
    }
    identities.into_iter().try_for_each(|identity| release(tx, &mut admins, identity))
}

/// Unlinks a user and signs them out. Their next sign-in through the provider links them again, by their address.
pub fn unlink(caller: &Caller, id: UserId) -> TxFuture<'_, ()> {
    caller.configure(move |tx| {
        users::visible(tx, &id)?;
        tx.actor.require_admin()?;
        let identity = Identity::of_user(tx.conn, &id)?.ok_or_else(|| Problem::not_found("link"))?;
        let mut admins = Admins::of(tx.catalog);
        release(tx, &mut admins, identity)?;
        Ok(Token::end_sign_ins(tx.conn, &id)?)
    })
}

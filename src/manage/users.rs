//! Managing users and their passwords.

use super::prelude::*;
use super::sso::identities;
use super::{access, passwords};
use crate::domain::account::{Email, Role};
use crate::store::models::{Membership, User};
use crate::store::tokens::Token;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UserView {
    pub id: UserId,
    pub email: Email,
    pub admin: bool,
    pub teams: Vec<UserTeam>,
    pub created_at: Timestamp,
}

/// One of a user's teams, with their role in it.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UserTeam {
    pub team_id: TeamId,
    pub name: String,
    pub role: Role,
}

#[derive(Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewUser {
    pub email: Email,
    pub password: Secret,
    #[serde(default, deserialize_with = "super::or_default")]
    pub admin: bool,
}

#[derive(Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UserChange {
    pub admin: Option<bool>,
    pub password: Option<Secret>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PasswordChange {
    pub current_password: Secret,
    pub new_password: Secret,
}

fn view(catalog: &Catalog, user: &User) -> UserView {
    let team = |membership: &Membership| {
        let name = catalog.teams.get(&membership.team_id)?.name.clone();
        Some(UserTeam { team_id: membership.team_id.clone(), name, role: membership.role })
    };
    let teams = catalog.memberships.iter().filter(|row| row.user_id == user.id).filter_map(team).collect();
    let User { id, email, admin, created_at, .. } = user.clone();
    UserView { id, email, admin, teams, created_at }
}

pub(super) fn visible<'a>(tx: &Transaction<'a>, id: &UserId) -> Result<&'a User> {
    tx.catalog
        .users
        .get(id)
        .filter(|_| tx.actor.admin || tx.actor.is(id))
        .ok_or_else(|| Problem::not_found("user"))
}

pub fn list(caller: &Caller, window: PageOptions) -> TxFuture<'_, Page<UserView>> {
    caller.read(move |tx| {
        tx.actor.require_admin()?;
        let page = window.page(tx.catalog.users.values().rev(), |user| user.id.as_str());
        Ok(page.map(|user| view(tx.catalog, user)))
    })
}

pub fn get(caller: &Caller, id: UserId) -> TxFuture<'_, UserView> {
    caller.read(move |tx| Ok(view(tx.catalog, visible(tx, &id)?)))
}

pub async fn me(caller: &Caller) -> Result<UserView> {
    get(caller, caller.user.clone().ok_or_else(|| Problem::not_found("user"))?).await
}

pub fn find(caller: &Caller, email: Email) -> TxFuture<'_, UserId> {
    caller.read(move |tx| {
        tx.actor.require_admin()?;
        Ok(with_email(tx.catalog, &email)?.id.clone())
    })
}

pub(super) fn with_email<'a>(catalog: &'a Catalog, email: &Email) -> Result<&'a User> {
    let missing = || {
        Code::InvalidRequest.at("email", format!("no user has the address {email}; an admin can add them"))
    };
    catalog.users.values().find(|user| user.email == *email).ok_or_else(missing)
}

pub async fn create(caller: &Caller, new: NewUser) -> Result<UserView> {
    caller.actor().await?.require_admin()?;
    let hash = passwords::hash("password", new.password).await?;
    let user = caller.configure(move |tx| insert(tx, new.email, hash, new.admin)).await?;
    get(caller, user.id).await
}

/// Adds a user without a password, who can sign in only through the identity provider.
pub async fn create_for_sso(caller: &Caller, email: Email, admin: bool) -> Result<UserView> {
    let user = caller.configure(move |tx| insert(tx, email, String::new(), admin)).await?;
    get(caller, user.id).await
}

pub(super) fn insert(
    tx: &mut Transaction<'_>,
    email: Email,
    password_hash: String,
    admin: bool,
) -> Result<User> {
    tx.actor.require_admin()?;
    if with_email(tx.catalog, &email).is_ok() {
        return Err(Code::Conflict.at("email", format!("a user with the address {email} already exists")));
    }
    let user = User { id: UserId::new(tx.now), email, password_hash, admin, created_at: tx.now };
    user.save(tx.conn)?;
    if admin {
        Token::end_setup_links(tx.conn)?;
    }
    if let Some(team) = tx.catalog.teams.keys().next().filter(|_| admin && tx.catalog.users.is_empty()) {
        Membership { team_id: team.clone(), user_id: user.id.clone(), role: Role::Lead }.save(tx.conn)?;
    }
    tx.audit(
        AuditAction::Create,
        (AuditKind::User, user.id.as_str(), user.email.as_str()),
        (),
        view(tx.catalog, &user),
    )?;
    Ok(user)
}

fn keep_an_admin(catalog: &Catalog, leaving: &User) -> Result<()> {
    let last = leaving.admin && !catalog.users.values().any(|user| user.admin && user.id != leaving.id);
    if last {
        Err(Code::Conflict.because("This is the last admin. Make another user an admin first."))
    } else {
        Ok(())
    }
}

/// Updates a user. A new password ends their sessions.
pub async fn update(caller: &Caller, id: UserId, change: UserChange) -> Result<UserView> {
    get(caller, id.clone()).await?;
    caller.actor().await?.require_admin()?;
    let hash = match change.password {
        Some(password) => Some(passwords::hash("password", password).await?),
        None => None,
    };
    caller
        .configure(move |tx| {
            tx.actor.require_admin()?;
            let before = visible(tx, &id)?;
            let user = User { admin: change.admin.unwrap_or(before.admin), ..before.clone() };
            if user.admin != before.admin {
                keep_an_admin(tx.catalog, before)?;
                user.save(tx.conn)?;
                let (before, after) = (view(tx.catalog, before), view(tx.catalog, &user));
                tx.audit(
                    AuditAction::Update,
                    (AuditKind::User, id.as_str(), user.email.as_str()),
                    before,
                    after,
                )?;
            }
            hash.map(|hash| set_password(tx, &user, hash)).transpose()?;
            Ok(view(tx.catalog, &user))
        })
        .await
}

fn set_password(tx: &mut Transaction<'_>, user: &User, password_hash: String) -> Result<()> {
    User { password_hash, ..user.clone() }.save(tx.conn)?;
    Token::end_sign_ins(tx.conn, &user.id)?;
    tx.audit(AuditAction::ChangePassword, (AuditKind::User, user.id.as_str(), user.email.as_str()), (), ())
}

/// Changes the caller's password and ends all their sessions. Returns the secret of a new one for the browser that
/// asked.
pub async fn change_own_password(caller: &Caller, change: PasswordChange) -> Result<Secret> {
    let id = me(caller).await?.id;
    let user = caller.read(move |tx| {
        let user = visible(tx, &id)?;
        match identities::may_use_password(tx.conn, user)? {
            true => Ok(user.clone()),
            false => Err(Code::Conflict.because("You sign in with single sign-on, not a password.")),
        }
    });
    let user = user.await?;
    access::throttle(&caller.engine, user.email.as_str())?;
    if !passwords::verify(change.current_password, Some(user.password_hash)).await? {
        return Err(Code::InvalidRequest.at("currentPassword", "does not match your password"));
    }
    let hash = passwords::hash("newPassword", change.new_password).await?;
    caller
        .configure(move |tx| {
            set_password(tx, visible(tx, &user.id)?, hash)?;
            access::start_session(tx.conn, Some(&user.id), tx.now)
        })
        .await
}

/// Deletes a user with their sessions, tokens and memberships.
pub fn delete(caller: &Caller, id: UserId) -> TxFuture<'_, ()> {
    caller.configure(move |tx| {
        let user = visible(tx, &id)?;
        tx.actor.require_admin()?;
        keep_an_admin(tx.catalog, user)?;
        user.delete(tx.conn)?;
        tx.audit(
            AuditAction::Delete,
            (AuditKind::User, id.as_str(), user.email.as_str()),
            view(tx.catalog, user),
            (),
        )
    })
}

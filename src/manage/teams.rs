//! Teams and their members. A team is made inactive rather than deleted, because its ledger stays its own.

use super::prelude::*;
use super::{require_unique, required, users};
use crate::domain::account::{Email, Role};
use crate::store::models::{Membership, Team, User};

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TeamView {
    pub id: TeamId,
    pub name: String,
    pub organization_id: OrganizationId,
    pub organization_name: String,
    pub active: bool,
    pub members: Vec<MemberView>,
    pub can_manage: bool,
    pub created_at: Timestamp,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MemberView {
    /// The same as `user_id`.
    pub id: UserId,
    pub user_id: UserId,
    pub email: Email,
    pub role: Role,
}

#[derive(Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct TeamDraft {
    pub name: Option<String>,
    pub organization_id: Option<OrganizationId>,
    pub active: Option<bool>,
}

/// A request to add a member. Leads cannot list users, so the member can be named by address too.
#[derive(Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct NewMember {
    pub user_id: Option<UserId>,
    pub email: Option<Email>,
    /// If this is left out, a new member gets `MEMBER`, and someone who is already in the team keeps their role.
    pub role: Option<Role>,
}

fn member(tx: &Transaction<'_>, membership: &Membership) -> Result<MemberView> {
    let user = tx.catalog.user(&membership.user_id)?;
    Ok(MemberView {
        id: user.id.clone(),
        user_id: user.id.clone(),
        email: user.email.clone(),
        role: membership.role,
    })
}

fn view(tx: &Transaction<'_>, team: &Team) -> TeamView {
    let memberships = tx.catalog.memberships.iter().filter(|membership| membership.team_id == team.id);
    let mut members: Vec<MemberView> =
        memberships.filter_map(|membership| member(tx, membership).ok()).collect();
    members.sort_by(|a, b| (a.role, a.email.as_str()).cmp(&(b.role, b.email.as_str())));
    let organization = tx.catalog.organizations.get(&team.organization_id);
    TeamView {
        id: team.id.clone(),
        name: team.name.clone(),
        organization_id: team.organization_id.clone(),
        organization_name: organization.map(|organization| organization.name.clone()).unwrap_or_default(),
        active: team.active,
        members,
        can_manage: tx.actor.team_access(&team.id) == Access::Manage,
        created_at: team.created_at,
    }
}

pub(super) fn find<'a>(tx: &Transaction<'a>, id: &TeamId, wanted: Access) -> Result<&'a Team> {
    tx.actor.team_access(id).require(wanted, "team")?;
    tx.catalog.team(id)
}

pub fn list(caller: &Caller, window: PageOptions) -> TxFuture<'_, Page<TeamView>> {
    caller.read(move |tx| {
        let readable =
            tx.catalog.teams.values().rev().filter(|team| tx.actor.team_access(&team.id) != Access::None);
        Ok(window.page(readable, |team| team.id.as_str()).map(|team| view(tx, team)))
    })
}

pub fn get(caller: &Caller, id: TeamId) -> TxFuture<'_, TeamView> {
    caller.read(move |tx| Ok(view(tx, find(tx, &id, Access::Read)?)))
}

pub fn create(caller: &Caller, draft: TeamDraft) -> TxFuture<'_, TeamView> {
    caller.configure(move |tx| tx.actor.require_admin().and_then(|()| put(tx, None, draft)))
}

/// Updates a team. A lead may rename it, and only an admin may change `organizationId` or `active`.
pub fn update(caller: &Caller, id: TeamId, draft: TeamDraft) -> TxFuture<'_, TeamView> {
    caller.configure(move |tx| {
        let team = find(tx, &id, Access::Manage)?;
        if draft.organization_id.is_some() || draft.active.is_some() {
            tx.actor.require_admin()?;
        }
        put(tx, Some(team), draft)
    })
}

pub(super) fn put(tx: &mut Transaction<'_>, saved: Option<&Team>, draft: TeamDraft) -> Result<TeamView> {
    let before = saved.map(|saved| view(tx, saved));
    let mut team = match saved {
        Some(saved) => saved.clone(),
        None => Team {
            id: TeamId::new(tx.now),
            organization_id: tx.catalog.first_organization()?.id.clone(),
            name: required("name", draft.name.clone())?,
            active: true,
            created_at: tx.now,
        },
    };
    team.name = validate::name("name", &draft.name.unwrap_or(team.name))?;
    team.organization_id = draft.organization_id.unwrap_or(team.organization_id);
    team.active = draft.active.unwrap_or(team.active);
    tx.catalog.organization(&team.organization_id)?;
    let is_sibling = |other: &&Team| other.id != team.id && other.organization_id == team.organization_id;
    let others = tx.catalog.teams.values().filter(is_sibling);
    require_unique("team", &team.name, others.map(|other| &other.name))?;
    team.save(tx.conn)?;
    let after = view(tx, &team);
    tx.audit_save((AuditKind::Team, team.id.as_str(), &team.name), before, &after)?;
    Ok(after)
}

/// Adds a member. Someone who is already in the team gets another role only if the request names one.
pub fn put_member(caller: &Caller, id: TeamId, new: NewMember) -> TxFuture<'_, MemberView> {
    caller.configure(move |tx| {
        let team = find(tx, &id, Access::Manage)?;
        let user = match (new.user_id, new.email) {
            (Some(user), None) => tx.catalog.user(&user)?,
            (None, Some(email)) => users::with_email(tx.catalog, &email)?,
            _ => return Err(Code::InvalidRequest.at("userId", "give either userId or email")),
        };
        let held = membership(tx.catalog, &id, &user.id).map(|row| row.role);
        set_role(tx, team, user, new.role.or(held).unwrap_or(Role::Member))
    })
}

/// Changes the role of someone who is in the team.
pub fn change_role(caller: &Caller, id: TeamId, user: UserId, role: Role) -> TxFuture<'_, MemberView> {
    caller.configure(move |tx| {
        let (team, catalog) = (find(tx, &id, Access::Manage)?, tx.catalog);
        membership(catalog, &id, &user).ok_or_else(|| Problem::not_found("member"))?;
        set_role(tx, team, catalog.user(&user)?, role)
    })
}

fn membership<'a>(catalog: &'a Catalog, team: &TeamId, user: &UserId) -> Option<&'a Membership> {
    catalog.memberships.iter().find(|row| row.team_id == *team && row.user_id == *user)
}

fn set_role(tx: &mut Transaction<'_>, team: &Team, user: &User, role: Role) -> Result<MemberView> {
    let held = membership(tx.catalog, &team.id, &user.id).map(|row| row.role);
    let membership = Membership { team_id: team.id.clone(), user_id: user.id.clone(), role };
    if held != Some(role) {
        membership.save(tx.conn)?;
        let before = json!({ "email": held.map(|_| &user.email), "role": held });
        let after = json!({ "email": user.email, "role": role });
        tx.audit(AuditAction::SetMember, (AuditKind::Team, team.id.as_str(), &team.name), before, after)?;
    }
    member(tx, &membership)
}

pub fn remove_member(caller: &Caller, id: TeamId, user: UserId) -> TxFuture<'_, ()> {
    caller.configure(move |tx| {
        let team = find(tx, &id, Access::Manage)?;
        let membership = membership(tx.catalog, &id, &user).ok_or_else(|| Problem::not_found("member"))?;
        membership.delete(tx.conn)?;
        let before = json!({ "email": tx.catalog.user(&user)?.email, "role": membership.role });
        tx.audit(AuditAction::RemoveMember, (AuditKind::Team, id.as_str(), &team.name), before, ())
    })
}

//! Registered repositories and their sharing.

use super::endpoints::{self, EndpointView, RotationRequest, WithSecret};
use super::prelude::*;
use crate::domain::git::installation::Retirement;
use crate::domain::keys::OwnerKey;
use crate::domain::repository::RepositoryAddress;
use crate::domain::signature::Scheme;
use crate::outbox::retired;
use crate::store::models::{Connection, Endpoint, EndpointKind, Owner, Share, Team};

/// A registered repository.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConnectionView {
    pub id: ConnectionId,
    pub url: String,
    pub host: String,
    pub full_name: String,
    pub owner_key: OwnerKey,
    pub active: bool,
    /// Why it is inactive, if the host's App can no longer reach it.
    pub retired: Option<Retirement>,
    pub team_id: TeamId,
    pub team_name: String,
    pub shared_with: Vec<SharedTeam>,
    pub endpoint_id: EndpointId,
    pub webhook_url: String,
    /// Whether runs have a credential for its host.
    pub host_connected: bool,
    pub automations: usize,
    pub can_manage: bool,
    pub created_at: Timestamp,
}

/// A team that a repository is, or could be, shared with.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SharedTeam {
    pub team_id: TeamId,
    pub name: String,
}

/// A request to register a repository.
#[derive(Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct NewConnection {
    pub team_id: TeamId,
    pub url: String,
    pub secret: Option<Secret>,
}

/// The members of a registered repository that an update changes.
#[derive(Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConnectionChange {
    pub active: Option<bool>,
}

/// A request to share a repository with a team.
#[derive(Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct NewShare {
    pub team_id: TeamId,
}

pub(super) fn endpoint<'a>(tx: &Transaction<'a>, id: &ConnectionId) -> Result<&'a Endpoint> {
    tx.catalog
        .endpoint_at(EndpointKind::Repository, id.as_str())
        .ok_or_else(|| Problem::not_found("repository"))
}

fn shared_team(team: &Team) -> SharedTeam {
    SharedTeam { team_id: team.id.clone(), name: team.name.clone() }
}

fn view(tx: &Transaction<'_>, connection: &Connection) -> Result<ConnectionView> {
    let (catalog, owner) = (tx.catalog, Owner::Repository(connection.id.clone()));
    let endpoint = endpoints::view(tx, endpoint(tx, &connection.id)?);
    let shares = catalog.shares.iter().filter(|share| share.connection_id == connection.id);
    let Connection { id, url, host, full_name, owner_key, active, team_id, created_at, .. } =
        connection.clone();
    Ok(ConnectionView {
        team_name: catalog.team(&team_id)?.name.clone(),
        shared_with: shares.filter_map(|share| catalog.teams.get(&share.team_id)).map(shared_team).collect(),
        endpoint_id: endpoint.id,
        webhook_url: endpoint.webhook_url.unwrap_or_default(),
        host_connected: catalog.host_called(&host).is_ok(),
        automations: catalog.automations_of(&owner).count(),
        can_manage: endpoint.can_manage,
        retired: connection.retirement(),
        id,
        url,
        host,
        full_name,
        owner_key,
        active,
        team_id,
        created_at,
    })
}

pub(super) fn find<'a>(tx: &Transaction<'a>, id: &ConnectionId, wanted: Access) -> Result<&'a Connection> {
    tx.access(&Owner::Repository(id.clone())).require(wanted, "repository")?;
    tx.catalog.connection(id)
}

pub fn list(caller: &Caller, window: PageOptions) -> TxFuture<'_, Page<ConnectionView>> {
    caller.read(move |tx| {
        let readable = tx.catalog.connections.keys().rev().filter_map(|id| find(tx, id, Access::Read).ok());
        window.page(readable, |connection| connection.id.as_str()).try_map(|connection| view(tx, connection))
    })
}

pub fn get(caller: &Caller, id: ConnectionId) -> TxFuture<'_, ConnectionView> {
    caller.read(move |tx| view(tx, find(tx, &id, Access::Read)?))
}

pub async fn create(caller: &Caller, new: NewConnection) -> Result<WithSecret<ConnectionView>> {
    let (id, secret) = caller.configure(move |tx| register(tx, new, None)).await?;
    Ok(WithSecret { item: get(caller, id).await?, secret: Some(secret) })
}

/// Registers a repository and returns its id and webhook secret. `vouched_id` is its id in the host's API.
pub(super) fn register(
    tx: &mut Transaction<'_>,
    new: NewConnection,
    vouched_id: Option<i64>,
) -> Result<(ConnectionId, Secret)> {
    tx.actor.require_admin()?;
    let (catalog, id) = (tx.catalog, ConnectionId::new(tx.now));
    let RepositoryAddress { host, full_name, url } = catalog.repository_address(&new.url)?;
    if let Some(other) = catalog.connections.values().find(|other| other.is_called(&host, &full_name)) {
        let team = &catalog.team(&other.team_id)?.name;
        return Err(Code::Conflict
            .at("url", format!("{} is already registered to {team}, which can share it", other.full_name)));
    }
    // A repository that used to have this name still has its key.
    let key = OwnerKey::repository(&host, &full_name);
    let taken = catalog.connections.values().any(|other| other.owner_key == key);
    let owner_key = if taken { OwnerKey::repository(&host, &format!("{full_name}+{id}")) } else { key };
    let team_id = catalog.team(&new.team_id)?.id.clone();
    let connection = Connection {
        id,
        team_id,
        host,
        full_name,
        url,
        owner_key,
        host_repository_id: None,
        app_repository_id: vouched_id,
        active: true,
        created_at: tx.now,
        installation: None,
    };
    connection.save(tx.conn)?;

    let mut endpoint =
        Endpoint::new(EndpointKind::Repository, connection.id.as_str(), &connection.full_name, tx.now);
    endpoint.connection_id = Some(connection.id.clone());
    let secret = endpoints::set_secret(tx, &mut endpoint, &Scheme::Github, RotationRequest::to(new.secret))?;
    endpoint.save(tx.conn)?;
    let after = json!({ "url": connection.url, "teamId": connection.team_id });
    tx.audit(
        AuditAction::Create,
        (AuditKind::Connection, connection.id.as_str(), &connection.full_name),
        (),
        after,
    )?;
    Ok((connection.id, secret))
}

pub fn update(caller: &Caller, id: ConnectionId, change: ConnectionChange) -> TxFuture<'_, ConnectionView> {
    caller.configure(move |tx| set_active(tx, &id, change.active))
}

pub(super) fn set_active(
    tx: &mut Transaction<'_>,
    id: &ConnectionId,
    active: Option<bool>,
) -> Result<ConnectionView> {
    let before = find(tx, id, Access::Manage)?;
    let connection = before.switched(active.unwrap_or(before.active));
    connection.save(tx.conn)?;
    if connection.active != before.active {
        super::jira::poll_now(tx)?;
        retired::count_without(tx.conn, tx.catalog, tx.now, before)?;
    }
    let (before, after) = (view(tx, before)?, view(tx, &connection)?);
    tx.audit(
        AuditAction::Update,
        (AuditKind::Connection, id.as_str(), &connection.full_name),
        before,
        &after,
    )?;
    Ok(after)
}

/// Deletes a repository with its automations and the team automations that act on it. Its decisions stay, and so does
/// what the guards remember.
pub fn delete(caller: &Caller, id: ConnectionId) -> TxFuture<'_, ()> {
    caller.configure(move |tx| {
        let connection = find(tx, &id, Access::Manage)?;
        tx.actor.require_admin()?;
        let before = view(tx, connection)?;
        for automation in tx.catalog.automations.values() {
            if automation
                .connection_id
                .iter()
                .chain(&automation.target_connection_id)
                .any(|other| *other == id)
            {
                super::automations::remove(tx, automation)?;
            }
        }
        connection.delete(tx.conn)?;
        retired::count_without(tx.conn, tx.catalog, tx.now, connection)?;
        tx.audit(AuditAction::Delete, (AuditKind::Connection, id.as_str(), &connection.full_name), before, ())
    })
}

pub fn rotate(
    caller: &Caller,
    id: ConnectionId,
    rotation: RotationRequest,
) -> TxFuture<'_, WithSecret<EndpointView>> {
    caller.configure(move |tx| {
        find(tx, &id, Access::Manage)?;
        endpoints::rotate_in(tx, endpoint(tx, &id)?, rotation)
    })
}

/// Lists the teams that a repository is not yet shared with. Its leads may see their names.
pub fn shareable(caller: &Caller, id: ConnectionId) -> TxFuture<'_, Vec<SharedTeam>> {
    caller.read(move |tx| {
        let connection = find(tx, &id, Access::Manage)?;
        let others = tx.catalog.teams.values().filter(|team| !tx.catalog.reaches(&team.id, connection));
        Ok(others.map(shared_team).collect())
    })
}

pub async fn share(caller: &Caller, id: ConnectionId, new: NewShare) -> Result<ConnectionView> {
    let shared = id.clone();
    caller.configure(move |tx| share_in(tx, &shared, &new.team_id)).await?;
    get(caller, id).await
}

pub(super) fn share_in(tx: &mut Transaction<'_>, id: &ConnectionId, team: &TeamId) -> Result<()> {
    let (connection, team) = (find(tx, id, Access::Manage)?, tx.catalog.team(team)?);
    if team.id == connection.team_id {
        return Err(Code::InvalidRequest.at("teamId", "is the team that owns the repository"));
    }
    Share { connection_id: id.clone(), team_id: team.id.clone() }.save(tx.conn)?;
    tx.audit(
        AuditAction::Share,
        (AuditKind::Connection, id.as_str(), &connection.full_name),
        (),
        json!({ "team": team.name }),
    )
}

pub fn unshare(caller: &Caller, id: ConnectionId, team: TeamId) -> TxFuture<'_, ()> {
    caller.configure(move |tx| unshare_in(tx, &id, &team))
}

pub(super) fn unshare_in(tx: &mut Transaction<'_>, id: &ConnectionId, team: &TeamId) -> Result<()> {
    let connection = find(tx, id, Access::Manage)?;
    let share = tx.catalog.shares.iter().find(|share| share.connection_id == *id && share.team_id == *team);
    share.ok_or_else(|| Problem::not_found("share"))?.delete(tx.conn)?;
    let before = json!({ "team": tx.catalog.team(team)?.name });
    tx.audit(AuditAction::Unshare, (AuditKind::Connection, id.as_str(), &connection.full_name), before, ())
}

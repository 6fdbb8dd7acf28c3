//! The choices that the automation editor offers: the possible owners, and what the chosen owner has.

use std::time::Duration;

use crate::domain::sources::SourceKind;
use crate::domain::steps::spending::PaidCommands;
use crate::manage::endpoints::{self, EndpointView};
use crate::manage::prelude::*;
use crate::policy::grants::Grants;
use crate::store::models::{Connection, EndpointKind, Owner, Team};

/// The repositories and teams that the caller may add an automation to, sorted by name.
pub struct OwnerChoices {
    pub repositories: Vec<(ConnectionId, String)>,
    pub teams: Vec<(TeamId, String)>,
}

/// What the automation editor can offer for one owner.
pub struct EditorChoices {
    pub owner: Owner,
    pub owner_name: String,
    /// The team whose settings apply.
    pub team: Option<(TeamId, String)>,
    /// A team's event endpoints.
    pub endpoints: Vec<EndpointView>,
    /// The repositories a team's runs may act on.
    pub repositories: Vec<(ConnectionId, String)>,
    pub switched_off: Vec<Setting>,
    pub highest_daily_cap: Option<u32>,
    pub paid_commands: PaidCommands,
    /// The mailboxes that the team is granted.
    pub mailboxes: Vec<(MailboxId, String)>,
    pub schedule_floor: Duration,
    pub now: Timestamp,
}

fn by_name<I>(named: impl Iterator<Item = (I, String)>) -> Vec<(I, String)> {
    let mut named: Vec<_> = named.collect();
    named.sort_by_cached_key(|(_, name)| name.to_lowercase());
    named
}

fn repository(connection: &Connection) -> (ConnectionId, String) {
    (connection.id.clone(), connection.full_name.clone())
}

fn team(team: &Team) -> (TeamId, String) {
    (team.id.clone(), team.name.clone())
}

pub fn owners(caller: &Caller) -> TxFuture<'_, OwnerChoices> {
    caller.read(|tx| {
        let manages = |team: &TeamId| tx.actor.team_access(team) == Access::Manage;
        let repositories = tx.catalog.connections.values().filter(|connection| manages(&connection.team_id));
        let teams = tx.catalog.teams.values().filter(|team| manages(&team.id));
        Ok(OwnerChoices {
            repositories: by_name(repositories.map(repository)),
            teams: by_name(teams.map(team)),
        })
    })
}

/// Loads the editor's choices for a repository, a team or, with neither id, the platform.
pub fn editor_choices(
    caller: &Caller,
    connection: Option<ConnectionId>,
    team_id: Option<TeamId>,
) -> TxFuture<'_, EditorChoices> {
    caller.read(move |tx| {
        let catalog = tx.catalog;
        let owner = super::managed_owner(tx, connection.as_ref(), team_id.as_ref())?;
        let owner_name = super::view::owner_name(catalog, &owner);
        let settings = Settings::of(catalog, catalog.team_of(&owner));
        let endpoints = catalog.endpoints.values().filter(|endpoint| {
            endpoint.kind == EndpointKind::Events && team_id.is_some() && endpoint.team_id == team_id
        });
        let is_reached = |other: &&Connection| team_id.as_ref().is_some_and(|id| catalog.reaches(id, other));
        let mailboxes = catalog.mailboxes.values().filter(|mailbox| mailbox.is_granted_to(team_id.as_ref()));
        Ok(EditorChoices {
            team: catalog.team_of(&owner).map(team),
            endpoints: endpoints.map(|endpoint| endpoints::view(tx, endpoint)).collect(),
            repositories: by_name(catalog.connections.values().filter(is_reached).map(repository)),
            switched_off: SourceKind::ALL
                .iter()
                .filter_map(|source| settings.switched_off(*source))
                .collect(),
            highest_daily_cap: settings.number(Setting::MaxRunsPerDay),
            paid_commands: super::defaults::paid_commands(Grants { catalog, team: catalog.team_of(&owner) }),
            mailboxes: by_name(mailboxes.map(|mailbox| (mailbox.id.clone(), mailbox.name.clone()))),
            schedule_floor: super::polling::schedule_floor(tx, catalog.team_of(&owner)),
            now: tx.now,
            owner,
            owner_name,
        })
    })
}

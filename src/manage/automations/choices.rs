//! What a form needs to know before there is an automation: who could own one, and what that owner has.

use std::time::Duration;

use super::draft::default_limits;
use crate::domain::ids::{ConnectionId, MailboxId, TeamId};
use crate::domain::limits::Limits;
use crate::domain::problem::Problem;
use crate::domain::settings::Setting;
use crate::domain::sources::SourceKind;
use crate::domain::time::Timestamp;
use crate::manage::Caller;
use crate::manage::endpoints::{self, EndpointView};
use crate::policy::permissions::Access;
use crate::policy::settings::Settings;
use crate::store::models::{Connection, Endpoint, EndpointKind, Owner, Team};

/// Where the caller may add an automation, by name.
pub struct Owners {
    pub repositories: Vec<(ConnectionId, String)>,
    pub teams: Vec<(TeamId, String)>,
}

pub struct EditorChoices {
    pub owner: Owner,
    pub owner_name: String,
    /// The team whose settings hold.
    pub team: Option<(TeamId, String)>,
    /// A team's event endpoints.
    pub endpoints: Vec<EndpointView>,
    /// The repositories a team's runs may act on.
    pub repositories: Vec<(ConnectionId, String)>,
    pub switched_off: Vec<Setting>,
    pub highest_daily_cap: Option<u32>,
    /// Those that the team is granted.
    pub mailboxes: Vec<(MailboxId, String)>,
    pub schedule_floor: Duration,
    pub now: Timestamp,
}

impl EditorChoices {
    /// What an automation gets if it sets no limits and this is its first when.
    pub fn limits(&self, source: SourceKind, endpoint: Option<&EndpointView>) -> Limits {
        default_limits(source, endpoint.and_then(|endpoint| endpoint.spec.as_ref()))
            .under(self.highest_daily_cap)
    }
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

pub async fn owners(caller: &Caller) -> Result<Owners, Problem> {
    caller
        .read(|tx| {
            let manages = |team: &TeamId| tx.actor.team_access(team) == Access::Manage;
            let repositories = tx.catalog.connections.values().filter(|own| manages(&own.team_id));
            let teams = tx.catalog.teams.values().filter(|own| manages(&own.id));
            Ok(Owners {
                repositories: by_name(repositories.map(repository)),
                teams: by_name(teams.map(team)),
            })
        })
        .await
}

/// With neither id, the platform's.
pub async fn editor_choices(
    caller: &Caller,
    connection: Option<ConnectionId>,
    team_id: Option<TeamId>,
) -> Result<EditorChoices, Problem> {
    caller
        .read(move |tx| {
            let catalog = tx.catalog;
            let owner = match super::named_owner(tx, connection.as_ref(), team_id.as_ref(), Access::Manage)? {
                Some(owner) => owner,
                None => tx.actor.require_admin().map(|()| Owner::Platform)?,
            };
            let owner_name = match &owner {
                Owner::Repository(id) => catalog.connection(id)?.full_name.clone(),
                Owner::Team(id) => catalog.team(id)?.name.clone(),
                Owner::Platform => "Platform".to_owned(),
            };
            let settings = Settings::of(catalog, catalog.team_of(&owner));
            let is_own = |endpoint: &&Endpoint| {
                endpoint.kind == EndpointKind::Events && team_id.is_some() && endpoint.team_id == team_id
            };
            let is_reached =
                |other: &&Connection| team_id.as_ref().is_some_and(|id| catalog.reaches(id, other));
            let mailboxes = catalog.mailboxes.values().filter(|own| own.is_granted_to(team_id.as_ref()));
            Ok(EditorChoices {
                team: catalog.team_of(&owner).map(team),
                endpoints: catalog
                    .endpoints
                    .values()
                    .filter(is_own)
                    .map(|own| endpoints::view(tx, own))
                    .collect(),
                repositories: by_name(catalog.connections.values().filter(is_reached).map(repository)),
                switched_off: SourceKind::ALL
                    .iter()
                    .filter_map(|source| settings.switched_off(*source))
                    .collect(),
                highest_daily_cap: settings.number(Setting::MaxRunsPerDay),
                mailboxes: by_name(mailboxes.map(|own| (own.id.clone(), own.name.clone()))),
                schedule_floor: super::polling::floor(tx, catalog.team_of(&owner)),
                now: tx.now,
                owner,
                owner_name,
            })
        })
        .await
}

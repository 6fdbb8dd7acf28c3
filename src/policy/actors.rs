//! People on a git host: whether one counts as a member here, and what the access gate lets them do.

use super::settings::Settings;
use crate::domain::git::{HostUser, Permission};
use crate::domain::ids::UserId;
use crate::domain::settings::{ENFORCE, Setting};
use crate::store::catalog::Catalog;
use crate::store::models::{Connection, LinkedAccount};

fn belongs(catalog: &Catalog, connection: &Connection, user: &UserId) -> bool {
    let teams = catalog.memberships.iter().filter(|membership| membership.user_id == *user);
    teams
        .filter_map(|membership| catalog.teams.get(&membership.team_id))
        .any(|team| team.active && catalog.reaches(&team.id, connection))
}

/// The user behind an account, if they are in a team that has the repository; else why not.
pub fn member<'a>(
    catalog: &'a Catalog,
    connection: &Connection,
    person: &HostUser,
) -> Result<&'a UserId, String> {
    let HostUser { id, login, .. } = person;
    let account = catalog.account_at(&connection.host, *id).ok_or_else(|| {
        format!(
            "The account {login} ({id}) on {} is linked to no user here. An admin can link it.",
            connection.host
        )
    })?;
    belongs(catalog, connection, &account.user_id).then_some(&account.user_id).ok_or_else(|| {
        format!(
            "{login} is in no active team that owns or shares {}. A lead can add them.",
            connection.full_name
        )
    })
}

/// Like `member`, for starting a run: it is paid for by the repository's organization, so they must be in that.
pub fn launcher<'a>(
    catalog: &'a Catalog,
    connection: &Connection,
    person: &HostUser,
) -> Result<&'a UserId, String> {
    let user = member(catalog, connection, person)?;
    let organization = |team| catalog.teams.get(team).map(|team| &team.organization_id);
    let mut teams = catalog.memberships.iter().filter(|membership| membership.user_id == *user);
    let is_in =
        teams.any(|membership| organization(&membership.team_id) == organization(&connection.team_id));
    is_in.then_some(user).ok_or_else(|| {
        format!("{} is not in the organization that pays for runs on {}.", person.login, connection.full_name)
    })
}

pub fn is_gated(catalog: &Catalog, connection: &Connection) -> bool {
    *Settings::of(catalog, catalog.teams.get(&connection.team_id)).resolve(Setting::AccessGate).0 == ENFORCE
}

/// The most that the host last allowed any of the user's accounts. Without the gate, everything.
pub fn permission(catalog: &Catalog, connection: &Connection, user: &UserId) -> Permission {
    if !is_gated(catalog, connection) {
        return Permission::Write;
    }
    let accounts = catalog.accounts.values().filter(|account| account.user_id == *user);
    let known = accounts
        .filter_map(|account| catalog.host_permissions.get(&(connection.id.clone(), account.id.clone())));
    known.copied().max().unwrap_or(Permission::None)
}

/// Every member's account on every repository under the gate.
pub fn gated(catalog: &Catalog) -> Vec<(&Connection, Vec<&LinkedAccount>)> {
    let members = |connection: &Connection| {
        let on_host = catalog.accounts.values().filter(|account| account.host == connection.host);
        on_host.filter(|account| belongs(catalog, connection, &account.user_id)).collect()
    };
    let under_it = catalog.connections.values().filter(|connection| is_gated(catalog, connection));
    under_it.map(|connection| (connection, members(connection))).collect()
}

//! Whether a team's requests get status comments.

use super::settings::Settings;
use crate::domain::ids::TeamId;
use crate::domain::settings::Setting;
use crate::store::catalog::Catalog;
use crate::store::models::Connection;

/// Either the automation's team or the team that owns the repository can switch them off.
pub fn are_on(catalog: &Catalog, team: Option<&TeamId>, repository: Option<&Connection>) -> bool {
    let is_on = |team: Option<&TeamId>| {
        Settings::of(catalog, team.and_then(|id| catalog.teams.get(id))).is_on(Setting::StatusComments)
    };
    is_on(team) && repository.is_none_or(|repository| is_on(Some(&repository.team_id)))
}

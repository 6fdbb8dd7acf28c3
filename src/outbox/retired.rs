//! The alert `RETIRED`, which counts a team's repositories that the host's App can no longer reach.

use super::alerts::{CountedAlert, NewAlert};
use crate::domain::ids::TeamId;
use crate::domain::time::Timestamp;
use crate::store::catalog::Catalog;
use crate::store::ledger::alerts::{Alert, AlertKind};
use crate::store::ledger::outbox::Notice;
use crate::store::models::Connection;
use crate::store::{Conn, QueryResult};

/// Brings a team's alert up to date with `changed`, which are repositories as this transaction leaves them.
pub fn count(
    conn: &mut Conn,
    catalog: &Catalog,
    now: Timestamp,
    team: &TeamId,
    changed: &[Connection],
) -> QueryResult<()> {
    let is_changed = |repository: &Connection| changed.iter().any(|other| other.id == repository.id);
    let all = changed.iter().chain(catalog.connections.values().filter(|repository| !is_changed(repository)));
    let retired = Vec::from_iter(all.filter(|it| it.team_id == *team && it.retirement().is_some()));
    let Some((first, cause)) = retired.first().and_then(|first| Some((first, first.retirement()?))) else {
        return CountedAlert::clear(conn, AlertKind::Retired, team.as_str());
    };
    let was_active = |it: &&Connection| catalog.connections.get(&it.id).is_some_and(|before| before.active);
    let mut stored = CountedAlert::lock(conn, AlertKind::Retired, team.as_str())?;
    // Each further retirement is news, and gets a message of its own.
    if let Some(outdated) = stored.take_if(|_| retired.iter().any(was_active)) {
        Alert::retire(conn, &outdated.key)?;
    }
    let (others, path) = match retired.len() - 1 {
        0 => (String::new(), format!("/connections/{}/settings", first.id)),
        more => (format!(" The App has lost {more} more of the team's."), "/connections".to_owned()),
    };
    let details = format!("{}, then replay what was missed.{others}", cause.remedy());
    let alert = NewAlert {
        team_id: Some(team.clone()),
        kind: AlertKind::Retired,
        key: CountedAlert::key(AlertKind::Retired, team.as_str()),
        notice: Notice { text: first.inactivity(), details, path },
    };
    alert.save_counted(conn, catalog, now, stored, retired.len() as i64)
}

/// Takes a repository out of the count, because a person has switched it on or removed it.
pub fn count_without(
    conn: &mut Conn,
    catalog: &Catalog,
    now: Timestamp,
    gone: &Connection,
) -> QueryResult<()> {
    match gone.retirement() {
        Some(_) => count(conn, catalog, now, &gone.team_id, &[gone.switched(true)]),
        None => Ok(()),
    }
}

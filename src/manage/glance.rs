//! What every page tells its reader, whatever the page is about.

use super::pauses::{self, PauseView};
use super::{Desk, Sitting};
use crate::domain::problem::Problem;
use crate::policy::permissions::{Access, Actor};
use crate::store::ledger::alerts::Alert;

#[derive(Debug, Clone)]
pub struct Glance {
    pub open_alerts: i64,
    /// Those that concern the reader, widest first.
    pub pauses: Vec<PauseView>,
    /// Whether the reader may pause a team or everything.
    pub can_pause: bool,
}

fn glance(sitting: &mut Sitting<'_>) -> Result<Glance, Problem> {
    let (actor, catalog) = (&sitting.actor, sitting.catalog);
    Ok(Glance {
        can_pause: actor.admin || catalog.teams.keys().any(|team| actor.team_access(team) == Access::Manage),
        pauses: pauses::concerning(sitting),
        open_alerts: Alert::count_open(sitting.conn, &actor.sight(catalog))?,
    })
}

pub async fn take(desk: &Desk) -> Result<(Actor, Glance), Problem> {
    desk.read(|sitting| Ok((sitting.actor.clone(), glance(sitting)?))).await
}

//! What every page tells its reader, whatever the page is about.

use super::pauses::{self, PauseView};
use super::{Caller, Transaction};
use crate::domain::problem::Problem;
use crate::policy::permissions::{Access, Actor};
use crate::store::ledger::alerts::Alert;

#[derive(Debug, Clone)]
pub struct StatusBar {
    pub open_alerts: i64,
    /// Those that concern the reader, widest first.
    pub pauses: Vec<PauseView>,
    /// Whether the reader may pause a team or everything.
    pub can_pause: bool,
}

fn status_bar(tx: &mut Transaction<'_>) -> Result<StatusBar, Problem> {
    let (actor, catalog) = (&tx.actor, tx.catalog);
    Ok(StatusBar {
        can_pause: actor.admin || catalog.teams.keys().any(|team| actor.team_access(team) == Access::Manage),
        pauses: pauses::concerning(tx),
        open_alerts: Alert::count_open(tx.conn, &actor.visibility(catalog))?,
    })
}

pub async fn load(caller: &Caller) -> Result<(Actor, StatusBar), Problem> {
    caller.read(|tx| Ok((tx.actor.clone(), status_bar(tx)?))).await
}

//! The data of the status bar, which every page shows.

use super::pauses::{self, PauseView};
use super::prelude::*;
use crate::policy::permissions::Actor;
use crate::store::ledger::alerts::Alert;

/// The open alerts and the pauses that every page shows.
#[derive(Debug, Clone)]
pub struct StatusBar {
    pub open_alerts: i64,
    /// The pauses that the reader may see, widest first.
    pub pauses: Vec<PauseView>,
    /// Whether the reader may pause a team or everything.
    pub can_pause: bool,
}

fn status_bar(tx: &mut Transaction<'_>) -> Result<StatusBar> {
    let (actor, catalog) = (&tx.actor, tx.catalog);
    Ok(StatusBar {
        can_pause: actor.admin || catalog.teams.keys().any(|team| actor.team_access(team) == Access::Manage),
        pauses: pauses::visible_pauses(tx),
        open_alerts: Alert::count_open(tx.conn, &actor.visibility(catalog))?,
    })
}

pub fn load(caller: &Caller) -> TxFuture<'_, (Actor, StatusBar)> {
    caller.read(|tx| Ok((tx.actor.clone(), status_bar(tx)?)))
}

//! Recording many runs at once that ended in the usual way: a success with no money to settle and nobody to tell.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::store::ledger::queue::Lease;
use crate::store::ledger::runs::{Run, RunStep};
use crate::store::ledger::{batch_events, streaks};
use crate::store::{Conn, QueryResult};

/// A run that has succeeded, waiting to be stored with others.
pub(super) struct FinishedRun {
    pub lease: Lease,
    pub run: Run,
    /// The record of its last step.
    pub record: RunStep,
    /// Whether its automation counts failures in a row.
    pub ends_streak: bool,
    /// Whether its decision kept the payload for its steps.
    pub read_payload: bool,
}

impl FinishedRun {
    /// Says of each whether its lease was still held. If not, nothing of it is written.
    pub fn save_all(conn: &mut Conn, all: &[Arc<Self>]) -> QueryResult<Vec<bool>> {
        let held = Lease::close_all(conn, &Vec::from_iter(all.iter().map(|finished| &finished.lease)))?;
        let kept = || all.iter().zip(&held).filter(|(_, held)| **held).map(|(finished, _)| finished);
        RunStep::save_all(conn, kept().map(|finished| &finished.record).collect())?;
        Run::save_endings(conn, &Vec::from_iter(kept().map(|finished| &finished.run)))?;
        let readers =
            kept().filter(|finished| finished.read_payload).map(|finished| &finished.run.decision_id);
        batch_events::drop_transient_payloads(conn, &Vec::from_iter(readers))?;
        for automation in BTreeSet::from_iter(
            kept().filter(|finished| finished.ends_streak).map(|finished| &finished.run.automation_id),
        ) {
            streaks::end(conn, automation)?;
        }
        Ok(held)
    }
}

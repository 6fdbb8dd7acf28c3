//! The log has an event as it arrived. What the git host then said of it is kept only with its decision.

use crate::domain::sources::{Facts, SourceKind};
use crate::domain::trace::TraceEntry;
use crate::engine::plan::DeliveredEvent;
use crate::engine::prelude::*;
use crate::store::ledger::decisions::Decision;

/// Gives a pull request's failed run the branch and the commit that the host named for it, if it was asked.
pub fn adopt(conn: &mut Conn, event: &mut DeliveredEvent, really: &[TraceEntry]) -> Result<()> {
    let is_unconfirmed = |facts: &Facts| matches!(facts, Facts::CiFailure(run) if run.is_unconfirmed());
    let Some(reading) = event.readings.iter_mut().find(|reading| is_unconfirmed(&reading.facts)) else {
        return Ok(());
    };
    for id in really.iter().filter_map(|entry| entry.decision_id.as_ref()) {
        let decision = Decision::find(conn, id)?.filter(|decision| decision.source == SourceKind::CiFailure);
        let facts = decision.and_then(|decision| Facts::read(decision.source, &decision.facts).ok());
        if let Some(answered) = facts.filter(|facts| !is_unconfirmed(facts)) {
            reading.facts = answered;
            break;
        }
    }
    Ok(())
}

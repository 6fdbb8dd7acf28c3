//! Finding the run that caused an occurrence, and the chain behind that run.

use super::candidate::Candidate;
use super::prelude::*;
use crate::domain::chain::{Chain, ChainLink};
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::runs::Run;
use crate::store::ledger::{batch_events, item_steps, memory};
use crate::store::{Json, QueryResult};

/// A call's marker names its cause. Failing that, it is the run that has just written what the event is about.
pub fn trace(conn: &mut Conn, candidates: Vec<&mut Candidate>, now: Timestamp) -> QueryResult<()> {
    let entities = candidates.iter().flat_map(|candidate| candidate.entities.iter().cloned()).collect();
    let writers = memory::marked_by(conn, entities, now)?;
    for candidate in candidates {
        let writer = || candidate.entities.iter().find_map(|entity| writers.get(entity));
        if let Some(cause) = candidate.event.cause.as_ref().or_else(writer) {
            candidate.case.chain = ending_in(conn, cause)?;
        }
        let chain = &candidate.case.chain;
        candidate.decision.chain = (!chain.0.is_empty()).then(|| Json(chain.clone()));
    }
    Ok(())
}

pub fn ending_in(conn: &mut Conn, run: &RunId) -> QueryResult<Chain> {
    let Some(Run { id, decision_id, automation_id, automation_name, .. }) = Run::find(conn, run)? else {
        return Ok(Chain::default());
    };
    let own = Decision::find(conn, &decision_id)?.and_then(|decision| decision.chain).map(|chain| chain.0);
    let mut chain = batch_events::longest_chain(conn, &decision_id)?.or(own).unwrap_or_default();
    let has_list = item_steps::has_list(conn, &id)?;
    chain.0.push(ChainLink { run_id: id, automation_id, automation_name, has_list });
    Ok(chain)
}

//! Run again: a new run from the event that started an ended one. Each run is run again at most once.

use super::steer::managed;
use crate::manage::automations;
use crate::manage::decisions::{self, DecisionView};
use crate::manage::prelude::*;
use crate::manage::retaking;
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::runs::Run;

/// What asking to run a run again came to.
pub enum Repeat {
    /// A new decision, which a guard may have suppressed.
    Decided(DecisionView),
    /// The decision by which an earlier request started the new run.
    AlreadyStarted(DecisionView),
}

pub async fn run_again(caller: &Caller, id: RunId) -> Result<DecisionView> {
    let (Repeat::Decided(decision) | Repeat::AlreadyStarted(decision)) = repeat(caller, id).await?;
    Ok(decision)
}

pub async fn repeat(caller: &Caller, id: RunId) -> Result<Repeat> {
    let problem = match decide(caller, id.clone()).await {
        Ok(decision) => return Ok(Repeat::Decided(decisions::get(caller, decision).await?)),
        Err(problem) => problem,
    };
    // Looking after the refusal also finds a request that was made at the same moment as this one.
    let started = caller.read(move |tx| {
        let Some(later) = managed(tx, &id)?.run_again_as else { return Ok(None) };
        Ok(Run::find(tx.conn, &later)?.map(|later| later.decision_id))
    });
    let decision = started.await?.ok_or(problem)?;
    Ok(Repeat::AlreadyStarted(decisions::get(caller, decision).await?))
}

async fn decide(caller: &Caller, id: RunId) -> Result<DecisionId> {
    let asked = id.clone();
    let recorded = caller.read(move |tx| {
        let run = managed(tx, &asked)?;
        if run.status.is_open() {
            return Err(Code::Conflict.because("The run has not ended. Cancel it or let it finish first."));
        }
        if run.run_again_as.is_some() {
            return Err(Code::Conflict.because("The run has been run again already."));
        }
        automations::check_gate(tx, tx.catalog.automation(&run.automation_id)?)?;
        if retaking::lacks_batch_to_run_again(tx, &run)? {
            return Err(Code::NotRetryable.because(
                "An endpoint keeps no bodies, and this run needs those of its batch. Have the sender send them again.",
            ));
        }
        let decision =
            Decision::find(tx.conn, &run.decision_id)?.ok_or_else(|| Problem::not_found("decision"))?;
        Ok((decision, Decision::occurrence(tx.conn, &run.decision_id)?))
    });
    let (earlier, occurrence) = recorded.await?;
    let name = earlier.automation_name.clone();
    let decided = caller.engine.run_again(earlier, occurrence, caller.user.clone()).await?;
    let after = json!({ "decisionId": decided.id, "outcome": decided.outcome });
    caller.audit(AuditAction::RunAgain, (AuditKind::Run, id.as_str(), &name), after).await?;
    Ok(decided.id)
}

//! Taking each running job one step further, with the rights of the person who began it.

use std::sync::Arc;

use super::{audit_end, replay, resume};
use crate::domain::bulk::{BulkStatus, BulkStop, BulkTask, StopCause};
use crate::engine::Engine;
use crate::manage::prelude::*;
use crate::store::Conn;
use crate::store::ledger::bulk_jobs::BulkJob;

/// Every server calls this a few times a second. A job takes one step each time, so none keeps the others waiting.
pub async fn advance_all(engine: Arc<Engine>) -> Result<()> {
    let now = engine.app_state.clock.now();
    let ready = engine.app_state.store.read(move |conn| {
        let mut ready = Vec::new();
        // Looking first keeps a job that waits for its runs from writing.
        for mut job in BulkJob::claimable(conn, now)? {
            if resume::room(conn, &mut job.progress.0)? > 0 {
                ready.push(job);
            }
        }
        Ok(ready)
    });
    for job in ready.await? {
        let id = job.id.clone();
        if let Err(problem) = advance(&engine, job).await {
            tracing::warn!(%problem, job = %id, "a step of a bulk job failed and will be tried again");
        }
    }
    Ok(())
}

async fn advance(engine: &Arc<Engine>, job: BulkJob) -> Result<()> {
    let (store, clock) = (&engine.app_state.store, &engine.app_state.clock);
    let now = clock.now();
    let Some(job) = store.write(move |conn| Ok(job.claim(conn, now)?)).await? else { return Ok(()) };
    let caller = Caller::new(engine.clone(), job.requested_by_id.clone());
    let stepped = match job.task.0.clone() {
        BulkTask::Resume { since } => resume::step(&caller, job.clone(), since).await,
        BulkTask::Replay(scope) => replay::step(&caller, job.clone(), scope).await,
    };
    match stepped {
        // After a fault of the server's, the lease lapses and the step is taken again.
        Err(problem) if !problem.is_server_fault() => {
            let (stop, now) = (stop_for(&job, &problem), clock.now());
            let halt = move |conn: &mut Conn| -> Result<()> {
                if job.is_held(conn)? {
                    job.halt(conn, stop, now)?;
                }
                Ok(())
            };
            store.write(halt).await
        }
        stepped => stepped,
    }
}

fn stop_for(job: &BulkJob, problem: &Problem) -> BulkStop {
    let (cause, reason) = match problem.code {
        Code::Unauthenticated | Code::NotFound | Code::Forbidden => {
            let reason = format!("{} has lost the right to start this automation's runs.", job.requested_by);
            (StopCause::NotAllowed, reason)
        }
        Code::AutomationDisabled => (StopCause::AutomationOff, "The automation was switched off.".to_owned()),
        _ => (StopCause::Refused, problem.to_string()),
    };
    BulkStop { cause, reason }
}

/// Stores the progress of a step in the transaction that did its work, and ends the lease.
pub(super) fn end_step(tx: &mut Transaction<'_>, mut job: BulkJob, is_last: bool) -> Result<()> {
    if is_last {
        (job.status, job.finished_at) = (BulkStatus::Done, Some(tx.now));
        // Others may have dealt with some of the items meanwhile.
        job.progress.0.total = job.progress.0.examined;
        audit_end(tx, AuditAction::FinishJob, &job)?;
    }
    Ok(job.release(tx.conn)?)
}

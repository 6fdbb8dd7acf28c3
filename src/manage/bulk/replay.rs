//! A job that replays an automation's deliveries, oldest first.

use super::work::end_step;
use super::{BulkJobView, already_running, begin, view};
use crate::clients::metrics::CommitCounts;
use crate::domain::bulk::{BulkProgress, BulkTask, ReplayObstacle, ReplayScope, SkipCause};
use crate::engine::PlannedReplays;
use crate::manage::prelude::*;
use crate::manage::replays::{self, STEP};
use crate::store::ledger::bulk_jobs::BulkJob;

/// What arrives after a job has begun is decided as it arrives, and is no part of the job.
fn ending_at(scope: &ReplayScope, began: Timestamp) -> ReplayScope {
    ReplayScope { until: Some(scope.until.map_or(began, |until| until.min(began))), ..scope.clone() }
}

fn page_of(id: &DeliveryId) -> String {
    format!("/deliveries/{id}")
}

pub fn start(caller: &Caller, id: AutomationId, scope: ReplayScope) -> TxFuture<'_, BulkJobView> {
    caller.write(move |tx| {
        let (automation, task) = (replays::replayable(tx, &id)?, BulkTask::Replay(scope.clone()));
        let job = match already_running(tx, automation, &task)? {
            Some(job) => job,
            None => {
                let range = replays::range(tx, automation, &ending_at(&scope, tx.now), None)?;
                let total = range.count(tx.conn)?;
                begin(tx, automation, task, BulkProgress { total, ..BulkProgress::default() })?
            }
        };
        view::view(tx, automation, job)
    })
}

/// Finds and plans the next deliveries, which is slow, and only then decides them in a write.
pub(super) async fn step(caller: &Caller, mut job: BulkJob, scope: ReplayScope) -> Result<()> {
    let gathering = caller.read(move |tx| {
        let (automation, scope) =
            (replays::replayable(tx, &job.automation_id)?, ending_at(&scope, job.created_at));
        let progress = &mut job.progress.0;
        let mut range = replays::range(tx, automation, &scope, progress.last_delivery.clone())?;
        let found = replays::gather(tx, automation, &scope, &mut range, STEP)?;
        (progress.last_delivery, progress.examined) = (range.after, progress.examined + found.examined);
        for id in &found.unusable {
            progress.skip(SkipCause::Replay(ReplayObstacle::BodyNotKept), page_of(id));
        }
        let pages = Vec::from_iter(found.replays.iter().map(|replay| page_of(&replay.logged.delivery.id)));
        Ok((job, pages, PlannedReplays::of(found.replays, tx.catalog, tx.now), found.is_at_end))
    });
    let (mut job, pages, planned, is_last) = gathering.await?;
    let deciding = caller.write(move |tx| {
        let mut counts = CommitCounts::default();
        if !job.is_held(tx.conn)? {
            return Ok(counts);
        }
        replays::replayable(tx, &job.automation_id)?;
        let progress = &mut job.progress.0;
        for (page, receipt) in pages.iter().zip(planned.commit(tx.conn, tx.app_state, &mut counts)?) {
            for decided in receipt?.decisions {
                match decided.duplicate {
                    true => progress.skip(SkipCause::Replay(ReplayObstacle::AlreadyStarted), page.clone()),
                    false => *progress.decided.entry(decided.outcome).or_default() += 1,
                }
            }
        }
        end_step(tx, job, is_last).map(|()| counts)
    });
    let counts = deciding.await?;
    caller.engine.app_state.metrics.stored(&counts);
    Ok(())
}

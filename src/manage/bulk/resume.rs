//! Previewing and resuming an automation's failed runs, oldest first and a few at a time.

use std::time::Duration;

use super::view::{reasons, view};
use super::work::end_step;
use super::{BulkJobView, SkipReason, already_running, begin};
use crate::domain::bulk::{self, BulkProgress, BulkStatus, BulkTask, SkipCause};
use crate::domain::outcome::{RunStatus, StepStatus};
use crate::domain::resume::ResumeObstacle;
use crate::manage::prelude::*;
use crate::manage::{automations, runs};
use crate::outbox::alerts::CountedAlert;
use crate::store::Conn;
use crate::store::ledger::Visibility;
use crate::store::ledger::alerts::{Alert, AlertKind};
use crate::store::ledger::bulk_jobs::BulkJob;
use crate::store::ledger::failed_runs::{self, FailedRuns};
use crate::store::ledger::runs::{Run, RunFilter, RunStep};
use crate::store::models::Automation;

/// How many runs are read at once, and so how many one step looks at.
const READ_AT_ONCE: i64 = 100;
const MAX_PREVIEWED: i64 = 5000;
const MAX_LISTED: usize = 50;
/// A request to resume waits for its job for this many pauses, so that the answer for a small one is final.
const PAUSES: u32 = 40;
const PAUSE: Duration = Duration::from_millis(50);

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResumeFailed {
    /// Takes only the runs that failed at this time or later.
    pub since: Option<Timestamp>,
    /// Counts, and changes nothing.
    #[serde(default)]
    pub preview: bool,
}

/// What resuming an automation's failed runs would do, or has done so far.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct ResumeReport {
    pub preview: bool,
    /// How many failed runs there are. Each is resumed, skipped or remaining.
    pub total: i64,
    pub resumed: i64,
    pub skipped: i64,
    /// How many have not been looked at yet.
    pub remaining: i64,
    pub reasons: Vec<SkipReason>,
    /// The job that does it. There is none for a preview, or if no run has failed.
    pub job: Option<BulkJobView>,
    /// The oldest runs of a preview.
    #[serde(skip)]
    pub oldest: Vec<PreviewedRun>,
    /// Whether an `onFailure` step has done something for one of those that would be resumed.
    #[serde(skip)]
    pub follows_on_failure_steps: bool,
}

#[derive(Debug)]
pub struct PreviewedRun {
    pub path: String,
    pub status: RunStatus,
    pub summary: String,
    pub error: String,
    pub failed_at: Timestamp,
    pub obstacle: Option<ResumeObstacle>,
}

/// The automation, if the caller may resume its runs.
fn resumable<'a>(tx: &Transaction<'a>, id: &AutomationId) -> Result<&'a Automation> {
    let automation = automations::find(tx, id, Access::Manage)?;
    automations::check_gate(tx, automation).map(|()| automation)
}

/// The time of the earliest failure that the automation's open alert counts, if it has one.
pub fn alerted_since(caller: &Caller, id: AutomationId) -> TxFuture<'_, Option<Timestamp>> {
    caller.read(move |tx| {
        automations::find(tx, &id, Access::Manage)?;
        match Alert::with_key(tx.conn, &CountedAlert::key(AlertKind::RunFailed, id.as_str()))? {
            Some(alert) if !alert.dismissed => Ok(failed_runs::first_counted_by(tx.conn, &id, &alert.id)?),
            _ => Ok(None),
        }
    })
}

pub fn preview(caller: &Caller, id: AutomationId, since: Option<Timestamp>) -> TxFuture<'_, ResumeReport> {
    caller.read(move |tx| {
        resumable(tx, &id)?;
        let (failed, mut oldest) = (FailedRuns { automation: &id, since }, Vec::new());
        let mut progress = BulkProgress { total: failed.count(tx.conn)?, ..BulkProgress::default() };
        let mut follows_on_failure_steps = false;
        for _ in (0..progress.total.min(MAX_PREVIEWED)).step_by(READ_AT_ONCE as usize) {
            for run in failed.list(tx.conn, progress.last_run.as_ref(), READ_AT_ONCE)? {
                let obstacle = runs::resume_obstacle(tx, &run)?;
                note(&mut progress, &run, obstacle);
                if oldest.len() < MAX_LISTED {
                    let is_handler =
                        |step: &RunStep| step.state.handles.is_some() && step.status == StepStatus::Success;
                    follows_on_failure_steps |=
                        obstacle.is_none() && RunStep::of_run(tx.conn, &run.id)?.iter().any(is_handler);
                    oldest.push(PreviewedRun {
                        path: run.path(),
                        status: run.status,
                        summary: run.summary,
                        error: run.error.unwrap_or_default(),
                        failed_at: run.finished_at.unwrap_or(run.created_at),
                        obstacle,
                    });
                }
            }
        }
        Ok(ResumeReport {
            preview: true,
            total: progress.total,
            resumed: progress.resumed,
            skipped: progress.skipped(),
            remaining: progress.remaining(),
            reasons: reasons(&progress),
            job: None,
            oldest,
            follows_on_failure_steps,
        })
    })
}

/// Begins a job, unless there is nothing to resume.
pub fn start(
    caller: &Caller,
    id: AutomationId,
    since: Option<Timestamp>,
) -> TxFuture<'_, Option<BulkJobView>> {
    caller.write(move |tx| {
        let (automation, task) = (resumable(tx, &id)?, BulkTask::Resume { since });
        if let Some(job) = already_running(tx, automation, &task)? {
            return view(tx, automation, job).map(Some);
        }
        let total = FailedRuns { automation: &id, since }.count(tx.conn)?;
        if total == 0 {
            return Ok(None);
        }
        let its_runs = RunFilter { automation_id: Some(id), ..RunFilter::default() };
        let newest =
            Run::list(tx.conn, &Visibility::Everything, &its_runs, &PageOptions::first(1))?.items.pop();
        let progress =
            BulkProgress { total, newest_run: newest.map(|run| run.id), ..BulkProgress::default() };
        let job = begin(tx, automation, task, progress)?;
        view(tx, automation, job).map(Some)
    })
}

/// Previews, or begins a job and waits a moment for it to end.
pub async fn request(caller: &Caller, id: AutomationId, asked: ResumeFailed) -> Result<ResumeReport> {
    if asked.preview {
        return preview(caller, id, asked.since).await;
    }
    let Some(mut job) = start(caller, id, asked.since).await? else { return Ok(ResumeReport::default()) };
    for _ in 0..PAUSES {
        if job.status != BulkStatus::Running {
            break;
        }
        tokio::time::sleep(PAUSE).await;
        job = super::get(caller, job.id).await?;
    }
    let BulkJobView { total, resumed, skipped, remaining, .. } = job;
    let reasons = job.reasons.clone();
    Ok(ResumeReport {
        total,
        resumed,
        skipped,
        remaining,
        reasons,
        job: Some(job),
        ..ResumeReport::default()
    })
}

fn note(progress: &mut BulkProgress, run: &Run, obstacle: Option<ResumeObstacle>) {
    (progress.last_run, progress.examined) = (Some(run.id.clone()), progress.examined + 1);
    match obstacle {
        Some(obstacle) => progress.skip(SkipCause::Resume(obstacle), run.path()),
        None => progress.resumed += 1,
    }
}

/// Forgets the resumed runs that have settled, and says how many more may be resumed now.
pub(super) fn room(conn: &mut Conn, progress: &mut BulkProgress) -> Result<usize> {
    let mut runs = Run::find_all(conn, &Vec::from_iter(&progress.unsettled))?;
    runs.retain(|run| run.status.is_open() && bulk::is_unsettled(run.waiting_for));
    progress.unsettled = runs.iter().map(|run| run.id.clone()).collect();
    Ok(bulk::room(&Vec::from_iter(runs.iter().map(|run| run.waiting_for))))
}

pub(super) fn step(caller: &Caller, mut job: BulkJob, since: Option<Timestamp>) -> TxFuture<'_, ()> {
    caller.write(move |tx| {
        if !job.is_held(tx.conn)? {
            return Ok(());
        }
        let automation = resumable(tx, &job.automation_id)?;
        let (failed, progress) = (FailedRuns { automation: &automation.id, since }, &mut job.progress.0);
        let mut free = room(tx.conn, progress)?;
        let mut next = failed.list(tx.conn, progress.last_run.as_ref(), READ_AT_ONCE)?;
        next.retain(|run| Some(&run.id) <= progress.newest_run.as_ref());
        let mut is_last = (next.len() as i64) < READ_AT_ONCE;
        for run in next {
            if free == 0 {
                is_last = false;
                break;
            }
            let obstacle = runs::reopen(tx, &run.id)?.err();
            note(progress, &run, obstacle);
            if obstacle.is_none() {
                progress.unsettled.push(run.id);
                free -= 1;
            }
        }
        end_step(tx, job, is_last)
    })
}

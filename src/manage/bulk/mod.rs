//! Jobs that resume or replay in bulk on the server: beginning, reading and stopping them.

pub(crate) mod replay;
pub(crate) mod resume;
mod view;
mod work;

pub use self::view::{BulkJobView, SkipReason};
pub use self::work::advance_all;
use super::automations;
use super::prelude::*;
use crate::domain::bulk::{BulkProgress, BulkStatus, BulkStop, BulkTask, StopCause};
use crate::store::ledger::bulk_jobs::BulkJob;
use crate::store::models::Automation;

/// The job that is already doing this, so that asking twice does nothing twice.
fn already_running(
    tx: &mut Transaction<'_>,
    automation: &Automation,
    task: &BulkTask,
) -> Result<Option<BulkJob>> {
    match BulkJob::lock_running(tx.conn, &automation.id, task.kind())? {
        Some(job) if json!(job.task) != json!(task) => Err(Code::Conflict.because(format!(
            "The job {} is still running for this automation, with another selection. Wait for it to end, or stop it.",
            job.id
        ))),
        running => Ok(running),
    }
}

/// Stores a new job. Call `already_running` first.
fn begin(
    tx: &mut Transaction<'_>,
    automation: &Automation,
    task: BulkTask,
    progress: BulkProgress,
) -> Result<BulkJob> {
    let job = BulkJob {
        id: BulkJobId::new(tx.now),
        automation_id: automation.id.clone(),
        kind: task.kind(),
        task: Json(task),
        requested_by_id: tx.actor.user.as_ref().map(|(id, _)| id.clone()),
        requested_by: tx.actor.name().to_owned(),
        status: BulkStatus::Running,
        stop: None,
        progress: Json(progress),
        created_at: tx.now,
        finished_at: None,
        leased_until: None,
        fence: 0,
    };
    job.insert(tx.conn)?;
    let action = match *job.task {
        BulkTask::Resume { .. } => AuditAction::ResumeFailed,
        BulkTask::Replay(_) => AuditAction::Replay,
    };
    let after = json!({ "jobId": job.id, "task": job.task, "total": job.progress.total });
    tx.audit(action, (AuditKind::Automation, automation.id.as_str(), &automation.name), (), after)?;
    Ok(job)
}

/// Records what a job that has ended did.
fn audit_end(tx: &mut Transaction<'_>, action: AuditAction, job: &BulkJob) -> Result<()> {
    let (automation, progress) = (tx.catalog.automation(&job.automation_id)?, &job.progress);
    let after = json!({
        "jobId": job.id,
        "resumed": progress.resumed,
        "decided": progress.decided,
        "skipped": progress.skipped(),
    });
    tx.audit(action, (AuditKind::Automation, automation.id.as_str(), &automation.name), (), after)
}

/// A job may tell of runs and deliveries that are its team's alone, so a team that only shares the repository sees none.
fn access(tx: &Transaction<'_>, automation: &Automation) -> Access {
    let owner = automation.owner();
    let team = tx.catalog.team_of(&owner).map_or(Access::Manage, |team| tx.actor.team_access(&team.id));
    tx.access(&owner).min(team)
}

fn find<'a>(tx: &mut Transaction<'a>, id: &BulkJobId, wanted: Access) -> Result<(BulkJob, &'a Automation)> {
    let missing = || Problem::not_found("job");
    let job = BulkJob::find(tx.conn, id)?.ok_or_else(missing)?;
    let automation = tx.catalog.automations.get(&job.automation_id).ok_or_else(missing)?;
    access(tx, automation).require(wanted, "job").map(|()| (job, automation))
}

pub fn get(caller: &Caller, id: BulkJobId) -> TxFuture<'_, BulkJobView> {
    caller.read(move |tx| {
        let (job, automation) = find(tx, &id, Access::Read)?;
        view::view(tx, automation, job)
    })
}

pub fn list(caller: &Caller, id: AutomationId, window: PageOptions) -> TxFuture<'_, Page<BulkJobView>> {
    caller.read(move |tx| {
        let automation = automations::find(tx, &id, Access::Read)?;
        if access(tx, automation) == Access::None {
            return Ok(Page { items: Vec::new(), next: None });
        }
        BulkJob::list(tx.conn, &id, &window)?.try_map(|job| view::view(tx, automation, job))
    })
}

/// Stops a job. What it has resumed or started goes on, and a job that has ended stays as it is.
pub async fn stop(caller: &Caller, id: BulkJobId) -> Result<BulkJobView> {
    let asked = id.clone();
    let stopping = caller.write(move |tx| {
        let (job, _) = find(tx, &asked, Access::Manage)?;
        let stop = BulkStop { cause: StopCause::Asked, reason: format!("{} stopped it.", tx.actor.name()) };
        match job.halt(tx.conn, stop, tx.now)? {
            Some(stopped) => audit_end(tx, AuditAction::StopJob, &stopped),
            None => Ok(()),
        }
    });
    stopping.await?;
    get(caller, id).await
}

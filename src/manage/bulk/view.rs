//! The view of a bulk job that pages and the API show.

use std::collections::BTreeMap;

use crate::domain::bulk::{BulkKind, BulkProgress, BulkStatus, BulkStop, SkipCause, Skips};
use crate::domain::outcome::Outcome;
use crate::manage::prelude::*;
use crate::store::ledger::bulk_jobs::BulkJob;
use crate::store::ledger::failed_runs::FailedRuns;
use crate::store::models::Automation;

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "BulkJob")]
pub struct BulkJobView {
    pub id: BulkJobId,
    pub kind: BulkKind,
    pub status: BulkStatus,
    pub stop: Option<BulkStop>,
    pub automation_id: AutomationId,
    pub automation_name: String,
    pub requested_by: String,
    /// How many runs or deliveries there are to look at.
    pub total: i64,
    pub examined: i64,
    pub remaining: i64,
    /// How many runs a resume has resumed.
    pub resumed: i64,
    /// How many of those have failed again since.
    pub failed_again: i64,
    /// How many of a replay's decisions have each outcome.
    pub counts: BTreeMap<Outcome, i64>,
    pub skipped: i64,
    pub reasons: Vec<SkipReason>,
    pub can_manage: bool,
    pub created_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    /// The path of its page.
    pub path: String,
}

/// How many runs, deliveries or events were left out for one cause.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct SkipReason {
    pub cause: SkipCause,
    pub reason: &'static str,
    pub count: i64,
    /// The page of the first of them.
    pub first: String,
}

pub(super) fn reasons(progress: &BulkProgress) -> Vec<SkipReason> {
    let reason =
        |Skips { cause, count, first }: Skips| SkipReason { cause, reason: cause.words(), count, first };
    progress.skips.iter().cloned().map(reason).collect()
}

pub(super) fn view(tx: &mut Transaction<'_>, automation: &Automation, job: BulkJob) -> Result<BulkJobView> {
    let (path, Json(progress)) = (job.path(), job.progress);
    let failed = FailedRuns { automation: &automation.id, since: Some(job.created_at) };
    let failed_again =
        progress.last_run.as_ref().map(|last| failed.count_resumed(tx.conn, last)).transpose()?;
    Ok(BulkJobView {
        id: job.id,
        kind: job.kind,
        status: job.status,
        stop: job.stop.map(|stop| stop.0),
        automation_id: job.automation_id,
        automation_name: automation.name.clone(),
        requested_by: job.requested_by,
        total: progress.total.max(progress.examined),
        examined: progress.examined,
        remaining: progress.remaining(),
        resumed: progress.resumed,
        failed_again: failed_again.unwrap_or(0).min(progress.resumed),
        skipped: progress.skipped(),
        reasons: reasons(&progress),
        counts: progress.decided,
        can_manage: super::access(tx, automation) == Access::Manage,
        created_at: job.created_at,
        finished_at: job.finished_at,
        path,
    })
}

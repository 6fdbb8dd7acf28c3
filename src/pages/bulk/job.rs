//! One bulk job, on a page that updates in place, and the latest jobs of an automation.

use std::time::Duration;

use crate::domain::bulk::{BulkKind, BulkStatus, MAX_WORKING};
use crate::domain::outcome::Outcome;
use crate::manage::bulk::{self, BulkJobView};
use crate::pages::prelude::*;

const RECENT_JOBS: usize = 5;
const SETTLING: Duration = Duration::from_mins(1);

#[derive(Template)]
#[template(path = "bulk/job.html")]
struct JobPage {
    shell: Shell,
    job: BulkJobView,
}

impl JobPage {
    /// The last runs of a resume end after the job does, and may yet fail.
    fn is_live(&self) -> bool {
        let is_settling = |ended| self.shell.now.since(ended) < SETTLING && self.job.is_resume();
        self.job.finished_at.is_none_or(is_settling)
    }
}

impl Badge for BulkJobView {
    fn badge(&self) -> (&'static str, &'static str) {
        match self.status {
            BulkStatus::Running => ("busy", "Running"),
            BulkStatus::Done if self.failed_again > 0 => ("warn", "Done"),
            BulkStatus::Done => ("good", "Done"),
            BulkStatus::Stopped => ("warn", "Stopped"),
        }
    }
}

/// How pages word a job.
pub trait JobLabels {
    fn is_running(&self) -> bool;
    fn is_resume(&self) -> bool;
    fn title(&self) -> &'static str;
    /// What it has done so far.
    fn result(&self) -> String;
    fn looked_at(&self) -> String;
}

impl JobLabels for BulkJobView {
    fn is_running(&self) -> bool {
        self.status == BulkStatus::Running
    }

    fn is_resume(&self) -> bool {
        self.kind == BulkKind::Resume
    }

    fn title(&self) -> &'static str {
        if self.is_resume() { "Resume failed runs" } else { "Replay" }
    }

    fn result(&self) -> String {
        let done = match self.kind {
            BulkKind::Resume if self.failed_again > 0 => {
                format!("{} resumed, {} failed again", counted(self.resumed, "run"), self.failed_again)
            }
            BulkKind::Resume => format!("{} resumed", counted(self.resumed, "run")),
            BulkKind::Replay => format!(
                "{} decided again, {} started",
                counted(self.counts.values().sum::<i64>(), "event"),
                counted(self.counts.get(&Outcome::Started).copied().unwrap_or(0), "run")
            ),
        };
        if self.skipped > 0 { format!("{done}, {} skipped", self.skipped) } else { done }
    }

    fn looked_at(&self) -> String {
        let items = match (self.kind, self.total) {
            (BulkKind::Resume, total) => counted(total, "failed run"),
            (BulkKind::Replay, 1) => "1 delivery".to_owned(),
            (BulkKind::Replay, total) => format!("{total} deliveries"),
        };
        format!("{} of {items} looked at.", self.examined)
    }
}

pub async fn recent(req: &PageRequest, automation: &AutomationId) -> Result<Vec<BulkJobView>> {
    Ok(bulk::list(&req.caller, automation.clone(), PageOptions::first(RECENT_JOBS)).await?.items)
}

/// The automation's running job of this kind, which a preview shows in place of its button.
pub(super) async fn running(
    req: &PageRequest,
    automation: &AutomationId,
    kind: BulkKind,
) -> Result<Option<BulkJobView>> {
    Ok(recent(req, automation).await?.into_iter().find(|job| job.kind == kind && job.is_running()))
}

pub(super) async fn show(req: PageRequest) -> Reply {
    page(JobPage { job: bulk::get(&req.caller, req.id()?).await?, shell: req.shell(Section::Automations) })
}

pub(super) async fn stop(req: PageRequest) -> Reply {
    req.redirect(bulk::stop(&req.caller, req.id()?).await?.path)
}

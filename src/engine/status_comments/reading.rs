//! Reading how a request stands, in one snapshot of the database.

use serde_json::Value;

use crate::domain::git::HostKind;
use crate::domain::outcome::StepStatus;
use crate::domain::status_comment::stage::{
    Cancellation, Failure, Publication, Pushed, Refusal, RunProgress, Stage,
};
use crate::domain::status_comment::wording::Wording;
use crate::domain::steps::StepKind;
use crate::engine::prelude::*;
use crate::store::QueryResult;
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::run_changes::RunChange;
use crate::store::ledger::runs::{Run, RunStep};
use crate::store::ledger::status_comments::{Seen, StatusComment};

/// A request as it stood at one moment.
pub(super) struct Reading {
    pub row: StatusComment,
    pub seen: Seen,
    /// `None` if there is nothing to say yet.
    pub stage: Option<Stage>,
    /// The repository whose host's words the comment uses.
    repository: Option<ConnectionId>,
}

impl Reading {
    pub fn of(conn: &mut Conn, id: &DecisionId) -> Result<Self> {
        let row = StatusComment::find(conn, id)?.ok_or_else(|| Problem::not_found("status comment"))?;
        let run = row.run_id.as_ref().map(|run| Run::find(conn, run)).transpose()?.flatten();
        let (stage, is_open) = match &run {
            Some(run) => (Some(Stage::of_run(progress(conn, run)?)), run.status.is_open()),
            None => {
                let cause = Decision::find(conn, &row.decision_id)?.and_then(|decision| decision.cause);
                let refusal = row.refusal.as_deref().copied().unwrap_or(Refusal::Other);
                let stage = cause.as_ref().and_then(|cause| Stage::of_decision(cause, refusal));
                (stage, cause.is_some_and(|cause| cause.outcome() == Outcome::Held))
            }
        };
        let seen =
            Seen { fingerprint: row.fingerprint(conn)?, revision: row.revision, is_last_word: !is_open };
        let repository = row.repository().or(run.and_then(|run| run.target_connection_id));
        Ok(Self { row, seen, stage, repository })
    }

    /// What the comment should say, without its marker.
    pub fn text(&self, app_state: &AppState, catalog: &Catalog) -> Option<String> {
        let (row, stage) = (&self.row, self.stage.as_ref()?);
        let note = row.note.as_ref().map(|note| note.text.as_str());
        if row.is_diagnosis && !matches!(stage, Stage::Failed { .. }) {
            return note.map(str::to_owned);
        }
        let repository = self.repository.as_ref().and_then(|id| catalog.connections.get(id));
        let host = repository.and_then(|repository| catalog.host_kind(repository));
        let link = app_state.url(match &row.run_id {
            Some(run) => format!("/runs/{run}"),
            None => format!("/admin/decisions/{}", row.decision_id),
        });
        let wording = Wording {
            words: host.unwrap_or(HostKind::GitHub).words(),
            place: &row.place.0,
            link: &link,
            note,
        };
        Some(wording.text(stage))
    }
}

/// What the output of a `git.publish` step says that it pushed.
fn pushed(output: &Value) -> Option<Pushed> {
    Some(Pushed {
        number: output["pullRequest"].as_u64()?,
        url: output["url"].as_str()?.to_owned(),
        commit: output["commit"].as_str()?.to_owned(),
        is_verified: output["verified"] == true,
    })
}

fn progress(conn: &mut Conn, run: &Run) -> QueryResult<RunProgress> {
    let records = RunStep::of_run(conn, &run.id)?;
    let of_kind = |kind: StepKind| records.iter().filter(move |record| record.kind == kind);
    let mut publication = Publication::None;
    for record in of_kind(StepKind::Publish).filter(|record| record.status == StepStatus::Success) {
        match record.output.as_ref().and_then(|output| pushed(&output.0)) {
            Some(pushed) => publication = Publication::PullRequest(pushed),
            None if publication == Publication::None => publication = Publication::NothingChanged,
            None => {}
        }
    }
    let failure = match RunStep::that_failed(&records).filter(|_| run.status.is_failure()) {
        Some(record) => Failure {
            cause: record.state.failure.as_ref().and_then(|failure| failure.cause),
            step: Some(record.kind),
            is_change_kept: RunChange::kept(conn, &run.id)?.is_some(),
        },
        None => Failure::default(),
    };
    let is_rejection = |record: &RunStep| record.state.ruling.as_ref().is_some_and(|ruling| !ruling.yes);
    let cancellation = if of_kind(StepKind::Approval).any(is_rejection) {
        Cancellation::Rejected
    } else if records.iter().any(|record| record.state.found_closed) {
        Cancellation::NoLongerOpen
    } else {
        Cancellation::Stopped
    };
    Ok(RunProgress {
        status: run.status,
        waiting_for: run.waiting_for,
        awaits_merge: of_kind(StepKind::AwaitMerge).any(|record| record.status != StepStatus::Skipped),
        cancellation,
        publication,
        failure,
    })
}

//! What a comment step named `status` adds to its run's status comment, which the server writes.

use super::prelude::*;
use crate::domain::sources::{Facts, SourceKind};
use crate::domain::status_comment::Place;
use crate::domain::text::digest;
use crate::policy::status_comments::are_on;
use crate::runner::execution::write_under_lease;
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::status_comments::{Comment, Note, Posted, StatusComment};
use crate::store::{Conn, Json};

/// A run's status comment, which may not have been posted yet.
pub(super) struct RunComment {
    pub place: Place,
    pub id: Option<u64>,
    /// The comment's address, or until it is posted, that of the issue or the pull request.
    pub url: Option<String>,
}

impl Execution<'_> {
    pub(super) async fn status_comment(&self) -> StepResult<Option<RunComment>> {
        let run = self.run.id.clone();
        let read = move |conn: &mut Conn| {
            let Some(row) = StatusComment::of_run(conn, &run)?.filter(|row| !row.is_diagnosis) else {
                return Ok(None);
            };
            let url = match row.posted() {
                Some(posted) => Some(posted.url.clone()),
                None => Decision::find(conn, &row.decision_id)?
                    .and_then(|decision| Facts::read(decision.source, &decision.facts).ok())
                    .and_then(|facts| {
                        facts.placeholder_keys(&Value::Null)["url"].as_str().map(str::to_owned)
                    }),
            };
            Ok(Some(RunComment { id: row.posted().map(|posted| posted.id), place: row.place.0, url }))
        };
        Ok(self.app_state.store.read(read).await?)
    }

    /// Leaves the text for the server to write, so a host that is away neither fails nor delays the run.
    pub(super) async fn add_to_status_comment(
        &mut self,
        step: &Step,
        scope: &Scope<'_>,
        text: &str,
    ) -> StepResult<()> {
        self.describe("Add to the status comment".to_owned());
        self.record_attempt(step, scope, Repeatability::Repeatable, None).await?;
        let note = Note { text: text.to_owned(), is_of_failure: self.context.failure.is_some() };
        let save = move |conn: &mut Conn, run: &_| StatusComment::save_note(conn, run, &note);
        Ok(write_under_lease(self.app_state, self.lease, save).await?)
    }

    /// If the run is for a failed CI run, has the server add the run's own failure to the comment that was just posted.
    pub(super) async fn watch_diagnosis(
        &self,
        place: Place,
        name: &str,
        text: &str,
        posted: Posted,
    ) -> StepResult<()> {
        let (run, repository, now) = (&self.run, self.connection()?, self.app_state.clock.now());
        if !are_on(self.catalog, run.team_id.as_ref(), Some(repository)) {
            return Ok(());
        }
        let comment = Comment {
            cause: self.cause_marker(),
            name: name.to_owned(),
            begun_at: now,
            posted: Some(posted),
        };
        let mut row = StatusComment::new(
            run.decision_id.clone(),
            run.team_id.clone(),
            Some(&repository.id),
            place,
            now,
        );
        // After a resume the server may be editing the comment too, and so writes it once more.
        row.written = (run.resumes == 0).then(|| digest(text));
        (row.run_id, row.is_diagnosis) = (Some(run.id.clone()), true);
        let note = Note { text: text.to_owned(), is_of_failure: false };
        (row.note, row.comment) = (Some(Json(note)), Some(Json(comment)));
        let save = move |conn: &mut Conn, _: &_| match Decision::find(conn, &row.id)? {
            Some(decision) if decision.source == SourceKind::CiFailure => row.save_diagnosis(conn),
            _ => Ok(()),
        };
        Ok(write_under_lease(self.app_state, self.lease, save).await?)
    }
}

//! The pull request that a pushed commit is offered in, and its receipt.

use super::Publication;
use crate::clients::git_host::Repository;
use crate::domain::git::{PullRequest, markdown};
use crate::domain::ids::RunId;
use crate::domain::pull_requests::description::{self, NewDescription};
use crate::domain::pull_requests::following::Following;
use crate::domain::pull_requests::receipt::{self, ListedPush, RunReceipt};
use crate::runner::execution::write_under_lease;
use crate::runner::steps::prelude::*;
use crate::store::Conn;
use crate::store::ledger::pull_requests::OpenedPullRequest;
use crate::store::ledger::pushes::Push;
use crate::store::ledger::runs::Run;

/// Where a commit goes.
pub(super) struct Destination {
    pub branch: String,
    /// The branch that a new draft is opened against.
    pub base: String,
    /// The pull request that was checked out, if one was.
    pub pull_request: Option<PullRequest>,
}

impl Execution<'_> {
    /// The pull request that has the commit, which has been pushed, and the sentences that the step's summary ends with.
    /// A draft is opened if there is none. An interrupted attempt comes here again.
    pub(super) async fn offer(
        &mut self,
        repository: &Repository,
        destination: &Destination,
        publication: &Publication,
        (commit, tree): (&str, &str),
    ) -> StepResult<(PullRequest, String)> {
        let Destination { branch, base, pull_request } = destination;
        let own = self.with_checks(&publication.receipt, commit, tree);
        let mut remark = format!("{}: {}.", own.checks.verdict(), own.checks.reason());
        let existing = match pull_request {
            Some(pull) => Some(pull.clone()),
            None => repository.open_pull_request_from(branch).await?,
        };
        if let Some(pull) = existing {
            if !self.update_receipt(repository, &pull, own).await? {
                remark
                    .push_str(" The host refused to update the description, so its receipt is out of date.");
            }
            return Ok((pull, remark));
        }
        let text = NewDescription {
            closes: publication.closes,
            verdict: &own.headline(),
            body: &publication.words,
            receipt: &self.first_receipt(repository, &own),
            marker: &markdown::marker(&self.cause_marker(), &self.record.step_id),
        }
        .text();
        let opened = repository.open_draft(branch, base, &publication.title, &text).await;
        let pull = opened.map_err(ClientError::into_retryable)?;
        self.record_push(&pull, Some(self.run.id.clone()), own).await?;
        Ok((pull, remark))
    }

    /// Records the push, unless no run opened the pull request. Returns all its pushes, oldest first.
    /// `opener` counts only for a pull request that is not recorded yet.
    async fn record_push(
        &self,
        pull: &PullRequest,
        opener: Option<RunId>,
        own: RunReceipt,
    ) -> StepResult<Vec<Push>> {
        let (repository, run, now) =
            (self.connection()?.id.clone(), self.run.clone(), self.app_state.clock.now());
        let (pull, number) = (pull.clone(), i64::try_from(pull.number).unwrap_or(i64::MAX));
        let write = move |conn: &mut Conn, _: &RunId| {
            let mut opened = OpenedPullRequest::find(conn, &repository, number)?;
            if opened.is_none()
                && let Some(opener) = opener
                && let Some(opener) = Run::find(conn, &opener)?
                && opener.target_connection_id.as_ref() == Some(&repository)
                && opener.work_branch.as_ref() == Some(&pull.branch)
            {
                let new =
                    OpenedPullRequest::new(&opener, repository, number, pull.url, Following::opened(now));
                new.insert(conn)?;
                Push::record(conn, &new, &opener, None, now)?;
                opened = Some(new);
            }
            let Some(opened) = opened else { return Ok(Vec::new()) };
            Push::record(conn, &opened, &run, Some(own), now)?;
            Push::to(conn, &opened)
        };
        Ok(write_under_lease(&self.runner.app_state, self.lease, write).await?)
    }

    /// Makes the description true of this push, if a run opened the pull request. Returns false if the host refuses that.
    async fn update_receipt(
        &self,
        repository: &Repository,
        pull: &PullRequest,
        own: RunReceipt,
    ) -> StepResult<bool> {
        let (before, verdict) = (repository.description(pull.number).await?, own.headline());
        // A run that stopped between opening the pull request and recording it is known by its marker.
        let pushes = self.record_push(pull, markdown::written_by(&before), own).await?;
        if pushes.is_empty() {
            return Ok(true);
        }
        let listed = Vec::from_iter(pushes.into_iter().map(|push| ListedPush {
            run_url: self.app_state.url(format!("/runs/{}", push.run_id)),
            shows_cost: self.shows_cost(push.team_id.as_ref(), repository),
            receipt: push.receipt.map(|stored| stored.0),
            is_follow_up: push.is_follow_up,
        }));
        let after =
            description::updated(&before, &verdict, &receipt::render(&listed, repository.is_public()));
        if after == before {
            return Ok(true);
        }
        match repository.set_description(pull.number, &after).await.map_err(ClientError::into_retryable) {
            Ok(()) => Ok(true),
            Err(fault) if fault.recourse == RetryAdvice::None => {
                tracing::warn!(run = %self.run.id, %fault, "a pull request's receipt was not updated");
                Ok(false)
            }
            Err(fault) => Err(fault.into()),
        }
    }
}

//! The pull request that a pushed commit is offered in.

use super::Publication;
use crate::clients::git_host::Repository;
use crate::domain::git::PullRequest;
use crate::runner::steps::prelude::*;

/// Where a commit goes.
pub(super) struct Destination {
    pub branch: String,
    /// The branch that a new draft is opened against.
    pub base: String,
    /// The pull request that was checked out, if one was.
    pub pull_request: Option<PullRequest>,
}

impl Execution<'_> {
    /// The pull request that has the commit, which has been pushed. A draft is opened if there is none. An interrupted
    /// attempt comes here again.
    pub(super) async fn offer(
        &mut self,
        repository: &Repository,
        destination: &Destination,
        publication: &Publication,
        _tree: &str,
    ) -> StepResult<PullRequest> {
        let Destination { branch, base, pull_request } = destination;
        let existing = match pull_request {
            Some(pull) => Some(pull.clone()),
            None => repository.open_pull_request_from(branch).await?,
        };
        Ok(match existing {
            Some(pull) => pull,
            None => {
                let opened = repository.open_draft(branch, base, &publication.title, &publication.body).await;
                opened.map_err(ClientError::into_retryable)?
            }
        })
    }
}

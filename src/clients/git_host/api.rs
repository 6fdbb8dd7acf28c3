//! The one trait that each kind of git host implements.

use async_trait::async_trait;
use serde_json::Map;

use super::answers::{
    Branch, CommentTarget, Draft, FailedJob, HostComment, Issue, RepositorySummary, Thread,
};
use super::{Host, Repository};
use crate::clients::prelude::*;
use crate::domain::git::{HostUser, Permission, PullRequest, RepositoryName};

/// What only some kinds of host can do.
#[derive(Debug, Clone, Copy)]
pub struct Features {
    /// Whether an App can be the credential.
    pub apps: bool,
    pub thread_replies: bool,
    pub commit_comments: bool,
    /// Whether a delivery that failed can be asked for again.
    pub redelivery: bool,
}

/// How a kind of host wants to be called.
pub(super) struct Conventions {
    /// The headers of every request, apart from the credential.
    pub headers: &'static [(&'static str, &'static str)],
    /// The part of a query that asks for the largest page.
    pub page_size: &'static str,
    /// The user name that goes with the token in git's basic authentication.
    pub git_user: &'static str,
    /// Finds the host's own words in the body of an error.
    pub complaint: fn(&Value) -> String,
}

/// The calls to one kind of host. `Host` and `Repository` say what each must do.
#[async_trait]
pub(super) trait HostApi: Sync {
    fn features(&self) -> Features;

    fn conventions(&self) -> Conventions;

    /// The login of the token's account, or the App's name.
    async fn holder(&self, host: &Host) -> ClientResult<String>;

    async fn repositories(&self, host: &Host) -> ClientResult<Vec<RepositorySummary>>;

    async fn person(&self, host: &Host, login: &str) -> ClientResult<Option<HostUser>>;

    /// Returns `None` if the host shows no such repository.
    async fn open(&self, host: &Host, name: &RepositoryName) -> ClientResult<Option<Repository>>;

    async fn permission(&self, repository: &Repository, id: i64, login: &str) -> ClientResult<Permission>;

    async fn set_webhook(&self, repository: &Repository, url: &str, secret: &Secret) -> ClientResult<()>;

    async fn branch(&self, repository: &Repository, name: &str) -> ClientResult<Option<Branch>>;

    async fn pull_request(&self, repository: &Repository, number: u64) -> ClientResult<PullRequest>;

    async fn open_pull_request_from(
        &self,
        repository: &Repository,
        branch: &str,
    ) -> ClientResult<Option<PullRequest>>;

    async fn open_draft(&self, repository: &Repository, draft: Draft<'_>) -> ClientResult<PullRequest>;

    async fn description(&self, repository: &Repository, number: u64) -> ClientResult<String>;

    async fn set_description(&self, repository: &Repository, number: u64, body: &str) -> ClientResult<()>;

    async fn open_threads(&self, repository: &Repository, number: u64) -> ClientResult<Vec<Thread>>;

    async fn issue(&self, repository: &Repository, number: u64) -> ClientResult<Issue>;

    async fn comments(
        &self,
        repository: &Repository,
        target: &CommentTarget,
    ) -> ClientResult<Vec<HostComment>>;

    async fn post_comment(
        &self,
        repository: &Repository,
        target: &CommentTarget,
        body: &str,
    ) -> ClientResult<HostComment>;

    async fn edit_comment(
        &self,
        repository: &Repository,
        target: &CommentTarget,
        id: u64,
        body: &str,
    ) -> ClientResult<Option<HostComment>>;

    async fn is_own(&self, repository: &Repository, user: &HostUser) -> ClientResult<bool>;

    async fn failed_jobs(
        &self,
        repository: &Repository,
        run: u64,
        attempt: Option<u64>,
    ) -> ClientResult<Vec<FailedJob>>;

    async fn log(&self, repository: &Repository, job: &FailedJob) -> ClientResult<Option<String>>;

    async fn dispatch(
        &self,
        repository: &Repository,
        workflow: &str,
        git_ref: &str,
        inputs: Map<String, Value>,
    ) -> ClientResult<()>;

    /// Only GitLab is asked this, since there a protected branch's pipelines get variables that others do not.
    async fn would_protect(&self, _repository: &Repository, _branch: &str) -> ClientResult<bool> {
        Ok(false)
    }

    /// A host that keeps its workflows in a fixed folder has no other such files.
    async fn ci_file_among(
        &self,
        _repository: &Repository,
        _commit: &str,
        _paths: &[String],
    ) -> ClientResult<Option<String>> {
        Ok(None)
    }

    async fn pull_request_of_run(
        &self,
        repository: &Repository,
        number: u64,
    ) -> ClientResult<Option<PullRequest>> {
        self.pull_request(repository, number).await.map(Some)
    }

    /// A host with `Features::commit_comments` is never asked this.
    async fn issue_for_commits(&self, _repository: &Repository, _marker: &str) -> ClientResult<Option<u64>> {
        Ok(None)
    }

    /// A host whose deliveries always name the branch's own commit is never asked this.
    async fn merged_commit(&self, _repository: &Repository, _run: u64) -> ClientResult<Option<String>> {
        Ok(None)
    }

    /// A host whose deliveries name the label that was added is never asked this.
    async fn labelling(
        &self,
        _repository: &Repository,
        _issue: u64,
        _labels: &[String],
        _by: i64,
        _at: Timestamp,
    ) -> ClientResult<Option<(String, u64)>> {
        Ok(None)
    }

    /// It needs `Features::redelivery`.
    async fn redeliver(
        &self,
        _repository: &Repository,
        _url: &str,
        _since: Timestamp,
    ) -> ClientResult<usize> {
        Ok(0)
    }

    /// It needs `Features::redelivery` and `Features::apps`.
    async fn redeliver_for_app(&self, _host: &Host, _url: &str, _since: Timestamp) -> ClientResult<usize> {
        Ok(0)
    }
}

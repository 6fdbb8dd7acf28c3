//! One repository on any kind of git host.

use serde_json::Map;

use super::answers::{Branch, CommentTarget, Draft, FailedJob, HostComment, Issue, Thread};
use super::{ApiSession, Features, HostApi};
use crate::clients::prelude::*;
use crate::domain::git::{HostKind, HostUser, Permission, PullRequest};

/// A client for one repository on a git host.
pub struct Repository {
    pub(super) session: ApiSession,
    /// The start of the path of every call about the repository.
    pub(super) api_path: String,
    pub(super) public: bool,
    /// The repository's current name on the host.
    pub full_name: String,
    pub default_branch: String,
}

impl Repository {
    pub(super) fn path(&self, rest: impl std::fmt::Display) -> String {
        format!("{}{rest}", self.api_path)
    }

    fn api(&self) -> &'static dyn HostApi {
        self.session.host.api()
    }

    pub fn kind(&self) -> HostKind {
        self.session.host.access.kind
    }

    pub fn features(&self) -> Features {
        self.api().features()
    }

    /// Whether anyone but its members can read it, even if they must sign in to the host first.
    pub fn is_public(&self) -> bool {
        self.public
    }

    pub fn clone_url(&self) -> String {
        format!("{}/{}.git", self.session.host.access.url, self.full_name)
    }

    /// The user name that goes with `token` in git's basic authentication.
    pub fn git_user(&self) -> &'static str {
        self.api().conventions().git_user
    }

    pub fn token(&self) -> &Secret {
        &self.session.token
    }

    /// Asks what an account may do here. An answer about another account that has taken the login is ignored.
    pub async fn permission(&self, id: i64, login: &str) -> ClientResult<Permission> {
        self.api().permission(self, id, login).await
    }

    /// Leaves the repository with one webhook to `url`, which has this secret and the events that sources read.
    pub async fn set_webhook(&self, url: &str, secret: &Secret) -> ClientResult<()> {
        self.api().set_webhook(self, url, secret).await
    }

    /// Asks again for what the webhook failed to deliver to `url`, and returns how many deliveries that was.
    pub async fn redeliver_failed(&self, url: &str, since: Timestamp) -> ClientResult<usize> {
        self.api().redeliver(self, url, since).await
    }

    pub async fn branch(&self, name: &str) -> ClientResult<Option<Branch>> {
        self.api().branch(self, name).await
    }

    /// Whether a rule would protect a branch of this name as soon as it is made.
    pub async fn would_protect(&self, branch: &str) -> ClientResult<bool> {
        self.api().would_protect(self, branch).await
    }

    /// Finds one of `paths` that the repository's own settings, or its CI files at `commit`, make part of its CI.
    pub async fn ci_file_among(&self, commit: &str, paths: &[String]) -> ClientResult<Option<String>> {
        self.api().ci_file_among(self, commit, paths).await
    }

    /// If a run tested the host's own merge of a pull request, this gives the commit of its branch that was merged.
    pub async fn merged_commit(&self, run: u64) -> ClientResult<Option<String>> {
        self.api().merged_commit(self, run).await
    }

    pub async fn pull_request(&self, number: u64) -> ClientResult<PullRequest> {
        self.api().pull_request(self, number).await
    }

    /// Reads the pull request that a run failed on. It gives `None` if the host does not show it, and the run's
    /// delivery says enough.
    pub async fn pull_request_of_run(&self, number: u64) -> ClientResult<Option<PullRequest>> {
        self.api().pull_request_of_run(self, number).await
    }

    /// Finds the open pull request from this branch of the repository itself, and never one from a fork.
    pub async fn open_pull_request_from(&self, branch: &str) -> ClientResult<Option<PullRequest>> {
        self.api().open_pull_request_from(self, branch).await
    }

    pub async fn open_draft(
        &self,
        branch: &str,
        base: &str,
        title: &str,
        body: &str,
    ) -> ClientResult<PullRequest> {
        self.api().open_draft(self, Draft { branch, base, title, body }).await
    }

    /// Reads a pull request's description.
    pub async fn description(&self, number: u64) -> ClientResult<String> {
        self.api().description(self, number).await
    }

    /// Replaces a pull request's description, which is safe to repeat.
    pub async fn set_description(&self, number: u64, body: &str) -> ClientResult<()> {
        self.api().set_description(self, number, body).await.map_err(ClientError::into_retryable)
    }

    /// Lists the review threads of a pull request that nobody has resolved, oldest first.
    pub async fn open_threads(&self, number: u64) -> ClientResult<Vec<Thread>> {
        self.api().open_threads(self, number).await
    }

    pub async fn issue(&self, number: u64) -> ClientResult<Issue> {
        self.api().issue(self, number).await
    }

    /// Finds the last of `labels` that `by` added to the issue at about that time, with the host's id for the adding.
    pub async fn labelling(
        &self,
        issue: u64,
        labels: &[String],
        by: i64,
        at: Timestamp,
    ) -> ClientResult<Option<(String, u64)>> {
        self.api().labelling(self, issue, labels, by, at).await
    }

    /// On a host without comments on commits, finds or opens the issue that takes them. A new one ends with `marker`.
    /// It gives `None` if the credential can open no issue here.
    pub async fn issue_for_commits(&self, marker: &str) -> ClientResult<Option<u64>> {
        self.api().issue_for_commits(self, marker).await.map_err(ClientError::into_retryable)
    }

    /// Lists the comments, oldest first.
    pub async fn comments(&self, target: &CommentTarget) -> ClientResult<Vec<HostComment>> {
        self.api().comments(self, target).await
    }

    /// Posts a comment, or replaces the text of `earlier` if that is given and still there.
    pub async fn comment(
        &self,
        target: &CommentTarget,
        earlier: Option<u64>,
        body: &str,
    ) -> ClientResult<HostComment> {
        if let Some(id) = earlier
            && let Some(edited) = self.edit_comment(target, id, body).await?
        {
            return Ok(edited);
        }
        self.api().post_comment(self, target, body).await
    }

    /// Replaces a comment's text, which is safe to repeat. It returns `None` if the comment was deleted.
    pub async fn edit_comment(
        &self,
        target: &CommentTarget,
        id: u64,
        body: &str,
    ) -> ClientResult<Option<HostComment>> {
        self.api().edit_comment(self, target, id, body).await.map_err(ClientError::into_retryable)
    }

    /// Whether this is the account that the credential writes as.
    pub async fn is_own(&self, user: &HostUser) -> ClientResult<bool> {
        self.api().is_own(self, user).await
    }

    /// Lists the jobs that failed in a workflow run. A host that keeps only the latest attempt answers for that.
    pub async fn failed_jobs(&self, run: u64, attempt: Option<u64>) -> ClientResult<Vec<FailedJob>> {
        self.api().failed_jobs(self, run, attempt).await
    }

    /// Downloads the end of a job's log. It returns `None` if the host does not have it.
    pub async fn log(&self, job: &FailedJob) -> ClientResult<Option<String>> {
        self.api().log(self, job).await
    }

    /// Starts a workflow. The host cannot drop a repeat.
    pub async fn dispatch(
        &self,
        workflow: &str,
        git_ref: &str,
        inputs: Map<String, Value>,
    ) -> ClientResult<()> {
        self.api().dispatch(self, workflow, git_ref, inputs).await
    }
}

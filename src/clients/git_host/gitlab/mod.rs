//! GitLab, hosted and self-managed.

use async_trait::async_trait;
use serde_json::Map;

use super::answers::{
    Branch, CommentTarget, Draft, FailedJob, HostComment, Issue, RepositorySummary, Thread,
};
use super::api::{Conventions, Features, HostApi};
use super::{Host, Repository};
use crate::clients::prelude::*;
use crate::domain::git::{HostUser, Permission, PullRequest, RepositoryName};

pub(super) struct GitLab;

fn unwritten<T>() -> ClientResult<T> {
    Err(ClientError::permanent("This call to GitLab is not written yet."))
}

#[async_trait]
impl HostApi for GitLab {
    fn features(&self) -> Features {
        Features { apps: false, thread_replies: true, commit_comments: true, redelivery: false }
    }

    fn conventions(&self) -> Conventions {
        Conventions {
            headers: &[("accept", "application/json")],
            page_size: "per_page=100",
            git_user: "oauth2",
            complaint: |body| plain(&body["message"]),
        }
    }

    async fn holder(&self, _host: &Host) -> ClientResult<String> {
        unwritten()
    }

    async fn repositories(&self, _host: &Host) -> ClientResult<Vec<RepositorySummary>> {
        unwritten()
    }

    async fn person(&self, _host: &Host, _login: &str) -> ClientResult<Option<HostUser>> {
        unwritten()
    }

    async fn open(&self, _host: &Host, _name: &RepositoryName) -> ClientResult<Option<Repository>> {
        unwritten()
    }

    async fn permission(&self, _repository: &Repository, _id: i64, _login: &str) -> ClientResult<Permission> {
        unwritten()
    }

    async fn set_webhook(&self, _repository: &Repository, _url: &str, _secret: &Secret) -> ClientResult<()> {
        unwritten()
    }

    async fn branch(&self, _repository: &Repository, _name: &str) -> ClientResult<Option<Branch>> {
        unwritten()
    }

    async fn pull_request(&self, _repository: &Repository, _number: u64) -> ClientResult<PullRequest> {
        unwritten()
    }

    async fn open_pull_request_from(
        &self,
        _repository: &Repository,
        _branch: &str,
    ) -> ClientResult<Option<PullRequest>> {
        unwritten()
    }

    async fn open_draft(&self, _repository: &Repository, _draft: Draft<'_>) -> ClientResult<PullRequest> {
        unwritten()
    }

    async fn description(&self, _repository: &Repository, _number: u64) -> ClientResult<String> {
        unwritten()
    }

    async fn set_description(&self, _repository: &Repository, _number: u64, _body: &str) -> ClientResult<()> {
        unwritten()
    }

    async fn open_threads(&self, _repository: &Repository, _number: u64) -> ClientResult<Vec<Thread>> {
        unwritten()
    }

    async fn issue(&self, _repository: &Repository, _number: u64) -> ClientResult<Issue> {
        unwritten()
    }

    async fn comments(
        &self,
        _repository: &Repository,
        _target: &CommentTarget,
    ) -> ClientResult<Vec<HostComment>> {
        unwritten()
    }

    async fn post_comment(
        &self,
        _repository: &Repository,
        _target: &CommentTarget,
        _body: &str,
    ) -> ClientResult<HostComment> {
        unwritten()
    }

    async fn edit_comment(
        &self,
        _repository: &Repository,
        _target: &CommentTarget,
        _id: u64,
        _body: &str,
    ) -> ClientResult<Option<HostComment>> {
        unwritten()
    }

    async fn is_own(&self, _repository: &Repository, _user: &HostUser) -> ClientResult<bool> {
        unwritten()
    }

    async fn failed_jobs(
        &self,
        _repository: &Repository,
        _run: u64,
        _attempt: Option<u64>,
    ) -> ClientResult<Vec<FailedJob>> {
        unwritten()
    }

    async fn log(&self, _repository: &Repository, _job: &FailedJob) -> ClientResult<Option<String>> {
        unwritten()
    }

    async fn dispatch(
        &self,
        _repository: &Repository,
        _workflow: &str,
        _git_ref: &str,
        _inputs: Map<String, Value>,
    ) -> ClientResult<()> {
        unwritten()
    }
}

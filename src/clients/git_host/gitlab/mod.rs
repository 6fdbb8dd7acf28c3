//! GitLab, hosted and self-managed. It calls a repository a project, a pull request a merge request, a comment a note,
//! and a workflow run a pipeline.

mod ci_config;
mod merge_requests;
mod notes;
mod pipelines;
mod projects;
mod quick_actions;
mod trace;
mod users;
mod webhooks;

use async_trait::async_trait;
use serde_json::Map;

use super::answers::{
    Branch, CommentTarget, Draft, FailedJob, HostComment, Issue, RepositorySummary, Thread,
};
use super::api::{Conventions, Features, HostApi};
use super::session::unexpected_response;
use super::{Host, Repository};
use crate::clients::prelude::*;
use crate::domain::git::{HostUser, Permission, PullRequest, RepositoryName};

pub(super) struct GitLab;

/// GitLab's `message` is a text, a list of texts, or such lists by the member that they are about.
fn complaint(body: &Value) -> String {
    fn in_words(said: &Value) -> String {
        let about = |(member, said): (&String, &Value)| match member.as_str() {
            "base" | "error" => in_words(said),
            _ => format!("{member} {}", in_words(said)),
        };
        match said {
            Value::Array(several) => Vec::from_iter(several.iter().map(in_words)).join(", "),
            Value::Object(members) => Vec::from_iter(members.iter().map(about)).join(", "),
            other => plain(other),
        }
    }
    let mut said = ["message", "error_description", "error"].into_iter().map(|member| &body[member]);
    said.find(|said| !said.is_null()).map(in_words).unwrap_or_default()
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
            complaint,
        }
    }

    async fn holder(&self, host: &Host) -> ClientResult<String> {
        let session = host.token_session()?;
        let holder = users::holder(&session).await?;
        users::require_api_scope(&session).await?;
        Ok(holder.login)
    }

    async fn repositories(&self, host: &Host) -> ClientResult<Vec<RepositorySummary>> {
        projects::list(&host.token_session()?).await
    }

    async fn person(&self, host: &Host, login: &str) -> ClientResult<Option<HostUser>> {
        users::find(&host.token_session()?, login).await
    }

    async fn open(&self, host: &Host, name: &RepositoryName) -> ClientResult<Option<Repository>> {
        projects::open(host.token_session()?, name).await
    }

    async fn permission(&self, repository: &Repository, id: i64, _login: &str) -> ClientResult<Permission> {
        users::permission(repository, id).await
    }

    async fn set_webhook(&self, repository: &Repository, url: &str, secret: &Secret) -> ClientResult<()> {
        webhooks::set(repository, url, secret).await
    }

    async fn branch(&self, repository: &Repository, name: &str) -> ClientResult<Option<Branch>> {
        projects::branch(repository, name).await
    }

    async fn would_protect(&self, repository: &Repository, branch: &str) -> ClientResult<bool> {
        projects::would_protect(repository, branch).await
    }

    async fn ci_file_among(
        &self,
        repository: &Repository,
        commit: &str,
        paths: &[String],
    ) -> ClientResult<Option<String>> {
        ci_config::file_among(repository, commit, paths).await
    }

    async fn pull_request(&self, repository: &Repository, number: u64) -> ClientResult<PullRequest> {
        merge_requests::get(repository, number).await
    }

    async fn open_pull_request_from(
        &self,
        repository: &Repository,
        branch: &str,
    ) -> ClientResult<Option<PullRequest>> {
        merge_requests::open_from(repository, branch).await
    }

    async fn open_draft(&self, repository: &Repository, draft: Draft<'_>) -> ClientResult<PullRequest> {
        merge_requests::open_draft(repository, draft).await
    }

    async fn description(&self, repository: &Repository, number: u64) -> ClientResult<String> {
        merge_requests::description(repository, number).await
    }

    async fn set_description(&self, repository: &Repository, number: u64, body: &str) -> ClientResult<()> {
        merge_requests::set_description(repository, number, body).await
    }

    async fn open_threads(&self, repository: &Repository, number: u64) -> ClientResult<Vec<Thread>> {
        notes::open_threads(repository, number).await
    }

    async fn issue(&self, repository: &Repository, number: u64) -> ClientResult<Issue> {
        let issue = repository.session.get(&repository.path(format!("/issues/{number}"))).await?;
        Ok(Issue {
            title: issue["title"].as_str().ok_or_else(unexpected_response)?.to_owned(),
            body: plain(&issue["description"]),
            author: users::read(&issue["author"]),
            open: issue["state"] == "opened",
            confidential: issue["confidential"] == true,
            url: plain(&issue["web_url"]),
        })
    }

    async fn comments(
        &self,
        repository: &Repository,
        target: &CommentTarget,
    ) -> ClientResult<Vec<HostComment>> {
        notes::list(repository, target).await
    }

    async fn post_comment(
        &self,
        repository: &Repository,
        target: &CommentTarget,
        body: &str,
    ) -> ClientResult<HostComment> {
        notes::post(repository, target, body).await
    }

    async fn edit_comment(
        &self,
        repository: &Repository,
        target: &CommentTarget,
        id: u64,
        body: &str,
    ) -> ClientResult<Option<HostComment>> {
        notes::edit(repository, target, id, body).await
    }

    async fn is_own(&self, repository: &Repository, user: &HostUser) -> ClientResult<bool> {
        Ok(users::holder(&repository.session).await?.id == user.id)
    }

    /// A pipeline has no attempts. A job that is tried again takes the place of the earlier one.
    async fn failed_jobs(
        &self,
        repository: &Repository,
        run: u64,
        _attempt: Option<u64>,
    ) -> ClientResult<Vec<FailedJob>> {
        pipelines::failed_jobs(repository, run).await
    }

    async fn pull_request_of_run(
        &self,
        repository: &Repository,
        number: u64,
    ) -> ClientResult<Option<PullRequest>> {
        merge_requests::of_pipeline(repository, number).await
    }

    async fn merged_commit(&self, repository: &Repository, run: u64) -> ClientResult<Option<String>> {
        pipelines::merged_commit(repository, run).await
    }

    async fn log(&self, repository: &Repository, job: &FailedJob) -> ClientResult<Option<String>> {
        let log = repository.session.log(&repository.path(format!("/jobs/{}/trace", job.id))).await?;
        Ok(log.as_deref().map(trace::readable).filter(|log| !log.trim().is_empty()))
    }

    async fn dispatch(
        &self,
        repository: &Repository,
        workflow: &str,
        git_ref: &str,
        inputs: Map<String, Value>,
    ) -> ClientResult<()> {
        pipelines::start(repository, workflow, git_ref, inputs).await
    }
}

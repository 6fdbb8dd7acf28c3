//! GitHub and GitHub Enterprise Server.

mod app;
mod graphql;
mod redelivery;
pub(super) mod rest;
mod reviews;

use async_trait::async_trait;
use reqwest::Method;
use serde_json::Map;

use super::answers::{
    Branch, CommentTarget, Draft, FailedJob, HostComment, Issue, RepositorySummary, Thread,
};
use super::api::{Conventions, Features, HostApi};
use super::session::{ApiSession, segment, unexpected_response};
use super::{Host, Repository};
use crate::clients::prelude::*;
use crate::domain::git::{Credential, HostUser, Permission, PullRequest, RepositoryName};

pub(super) struct GitHub;

/// A session for the token, or one for each of the App's installations.
async fn sessions(host: &Host) -> ClientResult<Vec<ApiSession>> {
    match &host.access.credential {
        Credential::Token(token) => Ok(vec![host.session(token.clone())]),
        Credential::App { id, key } => host.as_app(id, key)?.installations().await,
    }
}

fn read_failed_job(job: &Value) -> Option<FailedJob> {
    let has_failed = |part: &Value| part["conclusion"] == "failure" || part["conclusion"] == "timed_out";
    let id = job["id"].as_u64().filter(|_| has_failed(job))?;
    let step = job["steps"].as_array().into_iter().flatten().find(|step| has_failed(step));
    Some(FailedJob { id, name: plain(&job["name"]), step: step.map(|step| plain(&step["name"])) })
}

#[async_trait]
impl HostApi for GitHub {
    fn features(&self) -> Features {
        Features { apps: true, thread_replies: true, commit_comments: true, redelivery: true }
    }

    fn conventions(&self) -> Conventions {
        Conventions {
            headers: &[("accept", "application/vnd.github+json"), ("x-github-api-version", "2022-11-28")],
            page_size: "per_page=100",
            git_user: "x-access-token",
            complaint: rest::complaint,
        }
    }

    async fn holder(&self, host: &Host) -> ClientResult<String> {
        match &host.access.credential {
            Credential::Token(token) => rest::login(&host.session(token.clone())).await,
            Credential::App { id, key } => {
                let app = host.as_app(id, key)?.get("/app").await?;
                Ok(app["name"].as_str().ok_or_else(unexpected_response)?.to_owned())
            }
        }
    }

    async fn repositories(&self, host: &Host) -> ClientResult<Vec<RepositorySummary>> {
        let (path, member) = match host.access.credential {
            Credential::Token(_) => ("/user/repos", ""),
            Credential::App { .. } => ("/installation/repositories", "/repositories"),
        };
        let mut all = Vec::new();
        for session in sessions(host).await? {
            all.extend(session.pages(path, member, rest::read_summary).await?);
        }
        Ok(all)
    }

    async fn person(&self, host: &Host, login: &str) -> ClientResult<Option<HostUser>> {
        let nowhere =
            || ClientError::permanent("The App is installed nowhere yet, so it can look nobody up.");
        let session = sessions(host).await?.into_iter().next().ok_or_else(nowhere)?;
        rest::person(&session, login).await
    }

    async fn open(&self, host: &Host, name: &RepositoryName) -> ClientResult<Option<Repository>> {
        let session = match &host.access.credential {
            Credential::Token(token) => host.session(token.clone()),
            Credential::App { id, key } => host.installed_on(id, key, name).await?,
        };
        rest::open(session, name).await
    }

    async fn permission(&self, repository: &Repository, id: i64, login: &str) -> ClientResult<Permission> {
        rest::permission(repository, id, login).await
    }

    /// GitHub refuses a second webhook to the same URL, so one that is there is changed.
    async fn set_webhook(&self, repository: &Repository, url: &str, secret: &Secret) -> ClientResult<()> {
        let (method, path) = match rest::webhook_ids(repository, url).await?.first() {
            Some(id) => (Method::PATCH, repository.path(format!("/hooks/{id}"))),
            None => (Method::POST, repository.path("/hooks")),
        };
        repository
            .session
            .write(method, &path, &rest::webhook(url, secret, &["workflow_run"]))
            .await
            .map(drop)
    }

    async fn branch(&self, repository: &Repository, name: &str) -> ClientResult<Option<Branch>> {
        rest::branch(repository, name, "sha").await
    }

    async fn pull_request(&self, repository: &Repository, number: u64) -> ClientResult<PullRequest> {
        rest::pull_request(repository, number).await
    }

    async fn open_pull_request_from(
        &self,
        repository: &Repository,
        branch: &str,
    ) -> ClientResult<Option<PullRequest>> {
        let owner = repository.full_name.split('/').next().unwrap_or_default();
        let filter = format!("&head={}", segment(&format!("{owner}:{branch}")));
        rest::open_pull_request_from(repository, branch, &filter).await
    }

    async fn open_draft(&self, repository: &Repository, draft: Draft<'_>) -> ClientResult<PullRequest> {
        let Draft { branch, base, title, body } = draft;
        let new = json!({ "head": branch, "base": base, "title": title, "body": body, "draft": true });
        rest::open_pull_request(repository, &new).await
    }

    async fn description(&self, repository: &Repository, number: u64) -> ClientResult<String> {
        rest::description(repository, number).await
    }

    async fn set_description(&self, repository: &Repository, number: u64, body: &str) -> ClientResult<()> {
        rest::set_description(repository, number, body).await
    }

    async fn open_threads(&self, repository: &Repository, number: u64) -> ClientResult<Vec<Thread>> {
        reviews::open_threads(repository, number).await
    }

    async fn issue(&self, repository: &Repository, number: u64) -> ClientResult<Issue> {
        rest::issue(repository, number).await
    }

    async fn comments(
        &self,
        repository: &Repository,
        target: &CommentTarget,
    ) -> ClientResult<Vec<HostComment>> {
        let (path, first) = match target {
            CommentTarget::Issue(number) | CommentTarget::PullRequest(number) => {
                (format!("/issues/{number}/comments"), None)
            }
            CommentTarget::Thread { pull_request, first } => {
                (format!("/pulls/{pull_request}/comments"), Some(*first))
            }
            CommentTarget::Commit(sha) => (format!("/commits/{sha}/comments"), None),
        };
        let there = |comment: &Value| {
            rest::read_comment(comment).filter(|_| comment["in_reply_to_id"].as_u64() == first)
        };
        repository.session.pages(&repository.path(path), "", there).await
    }

    async fn post_comment(
        &self,
        repository: &Repository,
        target: &CommentTarget,
        body: &str,
    ) -> ClientResult<HostComment> {
        let path = match target {
            CommentTarget::Issue(number) | CommentTarget::PullRequest(number) => {
                format!("/issues/{number}/comments")
            }
            CommentTarget::Thread { pull_request, first } => {
                format!("/pulls/{pull_request}/comments/{first}/replies")
            }
            CommentTarget::Commit(sha) => format!("/commits/{sha}/comments"),
        };
        rest::post_comment(repository, &path, body).await
    }

    async fn edit_comment(
        &self,
        repository: &Repository,
        target: &CommentTarget,
        id: u64,
        body: &str,
    ) -> ClientResult<Option<HostComment>> {
        let path = match target {
            CommentTarget::Issue(_) | CommentTarget::PullRequest(_) => format!("/issues/comments/{id}"),
            CommentTarget::Thread { .. } => format!("/pulls/comments/{id}"),
            CommentTarget::Commit(_) => format!("/comments/{id}"),
        };
        rest::edit_comment(repository, &path, body).await
    }

    /// An App writes as a bot that is named after it.
    async fn is_own(&self, repository: &Repository, user: &HostUser) -> ClientResult<bool> {
        let host = &repository.session.host;
        let Credential::App { id, key } = &host.access.credential else {
            return rest::is_own(repository, user).await;
        };
        let app = host.as_app(id, key)?.get("/app").await?;
        let slug = app["slug"].as_str().ok_or_else(unexpected_response)?;
        Ok(user.bot && user.login.strip_suffix("[bot]") == Some(slug))
    }

    async fn failed_jobs(
        &self,
        repository: &Repository,
        run: u64,
        attempt: Option<u64>,
    ) -> ClientResult<Vec<FailedJob>> {
        let attempt = attempt.map(|number| format!("/attempts/{number}")).unwrap_or_default();
        let path = repository.path(format!("/actions/runs/{run}{attempt}/jobs"));
        repository.session.pages(&path, "/jobs", read_failed_job).await
    }

    async fn log(&self, repository: &Repository, job: &FailedJob) -> ClientResult<Option<String>> {
        rest::log(repository, job.id).await
    }

    async fn dispatch(
        &self,
        repository: &Repository,
        workflow: &str,
        git_ref: &str,
        inputs: Map<String, Value>,
    ) -> ClientResult<()> {
        rest::dispatch(repository, workflow, git_ref, inputs).await
    }

    async fn redeliver(&self, repository: &Repository, url: &str, since: Timestamp) -> ClientResult<usize> {
        redelivery::for_repository(repository, url, since).await
    }

    async fn redeliver_for_app(&self, host: &Host, url: &str, since: Timestamp) -> ClientResult<usize> {
        redelivery::for_app(host, url, since).await
    }
}

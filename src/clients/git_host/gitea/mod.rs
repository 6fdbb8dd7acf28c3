//! Gitea, and all that its fork Forgejo has kept of it.

mod actions;
mod commit_issue;
mod reviews;
mod timeline;

use async_trait::async_trait;
use reqwest::Method;
use serde_json::Map;

use super::answers::{
    Branch, CommentTarget, Draft, FailedJob, HostComment, Issue, RepositorySummary, Thread,
};
use super::api::{Conventions, Features, HostApi};
use super::github::rest;
use super::{Host, Repository};
use crate::clients::prelude::*;
use crate::domain::git::{HostUser, Permission, PullRequest, RepositoryName};

pub(super) static GITEA: Gitea = Gitea { hook_type: "gitea", actions: &actions::GiteaActions };

pub(super) struct Gitea {
    /// The type of webhook that sends the host's own payloads.
    pub hook_type: &'static str,
    pub actions: &'static dyn Actions,
}

/// Gitea and Forgejo each made their own API for workflow runs after they had parted.
#[async_trait]
pub(super) trait Actions: Sync {
    /// The webhook events that tell of a failed run.
    fn run_events(&self) -> &'static [&'static str];

    /// Lists the jobs that failed in the run's latest attempt.
    async fn failed_jobs(&self, repository: &Repository, run: u64) -> ClientResult<Vec<FailedJob>>;
}

/// The path of the comments on an issue or a pull request, which are the only ones that the API can write.
fn conversation(repository: &Repository, target: &CommentTarget) -> ClientResult<String> {
    match target {
        CommentTarget::Issue(number) | CommentTarget::PullRequest(number) => {
            Ok(format!("/issues/{number}/comments"))
        }
        CommentTarget::Thread { .. } | CommentTarget::Commit(_) => Err(ClientError::permanent(format!(
            "{} takes comments only on issues and pull requests.",
            repository.kind().title()
        ))),
    }
}

#[async_trait]
impl HostApi for Gitea {
    fn features(&self) -> Features {
        Features { apps: false, thread_replies: false, commit_comments: false, redelivery: false }
    }

    fn conventions(&self) -> Conventions {
        Conventions {
            headers: &[("accept", "application/json")],
            page_size: "limit=50",
            git_user: "x-access-token",
            complaint: rest::complaint,
        }
    }

    async fn holder(&self, host: &Host) -> ClientResult<String> {
        rest::login(&host.token_session()?).await
    }

    async fn repositories(&self, host: &Host) -> ClientResult<Vec<RepositorySummary>> {
        host.token_session()?.pages("/user/repos", "", rest::read_summary).await
    }

    async fn person(&self, host: &Host, login: &str) -> ClientResult<Option<HostUser>> {
        rest::person(&host.token_session()?, login).await
    }

    async fn open(&self, host: &Host, name: &RepositoryName) -> ClientResult<Option<Repository>> {
        rest::open(host.token_session()?, name).await
    }

    async fn permission(&self, repository: &Repository, id: i64, login: &str) -> ClientResult<Permission> {
        rest::permission(repository, id, login).await
    }

    /// Gitea cannot change a secret, so a new webhook is made before the old ones are deleted.
    async fn set_webhook(&self, repository: &Repository, url: &str, secret: &Secret) -> ClientResult<()> {
        let (session, hooks) = (&repository.session, repository.path("/hooks"));
        let earlier = rest::webhook_ids(repository, url).await?;
        let mut hook = rest::webhook(url, secret, self.actions.run_events());
        hook["type"] = self.hook_type.into();
        session.write(Method::POST, &hooks, &hook).await?;
        for id in earlier {
            session.accept(session.send(Method::DELETE, &format!("{hooks}/{id}"), None).await?, &hooks)?;
        }
        Ok(())
    }

    async fn branch(&self, repository: &Repository, name: &str) -> ClientResult<Option<Branch>> {
        rest::branch(repository, name, "id").await
    }

    async fn pull_request(&self, repository: &Repository, number: u64) -> ClientResult<PullRequest> {
        rest::pull_request(repository, number).await
    }

    async fn open_pull_request_from(
        &self,
        repository: &Repository,
        branch: &str,
    ) -> ClientResult<Option<PullRequest>> {
        rest::open_pull_request_from(repository, branch, "").await
    }

    /// Gitea has no flag for a draft, and knows one by its title.
    async fn open_draft(&self, repository: &Repository, draft: Draft<'_>) -> ClientResult<PullRequest> {
        let Draft { branch, base, title, body } = draft;
        let new = json!({ "head": branch, "base": base, "title": format!("WIP: {title}"), "body": body });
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

    /// This list has no pages.
    async fn comments(
        &self,
        repository: &Repository,
        target: &CommentTarget,
    ) -> ClientResult<Vec<HostComment>> {
        let listed = repository.session.get(&repository.path(conversation(repository, target)?)).await?;
        Ok(listed.as_array().into_iter().flatten().filter_map(rest::read_comment).collect())
    }

    async fn post_comment(
        &self,
        repository: &Repository,
        target: &CommentTarget,
        body: &str,
    ) -> ClientResult<HostComment> {
        rest::post_comment(repository, &conversation(repository, target)?, body).await
    }

    async fn edit_comment(
        &self,
        repository: &Repository,
        _target: &CommentTarget,
        id: u64,
        body: &str,
    ) -> ClientResult<Option<HostComment>> {
        rest::edit_comment(repository, &format!("/issues/comments/{id}"), body).await
    }

    async fn is_own(&self, repository: &Repository, user: &HostUser) -> ClientResult<bool> {
        rest::is_own(repository, user).await
    }

    async fn failed_jobs(
        &self,
        repository: &Repository,
        run: u64,
        _attempt: Option<u64>,
    ) -> ClientResult<Vec<FailedJob>> {
        self.actions.failed_jobs(repository, run).await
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

    async fn issue_for_commits(&self, repository: &Repository, marker: &str) -> ClientResult<Option<u64>> {
        commit_issue::find_or_open(repository, marker).await
    }

    async fn labelling(
        &self,
        repository: &Repository,
        issue: u64,
        labels: &[String],
        by: i64,
        at: Timestamp,
    ) -> ClientResult<Option<(String, u64)>> {
        timeline::labelling(repository, issue, labels, by, at).await
    }
}

//! One repository: its branches, pull requests, issues, collaborators and webhook.

use reqwest::Method;

use super::{ApiSession, ClientError, ClientResult, Host, segment, unexpected_response};
use crate::clients::prelude::*;
use crate::domain::git::{Credential, HostKind, HostUser, Permission, PullRequest, RepositoryName};
use crate::domain::repository::is_full_name;

/// The events that our webhook subscribes to. GitHub and Gitea name them alike.
const HOOK_EVENTS: [&str; 11] = [
    "create",
    "delete",
    "issue_comment",
    "issues",
    "pull_request",
    "pull_request_review",
    "pull_request_review_comment",
    "push",
    "release",
    "repository",
    "workflow_run",
];
/// How far an event in an issue's timeline may be from the time in the delivery that tells of it.
const SAME_MOMENT: Duration = Duration::from_secs(3);

/// A client for one repository on a git host.
pub struct Repository {
    pub(super) session: ApiSession,
    /// The repository's current name on the host.
    pub full_name: String,
    pub default_branch: String,
}

#[derive(Debug, Clone)]
pub struct Branch {
    pub head_sha: String,
    pub protected: bool,
}

impl Host {
    pub async fn open(&self, name: &RepositoryName) -> ClientResult<Repository> {
        let session = match &self.access.credential {
            Credential::Token(token) => self.session(token.clone()),
            Credential::App { id, key } => self.installed_on(id, key, name).await?,
        };
        let path =
            name.id.map_or_else(|| format!("/repos/{}", name.full_name), |id| format!("/repositories/{id}"));
        let found = session.find(&path).await?.ok_or_else(|| {
            ClientError::permanent(format!(
                "The git host has no repository {}, or hides it from the credential.",
                name.full_name
            ))
        })?;
        let full_name =
            found["full_name"].as_str().filter(|name| is_full_name(name)).ok_or_else(unexpected_response)?;
        Ok(Repository {
            full_name: full_name.to_owned(),
            default_branch: found["default_branch"].as_str().unwrap_or_default().to_owned(),
            session,
        })
    }
}

impl Repository {
    pub(super) fn path(&self, rest: impl std::fmt::Display) -> String {
        format!("/repos/{}{rest}", self.full_name)
    }

    pub fn kind(&self) -> HostKind {
        self.session.host.access.kind
    }

    pub fn clone_url(&self) -> String {
        format!("{}/{}.git", self.session.host.access.url, self.full_name)
    }

    pub fn token(&self) -> &Secret {
        &self.session.token
    }

    pub async fn branch(&self, name: &str) -> ClientResult<Option<Branch>> {
        let encoded = name.split('/').map(segment).collect::<Vec<_>>().join("/");
        let Some(found) = self.session.find(&self.path(format!("/branches/{encoded}"))).await? else {
            return Ok(None);
        };
        let head = found["commit"]["sha"]
            .as_str()
            .or(found["commit"]["id"].as_str())
            .ok_or_else(unexpected_response)?;
        Ok(Some(Branch { head_sha: head.to_owned(), protected: found["protected"] == true }))
    }

    pub async fn pull_request(&self, number: u64) -> ClientResult<PullRequest> {
        PullRequest::read(&self.session.get(&self.path(format!("/pulls/{number}"))).await?)
            .ok_or_else(unexpected_response)
    }

    pub async fn open_pull_request_from(&self, branch: &str) -> ClientResult<Option<PullRequest>> {
        let owner = self.full_name.split('/').next().unwrap_or_default();
        // Gitea takes no notice of `head`.
        let path = self.path(format!("/pulls?state=open&head={}", segment(&format!("{owner}:{branch}"))));
        let from_it =
            |pull: &Value| PullRequest::read(pull).filter(|pull| !pull.fork && pull.branch == branch);
        Ok(self.session.pages(&path, "", from_it).await?.pop())
    }

    /// Gitea has no flag for a draft, and knows one by its title.
    pub async fn open_draft(
        &self,
        branch: &str,
        base: &str,
        title: &str,
        body: &str,
    ) -> ClientResult<PullRequest> {
        let draft = match self.session.host.is_github() {
            true => json!({ "head": branch, "base": base, "title": title, "body": body, "draft": true }),
            false => json!({ "head": branch, "base": base, "title": format!("WIP: {title}"), "body": body }),
        };
        PullRequest::read(&self.session.write(Method::POST, &self.path("/pulls"), &draft).await?)
            .ok_or_else(unexpected_response)
    }

    pub async fn issue(&self, number: u64) -> ClientResult<Value> {
        self.session.get(&self.path(format!("/issues/{number}"))).await
    }

    /// From Gitea's timeline: the last of `labels` that `by` added at about that time, with the event's id.
    pub async fn labelling(
        &self,
        issue: u64,
        labels: &[String],
        by: i64,
        at: Timestamp,
    ) -> ClientResult<Option<(String, u64)>> {
        let since = (at - SAME_MOMENT * 2).format("%Y-%m-%dT%H:%M:%SZ");
        let added = |event: &Value| {
            let (label, when) =
                (event["label"]["name"].as_str()?, event["created_at"].as_str()?.parse::<Timestamp>().ok()?);
            // The body is 1 for a label that came, and empty for one that went.
            let is_it = event["type"] == "label"
                && event["body"] == "1"
                && event["user"]["id"].as_i64() == Some(by)
                && (at - SAME_MOMENT..=at + SAME_MOMENT).contains(&when)
                && labels.iter().any(|wanted| wanted == label);
            Some((label.to_owned(), event["id"].as_u64()?)).filter(|_| is_it)
        };
        let path = self.path(format!("/issues/{issue}/timeline?since={since}"));
        Ok(self.session.pages(&path, "", added).await?.into_iter().max_by_key(|(_, id)| *id))
    }

    /// Asks what a user may do here. The host is asked by login, so an answer about another account id is ignored.
    pub async fn permission(&self, id: i64, login: &str) -> ClientResult<Permission> {
        let found =
            self.session.find(&self.path(format!("/collaborators/{}/permission", segment(login)))).await?;
        let theirs =
            found.filter(|found| HostUser::read(&found["user"]).is_some_and(|person| person.id == id));
        Ok(theirs.map_or(Permission::None, |found| {
            Permission::of_host(found["permission"].as_str().unwrap_or_default())
        }))
    }

    /// Returns the ids of the repository's webhooks that post to `url`.
    pub(super) async fn webhook_ids(&self, url: &str) -> ClientResult<Vec<u64>> {
        let matching = |hook: &Value| hook["id"].as_u64().filter(|_| hook["config"]["url"] == url);
        self.session.pages(&self.path("/hooks"), "", matching).await
    }

    /// Installs the webhook. Gitea cannot change a secret, so there a new one is made before the old ones are deleted.
    pub async fn set_webhook(&self, url: &str, secret: &Secret) -> ClientResult<()> {
        let (session, hooks) = (&self.session, self.path("/hooks"));
        let earlier = self.webhook_ids(url).await?;
        let config = json!({ "url": url, "content_type": "json", "secret": secret.expose() });
        let mut hook = json!({ "active": true, "events": HOOK_EVENTS, "config": config });
        if session.host.is_github() {
            // GitHub refuses a second to the same URL, and does change secrets.
            return match earlier.first() {
                Some(id) => session.write(Method::PATCH, &format!("{hooks}/{id}"), &hook).await.map(drop),
                None => session.write(Method::POST, &hooks, &hook).await.map(drop),
            };
        }
        hook["type"] = "gitea".into();
        session.write(Method::POST, &hooks, &hook).await?;
        for id in earlier {
            session.accept(session.send(Method::DELETE, &format!("{hooks}/{id}"), None).await?, &hooks)?;
        }
        Ok(())
    }
}

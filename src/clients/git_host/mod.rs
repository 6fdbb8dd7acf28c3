//! The APIs of git hosts. The rest of the server calls `Host` and `Repository`, which give the same typed answers
//! on every host. What differs between hosts is behind `HostApi`, with one folder for each kind of host.

mod answers;
mod api;
mod forgejo;
mod gitea;
mod github;
mod gitlab;
mod own_comments;
mod repository;
mod session;

pub use self::answers::{CommentTarget, HostComment, RepositorySummary, Thread};
pub use self::api::Features;
use self::api::HostApi;
pub use self::repository::Repository;
use self::session::ApiSession;
use super::prelude::*;
use crate::domain::git::{Credential, HostAccess, HostKind, HostUser, RepositoryName};

fn api_of(kind: HostKind) -> &'static dyn HostApi {
    match kind {
        HostKind::GitHub => &github::GitHub,
        HostKind::Gitea => &gitea::GITEA,
        HostKind::Forgejo => &forgejo::FORGEJO,
        HostKind::GitLab => &gitlab::GitLab,
    }
}

impl Features {
    pub fn of(kind: HostKind) -> Self {
        api_of(kind).features()
    }
}

/// A client for one git host's API.
#[derive(Clone)]
pub struct Host {
    pub access: HostAccess,
    pub now: Timestamp,
}

impl Host {
    fn api(&self) -> &'static dyn HostApi {
        api_of(self.access.kind)
    }

    fn session(&self, token: Secret) -> ApiSession {
        ApiSession { host: self.clone(), token }
    }

    /// Opens a session on a host that has no Apps.
    fn token_session(&self) -> ClientResult<ApiSession> {
        match &self.access.credential {
            Credential::Token(token) => Ok(self.session(token.clone())),
            Credential::App { .. } => Err(ClientError::permanent(format!(
                "{} has no Apps. Give it a token.",
                self.access.kind.title()
            ))),
        }
    }

    /// Asks whose credential this is, and changes nothing.
    pub async fn test(&self) -> ClientResult<String> {
        let (title, holder) = (self.access.kind.title(), quote(&self.api().holder(self).await?, None));
        Ok(match self.access.credential {
            Credential::Token(_) => format!("{title} accepts the token as {holder}."),
            Credential::App { .. } => format!("{title} accepts the key as the App {holder}."),
        })
    }

    /// Lists the repositories that the credential can see, by name.
    pub async fn repositories(&self) -> ClientResult<Vec<RepositorySummary>> {
        let mut all = self.api().repositories(self).await?;
        all.sort_by_cached_key(|listed| listed.full_name.to_lowercase());
        all.dedup_by_key(|listed| listed.id);
        Ok(all)
    }

    pub async fn person(&self, login: &str) -> ClientResult<Option<HostUser>> {
        self.api().person(self, login).await
    }

    pub async fn open(&self, name: &RepositoryName) -> ClientResult<Repository> {
        self.api().open(self, name).await?.ok_or_else(|| {
            ClientError::permanent(format!(
                "The git host has no repository {}, or hides it from the credential.",
                name.full_name
            ))
        })
    }

    /// Asks again for what the App's webhook failed to deliver to `url`, and returns how many deliveries that was.
    pub async fn redeliver_failed(&self, url: &str, since: Timestamp) -> ClientResult<usize> {
        self.api().redeliver_for_app(self, url, since).await
    }
}

//! The issue, pull request or commit that a status comment is on, whether on a git host or in Jira.

use crate::clients::git_host::{CommentTarget, HostComment, Repository};
use crate::clients::jira::Jira;
use crate::clients::{ClientError, ClientResult};
use crate::domain::git::markdown;
use crate::domain::jira::{Issue, IssueKey};
use crate::domain::status_comment::Place;
use crate::engine::prelude::*;
use crate::policy::grants::Grants;
use crate::policy::launch;
use crate::store::ledger::status_comments::{Comment, Posted, StatusComment};

pub(super) enum Destination<'a> {
    Host(Box<Repository>, CommentTarget),
    Jira(Jira<'a>, Box<Issue>),
}

impl<'a> Destination<'a> {
    /// The team's right to write there is checked each time, since it can be withdrawn while a request is open.
    pub async fn open(engine: &Engine, catalog: &'a Catalog, row: &StatusComment) -> ClientResult<Self> {
        let target = match &*row.place {
            Place::Issue(number) => CommentTarget::Issue(*number),
            Place::PullRequest(number) => CommentTarget::PullRequest(*number),
            Place::Commit(sha) => CommentTarget::Commit(sha.clone()),
            Place::Jira(key) => return Self::in_jira(engine, catalog, row.team_id.as_ref(), key).await,
        };
        let team = row.team_id.as_ref().and_then(|id| catalog.teams.get(id));
        let connection = row
            .repository()
            .ok_or_else(|| Problem::not_found("repository"))
            .and_then(|id| launch::repository(catalog, team, &id))
            .and_then(|connection| launch::require_active(connection).map(|()| connection))
            .map_err(|problem| ClientError::permanent(problem.to_string()))?;
        Ok(Self::Host(Box::new(engine.open(catalog, connection).await?), target))
    }

    /// An old key still leads to an issue that was moved, so the grant must hold for where it is now.
    async fn in_jira(
        engine: &Engine,
        catalog: &'a Catalog,
        team: Option<&TeamId>,
        key: &IssueKey,
    ) -> ClientResult<Self> {
        let grants = Grants::of(catalog, team);
        grants.project(&key.project).map_err(ClientError::permanent)?;
        let (site, token) = catalog.jira(&engine.app_state.vault).map_err(ClientError::permanent)?;
        let jira = Jira { site, token };
        let issue = jira.issue(key, "status").await?.as_ref().and_then(Issue::read).ok_or_else(|| {
            ClientError::permanent(format!("Jira has no issue {key} that the integration's account may see."))
        })?;
        grants.project(&issue.key.project).map_err(|_| {
            ClientError::permanent(format!("{key} has moved to a project that the team is not granted."))
        })?;
        Ok(Self::Jira(jira, Box::new(issue)))
    }

    /// Whether it is a Jira issue whose status counts as done.
    pub fn is_finished(&self) -> bool {
        matches!(self, Self::Jira(_, issue) if issue.done)
    }

    /// Looks for a comment that was posted without our learning its id.
    pub async fn find(&self, comment: &Comment) -> ClientResult<Option<u64>> {
        match self {
            Self::Host(repository, target) => {
                repository.own_comment(target, &markdown::marker(&comment.cause, &comment.name)).await
            }
            Self::Jira(jira, issue) => jira.own_comment(&issue.key, &comment.cause).await,
        }
    }

    /// `None` if the comment has been deleted.
    pub async fn edit(&self, id: u64, comment: &Comment, text: &str) -> ClientResult<Option<Posted>> {
        Ok(match self {
            Self::Host(repository, target) => {
                repository.edit_comment(target, id, &marked(comment, text)).await?.map(posted)
            }
            Self::Jira(jira, issue) => jira
                .edit_comment(&issue.key, id, text)
                .await?
                .then(|| Posted { id, url: jira.comment_link(&issue.key, id) }),
        })
    }

    pub async fn post(&self, comment: &Comment, text: &str) -> ClientResult<Posted> {
        match self {
            Self::Host(repository, target) => {
                repository.comment(target, None, &marked(comment, text)).await.map(posted)
            }
            Self::Jira(jira, issue) => {
                let id = jira.comment(&issue.key, text, &comment.cause).await?;
                let id =
                    id.parse().map_err(|_| ClientError::permanent("Jira gave the comment no numeric id."))?;
                Ok(Posted { id, url: jira.comment_link(&issue.key, id) })
            }
        }
    }
}

fn marked(comment: &Comment, text: &str) -> String {
    format!("{text}\n\n{}", markdown::marker(&comment.cause, &comment.name))
}

fn posted(HostComment { id, url, .. }: HostComment) -> Posted {
    Posted { id, url }
}

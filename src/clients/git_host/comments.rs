//! Comments on issues, pull requests, review threads and commits.

use reqwest::Method;
use serde_json::{Value, json};

use super::{ClientResult, Repository, unexpected_response};
use crate::domain::git::HostUser;

/// What a comment is attached to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CommentTarget {
    /// The conversation of the issue or pull request with this number.
    Conversation(u64),
    /// A review thread on GitHub, identified by its first comment's id.
    Thread { pull_request: u64, first: u64 },
    /// A commit on GitHub.
    Commit(String),
}

#[derive(Debug, Clone)]
pub struct HostComment {
    pub id: u64,
    pub author: HostUser,
    pub body: String,
    pub url: String,
}

impl HostComment {
    pub(super) fn read(comment: &Value) -> Option<Self> {
        let text = |member: &str| comment[member].as_str().unwrap_or_default().to_owned();
        let (id, author) = (comment["id"].as_u64()?, HostUser::read(&comment["user"])?);
        Some(Self { id, author, body: text("body"), url: text("html_url") })
    }
}

impl Repository {
    /// Lists the comments, oldest first.
    pub async fn comments(&self, spot: &CommentTarget) -> ClientResult<Vec<HostComment>> {
        let (path, first) = match spot {
            CommentTarget::Conversation(number) => (format!("/issues/{number}/comments"), None),
            CommentTarget::Thread { pull_request, first } => {
                (format!("/pulls/{pull_request}/comments"), Some(*first))
            }
            CommentTarget::Commit(sha) => (format!("/commits/{sha}/comments"), None),
        };
        let there = |comment: &Value| {
            HostComment::read(comment).filter(|_| comment["in_reply_to_id"].as_u64() == first)
        };
        self.session.pages(&self.path(path), "", there).await
    }

    /// Posts a comment, or replaces the text of `earlier` if that is given.
    pub async fn comment(
        &self,
        spot: &CommentTarget,
        earlier: Option<u64>,
        body: &str,
    ) -> ClientResult<HostComment> {
        let path = match (spot, earlier) {
            (CommentTarget::Conversation(number), None) => format!("/issues/{number}/comments"),
            (CommentTarget::Thread { pull_request, first }, None) => {
                format!("/pulls/{pull_request}/comments/{first}/replies")
            }
            (CommentTarget::Commit(sha), None) => format!("/commits/{sha}/comments"),
            (CommentTarget::Conversation(_), Some(id)) => format!("/issues/comments/{id}"),
            (CommentTarget::Thread { .. }, Some(id)) => format!("/pulls/comments/{id}"),
            (CommentTarget::Commit(_), Some(id)) => format!("/comments/{id}"),
        };
        let method = if earlier.is_some() { Method::PATCH } else { Method::POST };
        let written = self.session.write(method, &self.path(path), &json!({ "body": body })).await?;
        HostComment::read(&written).ok_or_else(unexpected_response)
    }
}

//! Comments on issues, pull requests, review threads and commits.

use reqwest::Method;
use serde_json::{Value, json};

use super::{ClientResult, Repository, unexpected_response};
use crate::domain::git::Person;

/// What a comment is attached to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Spot {
    /// The conversation of the issue or pull request with this number.
    Conversation(u64),
    /// A review thread on GitHub, identified by its first comment's id.
    Thread { pull_request: u64, first: u64 },
    /// A commit on GitHub.
    Commit(String),
}

#[derive(Debug, Clone)]
pub struct Remark {
    pub id: u64,
    pub author: Person,
    pub body: String,
    pub url: String,
}

impl Remark {
    pub(super) fn read(comment: &Value) -> Option<Self> {
        let text = |member: &str| comment[member].as_str().unwrap_or_default().to_owned();
        let (id, author) = (comment["id"].as_u64()?, Person::read(&comment["user"])?);
        Some(Self { id, author, body: text("body"), url: text("html_url") })
    }
}

impl Repository {
    /// Lists the comments, oldest first.
    pub async fn comments(&self, spot: &Spot) -> ClientResult<Vec<Remark>> {
        let (path, first) = match spot {
            Spot::Conversation(number) => (format!("/issues/{number}/comments"), None),
            Spot::Thread { pull_request, first } => (format!("/pulls/{pull_request}/comments"), Some(*first)),
            Spot::Commit(sha) => (format!("/commits/{sha}/comments"), None),
        };
        let there =
            |comment: &Value| Remark::read(comment).filter(|_| comment["in_reply_to_id"].as_u64() == first);
        self.session.pages(&self.path(path), "", there).await
    }

    /// Posts a comment, or replaces the text of `earlier` if that is given.
    pub async fn comment(&self, spot: &Spot, earlier: Option<u64>, body: &str) -> ClientResult<Remark> {
        let path = match (spot, earlier) {
            (Spot::Conversation(number), None) => format!("/issues/{number}/comments"),
            (Spot::Thread { pull_request, first }, None) => {
                format!("/pulls/{pull_request}/comments/{first}/replies")
            }
            (Spot::Commit(sha), None) => format!("/commits/{sha}/comments"),
            (Spot::Conversation(_), Some(id)) => format!("/issues/comments/{id}"),
            (Spot::Thread { .. }, Some(id)) => format!("/pulls/comments/{id}"),
            (Spot::Commit(_), Some(id)) => format!("/comments/{id}"),
        };
        let method = if earlier.is_some() { Method::PATCH } else { Method::POST };
        let written = self.session.write(method, &self.path(path), &json!({ "body": body })).await?;
        Remark::read(&written).ok_or_else(unexpected_response)
    }
}

//! Finding and editing a comment that was posted earlier.

use reqwest::Method;

use super::Jira;
use crate::clients::prelude::*;
use crate::domain::jira::IssueKey;

const MAX_PAGES: usize = 100;

impl Jira<'_> {
    pub fn comment_link(&self, key: &IssueKey, id: impl std::fmt::Display) -> String {
        format!("{}?focusedCommentId={id}", self.site.link(key))
    }

    /// Replaces a comment's text, and says whether the comment was still there.
    pub async fn edit_comment(&self, key: &IssueKey, id: u64, text: &str) -> ClientResult<bool> {
        let (path, body) = (format!("issue/{key}/comment/{id}"), json!({ "body": self.comment_body(text) }));
        let answer = self.send(Method::PUT, &path, Some(&body)).await.map_err(ClientError::into_retryable)?;
        match answer.status {
            200 => Ok(true),
            404 => self.myself().await.map(|_| false),
            400 => Err(ClientError::permanent(format!(
                "Jira refused to edit the comment on {key}: {}.",
                self.complaint(&answer)
            ))),
            _ => Err(self.unexpected(&answer)),
        }
    }

    /// The id of the comment that the token's own account posted with this cause. Anyone can copy the cause.
    pub async fn own_comment(&self, key: &IssueKey, cause: &str) -> ClientResult<Option<u64>> {
        let me = self.read("myself", None).await?;
        // Cloud knows an account by its `accountId`, and Data Center by its `key`.
        let member = ["accountId", "key"].into_iter().find(|member| me.body[member].is_string());
        let member = member.ok_or_else(|| self.unexpected(&me))?;
        let is_it = |comment: &&Value| {
            let mut properties = comment["properties"].as_array().into_iter().flatten();
            comment["author"][member] == me.body[member]
                && properties
                    .any(|property| property["key"] == "sluicegate" && property["value"]["cause"] == cause)
        };
        let mut seen = 0;
        for _ in 0..MAX_PAGES {
            let path = format!("issue/{key}/comment?expand=properties&maxResults=100&startAt={seen}");
            let answer = self.read(&path, None).await?;
            let page = answer.body["comments"].as_array().ok_or_else(|| self.unexpected(&answer))?;
            if let Some(comment) = page.iter().find(is_it) {
                return plain(&comment["id"]).parse().map(Some).map_err(|_| self.unexpected(&answer));
            }
            seen += page.len() as u64;
            if page.is_empty() || answer.body["total"].as_u64().is_none_or(|total| seen >= total) {
                return Ok(None);
            }
        }
        Err(ClientError::permanent(format!("{key} has more than {MAX_PAGES} pages of comments.")))
    }
}

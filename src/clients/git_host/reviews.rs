//! The review threads of a pull request that nobody has resolved.

use std::collections::HashSet;

use reqwest::Method;

use super::{ClientError, ClientResult, HostComment, MAX_PAGES, Repository, unexpected_response};
use crate::clients::prelude::*;

/// GitHub's REST API does not say which threads are resolved.
const RESOLVED: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) { \
    repository(owner: $owner, name: $name) { pullRequest(number: $number) { \
    reviewThreads(first: 100, after: $after) { pageInfo { hasNextPage endCursor } \
    nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } } } } } }";

/// An unresolved review thread of a pull request.
#[derive(Debug, Clone)]
pub struct Thread {
    /// The file, and the line if it is still there.
    pub place: String,
    /// The thread's comments, oldest first. There is at least one.
    pub remarks: Vec<HostComment>,
}

struct InlineComment {
    /// A key that all comments of one thread share.
    thread: String,
    place: String,
    resolved: bool,
    remark: HostComment,
}

fn place(comment: &Value, line: &str) -> String {
    let line = comment[line].as_u64().filter(|line| *line > 0);
    format!("{}{}", plain(&comment["path"]), line.map(|line| format!(":{line}")).unwrap_or_default())
}

impl Repository {
    pub async fn open_threads(&self, number: u64) -> ClientResult<Vec<Thread>> {
        let mut inline = match self.session.host.is_github() {
            true => self.inline_on_github(number).await?,
            false => self.inline_on_gitea(number).await?,
        };
        inline.sort_by_key(|comment| comment.remark.id);
        let resolved: HashSet<String> =
            inline.iter().filter(|one| one.resolved).map(|one| one.thread.clone()).collect();
        let mut threads: Vec<(String, Thread)> = Vec::new();
        for InlineComment { thread, place, remark, .. } in
            inline.into_iter().filter(|one| !resolved.contains(&one.thread))
        {
            match threads.iter_mut().find(|(known, _)| *known == thread) {
                Some((_, known)) => known.remarks.push(remark),
                None => threads.push((thread, Thread { place, remarks: vec![remark] })),
            }
        }
        Ok(threads.into_iter().map(|(_, thread)| thread).collect())
    }

    /// Gitea shows the comments on one line as one conversation.
    async fn inline_on_gitea(&self, number: u64) -> ClientResult<Vec<InlineComment>> {
        let reviews = self.path(format!("/pulls/{number}/reviews"));
        let submitted = |review: &Value| {
            let counts =
                review["state"] != "PENDING" && review["dismissed"] != true && review["comments_count"] != 0;
            review["id"].as_u64().filter(|_| counts)
        };
        let read = |comment: &Value| {
            let (place, resolved) = (place(comment, "position"), comment["resolver"].is_object());
            let thread = format!("{place} {}", comment["original_position"]);
            Some(InlineComment { remark: HostComment::read(comment)?, thread, place, resolved })
        };
        let mut inline = Vec::new();
        for review in self.session.pages(&reviews, "", submitted).await? {
            let comments = self.session.get(&format!("{reviews}/{review}/comments")).await?;
            inline.extend(comments.as_array().into_iter().flatten().filter_map(read));
        }
        Ok(inline)
    }

    async fn inline_on_github(&self, number: u64) -> ClientResult<Vec<InlineComment>> {
        let resolved = self.resolved_on_github(number).await?;
        let read = |comment: &Value| {
            let thread = comment["in_reply_to_id"].as_u64().or(comment["id"].as_u64())?.to_string();
            let (place, resolved) = (place(comment, "line"), resolved.contains(&thread));
            Some(InlineComment { remark: HostComment::read(comment)?, thread, place, resolved })
        };
        self.session.pages(&self.path(format!("/pulls/{number}/comments")), "", read).await
    }

    /// The id of each resolved thread's first comment.
    async fn resolved_on_github(&self, number: u64) -> ClientResult<HashSet<String>> {
        let api = &self.session.host.access.api_url;
        let url = format!("{}/graphql", api.strip_suffix("/v3").unwrap_or(api));
        let (owner, name) = self.full_name.split_once('/').unwrap_or_default();
        let (mut resolved, mut after) = (HashSet::new(), Value::Null);
        for _ in 0..MAX_PAGES {
            let variables = json!({ "owner": owner, "name": name, "number": number, "after": after });
            let query = json!({ "query": RESOLVED, "variables": variables });
            let answer = self.session.send_to(Method::POST, url.clone(), Some(&query)).await;
            let answer = answer.and_then(|answer| self.session.accept(answer, "/graphql"));
            let body = answer.map_err(ClientError::into_retryable)?.body;
            if let Some(said) = body["errors"][0]["message"].as_str() {
                return Err(ClientError::permanent(format!(
                    "The git host would not list the threads: {}.",
                    quote(said, None)
                )));
            }
            let threads = &body["data"]["repository"]["pullRequest"]["reviewThreads"];
            let done = threads["nodes"]
                .as_array()
                .ok_or_else(unexpected_response)?
                .iter()
                .filter(|node| node["isResolved"] == true);
            resolved.extend(done.map(|node| plain(&node["comments"]["nodes"][0]["fullDatabaseId"])));
            if threads["pageInfo"]["hasNextPage"] != true {
                break;
            }
            after = threads["pageInfo"]["endCursor"].clone();
        }
        Ok(resolved)
    }
}

//! The review threads of a pull request on GitHub.

use std::collections::HashSet;

use super::{graphql, rest};
use crate::clients::git_host::Repository;
use crate::clients::git_host::answers::{InlineComment, Thread};
use crate::clients::git_host::session::{MAX_PAGES, unexpected_response};
use crate::clients::prelude::*;

/// The REST API does not say which threads are resolved.
const RESOLVED: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) { \
    repository(owner: $owner, name: $name) { pullRequest(number: $number) { \
    reviewThreads(first: 100, after: $after) { pageInfo { hasNextPage endCursor } \
    nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } } } } } }";

pub(super) async fn open_threads(repository: &Repository, number: u64) -> ClientResult<Vec<Thread>> {
    let resolved = resolved(repository, number).await?;
    let read = |comment: &Value| {
        let thread = comment["in_reply_to_id"].as_u64().or(comment["id"].as_u64())?.to_string();
        let (place, resolved) = (rest::place(comment, "line"), resolved.contains(&thread));
        Some(InlineComment { remark: rest::read_comment(comment)?, thread, place, resolved })
    };
    let path = repository.path(format!("/pulls/{number}/comments"));
    Ok(Thread::open_among(repository.session.pages(&path, "", read).await?))
}

/// The id of each resolved thread's first comment.
async fn resolved(repository: &Repository, number: u64) -> ClientResult<HashSet<String>> {
    let (owner, name) = repository.full_name.split_once('/').unwrap_or_default();
    let (mut resolved, mut after) = (HashSet::new(), Value::Null);
    for _ in 0..MAX_PAGES {
        let variables = json!({ "owner": owner, "name": name, "number": number, "after": after });
        let data = graphql::query(&repository.session, RESOLVED, variables).await?;
        let threads = &data["repository"]["pullRequest"]["reviewThreads"];
        let nodes = threads["nodes"].as_array().ok_or_else(unexpected_response)?;
        let done = nodes.iter().filter(|node| node["isResolved"] == true);
        resolved.extend(done.map(|node| plain(&node["comments"]["nodes"][0]["fullDatabaseId"])));
        if threads["pageInfo"]["hasNextPage"] != true {
            return Ok(resolved);
        }
        after = threads["pageInfo"]["endCursor"].clone();
    }
    Err(ClientError::permanent(format!("The git host's list of threads is longer than {MAX_PAGES} pages.")))
}

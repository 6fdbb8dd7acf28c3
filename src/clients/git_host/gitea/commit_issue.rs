//! The issue that takes comments on commits, which Gitea and Forgejo do not have.

use reqwest::Method;

use crate::clients::git_host::Repository;
use crate::clients::git_host::github::rest;
use crate::clients::git_host::session::{segment, unexpected_response};
use crate::clients::prelude::*;

const TITLE: &str = "CI diagnoses and other comments on commits";
const BODY: &str = "This host has no comments on commits, so Sluicegate posts them here: for example, why CI failed \
    after a push. Subscribe to this issue to hear of them. If you close it, the next comment opens a new one.";
/// An issue's comments are listed all at once, so one with this many takes no more.
const MAX_COMMENTS: u64 = 200;

/// Anyone can copy the title, so only an issue of the credential's own account counts.
pub async fn find_or_open(repository: &Repository, marker: &str) -> ClientResult<Option<u64>> {
    let (session, issues) = (&repository.session, repository.path("/issues"));
    let Some(account) = session.get_optional("/user").await? else { return Ok(None) };
    let with_room = |issue: &Value| {
        let is_it = issue["title"] == TITLE && issue["user"]["id"] == account["id"];
        issue["number"].as_u64().filter(|_| is_it && issue["comments"].as_u64() < Some(MAX_COMMENTS))
    };
    let own =
        format!("{issues}?state=open&type=issues&created_by={}", segment(&rest::text(&account["login"])));
    if let Some(number) = session.optional_pages(&own, with_room).await?.into_iter().min() {
        return Ok(Some(number));
    }
    let new = json!({ "title": TITLE, "body": format!("{BODY}\n\n{marker}") });
    let opened = session.send_optional(Method::POST, &issues, Some(&new)).await?;
    opened.map(|opened| opened.body["number"].as_u64().ok_or_else(unexpected_response)).transpose()
}

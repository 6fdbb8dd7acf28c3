//! The part of GitHub's REST API that Gitea and Forgejo copy, paths and members alike.

use reqwest::Method;
use serde_json::Map;

use crate::clients::git_host::Repository;
use crate::clients::git_host::answers::{Branch, HostComment, Issue, RepositorySummary};
use crate::clients::git_host::session::{ApiSession, segment, unexpected_response};
use crate::clients::prelude::*;
use crate::domain::git::{HostUser, Permission, PullRequest, RepositoryName};
use crate::domain::repository::is_full_name;

/// The events that our webhook subscribes to, apart from the one that tells of failed runs.
const HOOK_EVENTS: [&str; 10] = [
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
];

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub fn complaint(body: &Value) -> String {
    let texts = [&body["message"], &body["errors"][0]["message"]].into_iter().filter_map(Value::as_str);
    texts.collect::<Vec<_>>().join(": ")
}

pub async fn login(session: &ApiSession) -> ClientResult<String> {
    Ok(session.get("/user").await?["login"].as_str().ok_or_else(unexpected_response)?.to_owned())
}

pub async fn person(session: &ApiSession, login: &str) -> ClientResult<Option<HostUser>> {
    Ok(session.find(&format!("/users/{}", segment(login))).await?.as_ref().and_then(HostUser::read))
}

pub fn read_summary(listed: &Value) -> Option<RepositorySummary> {
    let (id, full_name) = (listed["id"].as_i64()?, listed["full_name"].as_str()?.to_owned());
    Some(RepositorySummary { id, full_name, archived: listed["archived"] == true })
}

pub async fn open(session: ApiSession, name: &RepositoryName) -> ClientResult<Option<Repository>> {
    let path =
        name.id.map_or_else(|| format!("/repos/{}", name.full_name), |id| format!("/repositories/{id}"));
    let Some(found) = session.find(&path).await? else { return Ok(None) };
    let full_name =
        found["full_name"].as_str().filter(|name| is_full_name(name)).ok_or_else(unexpected_response)?;
    Ok(Some(Repository {
        api_path: format!("/repos/{full_name}"),
        // GitHub calls an internal repository private, though everyone in the enterprise can read it.
        public: found["private"] != true || found["visibility"] == "internal",
        full_name: full_name.to_owned(),
        default_branch: text(&found["default_branch"]),
        session,
    }))
}

/// The host is asked by login, so an answer about another account id is ignored.
pub async fn permission(repository: &Repository, id: i64, login: &str) -> ClientResult<Permission> {
    let path = repository.path(format!("/collaborators/{}/permission", segment(login)));
    let found = repository.session.find(&path).await?;
    let theirs = found.filter(|found| found["user"]["id"].as_i64() == Some(id));
    Ok(match theirs.as_ref().and_then(|found| found["permission"].as_str()) {
        Some("write" | "admin" | "owner") => Permission::Write,
        Some("read") => Permission::Read,
        _ => Permission::None,
    })
}

/// Returns the ids of the repository's webhooks that post to `url`.
pub async fn webhook_ids(repository: &Repository, url: &str) -> ClientResult<Vec<u64>> {
    let matching = |hook: &Value| hook["id"].as_u64().filter(|_| hook["config"]["url"] == url);
    repository.session.pages(&repository.path("/hooks"), "", matching).await
}

/// Describes our webhook. `run_events` are the host's names for the event that tells of failed runs.
pub fn webhook(url: &str, secret: &Secret, run_events: &[&str]) -> Value {
    let events = [&HOOK_EVENTS[..], run_events].concat();
    let config = json!({ "url": url, "content_type": "json", "secret": secret.expose() });
    json!({ "active": true, "events": events, "config": config })
}

/// `head` is the member of the branch's commit that holds its id.
pub async fn branch(repository: &Repository, name: &str, head: &str) -> ClientResult<Option<Branch>> {
    let encoded = name.split('/').map(segment).collect::<Vec<_>>().join("/");
    let Some(found) = repository.session.find(&repository.path(format!("/branches/{encoded}"))).await? else {
        return Ok(None);
    };
    let head_sha = found["commit"][head].as_str().ok_or_else(unexpected_response)?.to_owned();
    Ok(Some(Branch { head_sha, protected: found["protected"] == true }))
}

pub async fn pull_request(repository: &Repository, number: u64) -> ClientResult<PullRequest> {
    let found = repository.session.get(&repository.path(format!("/pulls/{number}"))).await?;
    PullRequest::read(&found).ok_or_else(unexpected_response)
}

/// Looks for the one from `branch` among the open pull requests, which `filter` may narrow.
pub async fn open_pull_request_from(
    repository: &Repository,
    branch: &str,
    filter: &str,
) -> ClientResult<Option<PullRequest>> {
    let from_it = |pull: &Value| PullRequest::read(pull).filter(|pull| !pull.fork && pull.branch == branch);
    let path = repository.path(format!("/pulls?state=open{filter}"));
    Ok(repository.session.pages(&path, "", from_it).await?.pop())
}

pub async fn open_pull_request(repository: &Repository, new: &Value) -> ClientResult<PullRequest> {
    let opened = repository.session.write(Method::POST, &repository.path("/pulls"), new).await?;
    PullRequest::read(&opened).ok_or_else(unexpected_response)
}

pub async fn description(repository: &Repository, number: u64) -> ClientResult<String> {
    let found = repository.session.get(&repository.path(format!("/pulls/{number}"))).await?;
    found["number"].as_u64().map(|_| text(&found["body"])).ok_or_else(unexpected_response)
}

pub async fn set_description(repository: &Repository, number: u64, body: &str) -> ClientResult<()> {
    let path = repository.path(format!("/pulls/{number}"));
    repository.session.write(Method::PATCH, &path, &json!({ "body": body })).await.map(drop)
}

pub async fn issue(repository: &Repository, number: u64) -> ClientResult<Issue> {
    let found = repository.session.get(&repository.path(format!("/issues/{number}"))).await?;
    Ok(Issue {
        title: found["title"].as_str().ok_or_else(unexpected_response)?.to_owned(),
        body: text(&found["body"]),
        author: HostUser::read(&found["user"]),
        open: found["state"] == "open",
        confidential: false,
        url: text(&found["html_url"]),
    })
}

pub fn read_comment(comment: &Value) -> Option<HostComment> {
    let (id, author) = (comment["id"].as_u64()?, HostUser::read(&comment["user"])?);
    Some(HostComment { id, author, body: text(&comment["body"]), url: text(&comment["html_url"]) })
}

pub async fn post_comment(repository: &Repository, path: &str, body: &str) -> ClientResult<HostComment> {
    let written =
        repository.session.write(Method::POST, &repository.path(path), &json!({ "body": body })).await?;
    read_comment(&written).ok_or_else(unexpected_response)
}

pub async fn edit_comment(
    repository: &Repository,
    path: &str,
    body: &str,
) -> ClientResult<Option<HostComment>> {
    let written =
        repository.session.change(Method::PATCH, &repository.path(path), &json!({ "body": body })).await?;
    written.map(|written| read_comment(&written).ok_or_else(unexpected_response)).transpose()
}

/// Whether this is the account that the token belongs to.
pub async fn is_own(repository: &Repository, user: &HostUser) -> ClientResult<bool> {
    Ok(repository.session.get("/user").await?["id"].as_i64().ok_or_else(unexpected_response)? == user.id)
}

/// Names the file of a comment on a line, and the line if the member `line` has one.
pub fn place(comment: &Value, line: &str) -> String {
    let line = comment[line].as_u64().filter(|line| *line > 0);
    format!("{}{}", text(&comment["path"]), line.map(|line| format!(":{line}")).unwrap_or_default())
}

pub async fn log(repository: &Repository, job: u64) -> ClientResult<Option<String>> {
    repository.session.log(&repository.path(format!("/actions/jobs/{job}/logs"))).await
}

pub async fn dispatch(
    repository: &Repository,
    workflow: &str,
    git_ref: &str,
    inputs: Map<String, Value>,
) -> ClientResult<()> {
    let path = repository.path(format!("/actions/workflows/{}/dispatches", segment(workflow)));
    repository
        .session
        .write(Method::POST, &path, &json!({ "ref": git_ref, "inputs": inputs }))
        .await
        .map(drop)
}

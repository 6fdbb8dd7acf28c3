//! Merge requests. Their number is the `iid`, which counts within a project.

use reqwest::Method;

use super::quick_actions;
use crate::clients::git_host::Repository;
use crate::clients::git_host::answers::Draft;
use crate::clients::git_host::session::{segment, unexpected_response};
use crate::clients::prelude::*;
use crate::domain::git::PullRequest;
use crate::domain::text::clip;

/// GitLab works out a new merge request's head in the background, and until then `head_sha` is empty.
fn read(request: &Value) -> Option<PullRequest> {
    let text = |member: &str| Some(clip(request[member].as_str()?, 300));
    let state = request["state"].as_str()?;
    // It is locked while it is being merged, which can still fail.
    let (open, merged) = (matches!(state, "opened" | "locked"), state == "merged");
    let ended_at = request[if merged { "merged_at" } else { "closed_at" }].as_str().filter(|_| !open);
    Some(PullRequest {
        number: request["iid"].as_u64()?,
        open,
        merged,
        fork: request["source_project_id"] != request["target_project_id"],
        branch: text("source_branch")?,
        head_sha: text("sha").unwrap_or_default(),
        base: text("target_branch")?,
        url: text("web_url").unwrap_or_default(),
        ended_at: ended_at.and_then(|at| at.parse().ok()),
    })
}

fn path(repository: &Repository, number: u64) -> String {
    repository.path(format!("/merge_requests/{number}"))
}

pub async fn get(repository: &Repository, number: u64) -> ClientResult<PullRequest> {
    let mut request =
        read(&repository.session.get(&path(repository, number)).await?).ok_or_else(unexpected_response)?;
    if request.head_sha.is_empty() && request.open && !request.fork {
        let branch = repository.branch(&request.branch).await?;
        request.head_sha = branch.map(|branch| branch.head_sha).unwrap_or_default();
    }
    Ok(request)
}

/// A pipeline's delivery says itself whether its merge request is a fork's, so it can stand without this answer.
pub async fn of_pipeline(repository: &Repository, number: u64) -> ClientResult<Option<PullRequest>> {
    Ok(repository.session.get_optional(&path(repository, number)).await?.as_ref().and_then(read))
}

pub async fn open_from(repository: &Repository, branch: &str) -> ClientResult<Option<PullRequest>> {
    let path = repository.path(format!("/merge_requests?state=opened&source_branch={}", segment(branch)));
    let from_it = |request: &Value| read(request).filter(|request| !request.fork && request.branch == branch);
    Ok(repository.session.pages(&path, "", from_it).await?.pop())
}

/// GitLab knows a draft by its title.
pub async fn open_draft(repository: &Repository, draft: Draft<'_>) -> ClientResult<PullRequest> {
    let request = json!({
        "source_branch": draft.branch,
        "target_branch": draft.base,
        "title": format!("Draft: {}", draft.title),
        "description": quick_actions::defused(draft.body),
    });
    let opened =
        repository.session.write(Method::POST, &repository.path("/merge_requests"), &request).await?;
    read(&opened).ok_or_else(unexpected_response)
}

pub async fn description(repository: &Repository, number: u64) -> ClientResult<String> {
    Ok(plain(&repository.session.get(&path(repository, number)).await?["description"]))
}

pub async fn set_description(repository: &Repository, number: u64, body: &str) -> ClientResult<()> {
    let change = json!({ "description": quick_actions::defused(body) });
    repository.session.write(Method::PUT, &path(repository, number), &change).await.map(drop)
}

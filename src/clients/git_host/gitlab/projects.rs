//! Projects, and their branches.

use regex::Regex;

use crate::clients::git_host::answers::{Branch, RepositorySummary};
use crate::clients::git_host::session::{segment, unexpected_response};
use crate::clients::git_host::{ApiSession, Repository};
use crate::clients::prelude::*;
use crate::domain::git::RepositoryName;
use crate::domain::pattern::glob;
use crate::domain::repository::is_full_name;

fn read_summary(project: &Value) -> Option<RepositorySummary> {
    let full_name = project["path_with_namespace"].as_str().filter(|name| is_full_name(name))?.to_owned();
    Some(RepositorySummary { id: project["id"].as_i64()?, full_name, archived: project["archived"] == true })
}

/// Without `membership`, the list would hold every public project of the host.
pub async fn list(session: &ApiSession) -> ClientResult<Vec<RepositorySummary>> {
    session.pages("/projects?membership=true&order_by=id&sort=asc", "", read_summary).await
}

pub async fn open(session: ApiSession, name: &RepositoryName) -> ClientResult<Option<Repository>> {
    let key = name.id.map_or_else(|| segment(&name.full_name), |id| id.to_string());
    let Some(project) = session.find(&format!("/projects/{key}")).await? else { return Ok(None) };
    let RepositorySummary { id, full_name, .. } = read_summary(&project).ok_or_else(unexpected_response)?;
    Ok(Some(Repository {
        session,
        api_path: format!("/projects/{id}"),
        public: project["visibility"] != "private",
        full_name,
        default_branch: plain(&project["default_branch"]),
    }))
}

/// Whether the id in one of GitLab's answers is this project's.
pub fn has_id(repository: &Repository, id: &Value) -> bool {
    repository.api_path == format!("/projects/{id}")
}

pub async fn branch(repository: &Repository, name: &str) -> ClientResult<Option<Branch>> {
    let path = repository.path(format!("/repository/branches/{}", segment(name)));
    let Some(branch) = repository.session.find(&path).await? else { return Ok(None) };
    let head_sha = branch["commit"]["id"].as_str().ok_or_else(unexpected_response)?.to_owned();
    Ok(Some(Branch { head_sha, protected: branch["protected"] == true }))
}

/// In a rule's name, `*` matches anything, slashes included. An older GitLab shows its rules only to a Maintainer, and
/// lets nobody else make a protected branch unless the rule says so.
pub async fn would_protect(repository: &Repository, branch: &str) -> ClientResult<bool> {
    let matching = |rule: &Value| {
        let expression = glob::expression_as_written(rule["name"].as_str()?, false);
        Regex::new(&format!("^{expression}$")).ok()?.is_match(branch).then_some(())
    };
    Ok(!repository
        .session
        .optional_pages(&repository.path("/protected_branches"), matching)
        .await?
        .is_empty())
}

//! Accounts, and what their roles allow on a project.

use crate::clients::git_host::session::{segment, unexpected_response};
use crate::clients::git_host::{ApiSession, Repository};
use crate::clients::prelude::*;
use crate::domain::git::deliveries::is_gitlab_bot;
use crate::domain::git::{HostUser, Permission};
use crate::domain::text::clip;

const GUEST: u64 = 10;
/// The least role that may read a private project's code.
const REPORTER: u64 = 20;
/// The least role that may push.
const DEVELOPER: u64 = 30;

pub fn read(user: &Value) -> Option<HostUser> {
    let (id, login) = (user["id"].as_i64()?, clip(user["username"].as_str()?, 100));
    Some(HostUser { id, bot: user["bot"] == true || is_gitlab_bot(&login), login, checked: None })
}

pub async fn holder(session: &ApiSession) -> ClientResult<HostUser> {
    read(&session.get("/user").await?).ok_or_else(unexpected_response)
}

/// A token that can only read would pass a test and fail the first run. Not every kind of token can be asked about,
/// and a fine-grained one has permissions in place of scopes.
pub async fn require_api_scope(session: &ApiSession) -> ClientResult<()> {
    let token = session.get("/personal_access_tokens/self").await.unwrap_or_default();
    match token["scopes"].as_array() {
        Some(scopes) if !scopes.iter().any(|scope| scope == "api" || scope == "granular") => {
            Err(ClientError::permanent(
                "GitLab accepts the token, but it lacks the scope api, so runs could not comment or open merge \
                 requests. Make a token with that scope.",
            ))
        }
        _ => Ok(()),
    }
}

pub async fn find(session: &ApiSession, login: &str) -> ClientResult<Option<HostUser>> {
    let found = session.get(&format!("/users?username={}", segment(login))).await?;
    let mut users = found.as_array().ok_or_else(unexpected_response)?.iter().filter_map(read);
    Ok(users.find(|user| user.login.eq_ignore_ascii_case(login)))
}

/// Goes by the highest role that the account has on the project, on a group above it, or in a group that was invited.
pub async fn permission(repository: &Repository, id: i64) -> ClientResult<Permission> {
    let session = &repository.session;
    let member = session.find(&repository.path(format!("/members/all/{id}"))).await?.unwrap_or_default();
    let is_active = member["state"].as_str().is_none_or(|state| state == "active")
        && member["membership_state"] != "awaiting";
    let role = member["access_level"].as_u64().filter(|_| is_active).unwrap_or_default();
    if role >= DEVELOPER {
        return Ok(Permission::Write);
    }
    if role >= REPORTER {
        return Ok(Permission::Read);
    }
    if !repository.public {
        return Ok(Permission::None);
    }
    // An internal project is hidden from external users, and only an administrator is told who those are.
    let project = session.get(&repository.api_path).await?;
    let sees_project = role >= GUEST || project["visibility"] == "public";
    let reads_code = sees_project && project["repository_access_level"] == "enabled";
    Ok(if reads_code { Permission::Read } else { Permission::None })
}

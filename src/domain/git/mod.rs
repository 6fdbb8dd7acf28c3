//! Git hosts: how one is reached, who acts on it, and what a decision may have to ask it.

pub mod changes;
pub mod deliveries;
pub mod diff;
pub mod installation;
mod kinds;
pub mod logs;
pub mod markdown;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::kinds::{HostKind, HostWords, PIPELINE_FILE};
use super::secret::Secret;
use super::string_enum::string_enum;
use super::text::clip;
use super::time::Timestamp;

/// The start of the name of every branch that a run creates.
pub const WORK_BRANCH_PREFIX: &str = "auto/";
/// How long a confirmed write permission stays valid for a decision that is still held for another reason.
const PERMISSION_LASTS: Duration = Duration::from_mins(5);

#[derive(Debug, Clone)]
pub enum Credential {
    Token(Secret),
    App { id: String, key: Secret },
}

/// A git host's addresses, and the credential to call it with.
#[derive(Debug, Clone)]
pub struct HostAccess {
    pub kind: HostKind,
    pub url: String,
    pub api_url: String,
    pub credential: Credential,
}

#[derive(Debug, Clone)]
pub struct RepositoryName {
    pub full_name: String,
    /// With the host's id, a rename is followed and a stranger who takes over the name is not.
    pub id: Option<i64>,
}

string_enum! {
    /// What a user may do on a repository, from least to most.
    Permission {
        None = "none",
        Read = "read",
        Write = "write",
    }
}

/// A user account on a git host.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HostUser {
    pub id: i64,
    pub login: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub bot: bool,
    /// What the host last said they may do on the repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checked: Option<CheckedPermission>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct CheckedPermission {
    pub permission: Permission,
    pub at: Timestamp,
}

impl HostUser {
    /// Gitea has no type of account, and numbers its own helpers below zero.
    pub fn read(user: &Value) -> Option<Self> {
        let (id, login) = (user["id"].as_i64()?, clip(user["login"].as_str()?, 100));
        Some(Self { bot: user["type"] == "Bot" || id < 0, id, login, checked: None })
    }

    pub fn sample() -> Self {
        Self { id: 1, login: "login".to_owned(), bot: false, checked: None }
    }

    /// Returns the checked permission while it is valid. A refusal expires at once, so that Decide again asks again.
    pub fn permission(&self, now: Timestamp) -> Option<Permission> {
        let CheckedPermission { permission, at } = self.checked?;
        let lasts = if permission == Permission::Write { PERMISSION_LASTS } else { Duration::ZERO };
        (now <= at + lasts).then_some(permission)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PullRequest {
    pub number: u64,
    pub open: bool,
    pub merged: bool,
    /// Whether its commits are on no branch of this repository, so that anyone may have written them.
    pub fork: bool,
    pub branch: String,
    pub head_sha: String,
    pub base: String,
    pub url: String,
    /// When it was merged, or closed without a merge.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Timestamp>,
}

impl PullRequest {
    /// Deliveries and the API spell it alike, on GitHub, Gitea and Forgejo.
    pub fn read(pull: &Value) -> Option<Self> {
        let text = |pointer: &str| Some(clip(pull.pointer(pointer)?.as_str()?, 300));
        let time = |member: &str| pull[member].as_str()?.parse::<Timestamp>().ok();
        let (open, branch) = (pull["state"] == "open", text("/head/ref")?);
        // On Gitea and Forgejo any reader can open one by a push to `refs/for/`. It has no branch and no fork.
        let is_branchless = open && branch.starts_with("refs/pull/");
        Some(Self {
            number: pull["number"].as_u64()?,
            open,
            ended_at: time("merged_at").or_else(|| time("closed_at")).filter(|_| !open),
            merged: pull["merged"] == true || pull["merged_at"].is_string(),
            fork: pull["head"]["repo"]["id"] != pull["base"]["repo"]["id"] || is_branchless,
            branch,
            head_sha: text("/head/sha")?,
            base: text("/base/ref")?,
            url: text("/html_url").unwrap_or_default(),
        })
    }
}

/// A fact that only the git host knows. A decision is held until the host has answered.
#[derive(Debug, Clone)]
pub enum HostQuery {
    Permission(HostUser),
    /// Which of these labels this person added to the issue at that time.
    Labelling {
        issue: u64,
        labels: Vec<String>,
        by: i64,
        at: Timestamp,
    },
    PullRequest(u64),
    /// Whose branch a pull request's failed run was on, and which commit of that branch it tested.
    PullRequestRun {
        pull_request: u64,
        run: u64,
    },
}

impl HostQuery {
    /// Completes "Waiting for the git host to say …".
    pub fn in_words(&self) -> String {
        match self {
            Self::Permission(person) => format!("what {} may do on the repository", person.login),
            Self::Labelling { .. } => "which label was added".to_owned(),
            Self::PullRequest(number) => format!("which branch pull request #{number} is on"),
            Self::PullRequestRun { .. } => "which branch and commit failed".to_owned(),
        }
    }
}

#[derive(Debug, Clone)]
pub enum HostAnswer {
    Permission(CheckedPermission),
    /// The label, and the host's id for its adding.
    Labelling(Option<(String, u64)>),
    PullRequest(PullRequest),
    /// The pull request if the host shows it, and the branch's commit if the run tested a merge that the host made of it.
    PullRequestRun(Option<PullRequest>, Option<String>),
}

/// The start of a commit's id, as hosts show it.
pub fn short(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
}

pub fn is_commit(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Whether git reads it as the name of one branch, and not as an option, a range or a mapping.
pub fn is_branch(text: &str) -> bool {
    (1..=250).contains(&text.len())
        && !text.contains(|c: char| c.is_control() || " ~^:?*[\\".contains(c))
        && !text.contains("..")
        && !text.contains("@{")
        && !text.starts_with('-')
        && text.split('/').all(|part| !part.is_empty() && !part.starts_with('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_branch_is_one_plain_name() {
        assert!(["main", "auto/issue-1-ab", "fix/naïve#2"].into_iter().all(is_branch));
        assert!(!["", "-f", "a:b", "a..b", "a b", "a//b", "a/.b", "a@{1}", "*"].into_iter().any(is_branch));
    }
}

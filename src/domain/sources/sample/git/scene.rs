//! What every sample of a git host says of its repository, its branch and its people.

use serde_json::{Value, json};

use crate::domain::git::{HostKind, HostUser};
use crate::domain::invalid::read;
use crate::domain::pattern::{BranchPatterns, DEFAULT_BRANCH};
use crate::domain::sources::sample::{Surroundings, Typed};

/// A registered repository, as far as it is known here.
pub struct SampleRepository {
    pub full_name: String,
    pub url: String,
    pub host: HostKind,
    pub default_branch: Option<String>,
    /// The linked accounts on its host.
    pub accounts: Vec<HostUser>,
    /// One of them that may start runs on it.
    pub member: Option<HostUser>,
}

/// The repository and the branch of one sample.
pub(super) struct Scene {
    pub full_name: String,
    pub url: String,
    pub branch: String,
    pub default_branch: String,
}

impl Scene {
    /// The form asks for the branch only if `has_branch`.
    pub(super) fn new(around: &Surroundings<'_>, typed: &mut Typed<'_>, has_branch: bool) -> Self {
        let repository = around.repository.as_ref();
        let (full_name, url) = match repository {
            Some(repository) => {
                // A typed name has already chosen this repository.
                typed.get("repository");
                (repository.full_name.clone(), repository.url.clone())
            }
            None => {
                let name = typed.optional("repository", "Repository", "owner/name");
                let name = name.unwrap_or_else(|| typed.made_up("example/shop", "another/site").to_owned());
                let url = format!("https://{}/{name}", typed.made_up("github.com", "git.example.com"));
                (name, url)
            }
        };
        let heard = repository.and_then(|repository| repository.default_branch.clone());
        let default = typed.get("defaultBranch").or(heard.clone());
        let mut branch = None;
        if has_branch {
            let usual = filtered_branch(around, default.as_deref()).or(default.clone());
            let given = typed.optional("branch", "Branch", usual.as_deref().unwrap_or("The default branch"));
            branch = given.map(|name| name.trim_start_matches("refs/heads/").to_owned()).or(usual);
            typed.optional("defaultBranch", "Default branch", heard.as_deref().unwrap_or("Not heard yet"));
        }
        let branch = branch.filter(|name| name != DEFAULT_BRANCH);
        // If the default is not known, the branch is the default in one of the twins and not in the other.
        let other = branch.as_deref().filter(|name| *name != "main").unwrap_or("trunk");
        let default_branch = default.unwrap_or_else(|| typed.made_up("main", other).to_owned());
        Self { full_name, url, branch: branch.unwrap_or_else(|| default_branch.clone()), default_branch }
    }
}

/// A branch that the filters select, unless they select the default one.
fn filtered_branch(around: &Surroundings<'_>, default: Option<&str>) -> Option<String> {
    let patterns: BranchPatterns = read(&around.filters["branchPatterns"]).ok()?;
    let default = default.unwrap_or(DEFAULT_BRANCH);
    let others = patterns.examples().into_iter().find(|example| example != DEFAULT_BRANCH);
    others.filter(|_| !patterns.selects_branch(default, Some(default)))
}

pub(super) fn commit(typed: &mut Typed<'_>) -> String {
    typed.get("headSha").unwrap_or_else(|| typed.made_up("5a3b1e0c", "9d47f2b8").repeat(5))
}

/// The sender of an event that only a team member may ask for. By default it is one who may.
pub(super) fn member(around: &Surroundings<'_>, typed: &mut Typed<'_>, login: Option<String>) -> Value {
    let repository = around.repository.as_ref();
    let accounts = repository.map(|repository| repository.accounts.as_slice()).unwrap_or_default();
    let login = login.as_deref().map(|login| login.trim_start_matches('@'));
    let account = match login {
        Some(login) => accounts.iter().find(|account| account.login.eq_ignore_ascii_case(login)),
        None => repository.and_then(|repository| repository.member.as_ref()),
    };
    let highest = accounts.iter().map(|account| account.id).max().unwrap_or(0);
    match account {
        Some(account) => json!({ "id": account.id, "login": account.login }),
        None => {
            json!({ "id": highest.saturating_add(typed.made_up(1, 2)), "login": login.unwrap_or("someone") })
        }
    }
}

/// Asks for the login that `member` takes.
pub(super) fn login(around: &Surroundings<'_>, typed: &mut Typed<'_>, label: &str) -> Option<String> {
    let usual = around.repository.as_ref().and_then(|repository| repository.member.as_ref());
    typed.optional("actor", label, usual.map_or("A login on the git host", |member| member.login.as_str()))
}

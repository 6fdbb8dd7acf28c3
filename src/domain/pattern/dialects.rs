//! What a list of patterns selects among, and the ways in which people write each of those things.

use super::{DEFAULT_BRANCH, glob, typed};
use crate::domain::git::is_branch;
use crate::domain::repository::{Naming, is_full_name, is_group_page, name_in};

const GITHUB_WORKFLOWS: &str = ".github/workflows/";
const WORKFLOW_FOLDERS: [&str; 3] = [GITHUB_WORKFLOWS, ".gitea/workflows/", ".forgejo/workflows/"];

/// How the patterns for one sort of name are read. No pattern here has its `!`.
pub trait Dialect {
    /// Whether `*` stays inside a path segment and case matters.
    const HAS_SEGMENTS: bool;
    /// Whether any text can be such a name, so that saving neither rewrites nor refuses a pattern.
    const IS_FREE_TEXT: bool = false;

    /// Whether this word, among others with spaces between them, is a pattern of its own.
    fn stands_alone(_word: &str) -> bool {
        true
    }

    /// The pattern as it is stored.
    fn cleaned(pattern: &str) -> String {
        pattern.to_owned()
    }

    /// The full pattern that a cleaned one is short for.
    fn in_full(pattern: String) -> String {
        pattern
    }

    /// What else the thing of this name is called.
    fn other_names(_name: &str) -> Vec<String> {
        Vec::new()
    }

    /// Why no name can match a full pattern, of which `example` is one match. It completes a sentence about the pattern.
    fn fault(_pattern: &str, _example: &str) -> Option<String> {
        None
    }
}

fn without_prefix<'a>(text: &'a str, prefixes: &[&str]) -> &'a str {
    let rest = |prefix: &&str| {
        let (start, rest) = text.split_at_checked(prefix.len())?;
        (start.eq_ignore_ascii_case(prefix) && !rest.is_empty()).then_some(rest)
    };
    prefixes.iter().find_map(rest).unwrap_or(text)
}

/// A folder stands for everything in it.
fn with_contents(path: &str, wildcard: &str) -> String {
    if path.ends_with('/') { format!("{path}{wildcard}") } else { path.to_owned() }
}

#[derive(Debug, Clone)]
pub struct Branches;

impl Dialect for Branches {
    const HAS_SEGMENTS: bool = true;

    fn cleaned(pattern: &str) -> String {
        let names_the_default =
            matches!(&*typed::letters(pattern), "default" | "defaultbranch" | "cidefaultbranch");
        match pattern.starts_with('$') && names_the_default {
            true => DEFAULT_BRANCH.to_owned(),
            false => without_prefix(pattern, &["refs/heads/", "/refs/heads/"]).to_owned(),
        }
    }

    fn in_full(pattern: String) -> String {
        let remotes = ["refs/remotes/origin/", "remotes/origin/", "origin/", "/"];
        with_contents(without_prefix(&pattern, &remotes), "**")
    }

    fn fault(pattern: &str, example: &str) -> Option<String> {
        if let Some(tag) = pattern.strip_prefix("refs/tags/") {
            return Some(format!(
                "names a tag, and no branch. For a pushed tag, leave the branches empty and add the condition that \
                 ref matches the pattern refs/tags/{tag}. A workflow run has the tag's bare name, {tag}, as its branch"
            ));
        }
        if pattern.starts_with("refs/pull/") {
            return Some("names a pull request, and no branch. Choose the event pull_request".to_owned());
        }
        if pattern == "HEAD" {
            return Some(format!("is never a branch's name. Did you mean `{DEFAULT_BRANCH}`?"));
        }
        (!is_branch(example)).then(|| {
            "can match no branch, since git allows no such name. Write a name such as main, or a pattern such as \
             release/* or v[0-9]*"
                .to_owned()
        })
    }
}

#[derive(Debug, Clone)]
pub struct Workflows;

fn is_yaml(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| matches!(extension, "yml" | "yaml"))
}

impl Dialect for Workflows {
    const HAS_SEGMENTS: bool = true;

    fn stands_alone(word: &str) -> bool {
        is_yaml(word) || word.contains(['*', '{', '?'])
    }

    fn cleaned(pattern: &str) -> String {
        let is_from_windows = pattern.contains("workflows\\");
        let path = if is_from_windows { pattern.replace('\\', "/") } else { pattern.to_owned() };
        match path.rsplit_once("/workflows/").filter(|_| path.contains("://")) {
            Some((_, file)) => file.split(['?', '#']).next().unwrap_or(file).to_owned(),
            None => without_prefix(&path, &["./", "/"]).to_owned(),
        }
    }

    fn in_full(pattern: String) -> String {
        let pattern = if pattern.ends_with("/workflows") { format!("{pattern}/") } else { pattern };
        let path = with_contents(&pattern, "**");
        match without_prefix(&path, &["workflows/", "github/workflows/"]) {
            file if !file.contains('/') => format!("{GITHUB_WORKFLOWS}{file}"),
            path => path.to_owned(),
        }
    }

    /// Gitea keeps workflows in a folder of its own, and names a run's as `ci.yml@refs/heads/main`. Forgejo and GitLab
    /// give only a file's name, which is taken to be in every folder.
    fn other_names(path: &str) -> Vec<String> {
        if path.starts_with(GITHUB_WORKFLOWS) && !path.contains('@') {
            return Vec::new();
        }
        let (with_ref, path) = (path, path.split('@').next().unwrap_or(path));
        match WORKFLOW_FOLDERS.iter().find_map(|folder| path.strip_prefix(folder)) {
            Some(file) => {
                let as_reported = &with_ref[path.len() - file.len()..];
                vec![path.to_owned(), format!("{GITHUB_WORKFLOWS}{file}"), as_reported.to_owned()]
            }
            None if is_yaml(path) && !path.contains('/') => {
                WORKFLOW_FOLDERS.iter().map(|folder| format!("{folder}{path}")).collect()
            }
            None => Vec::new(),
        }
    }

    fn fault(pattern: &str, example: &str) -> Option<String> {
        if pattern.contains('@') {
            return None;
        }
        let file = pattern.rsplit('/').next().unwrap_or(pattern);
        let ends_in_wildcard =
            file.rsplit('.').next().is_some_and(|end| end.contains(['?', '[']) || end.ends_with('*'));
        if !is_yaml(example) && !ends_in_wildcard {
            let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem).to_lowercase().replace(' ', "-");
            return Some(format!(
                "is not a workflow's file, whose name ends in .yml or .yaml. Did you mean `{stem}.yml`?"
            ));
        }
        let folder = &pattern[..pattern.len() - file.len()];
        let is_elsewhere =
            glob::is_literal(folder) && !WORKFLOW_FOLDERS.iter().any(|known| folder.starts_with(known));
        (is_elsewhere && !file.starts_with("**"))
            .then(|| format!("is not in a folder of workflows. Did you mean `{GITHUB_WORKFLOWS}{file}`?"))
    }
}

#[derive(Debug, Clone)]
pub struct Repositories;

impl Repositories {
    /// Splits `host/owner/repo`, if its first part may be a host.
    fn after_host(pattern: &str) -> Option<(&str, &str)> {
        pattern
            .split_once('/')
            .filter(|(host, path)| host.contains('.') && path.trim_end_matches('/').contains('/'))
    }

    /// The pattern for the repository, or for all of the owner's, that a URL's path names.
    fn of_address((host, path): (&str, &str)) -> String {
        let naming = Naming::of_service(&host.rsplit('@').next().unwrap_or(host).to_lowercase());
        match name_in(path, naming) {
            name if is_group_page(path, naming) => format!("{}/*", without_prefix(&name, &["groups/"])),
            name if name.contains('/') => name,
            owner => format!("{owner}/*"),
        }
    }
}

impl Dialect for Repositories {
    const HAS_SEGMENTS: bool = false;

    /// A GitLab group's name may hold a dot, so a first part that could be either a host or a group is kept.
    fn cleaned(pattern: &str) -> String {
        let is_host = |host: &str| {
            host.contains(':')
                || host.matches('.').count() > 1
                || Naming::of_service(&host.to_lowercase()).is_some()
        };
        let address = pattern.split_once("://").and_then(|(_, address)| address.split_once('/'));
        let address = address
            .or_else(|| pattern.strip_prefix("git@")?.split_once(':'))
            .or_else(|| Self::after_host(pattern).filter(|(host, _)| is_host(host)));
        address.map_or_else(|| without_prefix(pattern, &["@", "/"]).to_owned(), Self::of_address)
    }

    /// Reads such a first part as a host. As a group, it matches by the entry's own text.
    fn in_full(pattern: String) -> String {
        let address = Self::after_host(&pattern).filter(|(_, path)| !path.starts_with('*'));
        let pattern = address.map(Self::of_address).unwrap_or(pattern);
        let name = pattern.strip_suffix(".git").unwrap_or(&pattern);
        match name.trim_end_matches('/') {
            whole if whole.contains('/') => whole.to_owned(),
            _ if name.ends_with('/') => with_contents(name, "*"),
            bare => format!("*/{bare}"),
        }
    }

    fn fault(_pattern: &str, example: &str) -> Option<String> {
        (!is_full_name(example)).then(|| {
            "can match no repository. Write a name such as acme/shop, or a pattern such as acme/*".to_owned()
        })
    }
}

#[derive(Debug, Clone)]
pub struct EventTypes;

impl Dialect for EventTypes {
    const HAS_SEGMENTS: bool = false;
    const IS_FREE_TEXT: bool = true;

    /// `Order Created` is one type, and `order.paid order.refunded` is two.
    fn stands_alone(word: &str) -> bool {
        word.trim_matches(['.', '/', ':']).contains(['.', '/', ':'])
    }
}

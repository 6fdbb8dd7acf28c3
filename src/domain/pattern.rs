//! Lists of wildcard patterns: `!` excludes and the last match wins.

use std::sync::OnceLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::invalid::Invalid;
use super::text::either;
use super::validate::tidy_list;

/// Stands for the repository's default branch, whatever it is called.
pub const DEFAULT_BRANCH: &str = "$default";

/// For branches and files: `*` stays inside a path segment, `**` crosses, and case matters.
pub type PathPatterns = Patterns<true>;
/// For event types and repositories: `*` crosses anything, and case does not matter.
pub type NamePatterns = Patterns<false>;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Patterns<const PATHS: bool> {
    list: Vec<String>,
    #[serde(skip)]
    compiled: OnceLock<Vec<Option<Regex>>>,
}

impl<const PATHS: bool> Patterns<PATHS> {
    pub fn of(list: &[&str]) -> Self {
        Self { list: list.iter().map(|pattern| (*pattern).to_owned()).collect(), compiled: OnceLock::new() }
    }

    pub fn list(&self) -> &[String] {
        &self.list
    }

    pub fn tidy(&mut self, field: &str) -> Result<(), Invalid> {
        tidy_list(field, &mut self.list)?;
        for pattern in &mut self.list {
            let (excludes, body) = split(pattern);
            let body = body.strip_prefix("refs/heads/").unwrap_or(body);
            let body = if body.eq_ignore_ascii_case(DEFAULT_BRANCH) { DEFAULT_BRANCH } else { body };
            if body.is_empty() {
                return Err(Invalid::new(field, "`!` must be followed by what it excludes"));
            }
            *pattern = format!("{}{body}", if excludes { "!" } else { "" });
        }
        self.compiled = OnceLock::new();
        if self.list.iter().all(|pattern| split(pattern).0) {
            return Err(Invalid::new(field, "needs at least one pattern that is not an exclusion"));
        }
        Ok(())
    }

    pub fn selects(&self, text: &str) -> bool {
        self.selects_branch(text, None)
    }

    pub fn selects_branch(&self, text: &str, default_branch: Option<&str>) -> bool {
        let compiled = self
            .compiled
            .get_or_init(|| self.list.iter().map(|pattern| Self::compile(split(pattern).1)).collect());
        let last_match =
            self.list.iter().zip(compiled).rfind(|(pattern, regex)| match (split(pattern).1, regex) {
                (DEFAULT_BRANCH, _) => default_branch == Some(text),
                (_, Some(regex)) => regex.is_match(text),
                (literal, None) => literal == text || (!PATHS && literal.eq_ignore_ascii_case(text)),
            });
        last_match.is_some_and(|(pattern, _)| !split(pattern).0)
    }

    /// Most patterns are plain names, which need no automaton.
    fn compile(pattern: &str) -> Option<Regex> {
        if !pattern.contains('*') {
            return None;
        }
        let escaped = regex::escape(pattern);
        let expression = if PATHS {
            format!(
                "(?s)^{}$",
                escaped.replace(r"\*\*/", "(?:.*/)?").replace(r"\*\*", ".*").replace(r"\*", "[^/]*")
            )
        } else {
            format!("(?si)^{}$", escaped.replace(r"\*", ".*"))
        };
        Regex::new(&expression).ok()
    }

    /// Describes the list, as in "main or release/* (except release/old)". A bare wildcard is "any `noun`".
    pub fn describe(&self, noun: &str) -> String {
        let in_words = |body: &str| match body {
            DEFAULT_BRANCH => "the default branch".to_owned(),
            _ if body == "**" || (body == "*" && !PATHS) => format!("any {noun}"),
            other => other.to_owned(),
        };
        let named = |excluding: bool| {
            let patterns = self.list.iter().map(|pattern| split(pattern));
            either(patterns.filter(|(excludes, _)| *excludes == excluding).map(|(_, body)| in_words(body)))
        };
        match (named(false), named(true)) {
            (selected, excluded) if excluded.is_empty() => selected,
            (selected, excluded) => format!("{selected} (except {excluded})"),
        }
    }
}

fn split(pattern: &str) -> (bool, &str) {
    pattern.strip_prefix('!').map_or((false, pattern), |body| (true, body.trim_start()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_star_stays_in_a_segment_and_two_cross() {
        let selects = |pattern, text| PathPatterns::of(&[pattern]).selects(text);
        assert!(selects("release/*", "release/1.2"));
        assert!(!selects("release/*", "release/1/2"));
        assert!(selects("release/**", "release/1/2"));
        assert!(selects("**/ci.yml", "ci.yml"));
        assert!(!selects("v1.*", "v1x2"));
        assert!(!selects("Main", "main"));
        assert!(NamePatterns::of(&["Issue*"]).selects("issues/opened"));
    }

    #[test]
    fn the_last_match_wins() {
        let patterns = PathPatterns::of(&["**", "!release/*", "release/lts"]);
        assert!(patterns.selects("main") && patterns.selects("release/lts"));
        assert!(!patterns.selects("release/1"));
    }

    #[test]
    fn the_default_branch_is_whatever_the_repository_says() {
        let patterns = PathPatterns::of(&["$default"]);
        assert!(patterns.selects_branch("trunk", Some("trunk")));
        assert!(!patterns.selects_branch("$default", Some("trunk")));
    }

    #[test]
    fn tidying_cleans_what_was_typed_and_refuses_only_exclusions() {
        let mut typed = PathPatterns::of(&[" refs/heads/main ", "", "! wip/*", "$Default"]);
        typed.tidy("f").unwrap();
        assert_eq!(typed.list(), ["main", "!wip/*", "$default"]);
        assert!(PathPatterns::of(&["!main"]).tidy("f").is_err());
        assert!(PathPatterns::of(&[]).tidy("f").is_err());
    }
}

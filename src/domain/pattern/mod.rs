//! Lists of wildcard patterns: `!` excludes and the last match wins.
//!
//! An entry matches what it plainly means, and also its own text, since a real name may hold a brace or a comma.

mod dialects;
pub mod glob;
mod inclusion;
#[cfg(test)]
mod tests;
pub mod typed;

use std::marker::PhantomData;
use std::sync::{LazyLock, OnceLock};

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

pub use self::dialects::Dialect;
use super::invalid::Invalid;
use super::text::either;
use super::validate::tidy_list;

/// Stands for the repository's default branch, whatever it is called.
pub const DEFAULT_BRANCH: &str = "$default";
/// How many patterns a list may hold, counting those that share an entry.
const MAX_PATTERNS: usize = 100;

pub type BranchPatterns = Patterns<dialects::Branches>;
pub type WorkflowPatterns = Patterns<dialects::Workflows>;
/// For the full names of repositories.
pub type NamePatterns = Patterns<dialects::Repositories>;
pub type TypePatterns = Patterns<dialects::EventTypes>;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent, bound = "")]
pub struct Patterns<D> {
    #[serde(deserialize_with = "typed::one_or_many")]
    list: Vec<String>,
    #[serde(skip)]
    compiled: OnceLock<Vec<Rule>>,
    #[serde(skip)]
    dialect: PhantomData<D>,
}

/// One pattern, ready to match.
#[derive(Debug, Clone)]
struct Rule {
    excludes: bool,
    has_segments: bool,
    /// Most patterns are plain names, which need no automaton.
    names: Vec<String>,
    wildcards: Option<Regex>,
}

impl Rule {
    fn new(excludes: bool, has_segments: bool, names: Vec<String>, expressions: &[String]) -> Self {
        let flags = if has_segments { "s" } else { "si" };
        let compile = || Regex::new(&format!("(?{flags})^(?:{})$", expressions.join("|"))).ok();
        Self { excludes, has_segments, names, wildcards: (!expressions.is_empty()).then(compile).flatten() }
    }

    fn of_meanings(excludes: bool, has_segments: bool, meanings: Vec<String>) -> Self {
        let (names, wildcards): (Vec<_>, Vec<_>) =
            meanings.into_iter().partition(|full| glob::is_literal(full));
        let expressions = Vec::from_iter(wildcards.iter().map(|full| glob::expression(full, has_segments)));
        Self::new(excludes, has_segments, names, &expressions)
    }

    fn as_written(excludes: bool, has_segments: bool, pattern: &str) -> Self {
        match pattern.contains('*') {
            true => Self::new(
                excludes,
                has_segments,
                Vec::new(),
                &[glob::expression_as_written(pattern, has_segments)],
            ),
            false => Self::new(excludes, has_segments, vec![pattern.to_owned()], &[]),
        }
    }

    fn matches(&self, text: &str, default_branch: Option<&str>) -> bool {
        let is_it = |name: &String| match name.as_str() {
            DEFAULT_BRANCH => default_branch == Some(text),
            name => name == text || (!self.has_segments && name.eq_ignore_ascii_case(text)),
        };
        self.names.iter().any(is_it) || self.wildcards.as_ref().is_some_and(|regex| regex.is_match(text))
    }
}

impl<D: Dialect> Patterns<D> {
    pub fn of(list: &[&str]) -> Self {
        let list = list.iter().map(|pattern| (*pattern).to_owned()).collect();
        Self { list, compiled: OnceLock::new(), dialect: PhantomData }
    }

    pub fn list(&self) -> &[String] {
        &self.list
    }

    /// The patterns of one entry, each with its `!`.
    fn patterns_in(entry: &str) -> Vec<String> {
        let cleaned = |pattern: &String| match split(pattern) {
            (true, body) => format!("!{}", D::cleaned(body)),
            (false, body) => D::cleaned(body),
        };
        typed::entries(entry, D::stands_alone).iter().map(cleaned).collect()
    }

    /// Every pattern of the list, in order.
    fn patterns(&self) -> Vec<String> {
        typed::rejoined(&self.list).iter().flat_map(|entry| Self::patterns_in(entry)).collect()
    }

    /// The full patterns without braces that a pattern stands for. There are none if they would be too many.
    fn meanings(body: &str) -> Vec<String> {
        static CHOICE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"@?\(([^()]*\|[^()]*)\)").expect("the pattern is fixed"));
        let braced =
            CHOICE.replace_all(body, |choice: &Captures<'_>| format!("{{{}}}", choice[1].replace('|', ",")));
        let choices = glob::expand(&braced).unwrap_or_default();
        choices.iter().map(|choice| D::in_full(D::cleaned(typed::unquoted(choice)))).collect()
    }

    /// Cleans what was typed, and refuses what could never match.
    pub fn tidy(&mut self, field: &str) -> Result<(), Invalid> {
        self.list.iter_mut().for_each(|entry| *entry = entry.trim().replace('\n', ", "));
        // Bounds the work below.
        if self.list.len() > MAX_PATTERNS || self.list.iter().any(|entry| entry.len() > 5000) {
            tidy_list(field, &mut self.list)?;
        }
        let stored = |entry: &String| match Self::patterns_in(entry) {
            several if several.is_empty() => several,
            _ if D::IS_FREE_TEXT => vec![entry.clone()],
            several if several.len() > 1 && typed::is_one_word(entry) => {
                vec![typed::unquoted(entry).to_owned()]
            }
            several => several,
        };
        self.list = typed::rejoined(&self.list).iter().flat_map(stored).collect();
        self.compiled = OnceLock::new();
        tidy_list(field, &mut self.list)?;
        let patterns = self.patterns();
        let fault = if patterns.len() > MAX_PATTERNS {
            Some(format!("must have at most {MAX_PATTERNS} patterns"))
        } else if patterns.iter().any(|pattern| split(pattern).1.is_empty()) {
            Some("`!` must be followed by what it excludes".to_owned())
        } else if patterns.iter().all(|pattern| split(pattern).0) {
            let everything = if D::HAS_SEGMENTS { "**" } else { "*" };
            let fix =
                patterns.first().map(|first| format!("; for all but that, write `{everything}, {first}`"));
            Some(format!("needs at least one pattern that is not an exclusion{}", fix.unwrap_or_default()))
        } else {
            patterns.iter().filter(|_| !D::IS_FREE_TEXT).find_map(|pattern| Self::fault(split(pattern).1))
        };
        fault.map_or(Ok(()), |fault| Err(Invalid::new(field, fault)))
    }

    /// Why a pattern cannot match what it was meant to.
    fn fault(body: &str) -> Option<String> {
        let meanings = Self::meanings(body);
        let of_meaning = |full: &String| match glob::example(full) {
            Some(example) => D::fault(full, &example),
            None => Some(
                "has a set that no character is in. A range runs from low to high, as in [0-9]".to_owned(),
            ),
        };
        let fault = match meanings.as_slice() {
            [] => format!("stands for more than {} patterns. Use a wildcard", glob::MAX_ALTERNATIVES),
            _ if body.contains("{{") && !body.contains(',') => {
                "holds a placeholder, and a filter takes none".to_owned()
            }
            _ => {
                let fault = meanings.iter().find_map(of_meaning)?;
                let is_sound =
                    |meant: &String| Self::meanings(meant).iter().all(|full| of_meaning(full).is_none());
                glob::from_regex(body).filter(is_sound).map_or(fault, |meant| {
                    format!("is a regular expression, and a filter takes wildcards. Did you mean `{meant}`?")
                })
            }
        };
        Some(format!("`{body}` {fault}"))
    }

    /// Sentences about the patterns that probably do not do what was meant. Saving refuses some of them, but a stored
    /// list is not saved again.
    pub fn doubts(&self) -> Vec<String> {
        let patterns = self.patterns();
        let doubt = |(index, pattern): (usize, &String)| {
            let (excludes, body) = split(pattern);
            if let Some(fault) = Self::fault(body) {
                return Some(if fault.ends_with('?') { fault } else { format!("{fault}.") });
            }
            if !typed::is_balanced(body) {
                return Some(format!(
                    "`{body}` has a bracket without its partner, which is read as part of the name."
                ));
            }
            // A pattern that matches another's own text, stars and all, matches all that the other does.
            let texts = Vec::from_iter(Self::meanings(body).iter().map(|full| full.replace("**", "*/*")));
            let undoes_it = |later: &&String| {
                let rule = || Rule::of_meanings(false, D::HAS_SEGMENTS, Self::meanings(split(later).1));
                split(later).0 != excludes
                    && texts.iter().all(|text| rule().matches(text, Some(DEFAULT_BRANCH)))
            };
            let later = patterns[index + 1..].iter().find(undoes_it)?;
            Some(format!(
                "`{pattern}` has no effect, because the last match wins and `{later}` comes after it."
            ))
        };
        patterns.iter().enumerate().filter_map(doubt).collect()
    }

    /// The patterns that are not exclusions and match none of these names, with their braces expanded.
    pub fn matching_none_of(&self, names: &[&str]) -> Vec<String> {
        let patterns = self.patterns().into_iter().filter(|pattern| !split(pattern).0);
        let choices = patterns.flat_map(|pattern| glob::expand(&pattern).unwrap_or_default());
        let is_unmatched = |choice: &String| {
            let alone = Self::of(&[choice.as_str()]);
            choice != DEFAULT_BRANCH && !names.iter().any(|name| alone.selects(name))
        };
        choices.take(MAX_PATTERNS).filter(is_unmatched).collect()
    }

    /// Names that the list selects, at least one for each pattern that its exclusions leave. `$default` stands for itself.
    pub fn examples(&self) -> Vec<String> {
        let patterns = self.patterns().into_iter().filter(|pattern| !split(pattern).0);
        let examples =
            patterns.flat_map(|pattern| Self::meanings(&pattern)).filter_map(|full| glob::example(&full));
        examples.filter(|example| self.selects_branch(example, Some(DEFAULT_BRANCH))).collect()
    }

    pub fn selects(&self, text: &str) -> bool {
        self.selects_branch(text, None)
    }

    pub fn selects_branch(&self, text: &str, default_branch: Option<&str>) -> bool {
        let other_names = D::other_names(text);
        let matches = |rule: &&Rule| {
            rule.matches(text, default_branch) || other_names.iter().any(|name| rule.matches(name, None))
        };
        self.compiled.get_or_init(|| self.compile()).iter().rfind(matches).is_some_and(|rule| !rule.excludes)
    }

    fn compile(&self) -> Vec<Rule> {
        let mut rules = Vec::new();
        for entry in typed::rejoined(&self.list) {
            let (excludes, written) = split(&entry);
            let mut is_covered = false;
            for pattern in Self::patterns_in(&entry) {
                let (excludes, body) = split(&pattern);
                let meanings = Self::meanings(body);
                is_covered |= meanings == [written] && !written.contains(['?', '[', '\\']);
                rules.push(Rule::of_meanings(excludes, D::HAS_SEGMENTS, meanings));
            }
            rules.extend((!is_covered).then(|| Rule::as_written(excludes, D::HAS_SEGMENTS, written)));
        }
        rules
    }

    /// Describes the list, as in "main or release/* (except release/old)". A bare wildcard is "any `noun`".
    pub fn describe(&self, noun: &str) -> String {
        let in_words = |body: &str| match body {
            DEFAULT_BRANCH => "the default branch".to_owned(),
            _ if body == "**" || (body == "*" && !D::HAS_SEGMENTS) => format!("any {noun}"),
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

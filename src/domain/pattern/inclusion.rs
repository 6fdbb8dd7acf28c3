//! Whether one list selects everything that another does. Where that is hard to prove, the answer is no.

use super::{DEFAULT_BRANCH, Dialect, Patterns, glob, split};

/// No pattern names this character, so only a wildcard selects it.
const ANYTHING: &str = "\u{e000}";
/// Stands for a default branch whose name is not known.
const SOME_BRANCH: &str = "\u{e000}/\u{e001}";
const WILDCARDS: [char; 4] = ['*', '?', '[', '\\'];

/// A list with its patterns written out in full, each with whether it excludes.
struct Expanded<'a, D> {
    list: &'a Patterns<D>,
    patterns: Vec<(bool, String)>,
    default_branch: &'a str,
}

impl<D: Dialect> Patterns<D> {
    /// For each of its patterns that selects anything, whether each of the `others` selects all of that too.
    pub fn covered_by(&self, others: &[Self], default_branch: Option<&str>) -> Vec<Vec<bool>> {
        let default_branch = default_branch.unwrap_or(SOME_BRANCH);
        let own = Expanded::of(self, default_branch);
        let others = Vec::from_iter(others.iter().map(|other| Expanded::of(other, default_branch)));
        let selecting = own
            .patterns
            .iter()
            .filter(|(excludes, pattern)| !excludes && (!glob::is_literal(pattern) || own.selects(pattern)));
        selecting
            .map(|(_, pattern)| others.iter().map(|other| other.takes(&own, pattern)).collect())
            .collect()
    }
}

impl<'a, D: Dialect> Expanded<'a, D> {
    fn of(list: &'a Patterns<D>, default_branch: &'a str) -> Self {
        let mut patterns = Vec::new();
        for pattern in list.patterns() {
            let (excludes, body) = split(&pattern);
            let named = |full: String| if full == DEFAULT_BRANCH { default_branch.to_owned() } else { full };
            patterns.extend(Patterns::<D>::meanings(body).into_iter().map(|full| (excludes, named(full))));
        }
        Self { list, patterns, default_branch }
    }

    fn selects(&self, text: &str) -> bool {
        self.list.selects_branch(text, Some(self.default_branch))
    }

    fn exclusions(&self) -> impl Iterator<Item = &str> {
        self.patterns.iter().filter(|(excludes, _)| *excludes).map(|(_, pattern)| pattern.as_str())
    }

    /// Whether it selects all that `narrower` does through this one of its patterns.
    fn takes(&self, narrower: &Self, pattern: &str) -> bool {
        if self.patterns == narrower.patterns {
            return true;
        }
        // A default branch that is not known may be any that is excluded.
        let is_open = |excluded: &str| pattern == SOME_BRANCH || excluded == SOME_BRANCH;
        if self.exclusions().any(is_open) {
            return false;
        }
        if glob::is_literal(pattern) {
            return self.selects(pattern);
        }
        let beginning = |pattern: &str| pattern.split(WILDCARDS).next().unwrap_or_default().to_lowercase();
        let leaves_some = |excluded: &str| {
            if glob::is_literal(excluded) {
                return narrower.selects(excluded) && !self.selects(excluded);
            }
            let mut final_exclusions = narrower.patterns.iter().rev().take_while(|(excludes, _)| *excludes);
            let (one, other) = (beginning(excluded), beginning(pattern));
            (one.starts_with(&other) || other.starts_with(&one))
                && !final_exclusions.any(|(_, own)| own == excluded)
        };
        let is_listed = self.patterns.iter().any(|(excludes, own)| !excludes && own == pattern);
        !self.exclusions().any(leaves_some)
            && (is_listed || witnesses(pattern).iter().all(|text| self.selects(text)))
    }
}

/// Texts that stand for all that a pattern selects: only a pattern that is at least as wide selects each of them.
fn witnesses(pattern: &str) -> [String; 4] {
    let widened = match pattern.find(['?', '[', '\\']).map(|at| pattern.split_at(at)) {
        Some((head, rest)) => {
            let crosses = rest.contains('/') || rest.contains("**") || head.ends_with("**");
            // A `?` may make the character before it optional.
            let head = head.strip_suffix(|_: char| rest.starts_with('?')).unwrap_or(head);
            format!("{}{}", head.trim_end_matches('*'), if crosses { "**" } else { "*" })
        }
        None => pattern.to_owned(),
    };
    [0, 1, 2, 12].map(|depth| {
        let (segment, folders) = (ANYTHING.repeat(depth), format!("{ANYTHING}/").repeat(depth));
        widened.replace("**/", &folders).replace("**", folders.trim_end_matches('/')).replace('*', &segment)
    })
}

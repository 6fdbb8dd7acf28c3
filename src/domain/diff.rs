//! Line diffs and spelling suggestions.
//!
//! `similar`'s convenient entry points compile every algorithm for every element type, so both go through one
//! function that names Myers' algorithm and compares `&str`.

use std::cmp::Reverse;

use similar::algorithms::{Capture, Compact, Replace, myers};
use similar::{ChangeTag, DiffOp};

/// How alike two words must be, from 0 to 1, for one to be suggested in place of the other.
const MIN_LIKENESS: f32 = 0.7;

fn edits(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    let mut hook = Compact::new(Replace::new(Capture::new()), old, new);
    let Ok(()) = myers::diff_deadline_raw(&mut hook, old, 0..old.len(), new, 0..new.len(), None);
    hook.into_inner().into_inner().into_ops()
}

/// Returns each group of changed lines with `context` lines around it. A line starts with `+`, `-` or a space,
/// and then a space.
pub fn hunks(before: &str, after: &str, context: usize) -> Vec<Vec<String>> {
    let [old, new] = [before, after].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let mut hunks = Vec::new();
    for group in similar::group_diff_ops(edits(&old, &new), context) {
        let lines = group.iter().flat_map(|edit| edit.iter_changes(&old, &new)).map(|line| {
            let sign = match line.tag() {
                ChangeTag::Insert => '+',
                ChangeTag::Delete => '-',
                ChangeTag::Equal => ' ',
            };
            format!("{sign} {}", line.value())
        });
        hunks.push(lines.collect());
    }
    hunks
}

/// Returns the candidate that `typed` is most likely a misspelling of. A tie goes to the first in the alphabet.
pub fn closest<'a>(typed: &str, candidates: &[&'a str]) -> Option<&'a str> {
    let typed = Vec::from_iter(typed.matches(|_| true));
    let score = |&candidate: &&'a str| {
        let letters = Vec::from_iter(candidate.matches(|_| true));
        // A far longer word cannot be alike, and comparing it would be slow.
        let edits = (typed.len() <= 2 * letters.len()).then(|| edits(&typed, &letters))?;
        let likeness = similar::diff_ratio(&edits, typed.len(), letters.len());
        (likeness >= MIN_LIKENESS).then_some((likeness.to_bits(), Reverse(candidate)))
    };
    candidates.iter().filter_map(score).max().map(|(_, Reverse(candidate))| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distant_changes_are_separate_hunks() {
        let hunks = hunks("a\nb\nc\nd\ne\nf\n", "A\nb\nc\nd\ne\nf\ng\n", 1);
        assert_eq!(hunks, [vec!["- a\n", "+ A\n", "  b\n"], vec!["  f\n", "+ g\n"]]);
        assert!(super::hunks("a\n", "a\n", 1).is_empty());
    }

    #[test]
    fn only_a_near_miss_gets_a_suggestion() {
        let known = ["name", "cooldownMinutes", "debounceMinutes"];
        assert_eq!(closest("cooldownMinute", &known), Some("cooldownMinutes"));
        assert_eq!(closest("namé", &known), Some("name"));
        assert_eq!(closest("colour", &known), None);
        assert_eq!(closest("", &known), None);
    }
}

//! Whether older automations select every event that a newer one does.
//!
//! The answer is yes only if that is certain. The filters' lists are compared entry by entry, so several older ones
//! can cover a newer one between them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::When;
use crate::domain::condition::{Comparison, Condition};
use crate::domain::invalid::read;
use crate::domain::pattern::{Dialect, Patterns, TypePatterns};
use crate::domain::placeholder::Path;
use crate::domain::text::plain;

/// One when of an automation, with the automation's condition.
#[derive(Clone, Copy)]
pub struct Claim<'a> {
    pub when: &'a When,
    pub condition: Option<&'a Condition>,
}

/// For each entry of one of the newer when's lists, whether each older when takes it.
type Entries = Vec<Vec<bool>>;

/// The indexes of the older claims that between them take all that `newer` selects, or `None` if they may leave some.
/// All are of one source, and hear one place.
pub fn takers(
    newer: Claim<'_>,
    older: &[Claim<'_>],
    default_branch: Option<&str>,
) -> Option<BTreeSet<usize>> {
    let ours = newer.when.filters();
    let theirs: Vec<Value> = older.iter().map(|claim| claim.when.filters()).collect();
    let lists = match newer.when {
        When::CiFailure(filters) => vec![
            words(&ours, &theirs, "events"),
            patterns(&filters.branch_patterns, &theirs, "branchPatterns", default_branch),
            patterns(&filters.workflow_patterns, &theirs, "workflowPatterns", None),
        ],
        When::IssueLabel(_) => vec![words(&ours, &theirs, "labels")],
        When::PrFeedback(_) => vec![feedback(&ours, &theirs)],
        When::Inbound(_) => {
            let types: TypePatterns = read(&ours["eventTypes"]).ok()?;
            vec![patterns(&types, &theirs, "eventTypes", None)]
        }
        When::JiraTransition(_) => vec![words(&ours, &theirs, "status")],
        _ => return None,
    };
    let required = required(newer, &ours);
    let asks_no_more = |index: &usize| {
        let is_required = |comparison: &Comparison| required.contains(&meaning(comparison));
        let is_implied = |condition: &Condition| {
            json!(condition) == json!(newer.condition) || condition.can_hold(&is_required)
        };
        comparisons(&theirs[*index]).iter().all(is_required) && older[*index].condition.is_none_or(is_implied)
    };
    let mut takers = BTreeSet::new();
    let is_covered = cover(&lists, (0..older.len()).filter(asks_no_more).collect(), &mut takers);
    (is_covered && !takers.is_empty()).then_some(takers)
}

/// Whether one of `candidates` takes each combination of entries. The oldest that does is added to `takers`.
fn cover(lists: &[Entries], candidates: Vec<usize>, takers: &mut BTreeSet<usize>) -> bool {
    let Some(oldest) = candidates.first() else { return false };
    let Some((entries, rest)) = lists.split_first() else {
        takers.insert(*oldest);
        return true;
    };
    let takers_of = |taken: &[bool]| candidates.iter().copied().filter(|index| taken[*index]).collect();
    entries.iter().all(|taken| cover(rest, takers_of(taken), takers))
}

fn comparisons(filters: &Value) -> Vec<Comparison> {
    read(&filters["match"]).unwrap_or_default()
}

/// The same for a path and for a pointer to the same place.
fn meaning(comparison: &Comparison) -> Value {
    let (written, paths) = (json!(comparison), comparison.paths());
    match written.get("path").or(written.get("pointer")) {
        Some(_) => json!([paths.first().map(Path::to_string), written["op"], written["value"]]),
        None => written,
    }
}

/// The comparisons that hold for every event that the claim selects.
fn required(claim: Claim<'_>, filters: &Value) -> Vec<Value> {
    let mut required: Vec<Value> = comparisons(filters).iter().map(meaning).collect();
    if let Some(condition) = claim.condition {
        let all = condition.comparisons().into_iter().map(meaning);
        required.extend(all.filter(|one| !condition.can_hold(&|other| meaning(other) != *one)));
    }
    required
}

/// A filter's entries, or its one value.
fn listed(filters: &Value, key: &str) -> Vec<String> {
    filters[key]
        .as_array()
        .map_or(std::slice::from_ref(&filters[key]), Vec::as_slice)
        .iter()
        .map(plain)
        .collect()
}

fn has_word(filters: &Value, key: &str, word: &str) -> bool {
    listed(filters, key).iter().any(|other| other.to_lowercase() == word.to_lowercase())
}

fn words(ours: &Value, theirs: &[Value], key: &str) -> Entries {
    let taken = |word: &String| theirs.iter().map(|filters| has_word(filters, key, word)).collect();
    listed(ours, key).iter().map(taken).collect()
}

/// Each kind of feedback is the words that a when must list to take it.
fn feedback(ours: &Value, theirs: &[Value]) -> Entries {
    let mut kinds: Vec<Vec<(&str, String)>> = Vec::new();
    for author in listed(ours, "pullRequests") {
        for trigger in listed(ours, "triggers") {
            let (key, details) = match trigger.as_str() {
                "command" => ("command", listed(ours, "command")),
                _ if author == "others" => continue,
                "review_bot" => ("botAccountIds", listed(ours, "botAccountIds")),
                _ => ("triggers", vec![trigger.clone()]),
            };
            let kind =
                |detail| vec![("pullRequests", author.clone()), ("triggers", trigger.clone()), (key, detail)];
            kinds.extend(details.into_iter().map(kind));
        }
    }
    let takes = |filters: &Value, kind: &[(&str, String)]| {
        kind.iter().all(|(key, word)| has_word(filters, key, word))
    };
    kinds.iter().map(|kind| theirs.iter().map(|filters| takes(filters, kind)).collect()).collect()
}

fn patterns<D: Dialect>(
    ours: &Patterns<D>,
    theirs: &[Value],
    key: &str,
    default_branch: Option<&str>,
) -> Entries {
    let list = |filters: &Value| read(&filters[key]).unwrap_or_else(|_| Patterns::of(&[]));
    ours.covered_by(&theirs.iter().map(list).collect::<Vec<Patterns<D>>>(), default_branch)
}

//! Whether an automation's whens and condition select an occurrence, and the clauses that say why.

use serde_json::Value;

use super::clause::{Clause, ValueFault};
use super::condition::{Comparison, Condition};
use super::placeholder::{Path, Scope};
use super::sources::doubts::comparisons_of;
use super::sources::head::lost_in_words;
use super::sources::sample::TriedEvent;
use super::sources::{Channel, Occurrence, When};
use super::time::Timestamp;

#[derive(Debug, Default)]
pub struct Selection<'a> {
    /// The first when that matched, with the occurrence it matched.
    pub chosen: Option<(&'a When, &'a Occurrence)>,
    /// Of the chosen when, or else of every when that was tried.
    pub clauses: Vec<Clause>,
}

impl Selection<'_> {
    /// Whether the answer depends on headers or a query that were not kept, so that nothing was chosen or ruled out.
    pub fn is_unknown(&self) -> bool {
        self.clauses.iter().any(|clause| clause.fault == Some(ValueFault::NotKept))
    }

    /// The first clause that ruled the occurrence out, as a sentence.
    pub fn mismatch(&self) -> String {
        match self.clauses.iter().find(|clause| !clause.holds) {
            Some(clause) if self.is_unknown() => lost_in_words(&clause.clause),
            Some(clause) => format!("Ruled out by {clause}."),
            None => "No when listens to this source.".to_owned(),
        }
    }
}

fn filters_have_lost(when: &When, occurrence: &Occurrence) -> bool {
    occurrence.payload.head().is_none()
        && comparisons_of(when).iter().flat_map(Comparison::paths).any(|path| occurrence.has_lost(&path))
}

fn lost_clause(path: &str) -> Clause {
    let clause = Clause::new(path, "a value to test", "cannot tell, since it was not kept", false);
    Clause { fault: Some(ValueFault::NotKept), ..clause }
}

/// `readings` are one event as each source sees it: a failed workflow run is also a repository event.
pub fn select<'a>(
    whens: impl IntoIterator<Item = &'a When>,
    condition: Option<&Condition>,
    readings: &'a [Occurrence],
    now: Timestamp,
) -> Selection<'a> {
    let (mut missed, mut lost) = (Vec::new(), Vec::new());
    for when in whens {
        let Some(occurrence) = readings.iter().find(|reading| reading.facts.source() == when.source()) else {
            continue;
        };
        let paths = condition.map(Condition::paths).unwrap_or_default();
        if paths.iter().any(|path| occurrence.has_lost(path)) || filters_have_lost(when, occurrence) {
            let judgement = TriedEvent { readings, twin: None, now }.judge([when].into_iter(), condition);
            match judgement.selects {
                Some(true) => {
                    return Selection { chosen: Some((when, occurrence)), clauses: judgement.clauses };
                }
                Some(false) => missed.push(((false, usize::MAX), judgement.clauses)),
                None => lost.extend(judgement.unknown.iter().map(|path| lost_clause(path))),
            }
            continue;
        }
        let reads_body = paths.iter().any(|path| path.root == "payload");
        let payload = occurrence.payload.outline();
        let is_from_git = when.source().descriptor().channel == Channel::Repository;
        // A git host's filters look only at its facts.
        let keys = if is_from_git && paths.is_empty() {
            Value::Null
        } else {
            occurrence.facts.placeholder_keys(payload)
        };
        let scope = Scope { request: occurrence.payload.head(), ..Scope::of_occurrence(&keys, payload, now) };
        let mut clauses = when.check(&occurrence.facts, &scope).unwrap_or_default();
        let failed_filters = clauses.iter().filter(|clause| !clause.holds).count();
        let mut holds = failed_filters == 0;
        if let Some(condition) = condition.filter(|_| holds) {
            let scope =
                Scope { payload: if reads_body { occurrence.payload.json() } else { payload }, ..scope };
            let evaluation = condition.evaluate(&scope);
            // A test of what only the git host knows is put off until it has answered.
            let is_awaited = |path: &Path| occurrence.facts.awaits(path);
            let may_hold =
                |test: &Comparison| test.paths().iter().any(is_awaited) || test.evaluate(&scope).holds;
            let is_put_off =
                !evaluation.holds && paths.iter().any(is_awaited) && condition.can_hold(&may_hold);
            clauses.extend(evaluation.clauses.into_iter().filter(|clause| clause.holds || !is_put_off));
            holds = evaluation.holds || is_put_off;
        }
        if holds {
            return Selection { chosen: Some((when, occurrence)), clauses };
        }
        missed.push(((when.other_kind(&occurrence.facts).is_some(), failed_filters), clauses));
    }
    if !lost.is_empty() {
        return Selection { chosen: None, clauses: lost };
    }
    // The when that came closest has the reason, so its clauses come first.
    missed.sort_by_key(|(distance, _)| *distance);
    Selection { chosen: None, clauses: missed.into_iter().flat_map(|(_, clauses)| clauses).collect() }
}

//! What can be told of a selection once the event's body is gone.
//!
//! A test that reads the body is known only if the log recorded that very test for the event. The rest are unknown,
//! and decide nothing where the other tests settle the answer.

use serde_json::Value;

use super::{Occurrence, SourceKind, When, doubts};
use crate::domain::clause::Clause;
use crate::domain::condition::{Comparison, Condition};
use crate::domain::placeholder::{Path, Scope};
use crate::domain::time::Timestamp;

/// What one when and the condition make of an occurrence.
pub enum Judgement {
    Selected,
    /// With a clause that does not hold.
    RuledOut(Clause),
    Unknown,
}

/// The clauses that the log recorded when the event arrived with its body.
pub struct RecordedClauses<'a> {
    pub clauses: Vec<&'a Clause>,
    /// Whether the tests are as they were saved. If not, one whose text was cut short may differ in the rest.
    pub are_unchanged: bool,
}

impl RecordedClauses<'_> {
    /// The recorded clause of the test that gave `blind` without the body.
    fn of(&self, blind: &Clause) -> Option<Clause> {
        let test = |clause: &Clause| {
            (clause.clause.clone(), clause.expected_from.clone().unwrap_or_else(|| clause.expected.clone()))
        };
        let wanted = test(blind);
        let is_whole = !wanted.0.contains('…') && !wanted.1.contains('…');
        let found = self.clauses.iter().find(|clause| test(clause) == wanted);
        found.filter(|_| is_whole || self.are_unchanged).map(|clause| Clause::clone(clause))
    }
}

impl When {
    /// The when without its tests of the body, which selects by the facts alone.
    #[must_use]
    pub fn without_body_tests(&self) -> Self {
        let mut when = self.clone();
        match &mut when {
            Self::Inbound(filters) => filters.comparisons.clear(),
            Self::Mail(filters) => filters.query.clear(),
            _ => {}
        }
        when
    }

    /// `occurrence` is of this when's source, and its payload is null.
    pub fn judge_without_body(
        &self,
        condition: Option<&Condition>,
        occurrence: &Occurrence,
        recorded: &RecordedClauses<'_>,
        now: Timestamp,
    ) -> Judgement {
        let keys = occurrence.facts.placeholder_keys(&Value::Null);
        let scope = Scope::of_occurrence(&keys, &Value::Null, now);
        // A key that the body would have filled is missing or blank without it.
        let reads_body = |path: &Path| {
            let is_blank = |value: &Value| value.is_null() || *value == "" || *value == false;
            let may_be_a_label = self.source() == SourceKind::DataChange && path.to_string() == "trigger.row";
            may_be_a_label || scope.get(path).is_none_or(|value| is_blank(&value))
        };
        let known = |comparison: &Comparison| {
            let blind = comparison.evaluate(&scope);
            if comparison.paths().iter().any(reads_body) { recorded.of(&blind) } else { Some(blind) }
        };
        let by_facts = self.without_body_tests().check(&occurrence.facts, &scope).unwrap_or_default();
        let mut filters = Vec::from_iter(by_facts.into_iter().map(Some));
        filters.extend(doubts::comparisons_of(self).iter().map(known));
        if self.source() == SourceKind::Mail {
            filters.extend(
                self.check(&occurrence.facts, &scope).iter().flatten().map(|blind| recorded.of(blind)),
            );
        }
        let holds_if_unknown_are = |assumed: bool| {
            let holds = |comparison: &Comparison| known(comparison).map_or(assumed, |clause| clause.holds);
            filters.iter().all(|clause| clause.as_ref().map_or(assumed, |clause| clause.holds))
                && condition.is_none_or(|condition| condition.can_hold(&holds))
        };
        if holds_if_unknown_are(false) {
            return Judgement::Selected;
        }
        let tested = condition.into_iter().flat_map(Condition::comparisons).filter_map(known);
        let failed = filters.iter().flatten().cloned().chain(tested).find(|clause| !clause.holds);
        failed.filter(|_| !holds_if_unknown_are(true)).map_or(Judgement::Unknown, Judgement::RuledOut)
    }
}

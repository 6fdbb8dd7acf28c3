//! What the tester says of one event.

use serde_json::Value;

use crate::domain::clause::Clause;
use crate::domain::headers::Headers;
use crate::domain::inputs::Inputs;
use crate::domain::outcome::Outcome;
use crate::domain::sentence::Sentence;
use crate::domain::string_enum::string_enum;
use crate::domain::trace::TraceResult;
use crate::explain::prelude::*;

string_enum! {
    TestVerdict with title -> &'static str {
        WouldStart = "WOULD_START" => "Would start",
        /// A pause, or a stop after failures, would keep it until that ends.
        WouldBeHeld = "WOULD_BE_HELD" => "Would be held",
        OnlyObserves = "ONLY_OBSERVES" => "Only observes",
        WouldNotStart = "WOULD_NOT_START" => "Would not start",
        NoMatch = "NO_MATCH" => "No match",
        CannotTell = "CANNOT_TELL" => "Cannot tell",
    }
}

/// The tester's result for one event of the sample.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[schemars(rename = "TestResult")]
#[serde(rename_all = "camelCase")]
pub struct TesterResult {
    pub summary: String,
    pub verdict: TestVerdict,
    /// Whether the filters and the condition select it. Null if that cannot be told.
    pub matches: Option<bool>,
    pub reason: Sentence,
    /// What the delivery log would say, if that can be told and the event would be logged.
    pub result: Option<TraceResult>,
    /// What the ledger would say, if a decision would be made.
    pub outcome: Option<Outcome>,
    pub clauses: Vec<Clause>,
    /// The filters and paths that the answer depends on, and whose values are not known.
    pub unknown: Vec<String>,
    pub notes: Vec<String>,
    /// What the run would start with, if the verdict is `WOULD_START`.
    pub inputs: Option<Inputs>,
    /// The sample that was built, unless the event was a real one.
    pub headers: Option<Headers>,
    pub payload: Option<Value>,
}

impl TesterResult {
    /// A result for an event that nothing has selected.
    pub(super) fn new(verdict: TestVerdict, summary: &str, reason: impl Into<Sentence>) -> Self {
        Self {
            summary: summary.to_owned(),
            verdict,
            matches: (verdict != TestVerdict::CannotTell).then_some(false),
            reason: reason.into(),
            result: None,
            outcome: None,
            clauses: Vec::new(),
            unknown: Vec::new(),
            notes: Vec::new(),
            inputs: None,
            headers: None,
            payload: None,
        }
    }

    /// For an event that the log would show as offered to no automation.
    pub(super) fn passed_over(summary: &str, result: TraceResult, reason: impl Into<Sentence>) -> Self {
        let is_refused = result == TraceResult::Refused;
        let verdict = if is_refused { TestVerdict::WouldNotStart } else { TestVerdict::NoMatch };
        Self { result: Some(result), ..Self::new(verdict, summary, reason) }
    }

    /// Takes back what was foreseen, because it rests on something that is not known.
    pub(super) fn doubted(self, reason: impl Into<Sentence>, unknown: Vec<String>) -> Self {
        let (verdict, reason) = (TestVerdict::CannotTell, reason.into());
        Self { verdict, reason, unknown, result: None, outcome: None, inputs: None, ..self }
    }
}

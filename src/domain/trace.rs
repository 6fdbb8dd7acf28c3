//! What the delivery log says about each automation that could have acted.

use serde::{Deserialize, Serialize};

use super::clause::Clause;
use super::ids::{AutomationId, DecisionId};
use super::outcome::Outcome;
use super::string_enum::string_enum;
use super::time::Timestamp;

string_enum! {
    /// What one automation did with one event of a delivery.
    TraceResult {
        /// The automation selected it, and the guards decided.
        Decided = "DECIDED",
        /// It had been decided before.
        Duplicate = "DUPLICATE",
        Filtered = "FILTERED",
        /// An older automation took it first.
        Shadowed = "SHADOWED",
        Disabled = "DISABLED",
        SwitchedOff = "SWITCHED_OFF",
        /// Nothing acts on such a thing, or no automation listens.
        Ignored = "IGNORED",
        /// It was verified but could not be taken.
        Refused = "REFUSED",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TraceEntry {
    /// Which event of the delivery this is about.
    pub event_id: Option<String>,
    pub automation_id: Option<AutomationId>,
    pub automation_name: Option<String>,
    pub result: TraceResult,
    pub reason: String,
    pub clauses: Vec<Clause>,
    pub decision_id: Option<DecisionId>,
    pub outcome: Option<Outcome>,
    /// Set if this is what a replay made of it, and not the arrival.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replayed_at: Option<Timestamp>,
}

impl TraceEntry {
    /// Makes an entry about the event as a whole, and not about one automation.
    pub fn general(event_id: Option<String>, result: TraceResult, reason: impl Into<String>) -> Self {
        Self {
            event_id,
            automation_id: None,
            automation_name: None,
            result,
            reason: reason.into(),
            clauses: Vec::new(),
            decision_id: None,
            outcome: None,
            replayed_at: None,
        }
    }

    pub fn is_about_the_same(&self, other: &Self) -> bool {
        self.automation_id == other.automation_id && self.event_id == other.event_id
    }
}

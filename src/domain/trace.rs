//! What the delivery log says about each automation that could have acted.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::clause::Clause;
use super::ids::{AutomationId, DecisionId};
use super::outcome::Outcome;
use super::string_enum::string_enum;
use super::time::Timestamp;

string_enum! {
    /// What one automation did with one event of a delivery. A delivery's result is the first of these that it has.
    TraceResult {
        /// The automation selected it, and the guards decided.
        Decided = "DECIDED",
        /// It had been decided before.
        Duplicate = "DUPLICATE",
        Disabled = "DISABLED",
        SwitchedOff = "SWITCHED_OFF",
        /// An older automation took it first.
        Shadowed = "SHADOWED",
        /// It was verified but could not be taken.
        Refused = "REFUSED",
        Filtered = "FILTERED",
        /// Nothing acts on such a thing, or no automation listens.
        Ignored = "IGNORED",
    }
}

impl TraceResult {
    /// Whether the automation's filters and condition let the event through.
    pub fn is_a_match(self) -> bool {
        !matches!(self, Self::Refused | Self::Filtered | Self::Ignored)
    }
}

/// Names one event of a delivery, also if it has no id or shares its id with others.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, schemars::JsonSchema)]
pub struct EventKey {
    /// The sender's id for it.
    #[serde(rename = "eventId")]
    pub id: Option<String>,
    /// How many events before it in the delivery have the same id.
    #[serde(rename = "eventNth")]
    pub nth: u32,
}

impl EventKey {
    /// The keys of events that have these ids, in this order.
    pub fn each<'a>(ids: impl Iterator<Item = Option<&'a str>>) -> Vec<Self> {
        let mut counts = HashMap::new();
        let numbered = |id: Option<&'a str>| {
            let nth = *counts.entry(id).and_modify(|nth| *nth += 1).or_insert(0);
            Self { id: id.map(str::to_owned), nth }
        };
        ids.map(numbered).collect()
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TraceEntry {
    /// Which event of the delivery this is about.
    pub event_id: Option<String>,
    /// How many events before it in the delivery have the same id.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub event_nth: u32,
    pub automation_id: Option<AutomationId>,
    pub automation_name: Option<String>,
    pub result: TraceResult,
    pub reason: String,
    pub clauses: Vec<Clause>,
    pub decision_id: Option<DecisionId>,
    /// Set if that decision took an earlier one again. It names the event's first decision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_decision_id: Option<DecisionId>,
    pub outcome: Option<Outcome>,
    /// Set if this is what a replay made of it, and not the arrival.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replayed_at: Option<Timestamp>,
}

fn is_zero(number: &u32) -> bool {
    *number == 0
}

impl TraceEntry {
    /// Makes an entry about the event as a whole, and not about one automation.
    pub fn general(event_id: Option<String>, result: TraceResult, reason: impl Into<String>) -> Self {
        Self {
            event_id,
            event_nth: 0,
            automation_id: None,
            automation_name: None,
            result,
            reason: reason.into(),
            clauses: Vec::new(),
            decision_id: None,
            first_decision_id: None,
            outcome: None,
            replayed_at: None,
        }
    }

    pub fn event(&self) -> EventKey {
        EventKey { id: self.event_id.clone(), nth: self.event_nth }
    }

    /// The decisions from which the event's others can be found, even when one of the two has expired.
    pub fn decision_ids(&self) -> impl Iterator<Item = &DecisionId> {
        self.decision_id.iter().chain(&self.first_decision_id)
    }
}

/// Tells apart the events with the same id in a trace that was stored without `event_nth`, by their order.
pub fn number_events(trace: &mut [TraceEntry]) {
    let mut next = HashMap::new();
    for entry in trace {
        let pass =
            (entry.automation_id.clone(), entry.event_id.clone(), entry.replayed_at.map(Timestamp::micros));
        let next = next.entry(pass).or_insert(0);
        entry.event_nth = entry.event_nth.max(*next);
        *next = entry.event_nth + 1;
    }
}

/// Adds what a replay made of a delivery to its trace, in place of what earlier replays did. An entry that names a decision
/// gives way only to another that does, and a duplicate is added only if it is the event's first link to a decision.
pub fn add_replay(trace: &mut Vec<TraceEntry>, mut replayed: Vec<TraceEntry>) {
    number_events(trace);
    let about = |entry: &TraceEntry| (entry.automation_id.clone(), entry.event());
    let is_decided = |entry: &TraceEntry| entry.decision_id.is_some();
    let decided: HashSet<_> = trace.iter().filter(|entry| is_decided(entry)).map(about).collect();
    replayed.retain(|entry| match entry.result {
        TraceResult::Ignored => false,
        TraceResult::Duplicate => !decided.contains(&about(entry)),
        _ => true,
    });
    let newer: HashMap<_, _> = replayed.iter().map(|entry| (about(entry), is_decided(entry))).collect();
    trace.retain(|old| {
        let gives_way = newer.get(&about(old)).is_some_and(|decides| *decides || !is_decided(old));
        old.replayed_at.is_none() || !gives_way
    });
    trace.extend(replayed);
}

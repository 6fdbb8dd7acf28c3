//! Whether a newer event has overtaken an older one, so that taking the older again could undo the newer's work.

use serde_json::Value;

use super::ids::{DecisionId, DeliveryId};
use super::keys::OwnerKey;
use super::sources::{Channel, SourceKind};

/// An event that one automation selected, as far as its place among the automation's others goes.
#[derive(Debug, Clone)]
pub struct PlacedEvent {
    /// The event's first decision.
    pub first_decision: DecisionId,
    pub delivery: Option<DeliveryId>,
    pub owner: OwnerKey,
    pub source: SourceKind,
    /// `None` is the whole automation.
    pub scope: Option<String>,
    /// The ref or the number that a GitHub trigger's event is about, since its scope is the whole automation.
    thread: Option<Value>,
}

impl PlacedEvent {
    pub fn new(
        first_decision: DecisionId,
        delivery: Option<DeliveryId>,
        (owner, source, scope): (OwnerKey, SourceKind, Option<String>),
        facts: &Value,
    ) -> Self {
        let thread = || {
            let within = ["number", "gitRef", "branch"]
                .into_iter()
                .map(|fact| &facts[fact])
                .find(|fact| !fact.is_null());
            Value::Array([&facts["repository"]].into_iter().chain(within).cloned().collect())
        };
        Self {
            first_decision,
            delivery,
            owner,
            source,
            scope,
            thread: (source == SourceKind::GithubTrigger).then(thread),
        }
    }

    /// Whether this event, which has started a run or is held, has overtaken `older`.
    pub fn overtakes(&self, older: &Self, was_superseded: bool) -> bool {
        let is_of_jira = |event: &Self| event.source.descriptor().channel == Channel::Tracker;
        let shares_scope = self.owner == older.owner
            && self.scope == older.scope
            && (self.source == older.source || (is_of_jira(self) && is_of_jira(older)));
        // Each mail is about something of its own.
        let is_related = was_superseded || (self.thread == older.thread && older.source != SourceKind::Mail);
        let came_later = match (&self.delivery, &older.delivery) {
            // Only superseding says which of one delivery's events is the newer.
            (Some(own), Some(other)) if own == other => {
                was_superseded && self.first_decision != older.first_decision
            }
            (Some(own), Some(other)) => own > other,
            _ => self.first_decision > older.first_decision,
        };
        shares_scope && is_related && came_later
    }
}

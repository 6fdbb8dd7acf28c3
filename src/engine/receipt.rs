//! What the commit tells a caller of the plan that it stored.

use std::collections::HashMap;

use super::callers::AwaitedResponse;
use super::prelude::*;
use crate::domain::guards::DecisionCause;
use crate::domain::keys::OwnerKey;
use crate::domain::sentence::Sentence;
use crate::domain::status;
use crate::domain::trace::{EventKey, TraceResult};
use crate::store::ledger::decisions::Decision;

/// What a caller is told of one decision.
#[derive(Debug, Clone)]
pub struct DecisionReceipt {
    pub id: DecisionId,
    pub automation_id: AutomationId,
    pub outcome: Outcome,
    pub code: Option<Code>,
    pub reason: String,
    pub run_id: Option<RunId>,
    pub at: Timestamp,
    /// It had been decided before, and this is that decision.
    pub duplicate: bool,
    /// Which of the delivery's events it is about.
    pub event: usize,
    /// The event's first decision, unless this is it.
    pub(super) first_id: Option<DecisionId>,
    pub(super) cause: Option<DecisionCause>,
}

impl DecisionReceipt {
    pub(super) fn of(decision: &Decision, duplicate: bool, event: usize) -> Self {
        let Decision { outcome, code, created_at: at, .. } = *decision;
        let (id, reason, run_id) = (decision.id.clone(), decision.reason.clone(), decision.run_id.clone());
        let (automation_id, first_id) = (decision.automation_id.clone(), decision.first_id.clone());
        let cause = decision.cause.as_deref().cloned();
        Self { id, automation_id, outcome, code, reason, run_id, at, duplicate, event, first_id, cause }
    }

    /// The reason, with the runs and times that it names.
    pub fn explanation(&self) -> Sentence {
        self.cause
            .as_ref()
            .map_or_else(|| Sentence::recorded(self.reason.as_str()), DecisionCause::explanation)
    }

    /// What a duplicate is told of its original.
    pub fn as_original(&self) -> String {
        status::repeated(self.at, self.outcome, self.run_id.as_ref(), self.reason.as_str().into()).into()
    }
}

/// What a caller is told of one stored plan.
#[derive(Debug, Default)]
pub struct Receipt {
    pub delivery: Option<(DeliveryId, OwnerKey)>,
    pub events: Vec<EventKey>,
    pub decisions: Vec<DecisionReceipt>,
    /// Why nothing was decided, if nothing was.
    pub passed_over: Option<(TraceResult, String)>,
    /// For each event of a group that no automation selected, how far it got and why. `passed_over` says that of a lone event.
    pub undecided: HashMap<EventKey, (TraceResult, String)>,
    /// The response that the sender should wait for.
    pub(super) awaited: Option<AwaitedResponse>,
}

//! The decisions of one event. Decide again, a replay and a redelivery each add one that names the first.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use crate::domain::guards::DecisionCause;
use crate::domain::ids::{AutomationId, ConnectionId, DecisionId, DeliveryId, RunId, TeamId};
use crate::domain::outcome::{Outcome, RunStatus};
use crate::domain::problem::Code;
use crate::domain::runs::WaitingFor;
use crate::domain::sentence::{Part, Sentence, sentence};
use crate::domain::time::Timestamp;
use crate::domain::trace::{TraceEntry, TraceResult};

/// What a decision says now, without its facts and its trace.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DecisionState {
    pub id: DecisionId,
    /// The event's first decision, which may be this one.
    #[serde(skip)]
    pub first_id: DecisionId,
    pub automation_id: AutomationId,
    #[serde(skip)]
    pub automation_name: String,
    pub delivery_id: Option<DeliveryId>,
    #[serde(skip)]
    pub team_id: Option<TeamId>,
    #[serde(skip)]
    pub connection_id: Option<ConnectionId>,
    pub outcome: Outcome,
    pub code: Option<Code>,
    /// `None` in a row from before causes were stored.
    #[serde(skip)]
    pub cause: Option<DecisionCause>,
    #[serde(skip)]
    pub reason: String,
    #[serde(skip)]
    pub run_id: Option<RunId>,
    #[serde(skip)]
    pub retried_at: Option<Timestamp>,
    pub created_at: Timestamp,
}

impl DecisionState {
    /// The run that does the event's work: its own, or the one that had already started for its subject.
    pub fn responsible_run(&self) -> Option<&RunId> {
        match self.cause.as_ref().map(DecisionCause::underlying) {
            Some(DecisionCause::SameSubject { earlier, .. }) => Some(&earlier.run),
            _ => self.run_id.as_ref(),
        }
    }

    pub fn explanation(&self) -> Sentence {
        self.cause
            .as_ref()
            .map_or_else(|| Sentence::recorded(self.reason.as_str()), DecisionCause::explanation)
    }
}

/// How far a run has got.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunState {
    pub id: RunId,
    pub status: RunStatus,
    pub error: Option<String>,
    pub waiting_for: Option<WaitingFor>,
    #[serde(skip)]
    pub run_again_as: Option<RunId>,
    #[serde(skip)]
    pub team_id: Option<TeamId>,
    #[serde(skip)]
    pub connection_id: Option<ConnectionId>,
    pub created_at: Timestamp,
}

impl RunState {
    /// A sentence about how the run stands.
    pub fn in_words(&self) -> Sentence {
        let state = match self.status {
            RunStatus::Queued => " is queued.",
            RunStatus::Running => " is under way.",
            RunStatus::Waiting => " is waiting.",
            RunStatus::Success => " succeeded.",
            RunStatus::Failed => " failed.",
            RunStatus::TimedOut => " timed out.",
            RunStatus::Skipped => " skipped every step.",
            RunStatus::Cancelled => " was cancelled.",
        };
        sentence![Part::run(&self.id, "The run"), state]
    }
}

/// Some events' decisions, and the runs that they started.
#[derive(Debug, Default)]
pub struct Lineages {
    /// The event's first decision, for each decision.
    firsts: HashMap<DecisionId, DecisionId>,
    /// Each event's decisions, oldest first, under the id of its first. That one may have expired.
    decisions: HashMap<DecisionId, BTreeMap<DecisionId, DecisionState>>,
    pub runs: HashMap<RunId, RunState>,
}

impl Lineages {
    pub fn add(&mut self, decision: DecisionState) {
        self.firsts.insert(decision.id.clone(), decision.first_id.clone());
        self.decisions.entry(decision.first_id.clone()).or_default().insert(decision.id.clone(), decision);
    }

    pub fn decision(&self, id: &DecisionId) -> Option<&DecisionState> {
        self.decisions.get(self.firsts.get(id)?)?.get(id)
    }

    pub fn all(&self) -> impl Iterator<Item = &DecisionState> {
        self.decisions.values().flat_map(BTreeMap::values)
    }

    pub fn all_mut(&mut self) -> impl Iterator<Item = &mut DecisionState> {
        self.decisions.values_mut().flat_map(BTreeMap::values_mut)
    }

    /// Every decision of the event that these decisions are about, oldest first.
    pub fn of<'a>(&self, ids: impl IntoIterator<Item = &'a DecisionId>) -> Vec<&DecisionState> {
        let lineages = ids.into_iter().filter_map(|id| self.decisions.get(self.firsts.get(id).unwrap_or(id)));
        let by_id: BTreeMap<_, _> = lineages.flatten().collect();
        by_id.into_values().collect()
    }

    /// Whether the decision that an entry names is about its event. A template webhook's refusals share one row an
    /// hour, and that row is about the first of them.
    pub fn is_own(&self, entry: &TraceEntry, delivery: &DeliveryId) -> bool {
        let decision = entry.decision_id.as_ref().and_then(|id| self.decision(id));
        entry.result == TraceResult::Duplicate
            || decision.is_none_or(|decision| decision.delivery_id.as_ref() == Some(delivery))
    }

    /// The run that does a decision's work, or the last one that Run again made of it.
    pub fn run_of(&self, decision: &DecisionState) -> Option<&RunState> {
        let first = self.runs.get(decision.responsible_run()?);
        std::iter::successors(first, |run| self.runs.get(run.run_again_as.as_ref()?)).last()
    }
}

/// The decision that says what has become of an event. One that started a run or is held outweighs any later one.
pub fn current<'a>(decisions: &[&'a DecisionState]) -> Option<&'a DecisionState> {
    decisions.iter().copied().max_by_key(|decision| {
        let DecisionState { outcome, retried_at, id, .. } = *decision;
        (outcome.has_run(), *outcome == Outcome::Held, retried_at.is_none(), id)
    })
}

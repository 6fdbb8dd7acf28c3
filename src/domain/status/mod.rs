//! What has become of each event of a delivery, for each automation.
//!
//! No status is stored. It follows from the delivery's trace, the event's decisions and its run, so it is right after
//! whatever changes one of those.

mod lineage;

use std::collections::{HashMap, HashSet};

pub use lineage::{DecisionState, Lineages, RunState, current};
use serde::Serialize;

use super::clause::Clause;
use super::ids::{AutomationId, DeliveryId, RunId};
use super::outcome::Outcome;
use super::sentence::{Part, Sentence, sentence};
use super::time::Timestamp;
use super::trace::{EventKey, TraceEntry, TraceResult};

/// What has become of one event for one automation.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EventStatus {
    #[serde(flatten)]
    pub event: EventKey,
    /// Null if the event reached no automation.
    pub automation_id: Option<AutomationId>,
    pub automation_name: Option<String>,
    pub result: TraceResult,
    /// The outcome of its latest decision. A duplicate has that of its original.
    pub outcome: Option<Outcome>,
    pub reason: Sentence,
    /// The filters and the condition, as the trace has them.
    #[serde(skip)]
    pub clauses: Vec<Clause>,
    /// Its latest decision, unless that has expired.
    pub decision: Option<DecisionState>,
    /// The decisions that were taken again, oldest first.
    pub earlier_decisions: Vec<DecisionState>,
    /// The run that does its work. After Run again it is the new one.
    pub run: Option<RunState>,
    pub replayed_at: Option<Timestamp>,
}

/// Orders statuses so that the one that has got furthest comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Progress(TraceResult, u8);

impl Progress {
    pub fn of(result: TraceResult, outcome: Option<Outcome>) -> Self {
        let rank = match outcome {
            Some(Outcome::Started | Outcome::Batched) => 0,
            Some(Outcome::Held) => 1,
            // Lost work says more than work that is done already, and a live automation more than one that observes.
            Some(Outcome::SameSubject | Outcome::OwnOutput | Outcome::Superseded) => 3,
            Some(Outcome::WouldStart | Outcome::WouldBatch) => 4,
            _ => 2,
        };
        Self(result, rank)
    }
}

impl EventStatus {
    pub fn progress(&self) -> Progress {
        Progress::of(self.result, self.outcome)
    }

    /// The status as the trace alone gives it.
    fn logged(entry: &TraceEntry) -> Self {
        Self {
            event: entry.event(),
            automation_id: entry.automation_id.clone(),
            automation_name: entry.automation_name.clone(),
            result: entry.result,
            outcome: entry.outcome,
            reason: entry.reason.as_str().into(),
            clauses: entry.clauses.clone(),
            decision: None,
            earlier_decisions: Vec::new(),
            run: None,
            replayed_at: entry.replayed_at,
        }
    }

    fn following(mut self, decisions: &[&DecisionState], lineages: &Lineages) -> Self {
        let Some(latest) = current(decisions) else { return self };
        let is_anothers = self.automation_id.as_ref() != Some(&latest.automation_id);
        let (run, explanation) = (lineages.run_of(latest), latest.explanation());
        let reason = match (self.result == TraceResult::Duplicate || is_anothers, run) {
            (true, Some(run)) if latest.outcome.has_run() => {
                sentence!["Already decided at ", latest.created_at, ". ", run.in_words()]
            }
            (true, _) => repeated(latest.created_at, latest.outcome, latest.run_id.as_ref(), explanation),
            (false, Some(run)) => sentence![explanation, " ", run.in_words()],
            (false, None) => explanation,
        };
        (self.result, self.reason) = match is_anothers {
            true => (TraceResult::Duplicate, sentence![&latest.automation_name, " took it. ", reason]),
            false => (self.result, reason),
        };
        let earlier = decisions.iter().filter(|earlier| earlier.id != latest.id);
        Self {
            outcome: Some(latest.outcome),
            decision: Some(latest.clone()),
            earlier_decisions: earlier.map(|earlier| (*earlier).clone()).collect(),
            run: run.cloned(),
            ..self
        }
    }
}

/// What a repeat of an event is told of the original's decision.
pub fn repeated(at: Timestamp, outcome: Outcome, run: Option<&RunId>, reason: Sentence) -> Sentence {
    let ending = match (outcome, run) {
        (_, Some(run)) => sentence![Part::run(run, "its run"), " started."],
        (Outcome::Held, _) => sentence!["it is held. ", reason],
        _ => sentence!["no run started. ", reason],
    };
    sentence!["Already decided at ", at, ", and ", ending]
}

/// A trace's entries about one event and one automation, oldest first. There is at least one.
struct Account<'a>(Vec<&'a TraceEntry>);

impl<'a> Account<'a> {
    /// An entry about an event as a whole counts until a replay has offered the event to an automation.
    fn all(trace: &'a [TraceEntry], only: Option<&AutomationId>) -> Vec<Self> {
        let is_asked_for = |entry: &&TraceEntry| {
            only.is_none_or(|only| entry.automation_id.as_ref().is_none_or(|id| id == only))
        };
        let offered = trace.iter().filter(is_asked_for).filter(|entry| entry.automation_id.is_some());
        let offered: HashSet<EventKey> = offered.map(TraceEntry::event).collect();
        let is_one_refusal = trace.iter().filter(|entry| entry.replayed_at.is_none()).count() == 1;
        let is_outdated = |entry: &TraceEntry| {
            entry.automation_id.is_none()
                && (offered.contains(&entry.event()) || (is_one_refusal && !offered.is_empty()))
        };
        let (mut accounts, mut places) = (Vec::<Self>::new(), HashMap::new());
        for entry in trace.iter().filter(is_asked_for).filter(|entry| !is_outdated(entry)) {
            let place = *places.entry((entry.event(), &entry.automation_id)).or_insert(accounts.len());
            match accounts.get_mut(place) {
                Some(account) => account.0.push(entry),
                None => accounts.push(Self(vec![entry])),
            }
        }
        accounts
    }

    /// The entry that says how far the event has got. A decision stands until another takes its place, whatever the
    /// filters have said to a replay since.
    fn standing(&self) -> &'a TraceEntry {
        let decided = self.0.iter().rev().filter(|entry| entry.decision_id.is_some());
        decided.min_by_key(|entry| entry.result).copied().unwrap_or(self.0[self.0.len() - 1])
    }
}

/// The status of each of a delivery's events, for every automation or for one. `trace` has its events numbered.
pub fn of_delivery(
    delivery: &DeliveryId,
    trace: &[TraceEntry],
    only: Option<&AutomationId>,
    lineages: &Lineages,
) -> Vec<EventStatus> {
    let status = |account: Account<'_>| {
        let own = account.0.iter().filter(|entry| lineages.is_own(entry, delivery));
        let decisions = lineages.of(own.flat_map(|entry| entry.decision_ids()));
        EventStatus::logged(account.standing()).following(&decisions, lineages)
    };
    Account::all(trace, only).into_iter().map(status).collect()
}

/// Brings the entries that name a decision up to date. An event's last such entry follows its status, and any earlier
/// one follows only its own decision, which may have been held.
pub fn follow(delivery: &DeliveryId, trace: &mut [TraceEntry], lineages: &Lineages) {
    let mut seen = HashSet::new();
    for entry in trace.iter_mut().rev().filter(|entry| entry.decision_id.is_some()) {
        let decision = match seen.insert((entry.event(), entry.automation_id.clone())) {
            true => current(&lineages.of(entry.decision_ids())),
            false => entry.decision_id.as_ref().and_then(|id| lineages.decision(id)),
        };
        let is_its = |decision: &&DecisionState| {
            entry.automation_id.as_ref() == Some(&decision.automation_id) && lineages.is_own(entry, delivery)
        };
        let Some(decision) = decision.filter(is_its) else { continue };
        let DecisionState { id, outcome, reason, run_id, created_at, .. } = decision;
        (entry.decision_id, entry.outcome) = (Some(id.clone()), Some(*outcome));
        entry.reason = match entry.result {
            TraceResult::Duplicate => repeated(*created_at, *outcome, run_id.as_ref(), reason.into()).into(),
            _ => reason.clone(),
        };
    }
}

/// The furthest that any automation has taken any event of a trace.
pub fn result_of(trace: &[TraceEntry]) -> TraceResult {
    let results = Account::all(trace, None).into_iter().map(|account| account.standing().result);
    results.min().unwrap_or(TraceResult::Ignored)
}

/// For each event of a new trace that some automation passed over, the furthest that it got short of a decision, and why.
pub fn undecided(trace: &[TraceEntry]) -> HashMap<EventKey, (TraceResult, String)> {
    let mut furthest = HashMap::<EventKey, &TraceEntry>::new();
    for entry in trace.iter().filter(|entry| entry.decision_id.is_none()) {
        let known = furthest.entry(entry.event()).or_insert(entry);
        if entry.result < known.result {
            *known = entry;
        }
    }
    furthest.into_iter().map(|(event, entry)| (event, (entry.result, entry.reason.clone()))).collect()
}

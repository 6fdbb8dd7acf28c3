//! What would become of earlier events if they were taken again now. Nothing here writes or takes a lock.
//!
//! The events are planned as Decide again and a replay plan them, and go through the functions that the commit calls.

use std::collections::{HashMap, HashSet};

use super::calls::{ReselectError, reselect};
use super::candidate::{Candidate, CandidateOrigin};
use super::gathering::batch_line_of;
use super::holding::line_of;
use super::plan::Plan;
use super::prelude::*;
use super::retakes::Retakes;
use super::{Receipt, Replay, chains, suppression};
use crate::domain::clause::Clause;
use crate::domain::guards::holding::{HoldQueue, Standing};
use crate::domain::guards::{DecisionCause, GuardMemory, RunStart};
use crate::domain::limits::WhenLimited;
use crate::domain::sources::Occurrence;
use crate::domain::trace::{EventKey, TraceResult};
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::{holds, memory, queue};

/// Events to be taken again by one automation.
pub enum SecondChance {
    /// A decision, with the occurrence that it recorded.
    Decision(Box<(Decision, Occurrence)>),
    /// The events at these places in a logged delivery.
    Events(Box<Replay>, Vec<usize>),
}

/// What would become of one event.
#[derive(Debug, Clone)]
pub enum Prospect {
    /// The guards would say this, if the event were taken by itself.
    Decided {
        cause: DecisionCause,
        /// Whether it would also get its run when the events before it in the list are taken too.
        has_room: bool,
    },
    /// Another decision about the same event has started a run or is held.
    Duplicate,
    PassedOver {
        result: TraceResult,
        reason: String,
        clauses: Vec<Clause>,
    },
    /// Taking it again would be refused, for this reason.
    Refused(String),
}

impl Replay {
    /// The plan for only some of the delivery's events.
    fn plan_of(&self, events: &[usize], catalog: &Catalog, now: Timestamp) -> Result<Plan> {
        let mut plan = self.plan(catalog, now)?;
        plan.candidates.retain(|candidate| events.contains(&candidate.event.index));
        let wanted: HashSet<&EventKey> = events.iter().filter_map(|index| plan.events.get(*index)).collect();
        for entry in plan.delivery.iter_mut().flat_map(|(delivery, _)| &mut delivery.trace.0) {
            entry.replayed_at = entry.replayed_at.filter(|_| wanted.contains(&entry.event()));
        }
        Ok(plan)
    }
}

impl Engine {
    /// Replays the events at these places in the delivery, and leaves its others as they are.
    pub async fn replay_events(&self, replay: Replay, events: Vec<usize>) -> Result<Receipt> {
        let now = self.app_state.clock.now();
        self.plan_and_submit(Arc::new(move |catalog| replay.plan_of(&events, catalog, now))).await
    }
}

/// An event that would go on to the guards, or what stops it before them.
enum Selected {
    /// A replayed event comes with the time at which its delivery arrived.
    Yes(Box<Candidate>, Option<Timestamp>),
    No(Prospect),
}

impl SecondChance {
    fn select(&self, catalog: &Catalog, now: Timestamp) -> Vec<Selected> {
        let refused = |problem: &Problem| Selected::No(Prospect::Refused(problem.to_string()));
        let passed_over =
            |result, reason, clauses| Selected::No(Prospect::PassedOver { result, reason, clauses });
        match self {
            Self::Decision(recorded) => {
                let (earlier, occurrence) = &**recorded;
                vec![match reselect(catalog, earlier, occurrence, CandidateOrigin::DecideAgain(earlier), now)
                {
                    Ok(candidate) => Selected::Yes(Box::new(candidate), None),
                    Err(ReselectError::NotSelected(reason)) => {
                        passed_over(TraceResult::Filtered, reason, Vec::new())
                    }
                    Err(ReselectError::Other(problem)) => refused(&problem),
                }]
            }
            Self::Events(replay, events) => {
                let plan = match replay.plan_of(events, catalog, now) {
                    Ok(plan) => plan,
                    Err(problem) => return events.iter().map(|_| refused(&problem)).collect(),
                };
                let keys = plan.events;
                let trace = plan.delivery.into_iter().flat_map(|(delivery, _)| delivery.trace.0);
                let mut entries: HashMap<_, _> = trace
                    .filter(|entry| entry.replayed_at.is_some())
                    .map(|entry| (entry.event(), entry))
                    .collect();
                let mut candidates: HashMap<_, _> =
                    plan.candidates.into_iter().map(|candidate| (candidate.event.index, candidate)).collect();
                let selected = |index: &usize| match (
                    candidates.remove(index),
                    keys.get(*index).and_then(|key| entries.remove(key)),
                ) {
                    (Some(mut candidate), _) => {
                        // A call to an inactive repository is logged as switched off, so that is still its cause.
                        let error = candidate.case.start_error.as_ref();
                        if let Some(inactive) = error.filter(|error| error.code == Code::RepositoryInactive) {
                            return passed_over(TraceResult::SwitchedOff, inactive.to_string(), Vec::new());
                        }
                        candidate.decision.delivery_id = Some(replay.logged.delivery.id.clone());
                        Selected::Yes(Box::new(candidate), Some(replay.logged.delivery.received_at))
                    }
                    (None, Some(entry)) => passed_over(entry.result, entry.reason, entry.clauses),
                    (None, None) => {
                        refused(&Code::NotRetryable.because("It is not offered to this automation."))
                    }
                };
                events.iter().map(selected).collect()
            }
        }
    }
}

/// One prospect for each event, in order. Where limits leave room for only some, the first in the list get it.
pub fn foresee(
    conn: &mut Conn,
    catalog: &Catalog,
    chances: &[SecondChance],
    now: Timestamp,
) -> Result<Vec<Prospect>> {
    let (mut plan, mut early) = (Plan::default(), Vec::new());
    for selected in chances.iter().flat_map(|chance| chance.select(catalog, now)) {
        match selected {
            Selected::Yes(candidate, received_at) if Retakes::is_settled(conn, &candidate, received_at)? => {
                early.push(Some(Prospect::Duplicate));
            }
            Selected::Yes(candidate, _) => {
                plan.candidates.push(*candidate);
                early.push(None);
            }
            Selected::No(prospect) => early.push(Some(prospect)),
        }
    }
    let mut guarded = guard(conn, &mut plan, now)?.into_iter();
    Ok(early.into_iter().filter_map(|prospect| prospect.or_else(|| guarded.next())).collect())
}

fn guard(conn: &mut Conn, plan: &mut Plan, now: Timestamp) -> Result<Vec<Prospect>> {
    let Some(automation) = plan.candidates.first().map(|first| first.case.automation.clone()) else {
        return Ok(Vec::new());
    };
    chains::trace(conn, plan.candidates.iter_mut().collect(), now)?;
    // The plan has no orders, so this only reads which suppressions are in force.
    suppression::apply(conn, vec![&mut *plan], now)?;
    let candidates = &plan.candidates;
    let mut memory = memory::load(conn, &Vec::from_iter(candidates.iter().map(|it| &it.case)), now)?;
    memory.queued = queue::length(conn)?;
    let held_by_automation = holds::counts(conn, &[&automation])?.remove(&automation).unwrap_or(0);

    let mut lines = Vec::new();
    for candidate @ Candidate { case, .. } in candidates {
        let line = if candidate.joins_batch() { batch_line_of(case) } else { line_of(case) };
        let length = if held_by_automation > 0 { holds::extent(conn, &line)?.0 } else { 0 };
        lines.push(HoldQueue::<()> { length, held_by_automation, bursting: None, head: None });
    }
    let decide = |index: usize, memory: &GuardMemory| {
        let (line, candidate @ Candidate { case, .. }) = (&lines[index], &candidates[index]);
        match candidate.joins_batch() {
            true => candidate.batching.arrive(case, line.length == 0, held_by_automation, memory, now).cause,
            false => line.arrive(case, None, &Standing::default(), memory, now).verdict.cause,
        }
    };
    let alone = Vec::from_iter((0..candidates.len()).map(|index| decide(index, &memory)));

    let (mut prospects, mut scopes) = (Vec::new(), HashSet::new());
    for (index, (candidate, cause)) in candidates.iter().zip(alone).enumerate() {
        let case = &candidate.case;
        let has_room = match decide(index, &memory).outcome() {
            Outcome::Started => {
                memory.record_start(case, &RunStart { run: RunId::simulated(), at: now });
                scopes.insert(&case.scope.key);
                true
            }
            // Unless events queue, one that is held takes the place of the other in its scope.
            Outcome::Held => scopes.insert(&case.scope.key) || case.limits.when_limited == WhenLimited::Queue,
            _ => false,
        };
        prospects.push(Prospect::Decided { cause, has_room });
    }
    Ok(prospects)
}

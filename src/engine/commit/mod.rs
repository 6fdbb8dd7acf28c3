//! One transaction for a group of plans: lock, load what the guards need, decide each in turn, store it all.

mod batch;

use std::collections::HashMap;

use super::candidate::{Candidate, CandidateMode};
use super::drops::Drops;
use super::holding::StoredLines;
use super::plan::Plan;
use super::prelude::*;
use super::receipt::{DecisionReceipt, Receipt};
use super::retakes::{Retake, Retakes};
use super::run_again::RepeatedRun;
use super::start_failures::StartFailures;
use super::status_comments::Requests;
use super::{Planner, chains, suppression};
use crate::clients::metrics::CommitCounts;
use crate::domain::guards::deferral::Timing;
use crate::domain::guards::duplicates::{DuplicateCheck, EarlierDecision};
use crate::domain::guards::{GuardInput, GuardMemory, RunStart, Verdict};
use crate::domain::status;
use crate::domain::time::Clock;
use crate::domain::trace::TraceResult;
use crate::store::catalog::CatalogLock;
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::deliveries::{Delivery, DeliveryContents};
use crate::store::ledger::holds::Hold;
use crate::store::ledger::memory;
use crate::store::ledger::queue::{self, NewRun};
use crate::store::{BatchItem, QueryResult};

/// A plan that waits to be committed.
pub struct Submission {
    pub planner: Planner,
    /// `None` if it has to be made inside the transaction.
    pub plan: Option<Plan>,
}

impl BatchItem for Submission {
    fn for_retry(&self) -> Self {
        Self { planner: self.planner.clone(), plan: None }
    }
}

/// The result of committing a group of plans.
pub struct CommitResult {
    /// One receipt for each plan, in order.
    pub receipts: Vec<Result<Receipt>>,
    /// Memory that other threads allocated. Freeing it here would make the writer wait for their allocator locks.
    _spent: Box<dyn Send>,
}

/// Commits a group in a transaction of its own, and wakes the runner.
pub async fn store_group(app_state: Arc<AppState>, group: Vec<Submission>) -> Result<Vec<Result<Receipt>>> {
    let (shared, mut counts) = (app_state.clone(), CommitCounts::default());
    let write = move |conn: &mut Conn| Ok((commit(conn, &shared, group, &mut counts)?, counts));
    let (committed, counts) = app_state.store.write(write).await?;
    app_state.metrics.stored(&counts);
    app_state.store.work_queued().notify_one();
    Ok(committed.receipts)
}

/// Decides and stores a group inside the caller's transaction, which an error must undo.
pub fn commit(
    conn: &mut Conn,
    app_state: &AppState,
    group: Vec<Submission>,
    counts: &mut CommitCounts,
) -> Result<CommitResult> {
    let catalog = app_state.store.catalog_at(conn, CatalogLock::Shared)?;
    let current = |Submission { planner, plan }| {
        plan.filter(|plan| plan.stamp == catalog.stamp).map_or_else(|| planner(&catalog), Ok)
    };
    let mut plans: Vec<Result<Plan>> = group.into_iter().map(current).collect();
    let candidates = plans.iter_mut().flatten().flat_map(|plan| &mut plan.candidates);
    chains::trace(conn, candidates.collect(), app_state.clock.now())?;

    conn.lock(plans.iter().flatten().flat_map(Plan::locks))?;
    suppression::apply(conn, plans.iter_mut().flatten().collect(), app_state.clock.now())?;
    let candidates: Vec<&Candidate> = plans.iter().flatten().flat_map(|plan| &plan.candidates).collect();
    let dedupe_keys: Vec<&Key> = candidates.iter().flat_map(|candidate| candidate.dedupe_keys()).collect();
    let cases: Vec<_> = candidates.iter().map(|candidate| &candidate.case).collect();
    let mut memory = memory::load(conn, &cases, app_state.clock.now())?;
    memory.queued = app_state.store.backlog().before(conn, &cases)?;
    let mut group = GroupState {
        clock: &app_state.clock,
        counts,
        memory,
        lines: StoredLines::load(conn, &candidates, &catalog)?,
        drops: Drops::default(),
        start_failures: StartFailures::default(),
        requests: Requests::default(),
        key_owners: HashMap::new(),
        deliveries: Vec::new(),
        decisions: Vec::new(),
        runs: Vec::new(),
        cases: Vec::new(),
    };
    group.load_key_owners(conn, &dedupe_keys)?;

    let mut receipts = Vec::new();
    for plan in plans {
        receipts.push(match plan {
            Ok(plan) => group.take(conn, &catalog, plan)?,
            Err(problem) => Err(problem),
        });
    }
    group.counts.deliveries.extend(group.deliveries.iter().map(|(delivery, ..)| delivery.result));
    Delivery::insert_all(conn, &group.deliveries)?;
    Decision::insert_all(conn, &group.decisions)?;
    super::handover::add_superseded(conn, &catalog, &mut group.runs)?;
    queue::enqueue(conn, &group.runs)?;
    memory::save_marks(conn, group.memory.changes())?;
    let held = |automation: &AutomationId| group.lines.held_by(automation);
    std::mem::take(&mut group.drops).tell(conn, &catalog, held, app_state.clock.now())?;
    std::mem::take(&mut group.start_failures).tell(conn, &catalog, &app_state.clock)?;
    std::mem::take(&mut group.requests).record(conn, &catalog, app_state.clock.now())?;
    let GroupState { memory, key_owners, deliveries, decisions, runs, cases, .. } = group;
    Ok(CommitResult { receipts, _spent: Box::new((memory, key_owners, deliveries, decisions, runs, cases)) })
}

/// The decision that has a dedupe key.
enum KeyOwner {
    Stored(Box<Decision>),
    /// An index into this group's decisions.
    Pending(usize),
}

/// What a group's transaction has loaded, and what it will insert when every plan is decided.
struct GroupState<'a> {
    clock: &'a Clock,
    counts: &'a mut CommitCounts,
    memory: GuardMemory,
    lines: StoredLines<'a>,
    drops: Drops,
    start_failures: StartFailures,
    requests: Requests,
    key_owners: HashMap<Key, KeyOwner>,
    deliveries: Vec<(Delivery, Option<Payload>, DeliveryContents)>,
    decisions: Vec<(Decision, Option<Payload>)>,
    runs: Vec<NewRun>,
    /// The guard inputs of each decision made in this group, kept only so that they are freed later.
    cases: Vec<GuardInput>,
}

impl GroupState<'_> {
    fn load_key_owners(&mut self, conn: &mut Conn, keys: &[&Key]) -> QueryResult<()> {
        for decision in Decision::with_dedupe_keys(conn, keys)? {
            if let Some(key) = decision.dedupe_key.clone() {
                self.key_owners.entry(key).or_insert(KeyOwner::Stored(Box::new(decision)));
            }
        }
        Ok(())
    }

    fn key_owner(&self, key: &Key) -> Option<&Decision> {
        Some(match self.key_owners.get(key)? {
            KeyOwner::Stored(decision) => decision,
            KeyOwner::Pending(index) => &self.decisions[*index].0,
        })
    }

    fn take(&mut self, conn: &mut Conn, catalog: &Catalog, plan: Plan) -> QueryResult<Result<Receipt>> {
        let mut retakes = Retakes::of(conn, &plan)?;
        if retakes.is_some() {
            self.store_decisions(conn)?;
        }
        let Plan { mut delivery, recording, events, candidates, refusal, caller, .. } = plan;
        let mut receipt = Receipt { events, ..Receipt::default() };
        if candidates.first().is_some_and(|first| matches!(first.handling, CandidateMode::Release)) {
            receipt.decisions.extend(self.release(conn, candidates)?);
            return Ok(Ok(receipt));
        }
        for mut candidate in candidates {
            if let Some((delivery, _)) = &delivery {
                candidate.decision.delivery_id = Some(delivery.id.clone());
            }
            let entry = delivery.as_mut().and_then(|(it, _)| it.trace.0.get_mut(candidate.event.trace_entry));
            let repeated = RepeatedRun::lock(conn, &candidate)?;
            if let Some(refusal) = repeated.as_ref().and_then(RepeatedRun::refusal) {
                return Ok(Err(refusal));
            }
            let now = self.clock.now();
            (candidate.decision.id, candidate.decision.created_at) = (DecisionId::new(now), now);
            let decided = match &mut retakes {
                None => self.arrive(conn, candidate)?,
                Some(retakes) => match retakes.prepare(conn, &mut candidate, entry.as_deref())? {
                    Retake::Refused(problem) => return Ok(Err(problem)),
                    Retake::DuplicateOf(original) => {
                        DecisionReceipt::of(&original, true, candidate.event.index)
                    }
                    Retake::Replaces(earlier) => self.take_again(conn, candidate, earlier)?,
                },
            };
            if let Some((repeated, later)) = repeated.zip(decided.run_id.clone()) {
                self.repeat_batch(conn, repeated.decision_id(), &decided.id)?;
                repeated.link(conn, catalog, self.clock, later)?;
            }
            if let Some(entry) = entry {
                (entry.decision_id, entry.outcome) = (Some(decided.id.clone()), Some(decided.outcome));
                entry.first_decision_id.clone_from(&decided.first_id);
                (entry.result, entry.reason) = match decided.duplicate {
                    true => (TraceResult::Duplicate, decided.as_original()),
                    false => (TraceResult::Decided, decided.reason.clone()),
                };
            }
            receipt.decisions.push(decided);
        }
        if let Some((mut delivery, payload)) = delivery {
            if recording.is_none() {
                delivery.trace.0.retain(|entry| entry.replayed_at.is_some());
            }
            let furthest = delivery.trace.iter().min_by_key(|entry| entry.result);
            receipt.passed_over = furthest
                .filter(|_| receipt.decisions.is_empty())
                .map(|entry| (entry.result, entry.reason.clone()));
            if receipt.events.len() > 1 {
                receipt.undecided = status::undecided(&delivery.trace);
            }
            delivery.result = furthest.map_or(TraceResult::Ignored, |entry| entry.result);
            receipt.delivery = Some((delivery.id.clone(), delivery.owner_key.clone()));
            match recording {
                Some(kept) => self.deliveries.push((delivery, payload.filter(|_| kept.has_body), kept)),
                None => Delivery::add_replay(conn, &delivery.id, delivery.trace.0)?,
            }
        }
        if let Some(caller) = caller {
            receipt.awaited = caller.record(conn, &receipt)?;
        }
        Ok(refusal.map_or(Ok(receipt), Err))
    }

    /// Inserts the decisions made so far, so that a query finds them.
    fn store_decisions(&mut self, conn: &mut Conn) -> QueryResult<()> {
        if self.decisions.is_empty() {
            return Ok(());
        }
        Decision::insert_all(conn, &self.decisions)?;
        for (decision, _) in self.decisions.drain(..) {
            if let Some(key) = decision.dedupe_key.clone().filter(|key| self.key_owners.contains_key(key)) {
                self.key_owners.insert(key, KeyOwner::Stored(Box::new(decision)));
            }
        }
        Ok(())
    }

    /// Decides an event for a replay or for Decide again, in place of its earlier decisions.
    fn take_again(
        &mut self,
        conn: &mut Conn,
        mut candidate: Candidate,
        earlier: Vec<Decision>,
    ) -> QueryResult<DecisionReceipt> {
        for mut earlier in earlier {
            if let Some(key) = &earlier.dedupe_key {
                self.key_owners.remove(key);
            }
            self.drops.note_taken_again(&earlier, false);
            self.start_failures.note_taken_again(&earlier);
            earlier.give_way_to(&mut candidate.decision);
            earlier.save_step_aside(conn)?;
        }
        // A decision that still has the key is about another event with the same body. It keeps the key until that lapses.
        if let Some(key) = candidate.decision.dedupe_key.clone()
            && let Some(owner) = self.key_owner(&key)
        {
            match candidate.duplicates.has_lapsed(owner.created_at, candidate.decision.created_at) {
                true => self.free(conn, &key, Decision::step_aside)?,
                false => candidate.decision.step_aside(),
            }
        }
        let event = candidate.event.index;
        let (decision, payload) = self.decide(conn, candidate)?;
        let decided = DecisionReceipt::of(&decision, false, event);
        self.keep(conn, decision, payload)?;
        self.store_decisions(conn).map(|()| decided)
    }

    /// Decides an event that has just arrived, unless it is a duplicate.
    fn arrive(&mut self, conn: &mut Conn, mut candidate: Candidate) -> QueryResult<DecisionReceipt> {
        let (event, now) = (candidate.event.index, candidate.decision.created_at);
        let key = candidate.decision.dedupe_key.as_ref();
        let find = |key: &Key| {
            let decision = self.key_owner(key)?;
            let (outcome, at) = (decision.outcome, decision.created_at);
            let is_same_automation = decision.automation_id == candidate.decision.automation_id;
            Some(EarlierDecision { decision, outcome, at, is_same_automation })
        };
        match (candidate.duplicates.check(key, now, find), key) {
            (DuplicateCheck::DuplicateOf(original), _) => {
                return Ok(DecisionReceipt::of(original, true, event));
            }
            (DuplicateCheck::Retry, Some(key)) => {
                if let Some(earlier) = self.key_owner(key).cloned() {
                    self.drops.note_taken_again(&earlier, candidate.case.sender_retries);
                    self.start_failures.note_taken_again(&earlier);
                }
                let key = key.clone();
                self.free(conn, &key, |earlier| earlier.give_way_to(&mut candidate.decision))?;
            }
            (DuplicateCheck::Lapsed, Some(key)) => self.free(conn, key, Decision::step_aside)?,
            _ => {}
        }

        let is_set_up_wrongly = candidate.is_set_up_wrongly;
        let (mut decision, payload) = self.decide(conn, candidate)?;
        if decision.source.descriptor().hourly_refusals
            // These count in an alert, and each can be decided again once the automation is mended.
            && !(is_set_up_wrongly && decision.outcome == Outcome::FailedToStart)
            // The other outcomes are answered with a 2xx, so each of those calls must be kept.
            && matches!(decision.outcome, Outcome::SameSubject | Outcome::Quota | Outcome::FailedToStart)
        {
            let cause = decision.code.map_or(decision.outcome.as_str(), Code::as_str);
            let key = Key::new(&[decision.owner_key.as_str(), "refused", cause], &now.format("%Y-%m-%dT%H"));
            self.load_key_owners(conn, &[&key])?;
            if let Some(first) = self.key_owner(&key) {
                return Ok(DecisionReceipt {
                    id: first.id.clone(),
                    ..DecisionReceipt::of(&decision, false, event)
                });
            }
            decision.dedupe_key = Some(key);
        }
        let decided = DecisionReceipt::of(&decision, false, event);
        self.keep(conn, decision, payload).map(|()| decided)
    }

    /// Asks the guards, and gives the decision with the payload that is kept with it.
    fn decide(
        &mut self,
        conn: &mut Conn,
        mut candidate: Candidate,
    ) -> QueryResult<(Decision, Option<Payload>)> {
        let now = candidate.decision.created_at;
        let (verdict, timing) = self.lines.arrive(conn, &candidate, &mut self.memory, now)?;
        self.apply(&mut candidate, verdict, timing, now);
        let keeps_payload = candidate.keeps_payload();
        self.cases.push(candidate.case);
        Ok((candidate.decision, candidate.payload.filter(|_| keeps_payload)))
    }

    fn keep(&mut self, conn: &mut Conn, decision: Decision, payload: Option<Payload>) -> QueryResult<()> {
        let key = decision.dedupe_key.clone();
        let key_owner = if decision.outcome == Outcome::Held {
            // Stored at once, since the next of this group may take its place.
            Decision::insert_all(conn, &[(decision.clone(), payload)])?;
            KeyOwner::Stored(Box::new(decision))
        } else {
            self.decisions.push((decision, payload));
            KeyOwner::Pending(self.decisions.len() - 1)
        };
        self.key_owners.extend(key.map(|key| (key, key_owner)));
        Ok(())
    }

    /// Takes the first candidate again, and the others if they are its batch. `None` if it is not the first of its
    /// line, or is no longer held.
    fn release(
        &mut self,
        conn: &mut Conn,
        mut candidates: Vec<Candidate>,
    ) -> QueryResult<Option<DecisionReceipt>> {
        let (now, Some(first)) = (self.clock.now(), candidates.first_mut()) else { return Ok(None) };
        let Some(hold) = Hold::find(conn, &first.decision.id)?.filter(|hold| hold.head) else {
            return Ok(None);
        };
        if hold.is_gathered() {
            return self.release_batch(conn, hold, candidates, now);
        }
        let (verdict, timing) = self.lines.retake(conn, first, hold, &mut self.memory, now)?;
        self.apply(first, verdict, timing, now);
        save_released(conn, first).map(Some)
    }

    /// Puts the verdict into the decision, with the run or the alert that follows from it.
    fn apply(&mut self, candidate: &mut Candidate, verdict: Verdict, timing: Timing, now: Timestamp) {
        let Verdict { cause, trace, .. } = verdict;
        let outcome = cause.outcome();
        let Candidate { decision, case, start, handling, is_set_up_wrongly, .. } = candidate;
        if outcome != Outcome::Held || !matches!(handling, CandidateMode::Release) {
            self.counts.decisions.push((decision.source, outcome));
        }
        decision.set_cause(cause);
        decision.trace.0.extend(trace);
        decision.code =
            case.start_error.as_ref().filter(|_| outcome == Outcome::FailedToStart).map(|error| error.code);
        if let Some(mut queued) = start.take().filter(|_| outcome == Outcome::Started) {
            (queued.run.id, queued.run.decision_id, queued.run.created_at) =
                (RunId::new(now), decision.id.clone(), now);
            self.remember(case, RunStart { run: queued.run.id.clone(), at: now }, timing);
            decision.run_id = Some(queued.run.id.clone());
            self.runs.push(queued);
        }
        if outcome == Outcome::WouldStart {
            self.remember(case, RunStart { run: RunId::simulated(), at: now }, timing);
        }
        // Whoever asks for a run again is shown the refusal, and no event is lost by it.
        if !case.limits.observes() && !matches!(handling, CandidateMode::Immediate) {
            self.drops.note(decision, case, now);
            self.start_failures.note(decision, handling, *is_set_up_wrongly);
        }
        self.requests.note(candidate, &self.memory);
    }

    fn remember(&mut self, case: &GuardInput, start: RunStart, timing: Timing) {
        self.memory.record_timing(case, &start, timing);
        self.memory.record_start(case, &start);
    }

    fn free(&mut self, conn: &mut Conn, key: &Key, give_up: impl FnOnce(&mut Decision)) -> QueryResult<()> {
        match self.key_owners.remove(key) {
            Some(KeyOwner::Stored(mut earlier)) => {
                give_up(&mut earlier);
                earlier.save_step_aside(conn)?;
            }
            Some(KeyOwner::Pending(index)) => give_up(&mut self.decisions[index].0),
            None => {}
        }
        Ok(())
    }
}

/// Stores the verdict of a decision that was held.
fn save_released(conn: &mut Conn, candidate: &Candidate) -> QueryResult<DecisionReceipt> {
    if !candidate.keeps_payload() {
        Decision::drop_transient_payloads(conn, &[&candidate.decision.id])?;
    }
    candidate.decision.save_verdict(conn)?;
    Ok(DecisionReceipt::of(&candidate.decision, false, 0))
}

//! One transaction for a group of plans: lock, load what the guards need, decide each in turn, store it all.

use std::collections::{BTreeMap, HashMap};

use super::candidate::{Candidate, Holding};
use super::holding::Lines;
use super::plan::{Entered, Plan};
use super::{Planner, causes, suppression};
use crate::clients::metrics::Tally;
use crate::domain::guards::{Case, Memory, Start, Verdict};
use crate::domain::ids::{DecisionId, DeliveryId, RunId};
use crate::domain::keys::{Key, OwnerKey};
use crate::domain::outcome::Outcome;
use crate::domain::payload::Payload;
use crate::domain::problem::{Code, Problem};
use crate::domain::time::{Clock, Timestamp};
use crate::domain::trace::Fate;
use crate::outbox::alerts::{About, NewAlert};
use crate::state::AppState;
use crate::store::catalog::CatalogLock;
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::deliveries::{Delivery, Kept};
use crate::store::ledger::memory;
use crate::store::ledger::queue::{self, Queued};
use crate::store::{Conn, QueryResult};

/// What a caller is told of one decision.
#[derive(Debug, Clone)]
pub struct Decided {
    pub id: DecisionId,
    pub outcome: Outcome,
    pub code: Option<Code>,
    pub reason: String,
    pub run_id: Option<RunId>,
    pub at: Timestamp,
    /// It had been decided before, and this is that decision.
    pub duplicate: bool,
    /// Which of the delivery's events it is about.
    pub event: usize,
}

impl Decided {
    fn of(decision: &Decision, duplicate: bool, event: usize) -> Self {
        let Decision { id, outcome, code, reason, run_id, created_at, .. } = decision;
        Self {
            id: id.clone(),
            outcome: *outcome,
            code: *code,
            reason: reason.clone(),
            run_id: run_id.clone(),
            at: *created_at,
            duplicate,
            event,
        }
    }
}

#[derive(Debug, Default)]
pub struct Receipt {
    pub delivery: Option<(DeliveryId, OwnerKey)>,
    pub event_ids: Vec<Option<String>>,
    pub decisions: Vec<Decided>,
    /// Why nothing was decided, if nothing was.
    pub passed_over: Option<(Fate, String)>,
    /// The events that were refused while others were taken, each with its reason.
    pub refused: HashMap<String, String>,
}

pub struct Committed {
    /// For each plan, in order.
    pub receipts: Vec<Result<Receipt, Problem>>,
    /// What the requests' threads allocated. Freeing it on the writer's would make that wait for their locks.
    _spent: Box<dyn Send>,
}

/// An error of the whole undoes the group.
pub fn commit(
    conn: &mut Conn,
    app_state: &AppState,
    group: Vec<(Planner, Option<Plan>)>,
    tally: &mut Tally,
) -> Result<Committed, Problem> {
    let catalog = app_state.store.catalog_at(conn, CatalogLock::Shared)?;
    let current = |(planner, plan): (Planner, Option<Plan>)| {
        plan.filter(|plan| plan.stamp == catalog.stamp).map_or_else(|| planner(&catalog), Ok)
    };
    let mut plans: Vec<Result<Plan, Problem>> = group.into_iter().map(current).collect();
    let candidates = plans.iter_mut().flatten().flat_map(|plan| &mut plan.candidates).collect();
    causes::trace(conn, candidates, app_state.clock.now())?;

    conn.lock(plans.iter().flatten().flat_map(Plan::locks))?;
    suppression::apply(conn, plans.iter_mut().flatten().collect(), app_state.clock.now())?;
    let candidates: Vec<&Candidate> = plans.iter().flatten().flat_map(|plan| &plan.candidates).collect();
    let identities: Vec<&Key> = candidates.iter().flat_map(|candidate| candidate.identities()).collect();
    let cases: Vec<_> = candidates.iter().map(|candidate| &candidate.case).collect();
    let mut memory = memory::load(conn, &cases, app_state.clock.now())?;
    memory.queued = app_state.store.backlog().before(conn, &cases)?;
    let mut group = Group {
        clock: &app_state.clock,
        tally,
        memory,
        lines: Lines::load(conn, &candidates, catalog.stamp)?,
        alerts: BTreeMap::new(),
        holders: HashMap::new(),
        deliveries: Vec::new(),
        decisions: Vec::new(),
        runs: Vec::new(),
        cases: Vec::new(),
    };
    group.load_holders(conn, &identities)?;

    let mut receipts = Vec::new();
    for plan in plans {
        receipts.push(match plan {
            Ok(plan) => group.take(conn, plan)?,
            Err(problem) => Err(problem),
        });
    }
    group.tally.deliveries.extend(group.deliveries.iter().map(|(delivery, ..)| delivery.result));
    Delivery::insert_all(conn, &group.deliveries)?;
    Decision::insert_all(conn, &group.decisions)?;
    queue::enqueue(conn, &group.runs)?;
    memory::save_marks(conn, group.memory.changes())?;
    for matter in group.alerts.values() {
        matter.raise(conn, &catalog, &app_state.clock)?;
    }
    let Group { memory, holders, deliveries, decisions, runs, cases, .. } = group;
    Ok(Committed { receipts, _spent: Box::new((memory, holders, deliveries, decisions, runs, cases)) })
}

/// The decision that has a dedupe key.
enum Holder {
    Stored(Box<Decision>),
    /// An index into this group's decisions.
    Pending(usize),
}

struct Group<'a> {
    clock: &'a Clock,
    tally: &'a mut Tally,
    memory: Memory,
    lines: Lines,
    /// Raised in the order of their keys, so that two replicas cannot deadlock.
    alerts: BTreeMap<Key, NewAlert>,
    holders: HashMap<Key, Holder>,
    deliveries: Vec<(Delivery, Option<Payload>, Kept)>,
    decisions: Vec<(Decision, Option<Payload>)>,
    runs: Vec<Queued>,
    /// Of those that are decided.
    cases: Vec<Case>,
}

impl Group<'_> {
    fn load_holders(&mut self, conn: &mut Conn, keys: &[&Key]) -> QueryResult<()> {
        for decision in Decision::with_dedupe_keys(conn, keys)? {
            if let Some(key) = decision.dedupe_key.clone() {
                self.holders.entry(key).or_insert(Holder::Stored(Box::new(decision)));
            }
        }
        Ok(())
    }

    fn holder(&self, key: &Key) -> Option<&Decision> {
        Some(match self.holders.get(key)? {
            Holder::Stored(decision) => decision,
            Holder::Pending(index) => &self.decisions[*index].0,
        })
    }

    fn take(&mut self, conn: &mut Conn, plan: Plan) -> QueryResult<Result<Receipt, Problem>> {
        let Plan { mut delivery, entered, event_ids, candidates, refusal, .. } = plan;
        let mut receipt = Receipt { event_ids, ..Receipt::default() };
        for mut candidate in candidates {
            if matches!(candidate.holding, Holding::InPlace) {
                self.retake(conn, candidate)?;
                continue;
            }
            if let Some(earlier) = &candidate.retakes
                && !self.retire(conn, earlier)?
            {
                return Ok(Err(Code::NotRetryable.because("This decision has already been taken again.")));
            }
            let entry = candidate.trace_entry;
            if let Some((delivery, _)) = &delivery {
                candidate.decision.delivery_id = Some(delivery.id.clone());
            }
            let decided = self.decide(conn, candidate)?;
            if let Some(entry) = delivery.as_mut().and_then(|(delivery, _)| delivery.trace.0.get_mut(entry)) {
                (entry.decision_id, entry.outcome) = (Some(decided.id.clone()), Some(decided.outcome));
                (entry.result, entry.reason) = match decided.duplicate {
                    true => (Fate::Duplicate, format!("Already decided at {}.", decided.at.in_words())),
                    false => (Fate::Decided, decided.reason.clone()),
                };
            }
            receipt.decisions.push(decided);
        }
        if let Some((mut delivery, payload)) = delivery {
            if matches!(entered, Entered::Before) {
                delivery.trace.0.retain(|entry| entry.replayed_at.is_some());
            }
            let furthest = delivery.trace.iter().min_by_key(|entry| entry.result);
            receipt.passed_over = furthest
                .filter(|_| receipt.decisions.is_empty())
                .map(|entry| (entry.result, entry.reason.clone()));
            let refused = delivery.trace.iter().filter(|entry| entry.result == Fate::Refused);
            receipt.refused =
                refused.filter_map(|entry| Some((entry.event_id.clone()?, entry.reason.clone()))).collect();
            delivery.result = furthest.map_or(Fate::Ignored, |entry| entry.result);
            receipt.delivery = Some((delivery.id.clone(), delivery.owner_key.clone()));
            match entered {
                Entered::Now(kept) => {
                    self.deliveries.push((delivery, payload.filter(|_| kept.has_body), kept))
                }
                Entered::Before => Delivery::add_replay(conn, &delivery.id, delivery.trace.0)?,
            }
        }
        Ok(refusal.map_or(Ok(receipt), Err))
    }

    /// Marks a decision as taken again, unless a retry or a redelivery has got there first.
    fn retire(&mut self, conn: &mut Conn, id: &DecisionId) -> QueryResult<bool> {
        let Some(mut earlier) = Decision::find(conn, id)?.filter(|earlier| earlier.retried_at.is_none())
        else {
            return Ok(false);
        };
        if let Some(key) = &earlier.dedupe_key {
            self.holders.remove(key);
        }
        earlier.step_aside(Some(self.clock.now()));
        earlier.save_step_aside(conn).map(|()| true)
    }

    /// For a replay, the decision of the same delivery that started a run or is held. Its identity alone would
    /// not find one that has none, or whose own has lapsed. If there is none, the others are marked as taken again.
    fn standing(&mut self, conn: &mut Conn, candidate: &Candidate) -> QueryResult<Option<Decision>> {
        let Candidate { replays: Some(replayed), decision, .. } = candidate else { return Ok(None) };
        let is_its = |other: &Decision| {
            other.delivery_id == decision.delivery_id && other.automation_id == decision.automation_id
        };
        let mut earlier = Vec::new();
        for id in &replayed.earlier {
            earlier.extend(Decision::find(conn, id)?);
        }
        if let (None, Some(delivery)) = (&decision.dedupe_key, &decision.delivery_id) {
            earlier.extend(Decision::without_identity(conn, delivery)?);
            earlier
                .extend(self.decisions.iter().map(|(pending, _)| pending).filter(|own| is_its(own)).cloned());
        }
        earlier.retain(is_its);
        if let Some(standing) = earlier.iter().find(|earlier| earlier.outcome.stands()) {
            return Ok(Some(standing.clone()));
        }
        // One that holds this very identity steps aside when the new decision takes it.
        for other in
            earlier.iter().filter(|own| own.dedupe_key.is_none() || own.dedupe_key != decision.dedupe_key)
        {
            self.retire(conn, &other.id)?;
        }
        Ok(None)
    }

    fn decide(&mut self, conn: &mut Conn, mut candidate: Candidate) -> QueryResult<Decided> {
        if let Some(earlier) = self.standing(conn, &candidate)? {
            return Ok(Decided::of(&earlier, true, candidate.event));
        }
        let is_replay = candidate.replays.is_some();
        let is_retaken =
            |outcome: Outcome| if is_replay { !outcome.stands() } else { outcome.is_retaken_by_redelivery() };
        let is_own = |earlier: &&Decision| {
            earlier.automation_id == candidate.decision.automation_id && !is_retaken(earlier.outcome)
        };
        if let Some(earlier) =
            candidate.other_identities.iter().filter_map(|key| self.holder(key)).find(is_own)
        {
            return Ok(Decided::of(earlier, true, candidate.event));
        }
        let (now, event) = (self.clock.now(), candidate.event);
        if let Some(key) = &candidate.decision.dedupe_key
            && let Some(earlier) = self.holder(key)
        {
            let retaken = is_retaken(earlier.outcome);
            let lapses = candidate.identity_lapses.filter(|_| !is_replay);
            if !retaken && lapses.is_none_or(|lapse| now < earlier.created_at + lapse) {
                return Ok(Decided::of(earlier, true, event));
            }
            self.free(conn, key, retaken.then_some(now))?;
        }

        (candidate.decision.id, candidate.decision.created_at) = (DecisionId::new(now), now);
        let verdict = self.lines.arrive(conn, &candidate, &self.memory, now)?;
        self.apply(&mut candidate, verdict, now);
        let keeps_payload = candidate.keeps_payload_when(candidate.decision.outcome);
        let (mut decision, payload) = (candidate.decision, candidate.payload.filter(|_| keeps_payload));
        self.cases.push(candidate.case);
        if decision.source.descriptor().hourly_refusals
            // The other outcomes are answered with a 2xx, so each of those calls must be kept.
            && matches!(decision.outcome, Outcome::SameSubject | Outcome::Quota | Outcome::FailedToStart)
        {
            let cause = decision.code.map_or(decision.outcome.as_str(), Code::as_str);
            let key = Key::new(&[decision.owner_key.as_str(), "refused", cause], &now.format("%Y-%m-%dT%H"));
            self.load_holders(conn, &[&key])?;
            if let Some(first) = self.holder(&key) {
                return Ok(Decided { id: first.id.clone(), ..Decided::of(&decision, false, event) });
            }
            decision.dedupe_key = Some(key);
        }
        let (decided, key) = (Decided::of(&decision, false, event), decision.dedupe_key.clone());
        let holder = if decision.outcome == Outcome::Held {
            // Stored at once, since the next of this group may take its place.
            Decision::insert_all(conn, &[(decision.clone(), payload)])?;
            Holder::Stored(Box::new(decision))
        } else {
            self.decisions.push((decision, payload));
            Holder::Pending(self.decisions.len() - 1)
        };
        self.holders.extend(key.map(|key| (key, holder)));
        Ok(decided)
    }

    fn retake(&mut self, conn: &mut Conn, mut candidate: Candidate) -> QueryResult<()> {
        let now = self.clock.now();
        let Some(mut verdict) = self.lines.retake(conn, &candidate, &self.memory, now)? else {
            return Ok(());
        };
        if verdict.outcome != Outcome::Held {
            verdict.reason += &format!(" It was held until {}.", now.in_words());
        }
        self.apply(&mut candidate, verdict, now);
        if !candidate.keeps_payload_when(candidate.decision.outcome) {
            Decision::drop_transient_payloads(conn, &[&candidate.decision.id])?;
        }
        candidate.decision.save_verdict(conn)
    }

    /// Puts the verdict into the decision, with the run or the alert that follows from it.
    fn apply(&mut self, candidate: &mut Candidate, verdict: Verdict, now: Timestamp) {
        if verdict.outcome != Outcome::Held || !matches!(candidate.holding, Holding::InPlace) {
            self.tally.decisions.push((candidate.decision.source, verdict.outcome));
        }
        let Candidate { decision, case, start, .. } = candidate;
        let Verdict { outcome, reason, trace, .. } = verdict;
        (decision.outcome, decision.reason) = (outcome, reason);
        decision.trace.0.extend(trace);
        decision.code =
            case.start_error.as_ref().filter(|_| outcome == Outcome::FailedToStart).map(|error| error.code);
        if let Some(mut queued) = start.take().filter(|_| outcome == Outcome::Started) {
            (queued.run.id, queued.run.decision_id, queued.run.created_at) =
                (RunId::new(now), decision.id.clone(), now);
            self.memory.record_start(case, &Start { run: queued.run.id.clone(), at: now });
            decision.run_id = Some(queued.run.id.clone());
            self.runs.push(queued);
        }
        if outcome == Outcome::WouldStart {
            self.memory.record_start(case, &Start { run: RunId::simulated(), at: now });
        }
        if case.limits.observes() {
            return;
        }
        let about = About { team: case.team.as_ref(), id: &case.automation, name: &decision.automation_name };
        let matter = match verdict.limit.unwrap_or(outcome) {
            Outcome::DailyCap => about.capped(&decision.reason, now),
            Outcome::Budget => about.out_of_money(&case.budgets, &decision.reason, now),
            _ => return,
        };
        self.alerts.entry(matter.key.clone()).or_insert(matter);
    }

    fn free(&mut self, conn: &mut Conn, key: &Key, retried_at: Option<Timestamp>) -> QueryResult<()> {
        match self.holders.remove(key) {
            Some(Holder::Stored(mut earlier)) => {
                earlier.step_aside(retried_at);
                earlier.save_step_aside(conn)?;
            }
            Some(Holder::Pending(index)) => self.decisions[index].0.step_aside(retried_at),
            None => {}
        }
        Ok(())
    }
}

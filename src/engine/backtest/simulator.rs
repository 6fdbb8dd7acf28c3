//! Decides as the commit does, but keeps dedupe keys, marks, unfinished runs and spending in memory.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::convert::Infallible;

use super::lines::SimulatedLines;
use super::losses::{RunFate, STAND_IN_WITHIN};
use super::open::OpenRuns;
use super::past::ActualDecision;
use super::recent::RecentMap;
use super::report::{BacktestItem, BacktestReport, EventResult};
use crate::domain::chain::Chain;
use crate::domain::guards::batching::Batching;
use crate::domain::guards::duplicates::{DuplicateCheck, DuplicateRule, EarlierDecision};
use crate::domain::guards::holding::Debounce;
use crate::domain::guards::{DecisionCause, GuardInput, GuardMemory, RunStart, StartMark};
use crate::domain::money::{Payer, Usd};
use crate::domain::sentence::{Sentence, sentence};
use crate::domain::trace::TraceResult;
use crate::engine::candidate::{Candidate, CandidateMode};
use crate::engine::prelude::*;
use crate::store::ledger::history::PastRun;

/// A simulated start this close before the real one is taken to be that very start.
const SAME_MOMENT: Duration = Duration::from_secs(1);
/// A simulated start this far from the real one is at another time. A release from a hold can be late by less.
const ANOTHER_TIME: Duration = Duration::from_secs(3);

/// Names one event for one automation. A dedupe key that lapses, or the lack of one, does not, so the delivery stands in.
pub fn event_key(candidate: &Candidate, delivery: Option<&DeliveryId>) -> Key {
    let (automation, identity) =
        (candidate.decision.automation_id.as_str(), candidate.decision.dedupe_key.as_ref());
    let delivery = delivery.filter(|_| identity.is_none() || candidate.duplicates.lapses_after.is_some());
    Key::new(&[automation, delivery.map_or("", DeliveryId::as_str), identity.map_or("", Key::as_str)], "")
}

/// A real start that a person asked for.
pub struct StartByHand {
    pub case: GuardInput,
    pub at: Timestamp,
    /// The event that it took again. `None` for Run again, which starts whatever became of the event.
    pub event: Option<Key>,
    pub identity: Option<Key>,
    pub outcome: Outcome,
    pub run: Option<PastRun>,
    pub is_of_draft: bool,
}

/// A candidate, without its payload or its run.
pub struct SimulatedDecision {
    pub case: GuardInput,
    pub at: Timestamp,
    pub identity: Option<Key>,
    /// How and when that identity was really decided, if before the backtest begins.
    pub decided_before: Option<(Outcome, Timestamp)>,
    /// Real marks that the simulation cannot have made.
    pub known: Vec<(Key, StartMark)>,
    pub debounce: Option<Debounce>,
    /// The rules of its batch and the size of its body, if it is gathered.
    pub gathered: Option<(Batching, i64)>,
    /// Live, it would have waited for an answer from the git host.
    was_to_ask: bool,
    /// Its run's inputs come from a body that is gone.
    pub is_start_assumed: bool,
    event: Key,
    duplicates: DuplicateRule,
    real: Option<ActualDecision>,
    /// `None` for the automations that are simulated alongside.
    item: Option<BacktestItem>,
}

impl SimulatedDecision {
    /// When someone really had the batch that this event led start early.
    pub fn hurried_at(&self) -> Option<Timestamp> {
        self.real.as_ref()?.hurried_at
    }

    pub fn new(
        mut candidate: Candidate,
        delivery: Option<&DeliveryId>,
        chain: Chain,
        real: Option<ActualDecision>,
        item: Option<BacktestItem>,
        received_at: Timestamp,
    ) -> Self {
        let event = event_key(&candidate, delivery);
        let was_to_ask = candidate.case.awaits.take().is_some();
        let gathered = candidate.joins_batch().then(|| (candidate.batching, candidate.body_bytes()));
        let Candidate { mut case, decision, handling, duplicates, .. } = candidate;
        case.budgets.retain(|budget| matches!(budget.payer, Payer::Automation(_)));
        (case.chain, case.pause, case.quota, case.queue_depth) = (chain, None, None, u32::MAX);
        Self {
            at: real.as_ref().map_or(received_at, |real| real.at),
            identity: decision.dedupe_key,
            decided_before: None,
            known: Vec::new(),
            was_to_ask,
            gathered,
            is_start_assumed: false,
            event,
            case,
            debounce: if let CandidateMode::Arrival(debounce) = handling { debounce } else { None },
            duplicates,
            real,
            item,
        }
    }
}

/// The state of a backtest at one moment of its simulated clock.
pub struct Simulator {
    pub report: BacktestReport,
    pub now: Timestamp,
    pub lines: SimulatedLines,
    marks: RecentMap<StartMark>,
    /// For each dedupe key: its decision's outcome and time, and the number of its automation.
    identities: RecentMap<(Outcome, Timestamp, u32)>,
    /// Numbers for the automations, which take less room than their ids.
    automations: HashMap<AutomationId, u32>,
    /// `None` if no guard will ask.
    pub open: Option<OpenRuns>,
    /// Each payer's spending, by month.
    spent: HashMap<(Payer, String), Usd>,
    /// What runs are yet to be charged, by when.
    charges: BTreeMap<Timestamp, Vec<(Payer, Usd)>>,
    /// The events that have started, by `event_key`.
    started: RecentMap<()>,
    /// For each of the draft's scopes, when the latest event came that would have a run and really had none.
    stand_ins: RecentMap<Timestamp>,
    /// Those that are still to come, the latest first.
    by_hand: Vec<StartByHand>,
}

impl Simulator {
    pub fn new(report: BacktestReport, follows_runs: bool) -> Self {
        Self {
            report,
            now: Timestamp::from_micros(0),
            lines: SimulatedLines::default(),
            marks: RecentMap::default(),
            identities: RecentMap::default(),
            automations: HashMap::new(),
            open: follows_runs.then(OpenRuns::default),
            spent: HashMap::new(),
            charges: BTreeMap::new(),
            started: RecentMap::default(),
            stand_ins: RecentMap::default(),
            by_hand: Vec::new(),
        }
    }

    pub fn expect(&mut self, start: StartByHand) {
        let place = self.by_hand.partition_point(|other| other.at > start.at);
        self.by_hand.insert(place, start);
    }

    /// Lets what is held, and what people started, happen in order.
    fn pass_until(&mut self, until: Timestamp) {
        while let Some(start) = self.by_hand.pop_if(|start| start.at <= until) {
            self.release_until(start.at - SAME_MOMENT);
            self.start_by_hand(start);
        }
        self.release_until(until);
    }

    /// Nobody would have taken again an event that had started by itself.
    fn start_by_hand(
        &mut self,
        StartByHand { case, at, event, identity, outcome, run, is_of_draft }: StartByHand,
    ) {
        if event.is_some_and(|event| self.started.get(&event).is_some()) {
            return;
        }
        self.now = self.now.max(at);
        self.remember_start(
            &case,
            at,
            run.as_ref().map(|run| (&run.id, at + run.lasted().unwrap_or(Duration::MAX))),
        );
        if let Some(identity) = identity {
            let automation = self.number_of(&case.automation);
            self.identities.insert(&identity, (outcome, at, automation));
        }
        let cost = run.as_ref().map(|run| run.cost).unwrap_or_default();
        self.charge(case.automation, at, run.as_ref(), cost);
        if is_of_draft {
            self.report.would.cost_usd = self.report.would.cost_usd + cost;
        }
    }

    fn number_of(&mut self, automation: &AutomationId) -> u32 {
        let next = self.automations.len() as u32;
        *self.automations.entry(automation.clone()).or_insert(next)
    }

    pub fn arrive(&mut self, mut attempt: SimulatedDecision) {
        self.pass_until(attempt.at);
        self.now = self.now.max(attempt.at);
        if let Some(at) = self.claim_identity(&attempt) {
            let reason = sentence!["Already decided at ", at, "."];
            if let Some(item) = attempt.item {
                self.report.add(item, EventResult { result: TraceResult::Duplicate, outcome: None, reason });
            }
            return;
        }
        match attempt.real.take_if(|real| real.is_from_outside && attempt.case.cannot_start.is_none()) {
            Some(real) => {
                self.report.carried_over += i64::from(attempt.item.is_some());
                self.end(attempt, real.outcome, || real.reason);
            }
            None => {
                self.report.unasked +=
                    i64::from(attempt.was_to_ask && attempt.real.is_none() && attempt.item.is_some());
                self.line_up(attempt);
            }
        }
    }

    /// Gives the attempt its dedupe key, unless it is a duplicate. For a duplicate, says when the original was decided.
    fn claim_identity(&mut self, attempt: &SimulatedDecision) -> Option<Timestamp> {
        let (identity, automation) = (attempt.identity.as_ref(), self.number_of(&attempt.case.automation));
        let find = |key: &Key| {
            let real = attempt.decided_before.filter(|_| Some(key) == identity);
            let real = real.map(|(outcome, at)| (outcome, at, automation));
            let (outcome, at, by) = self.identities.get(key).copied().or(real)?;
            Some(EarlierDecision { decision: at, outcome, at, is_same_automation: by == automation })
        };
        if let DuplicateCheck::DuplicateOf(at) = attempt.duplicates.check(identity, self.now, find) {
            return Some(at);
        }
        self.identities.insert(identity?, (Outcome::Held, attempt.at, automation));
        None
    }

    /// What the guards would load for it now.
    pub fn memory(&mut self, attempt: &SimulatedDecision) -> GuardMemory {
        let (case, now) = (&attempt.case, self.now);
        let mut memory = self.marks_for(case);
        for (key, mark) in &attempt.known {
            memory.marks.entry(key.clone()).or_insert_with(|| mark.clone());
        }
        if let Some(open) = &mut self.open {
            open.recall(case, now, &mut memory);
        }
        while let Some(due) = self.charges.first_entry().filter(|due| *due.key() <= now) {
            let (at, charges) = due.remove_entry();
            charges.into_iter().for_each(|(payer, amount)| self.spend(payer, at, amount));
        }
        for payer in case.budgets.iter().map(|budget| &budget.payer) {
            let spent = self.spent.get(&(payer.clone(), now.month()));
            memory.spent.insert(payer.clone(), spent.copied().unwrap_or_default());
        }
        memory
    }

    fn marks_for(&mut self, case: &GuardInput) -> GuardMemory {
        let mut find = |key: Key| self.marks.get(&key).cloned().map(|mark| (key, mark));
        let load =
            |keys: BTreeSet<Key>| Ok::<_, Infallible>(keys.into_iter().filter_map(&mut find).collect());
        let Ok(memory) = GuardMemory::with_marks(&[case], load);
        memory
    }

    pub fn keep_marks(&mut self, memory: &GuardMemory) {
        memory.changes().for_each(|(key, mark)| self.marks.insert(key, mark.clone()));
    }

    /// `run` is its id and its end. An observing automation starts none.
    pub fn remember_start(&mut self, case: &GuardInput, at: Timestamp, run: Option<(&RunId, Timestamp)>) {
        let start = RunStart { run: run.map_or_else(RunId::simulated, |(id, _)| id.clone()), at };
        let mut memory = self.marks_for(case);
        memory.record_start(case, &start);
        self.keep_marks(&memory);
        if let (Some(open), Some((_, ends_at))) = (&mut self.open, run) {
            open.begin(case, start, ends_at);
        }
    }

    pub fn spend(&mut self, payer: Payer, at: Timestamp, amount: Usd) {
        let spent = self.spent.entry((payer, at.month())).or_default();
        *spent = *spent + amount;
    }

    /// The guard counts a cost only once its step has settled it, so what is decided until then does not see it.
    fn charge(&mut self, automation: AutomationId, start: Timestamp, run: Option<&PastRun>, cost: Usd) {
        let estimated = [(self.report.usual.settles_after.max(SAME_MOMENT), cost)];
        for &(after, cost) in run.map_or(&estimated[..], |run| &run.charges) {
            if cost > Usd::default() {
                self.charges
                    .entry(start + after)
                    .or_default()
                    .push((Payer::Automation(automation.clone()), cost));
            }
        }
    }

    pub fn settle(&mut self, attempt: SimulatedDecision, cause: &DecisionCause) {
        self.end(attempt, cause.outcome(), || cause.explanation());
    }

    /// Notes what the outcome means for the pull requests of the event's real run, and of its neighbours' runs.
    fn weigh_pull_requests(&mut self, attempt: &mut SimulatedDecision, outcome: Outcome) {
        let Some(item) = &mut attempt.item else { return };
        let (scope, at, losses) = (&attempt.case.scope.key, attempt.at, &mut self.report.losses);
        let fate = if matches!(outcome, Outcome::Started | Outcome::Held) {
            if item.was.outcome != Some(Outcome::Started) {
                losses.note_stand_in(scope, at);
                self.stand_ins.insert(scope, at);
            }
            RunFate::Starts { is_same_work: self.report.is_same_work }
        } else {
            let stand_in = self.stand_ins.get(scope);
            RunFate::Dropped {
                has_stand_in: outcome.is_batched()
                    || stand_in.is_some_and(|other| other.distance(at) <= STAND_IN_WITHIN),
            }
        };
        losses.weigh(&std::mem::take(&mut item.contributions), fate, Some((scope, at)));
    }

    /// Ends an attempt, with the run that follows from it.
    fn end(&mut self, mut attempt: SimulatedDecision, outcome: Outcome, reason: impl FnOnce() -> Sentence) {
        self.weigh_pull_requests(&mut attempt, outcome);
        let SimulatedDecision { case, at, identity, real, item, event, is_start_assumed, .. } = attempt;
        let (usual, now) = (self.report.usual, self.now);
        // While it was held, its key may have lapsed and passed to a later attempt.
        if let Some(claim) = identity.and_then(|key| self.identities.get(&key)).filter(|claim| claim.1 == at)
        {
            claim.0 = outcome;
        }
        if outcome.passed() || outcome.is_batched() {
            self.started.insert(&event, ());
            self.report.assumed_starts += i64::from(is_start_assumed && item.is_some() && outcome.passed());
        }
        if outcome == Outcome::WouldStart {
            self.remember_start(&case, now, None);
        } else if outcome == Outcome::Started {
            let ran = real.and_then(|real| real.run).filter(|_| usual.same_template || item.is_none());
            let (id, at, lasts, cost) = match &ran {
                Some(run) => {
                    let is_it = now <= run.created_at && run.created_at.since(now) < SAME_MOMENT;
                    let at = if is_it { run.created_at } else { now };
                    (run.id.clone(), at, run.lasted().unwrap_or(Duration::MAX), run.cost)
                }
                None => (RunId::simulated(), now, usual.lasts, usual.cost),
            };
            self.remember_start(&case, at, Some((&id, at + lasts)));
            self.charge(case.automation, at, ran.as_ref(), cost);
            if item.is_some() {
                self.report.estimated += i64::from(ran.is_none());
                self.report.retimed +=
                    i64::from(ran.is_some_and(|run| run.created_at.distance(at) > ANOTHER_TIME));
                self.report.would.cost_usd = self.report.would.cost_usd + cost;
            }
        }
        if let Some(item) = item {
            self.report.add(item, EventResult::decided(outcome, reason()));
        }
    }

    pub fn finish(mut self, now: Timestamp) -> BacktestReport {
        self.pass_until(now);
        for (attempt, cause) in std::mem::take(&mut self.lines).into_held() {
            self.settle(attempt, &cause);
        }
        BacktestReport {
            has_forgotten: self.marks.has_forgotten || self.identities.has_forgotten,
            ..self.report
        }
    }
}

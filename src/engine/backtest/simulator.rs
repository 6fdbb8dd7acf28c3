//! Decides as the commit does, but keeps dedupe keys, marks, unfinished runs and spending in memory.

use std::collections::{BTreeSet, HashMap};
use std::convert::Infallible;

use super::lines::SimulatedLines;
use super::open::OpenRuns;
use super::past::ActualDecision;
use super::recent::RecentMap;
use super::report::{BacktestItem, BacktestReport, EventResult};
use crate::domain::chain::Chain;
use crate::domain::guards::duplicates::{DuplicateCheck, DuplicateRule, EarlierDecision};
use crate::domain::guards::holding::Debounce;
use crate::domain::guards::{DecisionCause, GuardInput, GuardMemory, RunStart, StartMark};
use crate::domain::money::{Payer, Usd};
use crate::domain::trace::TraceResult;
use crate::engine::candidate::{Candidate, CandidateMode};
use crate::engine::prelude::*;

/// A simulated start this close before the real one is taken to be that very start.
const SAME_MOMENT: Duration = Duration::from_secs(1);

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
    /// Live, it would have waited for an answer from the git host.
    was_to_ask: bool,
    duplicates: DuplicateRule,
    real: Option<ActualDecision>,
    /// `None` for the automations that are simulated alongside.
    item: Option<BacktestItem>,
}

impl SimulatedDecision {
    pub fn new(
        candidate: Candidate,
        chain: Chain,
        real: Option<ActualDecision>,
        item: Option<BacktestItem>,
        received_at: Timestamp,
    ) -> Self {
        let Candidate { mut case, decision, handling, duplicates, .. } = candidate;
        let was_to_ask = case.awaits.take().is_some();
        case.budgets.retain(|budget| matches!(budget.payer, Payer::Automation(_)));
        (case.chain, case.pause, case.quota, case.queue_depth) = (chain, None, None, u32::MAX);
        Self {
            at: real.as_ref().map_or(received_at, |real| real.at),
            identity: decision.dedupe_key,
            decided_before: None,
            known: Vec::new(),
            was_to_ask,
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
        }
    }

    pub fn arrive(&mut self, mut attempt: SimulatedDecision) {
        self.release_until(attempt.at);
        self.now = self.now.max(attempt.at);
        if let Some(at) = self.claim_identity(&attempt) {
            let reason = format!("Already decided at {}.", at.in_words());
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
        let (identity, next) = (attempt.identity.as_ref(), self.automations.len() as u32);
        let automation = *self.automations.entry(attempt.case.automation.clone()).or_insert(next);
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

    /// `run` is its id and its end. An observing automation starts none.
    pub fn remember_start(&mut self, case: &GuardInput, at: Timestamp, run: Option<(&RunId, Timestamp)>) {
        let start = RunStart { run: run.map_or_else(RunId::simulated, |(id, _)| id.clone()), at };
        let mut memory = self.marks_for(case);
        memory.record_start(case, &start);
        memory.changes().for_each(|(key, mark)| self.marks.insert(key, mark.clone()));
        if let (Some(open), Some((_, ends_at))) = (&mut self.open, run) {
            open.begin(case, start, ends_at);
        }
    }

    pub fn spend(&mut self, payer: Payer, at: Timestamp, amount: Usd) {
        let spent = self.spent.entry((payer, at.month())).or_default();
        *spent = *spent + amount;
    }

    pub fn settle(&mut self, attempt: SimulatedDecision, cause: &DecisionCause) {
        self.end(attempt, cause.outcome(), || cause.sentence());
    }

    /// Ends an attempt, with the run that follows from it.
    fn end(&mut self, attempt: SimulatedDecision, outcome: Outcome, reason: impl FnOnce() -> String) {
        let SimulatedDecision { case, at, identity, real, item, .. } = attempt;
        let (usual, now) = (self.report.usual, self.now);
        // While it was held, its key may have lapsed and passed to a later attempt.
        if let Some(claim) = identity.and_then(|key| self.identities.get(&key)).filter(|claim| claim.1 == at)
        {
            claim.0 = outcome;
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
            self.spend(Payer::Automation(case.automation), at, cost);
            if item.is_some() {
                self.report.estimated += i64::from(ran.is_none());
                self.report.would.cost_usd = self.report.would.cost_usd + cost;
            }
        }
        if let Some(item) = item {
            self.report.add(item, EventResult::decided(outcome, reason()));
        }
    }

    pub fn finish(mut self, now: Timestamp) -> BacktestReport {
        self.release_until(now);
        for (attempt, cause) in std::mem::take(&mut self.lines).into_held() {
            self.settle(attempt, &cause);
        }
        BacktestReport {
            has_forgotten: self.marks.has_forgotten || self.identities.has_forgotten,
            ..self.report
        }
    }
}

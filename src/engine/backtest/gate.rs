//! What storage is to live decisions, in memory: identities, marks, unfinished runs and money.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use super::lines::Lines;
use super::open::OpenRuns;
use super::past::Real;
use super::recent::Recent;
use super::report::{Became, Item, Report};
use crate::domain::guards::{Case, Mark, Memory, Start};
use crate::domain::ids::RunId;
use crate::domain::keys::Key;
use crate::domain::money::{Payer, Usd};
use crate::domain::outcome::Outcome;
use crate::domain::time::Timestamp;
use crate::domain::trace::Fate;
use crate::engine::candidate::{Candidate, Holding};

/// A simulated start this close before the real one is taken to be that very start.
const SAME_MOMENT: Duration = Duration::from_secs(1);

/// A candidate, without its payload or its run.
pub struct Attempt {
    pub case: Case,
    pub at: Timestamp,
    pub identity: Option<Key>,
    /// When that identity was really decided, if before the backtest begins.
    pub decided_before: Option<Timestamp>,
    /// Real marks that the simulation cannot have made.
    pub known: Vec<(Key, Mark)>,
    pub holding: Holding,
    /// Live, it would have waited for an answer from the git host.
    was_to_ask: bool,
    other_identities: Vec<Key>,
    identity_lapses: Option<Duration>,
    real: Option<Real>,
    /// `None` for the automations that are simulated alongside.
    item: Option<Item>,
}

impl Attempt {
    pub fn new(candidate: Candidate, real: Option<Real>, item: Option<Item>, received_at: Timestamp) -> Self {
        let Candidate { mut case, decision, holding, other_identities, identity_lapses, .. } = candidate;
        let was_to_ask = case.awaits.take().is_some();
        case.budgets.retain(|budget| matches!(budget.payer, Payer::Automation(_)));
        (case.pause, case.quota, case.queue_depth) = (None, None, u32::MAX);
        Self {
            at: real.as_ref().map_or(received_at, |real| real.at),
            identity: decision.dedupe_key,
            decided_before: None,
            known: Vec::new(),
            was_to_ask,
            case,
            holding,
            other_identities,
            identity_lapses,
            real,
            item,
        }
    }
}

pub struct Gate {
    pub report: Report,
    pub now: Timestamp,
    pub lines: Lines,
    marks: Recent<Mark>,
    /// When each identity was decided. `None` once a redelivery may take it again.
    identities: Recent<Option<Timestamp>>,
    /// `None` if no guard will ask.
    open: Option<OpenRuns>,
    /// By month.
    spent: HashMap<(Payer, String), Usd>,
}

impl Gate {
    pub fn new(report: Report, follows_runs: bool) -> Self {
        Self {
            report,
            now: Timestamp::from_micros(0),
            lines: Lines::default(),
            marks: Recent::default(),
            identities: Recent::default(),
            open: follows_runs.then(OpenRuns::default),
            spent: HashMap::new(),
        }
    }

    pub fn arrive(&mut self, mut attempt: Attempt) {
        self.release_until(attempt.at);
        self.now = self.now.max(attempt.at);
        if let Some(at) = self.decided_at(&attempt) {
            let reason = format!("Already decided at {}.", at.in_words());
            if let Some(item) = attempt.item {
                self.report.add(item, Became { result: Fate::Duplicate, outcome: None, reason });
            }
            return;
        }
        if let Some(key) = &attempt.identity {
            self.identities.insert(key, Some(self.now));
        }
        match attempt.real.take_if(|real| real.is_from_outside && attempt.case.cannot_start.is_none()) {
            Some(real) => {
                self.report.carried_over += i64::from(attempt.item.is_some());
                self.settle(attempt, real.outcome, real.reason);
            }
            None => {
                self.report.unasked +=
                    i64::from(attempt.was_to_ask && attempt.real.is_none() && attempt.item.is_some());
                self.line_up(attempt);
            }
        }
    }

    fn decided_at(&mut self, attempt: &Attempt) -> Option<Timestamp> {
        let mut known = |key: &Key| self.identities.get(key).copied();
        let by_another_source = attempt.other_identities.iter().find_map(|key| known(key).flatten());
        let own = attempt.identity.as_ref().and_then(known).unwrap_or(attempt.decided_before);
        by_another_source
            .or(own.filter(|at| attempt.identity_lapses.is_none_or(|lapse| self.now < *at + lapse)))
    }

    /// What the guards would load for it now.
    pub fn memory(&mut self, attempt: &Attempt) -> Memory {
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

    fn marks_for(&mut self, case: &Case) -> Memory {
        let mut memory = Memory::default();
        let mut load = |memory: &mut Memory, keys: BTreeSet<Key>| {
            let found = keys.into_iter().filter_map(|key| Some((self.marks.get(&key)?.clone(), key)));
            memory.marks.extend(found.map(|(mark, key)| (key, mark)));
        };
        load(&mut memory, Memory::wanted(&[case]));
        let for_caps = memory.wanted_for_caps(&[case]);
        load(&mut memory, for_caps);
        memory
    }

    pub fn end_of(&self, case: &Case, run: &RunId) -> Option<Timestamp> {
        self.open.as_ref()?.end_of(case, run)
    }

    /// `run` is its id and its end. An observing automation starts none.
    pub fn remember_start(&mut self, case: &Case, at: Timestamp, run: Option<(&RunId, Timestamp)>) {
        let start = Start { run: run.map_or_else(RunId::simulated, |(id, _)| id.clone()), at };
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

    /// Ends an attempt, with the run that follows from it.
    pub fn settle(&mut self, attempt: Attempt, outcome: Outcome, reason: String) {
        let Attempt { case, identity, real, item, .. } = attempt;
        let (usual, now) = (self.report.usual, self.now);
        if let Some(key) = identity.filter(|_| outcome.is_retaken_by_redelivery()) {
            self.identities.insert(&key, None);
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
            self.report.add(item, Became::decided(outcome, reason));
        }
    }

    pub fn finish(mut self, now: Timestamp) -> Report {
        self.release_until(now);
        for (attempt, reason) in std::mem::take(&mut self.lines).into_held() {
            self.settle(attempt, Outcome::Held, reason);
        }
        Report { has_forgotten: self.marks.has_forgotten || self.identities.has_forgotten, ..self.report }
    }
}

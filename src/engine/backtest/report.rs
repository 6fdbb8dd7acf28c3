//! What a backtest found: counts of everything, and a few of the deliveries.

use std::collections::{BTreeMap, VecDeque};

use serde::Serialize;

use super::coverage::LogGap;
use super::losses::{Contribution, Losses, RunFate};
use super::past::ActualDecision;
use crate::domain::money::Usd;
use crate::domain::selection::Selection;
use crate::domain::sentence::Sentence;
use crate::domain::trace::{TraceEntry, TraceResult};
use crate::engine::prelude::*;

/// How many events are listed that differ from what happened, and how many that do not.
const MAX_ITEMS: usize = 100;

/// What became, or would have become, of one event.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[schemars(rename = "Became")]
pub struct EventResult {
    pub result: TraceResult,
    /// If the guards decided.
    pub outcome: Option<Outcome>,
    pub reason: Sentence,
}

impl EventResult {
    pub(super) fn unheard() -> Self {
        let reason = "The automation does not listen for this.".into();
        Self { result: TraceResult::Ignored, outcome: None, reason }
    }

    pub(super) fn no_such_slot() -> Self {
        Self { reason: "The schedule has no slot at this time.".into(), ..Self::unheard() }
    }

    pub(super) fn ruled_out(selection: &Selection<'_>) -> Self {
        Self { result: TraceResult::Filtered, outcome: None, reason: selection.mismatch().into() }
    }

    pub(super) fn decided(outcome: Outcome, reason: Sentence) -> Self {
        Self { result: TraceResult::Decided, outcome: Some(outcome), reason }
    }

    pub fn of(TraceEntry { result, outcome, reason, .. }: TraceEntry) -> Self {
        Self { result, outcome: outcome.filter(|_| result == TraceResult::Decided), reason: reason.into() }
    }
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BacktestItem {
    /// `None` for a slot that the saved schedule did not have.
    pub delivery_id: Option<DeliveryId>,
    pub received_at: Timestamp,
    pub summary: String,
    #[serde(flatten)]
    pub would: EventResult,
    #[serde(rename = "actual")]
    pub was: EventResult,
    pub differs: bool,
    /// The pull requests that its real run had a part in, until they are weighed.
    #[serde(skip)]
    pub(super) contributions: Vec<Contribution>,
}

impl BacktestItem {
    /// An item whose simulated side is yet to be added.
    pub(super) fn of(
        delivery_id: Option<DeliveryId>,
        received_at: Timestamp,
        summary: String,
        was: EventResult,
    ) -> Self {
        Self {
            delivery_id,
            received_at,
            summary,
            would: EventResult::unheard(),
            was,
            differs: false,
            contributions: Vec::new(),
        }
    }
}

/// What really happened, or what would have.
#[derive(Debug, Clone, Default, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Side")]
pub struct OutcomeTotals {
    pub counts: BTreeMap<Outcome, i64>,
    /// What never reached the guards.
    pub passed_over: BTreeMap<TraceResult, i64>,
    pub cost_usd: Usd,
}

impl OutcomeTotals {
    /// Includes the starts that an observing automation only noted.
    pub fn starts(&self) -> i64 {
        self.counts.iter().filter(|(outcome, _)| outcome.passed()).map(|(_, count)| count).sum()
    }

    fn count(&mut self, result: &EventResult, cost: Usd) {
        self.cost_usd = self.cost_usd + cost;
        match result.outcome {
            Some(outcome) => *self.counts.entry(outcome).or_default() += 1,
            None => *self.passed_over.entry(result.result).or_default() += 1,
        }
    }
}

/// What a run that never happened is taken to be like.
#[derive(Debug, Clone, Copy, Default)]
pub struct TypicalRun {
    /// How many finished runs this is from. With none, a run is taken to end at once and cost nothing.
    pub sample: usize,
    /// The median.
    pub lasts: Duration,
    /// The mean.
    pub cost: Usd,
    /// The median time from a run's start to the settling of its last cost.
    pub settles_after: Duration,
    /// Whether the automation's real runs were of the template it would start.
    pub same_template: bool,
}

/// The result of a backtest.
#[derive(Debug, Default)]
pub struct BacktestReport {
    pub deliveries: i64,
    /// Slots of the draft's schedules that are not in the log.
    pub slots: i64,
    /// When the first delivery or slot was.
    pub since: Option<Timestamp>,
    /// Logged deliveries from before that.
    pub earlier: i64,
    /// Whether there were too many to try them all.
    pub is_cut: bool,
    /// Real runs whose deliveries were not there to be tried.
    pub untried_runs: i64,
    pub gaps: Vec<LogGap>,
    /// What really became of the events for which it cannot tell. They count in `was` too.
    pub unknown: OutcomeTotals,
    /// How many of those a query found that the draft has changed. The others lack their bodies.
    pub of_other_query: i64,
    /// Events that were found before the saved query was last edited or switched on.
    pub before_query: i64,
    /// Starts whose inputs come from a body that is gone, and that no real start vouches for.
    pub assumed_starts: i64,
    /// Real runs that Decide again, a replay or Run again started.
    pub started_by_hand: i64,
    /// Real runs that would have started at another time.
    pub retimed: i64,
    /// Whether the draft makes the same run of an event as the saved automation.
    pub is_same_work: bool,
    pub would: OutcomeTotals,
    pub was: OutcomeTotals,
    pub differing: i64,
    /// Starts that no real run stands for.
    pub estimated: i64,
    pub usual: TypicalRun,
    /// Outcomes taken over from the real decision, because they rest on more than this automation.
    pub carried_over: i64,
    /// Events that the git host would have been asked about, and never was.
    pub unasked: i64,
    pub has_forgotten: bool,
    pub losses: Losses,
    pub(super) changed: VecDeque<BacktestItem>,
    pub(super) same: VecDeque<BacktestItem>,
}

fn cost_of(real: Option<&ActualDecision>) -> Usd {
    real.and_then(|real| real.run.as_ref()).map(|run| run.cost).unwrap_or_default()
}

impl BacktestReport {
    /// Counts what really happened.
    pub(super) fn really(&mut self, was: Option<TraceEntry>, real: Option<&ActualDecision>) -> EventResult {
        let result = match real {
            Some(real) => EventResult::decided(real.outcome, real.reason.clone()),
            None => was.map_or_else(EventResult::unheard, EventResult::of),
        };
        self.was.count(&result, cost_of(real));
        result
    }

    /// Counts an event for which it is unknown what the draft would have done.
    pub(super) fn cannot_tell(&mut self, was: Option<TraceEntry>, real: Option<&ActualDecision>) {
        let result = self.really(was, real);
        self.unknown.count(&result, cost_of(real));
        if let Some(real) = real {
            self.losses.weigh(&real.contributions, RunFate::NotTried, None);
        }
    }

    pub fn unknown_events(&self) -> i64 {
        self.unknown.counts.values().chain(self.unknown.passed_over.values()).sum()
    }

    /// What the simulator has not weighed belongs to an event that never reached the guards.
    pub(super) fn add(&mut self, mut item: BacktestItem, would: EventResult) {
        let unweighed = std::mem::take(&mut item.contributions);
        self.losses.weigh(&unweighed, RunFate::Dropped { has_stand_in: false }, None);
        self.would.count(&would, Usd::default());
        let starts = |result: &EventResult| result.outcome.is_some_and(Outcome::passed);
        let follows = |result: &EventResult| result.outcome.is_some_and(Outcome::is_batched);
        let is_alike = (starts(&would) && starts(&item.was)) || (follows(&would) && follows(&item.was));
        let differs = would.outcome != item.was.outcome && !is_alike;
        self.differing += i64::from(differs);
        if differs || would.result != TraceResult::Ignored {
            let kept = if differs { &mut self.changed } else { &mut self.same };
            kept.push_front(BacktestItem { would, differs, ..item });
            kept.truncate(MAX_ITEMS);
        }
    }

    /// The latest that differ, then the latest that do not; each newest first.
    pub fn take_items(&mut self) -> Vec<BacktestItem> {
        let mut items: Vec<BacktestItem> = self.changed.drain(..).chain(self.same.drain(..)).collect();
        items.sort_by_key(|item| std::cmp::Reverse((item.differs, item.received_at)));
        items
    }
}

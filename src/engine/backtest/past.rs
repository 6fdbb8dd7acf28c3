//! What the record adds to a backtest: real decisions and runs, and what the guards knew when it begins.

use std::collections::HashMap;

use super::losses::{self, Contribution};
use super::places::{self, SimulatedPlace};
use super::report::TypicalRun;
use super::simulator::{SimulatedDecision, Simulator};
use crate::domain::chain::Chain;
use crate::domain::guards::DecisionCause;
use crate::domain::money::{Payer, Usd};
use crate::domain::sentence::Sentence;
use crate::domain::time::DAY;
use crate::domain::trace::{TraceEntry, TraceResult};
use crate::engine::candidate::Candidate;
use crate::engine::chains;
use crate::engine::prelude::*;
use crate::store::QueryResult;
use crate::store::ledger::decisions::{Decision, DecisionFilter};
use crate::store::ledger::deliveries::LoggedDelivery;
use crate::store::ledger::history::{self, PastDecision, PastRun};
use crate::store::ledger::{PageOptions, Visibility, memory, spend};

const RUNS_SAMPLED: i64 = 50;
const SAMPLED_DAYS: u32 = 30;
/// How many starts from before the first delivery are read for each automation.
const MAX_EARLIER_STARTS: usize = 2000;

/// The decision that an event really got.
pub struct ActualDecision {
    pub outcome: Outcome,
    pub reason: Sentence,
    pub at: Timestamp,
    pub run: Option<PastRun>,
    /// The pull requests that its run had a part in.
    pub contributions: Vec<Contribution>,
    /// Whether the outcome rests on more than the automation and the log.
    pub is_from_outside: bool,
    /// When someone had the batch that it led start early.
    pub hurried_at: Option<Timestamp>,
    chain: Chain,
}

/// The decisions that a batch of deliveries led to.
#[derive(Default)]
pub struct BatchHistory {
    decisions: HashMap<DecisionId, PastDecision>,
    runs: HashMap<RunId, PastRun>,
    contributions: HashMap<RunId, Vec<Contribution>>,
}

impl BatchHistory {
    pub fn of(conn: &mut Conn, batch: &[LoggedDelivery]) -> QueryResult<Self> {
        let entries = batch.iter().flat_map(|logged| logged.delivery.trace.iter());
        let ids: Vec<&DecisionId> = entries.filter_map(|entry| entry.decision_id.as_ref()).collect();
        let decisions = history::decisions(conn, &ids)?;
        let runs =
            history::runs(conn, &Vec::from_iter(decisions.values().filter_map(|row| row.run_id.as_ref())))?;
        let contributions = losses::contributions(conn, &Vec::from_iter(runs.keys()))?;
        Ok(Self { decisions, runs, contributions })
    }

    pub fn real(&self, entry: &TraceEntry, received_at: Timestamp) -> Option<ActualDecision> {
        let decision = self.decisions.get(entry.decision_id.as_ref()?)?;
        // The run of a batch counts once, with the event that started it.
        let run = decision.run_id.as_ref().filter(|_| !decision.outcome.is_batched());
        // A refusal may share the row of the hour's first.
        (entry.result == TraceResult::Decided && decision.created_at >= received_at).then(|| ActualDecision {
            outcome: decision.outcome,
            reason: decision
                .cause
                .as_ref()
                .map_or_else(|| Sentence::recorded(decision.reason.as_str()), |it| it.explanation()),
            at: decision.created_at,
            run: run.and_then(|id| self.runs.get(id)).cloned(),
            contributions: run.and_then(|id| self.contributions.get(id)).cloned().unwrap_or_default(),
            is_from_outside: is_from_outside(decision.outcome, decision.cause.as_deref()),
            hurried_at: match decision.cause.as_deref().map(DecisionCause::underlying) {
                Some(DecisionCause::StartedBatch { hurried_at, .. }) => *hurried_at,
                _ => None,
            },
            chain: decision.chain.as_deref().cloned().unwrap_or_default(),
        })
    }
}

fn is_from_outside(outcome: Outcome, cause: Option<&DecisionCause>) -> bool {
    use Outcome::{Budget, Discarded, Missed, OwnOutput, Precondition, Quota};
    !matches!(cause.map(DecisionCause::underlying), Some(DecisionCause::Budget { is_automation: true, .. }))
        && matches!(outcome, Budget | Precondition | OwnOutput | Quota | Missed | Discarded)
}

/// The runs that led to a candidate.
pub fn chain(conn: &mut Conn, candidate: &Candidate, real: Option<&ActualDecision>) -> QueryResult<Chain> {
    match (real, &candidate.event.cause) {
        (Some(real), _) => Ok(real.chain.clone()),
        (None, Some(run)) => chains::ending_in(conn, run),
        (None, None) => Ok(Chain::default()),
    }
}

/// Gives each attempt what was decided or started for it before `since`, and what runs had produced by its time.
pub fn recall(conn: &mut Conn, attempts: &mut [SimulatedDecision], since: Timestamp) -> QueryResult<()> {
    let keys = attempts.iter().flat_map(|SimulatedDecision { case, .. }| {
        case.subject_keys().chain(case.commit.iter().map(|commit| &commit.key))
    });
    let marks = memory::marks(conn, keys.cloned().collect())?;
    let identities: Vec<&Key> = attempts.iter().filter_map(|attempt| attempt.identity.as_ref()).collect();
    let decided = history::decided_before(conn, &identities, since)?;
    for attempt in attempts {
        attempt.decided_before = attempt.identity.as_ref().and_then(|key| decided.get(key)).copied();
        let commit = attempt.case.commit.as_ref().map(|commit| (&commit.key, attempt.at));
        for (key, before) in attempt.case.subject_keys().map(|key| (key, since)).chain(commit) {
            let known = marks.get_key_value(key).filter(|(_, mark)| mark.start.at < before);
            attempt.known.extend(known.map(|(key, mark)| (key.clone(), mark.clone())));
        }
    }
    Ok(())
}

pub fn usual(
    conn: &mut Conn,
    catalog: &Catalog,
    draft: &Automation,
    now: Timestamp,
) -> QueryResult<TypicalRun> {
    let same_template =
        catalog.automations.get(&draft.id).is_some_and(|saved| saved.template_id == draft.template_id);
    let (team, since) = (catalog.team_of(&draft.owner()).map(|team| &team.id), now - DAY * SAMPLED_DAYS);
    let mut ids = history::finished(conn, &draft.template_id, team, Some(&draft.id), since, RUNS_SAMPLED)?;
    if ids.is_empty() {
        ids = history::finished(conn, &draft.template_id, team, None, since, RUNS_SAMPLED)?;
    }
    let runs = history::runs(conn, &Vec::from_iter(&ids))?;
    let mut spans: Vec<Duration> = runs.values().filter_map(PastRun::lasted).collect();
    spans.sort();
    let last_charge = |run: &PastRun| run.charges.iter().map(|(after, _)| *after).max();
    let mut settlings: Vec<Duration> = runs.values().filter_map(last_charge).collect();
    settlings.sort();
    let total: i64 = runs.values().map(|run| run.cost.micros()).sum();
    Ok(TypicalRun {
        sample: runs.len(),
        lasts: spans.get(spans.len() / 2).copied().unwrap_or_default(),
        cost: Usd::from_micros(total / runs.len().max(1) as i64),
        settles_after: settlings.get(settlings.len() / 2).copied().unwrap_or_default(),
        same_template,
    })
}

/// Tells the simulator of the real starts that a cooldown, a cap or a budget would still count at `since`.
pub fn warm_up(
    conn: &mut Conn,
    catalog: &Catalog,
    draft: &Automation,
    places: &[SimulatedPlace<'_>],
    since: Timestamp,
    simulator: &mut Simulator,
) -> Result<()> {
    let today = since.format("%Y-%m-%d");
    let charges = spend::charges_of(conn, &Visibility::Everything, &since.month())?;
    for charge in charges.into_iter().filter(|charge| charge.day < today) {
        simulator.spend(Payer::Automation(charge.automation_id), since, charge.amount);
    }
    let mut starts = Vec::new();
    for automation in places::simulated(places) {
        let filter = DecisionFilter {
            automation_id: Some(automation.id.clone()),
            outcomes: vec![Outcome::Started, Outcome::WouldStart],
            since: Some(since - draft.limits.cooldown().max(automation.limits.cooldown()).max(DAY)),
            until: Some(since),
            ..DecisionFilter::default()
        };
        let found =
            Decision::list(conn, &Visibility::Everything, &filter, &PageOptions::first(MAX_EARLIER_STARTS))?
                .items;
        let runs = history::runs(conn, &Vec::from_iter(found.iter().filter_map(|row| row.run_id.as_ref())))?;
        for decision in found {
            let run = decision.run_id.as_ref().and_then(|id| runs.get(id)).cloned();
            let at = run.as_ref().map_or(decision.created_at, |run| run.created_at);
            let candidate = places::as_candidate(catalog, places, automation, &decision);
            starts.extend(candidate.map(|candidate| (at, candidate.case, run)));
        }
    }
    starts.sort_by_key(|(at, ..)| *at);
    for (at, case, run) in starts {
        let span = run.as_ref().map(|run| (&run.id, run.finished_at.unwrap_or(Timestamp::NEVER)));
        simulator.remember_start(&case, at, span);
        if let Some(run) = run.filter(|_| at.format("%Y-%m-%d") == today) {
            simulator.spend(Payer::Automation(case.automation), at, run.cost);
        }
    }
    Ok(())
}

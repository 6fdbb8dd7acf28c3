//! An automation as it would be, against the logged deliveries, on a simulated clock. It writes nothing.
//!
//! Deliveries are read a batch at a time, matched by the planner that live ones go through, and decided by the
//! same guards. Only storage is stood in for (`simulator`), and only a few results are kept (`report`).

mod lines;
mod open;
mod past;
mod recent;
mod report;
mod simulator;

use std::collections::HashMap;

use self::past::BatchHistory;
pub use self::report::{BacktestItem, BacktestReport, EventResult, OutcomeTotals};
use self::simulator::{SimulatedDecision, Simulator};
use super::DeliveryTarget;
use super::candidate::Candidate;
use super::plan::Plan;
use super::prelude::*;
use super::recording::{self, BodyDetail};
use crate::domain::outline::Outline;
use crate::domain::sources::{GIT_OUTLINE, MatchMode, SourceKind, When};
use crate::domain::trace::{TraceEntry, TraceResult};
use crate::store::ledger::deliveries::{DeliveryRange, LoggedDelivery};

const BATCH: usize = 200;
/// Of a longer log, only the newest are tried.
pub const MAX_DELIVERIES: i64 = 100_000;

/// A place, and who is simulated there, oldest first.
struct SimulatedPlace<'a> {
    place: DeliveryTarget,
    listeners: Vec<&'a Automation>,
    /// At a repository, all that is read of a body.
    outline: Option<Outline>,
}

impl<'a> SimulatedPlace<'a> {
    /// Automations that compete for the same events share guards, so those are simulated along with it.
    fn new(catalog: &'a Catalog, draft: &'a Automation, place: DeliveryTarget) -> Result<Self> {
        let competes = |when: &When| {
            when.source().descriptor().acts == MatchMode::FirstMatch
                && draft.whens().iter().any(|drafted| drafted.source() == when.source())
        };
        let mut listeners = if place == DeliveryTarget::Automation(draft.id.clone()) {
            Vec::new()
        } else {
            place.listeners(catalog)?
        };
        listeners.retain(|other| {
            other.id != draft.id && other.is_listening() && other.whens().iter().any(competes)
        });
        listeners.extend(place.is_heard_by(catalog, draft).then_some(draft));
        listeners.sort_by_key(|automation| &automation.id);
        let outline = matches!(place, DeliveryTarget::Repository(_)).then(|| {
            let mut outline = GIT_OUTLINE.clone();
            let conditions = listeners.iter().flat_map(|it| &it.condition).flat_map(|it| it.paths());
            let prompts = listeners.iter().flat_map(|it| &it.prompt).flat_map(|it| it.paths().cloned());
            for path in conditions.chain(prompts).filter(|path| path.root == "payload") {
                outline.add(path.members.iter().map(String::as_str));
            }
            outline
        });
        Ok(Self { place, listeners, outline })
    }

    fn needs_bodies(&self) -> bool {
        self.listeners.iter().any(|automation| {
            let reads = |when: &When| {
                !when.payload_paths().is_empty() || when.source() == SourceKind::TemplateWebhook
            };
            automation.condition.as_ref().is_some_and(|condition| !condition.is_empty())
                || automation.prompt.is_some()
                || automation.whens().iter().any(reads)
        })
    }

    /// A git host's bodies are large, and its facts hold all that a filter looks at.
    fn wants_bodies(&self) -> bool {
        self.needs_bodies() || !matches!(self.place, DeliveryTarget::Repository(_))
    }
}

/// One backtest in progress.
struct BacktestRun<'a> {
    catalog: &'a Catalog,
    draft: &'a Automation,
    stages: Vec<SimulatedPlace<'a>>,
    simulator: Simulator,
}

/// The caller may manage `draft`. Without `since`, a saved automation is tried on what has arrived since it was
/// made, if anything has, and otherwise on the whole log.
pub fn run(
    conn: &mut Conn,
    catalog: &Catalog,
    draft: &Automation,
    since: Option<Timestamp>,
    now: Timestamp,
) -> Result<BacktestReport> {
    let draft = &Automation { enabled: true, failure_stop: None, ..draft.clone() };
    let saved = catalog.automations.get(&draft.id);
    let mut stages: Vec<SimulatedPlace<'_>> = Vec::new();
    for place in
        saved.into_iter().chain([draft]).flat_map(|version| DeliveryTarget::of_its_team(catalog, version))
    {
        if stages.iter().all(|stage| stage.place != place) {
            stages.push(SimulatedPlace::new(catalog, draft, place)?);
        }
    }
    let owner_keys = stages.iter().map(|stage| stage.place.owner_key(catalog)).collect::<Result<_, _>>()?;
    let team_id = catalog.team_of(&draft.owner()).map(|team| team.id.clone());
    let mut stretch = DeliveryRange { team_id, owner_keys, after: None, until: now };

    let whole = stretch.count(conn)?;
    let made_at = saved.map(|saved| saved.created_at);
    stretch.after = since.or(made_at).map(DeliveryId::floor);
    if since.is_none() && stretch.count(conn)? == 0 {
        stretch.after = None;
    }
    let too_old = stretch.beyond_newest(conn, MAX_DELIVERIES)?;
    let is_cut = too_old.is_some();
    stretch.after = too_old.or(stretch.after);

    let report = BacktestReport {
        is_cut,
        usual: past::usual(conn, catalog, draft, now)?,
        ..BacktestReport::default()
    };
    let listeners = || stages.iter().flat_map(|stage| &stage.listeners);
    let simulator = Simulator::new(report, listeners().any(|automation| automation.limits.one_at_a_time));
    let with_bodies = stages.iter().any(SimulatedPlace::wants_bodies);
    let mut backtest = BacktestRun { catalog, draft, stages, simulator };
    loop {
        let batch = stretch.read(conn, with_bodies, BATCH)?;
        let Some(last) = batch.last() else { break };
        stretch.after = Some(last.delivery.id.clone());
        backtest.take(conn, batch)?;
    }
    let mut report = backtest.simulator.finish(now);
    report.earlier = whole - report.deliveries;
    Ok(report)
}

impl BacktestRun<'_> {
    fn take(&mut self, conn: &mut Conn, batch: Vec<LoggedDelivery>) -> Result<()> {
        let first = batch.first().map(|logged| logged.delivery.received_at);
        let Some(since) = self.simulator.report.since.or(first) else { return Ok(()) };
        if self.simulator.report.since.replace(since).is_none() {
            past::warm_up(conn, self.catalog, self.draft, &self.stages, since, &mut self.simulator)?;
        }
        let past = BatchHistory::of(conn, &batch)?;
        let mut attempts = Vec::new();
        for logged in batch {
            self.offer(conn, logged, &past, &mut attempts)?;
        }
        past::recall(conn, &mut attempts, since)?;
        attempts.into_iter().for_each(|attempt| self.simulator.arrive(attempt));
        Ok(())
    }

    /// Reports what is ruled out before the guards, and adds the rest to `attempts`.
    fn offer(
        &mut self,
        conn: &mut Conn,
        mut logged: LoggedDelivery,
        past: &BatchHistory,
        attempts: &mut Vec<SimulatedDecision>,
    ) -> Result<()> {
        let (catalog, draft, report) = (self.catalog, self.draft, &mut self.simulator.report);
        report.deliveries += 1;
        let stage = self.stages.iter().find(|stage| stage.place.received(catalog, &logged.delivery));
        let Some(stage) = stage else { return Ok(()) };
        let was_there = |automation: &&Automation| {
            logged.delivery.is_open_to(&automation.id)
                && (automation.id == draft.id || automation.created_at <= logged.delivery.received_at)
        };
        let listeners: Vec<&Automation> = stage.listeners.iter().copied().filter(was_there).collect();
        let mut really = std::mem::take(&mut logged.delivery.trace.0);
        really.retain(|entry| entry.replayed_at.is_none() && entry.automation_id.is_some());
        let (delivery, at) = (&logged.delivery, logged.delivery.received_at);
        let with_body = stage.needs_bodies() || (stage.wants_bodies() && logged.body.is_some());
        let body = if with_body {
            stage.outline.as_ref().map_or(BodyDetail::Whole, BodyDetail::Only)
        } else {
            BodyDetail::None
        };
        let Some(arrival) = recording::arrival(&logged, &stage.place, body) else {
            report.unreadable += i64::from(logged.events.is_some() || !really.is_empty());
            return Ok(());
        };
        let Plan { delivery: again, candidates, .. } = Plan::among(catalog, arrival, &listeners, None, at)?;
        let mut candidates: HashMap<usize, Candidate> =
            candidates.into_iter().map(|candidate| (candidate.event.trace_entry, candidate)).collect();
        let item = |summary: &str, was: EventResult| BacktestItem {
            delivery_id: delivery.id.clone(),
            received_at: at,
            summary: summary.to_owned(),
            would: EventResult::unheard(),
            was,
            differs: false,
        };
        let is_of_draft = |entry: &TraceEntry| entry.automation_id.as_ref() == Some(&draft.id);

        for (index, entry) in again.into_iter().flat_map(|(again, _)| again.trace.0).enumerate() {
            let was = really.iter().position(|other| other.is_about_the_same(&entry));
            let was = was.map(|position| really.remove(position));
            let real = was.as_ref().and_then(|was| past.real(was, at));
            let result = is_of_draft(&entry).then(|| report.really(was, real.as_ref()));
            match (candidates.remove(&index), result) {
                (Some(candidate), result) => {
                    let chain = past::chain(conn, &candidate, real.as_ref())?;
                    let item = result.map(|result| item(&candidate.decision.summary, result));
                    attempts.push(SimulatedDecision::new(candidate, chain, real, item, at));
                }
                (None, Some(result)) => report.add(item(&delivery.summary, result), EventResult::of(entry)),
                (None, None) => {}
            }
        }
        // It listened here then, and would not now.
        for was in really.into_iter().filter(|was| is_of_draft(was) && was.result != TraceResult::Ignored) {
            let real = past.real(&was, at);
            let result = report.really(Some(was), real.as_ref());
            report.add(item(&delivery.summary, result), EventResult::unheard());
        }
        Ok(())
    }
}

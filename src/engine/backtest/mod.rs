//! An automation as it would be, against the logged deliveries, on a simulated clock. It writes nothing.
//!
//! Deliveries are read a batch at a time, matched by the planner that live ones go through, and decided by the
//! same guards. Only storage is stood in for (`simulator`), and only a few results are kept (`report`).

mod answers;
mod batches;
mod by_hand;
mod coverage;
mod lines;
mod listeners;
mod losses;
mod open;
mod past;
mod period;
mod places;
mod recent;
mod report;
mod simulator;

use self::by_hand::StartsByHand;
use self::coverage::Coverage;
pub use self::coverage::LogGap;
use self::listeners::{BodilessEvent, Listeners};
pub use self::losses::{Doubt, Loss, Losses};
use self::past::BatchHistory;
use self::period::Period;
use self::places::SimulatedPlace;
pub use self::report::{BacktestItem, BacktestReport, EventResult, OutcomeTotals};
use self::simulator::{SimulatedDecision, Simulator};
use super::DeliveryTarget;
use super::candidate::{Candidate, CandidateOrigin};
use super::matched::MatchedOccurrence;
use super::plan::{DeliveredEvent, DeliveryContent, Plan, VerifiedDelivery, selected};
use super::prelude::*;
use super::recording::{self, BodyDetail};
use crate::domain::sources::Facts;
use crate::domain::trace::{self, EventKey, TraceEntry, TraceResult};
use crate::policy::readiness::Readiness;
use crate::store::ledger::deliveries::LoggedDelivery;
use crate::store::ledger::polls;

const BATCH: usize = 200;
/// Of a longer log, only the newest are tried.
pub const MAX_DELIVERIES: i64 = 100_000;
/// A schedule with more slots than this is tried on a shorter time. One for each minute of a week fits.
pub const MAX_SLOTS: usize = 10_500;
/// Runs from before the log are counted up to this many.
pub const MAX_UNTRIED_RUNS: i64 = 1000;

/// One backtest in progress.
struct BacktestRun<'a> {
    catalog: &'a Catalog,
    draft: &'a Automation,
    places: &'a [SimulatedPlace<'a>],
    period: Period,
    coverage: Coverage,
    simulator: Simulator,
    /// The real decisions of the batch that is being read.
    past: BatchHistory,
    /// What the batch has brought to the guards so far.
    attempts: Vec<SimulatedDecision>,
}

/// One event that is offered to the simulated automations.
struct Offer<'a> {
    /// It holds that event alone.
    arrival: VerifiedDelivery,
    listeners: Listeners<'a>,
    delivery: &'a DeliveryId,
    at: Timestamp,
    /// What each automation really made of it on arrival.
    really: Vec<TraceEntry>,
    lacks_body: bool,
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
    let places = &SimulatedPlace::all(catalog, draft)?;
    let polls = polls::of_automation(conn, &draft.id)?;
    let period = Period::of(conn, catalog, draft, places, &polls, since, now)?;
    let coverage = Coverage::of(catalog, draft, &polls);
    let mut report = BacktestReport {
        since: period.since,
        is_cut: period.is_cut,
        earlier: period.logged,
        untried_runs: period.untried_runs,
        gaps: coverage.gaps(),
        usual: past::usual(conn, catalog, draft, now)?,
        is_same_work: catalog
            .automations
            .get(&draft.id)
            .is_some_and(|saved| listeners::start_the_same(saved, draft)),
        ..BacktestReport::default()
    };
    if let Some(since) = period.since {
        let follows_runs = places::simulated(places)
            .iter()
            .chain([&draft])
            .any(|automation| automation.limits.one_at_a_time);
        let mut simulator = Simulator::new(report, follows_runs);
        past::warm_up(conn, catalog, draft, places, since, &mut simulator)?;
        let (past, attempts) = (BatchHistory::default(), Vec::new());
        report = BacktestRun { catalog, draft, places, period, coverage, simulator, past, attempts }
            .play(conn, since, now)?;
    }
    report.earlier -= report.deliveries;
    Ok(report)
}

impl BacktestRun<'_> {
    fn play(mut self, conn: &mut Conn, since: Timestamp, now: Timestamp) -> Result<BacktestReport> {
        let with_bodies = self.places.iter().any(|here| here.wants_bodies);
        let mut by_hand = StartsByHand::new(self.catalog, self.draft, self.places, since);
        loop {
            let batch = self.period.range.read(conn, with_bodies, BATCH)?;
            let last = batch.last().map(|logged| (logged.delivery.id.clone(), logged.delivery.received_at));
            let until = last.as_ref().map_or(now, |(_, at)| *at);
            by_hand.read_until(conn, &batch, until, &mut self.simulator)?;
            self.past = BatchHistory::of(conn, &batch)?;
            for logged in batch {
                self.offer_slots(logged.delivery.received_at)?;
                self.offer_delivery(conn, logged)?;
            }
            self.offer_slots(until)?;
            past::recall(conn, &mut self.attempts, since)?;
            for attempt in self.attempts.drain(..) {
                self.simulator.arrive(attempt);
            }
            let Some((last, _)) = last else { return Ok(self.simulator.finish(now)) };
            self.period.range.after = Some(last);
        }
    }

    /// Offers the draft's slots before `until` that are not in the log. A slot is its own automation's alone.
    fn offer_slots(&mut self, until: Timestamp) -> Result<()> {
        let (catalog, automation, report) = (self.catalog, self.draft, &mut self.simulator.report);
        let place = &DeliveryTarget::Automation(automation.id.clone());
        while let Some((at, slot)) = self.period.next_slot(until) {
            report.slots += 1;
            let item = BacktestItem::of(None, at, slot.facts.summary(), EventResult::no_such_slot());
            let selection = selected(automation, automation.whens().iter(), std::slice::from_ref(&slot), at);
            let Some((when, occurrence)) = selection.chosen else {
                report.add(item, EventResult::ruled_out(&selection));
                continue;
            };
            let matched = MatchedOccurrence { catalog, place, automation, when, occurrence };
            let origin = CandidateOrigin::Delivery(Default::default(), &[]);
            let candidate = Candidate::new(&matched, Vec::new(), origin, at)?;
            self.attempts.push(SimulatedDecision::new(
                candidate,
                None,
                Default::default(),
                None,
                Some(item),
                at,
            ));
        }
        Ok(())
    }

    fn offer_delivery(&mut self, conn: &mut Conn, mut logged: LoggedDelivery) -> Result<()> {
        let (catalog, draft) = (self.catalog, self.draft);
        self.simulator.report.deliveries += 1;
        let Some(here) = self.places.iter().find(|it| it.place.received(catalog, &logged.delivery)) else {
            return Ok(());
        };
        let at = logged.delivery.received_at;
        let was_there = |automation: &&Automation| {
            logged.delivery.is_open_to(&automation.id)
                && (automation.id == draft.id || automation.created_at <= at)
        };
        let present: Vec<&Automation> = here.listeners.iter().copied().filter(was_there).collect();
        let is_for_draft = logged.delivery.is_open_to(&draft.id);
        let mut trace = std::mem::take(&mut logged.delivery.trace.0);
        trace.retain(|entry| entry.replayed_at.is_none() && entry.automation_id.is_some());
        trace::number_events(&mut trace);
        let body = here.outline.as_ref().map_or(BodyDetail::Whole, BodyDetail::Only);
        let whole = here.wants_bodies.then(|| recording::arrival(&logged, &here.place, body)).flatten();
        let whole = whole.filter(|arrival| here.can_read(arrival));
        let lacks_body = here.wants_bodies && whole.is_none();
        let Some(mut arrival) = whole.or_else(|| recording::arrival(&logged, &here.place, BodyDetail::None))
        else {
            let is_own = |entry: &TraceEntry| entry.automation_id.as_ref() == Some(&draft.id);
            for was in trace.into_iter().filter(is_own).filter(|was| was.result != TraceResult::Refused) {
                let real = self.past.real(&was, at);
                self.simulator.report.cannot_tell(Some(was), real.as_ref());
            }
            return Ok(());
        };
        let DeliveryContent::Events(events) =
            std::mem::replace(&mut arrival.content, DeliveryContent::Events(Vec::new()))
        else {
            return Ok(());
        };
        let keys = EventKey::each(events.iter().map(|event| event.id.as_deref()));
        for (mut event, key) in events.into_iter().zip(keys) {
            let is_about_it = |entry: &mut TraceEntry| entry.event_id == key.id && entry.event_nth == key.nth;
            let really = Vec::from_iter(trace.extract_if(.., is_about_it));
            answers::adopt(conn, &mut event, &really)?;
            let is_own_slot = self.adopt_slot(&mut event);
            let mut listeners = if lacks_body {
                let bodiless = BodilessEvent {
                    catalog,
                    place: &here.place,
                    readings: &event.readings,
                    really: &really,
                    at,
                };
                Listeners::without_body(&present, draft, &bodiless)
            } else {
                Listeners::all(&present)
            };
            let source =
                event.readings.first().map(|reading| reading.facts.source()).filter(|_| is_for_draft);
            if !is_own_slot {
                listeners =
                    Listeners { ruled_out: Some(EventResult::no_such_slot()), ..Listeners::default() };
            } else if source.is_some_and(|source| self.coverage.cannot_judge(source)) {
                self.simulator.report.of_other_query += 1;
                (listeners.is_unknown, listeners.ruled_out) = (true, None);
                if !listeners::was_decided(&really, draft) {
                    listeners.leave_out(draft);
                }
            } else if source.is_some_and(|source| self.coverage.predates_query(source, at)) {
                self.simulator.report.before_query += 1;
            }
            let arrival = VerifiedDelivery {
                place: here.place.clone(),
                endpoint: arrival.endpoint.clone(),
                name: arrival.name.clone(),
                headers: Default::default(),
                cause: arrival.cause.clone(),
                payload: None,
                content: DeliveryContent::Events(vec![event]),
            };
            self.offer(
                conn,
                Offer { arrival, listeners, delivery: &logged.delivery.id, at, really, lacks_body },
            )?;
        }
        Ok(())
    }

    /// Makes a logged slot that of the draft's schedule. Returns false if the draft has no slot at that time.
    fn adopt_slot(&self, event: &mut DeliveredEvent) -> bool {
        let Some(Facts::Schedule(facts)) = event.readings.first_mut().map(|reading| &mut reading.facts)
        else {
            return true;
        };
        let Some(own) = self.period.own_slot(facts) else { return false };
        *facts = own;
        true
    }

    /// Reports what is ruled out before the guards, and adds the rest to the attempts.
    fn offer(&mut self, conn: &mut Conn, offer: Offer<'_>) -> Result<()> {
        let Offer { arrival, listeners, delivery, at, really, lacks_body } = offer;
        let automations = Vec::from_iter(listeners.automations.iter().map(|automation| &**automation));
        let Plan { delivery: again, candidates, .. } =
            Plan::among(self.catalog, arrival, &automations, None, at)?;
        let Some((again, _)) = again else { return Ok(()) };
        let (draft, report) = (self.draft, &mut self.simulator.report);
        let entry_of = |trace: &[TraceEntry], id: &AutomationId| {
            trace.iter().find(|entry| entry.automation_id.as_ref() == Some(id)).cloned()
        };
        let (was, would) = (entry_of(&really, &draft.id), entry_of(&again.trace, &draft.id));
        let real = was.as_ref().and_then(|was| self.past.real(was, at));
        let is_selected = would.as_ref().is_some_and(|would| would.result.is_a_match());
        let would = would.map(EventResult::of).or(listeners.ruled_out);
        let mut item = None;
        if listeners.is_unknown || (listeners.may_be_shadowed && is_selected) {
            report.cannot_tell(was, real.as_ref());
        } else if would.is_some() || was.as_ref().is_some_and(|was| was.result != TraceResult::Ignored) {
            let (would, was) =
                (would.unwrap_or_else(EventResult::unheard), report.really(was, real.as_ref()));
            let mut listed = BacktestItem::of(Some(delivery.clone()), at, again.summary, was);
            listed.contributions = real.map(|real| real.contributions).unwrap_or_default();
            match would.result {
                TraceResult::Decided => item = Some(listed),
                _ => report.add(listed, would),
            }
        }
        for mut candidate in candidates {
            let id = candidate.decision.automation_id.clone();
            let mut real = entry_of(&really, &id).and_then(|was| self.past.real(&was, at));
            let mut item = item.take_if(|_| id == draft.id);
            item.iter_mut().for_each(|item| item.summary.clone_from(&candidate.decision.summary));
            let mut is_start_assumed = false;
            let has_failed = candidate.case.start_error.is_some()
                || real.as_ref().is_some_and(|real| real.outcome == Outcome::FailedToStart);
            let needs_body = |automation: &&Automation| {
                automation.id == id
                    && (listeners::inputs_need_body(automation) || (candidate.reads_payload && has_failed))
                    && Readiness::of(self.catalog, automation, at).obstacle.is_none()
            };
            if lacks_body && automations.iter().any(needs_body) {
                // Only the real decision can say whether the body held what the run needs.
                candidate.case.start_error = None;
                match real.as_mut().filter(|_| report.is_same_work || id != draft.id) {
                    Some(real) if real.outcome == Outcome::FailedToStart => real.is_from_outside = true,
                    Some(real) if real.outcome.passed() || real.outcome.is_batched() => {}
                    _ => is_start_assumed = true,
                }
            }
            let chain = past::chain(conn, &candidate, real.as_ref())?;
            let mut attempt = SimulatedDecision::new(candidate, Some(delivery), chain, real, item, at);
            attempt.is_start_assumed = is_start_assumed;
            self.attempts.push(attempt);
        }
        Ok(())
    }
}

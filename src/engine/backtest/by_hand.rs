//! Runs that people started with Decide again, a replay or Run again. No delivery leads to them, yet the guards count them.

use std::collections::HashSet;

use super::places::{self, SimulatedPlace};
use super::simulator::{Simulator, StartByHand, event_key};
use crate::domain::keys::OwnerKey;
use crate::domain::trace::TraceResult;
use crate::engine::prelude::*;
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::deliveries::{Delivery, LoggedDelivery};
use crate::store::ledger::history;

/// How many of an automation's starts are read for one batch of deliveries.
const MAX_STARTS: i64 = 20_000;

/// Goes through the real starts in step with the deliveries, and finds those that no arrival made.
pub struct StartsByHand<'a> {
    catalog: &'a Catalog,
    draft: &'a Automation,
    places: &'a [SimulatedPlace<'a>],
    owner_keys: Vec<OwnerKey>,
    /// The starts before this have been gone through.
    reached: Timestamp,
    /// The decisions that the deliveries read so far got on arrival, from `reached` on.
    of_arrivals: HashSet<DecisionId>,
}

impl<'a> StartsByHand<'a> {
    pub fn new(
        catalog: &'a Catalog,
        draft: &'a Automation,
        places: &'a [SimulatedPlace<'a>],
        since: Timestamp,
    ) -> Self {
        let owner_keys = places.iter().filter_map(|it| it.place.owner_key(catalog).ok()).collect();
        Self { catalog, draft, places, owner_keys, reached: since, of_arrivals: HashSet::new() }
    }

    /// Tells the simulator of those before `until`. `batch` has the rest of the deliveries before that.
    pub fn read_until(
        &mut self,
        conn: &mut Conn,
        batch: &[LoggedDelivery],
        until: Timestamp,
        simulator: &mut Simulator,
    ) -> Result<()> {
        let entries = batch.iter().flat_map(|logged| logged.delivery.trace.iter());
        let arrivals =
            entries.filter(|entry| entry.replayed_at.is_none() && entry.result == TraceResult::Decided);
        self.of_arrivals.extend(arrivals.filter_map(|entry| entry.decision_id.clone()));
        for automation in places::simulated(self.places) {
            for start in history::starts(conn, &automation.id, self.reached..until, MAX_STARTS)? {
                if self.of_arrivals.contains(&start.id) {
                    continue;
                }
                let is_tried = self.owner_keys.contains(&start.owner_key)
                    && self.take(conn, automation, &start.id, simulator)?;
                let is_own_run = automation.id == self.draft.id && start.run_id.is_some();
                simulator.report.untried_runs += i64::from(is_own_run && !is_tried);
            }
        }
        self.reached = self.reached.max(until);
        let reached = DecisionId::floor(self.reached);
        self.of_arrivals.retain(|id| *id >= reached);
        Ok(())
    }

    /// Says whether the log accounts for the start.
    fn take(
        &self,
        conn: &mut Conn,
        automation: &Automation,
        id: &DecisionId,
        simulator: &mut Simulator,
    ) -> Result<bool> {
        let Some(decision) = Decision::find(conn, id)? else { return Ok(false) };
        if decision.retry_of.is_none() && decision.run_again_of.is_none() {
            let trace =
                decision.delivery_id.as_ref().map(|id| Delivery::stored_trace(conn, id)).transpose()?;
            match trace.into_iter().flatten().find(|entry| entry.decision_id.as_ref() == Some(id)) {
                None => return Ok(false),
                // It arrived while the log was being read.
                Some(entry) if entry.replayed_at.is_none() => return Ok(true),
                Some(_) => {}
            }
        }
        let run = history::runs(conn, &Vec::from_iter(&decision.run_id))?.into_values().next();
        let is_of_draft = automation.id == self.draft.id;
        if let Some(run) = run.as_ref().filter(|_| is_of_draft) {
            simulator.report.started_by_hand += 1;
            simulator.report.was.cost_usd = simulator.report.was.cost_usd + run.cost;
        }
        if let Some(candidate) = places::as_candidate(self.catalog, self.places, automation, &decision) {
            let takes_again = decision.run_again_of.is_none();
            simulator.expect(StartByHand {
                at: run.as_ref().map_or(decision.created_at, |run| run.created_at),
                event: takes_again.then(|| event_key(&candidate, decision.delivery_id.as_ref())),
                identity: candidate
                    .decision
                    .dedupe_key
                    .filter(|_| takes_again && decision.dedupe_key.is_some()),
                case: candidate.case,
                outcome: decision.outcome,
                is_of_draft,
                run,
            });
        }
        Ok(true)
    }
}

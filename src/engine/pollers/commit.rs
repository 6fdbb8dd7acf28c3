//! The one write of a poll: its deliveries, decisions and runs, with its cursor, seen set and health.

use super::{PollResult, PolledEvent};
use crate::clients::metrics::CommitCounts;
use crate::domain::polling::{PollErrorCode, PollStall};
use crate::engine::commit::{Submission, commit};
use crate::engine::plan::{Plan, VerifiedDelivery};
use crate::engine::prelude::*;
use crate::engine::{DecisionReceipt, DeliveryTarget, Planner};
use crate::store::Json;
use crate::store::catalog::CatalogLock;
use crate::store::ledger::polls::{self, PollState};

/// One thing that a poll found, planned, and the key under which it joins the seen set.
type PlannedEvent = (Submission, Option<Key>);

fn plan(
    catalog: &Catalog,
    automation: AutomationId,
    found: PolledEvent,
    now: Timestamp,
) -> Result<PlannedEvent> {
    let PolledEvent { occurrence, cause, seen_as, missed } = found;
    let planner: Planner = Arc::new(move |catalog| {
        let place = DeliveryTarget::of_poll(catalog, &automation, &occurrence.facts)?;
        Plan::of(catalog, VerifiedDelivery::internal(place, &occurrence, cause.clone(), missed.clone()), now)
    });
    Ok((Submission { plan: Some(planner(catalog)?), planner }, seen_as))
}

impl Engine {
    /// Writes nothing if the lease has passed to another, or the when has been edited or switched off.
    pub(super) async fn store_poll(
        &self,
        catalog: &Catalog,
        state: &PollState,
        result: PollResult,
        every: Duration,
    ) -> Result<()> {
        let PollResult { found, stops_at_failure, mut seen, cursor, mut stall, next } = result;
        let (app_state, mut state) = (self.app_state.clone(), state.clone());
        let plan = |found| plan(catalog, state.automation_id.clone(), found, app_state.clock.now());
        let planned: Vec<PlannedEvent> = found.into_iter().map(plan).collect::<Result<_, _>>()?;
        let write = move |conn: &mut Conn| {
            // Configuration is locked before the row, as saving an automation does.
            app_state.store.catalog_at(conn, CatalogLock::Shared)?;
            let mut counts = CommitCounts::default();
            if !state.is_held(conn)? {
                return Ok(counts);
            }
            if let Some(failed) = decide(conn, &app_state, planned, stops_at_failure, &mut seen, &mut counts)?
            {
                let reason = format!("What it found could not start its run. {}", failed.reason);
                stall = Some(PollErrorCode::StartFailed.because(reason));
            }
            polls::mark_seen(conn, &state.automation_id, &seen)?;
            let now = app_state.clock.now();
            let since = state.stall.as_ref().map_or(now, |stalled| stalled.since);
            state.stall = stall.map(|stall| Json(PollStall { stall, since }));
            (state.cursor, state.polled_at) = (cursor.map(Json), Some(now));
            state.due_at = next.unwrap_or(now + every);
            Ok(state.release(conn).map(|()| counts)?)
        };
        self.app_state.metrics.stored(&self.app_state.store.write(write).await?);
        self.app_state.store.work_queued().notify_one();
        Ok(())
    }
}

/// Adds what was decided to `seen`. Returns the decision that stopped the rest, if one did.
fn decide(
    conn: &mut Conn,
    app_state: &AppState,
    mut planned: Vec<PlannedEvent>,
    stops_at_failure: bool,
    seen: &mut Vec<Key>,
    counts: &mut CommitCounts,
) -> Result<Option<DecisionReceipt>> {
    while !planned.is_empty() {
        let (group, keys): (Vec<_>, Vec<_>) =
            planned.drain(..if stops_at_failure { 1 } else { planned.len() }).unzip();
        let receipts =
            commit(conn, app_state, group, counts)?.receipts.into_iter().collect::<Result<Vec<_>, _>>()?;
        let mut decisions = receipts.into_iter().flat_map(|receipt| receipt.decisions);
        let failed = decisions.find(|decided| stops_at_failure && decided.outcome.is_retaken_by_redelivery());
        if failed.is_some() {
            return Ok(failed);
        }
        seen.extend(keys.into_iter().flatten());
    }
    Ok(None)
}

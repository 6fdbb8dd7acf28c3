//! Offering logged deliveries to the automations as they are now, through every guard. Callers authorize first.

use futures_util::future::join_all;
use tokio::sync::oneshot;

use super::calls::where_it_arrived;
use super::commit::{Submission, commit};
use super::plan::Plan;
use super::prelude::*;
use super::{DeliveryTarget, Planner, Receipt, recording};
use crate::clients::metrics::CommitCounts;
use crate::domain::trace::{EventKey, TraceEntry};
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::deliveries::LoggedDelivery;

/// A logged delivery that is offered to automations again.
#[derive(Clone)]
pub struct Replay {
    pub logged: Arc<LoggedDelivery>,
    pub place: DeliveryTarget,
    /// Without one, every automation that listens there.
    pub only: Option<AutomationId>,
}

impl Replay {
    pub(super) fn plan(&self, catalog: &Catalog, now: Timestamp) -> Result<Plan> {
        let LoggedDelivery { delivery, events, .. } = &*self.logged;
        let arrival = recording::arrival(&self.logged, &self.place, recording::BodyDetail::Whole)
            .ok_or_else(|| {
                Code::NotRetryable.because(match events {
                    None => "No event was read from this delivery, so there is nothing to replay.",
                    Some(_) => "This delivery's body is not kept, so it cannot be replayed.",
                })
            })?;
        let mut listeners = self.place.listeners(catalog)?;
        listeners.retain(|automation| delivery.is_open_to(&automation.id));
        let mut plan = Plan::among(catalog, arrival, &listeners, Some(self), now)?;
        // What a change suppresses is timed from when it arrived.
        plan.orders.clear();
        let mut trace = plan.delivery.take().map(|(again, _)| again.trace.0).unwrap_or_default();
        plan.candidates.retain(|candidate| self.is_for(Some(&candidate.decision.automation_id)));
        for candidate in &plan.candidates {
            where_it_arrived(catalog, &candidate.decision)?;
        }
        for entry in trace.iter_mut().filter(|entry| self.is_for(entry.automation_id.as_ref())) {
            entry.replayed_at = Some(now);
        }
        let mut again = delivery.clone();
        again.trace.0 = trace;
        Ok(Plan { delivery: Some((again, None)), ..plan })
    }

    fn is_for(&self, automation: Option<&AutomationId>) -> bool {
        automation.is_some_and(|id| self.only.as_ref().is_none_or(|only| only == id))
    }

    /// What the filters and conditions make of it now. `DECIDED` means that it would go on to the guards.
    pub fn matching(&self, catalog: &Catalog, now: Timestamp) -> Result<Vec<TraceEntry>> {
        let trace = self.plan(catalog, now)?.delivery.into_iter().flat_map(|(again, _)| again.trace.0);
        Ok(trace.filter(|entry| entry.replayed_at.is_some()).collect())
    }

    /// The decision that each selected event would begin as, with the event's place in the delivery and its key.
    pub(crate) fn selections(
        &self,
        catalog: &Catalog,
        now: Timestamp,
    ) -> Result<Vec<(usize, EventKey, Decision)>> {
        let plan = self.plan(catalog, now)?;
        let selections = plan.candidates.into_iter().filter_map(|candidate| {
            let (index, delivery_id) = (candidate.event.index, Some(self.logged.delivery.id.clone()));
            Some((index, plan.events.get(index)?.clone(), Decision { delivery_id, ..candidate.decision }))
        });
        Ok(selections.collect())
    }

    fn planner(self, now: Timestamp) -> Planner {
        Arc::new(move |catalog| self.plan(catalog, now))
    }
}

/// Replays that are planned, to be decided inside a transaction of the caller's.
pub(crate) struct PlannedReplays(Vec<Submission>);

impl PlannedReplays {
    pub fn of(replays: Vec<Replay>, catalog: &Catalog, now: Timestamp) -> Self {
        let planned = |planner: Planner| Submission { plan: planner(catalog).ok(), planner };
        Self(replays.into_iter().map(|replay| planned(replay.planner(now))).collect())
    }

    /// Decides them in order, and gives a receipt for each.
    pub fn commit(
        self,
        conn: &mut Conn,
        app_state: &AppState,
        counts: &mut CommitCounts,
    ) -> Result<Vec<Result<Receipt>>> {
        Ok(commit(conn, app_state, self.0, counts)?.receipts)
    }
}

impl Engine {
    /// Decides them in the order given.
    pub async fn replay(&self, replays: Vec<Replay>) -> Result<Vec<Result<Receipt>>> {
        let (catalog, now) = (self.catalog().await?, self.app_state.clock.now());
        let submit = async |planner: Planner| {
            let plan = planner(&catalog)?;
            self.submit(planner, plan).await
        };
        Ok(join_all(replays.into_iter().map(|replay| submit(replay.planner(now)))).await)
    }

    /// Decides them as `replay` would, in a transaction that is then undone.
    pub async fn rehearse(&self, replays: Vec<Replay>) -> Result<Vec<Result<Receipt>>> {
        let (app_state, now) = (self.app_state.clone(), self.app_state.clock.now());
        let catalog = self.catalog().await?;
        let planned = PlannedReplays::of(replays, &catalog, now);
        let (tell, told) = oneshot::channel();
        let undone = self.app_state.store.write(move |conn| {
            drop(tell.send(planned.commit(conn, &app_state, &mut CommitCounts::default())?));
            Err::<(), _>(Code::Internal.because("The preview of the replay did not finish."))
        });
        let undone = undone.await;
        told.await.or_else(|_| undone.map(|()| Vec::new()))
    }
}

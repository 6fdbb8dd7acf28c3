//! Offering logged deliveries to the automations as they are now, through every guard. Callers authorize first.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::oneshot;

use super::calls::where_it_arrived;
use super::candidate::{Holding, Replayed};
use super::commit::commit;
use super::plan::{Entered, Plan};
use super::{Engine, Place, Planner, Receipt, recording};
use crate::domain::ids::AutomationId;
use crate::domain::problem::{Code, Problem};
use crate::domain::time::Timestamp;
use crate::domain::trace::{Entry, Fate};
use crate::store::catalog::Catalog;
use crate::store::ledger::deliveries::Logged;

#[derive(Clone)]
pub struct Replay {
    pub logged: Arc<Logged>,
    pub place: Place,
    /// Without one, every automation that listens there.
    pub only: Option<AutomationId>,
}

impl Replay {
    fn plan(&self, catalog: &Catalog, now: Timestamp) -> Result<Plan, Problem> {
        let Logged { delivery, events, .. } = &*self.logged;
        let arrival =
            recording::arrival(&self.logged, &self.place, recording::Body::Whole).ok_or_else(|| {
                Code::NotRetryable.because(match events {
                    None => "No event was read from this delivery, so there is nothing to replay.",
                    Some(_) => "This delivery's body is not kept, so it cannot be replayed.",
                })
            })?;
        let mut listeners = self.place.listeners(catalog)?;
        listeners.retain(|automation| delivery.is_open_to(&automation.id));
        let mut plan = Plan::among(catalog, arrival, &listeners, now)?;
        // What a change suppresses is timed from when it arrived.
        plan.orders.clear();
        let mut trace = plan.delivery.take().map(|(again, _)| again.trace.0).unwrap_or_default();
        plan.candidates.retain(|candidate| self.is_for(Some(&candidate.decision.automation_id)));
        for candidate in &mut plan.candidates {
            where_it_arrived(catalog, &candidate.decision)?;
            let entry = trace.get(candidate.trace_entry);
            let is_same = |earlier: &&Entry| {
                earlier.result == Fate::Decided && entry.is_some_and(|entry| entry.is_about_the_same(earlier))
            };
            let earlier = delivery.trace.iter().filter(is_same).filter_map(|own| own.decision_id.clone());
            candidate.replays = Some(Replayed { earlier: earlier.collect() });
            // Whoever replays one delivery is waiting for the answer.
            if let (Holding::Arrival { debounce, .. }, None) = (&mut candidate.holding, &self.only) {
                *debounce = Duration::ZERO;
            }
        }
        for entry in trace.iter_mut().filter(|entry| self.is_for(entry.automation_id.as_ref())) {
            entry.replayed_at = Some(now);
        }
        let mut again = delivery.clone();
        again.trace.0 = trace;
        (plan.delivery, plan.entered) = (Some((again, None)), Entered::Before);
        Ok(plan)
    }

    fn is_for(&self, automation: Option<&AutomationId>) -> bool {
        automation.is_some_and(|id| self.only.as_ref().is_none_or(|only| only == id))
    }

    /// What the filters and conditions make of it now. `DECIDED` means that it would go on to the guards.
    pub fn matching(&self, catalog: &Catalog, now: Timestamp) -> Result<Vec<Entry>, Problem> {
        let trace = self.plan(catalog, now)?.delivery.into_iter().flat_map(|(again, _)| again.trace.0);
        Ok(trace.filter(|entry| entry.replayed_at.is_some()).collect())
    }

    fn planner(self, now: Timestamp) -> Planner {
        Arc::new(move |catalog| self.plan(catalog, now))
    }
}

impl Engine {
    /// Decides them in the order given.
    pub async fn replay(&self, replays: Vec<Replay>) -> Result<Vec<Result<Receipt, Problem>>, Problem> {
        let (catalog, now) =
            (self.app_state.store.catalog(Duration::ZERO).await?, self.app_state.clock.now());
        let submit = async |planner: Planner| {
            let plan = planner(&catalog)?;
            self.submit(planner, plan).await
        };
        Ok(join_all(replays.into_iter().map(|replay| submit(replay.planner(now)))).await)
    }

    /// Decides them as `replay` would, in a transaction that is then undone.
    pub async fn rehearse(&self, replays: Vec<Replay>) -> Result<Vec<Result<Receipt, Problem>>, Problem> {
        let (app_state, now) = (self.app_state.clone(), self.app_state.clock.now());
        let catalog = app_state.store.catalog(Duration::ZERO).await?;
        let planned = |planner: Planner| {
            let plan = planner(&catalog).ok();
            (planner, plan)
        };
        let group = replays.into_iter().map(|replay| planned(replay.planner(now))).collect();
        let (tell, told) = oneshot::channel();
        let undone = self.app_state.store.write(move |conn| {
            drop(tell.send(commit(conn, &app_state, group, &mut Default::default())?.receipts));
            Err::<(), _>(Code::Internal.because("The preview of the replay did not finish."))
        });
        let undone = undone.await;
        told.await.or_else(|_| undone.map(|()| Vec::new()))
    }
}

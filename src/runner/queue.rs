//! The embedded queue: claims due runs by lease and drives each through `advance`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::{self, JoinError, JoinSet};

use super::carrying::CarriedOccurrence;
use super::{Progress, Runner};
use crate::domain::problem::Result;
use crate::domain::settings::Setting;
use crate::domain::time::Timestamp;
use crate::policy::settings::Settings;
use crate::store::catalog::{Catalog, CatalogLock};
use crate::store::ledger::queue::{self, Lease, SlotLimits};
use crate::store::ledger::relay;

pub(super) const LEASE: Duration = Duration::from_secs(15);
pub(super) const RENEW_EVERY: Duration = Duration::from_secs(5);
const POLL_EVERY: Duration = Duration::from_millis(250);
/// Runs that one process works on at once. A run takes at least two commits and a decision one, so with fewer
/// slots a busy sender outruns the queue.
const SLOTS: usize = 256;
/// After claiming this many at once the queue is busy, and lets runs gather so that they share their writes.
const MANY: usize = 8;
const GATHER: Duration = Duration::from_millis(60);
/// How long a stopping server waits for steps in progress. What is cut short is taken up after its lease.
const GRACE: Duration = Duration::from_secs(5);

type Leases = HashMap<task::Id, Lease>;

impl Runner {
    pub async fn work(self: Arc<Self>, stop: watch::Receiver<bool>) {
        tokio::select! {
            () = self.clone().drive_due_runs(stop) => {}
            () = self.tend_waits() => {}
        }
    }

    async fn drive_due_runs(self: Arc<Self>, mut stop: watch::Receiver<bool>) {
        let (mut working, mut leases) = (JoinSet::new(), HashMap::new());
        let mut renewed_at = self.app_state.clock.now();
        while !*stop.borrow() {
            while let Some(ended) = working.try_join_next_with_id() {
                leases.remove(&task_of(ended));
            }
            let now = self.app_state.clock.now();
            if now.distance(renewed_at) >= RENEW_EVERY && self.renew(&leases, now + LEASE).await.is_ok() {
                renewed_at = now;
            }
            let free = SLOTS - working.len();
            let claimed =
                if free == 0 { Vec::new() } else { self.claim(free, &leases).await.unwrap_or_default() };
            let (saturated, is_busy) = (claimed.len() == free, claimed.len() >= MANY);
            for lease in claimed {
                leases.insert(working.spawn(self.clone().drive(lease.clone(), stop.clone())).id(), lease);
            }
            if is_busy && !saturated {
                tokio::time::sleep(GATHER).await;
            }
            tokio::select! {
                Some(ended) = working.join_next_with_id(), if saturated => drop(leases.remove(&task_of(ended))),
                () = self.app_state.store.work_queued().notified(), if !saturated => {}
                () = tokio::time::sleep(POLL_EVERY) => {}
                _ = stop.wait_for(|stop| *stop) => break,
            }
        }
        if tokio::time::timeout(GRACE, working.join_all()).await.is_err() {
            tracing::warn!("stopped with steps in progress; their runs resume at the next start");
        }
    }

    async fn claim(&self, most: usize, held: &Leases) -> Result<Vec<Lease>> {
        let (store, now) = (self.app_state.store.clone(), self.app_state.clock.now());
        // Looking first keeps an idle server from writing.
        let look = move |conn: &mut _| {
            if relay::has_workers(conn, now)? {
                return Ok(None);
            }
            let slots = slots(&*store.catalog_at(conn, CatalogLock::None)?);
            Ok(queue::any_claimable(conn, slots, now)?.then_some(slots))
        };
        let Some(slots) = self.app_state.store.read(look).await? else { return Ok(Vec::new()) };
        let held: Vec<Lease> = held.values().cloned().collect();
        self.app_state
            .store
            .write(move |conn| Ok(queue::claim(conn, slots, now, now + LEASE, most, &held)?))
            .await
    }

    async fn renew(&self, held: &Leases, until: Timestamp) -> Result<()> {
        let held: Vec<Lease> = held.values().cloned().collect();
        if held.is_empty() {
            return Ok(());
        }
        let renew = move |conn: &mut _| {
            queue::lock(conn)?;
            Ok(held.iter().try_for_each(|lease| lease.extend(conn, until).map(drop))?)
        };
        self.app_state.store.write(renew).await
    }

    async fn drive(self: Arc<Self>, lease: Lease, stop: watch::Receiver<bool>) {
        if let Err(problem) = self.advance_until_waiting(&lease, &stop).await {
            tracing::warn!(run = %lease.run_id, %problem, "a run was interrupted and will resume when its lease ends");
        }
    }

    /// Does a run's steps until it ends or must wait. A server that is stopping hands it back between two steps, since a
    /// step that began now could be cut short and leave its outcome unknown.
    pub(super) async fn advance_until_waiting(
        &self,
        lease: &Lease,
        stop: &watch::Receiver<bool>,
    ) -> Result<()> {
        let mut carried = CarriedOccurrence::default();
        while self.advance_with(lease, &mut carried).await? == Progress::Again {
            if *stop.borrow() {
                let lease = lease.clone();
                return self.app_state.store.write(move |conn| Ok(lease.hand_back(conn).map(drop)?)).await;
            }
        }
        Ok(())
    }
}

/// How many heavy steps the settings allow at once.
pub(super) fn slots(catalog: &Catalog) -> SlotLimits {
    let number = |setting| Settings::of(catalog, None).number(setting).unwrap_or(1) as usize;
    SlotLimits { overall: number(Setting::HeavySteps), each_automation: number(Setting::HeavyStepsEach) }
}

fn task_of(ended: Result<(task::Id, ()), JoinError>) -> task::Id {
    ended.map_or_else(|error| error.id(), |(id, ())| id)
}

//! The embedded queue: claims due runs by lease and drives each through `advance`.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;

use super::{Progress, Runner};
use crate::domain::problem::Problem;
use crate::store::ledger::queue::{self, Lease};

pub(super) const LEASE: Duration = Duration::from_secs(15);
const RENEW_EVERY: Duration = Duration::from_secs(5);
const POLL_EVERY: Duration = Duration::from_millis(250);
/// Runs that one process works on at once. A run takes at least two commits and a decision one, so with fewer
/// slots a busy sender outruns the queue.
const SLOTS: usize = 128;
/// How long a stopping server waits for steps in progress. What is cut short is retried after its lease.
const GRACE: Duration = Duration::from_secs(5);

impl Runner {
    pub async fn work(self: Arc<Self>, mut stop: watch::Receiver<bool>) {
        let mut working = JoinSet::new();
        while !*stop.borrow() {
            while working.try_join_next().is_some() {}
            let free = SLOTS - working.len();
            let leases = if free == 0 { Vec::new() } else { self.claim(free).await.unwrap_or_default() };
            let saturated = leases.len() == free;
            for lease in leases {
                working.spawn(self.clone().drive(lease));
            }
            tokio::select! {
                _ = working.join_next(), if saturated => {}
                () = self.instance.store.work_queued().notified(), if !saturated => {}
                () = tokio::time::sleep(POLL_EVERY) => {}
                _ = stop.wait_for(|stop| *stop) => break,
            }
        }
        if tokio::time::timeout(GRACE, working.join_all()).await.is_err() {
            tracing::warn!("stopped with steps in progress; they will be tried again");
        }
    }

    async fn claim(&self, most: usize) -> Result<Vec<Lease>, Problem> {
        let (store, now) = (&self.instance.store, self.instance.clock.now());
        // Looking first keeps an idle server from writing.
        if !store.read(move |conn| Ok(queue::any_due(conn, now)?)).await? {
            return Ok(Vec::new());
        }
        store.write(move |conn| Ok(queue::claim(conn, now, now + LEASE, most)?)).await
    }

    async fn drive(self: Arc<Self>, lease: Lease) {
        let advancing = async {
            while self.advance(&lease).await? == Progress::Again {}
            Ok::<_, Problem>(())
        };
        let result = tokio::select! {
            result = advancing => result,
            () = self.keep(&lease) => Ok(()),
        };
        if let Err(problem) = result {
            tracing::warn!(run = %lease.run_id, %problem, "a run was interrupted and will resume when its lease ends");
        }
    }

    /// Renews the lease, and returns only when it has passed to someone else.
    async fn keep(&self, lease: &Lease) {
        loop {
            tokio::time::sleep(RENEW_EVERY).await;
            let (lease, until) = (lease.clone(), self.instance.clock.now() + LEASE);
            if self.instance.store.write(move |conn| Ok(lease.extend(conn, until)?)).await == Ok(false) {
                return;
            }
        }
    }
}

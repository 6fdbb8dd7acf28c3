//! One turn of a run: claim it, and call `advance` until it ends or must wait.

use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::domain::ids::RunId;
use crate::domain::outcome::RunStatus;
use crate::domain::problem::{Code, Result};
use crate::runner::Runner;
use crate::runner::queue::{LEASE, RENEW_EVERY, slots};
use crate::store::catalog::CatalogLock;
use crate::store::ledger::queue::Lease;
use crate::store::ledger::runs::Run;
use crate::store::ledger::turns::{self, ClaimResult, WorkflowId};

/// What the workflow does after a turn. Workflows' histories hold these, so their form must not change.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum NextAction {
    SleepMillis(u64),
    AwaitSignal,
    End(RunStatus),
}

/// Claims a run and advances it, on behalf of the run's workflow.
pub struct RunDriver {
    pub runner: Runner,
    pub stop: watch::Receiver<bool>,
}

impl RunDriver {
    pub async fn cancel(&self, workflow: &WorkflowId, by: &'static str) -> Result<()> {
        let workflow = workflow.clone();
        self.runner.app_state.store.write(move |conn| Ok(turns::cancel(conn, &workflow, by)?)).await
    }

    pub async fn take(&self, workflow: &WorkflowId) -> Result<NextAction> {
        let app_state = &self.runner.app_state;
        loop {
            if *self.stop.borrow() {
                return Ok(NextAction::SleepMillis(0));
            }
            let (store, id, now) = (app_state.store.clone(), workflow.clone(), app_state.clock.now());
            let claim = move |conn: &mut _| {
                let slots = slots(&*store.catalog_at(conn, CatalogLock::None)?);
                Ok(turns::take(conn, &id, slots, now, now + LEASE)?)
            };
            match app_state.store.write(claim).await? {
                ClaimResult::Now(lease) => tokio::select! {
                    driven = self.runner.advance_until_waiting(&lease, &self.stop) => driven?,
                    () = self.renew(&lease) => {}
                },
                ClaimResult::At(due) => {
                    return Ok(NextAction::SleepMillis(due.since(now).as_millis() as u64 + 1));
                }
                ClaimResult::WhenTold => return Ok(NextAction::AwaitSignal),
                ClaimResult::Never => return self.ending(workflow.run.clone()).await,
            }
        }
    }

    /// Never ends. A step finds out for itself when its lease is gone.
    async fn renew(&self, lease: &Lease) {
        let app_state = &self.runner.app_state;
        loop {
            tokio::time::sleep(RENEW_EVERY).await;
            let (lease, until) = (lease.clone(), app_state.clock.now() + LEASE);
            app_state.store.write(move |conn| Ok(lease.extend(conn, until)?)).await.ok();
        }
    }

    /// A run that this database never had is another installation's, whose workflow must not end here.
    async fn ending(&self, run: RunId) -> Result<NextAction> {
        let found = self.runner.app_state.store.read(move |conn| Ok(Run::find(conn, &run)?)).await?;
        // A run that is open again has been resumed, so for this workflow it failed.
        found
            .map(|run| NextAction::End(if run.status.is_open() { RunStatus::Failed } else { run.status }))
            .ok_or_else(|| {
                Code::NotFound.because(
                    "This worker's database has no such run. Give each installation its own task queue.",
                )
            })
    }
}

//! From the database to Temporal: one worker starts the workflows of new runs, and signals those whose runs can go on.
//! A row is marked only after Temporal has answered, so an outage or a crash loses nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::{TryStreamExt, stream};
use temporalio_client::errors::WorkflowStartError;
use temporalio_client::tonic::Code;
use temporalio_client::{Client, WorkflowIdReusePolicy, WorkflowStartOptions};

use super::turn::RunDriver;
use super::workflow::RunWorkflow;
use crate::domain::problem::Result;
use crate::runner::queue::slots;
use crate::state::AppState;
use crate::store::catalog::CatalogLock;
use crate::store::ledger::relay;
use crate::store::ledger::turns::{self, RelayedRun};

const POLL_EVERY: Duration = Duration::from_millis(100);
const RETRY_AFTER: Duration = Duration::from_secs(2);
const TERM: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const CALLS_AT_ONCE: usize = 16;

/// The task that starts and signals the workflows of due runs. One worker at a time does this.
pub struct Relay {
    turns: Arc<RunDriver>,
    client: Client,
    task_queue: String,
    worker: i64,
    is_leader: AtomicBool,
}

impl Relay {
    pub fn new(turns: Arc<RunDriver>, client: Client, task_queue: String) -> Self {
        Self { turns, client, task_queue, worker: rand::random(), is_leader: AtomicBool::new(false) }
    }

    fn app_state(&self) -> &AppState {
        &self.turns.runner.app_state
    }

    /// Never ends. The lease is kept while Temporal is down, so that the embedded queue stays out of it.
    pub async fn work(&self) {
        let holding = async {
            loop {
                self.is_leader.store(self.hold(TERM).await.unwrap_or(false), Ordering::Relaxed);
                tokio::time::sleep(RENEW_EVERY).await;
            }
        };
        let relaying = async {
            loop {
                if self.is_leader.load(Ordering::Relaxed)
                    && let Err(error) = self.tell_all().await
                {
                    let cause = error.root_cause();
                    tracing::warn!(%cause, "runs could not be handed to Temporal, and stay queued");
                    // Another worker may be able to reach it.
                    self.resign().await;
                    tokio::time::sleep(RETRY_AFTER).await;
                }
                tokio::time::sleep(POLL_EVERY).await;
            }
        };
        tokio::join!(holding, relaying);
    }

    /// Lets another worker take over at once.
    pub async fn resign(&self) {
        self.is_leader.store(false, Ordering::Relaxed);
        self.hold(Duration::ZERO).await.ok();
    }

    async fn hold(&self, term: Duration) -> Result<bool> {
        let (worker, now) = (self.worker, self.app_state().clock.now());
        self.app_state().store.write(move |conn| Ok(relay::hold(conn, worker, now, now + term)?)).await
    }

    async fn tell_all(&self) -> anyhow::Result<()> {
        let (store, now) = (self.app_state().store.clone(), self.app_state().clock.now());
        let look = move |conn: &mut _| {
            let slots = slots(&*store.catalog_at(conn, CatalogLock::None)?);
            Ok(turns::to_tell(conn, slots, now)?)
        };
        let ready = self.app_state().store.read(look).await?;
        stream::iter(ready.into_iter().map(Ok))
            .try_for_each_concurrent(CALLS_AT_ONCE, |open| self.tell(open))
            .await
    }

    async fn tell(&self, open: RelayedRun) -> anyhow::Result<()> {
        let options = WorkflowStartOptions::new(self.task_queue.clone(), open.workflow().to_string())
            .id_reuse_policy(WorkflowIdReusePolicy::RejectDuplicate)
            .build();
        let told =
            self.client.signal_with_start_workflow(RunWorkflow::run, (), RunWorkflow::wake, (), options);
        match told.await {
            Ok(_) => {}
            Err(WorkflowStartError::AlreadyStarted { .. }) => self.abandon(&open).await?,
            Err(WorkflowStartError::Rpc(status)) if status.code() == Code::AlreadyExists => {
                self.abandon(&open).await?
            }
            Err(error) => return Err(error.into()),
        }
        let now = self.app_state().clock.now();
        Ok(self.app_state().store.write(move |conn| Ok(open.mark_told(conn, now)?)).await?)
    }

    /// Its workflow has ended and the id is never reused, so nothing else would end the run, if it is still open.
    async fn abandon(&self, open: &RelayedRun) -> Result<()> {
        self.turns.cancel(&open.workflow(), "Temporal, where its workflow was ended").await?;
        if let Err(problem) = self.turns.take(&open.workflow()).await {
            tracing::warn!(run = %open.run_id, %problem, "a run could not be cancelled yet");
        }
        Ok(())
    }
}

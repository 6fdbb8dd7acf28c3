//! Runs driven by Temporal. Each has a workflow of its own id, which only decides when `advance` is called. All that
//! is known of a run stays in the database, under the same leases as with the embedded queue.

mod relay;
mod turn;
mod workflow;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use temporalio_client::errors::ClientConnectError;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, IntoRequest};
use temporalio_client::{Client, ClientOptions, Connection, ConnectionOptions, TlsOptions};
use temporalio_common::protos::temporal::api::workflowservice::v1::DescribeNamespaceRequest;
use temporalio_sdk::{Runtime, WorkerOptions};
use tokio::sync::watch;
use url::Url;

use self::relay::Relay;
use self::turn::RunDriver;
use self::workflow::{Activities, RunWorkflow};
use super::Runner;
use crate::domain::secret::Secret;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const RECONNECT_AFTER: Duration = Duration::from_secs(2);
/// How long a stopping worker waits for steps in progress. What is cut short is taken up after its lease.
const GRACE: Duration = Duration::from_secs(5);

/// Where the workflows of one installation live.
pub struct Cluster {
    /// The gRPC address. With `https`, TLS is used.
    pub address: Url,
    pub namespace: String,
    pub task_queue: String,
    pub api_key: Option<Secret>,
}

/// A connection to Temporal that drives runs from one task queue.
pub struct Worker {
    client: Client,
    task_queue: String,
}

impl Worker {
    /// Waits for a Temporal that is down, and fails if it refuses.
    pub async fn connect(cluster: &Cluster) -> anyhow::Result<Self> {
        loop {
            if let Some(client) = cluster.client().await? {
                return Ok(Self { client, task_queue: cluster.task_queue.clone() });
            }
            tokio::time::sleep(RECONNECT_AFTER).await;
        }
    }

    pub async fn work(self, runner: Runner, mut stop: watch::Receiver<bool>) -> anyhow::Result<()> {
        let turns = Arc::new(RunDriver { runner, stop: stop.clone() });
        let options = WorkerOptions::new(self.task_queue.clone())
            .register_workflow::<RunWorkflow>()?
            .register_activities(Activities(turns.clone()))
            .max_heartbeat_throttle_interval(workflow::HEARTBEAT_EVERY)
            .build();
        let runtime = Runtime::from_current_tokio(Default::default())?;
        let mut worker = temporalio_sdk::Worker::new(&runtime, self.client.clone(), options)?;
        let (relay, shut_down) =
            (Relay::new(turns.clone(), self.client, self.task_queue), worker.shutdown_handle());
        let stopped = async {
            tokio::select! {
                () = relay.work() => {}
                () = turns.runner.tend_waits() => {}
                _ = stop.wait_for(|stop| *stop) => {}
            }
            shut_down();
            relay.resign().await;
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
            ended = worker.run() => ended.context("the worker could not go on")?,
            () = stopped => tracing::warn!("stopped with work in progress, which another worker takes up"),
        }
        Ok(())
    }
}

impl Cluster {
    /// `None` if Temporal does not answer.
    async fn client(&self) -> anyhow::Result<Option<Client>> {
        let options = ConnectionOptions::new(self.address.clone())
            .maybe_tls_options((self.address.scheme() == "https").then(TlsOptions::default))
            .maybe_api_key(self.api_key.as_ref().map(|key| key.expose().trim().to_owned()))
            .connect_timeout(CONNECT_TIMEOUT)
            .build();
        let down = |error: anyhow::Error| {
            let (address, cause) = (&self.address, error.root_cause());
            tracing::warn!(%address, %cause, "Temporal does not answer over gRPC, and will be tried again");
            Ok(None)
        };
        let status = match Connection::connect(options).await {
            Ok(connection) => {
                let mut client = Client::new(connection, ClientOptions::new(self.namespace.clone()).build())?;
                let request =
                    DescribeNamespaceRequest { namespace: self.namespace.clone(), ..Default::default() };
                match client.describe_namespace(request.into_request()).await {
                    Ok(_) => return Ok(Some(client)),
                    Err(status) => status,
                }
            }
            Err(ClientConnectError::SystemInfoCallError(status)) => status,
            Err(error) => return down(error.into()),
        };
        match status.code() {
            Code::NotFound => bail!("Temporal has no namespace {}", self.namespace),
            Code::Unauthenticated | Code::PermissionDenied => {
                bail!("Temporal refused access ({}); check SLUICEGATE_TEMPORAL_API_KEY", status.message())
            }
            _ => down(status.into()),
        }
    }
}

//! `sluicegate worker`.

use anyhow::ensure;
use clap::Args;
use url::Url;

use crate::app::{Driver, Storage};
use crate::domain::http::parse_url;

const NO_FEATURE: &str =
    "this binary was built without the cargo feature temporal; build it with `--features temporal`";

#[derive(Args)]
pub(super) struct WorkerFlags {
    /// Temporal's gRPC address; https:// for TLS. An API key is read from SLUICEGATE_TEMPORAL_API_KEY
    #[arg(
        long,
        env = "SLUICEGATE_TEMPORAL_ADDRESS",
        default_value = "127.0.0.1:7233",
        value_name = "HOST:PORT",
        value_parser = address
    )]
    temporal_address: Url,
    /// The namespace that runs' workflows live in
    #[arg(long, env = "SLUICEGATE_TEMPORAL_NAMESPACE", default_value = "default", value_name = "NAME", value_parser = name)]
    temporal_namespace: String,
    /// Each installation needs its own
    #[arg(long, env = "SLUICEGATE_TEMPORAL_TASK_QUEUE", default_value = "sluicegate", value_name = "NAME", value_parser = name)]
    temporal_task_queue: String,
    /// Where browsers reach the server, for the links that steps send [default: http://127.0.0.1:8080]
    #[arg(long, env = "SLUICEGATE_PUBLIC_URL", value_name = "URL")]
    public_url: Option<String>,
}

fn address(typed: &str) -> Result<Url, &'static str> {
    let scheme = if typed.contains("://") { "" } else { "http://" };
    let is_origin = |url: &Url| url.as_str() == url.origin().ascii_serialization() + "/";
    let url = parse_url(&format!("{scheme}{}", typed.trim()));
    url.filter(is_origin).ok_or("must be HOST:PORT, or https://HOST:PORT for TLS")
}

fn name(typed: &str) -> Result<String, String> {
    crate::domain::validate::name("", typed).map_err(|invalid| invalid.message)
}

/// Chooses what drives runs, from the server's flag `--temporal`.
pub(super) fn driver(temporal: bool) -> anyhow::Result<Driver> {
    ensure!(!temporal || cfg!(feature = "temporal"), NO_FEATURE);
    Ok(if temporal { Driver::Workers } else { Driver::Queue })
}

impl WorkerFlags {
    #[cfg(not(feature = "temporal"))]
    pub(super) async fn run(self, _storage: Storage) -> anyhow::Result<()> {
        anyhow::bail!(NO_FEATURE)
    }

    #[cfg(feature = "temporal")]
    pub(super) async fn run(self, storage: Storage) -> anyhow::Result<()> {
        use crate::app::{check_master_key, public_url};
        use crate::domain::secret::Secret;
        use crate::domain::time::Clock;
        use crate::engine::Timekeeper;
        use crate::runner::temporal::{Cluster, Worker};
        use crate::runner::{FileSweeper, Runner};

        ensure!(
            storage.exists(),
            "there is no database in {}; give the worker the server's --data-dir or --database-url",
            storage.data_dir.display()
        );
        let _lock = storage.database_url.is_none().then(|| storage.lock_as_worker()).transpose()?;
        super::serve::allow_open_files();
        let mut signalled = Box::pin(super::serve::stop_signal()?);
        let public_url = public_url(self.public_url.as_deref(), ([127, 0, 0, 1], 8080).into())?;
        let app_state = storage.open(Clock::system(), public_url).await?.app_state.clone();
        check_master_key(&app_state).await?;
        let (stop, stopping) = tokio::sync::watch::channel(false);
        tokio::spawn(Timekeeper::start(app_state.clone()).await?.work(stopping.clone()));
        let api_key = std::env::var("SLUICEGATE_TEMPORAL_API_KEY").ok().filter(|key| !key.trim().is_empty());
        let cluster = Cluster {
            address: self.temporal_address,
            namespace: self.temporal_namespace,
            task_queue: self.temporal_task_queue,
            api_key: api_key.map(Secret::new),
        };
        let worker = tokio::select! {
            worker = Worker::connect(&cluster) => worker?,
            () = &mut signalled => return Ok(()),
        };
        println!("Sluicegate is working on the task queue {}", cluster.task_queue);
        tokio::spawn(async move {
            signalled.await;
            stop.send_replace(true);
        });
        tokio::spawn(FileSweeper::new(app_state.clone()).work(stopping.clone()));
        worker.work(Runner::new(app_state), stopping).await
    }
}

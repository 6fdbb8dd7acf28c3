//! A command's network: its proxy is started with the attempt, and the hosts that it asks for are stored as they come.

use std::io;
use std::sync::Arc;

use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::clients::proxy::{self, Entrance, Proxy};
use crate::clients::sandbox::{GATEWAY_ADDRESS, Job, PROXY_ADDRESS, PendingListener, RunningCommand};
use crate::domain::hosts::contacts::{HostLog, HostMask};
use crate::domain::hosts::destination::{Destination, LoopbackRoutes};
use crate::domain::ids::CommandId;
use crate::policy::settings::egress;
use crate::runner::execution::write_under_lease;
use crate::runner::steps::prelude::*;
use crate::state::AppState;
use crate::store::ledger::queue::Lease;
use crate::store::ledger::run_hosts;
use crate::store::models::Command;

const STORE_EVERY: Duration = Duration::from_millis(500);

/// A proxy whose command has yet to start.
pub(super) struct PendingProxy {
    proxy: Arc<Proxy>,
    listeners: Vec<(PendingListener, Option<Destination>)>,
    recorder: HostRecorder,
}

/// A proxy that is serving. Dropping it stops it too.
pub(super) struct RunningProxy {
    proxy: Arc<Proxy>,
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

/// Stores an attempt's hosts after those of the command's earlier attempts in the run.
struct HostRecorder {
    app_state: Arc<AppState>,
    lease: Lease,
    command: CommandId,
    earlier: HostLog,
    /// How much of this attempt is stored.
    stored: HostLog,
}

impl Execution<'_> {
    /// Points the job at a proxy, if the command gets one. One that has only a model does, so that a person can see
    /// what it tried to reach.
    pub(super) async fn plan_proxy(
        &self,
        command: &Command,
        job: &mut Job,
        mask: HostMask,
    ) -> StepResult<Option<PendingProxy>> {
        let registered = &command.registration.0;
        let (allowed, has_gateway) = (&registered.allowed_hosts, registered.model_provider.is_some());
        if registered.is_uncontained() || (allowed.is_empty() && !has_gateway) {
            return Ok(None);
        }
        let routes = LoopbackRoutes::new(allowed, has_gateway.then_some(GATEWAY_ADDRESS).as_slice());
        let forwarded = routes.forwarded.into_iter().filter(|(address, _)| *address != PROXY_ADDRESS);
        let mut listeners = Vec::new();
        for (address, leads_to) in
            forwarded.map(|(address, to)| (address, Some(to))).chain([(PROXY_ADDRESS, None)])
        {
            listeners.push((PendingListener::reserve(job, address).map_err(unopened)?, leads_to));
        }
        // They come first, so that a variable of the command's own replaces them.
        job.env.splice(..0, variables(&routes.no_proxy));

        let app_state = self.runner.app_state.clone();
        let (run, id) = (self.run.id.clone(), command.id.clone());
        let earlier = app_state.store.read(move |conn| Ok(run_hosts::of_command(conn, &run, &id)?)).await?;
        let networks = egress(self.catalog, self.run.team_id.as_ref());
        let proxy = Arc::new(Proxy::new(allowed.clone(), networks, mask, app_state.clock.clone()));
        let (lease, command) = (self.lease.clone(), command.id.clone());
        let recorder = HostRecorder { app_state, lease, command, earlier, stored: HostLog::default() };
        Ok(Some(PendingProxy { proxy, listeners, recorder }))
    }
}

/// Programs differ in which case they read, and Node's own `fetch` reads neither unless it is told to.
fn variables(no_proxy: &str) -> Vec<(String, String)> {
    let url = format!("http://{PROXY_ADDRESS}");
    let usual = [("HTTP_PROXY", url.as_str()), ("HTTPS_PROXY", url.as_str()), ("NO_PROXY", no_proxy)];
    let both_cases = |(name, value): (&str, &str)| {
        [name.to_owned(), name.to_lowercase()].map(|name| (name, value.to_owned()))
    };
    usual
        .into_iter()
        .flat_map(both_cases)
        .chain([("NODE_USE_ENV_PROXY".to_owned(), "1".to_owned())])
        .collect()
}

fn unopened(error: io::Error) -> String {
    format!("its proxy could not be started: {error}")
}

impl PendingProxy {
    pub(super) fn start(self, running: &mut RunningCommand) -> StepResult<RunningProxy> {
        let Self { proxy, listeners, mut recorder } = self;
        let mut entrances = Vec::new();
        for (pending, leads_to) in listeners {
            let is_optional = pending.address().is_ipv6();
            match pending.open(running) {
                Ok(listener) => entrances.push(Entrance { listener, leads_to }),
                Err(_) if is_optional => {}
                Err(error) => return Err(unopened(error).into()),
            }
        }
        let ((stop, stopped), served) = (oneshot::channel::<()>(), proxy.clone());
        let task = tokio::spawn(async move {
            let stopped = async move { stopped.await.unwrap_or_default() };
            let mut serving = tokio::spawn(proxy::serve(served.clone(), entrances, stopped));
            while tokio::time::timeout(STORE_EVERY, &mut serving).await.is_err() {
                recorder.store(served.log()).await;
            }
            recorder.store(served.log()).await;
        });
        Ok(RunningProxy { proxy, stop, task })
    }
}

impl RunningProxy {
    /// Ends its tunnels and stores what is left. Returns whether it refused a host.
    pub(super) async fn finish(self) -> bool {
        drop(self.stop);
        self.task.await.ok();
        self.proxy.log().has_refusals()
    }
}

impl HostRecorder {
    /// What could not be stored is stored the next time, with what has come since.
    async fn store(&mut self, attempt: HostLog) {
        if attempt == self.stored {
            return;
        }
        let whole = self.earlier.clone().followed_by(attempt.clone());
        let command = self.command.clone();
        let saved = write_under_lease(&self.app_state, &self.lease, move |conn, run| {
            run_hosts::save(conn, run, &command, whole)
        });
        match saved.await {
            Ok(()) => self.stored = attempt,
            Err(problem) => {
                tracing::warn!(run = %self.lease.run_id, %problem, "a command's hosts were not stored")
            }
        }
    }
}

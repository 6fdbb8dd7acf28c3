//! `sluicegate serve`.

use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use super::{ServerFlags, worker};
use crate::app::{App, Config, Storage};
use crate::domain::time::Clock;
use crate::manage::access;

/// How long a shutdown may take. It is less than the 30 seconds after which Kubernetes kills.
const STOP_LIMIT: Duration = Duration::from_secs(20);
const OPEN_FILES: u64 = 65_536;

pub(super) async fn serve(storage: Storage, flags: ServerFlags) -> anyhow::Result<()> {
    let listen = flags.listen.unwrap_or_else(|| "127.0.0.1:8080".to_owned());
    let stopped = stop_signal()?;
    allow_open_files();
    let config = Config { storage, listen, public_url: flags.public_url, clock: Clock::system() };
    let app = App::start_with(config, worker::driver(flags.temporal)?).await?;
    println!("Sluicegate is listening on http://{}", app.address);
    if let Some(link) = access::setup_link(&app.engine).await? {
        println!("There is no admin yet. This link creates one, and works once:\n\n  {link}\n");
    }
    stopped.await;
    // A call to a database that has gone silent cannot be cancelled, and the runtime would wait for it.
    std::thread::spawn(|| {
        std::thread::sleep(STOP_LIMIT);
        tracing::error!("stopping without waiting any longer for storage; nothing acknowledged is lost");
        std::process::exit(1);
    });
    app.stop().await;
    Ok(())
}

/// The usual soft limit of 1,024 would let waiting senders take the descriptors that storage and steps need.
pub(super) fn allow_open_files() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(OPEN_FILES).min(OPEN_FILES);
    if let Err(error) =
        setrlimit(Resource::Nofile, Rlimit { current: current.map(|now| now.max(wanted)), maximum })
    {
        tracing::warn!(%error, "the limit on open files could not be raised");
    }
}

/// Listens from the moment it is called, so that no signal is missed during start-up.
pub(super) fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

//! The server's side of starting a command in a sandbox: it starts bubblewrap around the launcher, tells the
//! launcher what to do, and takes its listeners.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::UnixStream;
use tokio::time::timeout;

use super::bubblewrap::SandboxLayout;
use super::channel::{self, Launch, Report};
use super::limits::{Allowance, Watch};
use super::{ProcessEvent, RunningCommand, StartError};
use crate::clients::prelude::*;

const START_TIMEOUT: Duration = Duration::from_secs(30);
/// This opens the binary that is running, even after the file was replaced or deleted.
const OWN_BINARY: &str = "/proc/self/exe";

static OTHER_BINARY: OnceLock<PathBuf> = OnceLock::new();

/// Names the `sluicegate` binary, in a process that runs a server and is not that binary itself.
pub fn use_launcher(binary: PathBuf) {
    OTHER_BINARY.get_or_init(|| binary);
}

/// Returns once the command has taken the launcher's place.
pub async fn start(
    layout: &SandboxLayout,
    launch: &Launch,
    allowance: Allowance,
    input: Vec<u8>,
) -> Result<RunningCommand, StartError> {
    let late = |_| StartError::Sandbox(format!("bwrap took over {} seconds", START_TIMEOUT.as_secs()));
    timeout(START_TIMEOUT, attempt(layout, launch, allowance, input)).await.map_err(late)?
}

async fn attempt(
    layout: &SandboxLayout,
    launch: &Launch,
    allowance: Allowance,
    input: Vec<u8>,
) -> Result<RunningCommand, StartError> {
    let path = OTHER_BINARY.get().map_or(Path::new(OWN_BINARY), PathBuf::as_path);
    let binary = File::open(path).map_err(|cause| StartError::Path { path: path.to_owned(), cause })?;
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    let request = layout.around_launcher(binary.into(), theirs.into())?;
    let mut running = RunningCommand::start(request, input).await.map_err(|error| {
        if error.kind() == io::ErrorKind::NotFound { StartError::NoBubblewrap } else { error.into() }
    })?;

    ours.set_nonblocking(true)?;
    let (mut said, mut descriptors) = (Vec::new(), Vec::new());
    // The channel breaks if bubblewrap fails, and then what bubblewrap printed tells more than this error.
    exchange(UnixStream::from_std(ours)?, launch, &mut said, &mut descriptors).await.ok();
    let (mut descriptors, mut listeners, mut is_running) = (descriptors.into_iter(), HashMap::new(), false);
    let (mut gauges, lost) = (Vec::new(), || io::Error::other("the server has too many open files"));
    for report in serde_json::Deserializer::from_slice(&said).into_iter::<Report>().map_while(Result::ok) {
        match report {
            Report::Listening(address) => {
                listeners.insert(address, std::net::TcpListener::from(descriptors.next().ok_or_else(lost)?));
            }
            Report::Gauge(gauge) => gauges.push((gauge, descriptors.next().ok_or_else(lost)?)),
            Report::Starting => is_running = true,
            Report::NoProgram => return Err(StartError::NoProgram(quote(&launch.program, None))),
            Report::NotStarted(cause) => return Err(io::Error::other(cause).into()),
            Report::Failed(cause) => return Err(StartError::Sandbox(cause)),
        }
    }
    if !is_running {
        return Err(StartError::Sandbox(complaint(running).await));
    }
    running.listeners = listeners;
    running.watch = Some(Watch::start(allowance, gauges, running.processes.kill_switch())?);
    Ok(running)
}

async fn exchange(
    mut launcher: UnixStream,
    launch: &Launch,
    said: &mut Vec<u8>,
    descriptors: &mut Vec<OwnedFd>,
) -> io::Result<()> {
    launcher.write_all(&serde_json::to_vec(launch)?).await?;
    launcher.shutdown().await?;
    while launcher.async_io(Interest::READABLE, || channel::receive(&launcher, said, descriptors)).await? > 0
    {
    }
    Ok(())
}

/// What a sandbox printed that ended before its command began.
async fn complaint(mut running: RunningCommand) -> String {
    let mut said = Vec::new();
    while let ProcessEvent::Stdout(bytes) | ProcessEvent::Stderr(bytes) = running.next().await {
        said.extend(bytes);
    }
    if said.is_empty() {
        "bwrap gave no reason".to_owned()
    } else {
        quote(&String::from_utf8_lossy(&said), None)
    }
}

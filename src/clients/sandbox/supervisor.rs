//! The life of a command's processes. Each command has a thread that starts it and waits for it, because the
//! signal that ends bubblewrap with its parent is sent when the starting *thread* ends.

use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use serde::Deserialize;
use tokio::sync::oneshot;

use super::limits::priority::{self, Priority};
use super::{channel, watchdog};

pub struct SpawnRequest {
    pub command: Command,
    pub handshake: Option<Handshake>,
    /// The launcher's end of its channel to the server.
    pub channel: Option<OwnedFd>,
    pub priority: Priority,
}

/// The pipes to bubblewrap, which reads its options from one and names the sandbox's first process on the other.
pub struct Handshake {
    pub options: Vec<u8>,
    pub to: PipeWriter,
    pub from: PipeReader,
}

pub struct SpawnedProcess {
    pub processes: ProcessGroups,
    pub stdin: OwnedFd,
    pub stdout: OwnedFd,
    pub stderr: OwnedFd,
    pub exit: oneshot::Receiver<Option<i32>>,
}

/// A command's process groups: its own and, in a sandbox, that of the first process, whose death ends all the
/// others. Dropping any copy kills them.
#[derive(Clone, Default)]
pub struct ProcessGroups(Arc<Mutex<Vec<Pid>>>);

impl ProcessGroups {
    fn add(&self, group: Pid) {
        let mut groups = self.0.lock();
        watchdog::watch(group);
        groups.push(group);
    }

    /// A way to kill them that, unlike a copy, does nothing when it is dropped.
    pub fn kill_switch(&self) -> KillSwitch {
        KillSwitch(Arc::downgrade(&self.0))
    }

    /// Each group is signalled once and forgotten, since its id may then be given to another.
    pub fn kill(&self) {
        for group in self.0.lock().drain(..) {
            kill_process_group(group, Signal::KILL).ok();
            watchdog::forget(group);
        }
    }
}

pub struct KillSwitch(Weak<Mutex<Vec<Pid>>>);

impl KillSwitch {
    pub fn kill(&self) {
        if let Some(groups) = self.0.upgrade() {
            ProcessGroups(groups).kill();
        }
    }
}

impl Drop for ProcessGroups {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Handshake {
    /// Returns `None` if bubblewrap failed before it made a process. Its exit then tells why.
    fn first_process(mut self) -> Option<Pid> {
        #[derive(Deserialize)]
        struct Info {
            #[serde(rename = "child-pid")]
            child: i32,
        }
        self.to.write_all(&self.options).ok()?;
        drop(self.to);
        // Read to the end: bubblewrap dies if the pipe closes while it writes.
        let info: Info = serde_json::from_reader(io::BufReader::new(self.from)).ok()?;
        Some(info.child).filter(|id| *id > 1).and_then(Pid::from_raw)
    }
}

/// A launcher's standard input: a socket that is already closed at the other end, in which the launcher's channel
/// and the command's real input are waiting.
fn launcher_input(channel: OwnedFd, input: PipeReader) -> io::Result<OwnedFd> {
    let (ours, theirs) = UnixStream::pair()?;
    channel::send(ours, &[0], &[channel.as_fd(), input.as_fd()])?;
    Ok(theirs.into())
}

pub async fn start(
    SpawnRequest { mut command, handshake, channel, priority }: SpawnRequest,
) -> io::Result<SpawnedProcess> {
    // Whatever started the server may have left it open files, which a command would inherit.
    close_fds::set_fds_cloexec_threadsafe(3, &[]);
    let ((child_in, stdin), (stdout, child_out), (stderr, child_err)) =
        (io::pipe()?, io::pipe()?, io::pipe()?);
    let child_in = match channel {
        Some(channel) => launcher_input(channel, child_in)?,
        None => child_in.into(),
    };
    command.stdin(child_in).stdout(child_out).stderr(child_err).process_group(0);
    let ((tell_started, started), (tell_exit, exit)) = (oneshot::channel(), oneshot::channel());
    let processes = ProcessGroups::default();
    let watched = processes.clone();
    std::thread::Builder::new().name("command".to_owned()).spawn(move || {
        let mut child = match watchdog::ensure_running().and_then(|()| command.spawn()) {
            Ok(child) => child,
            Err(error) => return tell_started.send(Err(error)).unwrap_or_default(),
        };
        if priority == Priority::Lowest {
            // bubblewrap starts nothing before the handshake, and its launcher lowers itself.
            if handshake.is_none() {
                priority::lower_group(&child);
            }
            priority::make_expendable(&child);
        }
        // It holds the child's ends of the pipes.
        drop(command);
        let id = Pid::from_child(&child);
        watched.add(id);
        if let Some(first) = handshake.and_then(Handshake::first_process) {
            watched.add(first);
        }
        if tell_started.send(Ok(())).is_ok() {
            // Left unreaped, the child keeps its group's id from being reused before the kill below.
            retry_on_intr(|| waitid(WaitId::Pid(id), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT)).ok();
        }
        watched.kill();
        tell_exit.send(child.wait().ok().and_then(|status| status.code())).ok();
    })?;
    started.await.map_err(io::Error::other)??;
    Ok(SpawnedProcess { processes, stdin: stdin.into(), stdout: stdout.into(), stderr: stderr.into(), exit })
}

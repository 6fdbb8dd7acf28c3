//! Runs a command, under bubblewrap or bare, and leaves no process behind.

mod bubblewrap;
mod channel;
pub(crate) mod directories;
pub mod launcher;
mod launching;
mod limits;
mod listener;
mod supervisor;
mod watchdog;

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::process::Command;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until, timeout};

pub use self::bubblewrap::WORKSPACE;
pub(super) use self::bubblewrap::{GIT_HISTORY, SYSTEM};
use self::channel::Launch;
pub use self::launching::use_launcher;
pub use self::limits::priority::Priority;
use self::limits::{Allowance, Watch};
pub use self::limits::{Breach, Confinement};
pub use self::listener::{GATEWAY_ADDRESS, PROXY_ADDRESS, PendingListener};
use self::supervisor::{ProcessGroups, SpawnRequest};
use super::prelude::*;
use crate::domain::commands::Mount;

/// The limit for each argument and each variable. Linux refuses 128 KB.
pub const MAX_VALUE_BYTES: usize = 120 * 1024;
pub(super) const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const CHUNK_BYTES: usize = 16 * 1024;
/// How long output is awaited after the exit. Only a process that left a bare command's group can use it up.
const LINGER: Duration = Duration::from_secs(2);
const KILL_TIMEOUT: Duration = Duration::from_secs(10);

/// A command to start. It has no `Debug`, because `env` holds secrets.
pub struct Job {
    pub argv: Vec<String>,
    /// Variables to add to `PATH`, `HOME` and `LANG`. Nothing is inherited from the server.
    pub env: Vec<(String, String)>,
    pub stdin: Vec<u8>,
    /// The working directory and `HOME`. A sandbox shows it at `/workspace`.
    pub directory: PathBuf,
    pub sandbox: Option<Sandbox>,
}

/// What a sandboxed command may reach.
#[derive(Debug, Clone, Default)]
pub struct Sandbox {
    pub mounts: Vec<Mount>,
    pub network: bool,
    /// Files and directories that no mount reveals. The job's own directory may lie in one; a mount may not.
    pub hidden: Vec<PathBuf>,
    /// The addresses inside at which the server answers. `PendingListener::reserve` adds them.
    pub listen: Vec<SocketAddr>,
    pub confinement: Confinement,
    /// The git objects that the repository in the job's directory reads. They are shown read-only.
    pub git_history: Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ProcessEvent {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    /// Comes after all output. Death by a signal is `None` for a bare command, and 128 plus the signal's number
    /// in a sandbox.
    Exited(Option<i32>),
}

/// Why a command did not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(
        "The sandbox needs bubblewrap, and bwrap is not on the server's PATH. Install the package bubblewrap. \
         A command without a modelProvider can also be marked unsandboxed."
    )]
    NoBubblewrap,
    #[error(
        "The sandbox could not be set up ({0}). Check the command's mounts and that the server's user may create \
         user namespaces, which containers and AppArmor often forbid. A command without a modelProvider can also be \
         marked unsandboxed."
    )]
    Sandbox(String),
    #[error(
        "The program `{0}` was not found or is not executable. Install it or give its full path; in a sandbox, \
         also mount its directory unless that is under /usr."
    )]
    NoProgram(String),
    #[error("The mount {} {why}. Correct the command's mounts.", path.display())]
    Mount { path: PathBuf, why: String },
    #[error("{} cannot be used: {cause}. Check that it exists and that the server's user may open it.", path.display())]
    Path { path: PathBuf, cause: io::Error },
    #[error(
        "The workspace already holds more than the command's disk limit of {0} MB. An admin can raise the command's \
         limits.diskMb, or delete files from the workspace."
    )]
    WorkspaceFull(u32),
    #[error("{0}. Correct the command.")]
    Invalid(String),
    #[error(
        "The command could not be started: {0}. Check the program and the server's limits on processes and files."
    )]
    System(#[from] io::Error),
}

/// A started command. Dropping it kills the command and everything it started.
pub struct RunningCommand {
    processes: ProcessGroups,
    feeder: JoinHandle<()>,
    stdout: Option<Receiver>,
    stderr: Option<Receiver>,
    exit: oneshot::Receiver<Option<i32>>,
    /// The exit code, and when to stop waiting for output.
    exited: Option<(Option<i32>, Instant)>,
    /// What the launcher opened inside the sandbox, until `PendingListener::open` takes it.
    listeners: HashMap<SocketAddr, TcpListener>,
    /// Holds a sandboxed command to its limits.
    watch: Option<Watch>,
}

pub async fn start(job: Job) -> Result<RunningCommand, StartError> {
    start_at(Priority::Lowest, job).await
}

/// A sandboxed command has the lowest priority in any case.
pub async fn start_at(priority: Priority, job: Job) -> Result<RunningCommand, StartError> {
    start_with(priority, job, Vec::new()).await
}

/// Also sets variables to bytes that need not be UTF-8. A sandbox takes only those that are.
pub async fn start_with(
    priority: Priority,
    job: Job,
    exact: Vec<(String, Vec<u8>)>,
) -> Result<RunningCommand, StartError> {
    let Job { argv, mut env, stdin, directory, sandbox } = job;
    let mut binary = Vec::new();
    for (name, bytes) in exact {
        check_value(format!("The variable {}", quote(&name, None)), &bytes)?;
        match String::from_utf8(bytes) {
            Ok(text) => env.push((name, text)),
            Err(error) if sandbox.is_none() => binary.push((name, OsString::from_vec(error.into_bytes()))),
            Err(_) => {
                return Err(StartError::Invalid(format!("The variable {} is not UTF-8", quote(&name, None))));
            }
        }
    }
    let Some((program, arguments)) = argv.split_first() else {
        return Err(StartError::Invalid("No program is named".to_owned()));
    };
    check(&argv, &env)?;
    let directory = directory.canonicalize().map_err(|cause| StartError::Path { path: directory, cause })?;
    let usual =
        [("PATH", PATH), ("LANG", "C.UTF-8")].map(|(name, value)| (name.to_owned(), value.to_owned()));
    let env: Vec<_> = usual.into_iter().chain(env).collect();
    let Some(sandbox) = sandbox else {
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(&directory)
            .env_clear()
            .env("HOME", &directory)
            .envs(env)
            .envs(binary);
        return RunningCommand::start(
            SpawnRequest { command, handshake: None, channel: None, priority },
            stdin,
        )
        .await
        .map_err(|error| match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied => {
                StartError::NoProgram(quote(program, None))
            }
            _ => error.into(),
        });
    };
    let allowance = Allowance::prepare(&sandbox.confinement, &directory).await?;
    let layout = bubblewrap::SandboxLayout::new(&sandbox, &directory, allowance.tmp())?;
    let inside = ["HOME", "PWD"].map(|name| (name.to_owned(), WORKSPACE.to_owned()));
    let launch = Launch {
        program: program.clone(),
        arguments: arguments.to_vec(),
        env: inside.into_iter().chain(env).collect(),
        listen: sandbox.listen,
        limits: sandbox.confinement.limits,
    };
    launching::start(&layout, &launch, allowance, stdin).await
}

/// Builds a sandbox around an empty directory, to see whether this machine can.
pub async fn test() -> Result<String, StartError> {
    let directory = tempfile::tempdir()?;
    let job = Job {
        argv: ["/bin/sh", "-c", ":"].map(str::to_owned).into(),
        env: Vec::new(),
        stdin: Vec::new(),
        directory: directory.path().to_owned(),
        sandbox: Some(Sandbox { listen: vec![PROXY_ADDRESS], ..Sandbox::default() }),
    };
    start(job).await?.kill().await;
    Ok("bubblewrap works: commands get their own files, processes and network.".to_owned())
}

fn check_value(what: String, bytes: &[u8]) -> Result<(), StartError> {
    match bytes {
        _ if bytes.contains(&0) => Err(StartError::Invalid(format!("{what} holds a NUL character"))),
        _ if bytes.len() > MAX_VALUE_BYTES => Err(StartError::Invalid(format!(
            "{what} is over {} KB; large values belong on stdin",
            MAX_VALUE_BYTES / 1024
        ))),
        _ => Ok(()),
    }
}

/// Names what Linux would refuse to pass to a program.
fn check(argv: &[String], env: &[(String, String)]) -> Result<(), StartError> {
    for (position, argument) in argv.iter().enumerate() {
        check_value(format!("Argument {position}"), argument.as_bytes())?;
    }
    for (name, value) in env {
        if name.is_empty() || name.len() > 1024 || name.contains(['=', '\0']) {
            return Err(StartError::Invalid(
                "A variable's name is empty, too long, or holds `=` or NUL".to_owned(),
            ));
        }
        check_value(format!("The variable {}", quote(name, None)), value.as_bytes())?;
    }
    Ok(())
}

impl RunningCommand {
    async fn start(launch: SpawnRequest, input: Vec<u8>) -> io::Result<Self> {
        let supervisor::SpawnedProcess { processes, stdin, stdout, stderr, exit } =
            supervisor::start(launch).await?;
        let (stdout, stderr) = (Receiver::from_owned_fd(stdout)?, Receiver::from_owned_fd(stderr)?);
        let mut stdin = Sender::from_owned_fd(stdin)?;
        // A command is free not to read its input.
        let feeder = tokio::spawn(async move { stdin.write_all(&input).await.unwrap_or_default() });
        Ok(Self {
            processes,
            feeder,
            stdout: Some(stdout),
            stderr: Some(stderr),
            exit,
            exited: None,
            listeners: HashMap::new(),
            watch: None,
        })
    }

    /// Cancel-safe. Once the command has ended, every call returns `Exited`.
    pub async fn next(&mut self) -> ProcessEvent {
        loop {
            let (out_open, err_open) = (self.stdout.is_some(), self.stderr.is_some());
            if let (Some((code, _)), false, false) = (self.exited, out_open, err_open) {
                if let Some(watch) = &mut self.watch {
                    watch.ended().await;
                }
                return ProcessEvent::Exited(code);
            }
            let output = async {
                tokio::select! {
                    bytes = read(&mut self.stdout), if out_open => bytes.map(ProcessEvent::Stdout),
                    bytes = read(&mut self.stderr), if err_open => bytes.map(ProcessEvent::Stderr),
                }
            };
            let deadline = self.exited.map_or_else(Instant::now, |(_, deadline)| deadline);
            tokio::select! {
                biased;
                code = &mut self.exit, if self.exited.is_none() => {
                    self.exited = Some((code.ok().flatten(), Instant::now() + LINGER));
                }
                event = output, if out_open || err_open => if let Some(event) = event {
                    return event;
                },
                () = sleep_until(deadline), if self.exited.is_some() => (self.stdout, self.stderr) = (None, None),
            }
        }
    }

    /// The limit that the command went over, if any. It is known once the command has exited.
    pub fn breach(&self) -> Option<Breach> {
        self.watch.as_ref()?.breach(self.exited?.0)
    }

    /// Kills the command and everything it started, and waits for them to end.
    pub async fn kill(mut self) {
        self.processes.kill();
        let ended = async { while !matches!(self.next().await, ProcessEvent::Exited(_)) {} };
        timeout(KILL_TIMEOUT, ended).await.ok();
    }
}

impl Drop for RunningCommand {
    fn drop(&mut self) {
        self.feeder.abort();
    }
}

/// At the end of the stream, closes it and returns nothing.
async fn read(stream: &mut Option<Receiver>) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(CHUNK_BYTES);
    if let Ok(1..) = stream.as_mut()?.read_buf(&mut bytes).await {
        return Some(bytes);
    }
    *stream = None;
    None
}

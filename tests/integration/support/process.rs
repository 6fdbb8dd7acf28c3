//! The real binary, for what only a separate process can show: flags, logs and `kill -9`.

use std::fs::File;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;

use rustix::process::{Pid, Signal, kill_process};
use sluicegate::domain::time::Clock;
use tempfile::NamedTempFile;

use super::{Cast, Database, Gate, eventually};

/// The binary that was built, or the one that `SLUICEGATE_TEST_SERVER` names.
pub fn binary() -> std::path::PathBuf {
    std::env::var_os("SLUICEGATE_TEST_SERVER").unwrap_or(env!("CARGO_BIN_EXE_sluicegate").into()).into()
}

/// The binary, pointed at this database and at nothing else the environment names.
pub fn command(database: &Database) -> Command {
    let mut command = Command::new(binary());
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("SLUICEGATE_"))
    {
        command.env_remove(name);
    }
    command.env("SLUICEGATE_DATA_DIR", database.directory()).env("SLUICEGATE_LISTEN", "127.0.0.1:0");
    command.envs(database.url().map(|url| ("SLUICEGATE_DATABASE_URL", url))).stdin(Stdio::null());
    command
}

/// A running `sluicegate serve` that logs everything.
pub struct Process {
    gate: Gate,
    pub running: Running,
    pub database: Arc<Database>,
}

/// A child process, killed when dropped.
pub struct Running {
    child: Child,
    output: NamedTempFile,
}

impl Running {
    pub fn spawn(command: &mut Command) -> Self {
        let output = NamedTempFile::new().unwrap();
        let sink = || File::options().append(true).open(output.path()).unwrap();
        Self { child: command.stdout(sink()).stderr(sink()).spawn().unwrap(), output }
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.output.path()).unwrap()).into_owned()
    }

    /// The rest of the first whole line of output that holds `lead`.
    pub fn printed_after(&mut self, lead: &str) -> String {
        eventually(lead, || {
            assert!(self.exit_status().is_none(), "the server exited: {}", self.output());
            Some(self.output().split_once(lead)?.1.split_once('\n')?.0.to_owned())
        })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    /// Waits for it to exit, and returns how it did and all it printed.
    #[track_caller]
    pub fn end(&mut self) -> (ExitStatus, String) {
        (eventually("the process to exit", || self.exit_status()), self.output())
    }

    /// SIGKILL.
    fn kill(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Process {
    pub fn start() -> Self {
        Self::on(Database::create())
    }

    pub fn on(database: Database) -> Self {
        Self::with(database.seed(), database, "trace")
    }

    /// For floods, where the log would be most of the work.
    pub fn quiet() -> Self {
        let database = Database::create();
        Self::with(database.seed(), database, "warn")
    }

    /// A server on a copy of this one's data, so with the same cast.
    pub fn counterpart_on(&self, copy: Database) -> Self {
        Self::with(self.cast.clone(), copy, "trace")
    }

    fn with(cast: Cast, database: Database, level: &str) -> Self {
        let (running, url) = Self::serve_logging(&database, level);
        Self { gate: Gate { url, cast, clock: Clock::system() }, running, database: Arc::new(database) }
    }

    /// Serves the database as it is, with no cast, and returns the server's URL.
    pub fn serve(database: &Database) -> (Running, String) {
        Self::serve_logging(database, "trace")
    }

    fn serve_logging(database: &Database, level: &str) -> (Running, String) {
        let mut running = Running::spawn(command(database).env("SLUICEGATE_LOG", level));
        let url = running.printed_after("Sluicegate is listening on ");
        (running, url)
    }

    pub fn kill(&mut self) {
        self.running.kill();
    }

    /// `kill -9`, then serves again on a new port.
    pub fn crash_and_restart(&mut self) {
        self.kill();
        (self.running, self.gate.url) = Self::serve(&self.database);
    }

    #[cfg(target_os = "linux")]
    pub fn peak_megabytes(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.running.id())).unwrap();
        status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<u64>().unwrap()
            / 1024
    }

    /// Whether it has taken every connection made to it and read all that they sent.
    #[cfg(target_os = "linux")]
    pub fn has_read_everything(&self) -> bool {
        let port = format!(":{:04X}", url::Url::parse(&self.url).unwrap().port().unwrap());
        let sockets = std::fs::read_to_string("/proc/net/tcp").unwrap();
        let mut sockets = sockets.lines().map(|line| Vec::from_iter(line.split_whitespace()));
        sockets.all(|fields| !fields[1].ends_with(&port) || fields[4].ends_with(":00000000"))
    }

    pub fn log(&self) -> String {
        self.running.output()
    }
}

impl std::ops::Deref for Process {
    type Target = Gate;

    fn deref(&self) -> &Gate {
        &self.gate
    }
}

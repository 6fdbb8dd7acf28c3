//! The real binary, for what only a separate process can show: flags, logs and `kill -9`.

use std::fs::File;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use sluicegate::domain::time::Clock;
use tempfile::NamedTempFile;

use super::cast::Cast;
use super::{Database, Gate, block_on, eventually};

/// The binary, pointed at this database and at nothing the environment names.
pub fn command(database: &Database) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sluicegate"));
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
    running: Running,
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
            assert!(self.child.try_wait().unwrap().is_none(), "the server exited: {}", self.output());
            Some(self.output().split_once(lead)?.1.split_once('\n')?.0.to_owned())
        })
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
        let (database, clock) = (Arc::new(Database::create()), Clock::system());
        let cast =
            Cast::seed(&block_on(database.storage().open(clock.clone(), String::new())).unwrap().instance);
        let (running, url) = Self::serve(&database);
        Self { gate: Gate { url, cast, clock }, running, database }
    }

    /// Serves the database as it is, with no cast, and returns the server's URL.
    pub fn serve(database: &Database) -> (Running, String) {
        let mut running = Running::spawn(command(database).env("SLUICEGATE_LOG", "trace"));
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
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.running.child.id())).unwrap();
        status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<u64>().unwrap()
            / 1024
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

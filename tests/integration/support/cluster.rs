//! A PostgreSQL server of one test's own, for tests that stop it.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::{Database, Place, free_address};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;

pub struct Cluster {
    directory: TempDir,
    port: u16,
}

/// Debian keeps the server's programs off the `PATH`.
fn program(name: &str) -> PathBuf {
    let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
    versions.map(|version| version.unwrap().path().join("bin").join(name)).max().unwrap_or(name.into())
}

impl Cluster {
    pub fn create() -> Self {
        let port = free_address().port();
        let cluster = Self { directory: TempDir::new().unwrap(), port };
        if rustix::process::geteuid().is_root() {
            std::os::unix::fs::chown(&cluster.directory, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        cluster.run(
            "initdb",
            &["--username=sluicegate", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"],
        );
        cluster.start();
        cluster
    }

    /// It must be dropped before the cluster is.
    pub fn database(&self) -> Database {
        Database::at(Place::Postgres(format!("postgres://sluicegate@127.0.0.1:{}/postgres", self.port)))
    }

    pub fn start(&self) {
        let options = format!("-p {} -c listen_addresses=127.0.0.1 -c unix_socket_directories=", self.port);
        self.run("pg_ctl", &["start", "--wait", "--log=log", "--options", &options]);
    }

    /// With no checkpoint and no word to its clients, so the next start has to recover.
    pub fn crash(&self) {
        self.run("pg_ctl", &["stop", "--wait", "--mode=immediate"]);
    }

    fn command(&self, name: &str) -> Command {
        let mut command = Command::new(program(name));
        command.current_dir(&self.directory).env("PGDATA", self.directory.path().join("data"));
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn run(&self, name: &str, arguments: &[&str]) {
        let output = self.command(name).args(arguments).output().expect("PostgreSQL should be installed");
        let log = || std::fs::read_to_string(self.directory.path().join("log")).unwrap_or_default();
        assert!(output.status.success(), "{name}: {}{}", String::from_utf8_lossy(&output.stderr), log());
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.command("pg_ctl").args(["stop", "--wait", "--mode=immediate"]).output().ok();
    }
}

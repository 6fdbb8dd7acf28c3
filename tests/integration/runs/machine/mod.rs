//! What a command may take of the machine, and what is left of it afterwards.
//!
//! Every amount here is small and every loop ends, so a limit that fails to hold harms nothing.

mod disk;
mod memory;
mod processes;
mod removal;

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use sluicegate::domain::time::Clock;

use super::*;

const NOBODY: u32 = 65_534;
/// Long enough for a busy machine to notice. Only a command that is not stopped waits for all of it.
const STAY: u32 = 40;

/// The real binary, run by an ordinary user even if root runs the tests. Root may read and delete anything.
struct OrdinaryServer {
    gate: Gate,
    _running: Running,
    database: Database,
}

impl OrdinaryServer {
    fn start() -> Self {
        Self::start_after(|_| {})
    }

    /// `prepare` is given the data directory.
    fn start_after(prepare: impl FnOnce(&Path)) -> Self {
        let database = Database::migrated();
        let cast = database.seed();
        prepare(database.directory());
        let usual = command(&database);
        // That user may be unable to reach the binary by its path.
        let binary = File::open(usual.get_program()).unwrap();
        let mut server = Command::new(format!("/proc/self/fd/{}", binary.as_raw_fd()));
        server.env_clear().env("PATH", "/usr/local/bin:/usr/bin:/bin").current_dir("/").stdin(Stdio::null());
        server.envs(usual.get_envs().filter_map(|(name, value)| Some((name, value?))));
        if rustix::process::geteuid().is_root() {
            hand_over(database.directory());
            server.uid(NOBODY).gid(NOBODY);
        }
        let mut running = Running::spawn(&mut server);
        let url = running.printed_after("Sluicegate is listening on ");
        Self { gate: Gate { url, cast, clock: Clock::system() }, _running: running, database }
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.database.directory().join(relative)
    }
}

impl std::ops::Deref for OrdinaryServer {
    type Target = Gate;

    fn deref(&self) -> &Gate {
        &self.gate
    }
}

fn hand_over(directory: &Path) {
    let status = Command::new("chown").args(["-hR", &format!("{NOBODY}:{NOBODY}")]).arg(directory).status();
    assert!(status.unwrap().success());
}

fn limited(gate: &Gate, limits: &Value, script: &str) -> Value {
    gate.script(script, json!({ "unsandboxed": false, "limits": limits }))
}

/// A shell script that runs a Python program.
fn python(program: &str) -> String {
    format!(
        "exec python3 -S - <<'END'\nimport ctypes, mmap, os, threading, time\nMB = 1 << 20\n{program}\nEND"
    )
}

/// The same, and then keeps what the program has taken.
fn python_staying(program: &str) -> String {
    python(&format!("{program}\ntime.sleep({STAY})"))
}

/// Runs the scripts side by side, and returns each with its finished run.
fn run_all<'a>(gate: &Gate, limits: &Value, scripts: &'a [String]) -> Vec<(&'a String, Value)> {
    let start = |script: &String| gate.start_steps(json!([limited(gate, limits, script)]), json!({}));
    let runs = Vec::from_iter(scripts.iter().map(start));
    scripts.iter().zip(runs.iter().map(|run| gate.finished(run))).collect()
}

#[track_caller]
fn assert_stopped(gate: &Gate, limits: &Value, scripts: &[String], why: &str) {
    for (script, run) in run_all(gate, limits, scripts) {
        let is_named = run["error"].as_str().is_some_and(|error| error.contains(why));
        assert!(
            run["status"] == "FAILED" && is_named,
            "{script}\n{}\n{}",
            run["error"],
            gate.run_log(&id(&run))
        );
    }
}

#[track_caller]
fn assert_allowed(gate: &Gate, limits: &Value, scripts: &[String]) {
    for (script, run) in run_all(gate, limits, scripts) {
        assert!(run["status"] == "SUCCESS", "{script}\n{}\n{}", run["error"], gate.run_log(&id(&run)));
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn each_limit_holds_for_the_user_who_runs_the_tests_and_is_not_tried_again() {
    let app = TestApp::start();
    let limits = json!({ "memoryMb": 16, "processes": 8, "diskMb": 2 });
    for (script, named) in [
        (
            python_staying("held = b'x' * 32 * MB"),
            "memory limit of 16 MB; an admin can raise its limits.memoryMb",
        ),
        (format!("for n in $(seq 20); do sleep {STAY} & done; wait"), "limit of 8 processes and threads"),
        ("head -c 9M /dev/zero >big".to_owned(), "disk limit of 2 MB"),
    ] {
        let members = json!({ "unsandboxed": false, "repeatable": true, "limits": limits });
        let step = with(
            app.script(&format!("echo try; exec 2>&-; {script}"), members),
            json!({ "retry": { "attempts": 3 } }),
        );

        let run = app.run_steps(json!([step]), json!({}));

        assert_ended(&run, "FAILED", named);
        assert_eq!(app.run_log(&id(&run)), "try\n");
    }
}

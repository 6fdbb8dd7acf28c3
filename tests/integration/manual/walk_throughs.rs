//! The first steps of a new user, pasted into a shell beside a server that has only just been built.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use sluicegate::domain::time::Clock;
use tempfile::TempDir;

use super::page::Mark;
use crate::support::*;

pub const README: Mark = Mark("README.md", "sluicegate send");
pub const GETTING_STARTED: Mark = Mark("docs/getting-started.md", "sluicegate send");

const USUAL_URL: &str = "http://127.0.0.1:8080";

/// A directory that holds the binary where Cargo leaves it, and the server that was started there.
struct Checkout {
    _server: Running,
    url: String,
    directory: TempDir,
}

/// A shell with nothing of this one's environment but the `PATH`.
fn shell(directory: &TempDir, script: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).current_dir(directory).env_clear().env("PATH", required_variable("PATH"));
    shell
}

impl Checkout {
    fn serving() -> Self {
        let directory = TempDir::new().unwrap();
        let built = directory.path().join("target/debug");
        fs::create_dir_all(&built).unwrap();
        symlink(env!("CARGO_BIN_EXE_sluicegate"), built.join("sluicegate")).unwrap();
        let mut server =
            Running::spawn(&mut shell(&directory, "exec target/debug/sluicegate --listen 127.0.0.1:0"));
        Self { url: server.printed_after("Sluicegate is listening on "), _server: server, directory }
    }

    /// Returns all that it printed.
    #[track_caller]
    fn paste(&self, script: &str) -> String {
        let (status, printed) = Running::spawn(&mut shell(&self.directory, script)).end();
        assert!(status.success(), "{script}\n{printed}");
        printed
    }

    #[track_caller]
    fn follow(&self, walk_through: Mark) {
        let script = walk_through.blocks().concat();
        assert!(script.contains(USUAL_URL), "the server's address must be written as {USUAL_URL}");
        let printed = self.paste(&script.replace(USUAL_URL, &self.url));
        assert!(printed.contains("STARTED"), "{printed}");
    }

    #[track_caller]
    fn finished_run(&self) -> Value {
        let token = self.paste(&format!(
            "exec 2>log; PATH=target/debug
             echo '{PASSWORD}' | sluicegate user add reader@example.com --admin --password-stdin >&2
             sluicegate token create reader@example.com"
        ));
        let runs = Request::new("GET", format!("{}/api/v1/runs", self.url));
        let runs = runs.header("authorization", format!("Bearer {}", token.trim()));
        eventually("the run to finish", || {
            Some(runs.send().is(200)["items"][0].clone()).filter(|run| !run["finishedAt"].is_null())
        })
    }
}

#[test]
fn the_readme_alone_leads_from_the_build_to_a_run_within_five_minutes() {
    let clock = Clock::system();
    let (built_at, checkout) = (clock.now(), Checkout::serving());

    checkout.follow(README);

    assert_eq!(checkout.finished_run()["status"], "SUCCESS");
    assert!(clock.now().since(built_at) < 5 * MINUTE);
}

#[test]
#[ignore = "needs curl and jq"]
fn getting_started_leads_to_a_run_through_the_api() {
    let checkout = Checkout::serving();

    checkout.follow(GETTING_STARTED);

    let run = checkout.finished_run();
    assert_eq!(run["status"], "SUCCESS");
    assert_mentions(&run["steps"][0]["output"]["text"], "main is red at ");
}

//! What a command may reach, which commands may be the coding agent, and what follows an interruption.

mod members;
#[cfg(target_os = "linux")]
pub mod restarting;
mod trust;

use crate::files::{Shell, assert_says};
use crate::pages::tab::{Page, Tab};
use crate::support::*;

const COMMANDS: &str = "/api/v1/commands";

fn try_register(gate: &Gate, name: &str, members: Value) -> Reply {
    let base = json!({ "name": name, "argv": ["true"], "teamIds": [gate.cast.team] });
    gate.admin().post(COMMANDS, with(base, members))
}

/// Returns the command's path in the API.
#[track_caller]
fn register(gate: &Gate, name: &str, members: Value) -> String {
    format!("{COMMANDS}/{}", id(&try_register(gate, name, members).is(201)))
}

fn page_of(command: &str) -> &str {
    command.trim_start_matches("/api/v1")
}

#[track_caller]
fn assert_refused(reply: &Reply, field: &str, why: &str) {
    let problem = reply.is(400);
    assert_eq!(problem["field"], field, "{problem}");
    assert_mentions(&problem["detail"], why);
}

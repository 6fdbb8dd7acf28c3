//! A run's checkout: the git that its commands get, its change on another server, and a change that was not published.

mod agent_git;
mod kept;
pub mod moving;

use super::*;

/// A step with this id that runs a shell script, which ends at its first failing command.
#[track_caller]
pub fn shell(gate: &Gate, id: &str, script: &str, members: Value) -> Value {
    with(gate.script(&format!("set -e\n{script}"), members), json!({ "id": id }))
}

pub fn checkout() -> Value {
    json!({ "id": "checkout", "kind": "git.checkout" })
}

fn publish() -> Value {
    json!({ "id": "publish", "kind": "git.publish", "title": "Mend the app" })
}

fn ask(id: &str) -> Value {
    json!({ "id": id, "kind": "approval" })
}

#[track_caller]
pub fn start_on(gate: &Gate, repository: &Endpoint, steps: Value) -> String {
    gate.start_run(&gate.doing(steps, json!({ "targetConnectionId": repository.id })), json!({}))
}

fn filled() -> Scene {
    let scene = Scene::set();
    scene.github.fill();
    scene
}

/// What the run's one commit does, as `git diff --name-status` lists it.
#[track_caller]
fn published(github: &FakeGithub, run: &Value) -> String {
    let branch = text(&run["workBranch"]);
    assert_eq!(
        github.git(&["log", "--format=%an: %s", &format!("main..{branch}")]),
        "Sluicegate: Mend the app"
    );
    github.git(&["diff", "--name-status", "main", branch])
}

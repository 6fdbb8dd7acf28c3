//! The `respond` step: what a caller gets, when it stops waiting, and the replies to Slack's commands.

mod defining;
mod responses;
mod slack;
pub mod waiting;

use crate::support::*;

fn respond(id: &str, members: Value) -> Value {
    with(json!({ "id": id, "kind": "respond" }), members)
}

/// The hook of a new automation with these steps.
fn hook_doing(gate: &Gate, steps: Value) -> Endpoint {
    gate.hook(&gate.doing(steps, json!({})))
}

fn keyed(hook: &Endpoint, key: &str) -> Request {
    hook.bearer("{}").header("idempotency-key", key)
}

/// The `result` of each of a run's steps that has one.
fn results(run: &Value) -> Vec<&str> {
    run["steps"].as_array().unwrap().iter().filter_map(|step| step["output"]["result"].as_str()).collect()
}

fn newest_run(gate: &Gate) -> Value {
    gate.finished(&id(&gate.runs()[0]))
}

//! From decision to done: steps, money, holding, loops, pause, and what goes out afterwards.

mod ai;
mod alerts;
mod approvals;
pub mod budget_waits;
mod built_ins;
mod callbacks;
mod commands;
mod control;
mod crashes;
pub mod each;
mod each_budgets;
mod failure_alerts;
mod going_on;
mod grants;
pub mod holding;
#[cfg(target_os = "linux")]
pub mod hosts;
mod kept_files;
mod kinds;
mod large_bodies;
mod limit_alerts;
mod limits;
mod loops;
#[cfg(target_os = "linux")]
mod machine;
mod messages;
pub mod money;
mod on_failure;
mod pause;
mod pause_order;
mod reasoning_models;
pub mod repeats;
mod resuming;
mod retries;
#[cfg(target_os = "linux")]
mod sandbox;
pub mod slots;
pub mod switched_off;
pub mod waiting_lines;
mod waking;

use crate::support::*;

pub fn note(id: &str, text: &str) -> Value {
    json!({ "id": id, "kind": "note", "text": text })
}

fn wait(seconds: u32) -> Value {
    json!({ "id": "wait", "kind": "control.wait", "seconds": seconds })
}

fn approval() -> Value {
    json!({ "id": "ask", "kind": "approval" })
}

fn slack_post(channel: &str, text: &str) -> Value {
    json!({ "id": "post", "kind": "slack.message", "channel": channel, "text": text })
}

/// Asserts how a run ended, and that its error says why.
#[track_caller]
fn assert_ended(run: &Value, status: &str, why: &str) {
    assert_eq!(run["status"], status, "{run}");
    assert_mentions(&run["error"], why);
}

#[track_caller]
fn assert_succeeded(run: &Value) {
    assert_eq!(run["status"], "SUCCESS", "{run}");
}

/// The answer to a request for a run, which may have started none.
fn ask_for_run(gate: &Gate, automation: &str) -> Reply {
    gate.lead().post(&format!("/api/v1/automations/{automation}/run"), json!({}))
}

/// Whether the queue would take any run now, with the default number of slots.
fn has_work_due(app: &TestApp) -> bool {
    use sluicegate::store::ledger::queue::{SlotLimits, any_claimable};
    let (now, slots) = (app.clock.now(), SlotLimits { overall: 3, each_automation: 2 });
    block_on(app.engine.app_state.store.read(move |conn| Ok(any_claimable(conn, slots, now)?))).unwrap()
}

//! Setting up a shipped coding agent, and testing it. `real_agents` runs the real programs.

mod page;
mod setting_up;
mod testing;

use crate::support::*;

pub const AGENT: &str = "/api/v1/agent";

/// A request that sets up Claude Code, with a provider that nothing is sent to.
fn draft(app: &TestApp) -> Value {
    json!({
        "kind": "claude", "path": "/opt/agents/bin/claude", "model": "large", "key": "sk-first-key",
        "price": { "input": 3, "output": 15, "cacheRead": 0.3 }, "maxCostUsd": 5, "teamIds": [app.cast.team],
    })
}

#[track_caller]
pub fn set_up(app: &TestApp, changes: Value) -> Value {
    app.admin().put(AGENT, with(draft(app), changes)).is(200)
}

/// Presses Test, and returns the finished run.
#[track_caller]
pub fn tested(app: &TestApp) -> Value {
    app.finished(&id(&app.admin().post("/api/v1/agent/test", json!({})).is(202)))
}

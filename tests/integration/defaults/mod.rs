//! The limits that nobody chose, and that they lose no work.

mod editor;
mod pull_requests;
mod stored;
mod values;
mod waiting;

use crate::support::*;

/// The cooldown, the daily cap, one at a time and `whenLimited`.
pub fn limits(automation: &Value) -> Value {
    json!(["cooldownMinutes", "maxRunsPerDay", "oneAtATime", "whenLimited"].map(|name| &automation[name]))
}

fn strict() -> Value {
    json!([30, 10, true, "queue"])
}

fn generous() -> Value {
    json!([0, 500, false, "queue"])
}

fn saved(app: &TestApp, automation: &str) -> Value {
    app.admin().get(&format!("/api/v1/automations/events/{automation}")).is(200)
}

/// An automation for all of an endpoint's events, with no limit given unless `members` has it.
#[track_caller]
fn on_events(app: &TestApp, endpoint: &Endpoint, members: Value) -> String {
    let filters = json!({ "endpointId": endpoint.id });
    app.automation(with(
        json!({ "teamId": app.cast.team, "source": "inbound.event", "filters": filters }),
        members,
    ))
}

/// A template whose one command is registered with a cost.
fn paid_template(app: &TestApp) -> String {
    app.template(json!({ "steps": [app.script("true", json!({ "maxCostUsd": 1 }))] }))
}

/// A template whose runs stay open until someone answers or cancels.
fn lasting_template(app: &TestApp) -> String {
    app.template(json!({ "steps": [{ "id": "ask", "kind": "approval" }] }))
}

/// The decision of a held call, once its run has started.
#[track_caller]
fn released(app: &TestApp, decision: &Value) -> Value {
    let ended =
        eventually("the wait to end", || Some(app.decision(decision)).filter(|now| now["outcome"] != "HELD"));
    assert_eq!(ended["outcome"], "STARTED", "{ended}");
    ended
}

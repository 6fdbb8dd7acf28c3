//! Why something did not fire, what would have, and having it fire after all.

mod backtest;
mod backtest_limits;
mod history;
mod large;
mod log;
mod observing;
mod once;
mod overview;
mod pages;
mod replay;
mod run_health;
mod search;
mod statuses;
mod why_not;

use crate::pages::tab::{Page, Tab};
use crate::support::*;

#[track_caller]
fn backtest(app: &TestApp, automation: &str, changes: Value) -> Value {
    app.lead().post(&format!("/api/v1/automations/{automation}/backtest"), changes).is(200)
}

fn replay(app: &TestApp, delivery: &Value) -> Reply {
    app.lead().post(&format!("/api/v1/deliveries/{}/replay", text(delivery)), json!({}))
}

/// A template whose runs stay open until someone answers or cancels.
fn lasting(app: &TestApp) -> String {
    app.template(json!({ "steps": [{ "id": "ask", "kind": "approval" }] }))
}

/// Oldest first.
fn outcomes(app: &TestApp) -> Vec<String> {
    app.decisions().iter().rev().map(|decision| text(&decision["outcome"]).to_owned()).collect()
}

fn on_main() -> Value {
    json!({ "filters": { "branchPatterns": ["main"] } })
}

fn all_of(comparison: Value) -> Value {
    json!({ "condition": { "and": [comparison] } })
}

/// Has Jira's webhook tell that PAY-1 moved to a status.
fn transition(app: &TestApp, status: &str) {
    let body = json!({
        "webhookEvent": "jira:issue_updated",
        "issue": { "key": "PAY-1", "fields": { "summary": "Plan the takeover" } },
        "changelog": { "id": "1", "items": [{ "field": "status", "toString": status }] },
    });
    let webhook = app.endpoint("/api/v1/integrations/jira/webhook", json!({}));
    webhook.hmac("x-hub-signature", "sha256=", body.to_string()).send().is(202);
}

//! What each git host's deliveries start, and what the App's deliveries do to its repositories.

mod gitea;
mod gitlab;
mod gitlab_events;
mod installations;

use crate::support::fixtures::commit;
use crate::support::*;

/// The first reason in the trace of the newest delivery.
fn logged_reason(app: &TestApp) -> Value {
    app.last_delivery()["trace"][0]["reason"].take()
}

/// The decision that a delivery led to, once the host has answered for it.
#[track_caller]
fn decided(app: &TestApp, reply: &Reply) -> Value {
    let id = reply.is(202)["decisionId"].clone();
    eventually("the host's answer", || {
        Some(app.decision(&id)).filter(|decision| decision["outcome"] != "HELD")
    })
}

/// What the tester says of a sample.
#[track_caller]
fn tried(app: &TestApp, automation: &str, sample: Value) -> Value {
    let path = format!("/api/v1/automations/{automation}/test");
    app.lead().post(&path, json!({ "sample": sample })).is(200)["items"][0].take()
}

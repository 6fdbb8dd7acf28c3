//! `batchSeconds`: one run for many events.

mod changing;
mod guards;
mod pages;
mod reading;
mod replicas;
mod saving;
mod windows;

use std::time::Duration;

use crate::runs::note;
use crate::support::*;

/// An automation that gathers an endpoint's events for an hour. Each run notes the ids of its batch.
struct Digest {
    endpoint: Endpoint,
    automation: String,
}

fn listing_ids() -> Value {
    note("ids", r#"{{batch.*.payload.id | join: " "}}"#)
}

impl Digest {
    fn new(app: &TestApp, members: Value) -> Self {
        Self::at(app, json!({}), json!([listing_ids()]), members)
    }

    fn at(app: &TestApp, endpoint: Value, steps: Value, members: Value) -> Self {
        let endpoint = app.event_endpoint(with(json!({ "idPointer": "/id", "ratePerMinute": 0 }), endpoint));
        let base = json!({
            "teamId": app.cast.team,
            "source": "inbound.event",
            "filters": { "endpointId": endpoint.id },
            "templateId": app.template(json!({ "steps": steps })),
            "batchSeconds": 3600,
        });
        Self { automation: app.automation(with(base, members)), endpoint }
    }

    /// The type is the scope.
    fn event(&self, id: &str, members: Value) -> Request {
        self.endpoint.autoswe(with(json!({ "type": "ticket", "id": id }), members).to_string())
    }

    /// Sends an event for each word, and returns their decisions.
    #[track_caller]
    fn gather(&self, app: &TestApp, ids: &str) -> Vec<Value> {
        let send = |id| {
            let answer = self.event(id, json!({})).to(app).send().is(202);
            assert_eq!(answer["outcome"], "HELD", "{answer}");
            answer["decisionId"].clone()
        };
        ids.split(' ').map(send).collect()
    }

    fn path(&self, rest: &str) -> String {
        format!("/api/v1/automations/{}/{rest}", self.automation)
    }
}

/// Moves the clock, and returns what the first step of each run has noted, oldest first.
fn after(app: &TestApp, span: Duration) -> Vec<String> {
    block_on(app.engine.release_held()).unwrap();
    app.advance(span);
    block_on(app.engine.release_held()).unwrap();
    let noted =
        |run: &Value| app.run(&id(run))["steps"][0]["output"]["text"].as_str().unwrap_or_default().to_owned();
    app.settle().iter().rev().map(noted).collect()
}

fn by_now(app: &TestApp) -> Vec<String> {
    after(app, Duration::ZERO)
}

/// Oldest first.
fn outcomes(app: &TestApp) -> Vec<String> {
    app.decisions().iter().rev().map(|decision| text(&decision["outcome"]).to_owned()).collect()
}

/// Newest first.
fn holds(app: &TestApp) -> Value {
    json!(app.lead().items("/api/v1/holds"))
}

fn act_on(app: &TestApp, decision: &Value, verb: &str) -> Reply {
    app.lead().post(&format!("/api/v1/decisions/{}/{verb}", text(decision)), json!({}))
}

const NONE: [&str; 0] = [];

//! Jira, against a fake of each edition: its steps, its webhook and its polled filters.

mod filters;
mod stalls;
mod status_comment;
mod steps;
mod ticket_to_merge;
mod webhook;

use std::time::Duration;

use sluicegate::domain::jira::Edition;

use crate::support::jira_api::{FakeJira, Mishap};
use crate::support::*;

const PROJECTS: &str = "workflow.jiraPollProjectKeys";
const POLLING: &str = "workflow.jiraPollAutomationsEnabled";
const NEW_ISSUE: &str = "jira.filter.new_issue";
const STATUS_CHANGE: &str = "jira.filter.status_changed";
const INTERVAL: Duration = Duration::from_mins(5);

/// A server that may poll a Jira for a repository.
struct Watch {
    app: TestApp,
    jira: FakeJira,
    repository: Endpoint,
}

impl Watch {
    fn prepare(edition: Edition) -> Self {
        let app = TestApp::start();
        app.set(POLLING, json!(true));
        Self { jira: app.jira(edition), repository: app.repository(), app }
    }

    fn try_add(&self, source: &str, members: Value) -> Reply {
        let base = json!({ "connectionId": self.repository.id, "source": source, "filters": { "jql": "labels = agent" } });
        self.app.try_automation(with(base, members))
    }

    /// Returns after its first poll.
    #[track_caller]
    fn add(&self, source: &str, members: Value) -> String {
        let automation = id(&self.try_add(source, members).is(201));
        self.app.polled();
        automation
    }

    fn view(&self, automation: &str) -> Value {
        self.app.partner().get(&format!("/api/v1/automations/events/{automation}")).is(200)
    }

    fn stall(&self, automation: &str) -> Value {
        self.view(automation)["polls"][0].get("stall").unwrap().clone()
    }

    /// The issue of each decision, oldest first.
    fn decided(&self) -> Vec<String> {
        self.app.decisions().iter().rev().map(|decision| text(&decision["facts"]["key"]).to_owned()).collect()
    }
}

fn move_step(issue: &str, status: &str) -> Value {
    json!({ "id": "move", "kind": "jira.transition", "issue": issue, "status": status })
}

/// A template whose runs stay open until they are cancelled.
fn lasting_template(app: &TestApp) -> String {
    app.template(json!({ "steps": [{ "id": "wait", "kind": "control.wait", "seconds": 604_800 }] }))
}

fn retry(app: &TestApp, decision: &Value) -> Reply {
    let (automation, decision) = (text(&decision["automationId"]), id(decision));
    app.lead().post(&format!("/api/v1/automations/events/{automation}/fires/{decision}/retry"), json!({}))
}

fn set_up_webhook(app: &TestApp) -> Endpoint {
    app.endpoint("/api/v1/integrations/jira/webhook", json!({}))
}

fn transition_of(key: &str, status: &str) -> Value {
    let change = json!({ "field": "status", "fieldtype": "jira", "fromString": "To Do", "toString": status });
    let fields =
        json!({ "summary": "Checkout is slow", "description": "Paying » takes ages.", "labels": ["agent"] });
    json!({
        "webhookEvent": "jira:issue_updated",
        "user": { "displayName": "Reporter" },
        "issue": { "key": key, "fields": fields },
        "changelog": { "id": rand::random::<u32>().to_string(), "items": [{ "field": "resolution" }, change] },
    })
}

fn deliver(webhook: &Endpoint, body: &Value) -> Reply {
    let request = webhook.hmac("x-hub-signature", "sha256=", body.to_string());
    request.header("x-atlassian-webhook-identifier", rand::random::<u64>()).send()
}

fn try_on_transition(app: &TestApp, repository: &Endpoint, filters: Value, members: Value) -> Reply {
    let base =
        json!({ "connectionId": repository.id, "source": "jira.issue.transitioned", "filters": filters });
    app.try_automation(with(base, members))
}

#[track_caller]
fn on_transition(app: &TestApp, repository: &Endpoint, status: &str, members: Value) -> String {
    id(&try_on_transition(app, repository, json!({ "status": status }), members).is(201))
}

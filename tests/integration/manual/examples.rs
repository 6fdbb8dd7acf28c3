//! The manual's bodies, each sent to a server of its own in the way that its page describes.

use sluicegate::domain::jira::Edition;

use super::page::Mark;
use crate::support::github::FakeGithub;
use crate::support::mail_api::MailApi;
use crate::support::*;

type Trial = fn(&TestApp, &str);

pub const POSTED: &[(Mark, Trial)] = &[
    (Mark("docs/agents.md", "PUT /api/v1/agent"), request),
    (Mark("docs/agents.md", "PATCH /api/v1/commands"), conversion),
    (Mark("docs/alerts.md", r#""callback""#), callback),
    (Mark("docs/automations.md", "POST /api/v1/automations"), request),
    (Mark("docs/backtests.md", "POST /api/v1/automations"), request),
    (Mark("docs/change-senders.md", r#""actorId""#), change),
    (Mark("docs/commands.md", "POST /api/v1/commands"), request),
    (Mark("docs/conditions.md", r#""and""#), condition),
    (Mark("docs/data-changes.md", r#""source""#), listener),
    (Mark("docs/data-changes.md", r#""rules""#), rules),
    (Mark("docs/data-changes.md", r#""operationType""#), change),
    (Mark("docs/each.md", "control.each"), template),
    (Mark("docs/git-hosts.md", r#""repositories""#), import),
    (Mark("docs/holding.md", r#""source""#), automation_members),
    (Mark("docs/jira.md", r#""source""#), jira_automation),
    (Mark("docs/mail.md", "has:attachment"), mail_query),
    (Mark("docs/money.md", "PUT /api/v1/settings"), request),
    (Mark("docs/responding.md", r#""steps""#), template),
    (Mark("docs/schedules.md", "POST /api/v1/scheduled-work-requests"), request),
    (Mark("docs/steps.md", r#""arguments""#), tool),
    (Mark("docs/steps.md", "control.repeat"), template),
    (Mark("docs/templates.md", r#""steps""#), template),
    (Mark("docs/temporal.md", r#""taskQueue""#), temporal_step),
];

#[test]
fn the_product_takes_every_example() {
    for (mark, trial) in POSTED {
        for example in mark.blocks() {
            println!("{}:\n{example}", mark.0);
            let app = TestApp::start();
            trial(&app, &example.replace("team_…", &app.cast.team).replace("tpl_…", RECORD_EVENT));
        }
    }
}

#[track_caller]
fn parsed(example: &str) -> Value {
    serde_json::from_str(example).unwrap()
}

/// A method and a path on the first line, then the body. `{id}` is an automation for CI failures.
fn request(app: &TestApp, example: &str) {
    let (line, body) = example.split_once('\n').unwrap();
    let (method, path) = line.split_once(' ').unwrap();
    let path = path.replace("{id}", &app.on_failure(&app.repository(), json!({})));
    let reply = app.admin().request(method, &path, parsed(body)).send();
    assert!(matches!(reply.status, 200 | 201), "{}", reply.text);
}

fn conversion(app: &TestApp, example: &str) {
    let old = json!({
        "name": "claude", "argv": ["/opt/agents/run-claude"], "network": true,
        "secrets": { "ANTHROPIC_API_KEY": "a-key" }, "maxCostUsd": 5, "costPointer": "/total_cost_usd",
    });
    request(app, &example.replace("{id}", &id(&app.admin().post("/api/v1/commands", old).is(201))));
}

fn callback(app: &TestApp, example: &str) {
    let desk = app.recorder();
    let endpoint = json!({ "name": "Desk", "url": desk.url, "acceptTemplateWebhookLaunches": true });
    app.lead().post(&format!("/api/v1/teams/{}/callback-endpoints", app.cast.team), endpoint).is(201);
    let body = example.replace("https://desk.example.com", &desk.url);
    app.webhook(&app.template(json!({}))).unsigned(body).send().is(202);
    assert_eq!(desk.await_calls(1)[0].body["context"], parsed(example)["callback"]["context"]);
}

fn change(app: &TestApp, example: &str) {
    app.event_endpoint(json!({ "preset": "documents" })).emit(parsed(example)).is(202);
}

fn condition(app: &TestApp, example: &str) {
    app.on_event(&app.event_endpoint(json!({})), json!({}), json!({ "condition": parsed(example) }));
}

fn listener(app: &TestApp, example: &str) {
    let endpoint = app.event_endpoint(json!({ "format": "changes" }));
    app.lead().post("/api/v1/automations/events", parsed(&example.replace("ep_…", &endpoint.id))).is(201);
}

fn rules(app: &TestApp, example: &str) {
    let endpoint = app.event_endpoint(json!({ "format": "changes" }));
    app.lead().patch(&format!("/api/v1/endpoints/{}", endpoint.id), parsed(example)).is(200);
}

fn import(app: &TestApp, example: &str) {
    let github = FakeGithub::start();
    github.state().repositories.insert(4343, "example/api".to_owned());
    let path = format!("/api/v1/git-hosts/{}/import", github.connect(app));
    let reply = app.admin().post(&path, parsed(example));
    assert_eq!(app.admin().items("/api/v1/connections").len(), 2, "{}", reply.text);
}

fn automation_members(app: &TestApp, example: &str) {
    app.automation(with(json!({ "connectionId": app.repository().id }), parsed(example)));
}

fn jira_automation(app: &TestApp, example: &str) {
    app.set("workflow.jiraPollAutomationsEnabled", json!(true));
    let _jira = app.jira(Edition::Cloud);
    let body = parsed(&example.replace("con_…", &app.repository().id));
    app.lead().post("/api/v1/automations/events", body).is(201);
    app.polled();
}

/// Gmail would take any query, so this asks of Outlook.
fn mail_query(app: &TestApp, example: &str) {
    let outlook = MailApi::start("outlook", &app.clock);
    let mailbox = with(outlook.account(), json!({ "name": "Inbox", "teamIds": [app.cast.team] }));
    let mailbox = id(&app.admin().post("/api/v1/mailboxes", mailbox).is(201));
    let filters = json!({ "mailboxId": mailbox, "query": example });
    app.automation(
        json!({ "teamId": app.cast.team, "source": "mail.received", "filters": filters, "enabled": false }),
    );
}

fn tool(app: &TestApp, example: &str) {
    let step = json!({ "id": "look", "kind": "ai", "instructions": "Look.", "tools": [parsed(example)] });
    app.template(json!({ "steps": [step] }));
}

fn template(app: &TestApp, example: &str) {
    app.admin().post("/api/v1/workflow-templates", parsed(example)).is(201);
}

fn temporal_step(app: &TestApp, example: &str) {
    app.set("grants.temporalTaskQueues", json!(["shop"]));
    app.template(json!({ "steps": [parsed(example)] }));
}

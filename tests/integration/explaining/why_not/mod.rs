//! Each cause of not firing, and Why not? naming it first.

mod after;
mod before;
mod mending;
mod mixed;
mod model;
mod named;

use sluicegate::domain::jira::Edition;

use super::*;

/// What is wrong, the cause that must be named, words of the finding, words of the fix, and how to bring it about.
type Row = (&'static str, &'static str, &'static str, &'static str, fn(&mut TestApp) -> String);

/// An automation for CI failures, after these failures of a branch and a commit.
fn ci(app: &TestApp, members: Value, failures: &[(&str, &str)]) -> String {
    let repository = app.repository();
    let automation = app.on_failure(&repository, members);
    for (run, (branch, commit)) in failures.iter().enumerate() {
        repository.fail(run as u64 + 1, branch, commit).is(202);
    }
    automation
}

/// An automation for an endpoint's events, after `send`.
fn events(
    app: &TestApp,
    endpoint: Value,
    filters: Value,
    members: Value,
    send: impl Fn(&Endpoint),
) -> String {
    let endpoint = app.event_endpoint(endpoint);
    let automation = app.on_event(&endpoint, filters, members);
    send(&endpoint);
    automation
}

fn at_the_door(app: &TestApp, endpoint: Value, send: impl Fn(&Endpoint)) -> String {
    events(app, endpoint, json!({}), json!({}), send)
}

fn missed_by(app: &TestApp, filters: Value, members: Value) -> String {
    events(app, json!({}), filters, members, |endpoint| drop(endpoint.emit(order(1)).is(202)))
}

fn order(number: u32) -> Value {
    json!({ "type": "order.paid", "id": number, "total": "12", "country": "DE" })
}

fn on_repository_event(app: &TestApp, filters: Value, event: &str, body: Value) -> String {
    let repository = app.repository();
    let automation = app
        .automation(json!({ "connectionId": repository.id, "source": "github.event", "filters": filters }));
    repository.github(event, body.to_string()).send().is(202);
    automation
}

fn of_trigger(trigger: &Endpoint) -> String {
    text(&trigger.view["automationId"]).to_owned()
}

/// The answer of the API. `query` is empty, or begins with `?`.
fn why_not(app: &TestApp, automation: &str, query: &str) -> Value {
    app.lead().get(&format!("/api/v1/automations/{automation}/why-not{query}")).is(200)
}

/// Each group's cause and count.
fn groups(answer: &Value) -> Value {
    answer["groups"].as_array().unwrap().iter().map(|group| json!([group["cause"], group["count"]])).collect()
}

/// Carries out the action of a check or a group, and gives what became of each event.
#[track_caller]
fn act(app: &TestApp, offered: &Value) -> Value {
    let action = &offered["action"];
    app.lead().post(text(&action["path"]), json!({ "events": action["events"] })).is(200)["items"].take()
}

/// An Alertmanager alert. Those of one `source` share a cooldown, and a new `episode` is a new event.
fn alert(source: u8, episode: u8, severity: &str) -> Value {
    json!({
        "status": "firing",
        "fingerprint": format!("f{source}"),
        "startsAt": format!("2026-03-10T0{episode}:00:00Z"),
        "labels": { "alertname": format!("Disk{source}.{episode}"), "severity": severity },
    })
}

fn notify(endpoint: &Endpoint, alerts: &[Value]) {
    endpoint.bearer(json!({ "alerts": alerts }).to_string()).send().is(202);
}

fn firing(endpoint: &Endpoint, severities: &[&str]) -> Value {
    let severity = json!({ "pointer": "/labels/severity", "op": "in", "value": severities });
    json!({ "endpointId": endpoint.id, "eventTypes": ["firing"], "match": [severity] })
}

/// An Alertmanager endpoint, and an automation for its critical alerts that drops what its cooldown stops.
fn on_critical_alerts(app: &TestApp, members: Value) -> (Endpoint, String) {
    let endpoint = app.event_endpoint(json!({ "preset": "alertmanager" }));
    let limits = json!({ "cooldownMinutes": 30, "whenLimited": "drop", "disableAfterFailures": null });
    let automation = app.on_event(&endpoint, firing(&endpoint, &["critical"]), with(limits, members));
    (endpoint, automation)
}

fn paid_step(app: &TestApp) -> String {
    app.template(json!({ "steps": [app.script("true", json!({ "maxCostUsd": 2 }))] }))
}

#[test]
fn each_cause_is_named_first_with_its_fix() {
    let mut faults = Vec::new();
    for (what, cause, finding, fix, bring_about) in
        [before::SET_UP, before::ARRIVAL, after::SELECTION, after::GUARDS].concat()
    {
        let mut app = TestApp::start();
        let automation = bring_about(&mut app);

        let first = app.lead().items(&format!("/api/v1/automations/{automation}/why-not")).remove(0);
        let says = |member: &str, words| first[member].as_str().is_some_and(|text| text.contains(words));
        if first["cause"] != cause || !says("finding", finding) || !says("fix", fix) {
            faults.push(format!("{what}: {first}"));
            continue;
        }
        let tab = Tab::of(&app, "lead@example.com");
        let page = tab.open(&format!("/admin/automations/{automation}/why-not"));
        assert_eq!(page.attributes("#answer", "data-cause"), [cause], "{what}");
        assert!(page.text("#answer").contains(fix), "{what}");
        for link in
            [&first["fixAt"]["path"], &first["evidence"]["path"]].into_iter().filter_map(Value::as_str)
        {
            assert_eq!(tab.get(link).status, 200, "{what}: {link}");
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn nothing_is_in_the_way_once_a_later_call_has_started_a_run() {
    let app = TestApp::start();
    let repository = app.repository();
    let automation = app.on_failure(&repository, json!({}));
    repository.with_secret("another").fail(1, "main", "a").is(401);
    repository.fail(1, "main", "a").is(202);
    repository.github("push", fixtures::push("main", "b").to_string()).send().is(202);
    app.settle();

    let checks = app.member().items(&format!("/api/v1/automations/{automation}/why-not"));

    assert!(checks.iter().all(|check| check["status"] == "OK"), "{checks:?}");
    assert_mentions(&checks[checks.len() - 1]["finding"], "succeeded");
}

#[test]
fn a_refusal_stored_without_its_cause_shows_its_sentence_and_no_advice() {
    let app = TestApp::start();
    let automation =
        at_the_door(&app, json!({}), |endpoint| drop(endpoint.skewed(-600).emit(order(1)).is(401)));
    block_on(app.engine.store_refusals()).unwrap();
    eventually("the refusal to be stored", || (app.database.rows("refusals") == 1).then_some(()));
    app.database.execute("UPDATE refusals SET cause = NULL");

    let first = app.lead().items(&format!("/api/v1/automations/{automation}/why-not")).remove(0);

    assert_mentions(&first["finding"], "is stale");
    assert_eq!((&first["cause"], &first["fix"]), (&json!("TURNED_AWAY"), &Value::Null));
    let page = Tab::of(&app, "lead@example.com").open(&format!("/admin/automations/{automation}/why-not"));
    assert!(page.text("#answer").contains("is stale"));
}

#[test]
fn saving_says_what_already_stands_in_the_way() {
    let app = TestApp::start();
    let repository = app.repository();
    app.on_failure(&repository, json!({ "name": "Older" }));
    let tab = Tab::of(&app, "lead@example.com");
    let form = tab.open(&format!("/admin/automations/new?connectionId={}", repository.id)).form_in("#editor");
    let form = form.set("name", "Newer").set("templateId", RECORD_EVENT).set("optionsOf", RECORD_EVENT);

    let saved = tab.submit(&form.set("do", "save"));

    let page = tab.open(crate::pages::tab::destination(&saved));
    assert!(page.text(".notice").contains("the older automation Older takes every event"));
    assert!(page.text("#why-not").contains("Narrow the older one's filters"));
}

#[test]
fn other_kinds_of_event_and_a_later_miss_do_not_hide_what_stopped_the_last_match() {
    let app = TestApp::start();
    let repository = app.repository();
    let filters = json!({ "events": ["push"], "branchPatterns": ["main"] });
    let members = json!({ "connectionId": repository.id, "source": "github.event", "filters": filters, "maxRunsPerDay": 1, "whenLimited": "drop" });
    let path = format!("/api/v1/automations/{}/why-not", app.automation(members));
    let push =
        |branch, commit| repository.github("push", fixtures::push(branch, commit).to_string()).send().is(202);
    let causes = || column(&app.member().items(&path)[..2].into(), "cause");
    push("main", "a");
    push("main", "b");

    repository.fail(1, "main", "b").is(202);
    assert_eq!(causes(), json!(["SUPPRESSED_DAILY_CAP", null]));
    push("topic", "c");
    assert_eq!(causes(), json!(["FILTERED", "SUPPRESSED_DAILY_CAP"]));
}

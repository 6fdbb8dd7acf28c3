//! Saving says so if older automations take all of an automation's events, and only then.

use sluicegate::domain::jira::Edition;

use super::is;
use crate::files::Shell;
use crate::pages::tab::{Tab, destination};
use crate::support::*;

const WARNING: &str = "It is always shadowed";

/// Makes the automations in order, removes them again, and says whether the last was warned.
fn is_warned(app: &Gate, base: &Value, automations: &[Value]) -> bool {
    let made = Vec::from_iter(
        automations.iter().map(|one| app.try_automation(with(base.clone(), one.clone())).is(201)),
    );
    for automation in &made {
        app.lead().delete(&format!("/api/v1/automations/events/{}", id(automation))).is(204);
    }
    made.last().unwrap()["warnings"].to_string().contains(WARNING)
}

fn on(branches: &str) -> Value {
    json!({ "filters": { "branchPatterns": Vec::from_iter(branches.split(' ')) } })
}

#[test]
fn branches_count_only_if_none_is_left() {
    let app = TestApp::start();
    let repository = app.repository();
    let base = json!({ "connectionId": repository.id, "source": "github.workflow_run.failed" });
    let warned = |lists: &str| is_warned(&app, &base, &Vec::from_iter(lists.split(" then ").map(on)));
    for (lists, expected) in [
        ("** then $default", true),
        ("main then develop then {main,develop}", true),
        ("release/* then release/[0-9]*", true),
        ("** !wip/* then release/**", true),
        ("main then main develop", false),
        ("* then **", false),
        ("release/[0-9]* then release/*", false),
        ("** !release/old then release/*", false),
        ("** !$default then main", false),
        ("$default then main", false),
    ] {
        assert_eq!(warned(lists), expected, "{lists}");
    }
    repository.fail(1, "main", "a").is(202);
    assert!(warned("$default then main"));
}

#[test]
fn an_older_one_that_asks_for_more_or_does_not_act_leaves_something() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({}));
    let base = json!({ "teamId": app.cast.team, "source": "inbound.event", "filters": { "endpointId": endpoint.id } });
    let filtered = |filters: Value| json!({ "filters": with(base["filters"].clone(), filters) });
    let (usd, live, any) = (is("payload.currency", "usd"), is("payload.live", true), json!({}));
    let in_usd = filtered(json!({ "match": [{ "pointer": "/currency", "op": "is", "value": "usd" }] }));
    for (older, newer, expected) in [
        (any.clone(), filtered(json!({ "eventTypes": ["invoice.*"] })), true),
        (in_usd.clone(), json!({ "condition": { "and": [usd, live] } }), true),
        (in_usd.clone(), json!({ "condition": { "or": [usd, live] } }), false),
        (json!({ "condition": { "path": "payload.note", "op": "is_empty" } }), any.clone(), false),
        (
            filtered(json!({ "eventTypes": ["invoice.*"] })),
            filtered(json!({ "eventTypes": ["invoice.*", "charge.*"] })),
            false,
        ),
        (json!({ "enabled": false }), any.clone(), false),
        (json!({ "mode": "observe" }), any.clone(), false),
        (any.clone(), json!({ "mode": "observe" }), false),
    ] {
        assert_eq!(is_warned(&app, &base, &[older.clone(), newer.clone()]), expected, "{older} {newer}");
    }
}

#[test]
fn labels_feedback_and_transitions_are_compared_too() {
    let app = TestApp::start();
    let (repository, _jira) = (app.repository(), app.jira(Edition::Cloud));
    for (source, wide, narrow, expected) in [
        (
            "github.issues.labeled",
            json!({ "labels": ["Agent", "bug"] }),
            json!({ "labels": ["agent"] }),
            [true, false],
        ),
        ("github.pull_request.feedback", json!({}), json!({ "triggers": ["command"] }), [true, false]),
        ("github.pull_request.feedback", json!({}), json!({ "command": "/again" }), [false, false]),
        (
            "jira.issue.transitioned",
            json!({ "status": "Ready" }),
            json!({ "status": "ready", "projectKeys": ["PAY"] }),
            [true, true],
        ),
        ("github.event", json!({ "events": ["push"] }), json!({ "events": ["push"] }), [false, false]),
    ] {
        let base = json!({ "connectionId": repository.id, "source": source });
        let warned =
            |pair: [&Value; 2]| is_warned(&app, &base, &pair.map(|filters| json!({ "filters": filters })));
        assert_eq!([warned([&wide, &narrow]), warned([&narrow, &wide])], expected, "{source} {narrow}");
    }
}

#[test]
fn the_page_and_a_plan_name_the_older_one() {
    let app = TestApp::start();
    let repository = app.repository();
    app.on_failure(&repository, json!({ "name": "Everything" }));
    let said = format!("{WARNING}: the older automation Everything takes");

    let tab = Tab::of(&app, &app.cast.lead.email);
    let form = tab.open(&format!("/admin/automations/new?connectionId={}", repository.id)).form_in("#editor");
    let saved = tab.submit(&form.set("name", "Main").set("templateId", RECORD_EVENT).set("do", "save"));
    assert!(tab.open(destination(&saved)).text("main").contains(&said));

    let shell = Shell::new(&app.database);
    let entry = "name: Releases, repository: example/shop, source: github.workflow_run.failed, template: record-event";
    shell.write(
        "gate.yaml",
        format!("automations:\n  - {{{entry}, filters: {{branchPatterns: [release/*]}}}}\n"),
    );
    assert!(shell.ok("plan gate.yaml").contains(&said));
}

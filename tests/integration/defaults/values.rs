//! Which defaults an automation gets.

use super::*;
use crate::git_hosts::{FEEDBACK, LABELS};

const RUN_COMMAND: &str = "tpl_0000000000002command";

#[test]
fn only_ci_failures_and_schedules_drop() {
    let app = TestApp::start();
    let (repository, changes) = (app.repository(), app.event_endpoint(json!({ "preset": "supabase" })));
    let (of_repository, of_team) =
        (json!({ "connectionId": repository.id }), json!({ "teamId": app.cast.team }));
    for (owner, source, filters, expected) in [
        (
            &of_repository,
            "github.workflow_run.failed",
            json!({ "branchPatterns": ["main"] }),
            json!([30, 10, true, "drop"]),
        ),
        (&of_repository, LABELS, json!({ "labels": ["agent"] }), strict()),
        (&of_repository, FEEDBACK, json!({}), json!([30, 10, true, "latest"])),
        (&of_repository, "github.event", json!({ "events": ["push"] }), generous()),
        (&of_team, "data.change", json!({ "endpointId": changes.id, "event": "orders.created" }), generous()),
        (&of_team, "schedule.fire", json!({ "cron": "0 2 * * *" }), json!([0, 500, true, "drop"])),
        (&of_team, "hook.call", json!({}), generous()),
        (&of_team, "api.call", json!({}), generous()),
        (&of_team, "manual", json!({}), generous()),
    ] {
        let made = app.try_automation(with(owner.clone(), json!({ "source": source, "filters": filters })));
        assert_eq!(limits(&made.is(201)), expected, "{source}");
    }

    let service = app.service(json!({}));
    app.trigger(&service, json!({}));
    app.trigger(&service, json!({ "source": "github", "filter": { "events": ["push"] } }));
    app.trigger(&service, json!({ "source": "slack", "filter": { "type": "command", "name": "/go" }, "secret": "issued-by-slack" }));
    app.webhook(&app.template(json!({})));
    for paired in &app.admin().items("/api/v1/automations")[..4] {
        assert_eq!(limits(paired), generous(), "{}", paired["source"]);
    }
}

#[test]
fn endpoint_events_follow_what_the_template_can_cost_with_or_without_a_preset() {
    let app = TestApp::start();
    let endpoints =
        [json!({}), json!({ "preset": "alertmanager" })].map(|members| app.event_endpoint(members));
    let (free, priced) = (app.script("true", json!({})), app.script("true", json!({ "maxCostUsd": 1 })));
    let (agent, call) = (app.script("true", json!({})), app.recorder().step("call"));
    app.trust_as_agent(&agent);
    let ask = json!({ "id": "ask", "kind": "ai", "model": "small", "instructions": "Why?", "maxCostUsd": 1 });
    let fork = json!({ "id": "fork", "kind": "control.paths", "paths": [
        { "name": "large", "if": { "path": "payload.large", "op": "is_checked" }, "steps": [priced] },
    ] });
    let only = |step: &Value| json!({ "steps": [step] });
    for (template, expected) in [
        (only(&call), generous()),
        (only(&free), generous()),
        (only(&ask), strict()),
        (only(&priced), strict()),
        (only(&agent), strict()),
        (only(&with(agent.clone(), json!({ "command": "$agent" }))), strict()),
        (only(&with(call.clone(), json!({ "maxCostUsd": 0.01 }))), strict()),
        (only(&with(free.clone(), json!({ "maxCostUsd": 2 }))), strict()),
        (only(&fork), strict()),
        (json!({ "steps": [call], "onFailure": [ask] }), strict()),
    ] {
        let members = json!({ "templateId": app.template(template.clone()) });
        for endpoint in &endpoints {
            assert_eq!(
                limits(&saved(&app, &on_events(&app, endpoint, members.clone()))),
                expected,
                "{template}"
            );
        }
    }
}

#[test]
fn a_command_that_an_option_or_the_event_names_counts_by_what_it_may_be() {
    let app = TestApp::start();
    let (endpoint, free) = (app.event_endpoint(json!({})), app.script("true", json!({})));
    let made = |members: Value| {
        limits(&saved(&app, &on_events(&app, &endpoint, with(json!({ "templateId": RUN_COMMAND }), members))))
    };
    let mapped = json!({ "filters": { "endpointId": endpoint.id, "fields": { "command": "/command" } } });
    assert_eq!(made(mapped.clone()), generous());

    let priced = app.script("true", json!({ "maxCostUsd": 1 }));

    assert_eq!(made(mapped), strict());
    assert_eq!(made(json!({ "inputs": { "command": free["command"] } })), generous());
    assert_eq!(made(json!({ "inputs": { "command": text(&priced["command"]).to_uppercase() } })), strict());
}

#[test]
fn several_whens_get_defaults_that_lose_the_work_of_none() {
    let app = TestApp::start();
    let (repository, events) = (app.repository(), app.event_endpoint(json!({})));
    let changes = app.event_endpoint(json!({ "preset": "supabase" }));
    let when = |source: &str, filters: Value| json!({ "source": source, "filters": filters });
    let failure = when("github.workflow_run.failed", json!({ "branchPatterns": ["main"] }));
    let (label, feedback) = (when(LABELS, json!({ "labels": ["agent"] })), when(FEEDBACK, json!({})));
    let event = when("inbound.event", json!({ "endpointId": events.id }));
    let change = when("data.change", json!({ "endpointId": changes.id, "event": "orders.created" }));
    let nightly = when("schedule.fire", json!({ "cron": "0 2 * * *" }));
    let of_repository =
        |whens: Value| app.try_automation(json!({ "connectionId": repository.id, "when": whens })).is(201);
    let of_team =
        |members: Value| app.try_automation(with(json!({ "teamId": app.cast.team }), members)).is(201);

    assert_eq!(of_repository(json!([failure, feedback]))["whenLimited"], "latest");
    assert_eq!(of_repository(json!([failure, feedback, label]))["whenLimited"], "queue");
    assert_eq!(of_team(json!({ "when": [nightly, event] }))["whenLimited"], "queue");
    assert_eq!(
        limits(&of_team(json!({ "when": [nightly, event], "templateId": paid_template(&app) }))),
        strict()
    );
    assert_eq!(of_team(json!({ "when": [change] }))["debounceSeconds"], 5);
    assert_eq!(of_team(json!({ "when": [change, event] }))["debounceSeconds"], 0);
}

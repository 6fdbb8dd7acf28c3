//! Asking for a run: by an automation's hook, and through the API.

use crate::support::*;

#[test]
fn a_hook_takes_its_secret_either_way_and_an_object_or_an_array() {
    let app = TestApp::start();
    let template = app.template(json!({ "steps": [{ "id": "say", "kind": "note", "text": "{{payload}}" }] }));
    let hook = app.hook(&app.on_demand(&template));

    hook.unsigned(r#"{"a":1}"#).header("x-hero-webhook-secret", &hook.secret).send().is(202);
    hook.bearer("[1,2]").send().is(202);
    hook.bearer("\"text\"").send().refuses(400, "INVALID_EVENT");
    hook.unsigned("{}").send().refuses(401, "SIGNATURE_INVALID");
    hook.with_secret("wrong").bearer("{}").send().refuses(401, "SIGNATURE_INVALID");

    let said = Vec::from_iter(app.settle().iter().map(|run| run["steps"][0]["output"]["text"].clone()));
    assert_eq!(said, ["[1,2]", r#"{"a":1}"#]);
}

#[test]
fn a_repeated_key_returns_the_first_run_and_no_key_is_a_new_call() {
    let app = TestApp::start();
    let template = app.template(json!({}));
    let (automation, other) = (app.on_demand(&template), app.on_demand(&template));
    let ask = |automation: &str| {
        app.lead().request("POST", &format!("/api/v1/automations/{automation}/run"), json!({}))
    };

    for (key, request) in [("by-hook", app.hook(&automation).bearer("{}")), ("by-api", ask(&automation))] {
        let keyed = request.clone().header("idempotency-key", key);
        let first = keyed.send().is(202);
        app.advance(DAY * 400);
        let again = keyed.send().json;
        assert_eq!((&first["replayed"], &again["replayed"]), (&json!(false), &json!(true)));
        assert_eq!(again["runId"], first["runId"]);
        assert_ne!(request.send().is(202)["runId"], request.send().is(202)["runId"]);
    }
    assert_eq!(ask(&other).header("idempotency-key", "by-api").send().outcome(), "STARTED");
    ask(&other).header("idempotency-key", "k".repeat(256)).send().refuses(400, "INVALID_REQUEST");
    assert_eq!(app.settle().len(), 7);
}

#[test]
fn a_hook_ends_with_a_new_secret_its_removal_or_the_switch() {
    let app = TestApp::start();
    let automation = app.on_demand(&app.template(json!({})));
    let (old, new) = (app.hook(&automation), app.hook(&automation));
    assert_eq!(old.url, new.url);

    old.bearer("{}").send().refuses(401, "SIGNATURE_INVALID");
    new.bearer("{}").send().is(202);
    app.change_automation(&automation, json!({ "enabled": false }));
    new.bearer("{}").send().refuses(409, "AUTOMATION_DISABLED");
    app.lead().delete(&format!("/api/v1/automations/{automation}/hook")).is(204);
    new.bearer("{}").send().refuses(404, "NOT_FOUND");
}

#[test]
fn an_api_call_records_who_asked_and_has_its_inputs_checked() {
    let app = TestApp::start();
    let schema =
        json!({ "type": "object", "properties": { "count": { "type": "integer" } }, "required": ["count"] });
    let path =
        format!("/api/v1/automations/{}/run", app.on_demand(&app.template(json!({ "inputSchema": schema }))));

    for inputs in [json!({}), json!({ "count": "many" }), json!({ "count": 1, "connectionId": "con_other" })]
    {
        app.lead().post(&path, json!({ "inputs": inputs })).refuses(400, "INVALID_INPUTS");
    }
    app.lead().post(&path, json!({ "inputs": { "count": 3 } })).is(202);

    let run = app.only_run();
    assert_eq!((&run["requestedBy"], &run["inputs"]["count"]), (&json!(app.cast.lead.email), &json!(3)));
}

#[test]
fn calls_share_the_cap_with_the_automations_events() {
    let app = TestApp::start();
    let repository = app.repository();
    let limits = json!({ "maxRunsPerDay": 2, "cooldownMinutes": 0, "oneAtATime": false });
    let automation = app.on_failure(&repository, limits);
    repository.fail(1, "main", "a").is(202);
    app.start_run(&automation, json!({}));

    assert_eq!(app.hook(&automation).bearer("{}").send().is(200)["outcome"], "SUPPRESSED_DAILY_CAP");
}

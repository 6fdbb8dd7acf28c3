//! Template versions, and the options an automation may set.

use crate::support::*;

fn say(text: &str) -> Value {
    json!([{ "id": "say", "kind": "note", "text": text }])
}

fn schema(modes: Value) -> Value {
    json!({
        "type": "object",
        "properties": {
            "mode": { "type": "string", "enum": modes, "default": "triage" },
            "attempts": { "type": "integer", "minimum": 1, "default": 2 },
            "githubRunId": { "type": "integer" },
        },
    })
}

#[test]
fn a_run_keeps_the_version_it_started_with() {
    let app = TestApp::start();
    let recorder = app.recorder();
    recorder.script([Answer::held()]);
    let template = app.template(json!({ "steps": [recorder.step("wait"), recorder.step("old")] }));
    let (automation, path) = (app.on_demand(&template), format!("/api/v1/workflow-templates/{template}"));
    app.start_run(&automation, json!({}));
    recorder.await_calls(1);

    assert_eq!(app.lead().patch(&path, json!({ "steps": [recorder.step("new")] })).is(200)["version"], 2);
    recorder.release();
    app.settle();
    app.start_run(&automation, json!({}));

    assert_eq!(column(&app.settle().into(), "templateVersion"), json!([2, 1]));
    assert_eq!(recorder.paths(), ["/wait", "/old", "/new"]);
    assert_eq!(app.lead().patch(&path, json!({ "name": "Renamed" })).is(200)["version"], 2);
    assert_eq!(app.lead().patch(&path, json!({ "version": 1 })).is(200)["steps"][1]["id"], "old");
    assert_eq!(column(&app.member().items(&format!("{path}/versions")).into(), "version"), json!([2, 1]));
}

#[test]
fn inputs_are_defaults_then_options_then_the_occurrence() {
    let app = TestApp::start();
    let repository = app.repository();
    let steps = say("{{inputs.mode}} {{inputs.attempts}} {{inputs.githubRunId}}");
    let template = app.template(json!({ "inputSchema": schema(json!(["triage", "fix"])), "steps": steps }));
    app.on_failure(&repository, json!({ "templateId": template, "inputs": { "mode": "fix" } }));

    repository.fail(77, "main", "a").is(202);

    assert_eq!(app.only_run()["steps"][0]["output"]["text"], "fix 2 77");
    let query = format!("connectionId={}&source=github.workflow_run.failed", repository.id);
    let choices = app.lead().items(&format!("/api/v1/automations/events/templates?{query}"));
    assert_eq!(column(&choices[0]["options"], "key"), json!(["mode", "attempts"]));
}

#[test]
fn options_that_the_run_would_refuse_are_refused_at_save() {
    let app = TestApp::start();
    let repository = app.repository();
    let template = app.template(json!({ "inputSchema": schema(json!(["triage", "fix"])) }));
    for (key, value) in [
        ("colour", json!("red")),
        ("mode", json!("merge")),
        ("attempts", json!(0)),
        ("githubRunId", json!(1)),
        ("connectionId", json!("con_other")),
        ("ticketId", json!("T-1")),
    ] {
        let refused =
            app.try_on_failure(&repository, json!({ "templateId": template, "inputs": { key: value } }));
        assert_mentions(&refused.refuses(400, "INVALID_INPUTS")["detail"], key);
    }

    let needy =
        json!({ "type": "object", "properties": { "region": { "type": "string" } }, "required": ["region"] });
    let refused = app
        .try_on_failure(&repository, json!({ "templateId": app.template(json!({ "inputSchema": needy })) }));
    assert_mentions(&refused.refuses(400, "INVALID_INPUTS")["detail"], "region");
}

#[test]
fn options_that_no_longer_fit_fail_to_start_and_can_still_be_switched_off() {
    let app = TestApp::start();
    let repository = app.repository();
    let template = app.template(json!({ "inputSchema": schema(json!(["triage", "fix"])) }));
    let automation =
        app.on_failure(&repository, json!({ "templateId": template, "inputs": { "mode": "fix" } }));
    let narrower = json!({ "inputSchema": schema(json!(["triage"])) });
    app.lead().patch(&format!("/api/v1/workflow-templates/{template}"), narrower).is(200);

    assert_eq!(repository.fail(1, "main", "a").outcome(), "FAILED_TO_START");
    assert_eq!(app.decisions()[0]["code"], "INVALID_INPUTS");
    assert_eq!(app.runs().len(), 0);
    app.change_automation(&automation, json!({ "enabled": false }));
}

#[test]
fn a_template_that_could_not_run_is_refused() {
    let app = TestApp::start();
    for (members, cause) in [
        (json!({ "steps": [] }), "steps"),
        (json!({ "steps": [{ "id": "a", "kind": "teleport" }] }), "steps[0].kind"),
        (json!({ "steps": say("{{steps.later.text}}") }), "earlier step"),
        (json!({ "steps": say("{{inputs.a | shout}}") }), "steps[0].text"),
        (json!({ "steps": say("a"), "inputSchema": { "type": "object", "properties": 5 } }), "inputSchema"),
    ] {
        let template = with(json!({ "name": "Broken", "teamId": app.cast.team }), members);
        let problem =
            app.lead().post("/api/v1/workflow-templates", template).refuses(400, "INVALID_TEMPLATE");
        assert_mentions(&problem["detail"], cause);
    }
}

#[test]
fn a_source_is_not_offered_a_template_that_needs_anothers_facts() {
    let app = TestApp::start();
    let repository = app.repository();
    let offered = |source: &str| {
        let query = format!("connectionId={}&source={source}", repository.id);
        let choices = app.lead().items(&format!("/api/v1/automations/events/templates?{query}"));
        ["ci-triage-and-fix", "address-pr-feedback", "ticket-to-merge", "run-command"]
            .map(|name| choices.iter().any(|choice| choice["name"] == name))
    };

    assert_eq!(offered("github.workflow_run.failed"), [true; 4]);
    assert_eq!(offered("github.pull_request.feedback"), [false, true, true, true]);
    assert_eq!(offered("github.issues.labeled"), [false, false, true, true]);
    assert_eq!(offered("api.call"), [true; 4]);
}

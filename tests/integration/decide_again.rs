//! Taking a decision again, by hand or by redelivery.

use crate::support::*;

fn retry(app: &TestApp, automation: &str, decision: &Value) -> Reply {
    app.lead()
        .post(&format!("/api/v1/automations/events/{automation}/fires/{}/retry", text(decision)), json!({}))
}

#[test]
fn it_passes_every_guard_and_keeps_the_earlier_rows() {
    let app = TestApp::start();
    let repository = app.repository();
    let automation = app.on_failure(&repository, json!({}));
    let started = repository.fail(1, "main", "a").is(202);
    let held = repository.fail(2, "main", "b").is(202);

    retry(&app, &automation, &started["decisionId"]).refuses(409, "NOT_RETRYABLE");
    let still_held = retry(&app, &automation, &held["decisionId"]).is(200);
    assert_eq!(still_held["outcome"], "SUPPRESSED_COOLDOWN");
    retry(&app, &automation, &held["decisionId"]).refuses(409, "NOT_RETRYABLE");

    app.advance(HOUR);
    assert_eq!(retry(&app, &automation, &still_held["id"]).outcome(), "STARTED");
    assert_eq!(repository.fail(2, "main", "b").outcome(), "duplicate");
    assert_eq!(app.settle()[0]["inputs"]["githubRunId"], 2);
    let decisions = app.decisions();
    assert_eq!(
        Vec::from_iter(decisions.iter().map(|row| row["retriedAt"].is_string())),
        [false, true, true, false]
    );
    assert!(text(&decisions[2]["dedupeKey"]).ends_with(&format!("~{}", id(&decisions[2]))));
}

#[test]
fn it_needs_the_automation_on_and_still_selecting() {
    let app = TestApp::start();
    let repository = app.repository();
    let automation = app.on_failure(&repository, json!({}));
    repository.fail(1, "main", "a").is(202);
    let held = &repository.fail(2, "main", "b").is(202)["decisionId"];

    app.change_automation(&automation, json!({ "enabled": false }));
    retry(&app, &automation, held).refuses(409, "AUTOMATION_DISABLED");
    app.change_automation(
        &automation,
        json!({ "enabled": true, "filters": { "branchPatterns": ["release"] } }),
    );
    assert_mentions(&retry(&app, &automation, held).refuses(409, "NOT_RETRYABLE")["detail"], "found main");
    app.set("github.ciFailureTriggersEnabled", json!(false));
    retry(&app, &automation, held).refuses(409, "SOURCE_SWITCHED_OFF");
    retry(&app, &app.on_failure(&repository, json!({})), held).refuses(404, "NOT_FOUND");
    assert_eq!(app.decisions().len(), 2);
}

#[test]
fn a_failed_start_counts_against_nothing_and_a_redelivery_retakes_it() {
    let app = TestApp::start();
    let (repository, template) = (app.repository(), app.template(json!({})));
    let automation = app.on_failure(&repository, json!({ "templateId": template, "maxRunsPerDay": 1 }));
    let template = format!("/api/v1/workflow-templates/{template}");
    app.lead().patch(&template, json!({ "active": false })).is(200);

    let failed = repository.fail(1, "main", "a").json;
    assert_eq!(failed["outcome"], "FAILED_TO_START");
    assert_mentions(&failed["reason"], "inactive");
    app.lead().patch(&template, json!({ "active": true })).is(200);

    let redeliveries = send_together((0..10).map(|_| repository.failure(1, "main", "a")));
    assert_eq!(tally(&redeliveries), json!({ "STARTED": 1, "duplicate": 9 }));
    retry(&app, &automation, &failed["decisionId"]).refuses(409, "NOT_RETRYABLE");
    assert_eq!(app.decisions().len(), 2);
}

#[test]
fn an_event_is_retaken_with_its_payload_while_its_endpoint_is_on() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({}));
    let template =
        app.template(json!({ "steps": [{ "id": "say", "kind": "note", "text": "{{payload.order}}" }] }));
    let automation = app.on_event(
        &endpoint,
        json!({}),
        json!({ "templateId": template, "cooldownMinutes": 5, "whenLimited": "drop" }),
    );
    endpoint.emit(json!({ "type": "order", "order": "first" })).is(202);
    let held = &endpoint.emit(json!({ "type": "order", "order": "second" })).is(202)["decisionId"];
    app.advance(DAY * 8);
    block_on(app.engine.sweep()).unwrap();
    let path = format!("/api/v1/endpoints/{}", endpoint.id);

    app.lead().patch(&path, json!({ "enabled": false })).is(200);
    retry(&app, &automation, held).refuses(409, "ENDPOINT_DISABLED");
    app.lead().patch(&path, json!({ "enabled": true })).is(200);
    assert_eq!(retry(&app, &automation, held).outcome(), "STARTED");
    assert_eq!(app.settle()[0]["steps"][0]["output"]["text"], "second");
}

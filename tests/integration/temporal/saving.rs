//! What needs no Temporal: the integration, grants, and the forms.

use super::*;
use crate::pages::tab::{Page, Tab};

fn save(app: &TestApp, step: Value) -> Reply {
    app.lead().post(
        "/api/v1/workflow-templates",
        json!({ "name": "Ship", "teamId": app.cast.team, "steps": [step] }),
    )
}

#[test]
fn a_task_queue_is_checked_at_save_and_after_rendering() {
    let app = TestApp::start();
    assert_mentions(&save(&app, workflow("ship", "Ship")).refuses(403, "NOT_GRANTED")["detail"], "`shop`");
    connect(&app, &Temporal::down());
    save(&app, with(workflow("ship", "Ship"), json!({ "taskQueue": "Shop" }))).refuses(403, "NOT_GRANTED");
    save(&app, with(workflow("ship", "Ship"), json!({ "taskQueue": " shop " }))).is(201);

    let chosen = with(workflow("ship", "Ship"), json!({ "taskQueue": "{{steps.queue.text}}" }));
    let run = app.run_steps(
        json!([crate::runs::note("queue", "{{payload.queue}}"), chosen]),
        json!({ "queue": "payroll" }),
    );
    assert_ended(&run, "FAILED", "the Temporal task queue `payroll` is not granted");
}

#[test]
fn a_step_that_cannot_work_is_refused() {
    let app = TestApp::start();
    connect(&app, &Temporal::down());
    let ship = |members| with(workflow("ship", "Ship"), members);
    let tool = ship(json!({ "description": "Ships." }));
    for (step, why) in [
        (ship(json!({ "workflow": " " })), "workflow"),
        (ship(json!({ "timeoutSeconds": 0 })), "timeoutSeconds"),
        (ship(json!({ "input": { "a": "{{steps.later.text}}" } })), "earlier step"),
        (ship(json!({ "input": { "a": "{{secrets.TOKEN}}" } })), "only in an http step"),
        (json!({ "id": "ai", "kind": "ai", "instructions": "Ship it.", "tools": [tool] }), "tools[0]"),
    ] {
        let refusal = save(&app, step);
        assert!(refusal.status >= 400 && refusal.text.contains(why), "{why}: {}", refusal.text);
    }
}

#[test]
fn only_an_admin_connects_it_and_grants_its_queues() {
    let (app, temporal) = (TestApp::start(), Temporal::down());
    app.lead().put("/api/v1/integrations/temporal", temporal.config()).is(403);
    let (admin, path) = (Tab::of(&app, "admin@example.com"), "/integrations/temporal");
    let form = || admin.open(path).form(path).set("baseUrl", text(&temporal.config()["baseUrl"]));
    let refused = Page::of(&admin.submit(&form().set("namespace", "../other")), 422);
    assert_eq!(refused.attributes("[aria-invalid=true]", "name"), ["namespace"]);
    admin.submit(&form()).is(303);
    assert!(
        admin.open("/integrations").text("#integration-temporal").contains("default at http://127.0.0.1")
    );

    let grants = format!("/teams/{}/grants", app.cast.team);
    admin.submit(&admin.open(&grants).form(&grants).set("taskQueues", " shop\r\nbilling ")).is(303);
    let template =
        id(&save(&app, with(workflow("ship", "Ship"), json!({ "input": { "order": 7 } }))).is(201));

    let (lead, edit) = (Tab::of(&app, "lead@example.com"), format!("/templates/{template}/edit"));
    let editor = lead.open(&edit);
    assert_eq!(editor.attributes("datalist[id$=taskQueue] option", "value"), ["shop", "billing"]);
    let queue = editor.attributes("input[name$='.taskQueue']", "name").remove(0);
    let refused = Page::of(&lead.submit(&editor.form(&edit).set(&queue, "payroll").set("do", "save")), 422);
    assert_eq!(refused.attributes("[aria-invalid=true]", "name"), [queue.as_str()]);
    lead.submit(&editor.form(&edit).set(&queue, "billing").set("do", "save")).is(303);
    let saved = app.lead().get(&format!("/api/v1/workflow-templates/{template}")).is(200);
    assert_eq!(
        saved["steps"][0],
        with(workflow("ship", "Ship"), json!({ "taskQueue": "billing", "input": { "order": 7 } }))
    );
}

#[test]
fn a_run_that_never_reached_temporal_is_cancelled_without_it() {
    let app = TestApp::start();
    connect(&app, &Temporal::down());
    let run = app.start_steps(json!([workflow("ship", "Ship")]), json!({}));
    assert_mentions(&app.waiting(&run, "WORKFLOW")["steps"][0]["error"], "Temporal could not be reached");
    assert!(
        Tab::of(&app, "lead@example.com")
            .get(&format!("/runs/{run}"))
            .text
            .contains("Waiting for a Temporal workflow")
    );

    app.steer(&run, "cancel").is(200);

    assert_ended(&app.finished(&run), "CANCELLED", "lead@example.com");
}

#[test]
fn a_long_wait_for_a_temporal_that_is_down_raises_an_alert() {
    let (app, temporal) = (TestApp::start(), Temporal::down());
    connect(&app, &temporal);
    let run = app.start_steps(json!([workflow("ship", "Ship")]), json!({}));
    app.waiting(&run, "WORKFLOW");

    app.advance_with_runs_open(6 * MINUTE);

    let alert = eventually("the alert", || app.lead().items("/api/v1/alerts?dismissed=false").pop());
    assert_eq!((text(&alert["kind"]), &alert["count"]), ("RETRYING", &json!(1)));
    assert_mentions(&alert["text"], "calls to http://127.0.0.1");
    app.steer(&run, "cancel").is(200);
    eventually("the alert to clear", || app.open_alerts().is_empty().then_some(()));
}

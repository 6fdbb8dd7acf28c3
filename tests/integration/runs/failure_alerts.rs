//! The alerts that count failed runs, and events that could not start one.

use super::resuming::resumed;
use super::*;

/// The count of each open alert of this kind.
fn counts(app: &TestApp, kind: &str) -> Vec<i64> {
    let open = app.lead().items("/api/v1/alerts?dismissed=false");
    open.iter().filter(|alert| alert["kind"] == kind).map(|alert| alert["count"].as_i64().unwrap()).collect()
}

fn fail(app: &TestApp, recorder: &Recorder, automation: &str) -> String {
    recorder.script([Answer::status(422)]);
    id(&app.finished(&app.start_run(automation, json!({}))))
}

#[test]
fn forty_five_failures_are_one_message_and_resuming_them_clears_it() {
    let app = TestApp::start();
    let (target, chat) = (app.recorder(), app.recorder());
    let destination = format!("/api/v1/teams/{}/alert-destination", app.cast.team);
    app.lead().put(&destination, json!({ "kind": "webhook", "target": chat.url })).is(200);
    target.script([422; 45].map(Answer::status));
    let members = json!({ "name": "Ship orders", "disableAfterFailures": null });
    let automation = app.doing(json!([target.step("ship")]), members);

    let runs = [(); 45].map(|()| app.start_run(&automation, json!({})));
    app.advance(MINUTE);

    let told = &chat.await_calls(1)[0].body;
    assert_mentions(&told["text"], "45 runs of Ship orders failed");
    assert_mentions(&told["text"], "answered 422");
    assert_mentions(&told["url"], &format!("/admin/automations/{automation}/resume-failed"));
    assert_eq!(counts(&app, "RUN_FAILED"), [45]);
    runs.iter().for_each(|run| drop(app.steer(run, "resume").is(200)));
    app.settle().iter().for_each(assert_succeeded);
    assert_eq!(app.open_alerts(), [""; 0]);
    assert_eq!(app.lead().items(&format!("/api/v1/teams/{}/messages", app.cast.team)).len(), 1);
}

#[test]
fn the_count_falls_only_as_the_runs_that_it_counts_are_dealt_with() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let automation = app.doing(json!([recorder.step("ship")]), json!({ "disableAfterFailures": null }));
    let [dismissed, _] = [(); 2].map(|()| fail(&app, &recorder, &automation));
    let alert = id(&app.lead().items("/api/v1/alerts")[0]);
    app.lead().post(&format!("/api/v1/alerts/{alert}/dismiss"), json!({})).is(204);
    let [first, second] = [(); 2].map(|()| fail(&app, &recorder, &automation));
    assert_eq!(counts(&app, "RUN_FAILED"), [2]);

    assert_succeeded(&app.finished(&app.start_run(&automation, json!({}))));
    assert_succeeded(&resumed(&app, &dismissed));
    assert_eq!(counts(&app, "RUN_FAILED"), [2]);

    app.finished(text(&app.steer(&first, "run-again").is(200)["runId"]));
    assert_eq!(counts(&app, "RUN_FAILED"), [1]);

    recorder.script([Answer::status(422)]);
    assert_ended(&resumed(&app, &second), "FAILED", "422");
    assert_eq!(counts(&app, "RUN_FAILED"), [1]);

    assert_succeeded(&resumed(&app, &second));
    assert_eq!(app.open_alerts(), [""; 0]);
}

#[test]
fn events_that_could_not_start_are_counted_until_they_are_taken_again() {
    let app = TestApp::start();
    let (endpoint, template) = (app.event_endpoint(json!({ "idPointer": "/id" })), app.template(json!({})));
    let automation = app.on_event(&endpoint, json!({}), json!({ "templateId": template }));
    let asked_for = app.on_demand(&template);
    let set_active = |active: bool| {
        app.lead()
            .patch(&format!("/api/v1/workflow-templates/{template}"), json!({ "active": active }))
            .is(200)
    };
    let emit = |number: u32| endpoint.emit(json!({ "type": "paid", "id": number })).is(202);
    set_active(false);

    let [first, ..] = [1, 2, 2].map(emit);
    ask_for_run(&app, &asked_for).is(400);

    assert_eq!((text(&first["outcome"]), counts(&app, "FAILED_TO_START")), ("FAILED_TO_START", vec![2]));
    let alert = app.lead().items("/api/v1/alerts").remove(0);
    assert_mentions(&alert["text"], "is inactive");
    assert_mentions(&alert["path"], &format!("automationId={automation}&outcome=FAILED_TO_START"));
    set_active(true);
    assert_eq!(emit(2)["outcome"], "STARTED");
    assert_eq!(counts(&app, "FAILED_TO_START"), [1]);
    let again = format!("/api/v1/automations/events/{automation}/fires/{}/retry", text(&first["decisionId"]));
    assert_eq!(app.lead().post(&again, json!({})).outcome(), "STARTED");
    assert_eq!(app.open_alerts(), [""; 0]);
}

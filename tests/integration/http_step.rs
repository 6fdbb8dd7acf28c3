//! The `http` step: what it sends, when it tries again, and where it may not go.

use crate::support::*;

fn start(app: &TestApp, steps: Value, payload: Value) -> String {
    app.start_run(&app.on_demand(&app.template(json!({ "steps": steps }))), json!({ "payload": payload }))
}

fn await_back_off(app: &TestApp, run: &str, attempts: u32) {
    let waits = |run: &Value| run["status"] == "WAITING" && run["steps"][0]["attempts"] == attempts;
    eventually("the run to wait for its next attempt", || Some(app.run(run)).filter(waits));
}

/// Whether the queue would take the run now.
fn is_due(app: &TestApp) -> bool {
    let now = app.clock.now();
    let due = app
        .engine
        .app_state
        .store
        .read(move |conn| Ok(sluicegate::store::ledger::queue::any_claimable(conn, ONE_SLOT, now)?));
    block_on(due).unwrap()
}

#[test]
fn values_are_escaped_for_where_they_land_and_rendered_once() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let step = json!({
        "id": "call",
        "kind": "http",
        "method": "PUT",
        "url": format!("{}/items/{{{{payload.name}}}}?q={{{{payload.name}}}}", recorder.url),
        "headers": { "X-Note": "{{payload.note}}" },
        "body": { "note": "{{payload.note}}", "fixed": 5 },
    });
    let note = "say \"hi\"\r\nX-Extra: {{payload.name}}";

    let run = start(&app, json!([step]), json!({ "name": "a/b?c&d", "note": note }));

    assert_eq!(app.only_run()["status"], "SUCCESS");
    let call = &recorder.calls()[0];
    assert_eq!((call.method.as_str(), call.path.as_str()), ("PUT", "/items/a%2Fb%3Fc%26d?q=a%2Fb%3Fc%26d"));
    assert_eq!(call.header("x-note"), "say \"hi\"  X-Extra: {{payload.name}}");
    assert_eq!(call.header("idempotency-key"), format!("{run}/call"));
    assert_eq!(call.body, json!({ "note": note, "fixed": 5 }));
}

#[test]
fn a_server_error_is_tried_with_growing_waits_for_an_hour() {
    let app = TestApp::start();
    let recorder = app.recorder();
    recorder.script(vec![Answer::status(503); 4]);
    let paid = with(recorder.step("call"), json!({ "maxCostUsd": 1 }));
    let run = start(&app, json!([paid, recorder.step("later")]), json!({}));

    for (attempts, wait) in [(1, SECOND * 2), (2, SECOND * 4)] {
        await_back_off(&app, &run, attempts);
        app.advance_with_runs_open(wait * 2 / 5);
        assert!(!is_due(&app));
        assert_eq!(recorder.calls().len(), attempts as usize);
        app.advance_with_runs_open(wait * 3 / 5);
    }
    await_back_off(&app, &run, 3);
    app.advance_with_runs_open(HOUR);

    let finished = app.only_run();
    assert_eq!((&finished["status"], finished["costUsd"].as_f64()), (&json!("FAILED"), Some(1.0)));
    assert_mentions(&finished["error"], "503. It was tried for 1 hour");
    assert_eq!(recorder.paths(), ["/call"; 4]);
    assert!(recorder.calls().iter().all(|call| call.header("idempotency-key") == format!("{run}/call")));
}

#[test]
fn retry_after_is_honoured_and_the_run_then_goes_on() {
    let app = TestApp::start();
    let recorder = app.recorder();
    recorder.script([Answer::status(429).header("retry-after", 120)]);
    let run = start(&app, json!([recorder.step("call"), recorder.step("later")]), json!({}));
    await_back_off(&app, &run, 1);

    app.advance_with_runs_open(SECOND * 119);
    assert!(!is_due(&app));
    assert_eq!(recorder.calls().len(), 1);
    app.advance_with_runs_open(SECOND);

    assert_eq!(app.only_run()["status"], "SUCCESS");
    assert_eq!(recorder.paths(), ["/call", "/call", "/later"]);
}

#[test]
fn a_refusal_or_a_redirect_fails_the_run_at_once() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let redirect = Answer::status(307).header("location", format!("{}/elsewhere", recorder.url));
    for (answer, error) in [(Answer::status(422), "422"), (redirect, "redirects are not followed")] {
        recorder.script([answer]);
        start(&app, json!([recorder.step("call")]), json!({}));
        assert_mentions(&app.settle()[0]["error"], error);
    }
    assert_eq!(recorder.paths(), ["/call", "/call"]);
}

#[test]
fn a_missing_value_fails_the_step_before_it_calls() {
    let app = TestApp::start();
    let recorder = app.recorder();
    start(&app, json!([with(recorder.step("call"), json!({ "body": "{{payload.absent}}" }))]), json!({}));

    assert_mentions(&app.only_run()["error"], "payload.absent");
    assert_eq!(recorder.calls().len(), 0);
}

#[test]
fn loopback_is_refused_until_the_setting_allows_it_for_the_team() {
    let app = TestApp::start();
    let recorder = Recorder::start();
    let allow = |team: &str| {
        let setting = json!({ "value": ["127.0.0.1/32"], "teamId": team });
        app.admin().put("/api/v1/settings/egress.allowedNetworks", setting).is(200)
    };
    allow(&app.cast.other_team);

    for host in ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "2130706433"] {
        start(
            &app,
            json!([{ "id": "call", "kind": "http", "url": recorder.url.replace("127.0.0.1", host) }]),
            json!({}),
        );
        assert_mentions(&app.settle()[0]["error"], "egress.allowedNetworks");
    }
    assert_eq!(recorder.calls().len(), 0);

    allow(&app.cast.team);
    start(&app, json!([recorder.step("call")]), json!({}));
    assert_eq!(app.settle()[0]["status"], "SUCCESS");
}

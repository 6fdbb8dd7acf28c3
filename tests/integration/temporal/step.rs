//! The step against a real Temporal and a real worker of the user's.

use sluicegate::clients::temporal as client;

use super::*;

/// Moves the clock from each of the run's sleeps to the next, until the run is as wanted.
#[track_caller]
fn follow(app: &TestApp, run: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
    eventually("the run to get there", || {
        let run = app.run(run);
        if is_wanted(&run) {
            return Some(run);
        }
        if run["waitingFor"] == "WORKFLOW" {
            app.advance_with_runs_open(5 * SECOND);
        }
        None
    })
}

#[track_caller]
fn ended(app: &TestApp, run: &str) -> Value {
    follow(app, run, |run| !run["finishedAt"].is_null())
}

fn is_followed(run: &Value) -> bool {
    run["steps"][0]["output"].is_object() && run["steps"][0]["error"].is_null()
}

fn is_cut_off(run: &Value) -> bool {
    run["steps"][0]["error"].is_string()
}

#[test]
#[ignore = "needs Temporal and Python"]
fn a_step_ends_as_its_workflow_does() {
    let (app, temporal) = (TestApp::start(), Temporal::start());
    let _worker = own_worker(&temporal);
    connect(&app, &temporal);
    let start = |steps| app.start_steps(steps, json!({ "order": "A\"7" }));

    let input = json!({ "order": "{{payload.order}}", "cents": 12345678901234567890_u64, "again": true });
    let first = with(workflow("first", "Ship"), json!({ "input": input }));
    let second =
        with(workflow("second", "Ship"), json!({ "input": { "after": "{{steps.first.result.as}}" } }));
    let run = start(json!([first, second]));
    let finished = ended(&app, &run);
    assert_succeeded(&finished);
    let [first, second] = [0, 1].map(|n| &finished["steps"][n]["output"]);
    assert_eq!(first["result"]["shipped"], with(input, json!({ "order": "A\"7", "again": false })));
    assert_eq!(
        second["result"],
        json!({ "shipped": { "after": format!("{run}-first") }, "as": format!("{run}-second") })
    );
    assert_eq!(
        (column(&finished["steps"], "attempts"), &finished["usage"]["externalWrites"]),
        (json!([1, 1]), &json!(2))
    );

    let refused = start(json!([workflow("own", "Refuse")]));
    assert_ended(&ended(&app, &refused), "FAILED", "the order was refused: the card has expired");
    app.steer(&refused, "resume").is(200);
    assert_ended(&ended(&app, &refused), "FAILED", "the card has expired");
    temporal.await_status(&format!("{refused}-own.resume-1"), "FAILED");

    let slow = start(json!([with(workflow("own", "Hold"), json!({ "timeoutSeconds": 1 }))]));
    assert_ended(&ended(&app, &slow), "TIMED_OUT", "time limit");

    for (verb, why) in [("terminate", "was terminated"), ("cancel", "cancelled in Temporal")] {
        let run = start(json!([workflow("own", "Hold")]));
        follow(&app, &run, is_followed);
        temporal.tell(&format!("{run}-own"), verb);
        assert_ended(&ended(&app, &run), "FAILED", why);
    }

    let test = || app.admin().post("/api/v1/integrations/temporal/test", json!({})).is(200);
    assert_eq!(test()["ok"], true);
    app.connect("temporal", with(temporal.config(), json!({ "namespace": "other" })));
    assert_mentions(&test()["message"], "no namespace other");
    assert_ended(&ended(&app, &start(json!([workflow("own", "Hold")]))), "FAILED", "no namespace other");
}

#[test]
#[ignore = "needs Temporal and Python"]
fn a_temporal_that_is_down_loses_no_start_result_or_cancel() {
    let (app, mut temporal) = (TestApp::start(), Temporal::down());
    connect(&app, &temporal);
    let alone =
        app.doing(json!([workflow("own", "Hold")]), json!({ "oneAtATime": true, "whenLimited": "drop" }));
    let (run, unwanted) =
        (app.start_run(&alone, json!({})), app.start_steps(json!([workflow("own", "Hold")]), json!({})));
    let began = app.clock.now();
    follow(&app, &run, |run| is_cut_off(run) && app.clock.now().since(began) > 2 * MINUTE);
    app.advance_with_runs_open(4 * MINUTE);
    eventually("an alert for each automation", || (app.open_alerts() == ["RETRYING"; 2]).then_some(()));

    temporal.come_back();
    follow(&app, &run, is_followed);
    follow(&app, &unwanted, is_followed);
    eventually("the alert to clear", || app.open_alerts().is_empty().then_some(()));
    temporal.kill();
    follow(&app, &run, is_cut_off);
    let another = app.lead().post(&format!("/api/v1/automations/{alone}/run"), json!({}));
    assert_eq!(another.outcome(), "SUPPRESSED_IN_FLIGHT");
    app.steer(&unwanted, "cancel").is(200);
    let trying =
        |run: &Value| run["steps"][0]["error"].as_str().is_some_and(|said| said.contains("to cancel"));
    assert_eq!(follow(&app, &unwanted, trying)["cancelling"], true);

    temporal.come_back();
    let _worker = own_worker(&temporal);
    temporal.tell(&format!("{run}-own"), "signal/release");

    let step = &ended(&app, &run)["steps"][0];
    assert_eq!((&step["output"]["result"], &step["attempts"]), (&json!("released"), &json!(1)));
    assert_ended(&ended(&app, &unwanted), "CANCELLED", "lead@example.com");
    temporal.await_status(&format!("{unwanted}-own"), "CANCELED");
}

#[test]
#[ignore = "needs Temporal and Python"]
fn neither_a_crash_nor_a_forgetful_temporal_starts_a_workflow_twice() {
    let (mut server, mut temporal) = (Process::start(), Temporal::start());
    let _worker = own_worker(&temporal);
    connect(&server, &temporal);
    let run = server.start_steps(json!([workflow("own", "Hold")]), json!({}));
    let own = format!("{run}-own");
    server.waiting(&run, "WORKFLOW");
    server.kill();
    // As if it had died before it could record the start.
    server.database.execute(
        r#"UPDATE run_steps SET output = NULL, status = 'RUNNING', state = '{"acting":"repeatable","counted":true}';
           UPDATE open_runs SET due_at = 0"#,
    );
    temporal.tell(&own, "signal/release");
    let execution = temporal.await_status(&own, "COMPLETED")["execution"].clone();

    server.crash_and_restart();

    assert_eq!(server.finished(&run)["steps"][0]["output"]["result"], "released");
    assert_eq!(temporal.await_status(&own, "COMPLETED")["execution"], execution);

    // Nor does a worker that lost its lease between looking and starting.
    let api = serde_json::from_value(with(temporal.config(), json!({ "namespace": "default" }))).unwrap();
    let (kind, task_queue) = ("Hold".to_owned(), "shop".to_owned());
    let new =
        client::NewWorkflow { kind, task_queue, argument: None, timeout_seconds: None, memo: Vec::new() };
    block_on(client::Temporal { api: &api, key: None }.start(&own, &new)).unwrap();
    assert_eq!(temporal.await_status(&own, "COMPLETED")["execution"], execution);

    let optional = with(workflow("own", "Hold"), json!({ "continueOnError": true }));
    let forgotten = server.start_steps(json!([optional]), json!({}));
    server.waiting(&forgotten, "WORKFLOW");
    temporal.forget_everything();
    assert_mentions(&server.waiting(&forgotten, "OUTCOME_UNKNOWN")["steps"][0]["error"], "no longer has it");
    temporal.get(&format!("/workflows/{forgotten}-own")).is(404);
    let next = format!("{forgotten}-own.resume-1");
    temporal.get(&format!("/workflows/{next}")).is(404);

    server.steer(&forgotten, "retry-step").is(200);
    temporal.await_status(&next, "RUNNING");
}

#[test]
#[ignore = "needs Temporal and Python"]
fn a_workflow_that_is_cut_off_by_disconnecting_waits_for_a_person_and_is_then_followed_again() {
    let (app, temporal) = (TestApp::start(), Temporal::start());
    let _worker = own_worker(&temporal);
    connect(&app, &temporal);
    let optional = with(workflow("own", "Hold"), json!({ "continueOnError": true }));
    let run = app.start_steps(json!([optional]), json!({}));
    follow(&app, &run, is_followed);

    app.admin().delete("/api/v1/integrations/temporal").is(204);

    let waiting = follow(&app, &run, |run| run["waitingFor"] == "OUTCOME_UNKNOWN");
    assert_mentions(&waiting["steps"][0]["error"], "may still be running");
    connect(&app, &temporal);
    temporal.tell(&format!("{run}-own"), "signal/release");
    app.steer(&run, "retry-step").is(200);
    assert_eq!(
        ended(&app, &run)["steps"][0]["output"],
        json!({ "workflowId": format!("{run}-own"), "result": "released" })
    );
}

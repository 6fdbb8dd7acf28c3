//! What one run may use, and how many may fail in a row.

use super::*;

#[test]
fn a_write_past_the_budget_of_its_run_is_not_made() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let writing = |id: &str, produces: &Value| with(recorder.step(id), json!({ "produces": produces }));
    for (budget, produces, why) in [
        (json!({ "externalWrites": 1 }), json!({}), "1 external write"),
        (json!({ "rowsTouched": 150 }), json!({ "rows": 100 }), "150 touched rows"),
        (json!({ "documentWrites": false }), json!({ "document": true }), "no document writes"),
    ] {
        let read = with(recorder.step("read"), json!({ "method": "GET" }));
        let steps = json!([read, writing("within", &json!({ "rows": 100 })), writing("past", &produces)]);
        let run = app.finished(&app.start_run(&app.doing(steps, json!({ "runBudget": budget })), json!({})));
        assert_ended(&run, "FAILED", why);
    }
    assert_eq!(recorder.paths(), ["/read", "/within"].repeat(3));
}

#[test]
fn a_write_that_was_refused_for_money_is_not_counted() {
    let app = TestApp::start();
    let paid = with(app.recorder().step("paid"), json!({ "maxCostUsd": 2 }));

    let run =
        app.finished(&app.start_run(&app.doing(json!([paid]), json!({ "monthlyBudgetUsd": 1 })), json!({})));

    assert_ended(&run, "FAILED", "monthly budget");
    assert_eq!(run["usage"]["externalWrites"], 0);
}

#[test]
fn the_wall_clock_adds_up_over_steps_and_stops_a_command() {
    let app = TestApp::start();
    let [first, second] = [(); 2].map(|()| app.held_command("", json!({})));
    let steps = json!([first.step, with(second.step.clone(), json!({ "id": "second" }))]);
    let run = app.start_steps(steps, json!({}));
    first.await_starts(1);
    app.advance_with_runs_open(MINUTE * 6);
    first.release_all();
    second.await_starts(1);

    app.advance_with_runs_open(MINUTE * 4);

    let run = app.finished(&run);
    assert_ended(&run, "TIMED_OUT", "wall clock of 10 minutes");
    assert_eq!(column(&run["steps"], "attempts"), json!([1, 1]));
}

#[test]
fn a_command_past_its_own_limit_times_out_and_is_not_tried_again() {
    let app = TestApp::start();
    let step = app.script("echo begun; sleep 300", json!({ "timeoutSeconds": 30, "repeatable": true }));
    let run = app.start_steps(json!([step]), json!({}));
    eventually("the command to begin", || (app.run_log(&run) == "begun\n").then_some(()));

    app.advance_with_runs_open(SECOND * 30);

    assert_ended(&app.finished(&run), "TIMED_OUT", "limit of 30 seconds");
}

#[test]
fn failures_in_a_row_switch_an_automation_off_and_switching_it_on_starts_the_count_again() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let automation = app.doing(json!([recorder.step("call")]), json!({ "disableAfterFailures": 3 }));
    let answered = |statuses: &[u16]| {
        for &status in statuses {
            recorder.script([Answer::status(status)]);
            app.finished(&app.start_run(&automation, json!({})));
        }
    };

    let is_off = || app.open_alerts().iter().any(|kind| kind == "SWITCHED_OFF");
    for _ in 1..=2 {
        answered(&[400, 400, 200, 400, 400, 400]);
        eventually("the alert", || is_off().then_some(()));
        app.change_automation(&automation, json!({ "enabled": true }));
        assert!(!is_off());
    }
    let alerts = app.lead().items("/api/v1/alerts");
    let told = Vec::from_iter(alerts.iter().filter(|alert| alert["kind"] == "SWITCHED_OFF"));
    assert_eq!(told.len(), 2);
    assert_mentions(&told[0]["text"], "3 runs in a row failed");
}

#[test]
fn the_failure_that_switches_an_automation_off_lets_nothing_more_of_its_line_start() {
    let app = TestApp::start();
    let command = app.held_command("false", json!({}));
    let limits = json!({ "disableAfterFailures": 1, "oneAtATime": true, "whenLimited": "queue" });
    let automation = app.doing(json!([command.step]), limits);
    (0..3).for_each(|_| drop(ask_for_run(&app, &automation).is(202)));

    command.release_all();

    eventually("the line to stop", || {
        block_on(app.engine.release_held()).unwrap();
        (app.database.rows("holds WHERE held_for = 'SWITCHED_OFF'") == 1).then_some(())
    });
    assert_eq!(holding::outcomes(&app), ["STARTED", "HELD", "HELD"]);
}

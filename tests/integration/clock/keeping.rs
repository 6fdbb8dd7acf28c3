//! What a wrong clock must not destroy.

use sluicegate::domain::time::CONFIRMED_AFTER;

use super::*;

fn ask_for_approval(app: &TestApp) -> String {
    let step = json!({ "id": "ask", "kind": "approval", "message": "Go on?", "timeoutSeconds": 86_400, "onTimeout": "approve" });
    let run = app.start_steps(json!([step]), json!({}));
    app.waiting(&run, "APPROVAL");
    run
}

fn await_deadline(app: &TestApp, run: &str, is_expected: impl Fn(Timestamp) -> bool) {
    eventually("the approval to be timed again", || {
        let run = app.run(run);
        assert!(run["finishedAt"].is_null(), "the approval has lapsed");
        run["waitingUntil"].as_str().map(at).filter(|until| is_expected(*until))
    });
}

#[test]
fn the_record_is_swept_only_once_a_leap_has_lasted_an_hour() {
    let app = TestApp::start();
    let repository = app.repository();
    app.on_failure(&repository, json!({}));
    repository.fail(1, "main", "a").is(202);
    repository.fail(2, "main", "b").is(202);
    app.settle();
    let swept = || {
        block_on(app.engine.sweep()).unwrap();
        [app.database.rows("deliveries"), app.database.rows("decisions")]
    };

    set_clock(&app, app.clock.now() + MONTH * 12);
    assert_eq!(swept(), [2, 2]);
    app.advance(CONFIRMED_AFTER);
    assert_eq!(swept(), [0, 1]);
}

#[test]
fn an_approval_outlives_a_jump_either_way_and_lapses_when_it_should() {
    for is_ahead in [true, false] {
        let app = TestApp::start();
        let (run, asked) = (ask_for_approval(&app), app.clock.now());
        let wrong = if is_ahead { asked + MONTH } else { asked - MONTH };
        set_clock(&app, wrong);
        await_deadline(&app, &run, |until| until.distance(wrong) < DAY * 2);
        set_clock(&app, asked + MINUTE);
        await_deadline(&app, &run, |until| until.distance(asked + DAY) < MINUTE);

        app.advance_with_runs_open(DAY);
        assert_eq!(app.finished(&run)["status"], "SUCCESS");
    }
}

#[test]
fn an_approval_lapses_once_a_leap_has_lasted_an_hour() {
    let app = TestApp::start();
    let (run, later) = (ask_for_approval(&app), app.clock.now() + MONTH);
    set_clock(&app, later);
    await_deadline(&app, &run, |until| until > later);
    app.advance_with_runs_open(CONFIRMED_AFTER + SECOND);
    assert_eq!(app.finished(&run)["status"], "SUCCESS");
}

#[test]
fn a_leap_does_not_use_up_the_time_for_retries() {
    let app = TestApp::start();
    let (target, right) = (app.recorder(), app.clock.now());
    target.script([Answer::status(503), Answer::status(503)]);
    let run = app.start_steps(json!([target.step("call")]), json!({}));
    app.waiting(&run, "RETRY");

    app.clock.set_machine_time(right + MONTH);
    app.advance_with_runs_open(DOUBTED_FOR);
    target.await_calls(2);
    app.waiting(&run, "RETRY");
    await_report(&app);
    set_clock(&app, right + MINUTE);
    assert_eq!(app.finished(&run)["status"], "SUCCESS");
}

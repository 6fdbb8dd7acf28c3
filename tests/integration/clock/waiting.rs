//! What began under a clock that ran ahead lasts no longer for it.

use sluicegate::store::ledger::{queue, relay};

use super::*;

/// Does something a month ahead, and then corrects the clock.
fn in_the_future<T>(app: &TestApp, act: impl FnOnce() -> T) -> T {
    let right = app.clock.now();
    set_clock(app, right + MONTH);
    let result = act();
    set_clock(app, right + MINUTE);
    result
}

fn event(number: u32) -> Value {
    json!({ "id": format!("event-{number}"), "type": "order.paid" })
}

fn await_runs(app: &TestApp, count: usize) {
    eventually("the runs to start", || (app.settle().len() == count).then_some(()));
}

#[test]
fn a_cooldown_lasts_its_length() {
    let app = TestApp::start();
    let repository = app.repository();
    app.on_failure(&repository, json!({ "cooldownMinutes": 30 }));
    in_the_future(&app, || {
        assert_eq!(repository.fail(1, "main", "a").outcome(), "STARTED");
        app.settle();
    });

    app.advance(MINUTE * 29);
    assert_eq!(repository.fail(2, "main", "b").outcome(), "SUPPRESSED_COOLDOWN");
    app.advance(MINUTE * 2);
    assert_eq!(repository.fail(3, "main", "c").outcome(), "STARTED");
}

#[test]
fn what_the_daily_cap_holds_starts_a_day_later_and_signed_calls_verify() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({}));
    app.on_event(&endpoint, json!({}), json!({ "maxRunsPerDay": 2, "whenLimited": "queue" }));
    in_the_future(&app, || {
        (1..=3).for_each(|number| drop(endpoint.emit(event(number)).is(202)));
        await_runs(&app, 2);
    });

    endpoint.emit(event(4)).is(202);
    block_on(app.engine.release_held()).unwrap();
    assert_eq!(app.settle().len(), 2);
    app.advance(DAY + MINUTE);
    await_runs(&app, 4);
}

#[test]
fn a_debounce_goes_quiet() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({}));
    app.on_event(&endpoint, json!({}), json!({ "debounceSeconds": 120 }));
    in_the_future(&app, || endpoint.emit(event(1)).is(202));

    block_on(app.engine.release_held()).unwrap();
    assert!(app.runs().is_empty());
    app.advance(MINUTE * 3);
    await_runs(&app, 1);
}

#[test]
fn a_batch_gathers_for_what_was_left_of_its_time() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({}));
    app.on_event(&endpoint, json!({}), json!({ "batchSeconds": 600 }));
    in_the_future(&app, || endpoint.emit(event(1)).is(202));
    endpoint.emit(event(2)).is(202);

    block_on(app.engine.release_held()).unwrap();
    assert!(app.runs().is_empty());
    app.advance(MINUTE * 11);
    await_runs(&app, 1);
    assert_eq!(app.database.rows("batch_events"), 2);
}

#[test]
fn a_wait_lasts_its_length() {
    let app = TestApp::start();
    let run = in_the_future(&app, || {
        let run =
            app.start_steps(json!([{ "id": "wait", "kind": "control.wait", "seconds": 600 }]), json!({}));
        app.waiting(&run, "TIMER");
        run
    });

    let now = app.clock.now();
    let until = eventually("the wait to be timed again", || {
        app.run(&run)["waitingUntil"].as_str().map(at).filter(|until| *until < now + HOUR)
    });
    assert!(until > now + MINUTE * 9);
    app.advance_with_runs_open(MINUTE * 11);
    assert_eq!(app.finished(&run)["status"], "SUCCESS");
}

#[test]
fn a_step_that_failed_is_tried_again() {
    let app = TestApp::start();
    let target = app.recorder();
    target.script([Answer::status(503)]);
    let run = in_the_future(&app, || {
        let run = app.start_steps(json!([target.step("call")]), json!({}));
        app.waiting(&run, "RETRY");
        run
    });
    assert_eq!((&app.finished(&run)["status"], target.calls().len()), (&json!("SUCCESS"), 2));
}

#[test]
fn the_leases_of_a_worker_that_died_end() {
    let app = TestApp::start();
    let store = &app.engine.app_state.store;
    let run = in_the_future(&app, || {
        let (now, until) = (app.clock.now(), app.clock.now() + SECOND * 15);
        block_on(store.write(move |conn| Ok(relay::hold(conn, 1, now, until)?))).unwrap();
        let run = app.start_steps(json!([{ "id": "note", "kind": "note", "text": "Done" }]), json!({}));
        let claim = move |conn: &mut _| Ok(queue::claim(conn, ONE_SLOT, until, until + SECOND * 15, 1, &[])?);
        assert_eq!(block_on(store.write(claim)).unwrap().len(), 1);
        run
    });

    app.advance_with_runs_open(MINUTE);
    assert_eq!(app.finished(&run)["status"], "SUCCESS");
}

#[test]
fn a_rate_limit_refills() {
    let app = TestApp::start();
    let take = || app.engine.rates.take("sender", 1, "calls").is_ok();
    in_the_future(&app, || assert_eq!([take(), take()], [true, false]));
    app.advance(MINUTE);
    assert!(take());
}

#[test]
fn a_silence_is_noticed() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({}));
    app.on_event(&endpoint, json!({}), json!({ "expectEveryMinutes": 60 }));
    in_the_future(&app, || {
        endpoint.emit(event(1)).is(202);
        await_runs(&app, 1);
    });

    app.advance(HOUR * 2);
    block_on(app.engine.listen_for_silence()).unwrap();
    assert_eq!(app.open_alerts(), ["SILENCE"]);
}

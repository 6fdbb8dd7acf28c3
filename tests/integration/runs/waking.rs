//! An origin that is down: probing it, waking the runs that wait for it, and the `RETRYING` alert.

use std::collections::BTreeSet;
use std::time::Duration;

use sluicegate::store::ledger::queue;

use super::retries::after_attempts;
use super::*;

/// Moves the clock, and waits until every open run sleeps again.
fn pass(app: &TestApp, time: Duration) {
    app.advance_with_runs_open(time);
    eventually("the runs to sleep", || {
        let foremost = block_on(app.engine.app_state.store.read(|conn| Ok(queue::foremost(conn)?))).unwrap();
        foremost.is_none_or(|(is_leased, due)| !is_leased && due > app.clock.now()).then_some(())
    });
}

fn retrying_alert(app: &TestApp) -> Option<Value> {
    app.lead().items("/api/v1/alerts?dismissed=false").into_iter().find(|alert| alert["kind"] == "RETRYING")
}

#[test]
fn sixty_alerts_during_an_outage_are_each_acted_on_once_when_it_ends() {
    let app = TestApp::start();
    let (target, endpoint) = (Target::down(&app), app.event_endpoint(json!({ "preset": "alertmanager" })));
    let automation = app.automation(json!({
        "teamId": app.cast.team,
        "source": "inbound.event",
        "filters": { "endpointId": endpoint.id },
        "templateId": app.template(json!({ "steps": [target.step("page")] })),
        "disableAfterFailures": 1,
    }));
    for second in 0..15 {
        let alert = |n| json!({ "status": "firing", "fingerprint": format!("f{second}-{n}"), "startsAt": "2026-03-10T11:00:00Z" });
        let group =
            json!({ "version": "4", "status": "firing", "alerts": Vec::from_iter((0..4).map(alert)) });
        endpoint.bearer(group.to_string()).send().is(202);
        pass(&app, SECOND);
    }

    target.come_back();
    app.advance_with_runs_open(SECOND * 5);

    app.settle().iter().for_each(assert_succeeded);
    let accepted = target.accepted();
    assert_eq!((accepted.len(), BTreeSet::from_iter(&accepted).len()), (60, 60));
    assert_eq!(app.lead().get(&format!("/api/v1/automations/events/{automation}")).is(200)["enabled"], true);
    assert!(app.open_alerts().is_empty());
}

#[test]
fn one_probe_at_a_time_finds_the_end_of_a_long_outage_on_any_replica() {
    let app = TestApp::start();
    let _replica = app.database.url().map(|_| app.replica());
    let target = Target::down(&app);
    let automation = app.doing(json!([target.step("call")]), json!({}));
    (0..10).for_each(|_| drop(app.start_run(&automation, json!({}))));
    pass(&app, Duration::ZERO);
    // After eight failures each run waits for over two minutes.
    (0..7).for_each(|_| pass(&app, MINUTE * 3));

    let before = target.refusals();
    for probes in 1..=3 {
        app.advance_with_runs_open(SECOND * 5);
        eventually("a probe", || (target.refusals() >= before + probes).then_some(()));
        pass(&app, Duration::ZERO);
    }
    assert_eq!(target.refusals(), before + 3);

    target.come_back();
    app.advance_with_runs_open(SECOND * 5);
    app.settle().iter().for_each(assert_succeeded);
    assert_eq!(target.accepted().len(), 10);
}

#[test]
fn the_oldest_are_woken_first_and_only_so_many_at_once() {
    let app = TestApp::start();
    let recorder = app.recorder();
    recorder.script(vec![Answer::status(503); 55 * 3]);
    recorder.script([Answer::status(200)].into_iter().chain(vec![Answer::held(); 55]));
    let automation =
        app.doing(json!([with(recorder.step("call"), json!({ "retry": { "attempts": 9 } }))]), json!({}));
    let runs = Vec::from_iter((0..55).map(|_| app.start_run(&automation, json!({}))));
    [0, 2, 4, 2].into_iter().for_each(|seconds| pass(&app, SECOND * seconds));

    assert_succeeded(&app.run_steps(json!([recorder.step("other")]), json!({})));

    let calls = recorder.await_calls(55 * 3 + 1 + 50);
    let woken =
        BTreeSet::from_iter(calls[55 * 3 + 1..].iter().map(|call| call.header("idempotency-key").to_owned()));
    assert_eq!(woken, runs[..50].iter().map(|run| format!("{run}/call")).collect());
    recorder.release();
    app.settle().iter().for_each(assert_succeeded);
}

#[test]
fn neither_a_probe_nor_another_runs_success_cuts_retry_after_short() {
    let app = TestApp::start();
    let recorder = app.recorder();
    recorder.script([Answer::status(429).header("retry-after", 600)]);
    let asked = app.start_steps(json!([recorder.step("asked")]), json!({}));
    after_attempts(&app, &asked, 1);
    app.advance_with_runs_open(SECOND * 299);
    app.run_steps(json!([recorder.step("other")]), json!({}));

    // The alert shows that the waiting runs have been looked at since.
    app.advance_with_runs_open(SECOND * 2);
    eventually("the alert", || retrying_alert(&app));
    pass(&app, Duration::ZERO);

    assert_eq!(recorder.paths(), ["/asked", "/other"]);
}

#[test]
fn a_run_that_fails_alone_is_woken_once_however_often_its_origin_answers() {
    let app = TestApp::start();
    let target = Target::down(&app);
    target.come_back();
    let broken = app.start_steps(json!([target.step("broken")]), json!({}));
    [0, 2, 4, 2].into_iter().for_each(|seconds| pass(&app, SECOND * seconds));
    after_attempts(&app, &broken, 3);
    let healthy = app.doing(json!([target.step("call")]), json!({}));

    app.finished(&app.start_run(&healthy, json!({})));
    after_attempts(&app, &broken, 4);
    for _ in 0..7 {
        pass(&app, SECOND);
        assert_succeeded(&app.finished(&app.start_run(&healthy, json!({}))));
    }

    assert_eq!(target.refusals(), 4);
}

#[test]
fn five_minutes_of_retrying_raise_one_alert_until_no_run_is_left() {
    let app = TestApp::start();
    let target = Target::down(&app);
    let step = with(target.step("call"), json!({ "retry": { "forSeconds": 600 } }));
    let automation = app.doing(json!([step]), json!({}));
    let runs = [(); 3].map(|()| app.start_run(&automation, json!({})));
    pass(&app, Duration::ZERO);
    pass(&app, MINUTE * 4);
    assert_eq!(retrying_alert(&app), None);

    pass(&app, MINUTE * 2);
    let alert = eventually("the alert", || retrying_alert(&app));
    assert_mentions(&alert["text"], &format!("3 runs retrying calls to {}", target.url));
    app.steer(&runs[0], "cancel").is(200);
    let counted_again =
        eventually("the count to fall", || retrying_alert(&app).filter(|alert| alert["count"] == 2));
    assert_eq!(counted_again["id"], alert["id"]);

    pass(&app, MINUTE * 5);
    runs[1..].iter().for_each(|run| assert_ended(&app.finished(run), "FAILED", "tried for 10 minutes"));
    eventually("the alert to clear", || retrying_alert(&app).is_none().then_some(()));
}

#[test]
fn the_alert_clears_when_the_step_works_though_its_run_goes_on() {
    let app = TestApp::start();
    let target = Target::down(&app);
    let run = app.start_steps(json!([target.step("call"), approval()]), json!({}));
    pass(&app, Duration::ZERO);
    pass(&app, MINUTE * 6);
    eventually("the alert", || retrying_alert(&app));

    target.come_back();
    app.advance_with_runs_open(SECOND * 5);

    app.waiting(&run, "APPROVAL");
    eventually("the alert to clear", || retrying_alert(&app).is_none().then_some(()));
}

//! When a caller stops waiting, and what the step then says. The clock stands still, so an answer that comes without
//! moving it did not wait for a time limit.

use std::thread::{JoinHandle, spawn};

use super::*;

fn in_background(call: Request) -> JoinHandle<Reply> {
    spawn(move || call.send())
}

/// A step that lasts until the recorder is released, and then a response.
fn slow_steps(recorder: &Recorder, members: Value) -> Value {
    json!([recorder.step("slow"), respond("answer", with(json!({ "body": "done" }), members))])
}

#[track_caller]
fn await_waiting(app: &TestApp, count: i64) {
    let waiting = || app.database.rows("callers WHERE responses = 0 AND waiting > 0");
    eventually("the callers to wait", || (waiting() == count).then_some(()));
}

#[test]
fn a_caller_gets_the_usual_answer_as_soon_as_no_response_is_near() {
    let app = TestApp::start();
    let (answer, recorder) = (respond("answer", json!({ "body": "done" })), app.recorder());
    let never = json!({ "path": "payload.wanted", "op": "is", "value": "yes" });
    recorder.set_down(true);
    for first in [
        json!({ "id": "ask", "kind": "approval" }),
        json!({ "id": "sleep", "kind": "control.wait", "seconds": 600 }),
        json!({ "id": "fail", "kind": "note", "text": "{{payload.missing}}" }),
        recorder.step("retried"),
    ] {
        assert_eq!(
            hook_doing(&app, json!([first, answer])).bearer("{}").send().is(202)["outcome"],
            "STARTED"
        );
    }
    hook_doing(&app, json!([respond("skipped", json!({ "if": never }))])).bearer("{}").send().is(202);
    let filtered = app.hook(&app.doing(json!([answer]), json!({ "condition": never })));
    assert_eq!(filtered.bearer("{}").send().outcome(), "filtered");

    let paused = app.doing(json!([answer]), json!({}));
    let call = keyed(&app.hook(&paused), "held");
    app.lead().post("/api/v1/pause", json!({ "automationId": paused })).is(200);
    assert_eq!(call.send().outcome(), "HELD");
    assert_eq!(call.send().outcome(), "replayed");
    await_waiting(&app, 0);
}

#[test]
fn each_sender_waits_for_its_own_time_and_a_late_response_is_kept_for_its_resend() {
    let app = TestApp::start();
    let recorder = app.recorder();
    recorder.script(vec![Answer::held(); 4]);
    let (usual, patient) = (
        hook_doing(&app, slow_steps(&recorder, json!({}))),
        hook_doing(&app, slow_steps(&recorder, json!({ "waitSeconds": 12 }))),
    );
    let calls = [
        keyed(&usual, "sentry").header("sentry-hook-resource", "issue"),
        keyed(&usual, "github").header("x-github-event", "push"),
        keyed(&usual, "program"),
        keyed(&patient, "chosen").header("x-github-event", "push"),
    ];
    let mut callers = Vec::from(calls.clone().map(in_background));
    recorder.await_calls(4);

    for millis in [600, 1500, 6000] {
        app.advance_with_runs_open(SECOND * millis / 1000);
        assert_eq!(callers.remove(0).join().unwrap().is(202)["outcome"], "STARTED");
        await_waiting(&app, callers.len() as i64);
    }
    recorder.release();

    assert_eq!(callers.remove(0).join().unwrap().text, "done");
    let runs = Vec::from_iter(app.settle().iter().map(|run| app.run(&id(run))));
    let mut said = Vec::from_iter(runs.iter().flat_map(results));
    said.sort_unstable();
    assert_eq!(said, ["ANSWERED", "TOO_LATE", "TOO_LATE", "TOO_LATE"]);
    assert_eq!((calls[2].send().text.as_str(), app.runs().len()), ("done", 4));
}

#[test]
fn a_short_wait_is_sat_out() {
    let app = TestApp::start();
    let steps = json!([{ "id": "sleep", "kind": "control.wait", "seconds": 1 }, respond("answer", json!({ "body": "done" }))]);
    let caller = in_background(hook_doing(&app, steps).bearer("{}"));
    app.waiting(&eventually("the run", || app.runs().first().map(id)), "TIMER");

    app.advance_with_runs_open(SECOND * 2);

    assert_eq!(caller.join().unwrap().text, "done");
}

/// The call goes to the first server and its resend to the last, so one of them is not where the run is.
pub fn a_resend_waits_beside_its_call(servers: &[&TestApp]) {
    let (app, other) = (servers[0], servers[servers.len() - 1]);
    let recorder = app.recorder();
    recorder.script([Answer::held()]);
    let call = keyed(&hook_doing(app, slow_steps(&recorder, json!({}))), "one");
    let first = in_background(call.clone());
    recorder.await_calls(1);
    let second = in_background(call.to(other));
    eventually("both to wait", || (app.database.rows("callers WHERE waiting = 2") == 1).then_some(()));

    recorder.release();

    assert_eq!([first, second].map(|caller| caller.join().unwrap().text), ["done", "done"]);
    assert_eq!(results(&app.run(&id(&app.only_run()))), ["ANSWERED"]);
}

#[test]
fn a_resend_waits_beside_its_call_on_one_server() {
    a_resend_waits_beside_its_call(&[&TestApp::start()]);
}

pub fn a_caller_is_answered(gate: &Gate) {
    let steps = json!([{ "id": "greet", "kind": "note", "text": "Hello" }, respond("answer", json!({ "body": "{{steps.greet.text}}", "waitSeconds": 25 }))]);
    assert_eq!(hook_doing(gate, steps).bearer("{}").send().text, "Hello");
    assert_eq!(results(&newest_run(gate)), ["ANSWERED"]);
}

#[test]
fn only_so_many_wait_at_one_endpoint_and_a_stopping_server_answers_them() {
    let mut app = TestApp::start();
    let steps =
        json!([{ "id": "sleep", "kind": "control.wait", "seconds": 5 }, respond("answer", json!({}))]);
    let hook = hook_doing(&app, steps);
    app.admin().patch(&format!("/api/v1/endpoints/{}", hook.id), json!({ "ratePerMinute": 0 })).is(200);
    let calls = vec![keyed(&hook, "one"); 128];
    let callers = spawn(move || send_together(calls));
    eventually("all to wait", || (app.database.rows("callers WHERE waiting = 128") == 1).then_some(()));

    assert_eq!(keyed(&hook, "one").send().is(202)["replayed"], true);
    a_caller_is_answered(&app);

    app.restart();
    assert!(callers.join().unwrap().iter().all(|reply| reply.status == 202));
}

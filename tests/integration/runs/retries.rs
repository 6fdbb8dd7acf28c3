//! A step's `retry` and `timeoutSeconds`.

use std::net::TcpListener;

use super::*;
use crate::support::model_api::Line;

/// Waits until the run's first step has failed this often, and the run sleeps.
#[track_caller]
pub fn after_attempts(gate: &Gate, run: &str, attempts: u64) -> Value {
    eventually("the attempt to fail", || {
        let run = gate.run(run);
        assert!(run["finishedAt"].is_null(), "it ended instead of waiting: {run}");
        (run["waitingFor"] == "RETRY" && run["steps"][0]["attempts"] == attempts).then_some(run)
    })
}

/// Lets each attempt come due until the run ends.
fn retried_to_the_end(app: &TestApp, run: &str) -> Value {
    let mut seen = Value::Null;
    eventually("the run to end", || {
        let run = app.run(run);
        if run["waitingFor"] == "RETRY" && run["waitingUntil"] != seen {
            seen = run["waitingUntil"].clone();
            app.advance_with_runs_open(MINUTE * 5);
        }
        (!run["finishedAt"].is_null()).then_some(run)
    })
}

fn retrying(step: Value, retry: Value) -> Value {
    with(step, json!({ "retry": retry }))
}

/// A server that takes connections and never says a word.
fn silent_server() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

#[test]
fn bad_bounds_are_refused_by_name_and_good_ones_are_kept() {
    let app = TestApp::start();
    let save = |step: Value| {
        let template = json!({ "name": "Bounds", "teamId": app.cast.team, "steps": [step] });
        app.lead().post("/api/v1/workflow-templates", template)
    };
    for (members, said) in [
        (json!({ "retry": { "attempts": 0 } }), "steps[0].retry.attempts"),
        (json!({ "retry": { "forSeconds": 604_801 } }), "7 days"),
        (json!({ "retry": { "times": 2 } }), "times"),
        (json!({ "retry": 3 }), "attempts, forSeconds or both"),
        (json!({ "timeoutSeconds": 0 }), "steps[0].timeoutSeconds"),
        (json!({ "timeoutSeconds": 59 }), "shorter than the wait"),
    ] {
        let refusal = save(with(wait(60), members)).is(400).to_string();
        assert!(refusal.contains(said), "{refusal}");
    }
    let step = with(approval(), json!({ "retry": { "forSeconds": 604_800 }, "timeoutSeconds": 2_000_000 }));
    let saved = save(step).is(201).to_string();
    assert!(
        saved.contains(r#""retry":{"forSeconds":604800}"#) && saved.contains(r#""timeoutSeconds":2000000"#)
    );
}

#[test]
fn whichever_bound_is_reached_first_ends_the_retries() {
    let app = TestApp::start();
    let target = Target::down(&app);
    for (retry, calls, why) in [
        (json!({ "attempts": 1 }), 1, "answered 503."),
        (json!({ "attempts": 15 }), 15, "last of its 15 attempts"),
        (json!({ "attempts": 15, "forSeconds": 480 }), 3, "tried for 8 minutes"),
    ] {
        let before = target.refusals();
        let run = app.start_steps(json!([retrying(target.step("call"), retry)]), json!({}));
        let run = retried_to_the_end(&app, &run);
        assert_ended(&run, "FAILED", why);
        assert_eq!((target.refusals() - before, &run["usage"]["externalWrites"]), (calls, &json!(1)));
    }
}

#[test]
fn a_waiting_run_says_how_it_goes_on() {
    let app = TestApp::start();
    let target = Target::down(&app);
    let run = after_attempts(&app, &app.start_steps(json!([target.step("call")]), json!({})), 1);

    let (step, retry) = (&run["steps"][0], &run["steps"][0]["retry"]);
    assert_eq!((&step["status"], &step["error"]), (&json!("RETRYING"), &json!("the server answered 503")));
    assert_eq!((&retry["origin"], &retry["nextAttemptAt"]), (&json!(target.url), &run["waitingUntil"]));
    assert_mentions(&retry["until"], "2026-03-10T13:00:00");

    target.come_back();
    app.advance_with_runs_open(SECOND * 2);
    let step = &app.finished(&id(&run))["steps"][0];
    assert_eq!(
        (&step["status"], &step["retry"], &step["error"]),
        (&json!("SUCCESS"), &Value::Null, &Value::Null)
    );
}

#[test]
fn retry_after_can_be_a_date() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let at = sluicegate::domain::time::Clock::system().now() + MINUTE * 10 + SECOND * 30;
    recorder.script([Answer::status(503).header("retry-after", at.format("%a, %d %b %Y %H:%M:%S GMT"))]);

    let run = after_attempts(&app, &app.start_steps(json!([recorder.step("call")]), json!({})), 1);

    assert_mentions(&run["waitingUntil"], "T12:10:");
}

#[test]
fn failed_attempts_spend_no_wall_clock() {
    let app = TestApp::start();
    let command = app.held_command("[ -e tried ] || { touch tried; exit 3; }", json!({}));
    let steps = json!([retrying(command.step.clone(), json!({})), note("after", "Done")]);
    let run = app.start_steps(steps, json!({}));
    command.await_starts(1);
    app.advance_with_runs_open(MINUTE * 9);
    command.release_all();
    after_attempts(&app, &run, 1);

    app.advance_with_runs_open(SECOND * 2);

    let run = app.finished(&run);
    assert_succeeded(&run);
    assert!(run["usage"]["wallClockMillis"].as_u64().unwrap() < 1000, "{run}");
}

#[test]
fn a_pause_does_not_use_up_the_hour() {
    let app = TestApp::start();
    let target = Target::down(&app);
    let run = app.start_steps(json!([target.step("call")]), json!({}));
    after_attempts(&app, &run, 1);
    app.admin().post("/api/v1/pause", json!({})).is(200);
    app.advance_with_runs_open(HOUR * 5);
    app.waiting(&run, "PAUSE");

    app.admin().post("/api/v1/resume", json!({})).is(204);

    assert_mentions(&after_attempts(&app, &run, 2)["steps"][0]["retry"]["until"], "T18:00:00");
}

#[test]
fn a_command_that_costs_money_gets_three_attempts_unless_the_step_gives_more() {
    let app = TestApp::start();
    let paid = app.script("exit 1", json!({ "repeatable": true, "maxCostUsd": 2 }));
    for (step, cost, why) in [
        (paid.clone(), 6, "3 attempts that can cost money"),
        (retrying(paid.clone(), json!({ "forSeconds": 86_400 })), 6, "3 attempts that can cost money"),
        (retrying(paid, json!({ "attempts": 4 })), 8, "last of its 4 attempts"),
    ] {
        let run = retried_to_the_end(&app, &app.start_steps(json!([step]), json!({})));
        assert_ended(&run, "FAILED", why);
        assert_eq!(run["costUsd"], cost);
    }
}

#[test]
fn a_model_that_may_have_charged_is_asked_three_times_and_one_that_is_overloaded_for_longer() {
    let app = TestApp::start();
    let model = ai::connect(&app, ai::PROVIDERS[0]);
    let failures =
        |status, count| (0..count).map(move |_| Line::Fail { status, code: "error", retry_after: None });
    let run = || retried_to_the_end(&app, &app.start_steps(json!([ai::step(json!({}))]), json!({})));

    model.script(failures(529, 5));
    assert_succeeded(&run());
    model.script(failures(504, 3));
    assert_ended(&run(), "FAILED", "can cost money");
    assert_eq!(model.requests().len(), 6 + 3);
}

#[test]
fn a_tool_with_a_retry_is_tried_again_before_the_model_is_told() {
    let app = TestApp::start();
    let (recorder, model) = (app.recorder(), ai::connect(&app, ai::PROVIDERS[0]));
    recorder.script([503, 200, 503, 503].map(Answer::status));
    model.script([Line::Call(vec![("call", json!({})), ("call", json!({}))])]);
    let tool = ai::tool(retrying(recorder.step("call"), json!({ "attempts": 2 })));

    let run =
        retried_to_the_end(&app, &app.start_steps(json!([ai::step(json!({ "tools": [tool] }))]), json!({})));

    assert_succeeded(&run);
    assert_eq!(column(&run["steps"][0]["toolCalls"], "failed"), json!([false, true]));
    let keys = Vec::from_iter(recorder.calls().iter().map(|call| call.header("idempotency-key").to_owned()));
    assert_eq!(keys, [1, 1, 2, 2].map(|call| format!("{}/ai/{call}", id(&run))));
}

#[test]
fn a_command_is_killed_at_the_steps_limit_and_run_again_only_if_the_step_asks() {
    let app = TestApp::start();
    let command = app.held_command("", json!({}));
    let step = with(command.step.clone(), json!({ "timeoutSeconds": 5 }));
    let pass_the_limit = |starts| {
        command.await_starts(starts);
        // The limit counts from a moment after the start.
        eventually("it to be killed", || {
            app.advance_with_runs_open(SECOND);
            (app.runs()[0]["status"] != "RUNNING").then_some(())
        });
    };

    let once = app.start_steps(json!([step]), json!({}));
    pass_the_limit(1);
    assert_ended(&app.finished(&once), "TIMED_OUT", "limit of 5 seconds");

    let twice = app.start_steps(json!([retrying(step, json!({ "attempts": 2 }))]), json!({}));
    pass_the_limit(2);
    after_attempts(&app, &twice, 1);
    command.release_all();
    app.advance_with_runs_open(SECOND * 2);
    assert_succeeded(&app.finished(&twice));
    assert_eq!(command.starts(), [once, twice.clone(), twice]);
}

/// A client's time-out is real time, so this takes a second.
#[test]
fn a_call_that_passes_its_limit_ends_as_fits_its_kind() {
    let app = TestApp::start();
    let (_listener, port) = silent_server();
    let url = format!("http://127.0.0.1:{port}");
    app.set("egress.allowedNetworks", json!(["127.0.0.1/32"]));
    app.set("grants.slackChannels", json!(["*"]));
    app.connect("slack", json!({ "baseUrl": url, "secret": "xoxb-token" }));
    app.connect("anthropic", json!({ "baseUrl": url, "model": "slow", "secret": "a-key" }));
    app.connect(
        "smtp",
        json!({ "host": "127.0.0.1", "port": port, "security": "none", "from": "gate@example.com" }),
    );
    let start = |step| app.start_steps(json!([with(step, json!({ "timeoutSeconds": 1 }))]), json!({}));
    let call = json!({ "id": "call", "kind": "http", "url": url });
    let mail =
        json!({ "id": "mail", "kind": "email", "to": "lead@example.com", "subject": "Hello", "body": "" });

    let repeatable = [call, mail, ai::step(json!({}))];
    let last = repeatable.clone().map(|step| start(retrying(step, json!({ "attempts": 1 }))));
    let retried = repeatable.map(start);
    let post = start(retrying(slack_post("#deploys", "Hello"), json!({ "attempts": 5 })));

    last.iter().for_each(|run| assert_ended(&app.finished(run), "TIMED_OUT", "within 1 second"));
    retried.iter().for_each(|run| drop(after_attempts(&app, run, 1)));
    assert_mentions(&app.waiting(&post, "OUTCOME_UNKNOWN")["steps"][0]["error"], "within 1 second");
}

#[test]
fn a_call_that_may_take_long_can_be_cancelled() {
    let app = TestApp::start();
    let recorder = app.recorder();
    recorder.script([Answer::held()]);
    let run =
        app.start_steps(json!([with(recorder.step("call"), json!({ "timeoutSeconds": 500 }))]), json!({}));
    recorder.await_calls(1);

    app.steer(&run, "cancel").is(200);

    assert_eq!(app.finished(&run)["status"], "CANCELLED");
}

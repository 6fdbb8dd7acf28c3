//! Going on with a failed run as the same run.

use sluicegate::domain::integration::Provider;
use sluicegate::store::ledger::queue::{self, Lease};

use super::*;
use crate::support::model_api::Line;

fn refusal() -> Answer {
    Answer::status(422)
}

fn keys(recorder: &Recorder, run: &str) -> Vec<String> {
    recorder.calls().iter().map(|call| call.header("idempotency-key").replace(run, "run")).collect()
}

#[track_caller]
pub(super) fn resumed(gate: &Gate, run: &str) -> Value {
    gate.steer(run, "resume").is(200);
    gate.finished(run)
}

#[test]
fn it_goes_on_from_the_failed_step_under_the_same_key_and_counts_nothing_twice() {
    let app = TestApp::start();
    let recorder = app.recorder();
    recorder.script([Answer::status(200).body(json!("charge-1")), refusal()]);
    let charge = with(recorder.step("charge"), json!({ "maxCostUsd": 1 }));
    let ship = with(recorder.step("ship"), json!({ "body": "{{steps.charge.body}}", "maxCostUsd": 0.5 }));
    let steps = json!([charge, ship, recorder.step("mail")]);
    let run = app.start_run(&app.doing(steps, json!({ "runBudget": { "externalWrites": 3 } })), json!({}));
    let failed = app.finished(&run);
    assert_eq!((text(&failed["status"]), &failed["canResume"]), ("FAILED", &json!(true)));
    let read_only = app.member().get(&format!("/api/v1/runs/{run}")).is(200);
    assert_eq!(
        (&read_only["canResume"], text(&read_only["resumeObstacle"])),
        (&json!(false), "NOT_PERMITTED")
    );

    let ended = resumed(&app, &run);

    assert_succeeded(&ended);
    assert_eq!(keys(&recorder, &run), ["run/charge", "run/ship", "run/ship", "run/mail"]);
    assert_eq!(recorder.calls()[2].body, "charge-1");
    assert_eq!(column(&ended["steps"], "attempts"), json!([1, 2, 1]));
    assert_eq!(
        json!([ended["resumes"], ended["error"], ended["usage"]["externalWrites"], ended["costUsd"]]),
        json!([1, null, 3, 1.5])
    );
    assert_eq!((app.runs().len(), app.decisions().len()), (1, 1));
    let audit = app.admin().items(&format!("/api/v1/audit?entityId={run}"));
    assert_eq!(
        (audit.len(), text(&audit[0]["action"]), text(&audit[0]["actor"])),
        (1, "resume", "lead@example.com")
    );
    app.steer(&run, "resume").refuses(409, "CONFLICT");
}

#[test]
fn presses_at_the_same_moment_resume_it_once() {
    let app = TestApp::start();
    let recorder = app.recorder();
    recorder.script([refusal()]);
    let run = id(&app.run_steps(json!([recorder.step("ship")]), json!({})));

    let press = |_| app.lead().request("POST", &format!("/api/v1/runs/{run}/resume"), json!({}));
    let replies = send_together((0..8).map(press));

    let answered = |status| replies.iter().filter(|reply| reply.status == status).count();
    assert_eq!([answered(200), answered(409)], [1, 7]);
    assert_eq!((&app.finished(&run)["resumes"], recorder.calls().len()), (&json!(1), 2));
}

#[test]
fn it_has_all_of_its_retries_and_its_wall_clock_again() {
    let app = TestApp::start();
    let recorder = app.recorder();
    recorder.script([503; 3].map(Answer::status));
    let run = app
        .start_steps(json!([with(recorder.step("ship"), json!({ "retry": { "attempts": 2 } }))]), json!({}));
    app.waiting(&run, "RETRY");
    app.advance_with_runs_open(MINUTE);
    assert_ended(&app.finished(&run), "FAILED", "503");
    app.database.execute(r#"UPDATE runs SET usage = '{"wallClockMillis":600000,"externalWrites":1}'"#);

    app.steer(&run, "resume").is(200);

    app.waiting(&run, "RETRY");
    app.advance_with_runs_open(MINUTE);
    assert_succeeded(&app.finished(&run));
    assert_eq!(recorder.calls().len(), 4);
}

#[test]
fn a_lease_from_before_the_failure_can_write_nothing() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let automation = app.doing(json!([wait(60), recorder.step("ship")]), json!({}));
    let run = app.start_run(&automation, json!({}));
    app.waiting(&run, "TIMER");
    let (store, now) = (&app.engine.app_state.store, app.clock.now());
    let stale: Vec<Lease> = block_on(
        store.write(move |conn| Ok(queue::claim(conn, ONE_SLOT, now + HOUR, now + MINUTE, 1, &[])?)),
    )
    .unwrap();
    // A fence that began again at zero would reach the stale one with the second claim after the resume.
    recorder.script([refusal(), Answer::status(503), Answer::held()]);
    app.advance_with_runs_open(MINUTE);
    assert_ended(&app.finished(&run), "FAILED", "422");
    app.steer(&run, "resume").is(200);
    app.waiting(&run, "RETRY");
    app.advance_with_runs_open(MINUTE);
    recorder.await_calls(3);

    let wrote = block_on(store.write(move |conn| Ok(stale[0].close(conn)?))).unwrap();

    assert!(!wrote);
    recorder.release();
    assert_succeeded(&app.finished(&run));
}

#[test]
fn a_lapsed_approval_asks_again() {
    let app = TestApp::start();
    let ask = with(approval(), json!({ "timeoutSeconds": 60, "onTimeout": "fail" }));
    let run = app.start_steps(json!([ask, note("after", "{{steps.ask.by}}")]), json!({}));
    app.waiting(&run, "APPROVAL");
    app.advance_with_runs_open(2 * MINUTE);
    assert_ended(&app.finished(&run), "TIMED_OUT", "Nobody decided");

    app.steer(&run, "resume").is(200);

    assert_eq!(app.waiting(&run, "APPROVAL")["steps"][0]["error"], Value::Null);
    assert_eq!(app.open_alerts(), ["APPROVAL"]);
    app.steer(&run, "approve").is(200);
    assert_eq!(app.finished(&run)["steps"][1]["output"]["text"], "lead@example.com");
}

#[test]
fn a_model_goes_on_with_its_conversation_and_repeats_no_tool_call() {
    let app = TestApp::start();
    let (model, recorder) = (ai::connect(&app, Provider::Anthropic), app.recorder());
    model.script([Line::Call(vec![("file", json!({})), ("file", json!({}))])]);
    let file = with(ai::tool(recorder.step("file")), json!({ "maxCostUsd": 0.001 }));
    let automation =
        app.doing(json!([ai::step(json!({ "tools": [file] }))]), json!({ "runBudget": { "toolCalls": 1 } }));
    let run = app.start_run(&automation, json!({}));
    assert_ended(&app.finished(&run), "FAILED", "budget of 1 tool call");
    app.change_automation(&automation, json!({ "runBudget": { "toolCalls": 2 } }));

    assert_succeeded(&resumed(&app, &run));

    assert_eq!(keys(&recorder, &run), ["run/ai/1", "run/ai/2"]);
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn money_is_reserved_as_usual() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let paid = |id| with(recorder.step(id), json!({ "maxCostUsd": 1 }));
    let automation = app.doing(json!([paid("first"), paid("second")]), json!({ "monthlyBudgetUsd": 1.5 }));
    let run = app.start_run(&automation, json!({}));
    assert_ended(&app.finished(&run), "FAILED", "monthly budget");

    assert_ended(&resumed(&app, &run), "FAILED", "monthly budget");
    app.change_automation(&automation, json!({ "monthlyBudgetUsd": 2 }));
    assert_succeeded(&resumed(&app, &run));

    assert_eq!(recorder.paths(), ["/first", "/second"]);
    assert_eq!(app.lead().get("/api/v1/spend").is(200)["spentUsd"].as_f64(), Some(2.0));
}

#[test]
fn under_one_at_a_time_it_waits_for_its_own_scope_only() {
    let app = TestApp::start();
    let (recorder, endpoint) =
        (app.recorder(), app.event_endpoint(json!({ "idPointer": "/id", "scopePointer": "/shop" })));
    let template = app.template(json!({ "steps": [recorder.step("ship"), approval()] }));
    app.on_event(
        &endpoint,
        json!({}),
        json!({ "templateId": template, "oneAtATime": true, "whenLimited": "queue" }),
    );
    let emit = |id: u32, shop: &str| endpoint.emit(json!({ "type": "paid", "id": id, "shop": shop })).is(202);
    let [first, second, elsewhere] = [(1, "a"), (2, "a"), (3, "b")].map(|(number, shop)| {
        recorder.script([refusal()]);
        id(&app.finished(text(&emit(number, shop)["runId"])))
    });
    let open = text(&emit(4, "a")["runId"]).to_owned();
    app.waiting(&open, "APPROVAL");

    let answers = [&first, &second, &elsewhere].map(|run| app.steer(run, "resume").is(200));

    assert_eq!([&answers[0]["waitingFor"], &answers[1]["waitingFor"]], ["TURN"; 2]);
    app.waiting(&elsewhere, "APPROVAL");
    let arrival = emit(5, "a");
    assert_eq!(arrival["outcome"], "HELD");
    app.steer(&open, "approve").is(200);
    let mut waiting = vec![first, second];
    while !waiting.is_empty() {
        let is_going = |run: &String| app.run(run)["waitingFor"] == "APPROVAL";
        let going = waiting.remove(eventually("one to have its turn", || waiting.iter().position(is_going)));
        block_on(app.engine.admit_resumed()).unwrap();
        waiting.iter().for_each(|other| assert_eq!(app.run(other)["waitingFor"], "TURN"));
        assert_eq!(app.decision(&arrival["decisionId"])["outcome"], "HELD");
        app.steer(&going, "approve").is(200);
        assert_succeeded(&app.finished(&going));
    }
    eventually("the held event to start", || {
        (app.decision(&arrival["decisionId"])["outcome"] == "STARTED").then_some(())
    });
}

#[test]
fn it_waits_for_room_in_its_quota_and_can_be_cancelled_meanwhile() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let template = app.template(json!({ "steps": [recorder.step("ship"), approval()] }));
    let trigger =
        app.trigger(&app.service(json!({ "maxConcurrentJobs": 1 })), json!({ "templateId": template }));
    let fire = |number: u32| {
        app.advance_with_runs_open(SECOND);
        trigger.generic(json!({ "number": number }).to_string()).send();
        id(&app.runs()[0])
    };
    let [kept, cancelled] = [1, 2].map(|number| {
        recorder.script([refusal()]);
        id(&app.finished(&fire(number)))
    });
    let open = fire(3);
    app.waiting(&open, "APPROVAL");

    for run in [&kept, &cancelled] {
        assert_eq!(app.steer(run, "resume").is(200)["waitingFor"], "TURN");
    }

    app.steer(&cancelled, "cancel").is(200);
    assert_eq!(app.finished(&cancelled)["status"], "CANCELLED");
    app.steer(&open, "approve").is(200);
    app.waiting(&kept, "APPROVAL");
    assert_eq!(recorder.calls().len(), 4);
}

#[test]
fn it_works_while_its_failures_have_the_automation_off_and_waits_out_a_pause() {
    let app = TestApp::start();
    let recorder = app.recorder();
    recorder.script([refusal()]);
    let automation = app.doing(json!([recorder.step("ship")]), json!({ "disableAfterFailures": 1 }));
    let run = id(&app.finished(&app.start_run(&automation, json!({}))));
    assert!(app.open_alerts().contains(&"SWITCHED_OFF".to_owned()));
    app.admin().post("/api/v1/pause", json!({})).is(200);

    app.steer(&run, "resume").is(200);

    app.waiting(&run, "PAUSE");
    assert_eq!(recorder.calls().len(), 1);
    app.admin().post("/api/v1/resume", json!({})).is(204);
    assert_succeeded(&app.finished(&run));
}

#[test]
fn it_is_refused_with_the_cause_once_its_body_or_its_automation_is_gone() {
    let app = TestApp::start();
    let (recorder, endpoint) = (app.recorder(), app.event_endpoint(json!({ "keepBodies": false })));
    recorder.script([refusal()]);
    let template = app
        .template(json!({ "steps": [with(recorder.step("ship"), json!({ "body": "{{payload.card}}" }))] }));
    let automation = app.on_event(&endpoint, json!({}), json!({ "templateId": template }));
    endpoint.emit(json!({ "type": "paid", "card": "card-1" })).is(202);
    let run = id(&app.only_run());
    let assert_refused = |obstacle: &str, words: &str| {
        assert_eq!(app.run(&run)["resumeObstacle"], obstacle);
        assert_mentions(&app.steer(&run, "resume").refuses(409, "NOT_RETRYABLE")["detail"], words);
    };

    app.advance(DAY * 8);
    block_on(app.engine.sweep()).unwrap();
    assert_refused("PAYLOAD_GONE", "body, which is no longer kept");
    assert_eq!(app.open_alerts(), ["RUN_FAILED"]);

    app.lead().delete(&format!("/api/v1/automations/events/{automation}")).is(204);
    assert_refused("AUTOMATION_DELETED", "automation was deleted");
    assert_eq!((app.open_alerts().len(), recorder.calls().len()), (0, 1));
}

#[test]
fn running_again_links_both_runs_and_every_later_press_leads_to_the_same_one() {
    let app = TestApp::start();
    let recorder = app.recorder();
    recorder.script([refusal()]);
    let run = id(&app.run_steps(json!([recorder.step("ship")]), json!({})));

    let press = |_| app.lead().request("POST", &format!("/api/v1/runs/{run}/run-again"), json!({}));
    let mut replies = send_together((0..8).map(press));
    let later = app.finished(text(&replies[0].is(200)["runId"]));
    replies.push(app.steer(&run, "run-again"));

    replies.iter().for_each(|reply| assert_eq!(reply.is(200)["runId"], later["id"]));
    assert_eq!((app.runs().len(), app.decisions().len(), recorder.calls().len()), (2, 2, 2));
    assert_eq!((text(&later["runAgainOf"]), &app.run(&run)["runAgainAs"]), (run.as_str(), &later["id"]));
    assert_mentions(&app.steer(&run, "resume").refuses(409, "CONFLICT")["detail"], "was run again");
}

#[test]
fn a_suppressed_run_again_does_not_use_up_the_press() {
    let app = TestApp::start();
    let automation = app.doing(json!([note("note", "")]), json!({ "maxRunsPerDay": 1 }));
    let run = id(&app.finished(&app.start_run(&automation, json!({}))));
    assert_eq!(app.steer(&run, "run-again").outcome(), "SUPPRESSED_DAILY_CAP");
    assert_eq!(app.run(&run)["runAgainAs"], Value::Null);

    app.advance(DAY + MINUTE);

    assert_eq!(app.steer(&run, "run-again").outcome(), "STARTED");
}

#[test]
fn of_a_resume_and_a_run_again_at_the_same_moment_only_one_happens() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let automation =
        app.doing(json!([recorder.step("ship"), approval()]), json!({ "disableAfterFailures": null }));
    for _ in 0..6 {
        recorder.script([refusal()]);
        let run = id(&app.finished(&app.start_run(&automation, json!({}))));

        let press = |verb| app.lead().request("POST", &format!("/api/v1/runs/{run}/{verb}"), json!({}));
        let mut statuses = Vec::from_iter(
            send_together(["run-again", "resume"].map(press)).iter().map(|reply| reply.status),
        );

        statuses.sort_unstable();
        assert_eq!(statuses, [200, 409]);
        app.waiting(app.run(&run)["runAgainAs"].as_str().unwrap_or(&run), "APPROVAL");
    }
    assert_eq!(recorder.calls().len(), 12);
}

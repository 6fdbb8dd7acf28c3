//! `acceptStatuses` and `continueOnError`: answers and failures that do not end a run.

use super::*;
use crate::support::model_api::Line;

fn optional(step: Value) -> Value {
    with(step, json!({ "continueOnError": true }))
}

fn refusal(app: &TestApp, steps: Value) -> String {
    let draft = json!({ "name": "Refused", "teamId": app.cast.team, "steps": steps });
    let reply = app.lead().post("/api/v1/workflow-templates", draft);
    reply.refuses(400, "INVALID_TEMPLATE");
    reply.text
}

#[test]
fn an_accepted_status_is_a_success_that_is_not_retried_and_can_be_read() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let call = with(recorder.step("call"), json!({ "acceptStatuses": [503, " 404", 404] }));
    let steps =
        json!([call, note("end", "{{steps.call.status}} {{steps.call.body.why}} {{steps.call.failed}}")]);
    let automation = app.doing(steps, json!({}));

    for status in [404, 503, 201] {
        recorder.script([Answer::status(status).body(json!({ "why": "because" }))]);
        let run = app.finished(&app.start_run(&automation, json!({})));
        assert_succeeded(&run);
        assert_eq!(run["steps"][1]["output"]["text"], format!("{status} because false"));
    }
    recorder.script([Answer::status(409)]);
    let refused = app.finished(&app.start_run(&automation, json!({})));

    assert_ended(&refused, "FAILED", "answered 409");
    assert_eq!(recorder.calls().len(), 4);
    let template = app.lead().get(&format!("/api/v1/workflow-templates/{}", text(&refused["templateId"])));
    assert_eq!(template.is(200)["steps"][0]["acceptStatuses"], json!([404, 503]));
}

#[test]
fn statuses_mean_the_same_however_they_are_typed() {
    let app = TestApp::start();
    let saved = |typed: Value| {
        let call =
            json!({ "id": "call", "kind": "http", "url": "https://example.com/", "acceptStatuses": typed });
        let template = app.template(json!({ "steps": [call] }));
        app.lead().get(&format!("/api/v1/workflow-templates/{template}")).is(200)["steps"][0]["acceptStatuses"].clone()
    };

    for typed in [json!("409, 404,"), json!("404 409"), json!(["409 404"])] {
        assert_eq!(saved(typed), json!([404, 409]));
    }
    assert_eq!(saved(json!(404)), json!([404]));
}

#[test]
fn a_tool_with_an_accepted_status_has_not_failed() {
    let app = TestApp::start();
    let (recorder, model) = (app.recorder(), ai::connect(&app, ai::PROVIDERS[0]));
    recorder.script([Answer::status(404).body(json!({ "order": "unknown" }))]);
    model.script([Line::Call(vec![("look", json!({}))]), Line::Say("No such order.")]);
    let tool = ai::tool(with(recorder.step("look"), json!({ "acceptStatuses": [404] })));

    let run = app.run_steps(json!([ai::step(json!({ "tools": [tool] }))]), json!({}));

    let used = &run["steps"][0]["toolCalls"][0];
    assert_eq!(used["failed"], false);
    assert_mentions(&used["result"], "unknown");
}

#[test]
fn what_could_never_work_is_refused_by_name() {
    let app = TestApp::start();
    let call =
        |members| with(json!({ "id": "call", "kind": "http", "url": "https://example.com/" }), members);
    for (steps, words) in [
        (json!([call(json!({ "acceptStatuses": [99] }))]), "`99` is not a status"),
        (json!([call(json!({ "acceptStatuses": ["4xx"] }))]), "`4xx` is not a status"),
        (json!([call(json!({ "acceptStatuses": true }))]), "must be a list of statuses"),
        (json!([note("a", "{{steps.a.failed}}")]), "does not name an earlier step"),
        (json!([note("a", ""), note("b", "{{steps.a.error.code}}")]), "is not an output"),
        (json!([ai::step(json!({ "tools": [optional(ai::tool(call(json!({}))))] }))]), "is not for a tool"),
    ] {
        let said = refusal(&app, steps);
        assert!(said.contains(words), "{said}");
    }
}

#[test]
fn later_steps_branch_on_a_failure_that_the_run_went_past() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let when = |id, op| {
        let step = note(id, "{{steps.call.error}}|{{steps.call.status}}|{{steps.call.body.id}}");
        with(step, json!({ "if": { "path": "steps.call.failed", "op": op } }))
    };
    let skipped = with(note("skipped", ""), json!({ "if": { "path": "payload.never", "op": "exists" } }));
    let last = note("last", "{{steps.skipped.failed}}|{{steps.skipped.error}}");
    let call = optional(recorder.step("call"));
    let steps = json!([call, when("mend", "is_checked"), when("thank", "is_unchecked"), skipped, last]);
    let automation = app.doing(steps, json!({ "disableAfterFailures": 1 }));
    recorder.script([Answer::status(422), Answer::status(200).body(json!({ "id": 7 }))]);

    let [failing, working] = [(); 2].map(|()| app.finished(&app.start_run(&automation, json!({}))));

    assert_succeeded(&failing);
    assert_eq!(
        column(&failing["steps"], "status"),
        json!(["FAILED", "SUCCESS", "SKIPPED", "SKIPPED", "SUCCESS"])
    );
    assert_eq!(column(&failing["steps"], "continued"), json!([true, false, false, false, false]));
    assert_eq!(failing["steps"][1]["output"]["text"], "the server answered 422|422|");
    assert_eq!(failing["steps"][4]["output"]["text"], "false|");
    assert_eq!((&failing["error"], &failing["failure"]), (&Value::Null, &Value::Null));
    assert_eq!(working["steps"][1]["status"], "SKIPPED");
    assert_eq!(working["steps"][2]["output"]["text"], "|200|7");
    assert_eq!(app.open_alerts(), [""; 0]);
}

#[test]
fn the_run_goes_on_only_once_the_retries_are_used_up() {
    let app = TestApp::start();
    let recorder = app.recorder();
    recorder.script(vec![Answer::status(503); 2]);
    let call = optional(with(recorder.step("call"), json!({ "retry": { "attempts": 2 } })));
    let run = app.start_steps(json!([call, recorder.step("next")]), json!({}));
    app.waiting(&run, "RETRY");
    assert_eq!(recorder.paths(), ["/call"]);

    app.advance_with_runs_open(MINUTE);

    assert_succeeded(&app.finished(&run));
    assert_eq!(recorder.paths(), ["/call", "/call", "/next"]);
}

#[test]
fn a_run_gets_past_a_steps_own_time_limit_but_not_past_its_wall_clock() {
    let app = TestApp::start();
    for (limit, passing, status, steps) in
        [(30, SECOND * 30, "SUCCESS", 2), (3600, MINUTE * 10, "TIMED_OUT", 1)]
    {
        let command = app.script("echo begun; sleep 300", json!({ "timeoutSeconds": limit }));
        let run = app.start_steps(json!([optional(command), note("end", "")]), json!({}));
        // The command's own time is surely running once its output is being stored.
        eventually("the command to begin", || (app.run_log(&run) == "begun\n").then_some(()));

        app.advance_with_runs_open(passing);

        let run = app.finished(&run);
        assert_eq!((text(&run["status"]), run["steps"].as_array().unwrap().len()), (status, steps));
    }
}

#[test]
fn no_run_gets_past_a_budget_a_rejection_or_a_cancel() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let start = |first: Value, members| {
        app.start_run(&app.doing(json!([optional(first), note("never", "")]), members), json!({}))
    };
    let unwritten = start(recorder.step("write"), json!({ "runBudget": { "externalWrites": 0 } }));
    let unpaid =
        start(with(recorder.step("pay"), json!({ "maxCostUsd": 2 })), json!({ "monthlyBudgetUsd": 1 }));
    let [rejected, cancelled] = ["reject", "cancel"].map(|verb| {
        let run = start(approval(), json!({}));
        app.waiting(&run, "APPROVAL");
        app.steer(&run, verb).is(200);
        run
    });

    for (run, status, why) in [
        (unwritten, "FAILED", "0 external writes"),
        (unpaid, "FAILED", "monthly budget"),
        (rejected, "CANCELLED", "Rejected by"),
        (cancelled, "CANCELLED", "Cancelled by"),
    ] {
        let run = app.finished(&run);
        assert_ended(&run, status, why);
        assert_eq!(column(&run["steps"], "continued"), json!([false]));
    }
    assert_eq!(recorder.paths(), [""; 0]);
}

#[test]
fn an_unknown_outcome_still_waits_for_a_person() {
    let mut server = Process::start();
    let command = server.held_command("", json!({}));
    let run = server.start_steps(json!([optional(command.step.clone()), note("later", "")]), json!({}));
    command.await_starts(1);

    crashes::crash(&mut server);

    assert_eq!(column(&server.waiting(&run, "OUTCOME_UNKNOWN")["steps"], "id"), json!(["command"]));
}

//! A template's `onFailure` steps.

use super::*;

const TEMPLATES: &str = "/api/v1/workflow-templates";

fn guarded(gate: &Gate, steps: Value, on_failure: Value, members: Value) -> String {
    let template = gate.template(json!({ "steps": steps, "onFailure": on_failure }));
    gate.automation(with(
        json!({ "teamId": gate.cast.team, "source": "api.call", "templateId": template }),
        members,
    ))
}

fn start(gate: &Gate, steps: Value, on_failure: Value) -> String {
    gate.start_run(&guarded(gate, steps, on_failure, json!({})), json!({}))
}

/// A step that fails at once, without calling anything.
fn broken() -> Value {
    note("broken", "{{payload.absent}}")
}

const BROKEN: &str =
    r#"Step broken failed: {{payload.absent}} has no value; if it is optional, add `| default: "…"`."#;

fn ids(run: &Value) -> Value {
    column(&run["steps"], "id")
}

#[test]
fn they_read_the_failure_while_the_run_is_open_and_it_ends_with_the_original_error() {
    let app = TestApp::start();
    let recorder = app.recorder();
    recorder.script([Answer::status(402).body(json!({ "code": "declined" })), Answer::held()]);
    let body = json!({
        "failure": "{{failure.step}}: {{failure.error}}",
        "earlier": "{{steps.first.text}} {{steps.first.failed}}",
        "failed": "{{steps.charge.body.code}} {{steps.charge.failed}}",
        "later": "{{steps.ship.status}}",
        "order": "{{payload.order}}",
    });
    let steps = json!([note("first", "Hello"), recorder.step("charge"), recorder.step("ship")]);
    let on_failure =
        json!([with(recorder.step("undo"), json!({ "body": body })), note("log", "{{steps.undo.status}}")]);
    let automation = guarded(&app, steps, on_failure, json!({}));
    let run = app.start_run(&automation, json!({ "payload": { "order": 7 } }));

    let undo = &recorder.await_calls(2)[1];
    let open = app.run(&run);
    assert_eq!((&open["status"], &open["finishedAt"]), (&json!("RUNNING"), &Value::Null));
    assert_eq!(open["failure"], json!({ "step": "charge", "error": "the server answered 402", "round": 1 }));
    assert_eq!(app.open_alerts(), [""; 0]);
    recorder.release();

    let ended = app.finished(&run);
    assert_ended(&ended, "FAILED", "Step charge failed: the server answered 402.");
    assert_eq!(ids(&ended), json!(["first", "charge", "undo", "log"]));
    assert_eq!(ended["steps"][3]["failure"], ended["failure"]);
    assert_eq!(undo.header("idempotency-key"), format!("{run}/undo"));
    let expected = json!({
        "failure": "charge: the server answered 402", "earlier": "Hello false", "failed": "declined true",
        "later": "", "order": "7",
    });
    assert_eq!(undo.body, expected);
}

#[test]
fn they_do_not_run_after_a_success_a_skip_a_cancel_or_a_rejection() {
    let app = TestApp::start();
    let tell = || json!([note("tell", "")]);
    let skipped = with(note("a", ""), json!({ "if": { "path": "payload.never", "op": "exists" } }));
    let forgiven = with(broken(), json!({ "continueOnError": true }));
    let mut runs = vec![
        (start(&app, json!([note("a", "")]), tell()), "SUCCESS"),
        (start(&app, json!([forgiven]), tell()), "SUCCESS"),
        (start(&app, json!([skipped]), tell()), "SKIPPED"),
    ];
    for verb in ["cancel", "reject"] {
        let run = start(&app, json!([approval()]), tell());
        assert_eq!(app.waiting(&run, "APPROVAL")["steps"][0]["next"], Value::Null);
        app.steer(&run, verb).is(200);
        runs.push((run, "CANCELLED"));
    }

    for (run, status) in runs {
        let run = app.finished(&run);
        assert_eq!((text(&run["status"]), run["steps"].as_array().unwrap().len()), (status, 1));
    }
}

#[test]
fn a_failure_among_them_ends_them_unless_it_may_be_passed_and_never_starts_them_again() {
    let app = TestApp::start();
    let recorder = app.recorder();
    recorder.script(vec![Answer::status(400); 2]);
    let optional = with(recorder.step("optional"), json!({ "continueOnError": true }));
    let on_failure = json!([optional, recorder.step("needed"), recorder.step("never")]);

    let run = app.finished(&start(&app, json!([broken()]), on_failure));

    assert_eq!((&run["status"], &run["error"]), (&json!("FAILED"), &json!(BROKEN)));
    assert_eq!(column(&run["steps"], "status"), json!(["FAILED", "FAILED", "FAILED"]));
    assert_eq!(recorder.paths(), ["/optional", "/needed"]);
}

#[test]
fn they_branch_on_the_step_that_failed_and_a_command_is_told_of_it() {
    let app = TestApp::start();
    let fork = |id, condition, taken, otherwise| {
        let paths = json!([{ "name": "If", "if": condition, "steps": [taken] }, { "name": "Else", "steps": [otherwise] }]);
        json!({ "id": id, "kind": "control.paths", "paths": paths })
    };
    let is_broken = json!({ "path": "failure.step", "op": "is", "value": "broken" });
    let steps = json!([fork("route", json!({ "path": "now", "op": "exists" }), broken(), note("other", ""))]);
    let on_failure = json!([fork("which", is_broken, app.script("cat", json!({})), note("unknown", ""))]);

    let run = app.finished(&start(&app, steps, on_failure));

    assert_eq!(ids(&run), json!(["route", "broken", "which", "command"]));
    assert_eq!(run["steps"][3]["output"]["json"]["failure"]["step"], "broken");
}

#[test]
fn the_failure_counts_once_and_the_caller_is_told_once() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let on_failure = json!([note("log", ""), note("also", "{{payload.absent}}")]);
    let automation =
        guarded(&app, json!([broken()]), on_failure.clone(), json!({ "disableAfterFailures": 2 }));
    for is_on in [true, false] {
        app.finished(&app.start_run(&automation, json!({})));
        assert_eq!(
            app.lead().get(&format!("/api/v1/automations/events/{automation}")).is(200)["enabled"],
            is_on
        );
    }
    let alerts = app.lead().items("/api/v1/alerts?dismissed=false");
    assert_eq!(alerts.iter().find(|alert| alert["kind"] == "RUN_FAILED").unwrap()["count"], 2);

    let desk = json!({ "name": "Desk", "url": recorder.url, "acceptTemplateWebhookLaunches": true });
    app.lead().post(&format!("/api/v1/teams/{}/callback-endpoints", app.cast.team), desk).is(201);
    let webhook = app.webhook(&app.template(json!({ "steps": [broken()], "onFailure": on_failure })));
    let run = webhook.unsigned(json!({ "callback": { "url": recorder.url } }).to_string()).send().is(202);
    app.finished(text(&run["runId"]));

    assert!(recorder.await_calls(1)[0].body.to_string().contains("FAILED"));
    assert_eq!(app.lead().items(&format!("/api/v1/teams/{}/messages", app.cast.team)).len(), 1);
}

#[test]
fn their_writes_and_money_come_from_the_runs_budgets() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let paid = |id| with(recorder.step(id), json!({ "maxCostUsd": 1, "continueOnError": true }));
    for (limit, why) in [
        (json!({ "runBudget": { "externalWrites": 2 } }), "2 external writes"),
        (json!({ "monthlyBudgetUsd": 2 }), "monthly budget"),
    ] {
        let on_failure = json!([paid("second"), paid("third"), note("never", "")]);
        let automation = guarded(&app, json!([paid("first"), broken()]), on_failure, limit);

        let run = app.finished(&app.start_run(&automation, json!({})));

        assert_eq!((&run["error"], &run["costUsd"]), (&json!(BROKEN), &json!(2)));
        assert_eq!(ids(&run), json!(["first", "broken", "second", "third"]));
        assert_mentions(&run["steps"][3]["error"], why);
    }
    assert_eq!(recorder.paths(), ["/first", "/second", "/first", "/second"]);
}

#[test]
fn a_run_that_used_up_its_wall_clock_has_two_more_minutes_for_them() {
    let app = TestApp::start();
    let [work, first, second] = [(); 3].map(|()| app.held_command("", json!({})));
    let named = |step: &Value, id| with(step.clone(), json!({ "id": id, "continueOnError": true }));
    let on_failure = json!([named(&first.step, "first"), named(&second.step, "second"), note("never", "")]);
    let run = start(&app, json!([work.step]), on_failure);
    work.await_starts(1);
    app.advance_with_runs_open(MINUTE * 10);
    first.await_starts(1);
    app.advance_with_runs_open(SECOND * 119);
    first.release_all();
    second.await_starts(1);

    app.advance_with_runs_open(SECOND);

    let run = app.finished(&run);
    assert_ended(&run, "TIMED_OUT", "Step command failed: the run has used its wall clock of 10 minutes");
    assert_eq!(column(&run["steps"], "status"), json!(["FAILED", "SUCCESS", "FAILED"]));
}

#[test]
fn one_that_calls_the_automations_own_hook_starts_no_loop() {
    let app = TestApp::start();
    app.set("egress.allowedNetworks", json!(["127.0.0.1/32"]));
    let automation = app.automation(json!({ "teamId": app.cast.team, "source": "hook.call" }));
    let hook = app.hook(&automation);
    let headers = json!({ "Authorization": format!("Bearer {}", hook.secret) });
    let again = json!({ "id": "again", "kind": "http", "url": hook.url, "headers": headers, "body": {} });
    let template = app.template(json!({ "steps": [broken()], "onFailure": [again] }));
    app.change_automation(&automation, json!({ "templateId": template }));

    hook.bearer("{}").send().is(202);

    assert_eq!(app.settle().len(), 1);
    assert_eq!(column(&json!(app.decisions()), "outcome"), json!(["SUPPRESSED_LOOP", "STARTED"]));
}

#[test]
fn stopping_them_ends_the_run_with_its_failure() {
    let app = TestApp::start();
    for verb in ["cancel", "reject"] {
        let run = start(&app, json!([broken()]), json!([approval(), note("never", "")]));
        app.waiting(&run, "APPROVAL");

        app.steer(&run, verb).is(200);

        let run = app.finished(&run);
        assert_ended(&run, "FAILED", BROKEN);
        assert_eq!(column(&run["steps"], "status"), json!(["FAILED", "CANCELLED"]));
    }
}

#[test]
fn a_kill_among_them_repeats_none() {
    let mut server = Process::start();
    let recorder = server.recorder();
    let run = start(&server, json!([broken()]), json!([recorder.step("a"), approval(), recorder.step("b")]));
    server.waiting(&run, "APPROVAL");

    crashes::crash(&mut server);
    server.steer(&run, "approve").is(200);

    assert_ended(&server.finished(&run), "FAILED", BROKEN);
    assert_eq!(recorder.paths(), ["/a", "/b"]);
}

#[test]
fn a_resumed_run_that_fails_again_has_another_round_under_other_keys() {
    let app = TestApp::start();
    let recorder = app.recorder();
    recorder.script([400, 200, 200, 409].map(Answer::status));
    let tell = with(recorder.step("tell"), json!({ "body": "{{failure.step}} {{steps.a.failed}}" }));
    let run = start(&app, json!([recorder.step("a"), approval(), recorder.step("b")]), json!([tell]));
    assert_ended(&app.finished(&run), "FAILED", "Step a failed");

    app.steer(&run, "resume").is(200);
    assert_eq!(app.waiting(&run, "APPROVAL")["failure"], Value::Null);
    app.steer(&run, "approve").is(200);
    assert_ended(&app.finished(&run), "FAILED", "Step b failed");
    app.steer(&run, "resume").is(200);

    let ended = app.finished(&run);
    assert_succeeded(&ended);
    let calls = recorder.calls();
    let keys = Vec::from_iter(calls.iter().map(|call| call.header("idempotency-key").replace(&run, "")));
    assert_eq!(keys, ["/a", "/tell", "/a", "/b", "/tell.2", "/b"]);
    assert_eq!((&calls[1].body, &calls[4].body), (&json!("a true"), &json!("b false")));
    assert_eq!(ids(&ended), json!(["a", "ask", "b", "tell", "tell"]));
    assert_eq!(
        ended["steps"][3]["failure"],
        json!({ "step": "a", "error": "the server answered 400", "round": 1 })
    );
    assert_eq!(
        ended["steps"][4]["failure"],
        json!({ "step": "b", "error": "the server answered 409", "round": 2 })
    );
}

#[test]
fn every_rule_for_saving_steps_holds_for_them() {
    let app = TestApp::start();
    let fine = || json!([note("a", "")]);
    let fifty = Value::from_iter((0..50).map(|n| note(&format!("n{n}"), "")));
    let heavy = Value::from_iter((0..14).map(|n| note(&format!("n{n}"), &"x".repeat(19_000))));
    let tested = with(note("a", ""), json!({ "if": { "path": "failure.step", "op": "exists" } }));
    for (steps, on_failure, field, words) in [
        (fine(), json!([note("a", "")]), "onFailure[0].id", "already called"),
        (fine(), json!([slack_post("#random", "Hi")]), "onFailure[0]", "not granted"),
        (fine(), json!([note("b", "{{secrets.KEY}}")]), "onFailure[0]", "only in an http step"),
        (fine(), json!([note("b", "{{failure.cause}}")]), "onFailure[0]", "use step or error"),
        (fine(), json!(note("b", "")), "onFailure", "must be a list"),
        (fine(), fifty, "onFailure", "at most 50 steps"),
        (fine(), heavy, "onFailure", "256 KB"),
        (json!([]), fine(), "steps", "between 1 and 50"),
        (json!([note("a", "{{failure.error}}")]), json!([]), "steps[0]", "only by the onFailure steps"),
        (json!([tested]), json!([]), "steps[0]", "only by the onFailure steps"),
        (json!([note("a", "{{steps.b.text}}")]), json!([note("b", "")]), "steps[0]", "earlier step"),
    ] {
        let draft =
            json!({ "name": "Refused", "teamId": app.cast.team, "steps": steps, "onFailure": on_failure });
        let reply = app.lead().post(TEMPLATES, draft);
        assert!((400..500).contains(&reply.status), "{words}: {}", reply.text);
        assert!(reply.text.contains(field) && reply.text.contains(words), "{}", reply.text);
    }
    let unfilled = app.template(json!({ "steps": fine(), "onFailure": [note("b", "{{branch}}")] }));
    let reply =
        app.try_automation(json!({ "teamId": app.cast.team, "source": "api.call", "templateId": unfilled }));
    assert!(reply.text.contains("{{branch}}, which no when fills"), "{}", reply.text);
}

#[test]
fn they_are_part_of_the_version_and_hidden_from_readers_as_other_steps_are() {
    let app = TestApp::start();
    let page = json!({ "id": "page", "kind": "http", "method": "POST", "url": "https://example.com/t0ken" });
    let path = format!("{TEMPLATES}/{}", app.template(json!({ "steps": [note("a", "")] })));
    let change = |members| {
        let saved = app.lead().patch(&path, members).is(200);
        json!([saved["version"], column(&saved["steps"], "id"), column(&saved["onFailure"], "id")])
    };

    assert_eq!(change(json!({ "onFailure": [] })), json!([1, ["a"], []]));
    assert_eq!(change(json!({ "onFailure": [page] })), json!([2, ["a"], ["page"]]));
    assert_eq!(change(json!({ "steps": [note("b", "")] })), json!([3, ["b"], ["page"]]));
    assert_eq!(change(json!({ "onFailure": null })), json!([4, ["b"], []]));
    assert_eq!(change(json!({ "version": 2 })), json!([2, ["a"], ["page"]]));

    for address in [path.clone(), format!("{path}/versions")] {
        assert!(app.lead().get(&address).text.contains("t0ken"));
        let masked = app.member().get(&address).text;
        assert!(masked.contains("https://example.com/") && !masked.contains("t0ken"), "{masked}");
    }
}

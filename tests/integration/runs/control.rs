//! `if`, paths and waits.

use super::*;
use crate::support::model_api::Line;

fn is(path: &str, value: &str) -> Value {
    json!({ "path": path, "op": "is", "value": value })
}

fn only_if(step: Value, condition: Value) -> Value {
    with(step, json!({ "if": condition }))
}

#[test]
fn the_first_path_that_holds_is_taken_and_the_run_goes_on_after_the_fork() {
    let app = TestApp::start();
    let inner = json!({ "id": "inner", "kind": "control.paths", "paths": [
        { "name": "Night", "if": is("payload.time", "night"), "steps": [note("wake", "")] },
    ] });
    let fork = json!({ "id": "fork", "kind": "control.paths", "paths": [
        { "name": "Urgent", "if": is("payload.level", "high"), "steps": [note("page", ""), inner] },
        { "name": "Also", "if": is("payload.time", "night"), "steps": [] },
        { "name": "Otherwise", "steps": [note("file", "")] },
    ] });
    let automation = app.doing(json!([fork, note("end", "{{steps.fork.path}}")]), json!({}));

    for (level, time, path, steps) in [
        ("high", "night", "Urgent", json!(["fork", "page", "inner", "wake", "end"])),
        ("high", "day", "Urgent", json!(["fork", "page", "inner", "end"])),
        ("low", "night", "Also", json!(["fork", "end"])),
        ("low", "day", "Otherwise", json!(["fork", "file", "end"])),
    ] {
        let run =
            app.finished(&app.start_run(&automation, json!({ "payload": { "level": level, "time": time } })));
        assert_eq!(column(&run["steps"], "id"), steps);
        assert_eq!(run["steps"].as_array().unwrap().last().unwrap()["output"]["text"], path);
    }
}

#[test]
fn a_fork_can_be_the_last_step() {
    let app = TestApp::start();
    let path =
        |name: &str| json!({ "name": name, "if": is("payload.take", name), "steps": [note(name, "")] });
    let fork = json!({ "id": "fork", "kind": "control.paths", "paths": [path("a"), path("b")] });
    for (take, steps) in [("a", json!(["fork", "a"])), ("b", json!(["fork", "b"])), ("c", json!(["fork"]))] {
        let run = app.run_steps(json!([fork]), json!({ "take": take }));
        assert_eq!((&run["status"], column(&run["steps"], "id")), (&json!("SUCCESS"), steps));
    }
}

#[test]
fn a_step_whose_condition_fails_is_skipped_and_a_run_of_only_such_steps_is_too() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let fork = json!({ "id": "fork", "kind": "control.paths", "paths": [{ "name": "All", "steps": [recorder.step("inside")] }] });
    let steps = json!([
        only_if(note("first", "yes"), is("payload.go", "yes")),
        only_if(recorder.step("call"), is("steps.first.text", "yes")),
        only_if(fork, is("payload.go", "never")),
    ]);

    let idle = app.run_steps(steps.clone(), json!({ "go": "no" }));
    assert_eq!((&idle["status"], recorder.calls().len()), (&json!("SKIPPED"), 0));
    assert_mentions(&idle["steps"][0]["action"], "payload.go");

    let busy = app.run_steps(steps, json!({ "go": "yes" }));
    assert_succeeded(&busy);
    assert_eq!(column(&busy["steps"], "status"), json!(["SUCCESS", "SUCCESS", "SKIPPED"]));
    assert_eq!(recorder.paths(), ["/call"]);
}

#[test]
fn a_wait_spends_no_wall_clock_and_the_run_keeps_the_version_it_began_with() {
    let app = TestApp::start();
    let run = app.start_steps(json!([wait(86_400), note("after", "old")]), json!({}));
    let waiting = app.waiting(&run, "TIMER");
    assert_mentions(&waiting["waitingUntil"], "2026-03-11T12:00:00");
    let template = format!("/api/v1/workflow-templates/{}", text(&waiting["templateId"]));
    app.lead().patch(&template, json!({ "steps": [note("after", "new")] })).is(200);

    app.advance_with_runs_open(DAY - SECOND);
    assert!(!has_work_due(&app));
    app.advance_with_runs_open(SECOND);

    assert_eq!(app.finished(&run)["steps"][1]["output"]["text"], "old");
}

#[test]
fn a_cancel_ends_a_wait_at_once_and_a_call_once_it_is_answered() {
    let app = TestApp::start();
    let recorder = app.recorder();
    recorder.script([Answer::held()]);
    let [sleeper, caller] = [wait(60), recorder.step("first")]
        .map(|first| app.start_steps(json!([first, recorder.step("next")]), json!({})));
    app.waiting(&sleeper, "TIMER");
    recorder.await_calls(1);

    app.member().post(&format!("/api/v1/runs/{sleeper}/cancel"), json!({})).is(403);
    app.steer(&sleeper, "cancel").is(200);
    assert_eq!(app.steer(&caller, "cancel").is(200)["cancelling"], true);
    recorder.release();

    for (run, step) in [(sleeper, "CANCELLED"), (caller, "SUCCESS")] {
        let run = app.finished(&run);
        assert_eq!((&run["status"], column(&run["steps"], "status")), (&json!("CANCELLED"), json!([step])));
    }
    assert_eq!(recorder.paths(), ["/first"]);
}

#[test]
fn running_again_repeats_the_occurrence_past_the_cooldown_but_not_past_the_cap() {
    let app = TestApp::start();
    let repository = app.repository();
    let template = app.template(json!({ "steps": [note("run", "{{payload.workflow_run.id}}"), approval()] }));
    app.on_failure(&repository, json!({ "templateId": template, "maxRunsPerDay": 2 }));
    let end = |run: &str| {
        app.waiting(run, "APPROVAL");
        app.steer(run, "run-again").refuses(409, "CONFLICT");
        app.steer(run, "reject").is(200);
        app.finished(run)
    };
    let first = id(&end(text(&repository.fail(77, "main", "a").is(202)["runId"])));

    let again = app.steer(&first, "run-again").is(200);

    let second = end(text(&again["runId"]));
    assert_eq!(
        (&second["steps"][0]["output"]["text"], &second["requestedBy"]),
        (&json!("77"), &json!("lead@example.com"))
    );
    assert_eq!(app.steer(&id(&second), "run-again").outcome(), "SUPPRESSED_DAILY_CAP");
    assert_eq!(repository.fail(77, "main", "a").outcome(), "duplicate");
}

#[test]
fn no_character_of_a_payload_or_an_answer_keeps_a_step_from_being_recorded() {
    let app = TestApp::start();
    let (recorder, model) = (app.recorder(), ai::connect(&app, ai::PROVIDERS[1]));
    recorder.script([Answer::status(200).body(json!("a\0b"))]);
    model.script([Line::Call(vec![("a\0b", json!("\0"))]), Line::Say("a\0b")]);
    let produces = json!({ "produces": { "entity": "{{payload.text}}", "commit": "{{payload.text}}" } });
    let ask = json!({ "message": "{{payload.text}}{{steps.ai.summary}}" });
    let steps = json!([
        only_if(note("skipped", ""), is("payload.text", "other")),
        with(recorder.step("call"), produces),
        app.script("true", json!({ "env": { "TEXT": "{{payload.text}}" } })),
        ai::step(json!({})),
        with(approval(), ask),
    ]);

    let run = app.start_steps(steps, json!({ "text": "a\0b".repeat(2000) }));

    app.waiting(&run, "APPROVAL");
    app.steer(&run, "approve").is(200);
    assert_succeeded(&app.finished(&run));
}

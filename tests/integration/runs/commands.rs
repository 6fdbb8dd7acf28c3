//! The `command` step: what it is given, and what is made of its output.

use super::*;

/// Stories that `sandbox` tells again under bubblewrap, each with the command's other members.
pub(super) fn a_large_payload_arrives_whole(members: Value) {
    let app = TestApp::start();
    let step = with(app.script("cat", members), json!({ "input": "For {{run.automation}}" }));
    let payload = json!({ "text": "é€ \"x\"\n\0".repeat(20_000), "id": 12_345_678_901_234_567_890_u64 });

    let run = app.run_steps(json!([note("first", "Hello"), step]), payload.clone());

    let given = &run["steps"][1]["output"]["json"];
    assert!(given["payload"] == payload, "{}", run["error"]);
    assert_eq!((&given["run"]["id"], &given["steps"]["first"]["text"]), (&run["id"], &json!("Hello")));
    assert_eq!(given["input"], format!("For {}", text(&run["automationName"])));
}

pub(super) fn secrets_are_masked(members: Value) {
    let app = TestApp::start();
    let script = r#"echo "out $TOKEN $TITLE"; echo "err $TOKEN" >&2; printf '{"token":"%s"}' "$TOKEN""#;
    let own = json!({ "secrets": { "TOKEN": "hunter2-secret" }, "env": { "TITLE": "{{payload.title}}" } });

    let run =
        app.run_steps(json!([app.script(script, with(own, members))]), json!({ "title": "$(id) `id`" }));

    let log = app.run_log(&id(&run));
    assert!(log.contains("out [secret] $(id) `id`\n") && log.contains("err [secret]\n"), "{log}");
    assert_eq!(run["steps"][0]["output"]["json"], json!({ "token": "[secret]" }));
    let commands = app.admin().get("/api/v1/commands").text;
    assert!(!format!("{run}{log}{commands}").contains("hunter2"));
}

#[test]
fn a_200_kb_payload_arrives_whole() {
    a_large_payload_arrives_whole(json!({}));
}

#[test]
fn secrets_stay_out_of_the_log_and_the_output() {
    secrets_are_masked(json!({}));
}

#[test]
fn the_log_can_be_read_while_the_command_runs_and_a_cancel_stops_it() {
    let app = TestApp::start();
    let step = app.script("echo begun; sleep 300; echo ended", json!({}));
    let run = app.start_steps(json!([step, note("after", "")]), json!({}));
    eventually("the first line", || (app.run_log(&run) == "begun\n").then_some(()));
    let path = format!("/api/v1/runs/{run}/log?after=1");
    assert_eq!(app.member().get(&path).is(200), json!({ "items": [], "next": 1 }));

    app.steer(&run, "cancel").is(200);

    let finished = app.finished(&run);
    assert_ended(&finished, "CANCELLED", "Cancelled by lead@example.com");
    assert_eq!(column(&finished["steps"], "status"), json!(["CANCELLED"]));
    assert_eq!(app.member().get(&path).is(200), json!({ "items": [], "next": null }));
    app.steer(&run, "cancel").refuses(409, "CONFLICT");
}

#[test]
fn binary_and_endless_output_is_stored_as_bounded_text() {
    let app = TestApp::start();
    let script = r"printf 'a\0\377\033[1mb\n'; head -c 3000000 /dev/zero; echo; echo '[1]'";

    let run = app.run_steps(json!([app.script(script, json!({ "maxOutputBytes": 1000 }))]), json!({}));

    let log = app.run_log(&id(&run));
    assert!(log.starts_with("a\u{fffd}\u{fffd}b\n") && log.contains("output limit") && log.len() < 1100);
    assert!(log.ends_with("\n[1]\n"), "{log}");
    assert_eq!(run["steps"][0]["output"]["json"], json!([1]));
}

#[test]
fn a_failing_command_is_tried_again_only_if_repeatable() {
    let app = TestApp::start();
    let once = app.run_steps(json!([app.script("echo try; exit 3", json!({}))]), json!({}));
    assert_ended(&once, "FAILED", "exited with code 3");
    assert_eq!(app.run_log(&id(&once)), "try\n");

    let flaky =
        app.script("echo try; [ -e tried ] || { touch tried; exit 3; }", json!({ "repeatable": true }));
    let run = app.start_steps(json!([flaky]), json!({}));
    app.waiting(&run, "RETRY");
    app.advance_with_runs_open(SECOND * 2);
    assert_succeeded(&app.finished(&run));
    assert_eq!(app.run_log(&run), "try\ntry\n");
}

#[test]
fn a_program_that_cannot_start_fails_the_run_and_costs_nothing() {
    let app = TestApp::start();
    let step = app.script("", json!({ "argv": ["no-such-program"], "maxCostUsd": 5 }));

    let run = app.run_steps(json!([step]), json!({}));

    assert_ended(&run, "FAILED", "`no-such-program` was not found");
    assert_eq!((&run["costUsd"], &run["costUnknown"]), (&json!(0), &json!(false)));
}

#[test]
fn a_workspace_lasts_and_the_directory_of_a_run_goes_with_it() {
    let app = TestApp::start();
    app.admin().post("/api/v1/workspaces", json!({ "name": "shop" })).is(201);
    app.set("grants.workspaces", json!(["shop"]));
    let step = app.script("echo x >>count; wc -l <count", json!({}));
    let named = |id: &str| with(step.clone(), json!({ "id": id, "workspace": " Shop " }));
    let steps = json!([named("a"), step, named("b"), with(step.clone(), json!({ "id": "again" }))]);

    for expected in [json!([1, 1, 2, 2]), json!([3, 1, 4, 2])] {
        let run = app.run_steps(steps.clone(), json!({}));
        assert_eq!(column(&column(&run["steps"], "output"), "json"), expected);
    }
    let left = || std::fs::read_dir(app.database.directory().join("runs")).unwrap().count();
    eventually("the runs' directories to go", || (left() == 0).then_some(()));
}

//! Bodies of megabytes take turns in memory.

use super::*;

fn padded(number: u64, megabytes: usize) -> String {
    let run = fixtures::failed_run(number, &format!("branch-{number}"), &number.to_string());
    with(run, json!({ "padding": "x".repeat(megabytes << 20) })).to_string()
}

/// Returns the run.
fn start(app: &TestApp, repository: &Endpoint, number: u64, megabytes: usize) -> String {
    repository.github("workflow_run", padded(number, megabytes)).send().is(202);
    id(&app.runs()[0])
}

#[test]
fn a_run_without_room_for_its_body_waits_and_keeps_its_place_and_holds_up_no_small_one() {
    let app = TestApp::start();
    let (recorder, repository) = (app.recorder(), app.repository());
    recorder.script([Answer::held()]);
    let steps = json!([recorder.step("call"), note("read", "{{payload.action}}")]);
    app.on_failure(&repository, json!({ "templateId": app.template(json!({ "steps": steps })) }));
    let first = start(&app, &repository, 1, 20);
    recorder.await_calls(1);

    let second = start(&app, &repository, 2, 13);
    assert_eq!(app.waiting(&second, "SLOT")["steps"], json!([]));
    let would_fit = start(&app, &repository, 3, 1);
    app.waiting(&would_fit, "SLOT");
    assert_succeeded(&app.finished(&start(&app, &repository, 4, 0)));
    app.steer(&would_fit, "cancel").is(200);
    assert_eq!(app.finished(&would_fit)["status"], "CANCELLED");

    recorder.release();
    let ended = eventually("the others to end", || {
        app.advance_with_runs_open(SECOND / 50);
        Some([&first, &second].map(|run| app.run(run)))
            .filter(|runs| runs.iter().all(|run| run["status"] == "SUCCESS"))
    });
    assert_eq!(ended[1]["steps"][1]["output"]["text"], "completed");
    assert_eq!(recorder.calls().len(), 3);
}

#[test]
fn commands_are_bounded_by_their_slots_and_take_no_room() {
    let app = TestApp::start();
    let (command, repository) = (app.held_command("", json!({})), app.repository());
    app.on_failure(&repository, json!({ "templateId": app.template(json!({ "steps": [command.step] })) }));

    let runs = [1, 2].map(|number| start(&app, &repository, number, 17));

    assert_eq!(command.await_starts(2), runs);
    command.release_all();
}

#[test]
fn a_command_that_was_paused_goes_back_to_its_slot_without_waiting_for_room() {
    let app = TestApp::start();
    let (recorder, command, repository) = (app.recorder(), app.held_command("", json!({})), app.repository());
    let automate = |branch: &str, steps| {
        let template = app.template(json!({ "steps": steps }));
        app.on_failure(
            &repository,
            json!({ "templateId": template, "filters": { "branchPatterns": [branch] } }),
        );
    };
    automate("branch-1", json!([recorder.step("call"), note("read", "{{payload.action}}")]));
    automate("branch-2*", json!([command.step]));
    app.set("limits.concurrentStepsPerAutomation", json!(1));
    recorder.script([Answer::held()]);
    start(&app, &repository, 1, 20);
    recorder.await_calls(1);
    let ahead = start(&app, &repository, 21, 0);
    command.await_starts(1);
    let run = start(&app, &repository, 22, 13);

    app.admin().post("/api/v1/pause", json!({})).is(200);
    command.release(&ahead);
    app.waiting(&run, "PAUSE");
    app.admin().post("/api/v1/resume", json!({})).is(204);

    assert_eq!(command.await_starts(2), [ahead, run]);
    command.release_all();
    recorder.release();
}

#[test]
fn held_ones_that_are_released_in_several_rounds_meet_a_cap_in_the_order_they_came() {
    let app = TestApp::start();
    let repository = app.repository();
    app.on_failure(&repository, json!({ "maxRunsPerDay": 3 }));
    app.admin().post("/api/v1/pause", json!({})).is(200);
    for (number, megabytes) in [(1, 3), (2, 3), (3, 5), (4, 0), (5, 3)] {
        repository.github("workflow_run", padded(number, megabytes)).send().is(202);
    }

    app.admin().post("/api/v1/resume", json!({})).is(204);
    block_on(app.engine.release_held()).unwrap();

    let capped = "SUPPRESSED_DAILY_CAP";
    assert_eq!(holding::outcomes(&app), ["STARTED", "STARTED", "STARTED", capped, capped]);
}

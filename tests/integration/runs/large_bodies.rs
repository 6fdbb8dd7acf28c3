//! Bodies of megabytes take turns in memory.

use super::*;

fn padded(number: u64, megabytes: usize) -> String {
    let run = fixtures::failed_run(number, &format!("branch-{number}"), &number.to_string());
    with(run, json!({ "padding": "x".repeat(megabytes << 20) })).to_string()
}

#[test]
fn a_run_without_room_for_its_body_waits_and_holds_up_no_small_one() {
    let app = TestApp::start();
    let (recorder, repository) = (app.recorder(), app.repository());
    recorder.script([Answer::held()]);
    let template =
        app.template(json!({ "steps": [recorder.step("call"), note("read", "{{payload.action}}")] }));
    app.on_failure(&repository, json!({ "templateId": template }));
    let start = |number, megabytes| {
        repository.github("workflow_run", padded(number, megabytes)).send().is(202);
        id(&app.runs()[0])
    };
    let first = start(1, 20);
    recorder.await_calls(1);

    let [second, dropped] = [2, 3].map(|number| start(number, 13));
    assert_eq!(app.waiting(&second, "SLOT")["steps"], json!([]));
    app.waiting(&dropped, "SLOT");
    assert_succeeded(&app.finished(&start(4, 0)));
    app.steer(&dropped, "cancel").is(200);
    assert_eq!(app.finished(&dropped)["status"], "CANCELLED");

    recorder.release();
    assert_succeeded(&app.finished(&first));
    app.advance_with_runs_open(SECOND);
    assert_eq!(app.finished(&second)["steps"][1]["output"]["text"], "completed");
    assert_eq!(recorder.calls().len(), 3);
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

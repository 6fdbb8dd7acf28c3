//! `kill -9` of the real binary wherever a run stands, and a gentler stop.

use super::*;
use crate::support::model_api::Line;

/// Without waiting out the dead server's leases, as a server on PostgreSQL would.
pub(super) fn crash(server: &mut Process) {
    server.kill();
    server.database.execute("UPDATE open_runs SET due_at = 0 WHERE leased");
    server.crash_and_restart();
}

#[test]
fn a_kill_at_each_step_boundary_repeats_nothing() {
    let mut server = Process::start();
    let (recorder, slack) = (server.recorder(), server.slack_api());
    let commands = [(); 3].map(|()| server.held_command("", json!({})));
    let held = |n: usize| with(commands[n].step.clone(), json!({ "id": format!("command-{n}") }));
    let steps = json!([held(0), recorder.step("call"), held(1), held(2), slack_post("#deploys", "Done")]);
    let run = server.start_steps(steps, json!({}));

    // A pause is what stops a run exactly between two steps.
    for command in &commands {
        command.await_starts(1);
        server.admin().post("/api/v1/pause", json!({})).is(200);
        command.release_all();
        server.waiting(&run, "PAUSE");
        crash(&mut server);
        server.admin().post("/api/v1/resume", json!({})).is(204);
    }

    let finished = server.finished(&run);
    assert_succeeded(&finished);
    assert_eq!(column(&finished["steps"], "attempts"), json!([1, 1, 1, 1, 1]));
    assert!(commands.iter().all(|command| command.starts().len() == 1));
    assert_eq!((recorder.calls().len(), slack.messages().len()), (1, 1));
}

/// The kill lands just before or just after each step's record, and both must do.
#[test]
fn a_kill_as_each_step_ends_loses_no_run_and_repeats_no_finished_step() {
    let mut server = Process::start();
    let (recorder, ids) = (server.recorder(), ["a", "b", "c", "d"]);
    let automation = server.doing(json!(ids.map(|id| recorder.step(id))), json!({}));
    for boundary in 0..=ids.len() {
        let before = recorder.calls().len();
        let runs = [(); 5].map(|()| server.start_run(&automation, json!({})));
        recorder.await_calls(before + boundary * runs.len());
        crash(&mut server);

        for run in runs {
            assert_succeeded(&server.finished(&run));
            let calls = recorder.calls().into_iter();
            let own = calls.filter(|call| call.header("idempotency-key").starts_with(&run));
            let mut paths: Vec<_> = own.map(|call| call.path).collect();
            assert!(paths.len() <= ids.len() + 1, "only the step in progress is repeated: {paths:?}");
            paths.sort();
            paths.dedup();
            assert_eq!(paths, ["/a", "/b", "/c", "/d"]);
        }
    }
    assert_eq!(server.database.rows("open_runs"), 0);
}

#[test]
fn a_wait_and_an_approval_outlast_a_kill() {
    let mut server = Process::start();
    let recorder = server.recorder();
    let sleeper = server.start_steps(json!([recorder.step("first"), wait(3600), note("end", "")]), json!({}));
    let asker = server.start_steps(json!([approval(), recorder.step("approved")]), json!({}));
    let until = server.waiting(&sleeper, "TIMER")["waitingUntil"].clone();
    server.waiting(&asker, "APPROVAL");

    crash(&mut server);

    server.steer(&asker, "approve").is(200);
    assert_succeeded(&server.finished(&asker));
    assert_eq!(server.waiting(&sleeper, "TIMER")["waitingUntil"], until);

    server.kill();
    let later = sluicegate::domain::time::Clock::system();
    later.advance(HOUR);
    let app = TestApp::serve(server.database.clone(), later, Some(server.cast.clone()));
    assert_succeeded(&app.finished(&sleeper));
    assert_eq!(recorder.paths(), ["/first", "/approved"]);
}

#[test]
fn an_interrupted_command_waits_for_a_person_and_holds_no_slot() {
    let mut server = Process::start();
    server.set("limits.concurrentSteps", json!(2));
    let command = server.held_command("", json!({ "maxCostUsd": 5 }));
    let automation = server.doing(json!([command.step, note("after", "Went on")]), json!({}));
    let [happened, lost] = [(); 2].map(|()| server.start_run(&automation, json!({})));
    command.await_starts(2);

    crash(&mut server);
    command.release_all();

    for run in [&happened, &lost] {
        let step = &server.waiting(run, "OUTCOME_UNKNOWN")["steps"][0];
        assert_eq!((&step["status"], &step["costUnknown"]), (&json!("OUTCOME_UNKNOWN"), &json!(true)));
    }
    assert_succeeded(&server.run_steps(json!([server.script("true", json!({}))]), json!({})));
    assert_eq!((command.starts().len(), server.open_alerts()), (2, vec!["OUTCOME_UNKNOWN".to_owned(); 2]));
    server.steer(&happened, "approve").refuses(409, "CONFLICT");
    server.member().post(&format!("/api/v1/runs/{lost}/retry-step"), json!({})).is(403);

    server.steer(&happened, "confirm-step").is(200);
    server.steer(&lost, "retry-step").is(200);

    for (run, attempts, cost) in [(&happened, 1, 5), (&lost, 2, 10)] {
        let run = server.finished(run);
        assert_eq!(column(&run["steps"], "status"), json!(["SUCCESS", "SUCCESS"]));
        assert_eq!((&run["steps"][0]["attempts"], &run["costUsd"]), (&json!(attempts), &json!(cost)));
    }
    assert_eq!(command.starts()[2..], [lost]);
    assert_eq!(server.open_alerts(), [""; 0]);
}

#[test]
fn an_answered_question_leaves_no_alert_even_if_the_retry_is_interrupted_too() {
    let mut server = Process::start();
    let command = server.held_command("", json!({}));
    let run = server.start_steps(json!([command.step]), json!({}));
    for attempt in 1..=2 {
        command.await_starts(attempt);
        assert_eq!(server.open_alerts(), [""; 0]);
        crash(&mut server);
        server.waiting(&run, "OUTCOME_UNKNOWN");
        assert_eq!(server.open_alerts(), ["OUTCOME_UNKNOWN"]);
        server.steer(&run, if attempt == 1 { "retry-step" } else { "cancel" }).is(200);
    }
    assert_ended(&server.finished(&run), "CANCELLED", "lead@example.com");
    assert_eq!(server.open_alerts(), [""; 0]);
}

#[test]
fn a_repeatable_command_is_tried_again_in_the_only_slot_but_not_for_ever() {
    let mut server = Process::start();
    server.set("limits.concurrentSteps", json!(1));
    let command = server.held_command("", json!({ "repeatable": true }));
    let automation = server.doing(json!([command.step]), json!({}));
    let [doomed, next] = [(); 2].map(|()| {
        let run = server.start_run(&automation, json!({}));
        command.await_starts(1);
        run
    });
    server.waiting(&next, "SLOT");
    for attempt in 1..=3 {
        assert_eq!(command.await_starts(attempt), vec![doomed.clone(); attempt]);
        crash(&mut server);
    }
    assert_ended(&server.finished(&doomed), "FAILED", "interrupted");

    command.await_starts(4);
    crash(&mut server);
    command.release_all();
    let finished = server.finished(&next);
    assert_eq!((&finished["status"], &finished["steps"][0]["attempts"]), (&json!("SUCCESS"), &json!(2)));
}

#[test]
fn a_conversation_goes_on_after_a_kill_without_repeating_a_turn() {
    let mut server = Process::start();
    let (recorder, model) = (server.recorder(), ai::connect(&server, ai::PROVIDERS[0]));
    let command = server.held_command("", json!({}));
    model.script([Line::Call(vec![("look", json!({})), ("command", json!({}))]), Line::Say("Both done.")]);
    let tools = [ai::tool(recorder.step("look")), ai::tool(command.step.clone())];
    let run = server.start_steps(json!([ai::step(json!({ "tools": tools }))]), json!({}));
    command.await_starts(1);

    crash(&mut server);
    server.waiting(&run, "OUTCOME_UNKNOWN");
    server.steer(&run, "confirm-step").is(200);

    let finished = server.finished(&run);
    assert_eq!(
        finished["steps"][0]["output"],
        json!({ "summary": "Both done.", "costUsd": 0.012, "toolCalls": 2 })
    );
    assert_eq!((recorder.calls().len(), command.starts().len(), model.requests().len()), (1, 1, 2));
    assert!(model.requests()[1].to_string().contains("what it returned was lost"));
    assert_eq!(server.lead().get("/api/v1/spend").is(200)["spentUsd"], json!(0.012));
}

#[test]
fn a_server_that_is_stopping_ends_the_step_in_progress_and_begins_no_other() {
    let mut app = TestApp::start();
    let recorder = app.recorder();
    recorder.script([Answer::held()]);
    let run = app.start_steps(json!([recorder.step("first"), note("server", "{{run.url}}")]), json!({}));
    recorder.await_calls(1);
    let address = app.url.replace("http://", "");

    std::thread::scope(|threads| {
        threads.spawn(|| {
            eventually("the server to stop listening", || std::net::TcpStream::connect(&address).err());
            recorder.release();
        });
        app.restart();
    });

    assert_eq!(app.finished(&run)["steps"][1]["output"]["text"], format!("{}/runs/{run}", app.url));
    assert_eq!(recorder.paths(), ["/first"]);
}

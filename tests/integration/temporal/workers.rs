//! `sluicegate worker` beside a real server and a real Temporal. Temporal keeps its own time, so these waits are real.

use sluicegate::domain::time::Clock;

use super::*;

/// A server started with `--temporal`.
struct Installation {
    gate: Gate,
    _running: Running,
    seeded: Process,
}

impl Installation {
    fn start() -> Self {
        let mut seeded = Process::start();
        seeded.kill();
        let mut running = Running::spawn(command(&seeded.database).args(["serve", "--temporal"]));
        let url = running.printed_after("Sluicegate is listening on ");
        Self {
            gate: Gate { url, cast: seeded.cast.clone(), clock: Clock::system() },
            _running: running,
            seeded,
        }
    }

    fn worker(&self, temporal: &Temporal) -> Running {
        worker(&self.seeded.database, temporal)
    }
}

impl std::ops::Deref for Installation {
    type Target = Gate;

    fn deref(&self) -> &Gate {
        &self.gate
    }
}

fn worker(database: &Database, temporal: &Temporal) -> Running {
    let mut running =
        Running::spawn(command(database).args(["worker", "--temporal-address", &temporal.address()]));
    running.printed_after("Sluicegate is working on ");
    running
}

fn wait(seconds: u32) -> Value {
    json!({ "id": "wait", "kind": "control.wait", "seconds": seconds })
}

fn approval() -> Value {
    json!({ "id": "ask", "kind": "approval" })
}

/// Until the workflow has gone to sleep, so that only a timer or a signal can move it.
#[track_caller]
fn asleep(gate: &Gate, temporal: &Temporal, run: &str, what: &str) {
    gate.waiting(run, what);
    eventually("a timer", || (temporal.events(run, "TIMER_STARTED") > 0).then_some(()));
}

#[test]
#[ignore = "needs a binary with the feature temporal, and Temporal"]
fn workflows_that_wait_for_an_origin_are_woken_when_it_answers() {
    let (server, temporal) = (Installation::start(), Temporal::start());
    let (target, _worker) = (Target::down(&server), server.worker(&temporal));
    let automation = server.doing(json!([target.step("call")]), json!({}));
    let runs = Vec::from_iter((0..40).map(|_| server.start_run(&automation, json!({}))));
    // In such a crowd the last to fail sleep for 20 seconds or more.
    let due = Vec::from_iter(runs.iter().map(|run| server.waiting(run, "RETRY")["waitingUntil"].clone()));

    target.come_back();

    let ended = Vec::from_iter(runs.iter().map(|run| server.finished(run)));
    ended.iter().for_each(assert_succeeded);
    assert_eq!(target.accepted().len(), 40);
    let (last_due, run) = due.iter().map(text).zip(&ended).max_by_key(|(due, _)| *due).unwrap();
    assert!(text(&run["finishedAt"]) < last_due, "{run}");
    temporal.await_status(&id(run), "COMPLETED");
    assert!(temporal.events(&id(run), "SIGNALED") > 1);
}

#[test]
#[ignore = "needs a binary with the feature temporal, and Temporal"]
fn a_worker_answers_a_caller_that_waits_on_the_server() {
    let (server, temporal) = (Installation::start(), Temporal::start());
    let _worker = server.worker(&temporal);
    crate::responding::waiting::a_caller_is_answered(&server);
}

#[test]
#[ignore = "needs a binary with the feature temporal, Temporal and git"]
fn a_change_goes_to_a_worker_with_another_disk_and_back() {
    let (server, temporal) = (Installation::start(), Temporal::start());
    let _worker = server.worker(&temporal);
    crate::git_hosts::checkouts::moving::there_and_back(&server, server.seeded.database.directory());
}

#[test]
#[ignore = "needs a binary with the feature temporal, and Temporal"]
fn workflows_that_wait_for_a_budget_are_woken_when_others_settle() {
    let (server, temporal) = (Installation::start(), Temporal::start());
    let _worker = server.worker(&temporal);
    crate::runs::budget_waits::ten_cheap_runs_of_a_dear_agent(&[&server]);
}

#[test]
#[ignore = "needs a binary with the feature temporal, and Temporal"]
fn a_worker_goes_through_the_rounds_of_a_repeat_and_the_items_of_a_list() {
    let (server, temporal) = (Installation::start(), Temporal::start());
    let _worker = server.worker(&temporal);
    crate::runs::repeats::rounds_go_on_until_the_condition_holds(&server);
    crate::runs::each::items_run_in_order(&server);
}

#[test]
#[ignore = "needs a binary with the feature temporal, and Temporal, bubblewrap and curl"]
fn a_worker_serves_a_sandbox() {
    let (server, temporal) = (Installation::start(), Temporal::start());
    let _worker = server.worker(&temporal);
    crate::runs::hosts::a_command_with_only_a_model_shows_what_it_was_refused(&server);
}

#[test]
#[ignore = "needs a binary with the feature temporal, and Temporal and Python"]
fn waits_are_timers_and_answers_are_signals() {
    let (server, temporal) = (Installation::start(), Temporal::start());
    let (recorder, _workers) = (server.recorder(), [server.worker(&temporal), own_worker(&temporal)]);
    connect(&server, &temporal);
    let sleeper =
        server.start_steps(json!([recorder.step("before"), wait(2), recorder.step("after")]), json!({}));
    assert_succeeded(&server.finished(&sleeper));
    assert_eq!(recorder.paths(), ["/before", "/after"]);
    assert_eq!(temporal.await_status(&sleeper, "COMPLETED")["type"]["name"], "SluicegateRun");
    // The one signal is that which it started with.
    assert_eq!(["TIMER_FIRED", "SIGNALED"].map(|kind| temporal.events(&sleeper, kind)), [1, 1]);

    let ship = with(workflow("own", "Ship"), json!({ "input": {} }));
    let asking = server.doing(json!([approval(), ship]), json!({}));
    let [approved, cancelled, stopped] = [(); 3].map(|()| server.start_run(&asking, json!({})));
    [&approved, &cancelled, &stopped].iter().for_each(|run| asleep(&server, &temporal, run, "APPROVAL"));
    server.steer(&cancelled, "cancel").is(200);
    assert_ended(&server.finished(&cancelled), "CANCELLED", "lead@example.com");
    temporal.tell(&stopped, "cancel");
    assert_ended(&server.finished(&stopped), "CANCELLED", "a request in Temporal");

    server.admin().post("/api/v1/pause", json!({})).is(200);
    server.steer(&approved, "approve").is(200);
    server.waiting(&approved, "PAUSE");
    eventually("it to sleep again", || (temporal.events(&approved, "TIMER_STARTED") == 2).then_some(()));
    server.admin().post("/api/v1/resume", json!({})).is(204);
    assert_eq!(server.finished(&approved)["steps"][1]["output"]["result"]["as"], format!("{approved}-own"));
    assert_eq!(temporal.events(&approved, "SIGNALED"), 3);
    for run in [&approved, &cancelled, &stopped] {
        temporal.await_status(run, "COMPLETED");
    }

    // The id is not used again, so a run whose workflow was terminated cannot go on.
    let terminated = server.start_steps(json!([approval(), recorder.step("never")]), json!({}));
    asleep(&server, &temporal, &terminated, "APPROVAL");
    temporal.tell(&terminated, "terminate");
    let execution = temporal.await_status(&terminated, "TERMINATED")["execution"].clone();
    server.steer(&terminated, "approve").is(200);
    assert_ended(&server.finished(&terminated), "CANCELLED", "its workflow was ended");
    assert_eq!(temporal.await_status(&terminated, "TERMINATED")["execution"], execution);
    assert_eq!(recorder.calls().len(), 2);

    let mut lost = command(&server.seeded.database);
    lost.args(["worker", "--temporal-address", &temporal.address(), "--temporal-namespace", "other"]);
    assert!(String::from_utf8_lossy(&lost.output().unwrap().stderr).contains("no namespace other"));
}

#[test]
#[ignore = "needs a binary with the feature temporal, and Temporal"]
fn slots_hold_across_workers_and_go_to_the_oldest_run() {
    let (server, temporal) = (Installation::start(), Temporal::start());
    server.set("limits.concurrentSteps", json!(2));
    let (command, _workers) =
        (server.held_command("", json!({})), [(); 2].map(|()| server.worker(&temporal)));
    let automations = [(); 2].map(|()| server.doing(json!([command.step]), json!({})));
    let first = [0, 1].map(|n| server.start_run(&automations[n], json!({})));
    command.await_starts(2);
    let later = [0, 1, 0].map(|n| server.start_run(&automations[n], json!({})));
    later.iter().for_each(|run| drop(server.waiting(run, "SLOT")));
    assert_eq!(command.starts().len(), 2);

    command.release(&first[0]);
    assert_eq!(command.await_starts(3)[2..], later[..1]);
    temporal.tell(&later[0], "cancel");
    assert_ended(&server.finished(&later[0]), "CANCELLED", "a request in Temporal");
    assert_eq!(command.await_starts(4)[2..], later[..2]);
    command.release_all();

    assert_eq!(server.settle().iter().filter(|run| run["status"] == "SUCCESS").count(), 4);
    assert_eq!(command.starts().len(), 5);
}

#[test]
#[ignore = "needs a binary with the feature temporal, and Temporal"]
fn a_temporal_that_is_down_loses_no_run_and_no_answer() {
    let (server, mut temporal) = (Installation::start(), Temporal::start());
    let (recorder, mut worker) = (server.recorder(), server.worker(&temporal));
    let asker = server.start_steps(json!([approval(), recorder.step("approved")]), json!({}));
    asleep(&server, &temporal, &asker, "APPROVAL");

    temporal.kill();
    let alone =
        server.doing(json!([recorder.step("new")]), json!({ "oneAtATime": true, "whenLimited": "drop" }));
    let queued = server.start_run(&alone, json!({}));
    server.steer(&asker, "approve").is(200);
    worker.printed_after("runs could not be handed to Temporal");
    let another = server.lead().post(&format!("/api/v1/automations/{alone}/run"), json!({}));
    assert_eq!(another.outcome(), "SUPPRESSED_IN_FLIGHT");
    assert_eq!((&server.run(&queued)["status"], recorder.calls().len()), (&json!("QUEUED"), 0));

    temporal.come_back();
    [&asker, &queued].iter().for_each(|run| assert_succeeded(&server.finished(run)));
    assert_eq!(recorder.calls().len(), 2);
}

#[test]
#[ignore = "needs a binary with the feature temporal, and Temporal"]
fn a_killed_workers_runs_go_on_and_no_finished_step_is_repeated() {
    let (server, temporal) = (Installation::start(), Temporal::start());
    let (recorder, doomed) = (server.recorder(), server.worker(&temporal));
    let [once, again] =
        [false, true].map(|repeatable| server.held_command("", json!({ "repeatable": repeatable })));
    let unknown = server.start_steps(json!([once.step]), json!({}));
    let repeated =
        server.start_steps(json!([recorder.step("before"), again.step, recorder.step("after")]), json!({}));
    [&once, &again].iter().for_each(|command| drop(command.await_starts(1)));

    drop(doomed);
    [&once, &again].iter().for_each(|command| command.release_all());
    let _heir = server.worker(&temporal);

    assert_eq!(column(&server.finished(&repeated)["steps"], "attempts"), json!([1, 2, 1]));
    assert_eq!(recorder.paths(), ["/before", "/after"]);
    server.waiting(&unknown, "OUTCOME_UNKNOWN");
    server.steer(&unknown, "confirm-step").is(200);
    assert_succeeded(&server.finished(&unknown));
    assert_eq!(once.starts().len(), 1);
}

#[test]
#[ignore = "needs a binary with the feature temporal, and Temporal"]
fn open_runs_pass_to_workers_and_back() {
    let (server, mut temporal) = (Process::start(), Temporal::start());
    let recorder = server.recorder();
    let later = with(approval(), json!({ "id": "later" }));
    let run =
        server.start_steps(json!([approval(), recorder.step("one"), later, recorder.step("two")]), json!({}));
    server.waiting(&run, "APPROVAL");

    let worker = worker(&server.database, &temporal);
    eventually("the worker to relay", || (server.database.rows("temporal_relay") == 1).then_some(()));
    server.steer(&run, "approve").is(200);
    recorder.await_calls(1);
    asleep(&server, &temporal, &run, "APPROVAL");

    // A Temporal that has lost a workflow gets it again once the run is overdue.
    let sleeper = server.start_steps(json!([wait(3)]), json!({}));
    asleep(&server, &temporal, &sleeper, "TIMER");
    temporal.forget_everything();
    server
        .database
        .execute(&format!("UPDATE open_runs SET due_at = 0, relayed_at = 0 WHERE run_id = '{sleeper}'"));
    assert_succeeded(&server.finished(&sleeper));
    temporal.await_status(&sleeper, "COMPLETED");

    drop(worker);
    server.steer(&run, "approve").is(200);
    server.database.execute("UPDATE temporal_relay SET held_until = 0");
    assert_succeeded(&server.finished(&run));
    assert_eq!(recorder.paths(), ["/one", "/two"]);
}

#[test]
#[ignore = "needs a binary with the feature temporal, and Temporal"]
fn a_worker_alone_keeps_the_master_key_from_being_changed() {
    let (mut server, temporal) = (Process::start(), Temporal::start());
    let _worker = worker(&server.database, &temporal);
    server.kill();

    let (status, said) = Running::spawn(command(&server.database).arg("rotate-key")).end();

    assert!(!status.success() && said.contains("stop"), "{said}");
}

#[test]
#[ignore = "needs a binary with the feature temporal, and Temporal"]
fn a_run_goes_past_an_optional_step_and_through_its_on_failure_steps() {
    let (server, temporal) = (Installation::start(), Temporal::start());
    let (recorder, _worker) = (server.recorder(), server.worker(&temporal));
    recorder.script([404, 400, 402].map(Answer::status));
    let steps = json!([
        with(recorder.step("accepted"), json!({ "acceptStatuses": [404] })),
        with(recorder.step("optional"), json!({ "continueOnError": true })),
        recorder.step("charge"),
    ]);
    let tell = with(recorder.step("tell"), json!({ "body": "{{failure.step}} {{steps.optional.failed}}" }));
    let template = server.template(json!({ "steps": steps, "onFailure": [approval(), tell] }));
    let run = server.start_run(&server.on_demand(&template), json!({}));
    asleep(&server, &temporal, &run, "APPROVAL");

    server.steer(&run, "approve").is(200);

    assert_ended(&server.finished(&run), "FAILED", "Step charge failed: the server answered 402");
    temporal.await_status(&run, "COMPLETED");
    assert_eq!(recorder.paths(), ["/accepted", "/optional", "/charge", "/tell"]);
    assert_eq!(recorder.calls()[3].body, "charge true");
}

#[test]
#[ignore = "needs a binary with the feature temporal, and Temporal"]
fn a_resumed_run_has_a_workflow_of_its_own_and_the_files_it_had() {
    let (server, temporal) = (Installation::start(), Temporal::start());
    let (recorder, _worker) = (server.recorder(), server.worker(&temporal));
    recorder.script([422, 422].map(Answer::status));
    let build = with(server.script("echo built >>result", json!({})), json!({ "id": "build" }));
    let steps = json!([build, recorder.step("ship"), server.script("cat result", json!({}))]);
    let automation = server.doing(steps, json!({}));
    let run = server.start_run(&automation, json!({}));
    assert_ended(&server.finished(&run), "FAILED", "422");
    temporal.await_status(&run, "COMPLETED");

    server.steer(&run, "resume").is(200);
    assert_ended(&server.finished(&run), "FAILED", "422");
    assert_eq!(server.open_alerts(), ["RUN_FAILED"]);
    // The second resume waits for its turn first.
    server.change_automation(&automation, json!({ "oneAtATime": true }));
    server.steer(&run, "resume").is(200);

    let ended = server.finished(&run);
    assert_succeeded(&ended);
    assert_eq!(ended["steps"][2]["output"]["stdout"], "built");
    let keys = Vec::from_iter(recorder.calls().iter().map(|call| call.header("idempotency-key").to_owned()));
    assert_eq!(keys, vec![format!("{run}/ship"); 3]);
    for resume in 1..=2 {
        temporal.await_status(&format!("{run}.resume-{resume}"), "COMPLETED");
    }
}

#[test]
#[ignore = "needs a binary with the feature temporal, and Temporal"]
fn a_workflow_from_before_a_resume_can_neither_drive_nor_cancel_the_run() {
    let (server, temporal) = (Installation::start(), Temporal::start());
    let _worker = server.worker(&temporal);
    let run = server.start_steps(json!([approval()]), json!({}));
    asleep(&server, &temporal, &run, "APPROVAL");
    // The run fails behind its workflow's back, as it does when the embedded queue has taken over.
    server.seeded.database.execute(
        "DELETE FROM open_runs; UPDATE run_steps SET status = 'FAILED';
         UPDATE runs SET status = 'TIMED_OUT', error = 'Nobody decided.', waiting_for = NULL, finished_at = created_at",
    );
    server.steer(&run, "resume").is(200);
    server.waiting(&run, "APPROVAL");

    temporal.tell(&run, "cancel");

    temporal.await_status(&run, "COMPLETED");
    assert_eq!(server.run(&run)["cancelling"], false);
    server.steer(&run, "approve").is(200);
    assert_succeeded(&server.finished(&run));
}

#[test]
#[ignore = "needs a binary with the feature temporal, and Temporal"]
fn runs_that_are_resumed_in_bulk_have_a_second_round_of_on_failure_steps_and_then_end_once() {
    let (server, temporal) = (Installation::start(), Temporal::start());
    let (recorder, carrier, _worker) = (server.recorder(), server.recorder(), server.worker(&temporal));
    carrier.script(vec![Answer::status(422); 6]);
    let steps = json!([recorder.step("charge"), carrier.step("ship")]);
    let template = server.template(json!({ "steps": steps, "onFailure": [recorder.step("page")] }));
    let automation = server.on_demand(&template);
    let runs = Vec::from_iter((0..3).map(|_| server.start_run(&automation, json!({}))));
    runs.iter().for_each(|run| assert_ended(&server.finished(run), "FAILED", "422"));

    for (resumes, status) in [(1, "FAILED"), (2, "SUCCESS")] {
        server.lead().post(&format!("/api/v1/automations/{automation}/resume-failed"), json!({})).is(200);
        for run in &runs {
            temporal.await_status(&format!("{run}.resume-{resumes}"), "COMPLETED");
            assert_eq!(server.run(run)["status"], status);
        }
    }

    let keys = |recorder: &Recorder, run: &str| {
        let calls = recorder.calls();
        let own = calls.iter().filter_map(|call| call.header("idempotency-key").strip_prefix(run));
        Vec::from_iter(own.map(str::to_owned))
    };
    for run in &runs {
        assert_eq!(keys(&recorder, run), ["/charge", "/page", "/page.2"]);
        assert_eq!(keys(&carrier, run), ["/ship"; 3]);
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs a binary with the feature temporal, and Temporal and bubblewrap"]
fn a_contained_command_that_loses_its_lease_is_tried_again_by_a_worker() {
    use crate::commands::restarting::{Hold, await_attempts};
    let (server, temporal, hold) = (Installation::start(), Temporal::start(), Hold::start());
    let _worker = server.worker(&temporal);
    let run = server.start_steps(json!([hold.step(&server, "", json!({}))]), json!({}));
    await_attempts(&server, &run, 1);

    server.seeded.database.execute("UPDATE open_runs SET fence = fence + 1, due_at = 0");

    await_attempts(&server, &run, 2);
    hold.release();
    let step = server.finished(&run)["steps"][0].clone();
    assert_eq!(json!([step["restarts"], step["output"]["stdout"]]), json!([1, "edit"]));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs a binary with the feature temporal, and Temporal and bubblewrap"]
fn a_worker_holds_a_command_to_its_budget_across_a_lost_lease() {
    let (server, temporal) = (Installation::start(), Temporal::start());
    let _worker = server.worker(&temporal);
    let spender = crate::gateway::hostile::Spender::start(&server);
    spender.lose_lease(&server.seeded.database);
    spender.assert_second_attempt_got_the_rest(&server);
}

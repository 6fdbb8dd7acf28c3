//! Nothing acknowledged is lost and nothing finished is repeated, whatever fails.

use sluicegate::runner::{Progress, Runner};
use sluicegate::store::ledger::queue;

use crate::support::*;

#[test]
fn what_was_acknowledged_survives_kill_9() {
    let mut server = Process::start();
    let repository = server.repository();
    server.on_failure(&repository, json!({ "maxRunsPerDay": 100 }));
    let failure = |n: u64| repository.failure(n, &format!("branch-{n}"), &format!("{n:040x}"));

    let mut answers = Vec::new();
    for batch in [1..=1, 2..=20] {
        answers.extend(send_together(batch.map(|n| failure(n).to(&server))));
        server.crash_and_restart();
    }

    let decisions = server.decisions();
    for answer in &answers {
        assert!(decisions.iter().any(|decision| decision["id"] == answer.is(202)["decisionId"]));
    }
    assert_eq!(column(&server.settle().into(), "status"), json!(vec!["SUCCESS"; 20]));
    assert_eq!(failure(1).to(&server).send().outcome(), "duplicate");
}

#[test]
fn a_run_killed_mid_step_resumes_at_that_step() {
    let mut server = Process::start();
    let recorder = server.recorder();
    recorder.script([Answer::status(200).body(json!({ "ticket": "T-1" })), Answer::held()]);
    let last = with(recorder.step("last"), json!({ "body": "{{steps.first.body.ticket}}" }));
    let template =
        server.template(json!({ "steps": [recorder.step("first"), recorder.step("second"), last] }));
    server.start_run(&server.on_demand(&template), json!({}));
    recorder.await_calls(2);

    server.crash_and_restart();

    let (run, calls) = (server.only_run(), recorder.calls());
    assert_eq!(run["status"], "SUCCESS");
    assert_eq!(recorder.paths(), ["/first", "/second", "/second", "/last"]);
    assert_eq!(calls[1].header("idempotency-key"), calls[2].header("idempotency-key"));
    assert_eq!(calls[3].body, "T-1");
    assert_eq!(column(&run["steps"], "attempts"), json!([1, 2, 1]));
}

#[test]
fn a_worker_whose_lease_has_passed_on_writes_nothing() {
    let mut app = TestApp::start();
    let recorder = app.recorder();
    recorder.script([Answer::held().body(json!("late")), Answer::status(200).body(json!("current"))]);
    let template = app.template(json!({ "steps": [recorder.step("first"), recorder.step("second")] }));
    app.start_run(&app.on_demand(&template), json!({}));
    recorder.await_calls(1);

    // Another worker, for whom the lease has run out.
    let (app_state, later) = (app.engine.app_state.clone(), app.clock.now() + MINUTE);
    let claim =
        app_state.store.write(move |conn| Ok(queue::claim(conn, ONE_SLOT, later, later + MINUTE, 1, &[])?));
    block_on(async {
        let (lease, worker) = (claim.await.unwrap().remove(0), Runner::new(app_state.clone()));
        assert_eq!(worker.advance(&lease).await, Ok(Progress::Again));
        assert_eq!(worker.advance(&lease).await, Ok(Progress::Done));
    });
    recorder.release();
    app.restart();

    let run = app.only_run();
    assert_eq!(run["status"], "SUCCESS");
    assert_eq!(run["steps"][0]["output"]["body"], "current");
    assert_eq!(recorder.paths(), ["/first", "/first", "/second"]);
}

#[test]
fn a_write_that_no_retry_can_cure_answers_500_and_consumes_nothing() {
    let app = TestApp::start();
    let repository = app.repository();
    app.on_failure(&repository, json!({}));
    // The run is written after its delivery and its decision, so those have to be undone.
    app.database.execute("ALTER TABLE runs RENAME TO runs_away");

    let failed = repository.fail(1, "main", "a");
    failed.refuses(500, "INTERNAL");
    assert!(failed.header("retry-after").is_none());
    assert_eq!([app.database.rows("deliveries"), app.database.rows("decisions")], [0, 0]);

    app.database.execute("ALTER TABLE runs_away RENAME TO runs");
    assert_eq!(repository.fail(1, "main", "a").outcome(), "STARTED");
    assert_eq!(app.only_run()["status"], "SUCCESS");
}

#[test]
fn a_locked_database_answers_503_and_consumes_nothing() {
    let app = TestApp::start();
    let repository = app.repository();
    app.on_failure(&repository, json!({}));
    let lock = app.database.hold_up_decisions();

    let failed = repository.fail(1, "main", "a");
    failed.refuses(503, "UNAVAILABLE");
    assert!(failed.header("retry-after").is_some());

    drop(lock);
    assert_eq!(repository.fail(1, "main", "a").outcome(), "STARTED");
    assert_eq!(app.only_run()["status"], "SUCCESS");
}

#[test]
fn a_row_that_cannot_be_decoded_answers_500() {
    let app = TestApp::start();
    app.event_endpoint(json!({})).emit(json!({ "type": "tick" })).is(202);
    app.database.execute("UPDATE deliveries SET trace = 'not JSON'");

    let failed = app.lead().get("/api/v1/deliveries");

    failed.refuses(500, "INTERNAL");
    assert!(failed.header("retry-after").is_none());
}

#[test]
fn a_held_decision_stays_held_through_a_permanent_storage_error() {
    let app = TestApp::start();
    let repository = app.repository();
    app.on_failure(&repository, json!({ "debounceSeconds": 60 }));
    assert_eq!(repository.fail(1, "main", "a").outcome(), "HELD");
    // This stops the run from being stored, and would not stop the decision from being discarded.
    app.database.execute("ALTER TABLE runs RENAME COLUMN inputs TO gone");
    app.clock.advance(HOUR);

    block_on(app.engine.release_held()).unwrap();

    app.database.execute("ALTER TABLE runs RENAME COLUMN gone TO inputs");
    assert_eq!(app.lead().items("/api/v1/holds")[0]["heldFor"], "FAULT");
    app.clock.advance(MINUTE);
    block_on(app.engine.release_held()).unwrap();
    assert_eq!(app.only_run()["status"], "SUCCESS");
}

#[test]
fn only_the_delivery_that_cannot_be_stored_fails_in_its_group() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({}));
    app.on_event(&endpoint, json!({}), json!({}));
    // After the first, the database refuses every delivery of this type.
    app.database.execute("CREATE UNIQUE INDEX fault ON deliveries (event) WHERE event = 'unstorable'");
    endpoint.emit(json!({ "type": "unstorable" })).is(202);
    let kind = |n: usize| if n % 10 == 5 { "unstorable" } else { "fine" };

    let replies =
        send_together((0..60).map(|n| endpoint.autoswe(json!({ "type": kind(n), "n": n }).to_string())));

    for (n, reply) in replies.iter().enumerate() {
        assert_eq!(reply.outcome(), if kind(n) == "fine" { "STARTED" } else { "INTERNAL" });
    }
    assert_eq!(app.settle().len(), 55);
}

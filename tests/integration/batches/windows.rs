//! Which events share a batch, and when it goes.

use super::*;

#[test]
fn a_window_counts_from_its_first_event_and_every_event_is_accounted_for() {
    let mut app = TestApp::start();
    let digest = Digest::new(&app, json!({}));
    let closes_at = app.clock.now() + HOUR;
    digest.gather(&app, "a b");
    assert_eq!(after(&app, MINUTE * 59), NONE);
    let last = digest.gather(&app, "c").remove(0);
    digest.event("x", json!({ "type": "invoice" })).send().is(202);
    let held = holds(&app);
    assert_eq!(column(&held, "heldFor"), json!(["BATCH", "BATCH", "BATCH", "BATCH"]));
    assert_eq!(column(&held, "batchEvents"), json!([1, 3, 3, 3]));
    assert_eq!(held[1]["until"], json!(closes_at));
    block_on(app.engine.watch_backlogs()).unwrap();
    assert_eq!(app.open_alerts(), NONE);

    // An event that comes after the window begins the next batch, even if the last has yet to be released.
    app.restart_after(MINUTE);
    digest.gather(&app, "d");
    assert_eq!(by_now(&app), ["a b c"]);

    let run = app.runs().remove(0);
    assert_eq!(outcomes(&app), ["STARTED", "BATCHED", "BATCHED", "HELD", "HELD"]);
    assert_eq!(app.decision(&last)["runId"], run["id"]);
    assert_mentions(&app.decision(&run["decisionId"])["reason"], "its batch of 3 events");
    assert_mentions(&run["summary"], "3 events");
    let listed = app.member().items(&format!("/api/v1/runs/{}/batch", id(&run)));
    assert_eq!([&listed[0]["decisionId"], &listed[2]["decisionId"]], [&run["decisionId"], &last]);
    assert_eq!(after(&app, HOUR), ["a b c", "x", "d"]);
    assert_eq!(app.lead().get("/api/v1/overview").is(200)["suppressions"], json!([]));
    let tried = app.lead().post(&digest.path("backtest"), json!({})).is(200);
    assert_eq!(tried["summary"], "Would have started 3 runs, just as it did.");
}

#[test]
fn a_full_batch_goes_at_once_and_the_rest_begin_the_next() {
    let app = TestApp::start();
    let digest = Digest::new(&app, json!({ "batchMaxEvents": 3, "batchBy": "automation" }));
    for (id, kind) in
        ["a", "b", "c", "d", "e", "f", "g"].into_iter().zip(["ticket", "invoice"].iter().cycle())
    {
        digest.event(id, json!({ "type": kind })).send().is(202);
    }

    assert_eq!(by_now(&app), ["a b c", "d e f"]);
    assert_eq!(after(&app, HOUR), ["a b c", "d e f", "g"]);
}

#[test]
fn a_batch_is_also_full_by_the_size_of_its_bodies() {
    let app = TestApp::start();
    let digest = Digest::at(&app, json!({ "maxBodyBytes": 8_000_000 }), json!([listing_ids()]), json!({}));
    for (id, kilobytes) in [("a", 2100), ("b", 1), ("c", 2100), ("d", 4200), ("e", 1)] {
        digest.event(id, json!({ "filler": "x".repeat(kilobytes * 1024) })).send().is(202);
        by_now(&app);
    }

    assert_eq!(after(&app, HOUR), ["a b", "c", "d", "e"]);
}

#[test]
fn a_batch_is_full_when_its_run_could_not_write_for_more_events() {
    let app = TestApp::start();
    let receiver = app.recorder();
    let each =
        json!({ "id": "each", "kind": "control.each", "items": "batch", "steps": [receiver.step("one")] });
    let steps = json!([listing_ids(), each, receiver.step("all")]);
    let digest = Digest::at(&app, json!({}), steps, json!({ "runBudget": { "externalWrites": 3 } }));
    digest.gather(&app, "a b c");

    assert_eq!(after(&app, HOUR), ["a b", "c"]);
    assert_eq!(column(&json!(app.runs()), "status"), json!(["SUCCESS", "SUCCESS"]));
}

#[test]
fn a_person_can_start_a_batch_or_a_run_of_their_own_at_once() {
    let app = TestApp::start();
    let digest = Digest::new(&app, json!({ "batchBy": "automation" }));
    let decisions = digest.gather(&app, "a b");
    let call = |body| app.lead().post(&digest.path("run"), body).outcome();
    assert_eq!(call(json!({ "payload": { "id": "c" } })), "HELD");
    assert_eq!(call(json!({ "payload": { "id": "own" }, "inputs": { "description": "Mine" } })), "STARTED");

    after(&app, MINUTE);
    assert_eq!(act_on(&app, &decisions[1], "start-batch").is(200), json!({ "events": 3 }));

    assert_eq!(by_now(&app), ["own", "a b c"]);
    act_on(&app, &decisions[1], "start-batch").refuses(409, "CONFLICT");
    assert_mentions(&app.admin().items("/api/v1/audit")[0]["summary"], "early, with 3 events");
    after(&app, MINUTE);
    digest.gather(&app, "d");
    assert_eq!(by_now(&app).len(), 2);
    let tried = app.lead().post(&digest.path("backtest"), json!({})).is(200);
    assert_eq!(tried["summary"], "Would have started 2 runs, just as it did.");
}

//! What becomes of gathered events when their automation, or they themselves, are changed.

use super::*;

#[test]
fn edits_apply_to_the_batch_that_is_gathering() {
    let app = TestApp::start();
    let digest = Digest::new(&app, json!({}));
    let change = |changes| app.change_automation(&digest.automation, changes);
    digest.gather(&app, "a b c");
    change(json!({ "batchSeconds": 7200 }));
    assert_eq!(after(&app, HOUR), NONE);
    change(json!({ "batchMaxEvents": 2 }));
    assert_eq!(by_now(&app), ["a b"]);
    change(json!({ "batchMaxEvents": 10 }));
    digest.gather(&app, "d");
    change(json!({ "batchSeconds": 0 }));
    assert_eq!(by_now(&app), ["a b", "c d"]);

    // Steps that read one event get each in turn, although the automation drops what its cooldown stops.
    change(json!({ "batchSeconds": 3600 }));
    digest.gather(&app, "e f");
    let single = app.template(json!({ "steps": [note("id", "{{payload.id}}")] }));
    change(json!({ "batchSeconds": 0, "templateId": single, "cooldownMinutes": 5, "whenLimited": "drop" }));
    after(&app, MINUTE * 5);
    assert_eq!(after(&app, MINUTE * 5)[2..], ["e", "f"]);
}

#[test]
fn a_backlog_joins_a_batch_when_gathering_begins() {
    let app = TestApp::start();
    let digest = Digest::new(&app, json!({ "batchSeconds": 0, "cooldownMinutes": 30 }));
    assert_eq!(digest.event("a", json!({})).send().outcome(), "STARTED");
    digest.gather(&app, "b c d e f g");

    app.change_automation(&digest.automation, json!({ "batchSeconds": 3600 }));

    assert_eq!(after(&app, HOUR), ["a", "b c d e f g"]);
}

#[test]
fn a_batch_keeps_its_time_without_the_events_that_leave_it() {
    let app = TestApp::start();
    let digest = Digest::new(&app, json!({}));
    let first = digest.gather(&app, "a").remove(0);
    after(&app, MINUTE * 30);
    digest.gather(&app, "b c d e");

    act_on(&app, &first, "discard").is(200);
    let without = |id| json!({ "path": "payload.id", "op": "is_not", "value": id });
    app.change_automation(
        &digest.automation,
        json!({ "condition": { "and": [without("b"), without("d")] } }),
    );

    assert_eq!(after(&app, MINUTE * 30), ["c e"]);
    assert_eq!(outcomes(&app), ["DISCARDED", "DISCARDED", "STARTED", "DISCARDED", "BATCHED"]);
}

#[test]
fn a_pause_keeps_a_batch_gathering_and_does_not_end_its_window() {
    let app = TestApp::start();
    let digest = Digest::new(&app, json!({ "whenLimited": "latest", "oneAtATime": true }));
    let ask = |verb: &str, status| app.admin().post(&format!("/api/v1/{verb}"), json!({})).is(status);
    ask("pause", 200);
    digest.gather(&app, "a b");
    assert_eq!(column(&holds(&app), "heldFor"), json!(["PAUSE", "PAUSE"]));
    ask("resume", 204);
    assert_eq!(by_now(&app), NONE);
    ask("pause", 200);
    assert_eq!(after(&app, HOUR * 3), NONE);
    digest.gather(&app, "c");

    ask("resume", 204);

    assert_eq!(by_now(&app), ["a b c"]);
}

#[test]
fn a_failed_batch_keeps_its_bodies_for_resume_and_run_again() {
    let app = TestApp::start();
    let receiver = app.recorder();
    receiver.script([Answer::status(400), Answer::status(400)]);
    let send = with(receiver.step("send"), json!({ "body": { "ids": "{{batch.*.payload.id | json}}" } }));
    let members = json!({ "disableAfterFailures": 1 });
    let digest = Digest::at(&app, json!({ "keepBodies": false }), json!([send]), members);
    let kept = || app.database.rows("decisions WHERE payload IS NOT NULL");
    digest.gather(&app, "a b");
    after(&app, HOUR);
    let failed = id(&app.runs()[0]);
    assert_eq!(app.run(&failed)["status"], "FAILED");

    // Its failure has switched the automation off, which goes on gathering.
    digest.gather(&app, "c d");
    assert_eq!(after(&app, HOUR).len(), 1);
    assert_eq!(column(&holds(&app), "heldFor"), json!(["SWITCHED_OFF", "SWITCHED_OFF"]));
    app.steer(&failed, "resume").is(200);
    assert_eq!(app.finished(&failed)["status"], "FAILED");
    app.change_automation(&digest.automation, json!({ "enabled": true, "disableAfterFailures": null }));
    by_now(&app);
    assert_eq!(kept(), 2);

    let again = app.finished(text(&app.steer(&failed, "run-again").is(200)["runId"]));

    assert_mentions(&again["summary"], "Again: 2 events");
    let sent = Vec::from_iter(receiver.calls().iter().map(|call| call.body["ids"].clone()));
    assert_eq!(json!(sent), json!([["a", "b"], ["a", "b"], ["c", "d"], ["a", "b"]]));
    assert_eq!(kept(), 0);
    app.steer(&id(&again), "run-again").refuses(409, "NOT_RETRYABLE");
}

#[test]
fn the_sweep_leaves_the_bodies_that_a_repeated_run_has_yet_to_read() {
    let app = TestApp::start();
    let steps = json!([{ "id": "ask", "kind": "approval" }, listing_ids()]);
    let digest = Digest::at(&app, json!({ "keepBodies": false }), steps, json!({ "batchMaxEvents": 2 }));
    digest.gather(&app, "a b");
    block_on(app.engine.release_held()).unwrap();
    let first = id(&app.runs()[0]);
    app.waiting(&first, "APPROVAL");
    app.steer(&first, "cancel").is(200);
    app.finished(&first);
    let again = text(&app.steer(&first, "run-again").is(200)["runId"]).to_owned();
    app.waiting(&again, "APPROVAL");

    app.database.execute("UPDATE runs SET finished_at = 1 WHERE finished_at IS NOT NULL");
    block_on(app.engine.sweep()).unwrap();
    app.steer(&again, "approve").is(200);

    assert_eq!(app.finished(&again)["steps"][1]["output"]["text"], "a b");
}

//! Limits count a batch's one run, and the guards about an event still meet each event.

use super::*;

#[test]
fn a_limit_keeps_a_batch_waiting_and_gathering_whatever_when_limited_says() {
    for when_limited in ["drop", "latest"] {
        let app = TestApp::start();
        let limits = json!({ "batchSeconds": 60, "cooldownMinutes": 30, "maxRunsPerDay": 2, "whenLimited": when_limited });
        let digest = Digest::new(&app, limits);
        digest.gather(&app, "a b c");
        assert_eq!(after(&app, MINUTE), ["a b c"]);
        let cooling = digest.gather(&app, "d").remove(0);
        after(&app, MINUTE * 10);
        digest.gather(&app, "e");
        assert_eq!(column(&holds(&app), "heldFor"), json!(["LIMIT", "LIMIT"]));
        assert_mentions(&holds(&app)[0]["reason"], "cooldown");
        act_on(&app, &cooling, "start-batch").refuses(409, "CONFLICT");
        block_on(app.engine.watch_backlogs()).unwrap();
        assert_eq!(app.open_alerts(), NONE);
        assert_eq!(after(&app, MINUTE * 20), ["a b c", "d e"]);

        digest.gather(&app, "f g");
        assert_eq!(after(&app, HOUR).len(), 2);
        assert_eq!(app.open_alerts(), ["DAILY_CAP"]);
        assert_mentions(&app.last_delivery()["statuses"][0]["reason"], "cap of 2 runs");
        let why_not = app.lead().get(&digest.path("why-not")).is(200);
        assert_mentions(&why_not["items"][0]["finding"], "cap of 2 runs");
        assert_eq!(after(&app, DAY), ["a b c", "d e", "f g"]);
    }
}

#[test]
fn no_event_of_a_batch_runs_twice() {
    let app = TestApp::start();
    let digest = Digest::at(&app, json!({ "subjectPointer": "/about" }), json!([listing_ids()]), json!({}));
    let send = |id, about| digest.event(id, json!({ "about": about })).send();
    let answers = [("a", 1), ("b", 2), ("c", 2), ("d", 1)].map(|(id, about)| send(id, about).is(202));
    assert_eq!(send("b", 2).outcome(), "duplicate");

    assert_eq!(after(&app, HOUR), ["a b"]);

    assert_eq!(outcomes(&app), ["STARTED", "BATCHED", "SUPPRESSED_SAME_SUBJECT", "SUPPRESSED_SAME_SUBJECT"]);
    let replay = format!("/api/v1/deliveries/{}/replay", text(&answers[1]["deliveryId"]));
    app.lead().post(&replay, json!({})).is(200);
    assert_eq!(app.decision(&answers[1]["decisionId"])["canRetry"], false);
    assert_eq!(holds(&app), json!([]));
    app.advance(DAY * 400);
    block_on(app.engine.sweep()).unwrap();
    assert_eq!([send("b", 2).outcome(), send("e", 2).outcome()], ["duplicate", "SUPPRESSED_SAME_SUBJECT"]);
    assert_eq!(after(&app, HOUR).len(), 1);
}

#[test]
fn a_loop_is_stopped_though_it_passes_through_a_later_event_of_a_batch() {
    let app = TestApp::start();
    app.set("egress.allowedNetworks", json!(["127.0.0.1/32"]));
    let listener =
        |members| app.automation(with(json!({ "teamId": app.cast.team, "source": "hook.call" }), members));
    let (relay, gatherer) = (listener(json!({})), listener(json!({ "batchSeconds": 60 })));
    let (to_relay, to_gatherer) = (app.hook(&relay), app.hook(&gatherer));
    for (automation, next) in [(&relay, &to_gatherer), (&gatherer, &to_relay)] {
        let headers = json!({ "Authorization": format!("Bearer {}", next.secret) });
        let call = json!({ "id": "next", "kind": "http", "url": next.url, "headers": headers, "body": { "by": "{{run.id}}" } });
        app.change_automation(automation, json!({ "templateId": app.template(json!({ "steps": [call] })) }));
    }
    to_gatherer.bearer("{}").send().is(202);
    to_relay.bearer("{}").send().is(202);

    after(&app, MINUTE);

    assert_eq!(outcomes(&app), ["STARTED", "STARTED", "BATCHED", "SUPPRESSED_LOOP"]);
}

#[test]
fn when_the_run_cannot_start_each_event_says_so_and_a_replay_gathers_them_again() {
    let app = TestApp::start();
    let digest = Digest::new(&app, json!({}));
    let automation = app.lead().get(&format!("/api/v1/automations/events/{}", digest.automation)).is(200);
    let template = format!("/api/v1/workflow-templates/{}", text(&automation["templateId"]));
    digest.gather(&app, "a b c");
    app.lead().patch(&template, json!({ "active": false })).is(200);

    assert_eq!(after(&app, HOUR), NONE);
    assert_eq!(outcomes(&app), ["FAILED_TO_START"; 3]);
    assert_mentions(&app.lead().items("/api/v1/alerts")[0]["text"], "3 events");

    app.lead().patch(&template, json!({ "active": true })).is(200);
    assert_eq!(app.lead().post(&digest.path("replay"), json!({})).is(200)["counts"], json!({ "HELD": 3 }));
    assert_eq!(after(&app, HOUR), ["a b c"]);
}

#[test]
fn an_observer_notes_its_batches_and_its_events_can_be_taken_again() {
    let app = TestApp::start();
    let digest = Digest::new(&app, json!({ "mode": "observe" }));
    let decisions = digest.gather(&app, "a b");

    assert_eq!(after(&app, HOUR), NONE);

    assert_eq!(outcomes(&app), ["WOULD_START", "WOULD_BATCH"]);
    assert_eq!(app.decision(&decisions[1])["canRetry"], true);
}

#[test]
fn failures_of_ci_make_one_digest_under_their_default_limits() {
    let app = TestApp::start();
    let repository = app.repository();
    let template = app.template(json!({ "steps": [note("branches", r#"{{batch.*.branch | join: " "}}"#)] }));
    app.on_failure(
        &repository,
        json!({ "templateId": template, "batchSeconds": 86_400, "batchBy": "automation" }),
    );
    for run in 20..32 {
        assert_eq!(
            repository.fail(run, ["main", "topic"][run as usize % 2], &run.to_string()).outcome(),
            "HELD"
        );
    }

    assert_eq!(after(&app, DAY), [["main topic"; 6].join(" ")]);
}

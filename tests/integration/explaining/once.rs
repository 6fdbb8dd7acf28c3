//! Once an event has started a run, no way of taking it again starts another.

use std::collections::BTreeSet;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::statuses::{decide_again, delivery};
use super::*;

/// A generic trigger that drops what comes within three hours of a run.
fn dropping_trigger(app: &TestApp) -> (Endpoint, String) {
    let trigger = app.trigger(&app.service(json!({})), json!({}));
    let automation = text(&trigger.view["automationId"]).to_owned();
    app.change_automation(
        &automation,
        json!({ "cooldownMinutes": 180, "whenLimited": "drop", "oneAtATime": false }),
    );
    (trigger, automation)
}

/// The status of a call, with the id of its delivery.
fn call(app: &TestApp, request: &Request) -> Value {
    request.send();
    let logged = app.last_delivery();
    with(logged["statuses"][0].clone(), json!({ "deliveryId": logged["id"] }))
}

fn replaying(app: &TestApp, delivery: &Value) -> Request {
    app.lead().request("POST", &format!("/api/v1/deliveries/{}/replay", text(delivery)), json!({}))
}

#[test]
fn a_call_whose_key_has_gone_to_a_later_one_starts_no_second_run() {
    let app = TestApp::start();
    let (trigger, automation) = dropping_trigger(&app);
    let cooldown = |minutes: u32| app.change_automation(&automation, json!({ "cooldownMinutes": minutes }));
    call(&app, &trigger.generic("[0]"));
    let [first, resent] = [(); 2].map(|()| call(&app, &trigger.generic("[1]")));
    cooldown(0);
    assert_eq!(decide_again(&app, &first["decision"]["id"]).send().outcome(), "STARTED");
    cooldown(180);
    app.advance(HOUR * 2);
    let later = call(&app, &trigger.generic("[1]"));
    assert_eq!(later["outcome"], "SUPPRESSED_COOLDOWN");
    cooldown(0);

    for earlier in [&first, &resent] {
        assert_eq!(replay(&app, &earlier["deliveryId"]).is(200)["items"][0]["result"], "DUPLICATE");
    }

    assert_eq!(app.settle().len(), 2);
    assert_eq!(decide_again(&app, &later["decision"]["id"]).send().outcome(), "STARTED");
}

#[test]
fn the_same_body_on_two_nights_is_two_events_in_a_replay_too() {
    let app = TestApp::start();
    let (trigger, automation) = dropping_trigger(&app);
    let never = all_of(json!({ "path": "payload.job", "op": "eq", "value": "weekly" }));
    app.change_automation(&automation, with(never, json!({ "cooldownMinutes": 0 })));
    let mut calls = Vec::new();
    for wait in [MINUTE, DAY, MINUTE] {
        calls.push(call(&app, &trigger.generic(r#"{"job":"nightly"}"#)));
        app.advance(wait);
    }
    app.change_automation(&automation, json!({ "condition": null }));

    for call in calls.iter().rev().chain(&calls) {
        replay(&app, &call["deliveryId"]).is(200);
    }

    let results = calls.iter().map(|call| delivery(&app, &call["deliveryId"])["result"].clone());
    assert_eq!(Vec::from_iter(results), ["DUPLICATE", "DECIDED", "DECIDED"]);
    assert_eq!(app.settle().len(), 2);
}

#[test]
fn it_holds_after_the_earlier_decisions_and_the_marks_have_expired() {
    let app = TestApp::start();
    app.set("deliveries.retentionDays", json!(90));
    app.set("workflow.automationDecisionRetentionDays", json!(7));
    let (trigger, automation) = dropping_trigger(&app);
    call(&app, &trigger.generic("[0]"));
    app.change_automation(&automation, all_of(json!({ "path": "payload.0", "op": "eq", "value": 0 })));
    let missed = call(&app, &trigger.generic("[1]"));
    app.change_automation(&automation, json!({ "condition": null }));
    let [_, dropped] = [(); 2].map(|()| replay(&app, &missed["deliveryId"]).is(200)["items"][0].clone());
    app.advance(HOUR * 4);
    assert_eq!(decide_again(&app, &dropped["decisionId"]).send().outcome(), "STARTED");
    app.advance(DAY * 40);
    block_on(app.engine.sweep()).unwrap();
    assert_eq!(outcomes(&app), ["STARTED"; 2]);

    assert_eq!(replay(&app, &missed["deliveryId"]).is(200)["items"][0]["result"], "DUPLICATE");

    assert_eq!(delivery(&app, &missed["deliveryId"])["outcome"], "STARTED");
}

#[test]
fn a_run_again_that_was_refused_cannot_be_decided_again() {
    let app = TestApp::start();
    let automation =
        app.automation(json!({ "teamId": app.cast.team, "source": "api.call", "maxRunsPerDay": 1 }));
    let run = app.start_run(&automation, json!({}));
    app.finished(&run);
    app.steer(&run, "run-again");
    let refused = &app.decisions()[0];
    assert_eq!(json!([refused["outcome"], refused["canRetry"]]), json!(["SUPPRESSED_DAILY_CAP", false]));
    app.advance(DAY * 2);

    decide_again(&app, &refused["id"]).send().refuses(409, "NOT_RETRYABLE");

    assert_eq!(app.runs().len(), 1);
}

/// Calls whose identity lapses, is absent or lasts are taken again in every way at once, on two servers if the database
/// allows that. Each call says which event it is by its own rule, and each event must end with exactly one run.
#[test]
fn any_mix_of_ways_to_take_events_again_gives_each_one_run() {
    let app = TestApp::start();
    let replica = app.database.url().map(|_| app.replica());
    let (trigger, of_trigger) = dropping_trigger(&app);
    let of_hook =
        app.automation(json!({ "teamId": app.cast.team, "source": "hook.call", "oneAtATime": false }));
    let (hook, mut chance) = (app.hook(&of_hook), StdRng::seed_from_u64(16));
    let limit = |app: &TestApp, minutes: u32, when_limited: &str| {
        for automation in [&of_trigger, &of_hook] {
            let limits =
                json!({ "cooldownMinutes": minutes, "whenLimited": when_limited, "maxRunsPerDay": 500 });
            app.change_automation(automation, limits);
        }
    };
    let (mut deliveries, mut events) = (Vec::new(), BTreeSet::new());
    for round in 0..8 {
        limit(&app, 180, ["drop", "latest", "queue"].choose(&mut chance).unwrap());
        for nth in 0..4 {
            let body = format!("[{}]", chance.random_range(0..2));
            let (request, event) = match chance.random_range(0..4) {
                0 => (hook.bearer(&body), format!("hook {round} {nth}")),
                1 => (trigger.generic(&body).header("idempotency-key", &body), format!("key {body}")),
                _ => (trigger.generic(&body), format!("body {round} {body}")),
            };
            deliveries.push(call(&app, &request)["deliveryId"].clone());
            events.insert(event);
        }
        limit(&app, *[0, 180].choose(&mut chance).unwrap(), "drop");
        let (decisions, mut requests) = (app.decisions(), Vec::new());
        for _ in 0..3 {
            requests.push(replaying(&app, deliveries.choose(&mut chance).unwrap()));
            requests.push(decide_again(&app, &decisions.choose(&mut chance).unwrap()["id"]));
        }
        requests.push(app.lead().request(
            "POST",
            &format!("/api/v1/automations/{of_trigger}/replay"),
            json!({}),
        ));
        let elsewhere = requests.iter().map(|request| request.clone().to(replica.as_ref().unwrap_or(&app)));
        for reply in send_together(requests.iter().cloned().chain(elsewhere)) {
            assert!([200, 409].contains(&reply.status), "{}", reply.text);
        }
        block_on(app.engine.release_held()).unwrap();
        app.advance(HOUR * 2);
    }
    limit(&app, 0, "drop");
    block_on(app.engine.release_held()).unwrap();

    send_together(deliveries.iter().map(|delivery| replaying(&app, delivery)));

    let run_of = |id: &Value| text(&delivery(&app, id)["statuses"][0]["run"]["id"]).to_owned();
    let runs = BTreeSet::from_iter(deliveries.iter().map(run_of));
    assert_eq!([runs.len(), app.settle().len()], [events.len(); 2]);
}

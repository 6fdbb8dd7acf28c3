//! Offering logged deliveries again.

use super::*;
use crate::pages::tab::destination;

fn bulk(app: &TestApp, automation: &str, body: Value) -> Value {
    app.lead().post(&format!("/api/v1/automations/{automation}/replay"), body).is(200)
}

fn together(app: &TestApp, delivery: &Value) {
    let path = format!("/api/v1/deliveries/{}/replay", text(delivery));
    send_together((0..8).map(|_| app.lead().request("POST", &path, json!({}))))
        .iter()
        .for_each(|reply| drop(reply.is(200)));
}

#[test]
fn what_a_filter_missed_starts_once_and_the_trace_keeps_both_answers() {
    let app = TestApp::start();
    let repository = app.repository();
    let automation = app.on_failure(&repository, on_main());
    let missed = repository.failure(1, "topic", "a");
    let delivery = missed.send().is(202)["deliveryId"].clone();
    assert_eq!(replay(&app, &delivery).is(200)["items"][0]["result"], "FILTERED");
    app.change_automation(&automation, json!({ "filters": { "branchPatterns": ["**"] } }));

    together(&app, &delivery);

    assert_eq!(
        (outcomes(&app), missed.send().outcome()),
        (vec!["STARTED".to_owned()], "duplicate".to_owned())
    );
    let logged = app.member().get(&format!("/api/v1/deliveries/{}", text(&delivery))).is(200);
    assert_eq!(column(&logged["trace"], "result"), json!(["FILTERED", "DECIDED"]));
    assert_eq!((&logged["result"], &app.decisions()[0]["deliveryId"]), (&json!("DECIDED"), &delivery));
}

#[test]
fn a_replay_passes_every_guard_and_retakes_what_was_suppressed() {
    let app = TestApp::start();
    let repository = app.repository();
    app.on_failure(&repository, json!({}));
    repository.fail(1, "main", "a").is(202);
    let cooled = repository.fail(2, "main", "b").is(202);

    assert_eq!(replay(&app, &cooled["deliveryId"]).is(200)["items"][0]["outcome"], "SUPPRESSED_COOLDOWN");
    app.advance(HOUR);
    assert_eq!(replay(&app, &cooled["deliveryId"]).is(200)["items"][0]["outcome"], "STARTED");

    assert!(!app.decision(&cooled["decisionId"])["retriedAt"].is_null());
    assert_eq!(app.settle().len(), 2);
}

#[test]
fn a_call_without_an_identity_never_starts_twice() {
    let app = TestApp::start();
    let automation =
        app.automation(json!({ "teamId": app.cast.team, "source": "hook.call", "cooldownMinutes": 5, "whenLimited": "drop" }));
    let (hook, trigger) = (app.hook(&automation), app.trigger(&app.service(json!({})), json!({})));
    let delivered = |request: Request| (request.send(), app.last_delivery()["id"].clone());
    let (_, started) = delivered(hook.bearer("[1]"));
    let (_, cooled) = delivered(hook.bearer("[2]"));
    let (again, decided_again) = delivered(hook.bearer("[3]"));
    let (_, lapsing) = delivered(trigger.generic("[4]"));
    app.advance(HOUR * 2);
    let retry =
        format!("/api/v1/automations/events/{automation}/fires/{}/retry", text(&again.json["decisionId"]));
    assert_eq!(app.lead().post(&retry, json!({})).is(200)["outcome"], "STARTED");
    app.change_automation(&automation, json!({ "cooldownMinutes": 0 }));

    [started, cooled, decided_again, lapsing].iter().for_each(|delivery| together(&app, delivery));

    assert_eq!(app.settle().len(), 4);
}

#[test]
fn a_preview_writes_nothing_and_the_steps_then_do_what_it_said() {
    let app = TestApp::start();
    let repository = app.repository();
    let automation = app.on_failure(&repository, json!({ "enabled": false, "maxRunsPerDay": 60 }));
    for run in 0..70 {
        repository.fail(run, &format!("topic-{run}"), &format!("{run:02}a")).is(202);
    }
    let path = format!("/api/v1/automations/{automation}/replay");
    app.lead().post(&path, json!({})).refuses(409, "AUTOMATION_DISABLED");
    app.change_automation(&automation, json!({ "enabled": true }));

    let preview = bulk(&app, &automation, json!({ "preview": true }));
    assert_eq!(preview["counts"], json!({ "STARTED": 60, "SUPPRESSED_DAILY_CAP": 10 }));
    assert_eq!(["decisions", "runs", "marks", "alerts"].map(|table| app.database.rows(table)), [0; 4]);
    assert_eq!(
        bulk(&app, &automation, json!({ "preview": true, "result": "FILTERED" }))["counts"],
        json!({})
    );

    let first = bulk(&app, &automation, json!({}));
    assert_eq!((&first["counts"], &first["remaining"]), (&json!({ "STARTED": 50 }), &json!(20)));
    let second = bulk(&app, &automation, json!({ "cursor": first["next"] }));
    assert_eq!(second["counts"], json!({ "STARTED": 10, "SUPPRESSED_DAILY_CAP": 10 }));
    assert_eq!(second["next"], Value::Null);
    assert_eq!(bulk(&app, &automation, json!({}))["counts"], json!({ "SUPPRESSED_DAILY_CAP": 10 }));
}

#[test]
fn the_page_previews_then_shows_the_job_that_does_it() {
    let app = TestApp::start();
    let repository = app.repository();
    let automation = app.on_failure(&repository, with(on_main(), json!({ "maxRunsPerDay": 100 })));
    for run in 0..55 {
        repository.fail(run, &format!("topic-{run}"), &format!("{run:02}a")).is(202);
    }
    app.change_automation(&automation, json!({ "filters": { "branchPatterns": ["**"] } }));
    let tab = Tab::of(&app, "lead@example.com");

    let preview = tab.open(&format!("/admin/automations/{automation}/replay?hours=1&was=FILTERED"));
    assert_eq!(preview.text("#replay h2"), "55 events would be decided again, and 55 runs would start");
    let job = destination(&tab.submit(&preview.form_in("#replay"))).to_owned();
    let done = eventually("the job to end", || {
        Some(tab.open(&job)).filter(|page| page.text("#job h2 .badge") == "Done")
    });

    assert_eq!(done.text("#job h2"), "Done 55 events decided again, 55 runs started");
    assert_eq!(done.attributes("progress", "value"), ["55"]);
    assert_eq!(app.runs().len(), 55);
}

/// Three failures under `latest`: the first runs, the second gave way, and the third waits.
fn line_of_three(app: &TestApp) -> (String, [Value; 3]) {
    let repository = app.repository();
    let limits = json!({ "templateId": lasting(app), "cooldownMinutes": 0, "oneAtATime": true, "whenLimited": "latest" });
    let automation = app.on_failure(&repository, limits);
    let answers =
        [(1, "a"), (2, "b"), (3, "c")].map(|(run, commit)| repository.fail(run, "main", commit).is(202));
    assert_eq!(outcomes(app), ["STARTED", "SUPERSEDED", "HELD"]);
    (automation, answers)
}

#[test]
fn an_old_delivery_does_not_take_the_place_of_a_newer_one_that_waits() {
    let app = TestApp::start();
    let (_, [_, old, newest]) = line_of_three(&app);

    let again = replay(&app, &old["deliveryId"]).is(200);

    assert_eq!(again["items"][0]["outcome"], "SUPERSEDED");
    assert_eq!(app.decision(&newest["decisionId"])["outcome"], "HELD");
}

#[test]
fn what_was_superseded_says_so_and_is_replayed_in_bulk_only_by_name() {
    let app = TestApp::start();
    let (automation, [_, old, _]) = line_of_three(&app);

    let logged = app.member().get(&format!("/api/v1/deliveries/{}", text(&old["deliveryId"]))).is(200);
    assert_eq!(column(&logged["trace"], "outcome"), json!(["SUPERSEDED"]));
    assert_eq!(bulk(&app, &automation, json!({ "preview": true }))["items"], json!([]));
    let named = bulk(&app, &automation, json!({ "preview": true, "outcome": "SUPERSEDED" }));
    assert_eq!(column(&named["items"], "deliveryId"), json!([old["deliveryId"]]));
}

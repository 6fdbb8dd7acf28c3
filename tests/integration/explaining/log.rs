//! How long and how much the delivery log keeps.

use super::*;

/// A body of about 100 KB that does not compress away.
fn bulky(number: u32) -> Value {
    let noise: String = (0..6000).map(|_| format!("{:032x}", rand::random::<u128>())).collect();
    json!({ "type": "report", "id": number, "noise": noise })
}

/// Oldest first.
fn has_bodies(app: &TestApp) -> Vec<bool> {
    let has_body =
        |row: &Value| !app.admin().get(&format!("/api/v1/deliveries/{}", id(row))).is(200)["body"].is_null();
    app.admin().items("/api/v1/deliveries?limit=500").iter().rev().map(has_body).collect()
}

#[test]
fn a_team_over_its_cap_loses_its_oldest_bodies_and_no_other_team_loses_any() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "maxBodyBytes": 1_000_000 }));
    let theirs = app.endpoint(
        &format!("/api/v1/teams/{}/event-endpoints", app.cast.other_team),
        json!({ "name": "Theirs" }),
    );
    theirs.emit(json!({ "type": "small" })).is(202);
    for number in 0..14 {
        endpoint.emit(bulky(number)).is(202);
        app.advance(MINUTE);
    }
    app.set("deliveries.maxMegabytes", json!(1));

    block_on(app.engine.trim_deliveries(None)).unwrap();

    let kept = has_bodies(&app);
    assert!(kept.len() == 15 && kept[0] && !kept[1] && kept[1..].is_sorted() && kept[7], "{kept:?}");
    let lede = Tab::of(&app, "member@example.com").open("/deliveries").text(".lede");
    assert!(lede.contains("The oldest is from 14 min ago, and the oldest body from"), "{lede}");
}

#[test]
fn when_dropping_bodies_is_not_enough_the_oldest_deliveries_go() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(
        json!({ "itemsPointer": "/", "idPointer": "/id", "keepBodies": false, "maxBodyBytes": 1_000_000 }),
    );
    for batch in 0..12 {
        let events = (0..100)
            .map(|number| json!({ "type": "a", "id": format!("{batch}-{number}-{}", "x".repeat(250)) }));
        endpoint.emit(events.collect()).is(202);
    }
    let newest = app.last_delivery()["id"].clone();
    app.set("deliveries.maxMegabytes", json!(1));

    block_on(app.engine.trim_deliveries(None)).unwrap();

    assert!((1..12).contains(&app.database.rows("deliveries")));
    assert_eq!(app.last_delivery()["id"], newest);
}

#[test]
fn a_disk_that_runs_low_keeps_only_the_last_hour_of_bodies() {
    let app = TestApp::start();
    let repository = app.repository();
    repository.fail(1, "main", "a").is(202);
    app.advance(HOUR * 2);
    repository.fail(2, "main", "b").is(202);

    block_on(app.engine.trim_deliveries(Some(10 << 30))).unwrap();
    assert_eq!(has_bodies(&app), [true, true]);
    block_on(app.engine.trim_deliveries(Some(10 << 20))).unwrap();
    assert_eq!(has_bodies(&app), [false, true]);
}

#[test]
fn the_log_is_kept_for_as_many_days_as_the_setting_says() {
    let app = TestApp::start();
    app.repository().fail(1, "main", "a").is(202);
    app.set("deliveries.retentionDays", json!(30));
    let after_days = |days| {
        app.advance(DAY * days);
        block_on(app.engine.sweep()).unwrap();
        app.database.rows("deliveries")
    };
    assert_eq!([after_days(29), after_days(2)], [1, 0]);
}

#[test]
fn an_endpoint_that_keeps_no_bodies_still_runs_and_backtests_on_its_facts() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "keepBodies": false }));
    let template =
        app.template(json!({ "steps": [{ "id": "say", "kind": "note", "text": "{{payload.card}}" }] }));
    let automation = app.on_event(
        &endpoint,
        json!({}),
        json!({ "templateId": template, "maxRunsPerDay": 1, "whenLimited": "drop" }),
    );
    let [started, capped] = [1, 2]
        .map(|number| endpoint.emit(json!({ "type": "paid", "card": format!("card-{number}") })).is(202));

    assert!(app.finished(text(&started["runId"]))["steps"][0]["output"].to_string().contains("card-1"));
    assert_eq!(has_bodies(&app), [false, false]);
    replay(&app, &capped["deliveryId"]).refuses(409, "NOT_RETRYABLE");
    let retry =
        format!("/api/v1/automations/events/{automation}/fires/{}/retry", text(&capped["decisionId"]));
    assert_mentions(
        &app.lead().post(&retry, json!({})).refuses(409, "NOT_RETRYABLE")["detail"],
        "keeps no bodies",
    );
    assert_eq!(backtest(&app, &automation, json!({ "maxRunsPerDay": 5 }))["counts"], json!({ "STARTED": 2 }));
    let probing = backtest(&app, &automation, all_of(json!({ "path": "payload.card", "op": "exists" })));
    assert_mentions(&probing["notes"][0], "bodies are not kept: 2");
    assert_mentions(&probing["summary"], "cannot be tried");
}

//! Summaries that tell rows apart, and reasons with links and times.

use std::collections::BTreeSet;

use super::*;

#[test]
fn no_two_events_have_the_same_row_and_no_row_shows_a_body() {
    let app = TestApp::start();
    let (repository, service) = (app.repository(), app.service(json!({})));
    on_push(&app, &repository, json!({}));
    let generic = app.trigger(&service, json!({}));
    let slack =
        app.trigger(&service, json!({ "source": "slack", "filter": { "type": "command", "name": "/go" } }));
    let called = app.on_demand(RECORD_EVENT);
    let (hook, webhook) = (app.hook(&called), app.webhook(&app.template(json!({}))));
    let alerts = app.event_endpoint(json!({ "preset": "alertmanager" }));
    app.on_event(&alerts, json!({}), json!({}));

    for seed in ["a", "b"] {
        let body = json!({ "description": format!("hunter2-{seed}") });
        send_push(&app, &repository, "main", seed);
        generic.generic(body.to_string()).send().is(202);
        hook.bearer(body.to_string()).send().is(202);
        webhook.unsigned(body.to_string()).send().is(202);
        let command =
            format!("command=%2Fgo&text=hunter2&user_name=ops&channel_name=releases&trigger_id={seed}");
        slack.slack(command).form_encoded().send().is(200);
        app.start_run(&called, json!({ "payload": body }));
        send_alerts(&alerts, &[&format!("web-{seed}"), &format!("db-{seed}")]);
    }
    app.settle();

    for (list, count) in [("deliveries", 14), ("decisions", 16), ("runs", 16)] {
        let rows = app.member().items(&format!("/api/v1/{list}"));
        let summaries = BTreeSet::from_iter(rows.iter().map(|row| text(&row["summary"])));
        assert_eq!((rows.len(), summaries.len()), (count, count), "{list}: {summaries:#?}");
        assert!(summaries.contains("push on main at aaaaaaa"), "{list}: {summaries:#?}");
        assert!(summaries.iter().all(|summary| !summary.contains("hunter2")), "{list}: {summaries:#?}");
    }
    let group = app.last_delivery();
    assert!(text(&group["summary"]).starts_with("2 events: firing DiskFull ("), "{group}");
}

#[test]
fn a_reason_links_its_run_and_marks_its_times_on_every_page_and_stays_plain_in_the_api() {
    let app = TestApp::start();
    let repository = app.repository();
    let automation = app.on_failure(&repository, json!({}));
    let run = text(&repository.fail(1, "main", "a").is(202)["runId"]).to_owned();
    app.settle();
    let dropped = repository.fail(2, "main", "b").is(202);
    let (decision, tab) = (app.decision(&dropped["decisionId"]), Tab::of(&app, "lead@example.com"));

    assert_mentions(&decision["reason"], &format!("Run {run} started for branch main at "));
    for path in [
        "/admin/decisions".to_owned(),
        "/deliveries".to_owned(),
        format!("/admin/decisions/{}", id(&decision)),
        format!("/deliveries/{}", text(&decision["deliveryId"])),
        format!("/admin/automations/{automation}"),
        format!("/admin/automations/{automation}/why-not"),
    ] {
        let page = tab.open(&path);
        assert!(
            page.texts(&format!("a[href='/runs/{run}']")).contains(&"An earlier run".to_owned()),
            "{path}"
        );
        assert!(!page.text("main").contains(&run), "{path} prints the run's id");
        assert_eq!(page.text("main").matches(" UTC").count(), page.texts("time[data-clock]").len(), "{path}");
    }

    app.lead().post("/api/v1/pause", json!({ "automationId": automation })).is(200);
    assert_eq!(repository.fail(3, "other", "c").outcome(), "HELD");
    assert_eq!(tab.open("/held").texts("#list time[data-clock]").len(), 1);
}

#[test]
fn a_new_automation_can_start_from_any_event_of_a_group() {
    let app = TestApp::start();
    send_alerts(&app.event_endpoint(json!({ "preset": "alertmanager" })), &["web-1", "db-1", "db-2"]);
    let (delivery, tab) = (id(&app.last_delivery()), Tab::of(&app, "lead@example.com"));

    let fields = tab.open(&format!("/deliveries/{delivery}/automate?event=2"));
    assert_eq!(fields.attributes("#events option", "value"), ["1", "2", "3"]);
    assert!(fields.text(".picks").contains("db-1") && !fields.text(".picks").contains("web-1"));
    assert_eq!(fields.attributes("input[name=event]", "value"), ["2"]);

    let chosen = format!("deliveryId={delivery}&event=2&source=inbound.event&field=/labels/instance");
    let editor = tab.open(&format!("/admin/automations/new?{chosen}")).form_in("#editor");
    assert_eq!(editor.value("condition.0.value"), Some("db-1"));
    tab.get(&format!("/deliveries/{delivery}/automate?event=4")).is(400);
}

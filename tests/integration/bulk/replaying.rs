//! Replaying an automation's deliveries as a job.

use super::*;

/// An automation whose cooldown has dropped all but the first of `count` events.
fn dropping(app: &TestApp, endpoint: Value, count: u32) -> String {
    let endpoint = app.event_endpoint(with(json!({ "idPointer": "/id" }), endpoint));
    let automation =
        app.on_event(&endpoint, json!({}), json!({ "cooldownMinutes": 30, "whenLimited": "drop" }));
    for number in 0..count {
        endpoint.emit(json!({ "type": "order.paid", "id": number })).is(202);
    }
    automation
}

fn replay_all(app: &TestApp, automation: &str, body: Value) -> Reply {
    app.lead().post(&format!("/api/v1/automations/{automation}/replay-all"), body)
}

#[test]
fn what_a_limit_dropped_is_taken_once_across_a_restart_and_its_alert_clears() {
    let mut app = TestApp::start();
    let automation = dropping(&app, json!({}), 111);
    let (tab, address) =
        (Tab::of(&app, "lead@example.com"), format!("/admin/automations/{automation}/replay?was=LIMITED"));
    assert_eq!(app.open_alerts(), ["DROPPED"]);
    assert!(tab.open(&address).text("#dropped-again").contains("A limit would drop 110 events."));

    app.change_automation(&automation, json!({ "cooldownMinutes": 0 }));
    let preview = tab.open(&address);
    assert_eq!(preview.text("#replay h2"), "110 events would be decided again, and 110 runs would start");
    let path = destination(&tab.submit(&preview.form_in("#replay"))).to_owned();
    app.restart();
    let done = ended(&app, &path);

    assert_eq!(
        json!([done["counts"], done["examined"], done["skipped"]]),
        json!([{ "STARTED": 110 }, 111, 0])
    );
    assert_eq!((app.settle().len(), app.open_alerts().len()), (111, 0));
    let again = replay_all(&app, &automation, json!({})).is(202);
    assert_eq!(ended(&app, text(&again["path"]))["counts"], json!({}));
}

#[test]
fn requests_at_the_same_moment_start_nothing_twice() {
    let app = TestApp::start();
    let automation = dropping(&app, json!({}), 6);
    app.change_automation(&automation, json!({ "cooldownMinutes": 0 }));

    let path = format!("/api/v1/automations/{automation}/replay-all");
    let replies =
        send_together((0..6).map(|_| app.lead().request("POST", &path, json!({ "limited": true }))));

    replies.iter().for_each(|reply| drop(ended(&app, text(&reply.is(202)["path"]))));
    assert_eq!(app.settle().len(), 6);
}

#[test]
fn the_result_says_what_could_not_be_replayed() {
    let app = TestApp::start();
    let automation = dropping(&app, json!({ "keepBodies": false }), 3);

    replay_all(&app, &automation, json!({ "cursor": "dlv_1" })).refuses(400, "INVALID_REQUEST");
    let done = ended(&app, text(&replay_all(&app, &automation, json!({ "limited": true })).is(202)["path"]));

    assert_eq!(json!([done["skipped"], done["reasons"][0]["cause"]]), json!([2, "BODY_NOT_KEPT"]));
    app.change_automation(&automation, json!({ "enabled": false }));
    replay_all(&app, &automation, json!({})).refuses(409, "AUTOMATION_DISABLED");
}

//! The same bytes again: under another type they are another event, and under another delivery id they are not.

use super::*;
use crate::support::fixtures::{failed_run, payload_form};

fn replay(app: &TestApp, delivery: &Value) {
    app.admin().post(&format!("/api/v1/deliveries/{}/replay", text(delivery)), json!({})).is(200);
}

#[test]
fn an_order_that_is_created_and_paid_starts_twice_and_no_more() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "preset": "shopify" }));
    let automation = app.on_event(&endpoint, json!({}), json!({}));

    for (topic, delivery, outcome) in [
        ("orders/create", "w1", "STARTED"),
        ("orders/paid", "w2", "STARTED"),
        ("orders/paid", "w2", "duplicate"),
        ("orders/create", "w3", "SUPPRESSED_SAME_SUBJECT"),
        ("Orders/Paid", "w4", "SUPPRESSED_SAME_SUBJECT"),
    ] {
        assert_eq!(shopify(&endpoint, topic, delivery).send().outcome(), outcome, "{topic} {delivery}");
    }
    app.advance(SECOND);
    let report = app.lead().post(&format!("/api/v1/automations/{automation}/backtest"), json!({})).is(200);
    assert_eq!(json!([report["counts"]["STARTED"], report["differing"]]), json!([2, 0]));
}

#[test]
fn a_type_in_a_header_tells_events_apart_wherever_a_digest_stands_in() {
    let app = TestApp::start();
    let by_header = json!({ "scheme": "bearer", "typePointer": "header:X-Event" });
    let image = json!({ "image": "ab".repeat(32) }).to_string();

    for (members, expected) in [
        (json!({}), ["STARTED", "STARTED", "duplicate"]),
        (json!({ "idPointer": "header:X-Absent" }), ["STARTED", "STARTED", "duplicate"]),
        (json!({ "subjectPointer": ["/image", "body:digest"] }), ["STARTED", "STARTED", "duplicate"]),
        // A subject that a person chose is one subject under every type.
        (json!({ "subjectPointer": "/image" }), ["STARTED", "SUPPRESSED_SAME_SUBJECT", "duplicate"]),
    ] {
        let endpoint = app.event_endpoint(with(by_header.clone(), members.clone()));
        app.on_event(&endpoint, json!({}), json!({}));
        let send = |kind| endpoint.bearer(&image).header("x-event", kind).send().outcome();
        assert_eq!(["pushed", "scanned", "pushed"].map(send), expected, "{members}");
    }
}

#[test]
fn a_workflow_run_starts_once_in_any_order_of_replay_and_resend_on_every_route() {
    let app = TestApp::start();
    let repository = app.repository();
    let host = app.endpoint("/api/v1/app-secrets", json!({ "host": "github.com" }));
    let pointers = json!({ "typePointer": "header:X-GitHub-Event", "idPointer": "header:X-GitHub-Delivery" });
    let endpoint = app.event_endpoint(with(json!({ "scheme": "github" }), pointers));
    let trigger = github_trigger(&app, json!({ "filter": { "events": ["push"] } }));
    let failure = |to: &Endpoint, run: u64| to.fail(run, "main", &format!("{run}a"));

    // Each is logged while nothing listens for it, and is then replayed first or resent first.
    let mut logged = Vec::new();
    for (to, run) in [&repository, &host, &endpoint, &trigger].into_iter().flat_map(|to| [to; 2]).zip(1..) {
        assert!(failure(to, run).status < 300);
        logged.push((to, run, app.last_delivery()["id"].clone()));
    }
    let filters = json!({ "events": ["workflow_run"] });
    app.automation(json!({ "connectionId": repository.id, "source": "github.event", "filters": filters }));
    app.on_event(&endpoint, json!({}), json!({}));
    app.change_automation(text(&trigger.view["automationId"]), json!({ "filters": filters }));

    for (to, run, delivery) in logged {
        if run % 2 == 0 {
            failure(to, run).is(202);
        }
        replay(&app, &delivery);
        let resent = failure(to, run);
        assert_eq!(resent.outcome(), "SUPPRESSED_SAME_SUBJECT", "{run}");
        let decision = &app.decisions()[0];
        let again = format!(
            "/api/v1/automations/events/{}/fires/{}/retry",
            text(&decision["automationId"]),
            id(decision)
        );
        app.lead().post(&again, json!({}));
        replay(&app, &delivery);
        assert_eq!(app.database.rows("runs"), run as i64);
    }
}

#[test]
fn a_body_that_one_when_took_is_not_new_to_another_of_the_same_automation() {
    let app = TestApp::start();
    let repository = app.repository();
    let any_run = json!({ "source": "github.event", "filters": { "events": ["workflow_run"] } });
    let automation = app.automation(with(json!({ "connectionId": repository.id }), any_run.clone()));
    assert_eq!(repository.fail(1, "main", "a").outcome(), "STARTED");

    let failures = json!({ "source": "github.workflow_run.failed", "filters": { "branchPatterns": ["**"] } });
    app.change_automation(&automation, json!({ "when": [failures, any_run] }));

    assert_eq!(repository.fail(1, "main", "a").outcome(), "SUPPRESSED_SAME_SUBJECT");
    assert_eq!(repository.fail(2, "main", "b").outcome(), "STARTED");
}

#[test]
fn a_gitea_payload_is_the_same_however_it_is_encoded() {
    let app = TestApp::start();
    let (trigger, body) = (github_trigger(&app, json!({})), failed_run(1, "main", "a").to_string());
    let signed = || trigger.github("workflow_run", &body).header("x-gitea-event", "workflow_run");

    signed().form_encoded().body(payload_form(&body)).send().is(202);

    assert_eq!(signed().send().outcome(), "SUPPRESSED_SAME_SUBJECT");
}

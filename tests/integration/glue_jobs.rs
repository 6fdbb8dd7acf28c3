//! Everyday jobs that need no command, with every limit at its default. The daily digest is in `batches::reading`,
//! and the slash command in `responding::slack`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::support::*;

fn automate(app: &TestApp, endpoint: &Endpoint, steps: Value) {
    app.automation(json!({
        "teamId": app.cast.team, "source": "inbound.event", "filters": { "endpointId": endpoint.id },
        "templateId": app.template(json!({ "steps": steps })),
    }));
}

/// The bodies that arrived, once every event has had its run. Runs of different scopes end in any order.
fn received(app: &TestApp, recorder: &Recorder, count: usize) -> Vec<String> {
    eventually("every call", || (recorder.calls().len() >= count).then_some(()));
    assert!(app.settle().iter().all(|run| matches!(text(&run["status"]), "SUCCESS" | "SKIPPED")));
    let mut bodies = Vec::from_iter(recorder.calls().iter().map(|call| call.text().to_owned()));
    bodies.sort();
    bodies
}

#[test]
fn stripe_events_are_forwarded_as_they_came_and_once_each() {
    let app = TestApp::start();
    let (recorder, stripe) = (app.recorder(), app.event_endpoint(json!({ "preset": "stripe" })));
    automate(&app, &stripe, json!([with(recorder.step("forward"), json!({ "body": "{{payload | json}}" }))]));
    let event = |id: &str, kind: &str| {
        let object = json!({ "id": "in_1", "amount_paid": 1999, "paid": true, "note": "Zoë \"{{now}}\"", "tax": null });
        json!({ "id": id, "type": kind, "data": { "object": object } }).to_string()
    };
    let events = [event("evt_1", "invoice.finalized"), event("evt_2", "invoice.paid")];

    for event in [&events[0], &events[1], &events[0]] {
        stripe.timestamped("stripe-signature", event).send().is(202);
    }

    assert_eq!(received(&app, &recorder, 2), events);
}

#[test]
fn a_monitors_texts_become_form_posts_with_basic_auth_and_an_optional_field() {
    let app = TestApp::start();
    let (recorder, monitor) = (app.recorder(), app.event_endpoint(json!({ "scheme": "bearer" })));
    let secret = json!({ "name": "SMS", "origin": recorder.url, "value": "made-up-token" });
    assert!(app.lead().post(&format!("/api/v1/teams/{}/secrets", app.cast.team), secret).status < 300);
    let members = json!({
        "headers": { "Content-Type": "application/x-www-form-urlencoded" },
        "basicAuth": { "username": "AC1", "password": "{{secrets.SMS}}" },
        "body": { "Body": "{{payload.state | upper}} for {{payload.assignee.name | default: \"nobody\"}}" },
    });
    automate(&app, &monitor, json!([with(recorder.step("text"), members)]));
    let (down, up) =
        (r#"{"state": "down", "assignee": null}"#, r#"{"state": "up", "assignee": {"name": "Ops & Co"}}"#);

    for body in [down, down, up, down] {
        monitor.bearer(body).send().is(202);
    }

    assert_eq!(
        received(&app, &recorder, 3),
        ["Body=DOWN+for+nobody", "Body=DOWN+for+nobody", "Body=UP+for+Ops+%26+Co"]
    );
    assert_eq!(
        recorder.calls()[0].header("authorization"),
        format!("Basic {}", STANDARD.encode("AC1:made-up-token"))
    );
}

#[test]
fn each_line_of_a_large_order_is_one_call() {
    let app = TestApp::start();
    let (recorder, shop) = (app.recorder(), app.event_endpoint(json!({ "preset": "shopify" })));
    let body = json!({ "order": "{{payload.id | json}}", "sku": "{{item.sku}}", "price": "{{item.price | number | json}}" });
    let lines = json!({
        "id": "lines", "kind": "control.each", "items": "payload.line_items",
        "if": { "path": "payload.total_price", "op": "gt", "value": 100 },
        "steps": [with(recorder.step("reserve"), json!({ "body": body }))],
    });
    automate(&app, &shop, json!([lines]));

    for (id, total) in [(1, "199.00"), (2, "99.00"), (1, "199.00")] {
        let lines = json!([{ "sku": "A", "price": "150.25" }, { "sku": "B", "price": "48.75" }]);
        let order = json!({ "id": id, "total_price": total, "line_items": lines }).to_string();
        let call = shop.unsigned(&order).header("x-shopify-hmac-sha256", shop.base64(&order));
        call.header("x-shopify-topic", "orders/paid").header("x-shopify-webhook-id", id).send().is(202);
    }

    let calls = [r#"{"order":1,"sku":"A","price":150.25}"#, r#"{"order":1,"sku":"B","price":48.75}"#];
    assert_eq!(received(&app, &recorder, 2), calls);
    let [first, second] = [0, 1].map(|call| recorder.calls()[call].header("idempotency-key").to_owned());
    assert_ne!(first, second);
}

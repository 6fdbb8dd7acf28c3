//! Events without an id: when the same body is the same event.

use super::*;

fn listening(app: &TestApp, members: Value) -> (Endpoint, String) {
    let endpoint = app.event_endpoint(members);
    let filters = json!({ "endpointId": endpoint.id });
    let automation = app.automation(json!({ "teamId": app.cast.team, "source": "inbound.event", "filters": filters, "templateId": RECORD_EVENT }));
    (endpoint, automation)
}

/// Labels the body as `curl -d` does.
fn text_from(request: Request) -> Request {
    request.form_encoded()
}

#[track_caller]
fn assert_backtest_agrees(app: &TestApp, automation: &str, starts: u32) {
    app.advance(SECOND);
    let report = app.lead().post(&format!("/api/v1/automations/{automation}/backtest"), json!({})).is(200);
    assert_eq!(json!([report["counts"]["STARTED"], report["differing"]]), json!([starts, 0]), "{report}");
}

#[test]
fn down_up_down_starts_three_runs_and_a_resend_none() {
    let app = TestApp::start();
    let (signed, by_signed) = listening(&app, json!({}));
    let (bearer, by_bearer) = listening(&app, json!({ "scheme": "bearer" }));
    let trigger = app.trigger(&app.service(json!({})), json!({}));

    for (said, runs) in [("down", 1), ("down", 1), ("up", 2), ("down", 3), ("down", 3)] {
        for request in [signed.autoswe(said), bearer.bearer(said), trigger.generic(said)] {
            text_from(request).send().is(202);
        }
        assert_eq!(app.settle().len(), runs * 3, "{said}");
        app.advance(SECOND);
    }
    for automation in [by_signed.as_str(), by_bearer.as_str(), text(&trigger.view["automationId"])] {
        assert_backtest_agrees(&app, automation, 3);
    }
}

#[test]
fn an_event_between_counts_even_if_nothing_selects_it_unless_the_body_holds_a_time() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "scheme": "bearer" }));
    app.on_event(&endpoint, json!({ "eventTypes": ["down"] }), json!({}));
    let send = |body: Value| {
        app.advance(SECOND * 5);
        endpoint.bearer(body.to_string()).send().outcome()
    };

    let fixed = ["down", "up", "down"].map(|kind| send(json!({ "type": kind })));
    assert_eq!(fixed, ["STARTED", "ignored", "STARTED"]);
    let dated =
        ["down", "up", "down"].map(|kind| send(json!({ "type": kind, "at": "2026-03-10T12:00:00Z" })));
    assert_eq!(dated, ["STARTED", "ignored", "duplicate"]);
}

#[test]
fn a_retry_among_other_calls_starts_nothing_unless_one_took_it_back() {
    let app = TestApp::start();
    let (endpoint, automation) = listening(&app, json!({ "scheme": "bearer" }));
    let trigger = app.trigger(&app.service(json!({})), json!({}));
    let mut runs = 0;

    for (said, is_new) in [
        (r#"{"type":"paid","order":1}"#, true),
        (r#"{"type":"paid","order":2}"#, true),
        (r#"{"type":"paid","order":1}"#, false),
        ("web1 is down", true),
        ("web2 is down", true),
        ("web2 is back up", true),
        ("web1 is down", false),
        ("web2 is down", true),
        ("web2 is down", false),
        ("[Shop] Down: timeout", true),
        ("[Shop] Up: 200 OK", true),
        (r#"{"status":0,"host":"a"}"#, true),
        ("[Shop] Down: timeout", true),
        (r#"{"status":1,"host":"b"}"#, true),
        (r#"{"status":0,"host":"a"}"#, false),
    ] {
        app.advance(SECOND / 10);
        for request in [endpoint.bearer(said), trigger.generic(said)] {
            text_from(request).send().is(202);
        }
        runs += u32::from(is_new);
        assert_eq!(app.runs().len(), 2 * runs as usize, "{said}");
    }
    assert_backtest_agrees(&app, &automation, runs);
}

#[test]
fn a_body_that_shows_an_id_starts_once_without_a_pointer_or_under_a_new_key() {
    let app = TestApp::start();
    let (endpoint, _) = listening(&app, json!({ "scheme": "bearer" }));

    for (body, again) in [
        (json!({ "id": "evt_1", "type": "payment.failed" }), "duplicate"),
        (json!({ "id": "a1", "type": "payment.failed" }), "duplicate"),
        (json!({ "id": 7, "type": "monitor.down" }), "STARTED"),
        (json!({ "eventId": 7 }), "duplicate"),
        (json!({ "id": 7, "type": "order.paid" }), "duplicate"),
        (json!({ "id": 7, "at": "2026-03-10T12:00:00Z" }), "duplicate"),
        (json!({ "id": "0b9f3c52-7d1e-4c55-9a60-2f6d8e1b4a77", "type": "paid" }), "duplicate"),
        (json!({ "id": "0b9f3c52-7d1e-4c55-9a60-2f6d8e1b4a77", "type": "down" }), "STARTED"),
        (json!({ "id": "doorbell", "type": "pressed" }), "STARTED"),
    ] {
        let call = endpoint.bearer(body.to_string());
        assert_eq!(call.send().outcome(), "STARTED", "{body}");
        app.advance(MINUTE * 10);
        assert_eq!(call.send().outcome(), again, "{body}");
        assert_eq!(call.header("idempotency-key", body.to_string()).send().outcome(), again, "{body}");
    }
}

#[test]
fn a_body_is_a_duplicate_for_three_minutes_and_a_key_for_ever() {
    let app = TestApp::start();
    let (endpoint, automation) = listening(&app, json!({ "scheme": "bearer", "idPointer": "/id" }));
    let send = |body: &str, key: &str| {
        text_from(endpoint.bearer(body)).header("idempotency-key", key).send().outcome()
    };

    assert_eq!(send("down", ""), "STARTED");
    app.advance(SECOND * 179);
    assert_eq!(send("down", ""), "duplicate");
    app.advance(SECOND);
    assert_eq!([send("down", ""), send("down", "1"), send("down", "2")], ["STARTED"; 3]);
    app.advance(DAY);
    assert_eq!(send("down", "1"), "duplicate");
    // The body's own id outranks a key, and is not confused with one.
    assert_eq!([send("id=1", "3"), send("id=1", "4")], ["STARTED", "duplicate"]);
    let elsewhere = |host: &str| {
        let url = format!("{}?host={host}", endpoint.url);
        Request::new("POST", url)
            .header("authorization", format!("Bearer {}", endpoint.secret))
            .send()
            .outcome()
    };
    assert_eq!(["a", "b", "b"].map(elsewhere), ["STARTED", "STARTED", "duplicate"]);
    assert_backtest_agrees(&app, &automation, 7);
}

#[test]
fn a_captured_signed_call_starts_once_whatever_comes_with_it() {
    let app = TestApp::start();
    for members in
        [json!({}), json!({ "subjectPointer": "header:X-Subject" }), json!({ "scheme": "standard-webhooks" })]
    {
        let (endpoint, _) = listening(&app, members.clone());
        let sign = |id: &str, body: &str| {
            text_from(if members["scheme"].is_null() {
                endpoint.autoswe(body)
            } else {
                endpoint.standard(id, body)
            })
        };
        let (before, captured) = (app.runs().len(), sign("m1", "down"));
        captured.clone().header("x-subject", "a").send().is(202);
        captured.clone().header("x-subject", "b").header("idempotency-key", "new").send().is(202);
        sign("m2", "up").send().is(202);
        for wait in [SECOND * 5, MINUTE * 4] {
            app.advance(wait);
            captured.send().is(202);
        }
        assert_eq!(app.runs().len() - before, 2, "{members}");
        app.advance(MINUTE * 4);
        assert_eq!(sign("m3", "down").send().outcome(), "STARTED", "{members}");
    }
}

#[test]
fn a_captured_signed_call_cannot_be_given_another_id_or_lose_its_own() {
    let app = TestApp::start();
    for (members, body, kind) in [
        (json!({}), r#"{"id":"evt_1"}"#, "application/json"),
        (json!({ "idPointer": "header:Idempotency-Key" }), "{}", "application/json"),
        (json!({ "idPointer": "/id" }), "id=1", "application/x-www-form-urlencoded"),
    ] {
        let (endpoint, automation) = listening(&app, members);
        let captured = endpoint.autoswe(body);
        for (key, kind) in [("1", kind), ("2", kind), ("3", "text/plain"), ("4", "application/x-ndjson")] {
            let status =
                captured.clone().header("idempotency-key", key).header("content-type", kind).send().status;
            assert!([202, 400].contains(&status), "{body} as {kind}");
        }
        assert_backtest_agrees(&app, &automation, 1);
    }
    assert_eq!(app.runs().len(), 3);
}

#[test]
fn a_sender_that_retries_for_days_is_known_by_its_scheme_and_a_chosen_digest_lasts() {
    let app = TestApp::start();
    let (stripe, _) = listening(&app, json!({ "scheme": "stripe" }));
    let (standard, _) = listening(&app, json!({ "scheme": "standard-webhooks" }));
    let (chosen, _) = listening(&app, json!({ "idPointer": "body:digest" }));
    let body = r#"{"id":"evt_1","type":"paid"}"#;

    for outcome in ["STARTED", "duplicate"] {
        let calls = [
            stripe.timestamped("stripe-signature", body),
            standard.standard("m1", body),
            chosen.autoswe(body),
        ];
        assert_eq!(calls.map(|call| call.send().outcome()), [outcome; 3]);
        app.advance(DAY);
    }
}

#[test]
fn replays_start_each_event_once_in_either_order() {
    for order in [[0, 1, 2, 3, 4], [4, 3, 2, 1, 0]] {
        let app = TestApp::start();
        let endpoint = app.event_endpoint(json!({ "scheme": "bearer" }));
        let logged = ["up", "down", "down", "ok", "down"].map(|said| {
            app.advance(SECOND * 5);
            text_from(endpoint.bearer(said)).send().is(202)["deliveryId"].clone()
        });
        app.on_event(&endpoint, json!({}), json!({}));

        for index in order.into_iter().chain(order) {
            app.admin()
                .post(&format!("/api/v1/deliveries/{}/replay", text(&logged[index])), json!({}))
                .is(200);
        }
        assert_eq!(app.runs().len(), 4, "{order:?}");
    }
}

//! Senders' checks of a URL, which are answered and logged, and start nothing.

use super::*;

#[track_caller]
fn assert_inert_text(reply: &Reply, expected: &str) {
    assert_eq!((reply.status, reply.text.as_str()), (200, expected));
    assert_eq!(reply.header("content-type"), Some("text/plain; charset=utf-8"));
    assert_eq!(reply.header("x-content-type-options"), Some("nosniff"));
}

#[test]
fn echoes_are_plain_text_and_need_what_their_sender_can_prove() {
    let app = TestApp::start();
    let meta = listening(&app, "meta", &["*"]);
    let check = |token: &str| {
        Request::new(
            "GET",
            format!("{}?hub.mode=subscribe&hub.challenge=%3Cb%3E1&hub.verify_token={token}", meta.url),
        )
        .send()
    };
    assert_inert_text(&check(text(&meta.view["verifyToken"])), "<b>1");
    assert_inert_text(&check(&meta.secret), "<b>1");
    check("guessed").refuses(403, "FORBIDDEN");
    assert_mentions(&app.last_delivery()["event"], "Meta");
    assert!(app.member().get(&format!("/api/v1/endpoints/{}", meta.id)).is(200)["verifyToken"].is_null());

    let graph = listening(&app, "microsoft-graph", &["*"]);
    let reply =
        Request::new("POST", format!("{}?validationToken=Validation%3A+a%20%3Cscript%3E", graph.url)).send();
    assert_inert_text(&reply, "Validation: a <script>");

    let grid = listening(&app, "event-grid", &["*"]);
    let options = |url: &str| {
        Request::new("OPTIONS", url).header("webhook-request-origin", "eventgrid.azure.net").send()
    };
    assert_eq!(options(&grid.url).header("webhook-allowed-origin"), Some("eventgrid.azure.net"));
    options(grid.url.split('?').next().unwrap()).is(401);

    let slack = app.event_endpoint(json!({ "scheme": "slack" }));
    app.on_event(&slack, json!({}), json!({}));
    let body = r#"{"type":"url_verification","challenge":"abc"}"#;
    assert_eq!(slack.slack(body).send().is(200), json!({ "challenge": "abc" }));
    slack.unsigned(body).send().is(401);

    let pinged = listening(&app, "discord", &["*"]);
    assert_eq!(discord(&pinged, r#"{"type":1}"#).send().is(200), json!({ "type": 1 }));
    discord(&pinged, r#"{"type":0}"#).send().is(204);
    discord(&pinged, r#"{"type":1}"#).body(r#"{"type": 1}"#).send().is(401);

    assert_eq!(app.admin().items("/api/v1/deliveries").len(), 7);
    assert_eq!(app.decisions().len(), 0);
}

#[test]
fn zooms_answer_is_made_with_the_secret_that_it_proved_and_signs_no_call() {
    let app = TestApp::start();
    let old = listening(&app, "zoom", &["*"]);
    let new = old.with_secret(text(&rotate(&app, &old, json!({}))["secret"]));
    let body = |token: &str| {
        json!({ "event": "endpoint.url_validation", "payload": { "plainToken": token } }).to_string()
    };
    for sender in [&old, &new] {
        let expected = json!({ "plainToken": "abc", "encryptedToken": sender.hex("", "abc") });
        assert_eq!(zoom(sender, &body("abc")).send().is(200), expected);
    }
    new.unsigned(body("abc")).send().is(401);
    zoom(&new, &body(&format!("v0:{}:{{}}", new.seconds()))).send().is(401);
    assert_eq!(app.decisions().len(), 0);
}

#[test]
fn asanas_key_is_taken_once_and_only_while_a_person_waits_for_it() {
    let app = TestApp::start();
    let endpoint = listening(&app, "asana", &["*"]);
    let offer = |key: &str| endpoint.unsigned("").header("x-hook-secret", key).send();
    let heartbeat =
        |key: &str| endpoint.with_secret(key).hmac("x-hook-signature", "", r#"{"events":[]}"#).send().status;
    assert!(endpoint.view["handshakeUntil"].is_string());

    for _ in 0..2 {
        assert_eq!(offer("the first key").header("x-hook-secret"), Some("the first key"));
    }
    offer("a stranger's key").refuses(403, "FORBIDDEN");
    assert_eq!(["the first key", "a stranger's key", &endpoint.secret].map(heartbeat), [200, 401, 401]);
    let audit = app.admin().get("/api/v1/audit").is(200).to_string();
    assert!(audit.contains("Asana's handshake") && !audit.contains("the first key"), "{audit}");

    rotate(&app, &endpoint, json!({}));
    app.advance(HOUR);
    offer("a late key").is(403);
    rotate(&app, &endpoint, json!({}));
    offer("the second key").is(200);
    assert_eq!(["the first key", "the second key"].map(heartbeat), [200, 200]);
    assert_eq!(app.decisions().len(), 0);
}

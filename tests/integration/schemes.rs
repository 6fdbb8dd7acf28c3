//! Every scheme and preset of an event endpoint, signed the way its sender signs.

use crate::support::*;

/// The endpoint's members, the event type the call should be read as, and the call.
type Sender = (Value, &'static str, fn(&Endpoint) -> Request);

const PLAIN: &str = r#"{"type":"order.paid","id":"e1"}"#;
const ALERTS: &str =
    r#"{"alerts":[{"status":"firing","fingerprint":"f1","startsAt":"2026-03-10T11:00:00Z"}]}"#;

fn preset(name: &str) -> Value {
    json!({ "preset": name })
}

fn timestamped() -> Vec<Sender> {
    vec![
        (json!({ "scheme": "autoswe-v1" }), "order.paid", |to| to.autoswe(PLAIN)),
        (json!({ "scheme": "standard-webhooks" }), "order.paid", |to| to.standard("msg_1", PLAIN)),
        (preset("standard-webhooks"), "order.paid", |to| to.standard("msg_1", PLAIN)),
        (preset("stripe"), "order.paid", |to| to.timestamped("stripe-signature", PLAIN)),
        (preset("linear"), "Issue.create", |to| {
            let body =
                json!({ "type": "Issue", "action": "create", "webhookTimestamp": to.seconds() * 1000 });
            to.hmac("linear-signature", "", body.to_string()).header("linear-delivery", "d1")
        }),
    ]
}

fn signed() -> Vec<Sender> {
    let hmac = |members| with(json!({ "scheme": "hmac-sha256", "signatureHeader": "X-Mac" }), members);
    let mut senders: Vec<Sender> = vec![
        (hmac(json!({ "signaturePrefix": "v2=" })), "order.paid", |to| to.hmac("x-mac", "v2=", PLAIN)),
        (hmac(json!({ "signatureEncoding": "base64" })), "order.paid", |to| {
            to.unsigned(PLAIN).header("x-mac", to.base64(PLAIN))
        }),
        (preset("shopify"), "orders/create", |to| {
            let request =
                to.unsigned(r#"{"id":1}"#).header("x-shopify-hmac-sha256", to.base64(r#"{"id":1}"#));
            request.header("x-shopify-topic", "orders/create").header("x-shopify-webhook-id", "w1")
        }),
        (preset("sentry"), "issue.created", |to| {
            to.hmac("sentry-hook-signature", "", r#"{"action":"created"}"#)
                .header("sentry-hook-resource", "issue")
        }),
        (preset("pagerduty"), "incident.triggered", |to| {
            let during_rotation = format!("v1={},v1=", "0".repeat(64));
            to.hmac(
                "x-pagerduty-signature",
                &during_rotation,
                r#"{"event":{"id":"1","event_type":"incident.triggered"}}"#,
            )
        }),
        (preset("grafana"), "firing", |to| to.hmac("x-grafana-alerting-signature", "", ALERTS)),
        (preset("jira"), "jira:issue_created", |to| {
            to.hmac("x-hub-signature", "sha256=", r#"{"webhookEvent":"jira:issue_created"}"#)
        }),
    ];
    senders.extend(timestamped());
    senders
}

fn all() -> Vec<Sender> {
    let mut senders: Vec<Sender> = vec![
        (json!({ "scheme": "shared-secret-header", "signatureHeader": "X-Token" }), "order.paid", |to| {
            to.unsigned(PLAIN).header("x-token", &to.secret)
        }),
        (preset("alertmanager"), "firing", |to| to.bearer(ALERTS)),
        (preset("gitlab"), "pipeline.failed", |to| {
            let body = r#"{"object_kind":"pipeline","object_attributes":{"id":1,"status":"failed"}}"#;
            to.unsigned(body).header("x-gitlab-token", &to.secret)
        }),
        (preset("cloudevents"), "order.paid", |to| {
            let body = r#"{"specversion":"1.0","id":"1","source":"/shop","type":"order.paid"}"#;
            to.bearer(body).header("content-type", "application/cloudevents+json")
        }),
    ];
    senders.extend(signed());
    senders
}

#[test]
fn each_senders_call_starts_one_run_and_its_proof_is_not_kept() {
    let app = TestApp::start();
    for (members, kind, call) in all() {
        let endpoint = app.event_endpoint(members.clone());
        app.on_event(&endpoint, json!({ "eventTypes": [kind] }), json!({}));

        let status = if members["preset"] == "linear" { 200 } else { 202 };
        assert_eq!(call(&endpoint).send().is(status)["outcome"], "STARTED", "{members}");
        assert!(!app.last_delivery().to_string().contains(&endpoint.secret), "{members}");
        assert_eq!(call(&endpoint).send().outcome(), "duplicate", "{members}");
        endpoint.unsigned(call(&endpoint).body).send().refuses(401, "SIGNATURE_INVALID");
    }
}

#[test]
fn a_changed_byte_is_refused() {
    let app = TestApp::start();
    for (members, _, call) in signed() {
        let mut request = call(&app.event_endpoint(members));
        request.body[3] ^= 1;
        assert_mentions(&request.send().refuses(401, "SIGNATURE_INVALID")["detail"], "mismatch");
    }
}

#[test]
fn a_signed_time_may_be_five_minutes_off_and_no_more() {
    let app = TestApp::start();
    for (members, _, call) in timestamped() {
        let endpoint = app.event_endpoint(members.clone());
        for direction in [-1, 1] {
            assert_eq!(call(&endpoint.skewed(300 * direction)).send().outcome(), "ignored", "{members}");
            let stale = call(&endpoint.skewed(301 * direction)).send();
            assert_mentions(&stale.refuses(401, "SIGNATURE_INVALID")["detail"], "stale");
        }
    }
}

#[test]
fn a_rotated_secret_lapses_after_a_day() {
    let app = TestApp::start();
    let rotated = Vec::from_iter(all().into_iter().map(|(members, _, call)| {
        let old = app.event_endpoint(members);
        let new = app.lead().post(&format!("/api/v1/endpoints/{}/rotate", old.id), json!({})).is(200);
        (old.with_secret(text(&new["secret"])), old, call)
    }));

    for (wait, old_secret) in [(DAY - MINUTE, "ignored"), (MINUTE, "SIGNATURE_INVALID")] {
        app.advance(wait);
        for (new, old, call) in &rotated {
            assert_eq!(
                [call(new).send().outcome(), call(old).send().outcome()],
                ["ignored", old_secret],
                "{}",
                old.view
            );
        }
    }
}

#[test]
fn a_pasted_secret_is_trimmed_and_a_wrong_prefix_is_refused() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "preset": "jira", "secret": "  issued by the sender\n" }));
    let (sender, body) =
        (endpoint.with_secret("issued by the sender"), r#"{"webhookEvent":"comment_created"}"#);

    sender.hmac("x-hub-signature", "sha256=", body).send().is(202);
    for prefix in ["", "sha1="] {
        sender.hmac("x-hub-signature", prefix, body).send().refuses(401, "SIGNATURE_INVALID");
    }
}

//! Requests signed by the senders' own Python libraries.

use std::process::Command;

use crate::support::*;

const BODY: &str = r#"{"type":"event_callback","id":"evt_1","event":{"type":"message","text":"Grüße 🎉"}}"#;

/// `program` leaves in `headers` what it makes of `secret`, `body` and `now`.
fn signed_by(program: &str, endpoint: &Endpoint) -> Request {
    let script = format!(
        "import json, sys\nsecret, body, now = json.loads(sys.argv[1])\n{program}\nprint(json.dumps(headers))"
    );
    let arguments = json!([endpoint.secret, BODY, endpoint.seconds()]).to_string();
    let mut python = Command::new(required_variable("SLUICEGATE_TEST_PYTHON"));
    let output = python.env("PYTHONUTF8", "1").args(["-c", &script, &arguments]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let headers: serde_json::Map<String, Value> = serde_json::from_slice(&output.stdout).unwrap();
    headers.iter().fold(endpoint.unsigned(BODY), |request, (name, value)| request.header(name, text(value)))
}

fn assert_starts_a_run(app: &TestApp, request: Request) {
    request.clone().body(BODY.replace("evt_1", "evt_2")).send().is(401);
    request.send().is(202);
    assert_eq!(app.only_run()["status"], "SUCCESS");
}

#[test]
#[ignore = "needs Python with standardwebhooks"]
fn standardwebhooks() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "preset": "standard-webhooks" }));
    app.on_event(&endpoint, json!({}), json!({}));
    let program = "
from datetime import datetime, timezone
from standardwebhooks import Webhook
signature = Webhook(secret).sign('msg_1', datetime.fromtimestamp(now, timezone.utc), body)
headers = {'webhook-id': 'msg_1', 'webhook-timestamp': str(now), 'webhook-signature': signature}";
    assert_starts_a_run(&app, signed_by(program, &endpoint));
}

#[test]
#[ignore = "needs Python with stripe"]
fn stripe() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "preset": "stripe" }));
    app.on_event(&endpoint, json!({}), json!({}));
    let program = "
from stripe import WebhookSignature
headers = {'Stripe-Signature': WebhookSignature.generate_signature_header(body, secret, now)}";
    assert_starts_a_run(&app, signed_by(program, &endpoint));
}

#[test]
#[ignore = "needs Python with slack_sdk"]
fn slack_sdk() {
    let app = TestApp::start();
    let members = json!({ "source": "slack", "filter": { "type": "event", "name": "message" } });
    let trigger = app.trigger(&app.service(json!({})), members);
    let program = "
from slack_sdk.signature import SignatureVerifier
signature = SignatureVerifier(secret).generate_signature(timestamp=str(now), body=body)
headers = {'X-Slack-Request-Timestamp': str(now), 'X-Slack-Signature': signature}";
    assert_starts_a_run(&app, signed_by(program, &trigger));
}

#[test]
#[ignore = "needs Python with twilio"]
fn twilio() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "preset": "twilio" }));
    app.on_event(&endpoint, json!({ "eventTypes": ["received"] }), json!({}));
    let form = "SmsStatus=received&Body=Gr%C3%BC%C3%9Fe+%26+1%2B1&To=%2B15555550100&Empty=&b=2";
    let program = format!(
        "
from urllib.parse import parse_qsl
from twilio.request_validator import RequestValidator
fields = dict(parse_qsl('{form}', keep_blank_values=True))
headers = {{'X-Twilio-Signature': RequestValidator(secret).compute_signature('{}', fields)}}",
        endpoint.url
    );
    let request = signed_by(&program, &endpoint).form_encoded();
    request.clone().body(form.replace("b=2", "b=3")).send().is(401);
    request.body(form).send().is(200);
    assert_eq!(app.only_run()["status"], "SUCCESS");
}

#[test]
#[ignore = "needs Python with cloudevents"]
fn cloudevents() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "preset": "cloudevents" }));
    app.on_event(
        &endpoint,
        json!({ "match": [{ "pointer": "/source", "op": "eq", "value": "/my shop" }] }),
        json!({}),
    );
    let program = "
from cloudevents.core.bindings.http import to_binary_event
from cloudevents.core.v1.event import CloudEvent
attributes = {'specversion': '1.0', 'id': '1', 'source': '/my shop', 'type': 'order.paid'}
headers = {**to_binary_event(CloudEvent(attributes, json.loads(body))).headers, 'Authorization': 'Bearer ' + secret}";
    assert_eq!(signed_by(program, &endpoint).send().outcome(), "STARTED");
}

//! Each preset's type, identity and answer, and the credentials that it keeps out of the log.

use super::*;

/// Sends the first event twice, as its sender would try again, and then its sibling. That must start two runs.
/// `call` is given the event's number and the attempt's.
#[track_caller]
fn assert_two_runs(
    app: &TestApp,
    preset: &str,
    types: &[&str],
    status: u16,
    call: impl Fn(&Endpoint, i64, i64) -> Request,
) {
    let (endpoint, before) = (listening(app, preset, types), app.runs().len());
    for (event, attempt) in [(1, 0), (1, 1), (2, 0)] {
        call(&endpoint.skewed(attempt), event, attempt).send().is(status);
        assert_eq!(app.runs().len() - before, event as usize, "{preset}");
        let logged = app.last_delivery().to_string();
        assert!(!logged.contains("hidden") && !logged.contains(&endpoint.secret), "{logged}");
    }
    let is_in_url = endpoint.url.contains('?');
    let stranger = endpoint.with_secret("not the secret");
    if !is_in_url && preset != "discord" {
        call(&stranger, 3, 0).send().refuses(401, "SIGNATURE_INVALID");
    }
}

#[test]
fn senders_of_code_and_alerts() {
    let app = TestApp::start();
    assert_two_runs(&app, "bitbucket", &["pullrequest:created"], 202, |to, event, attempt| {
        let request =
            to.hmac("x-hub-signature", "sha256=", json!({ "pullrequest": { "id": event } }).to_string());
        let request = request.header("x-request-uuid", event).header("x-attempt-number", attempt + 1);
        request.header("x-event-key", "pullrequest:created")
    });
    assert_two_runs(&app, "docker-hub", &["push"], 202, |to, event, _| {
        let push = json!({ "tag": "latest", "pushed_at": 1_773_000_000 + event });
        let repository = json!({ "repo_name": "example/shop" });
        to.unsigned(json!({ "callback_url": "https://hub.example/hidden", "push_data": push, "repository": repository }).to_string())
    });
    assert_two_runs(&app, "harbor", &["PUSH_ARTIFACT"], 202, |to, event, _| {
        to.bearer(json!({ "type": "PUSH_ARTIFACT", "occur_at": 1_773_000_000 + event }).to_string())
    });
    assert_two_runs(&app, "vercel", &["deployment.error"], 202, |to, event, _| {
        let body = json!({ "id": event, "type": "deployment.error" }).to_string();
        to.unsigned(&body).header("x-vercel-signature", hex::encode(mac(SHA1, &to.secret, &body)))
    });
    assert_two_runs(&app, "datadog", &["metric_alert_monitor"], 202, |to, event, _| {
        to.bearer(json!({ "id": event, "event_type": "metric_alert_monitor", "title": "Slow" }).to_string())
    });
    assert_two_runs(&app, "uptime-kuma", &["down"], 202, |to, event, _| {
        let heartbeat = json!({ "monitorID": 1, "status": 0, "time": format!("2026-03-10 12:00:0{event}") });
        to.bearer(json!({ "heartbeat": heartbeat, "monitor": { "basic_auth_pass": "hidden" } }).to_string())
    });
}

#[test]
fn senders_of_work() {
    let app = TestApp::start();
    assert_two_runs(&app, "hubspot", &["deal.propertyChange"], 202, |to, event, attempt| {
        let change = json!({ "eventId": 1, "subscriptionType": "deal.propertyChange", "objectId": 7 });
        hubspot(
            to,
            &to.url,
            &json!([with(change, json!({ "propertyValue": event, "attemptNumber": attempt }))]).to_string(),
        )
    });
    assert_two_runs(&app, "trello", &["updateCard"], 200, |to, event, attempt| {
        trello(
            to,
            &to.url,
            &json!({ "action": { "id": event, "type": "updateCard" }, "model": attempt }).to_string(),
        )
    });
    assert_two_runs(&app, "asana", &["task.changed"], 200, |to, event, _| {
        let changed = |field: i64| json!({ "action": "changed", "resource": { "gid": "7", "resource_type": "task" }, "change": { "field": field } });
        to.hmac(
            "x-hook-signature",
            "",
            json!({ "events": Vec::from_iter((1..=event).map(changed)) }).to_string(),
        )
    });
    let zendesk = |to: &Endpoint, invocation: i64, body: Value| {
        let at = sluicegate::domain::time::Timestamp::from_seconds(to.seconds()).format("%Y-%m-%dT%H:%M:%SZ");
        to.unsigned(body.to_string())
            .header("x-zendesk-webhook-signature", to.base64(format!("{at}{body}")))
            .header("x-zendesk-webhook-signature-timestamp", at)
            .header("x-zendesk-webhook-invocation-id", invocation)
    };
    assert_two_runs(&app, "zendesk", &["zen:event-type:ticket.*"], 202, |to, event, _| {
        zendesk(
            to,
            event,
            json!({ "type": "zen:event-type:ticket.created", "id": event, "time": "2026-03-10T12:00:00Z" }),
        )
    });
    assert_two_runs(&app, "zendesk", &["trigger"], 202, |to, event, _| {
        zendesk(&to.skewed(event * 10), event, json!({ "id": "the ticket's" }))
    });
    let endpoint = listening(&app, "zendesk", &["*"]);
    let outcomes =
        [1, 2].map(|invocation| zendesk(&endpoint, invocation, json!({ "id": 7 })).send().outcome());
    assert_eq!(outcomes, ["STARTED", "SUPPRESSED_SAME_SUBJECT"]);
}

fn mailgun(to: &Endpoint, token: &str, event: i64) -> Request {
    let at = to.seconds().to_string();
    let signature = json!({ "timestamp": at, "token": token, "signature": to.hex(&at, token) });
    let data =
        json!({ "id": event, "event": "failed", "severity": "permanent", "timestamp": 1_773_000_000.5 });
    to.unsigned(json!({ "signature": signature, "event-data": data }).to_string())
}

fn graph(to: &Endpoint, states: &[&str], version: i64) -> Request {
    let notification = |state: &&str| {
        let data = json!({ "@odata.etag": version });
        json!({ "subscriptionId": "s", "clientState": state, "changeType": "updated", "resource": "m/7", "resourceData": data })
    };
    to.unsigned(json!({ "value": Vec::from_iter(states.iter().map(notification)) }).to_string())
}

#[test]
fn senders_of_messages() {
    let app = TestApp::start();
    assert_two_runs(&app, "twilio", &["sent", "delivered"], 200, |to, event, _| {
        let status = if event == 1 { "sent" } else { "delivered" };
        twilio(to, &to.url, &json!({ "MessageSid": "SM1", "MessageStatus": status }))
    });
    assert_two_runs(&app, "mailgun", &["failed.permanent"], 200, |to, event, attempt| {
        mailgun(to, &format!("hidden-{event}-{attempt}"), event)
    });
    assert_two_runs(&app, "zoom", &["recording.completed"], 200, |to, event, attempt| {
        let token = format!("hidden-{attempt}");
        zoom(
            to,
            &json!({ "event": "recording.completed", "event_ts": event, "download_token": token })
                .to_string(),
        )
    });
    assert_two_runs(&app, "microsoft-graph", &["updated"], 202, |to, event, _| {
        graph(to, &[&to.secret], event)
    });
    assert_two_runs(&app, "discord", &["command.deploy"], 200, |to, event, _| {
        discord(
            to,
            &json!({ "type": 2, "id": event, "token": "hidden", "data": { "name": "deploy" } }).to_string(),
        )
    });
    assert_two_runs(&app, "discord", &["ENTITLEMENT_CREATE"], 204, |to, event, _| {
        discord(
            to,
            &json!({ "type": 1, "event": { "type": "ENTITLEMENT_CREATE", "data": { "id": event } } })
                .to_string(),
        )
    });
    // The second call brings the first message again, in one change with another.
    assert_two_runs(&app, "meta", &["whatsapp_business_account.messages"], 200, |to, event, _| {
        let messages = Vec::from_iter((1..=event).map(|id| json!({ "id": id })));
        let changes = json!([{ "field": "other", "value": {} }, { "field": "messages", "value": { "messages": messages } }]);
        let body =
            json!({ "object": "whatsapp_business_account", "entry": [{ "id": "7", "changes": changes }] });
        to.hmac("x-hub-signature-256", "sha256=", body.to_string())
    });
}

#[test]
fn answers_have_the_senders_form_and_a_proof_in_the_body_covers_one_event() {
    let app = TestApp::start();
    let endpoint = listening(&app, "twilio", &["*"]);
    let call = twilio(&endpoint, &endpoint.url, &json!({ "CallSid": "CA1" }));
    let reply = call.send();
    assert!(
        reply.header("content-type").unwrap().starts_with("text/xml") && reply.text.contains("<Response>")
    );
    call.header("content-type", "text/plain").send().is(401);

    let reply = discord(&listening(&app, "discord", &["*"]), r#"{"type":2,"id":"1"}"#).send();
    assert_eq!(reply.is(200), json!({ "type": 4, "data": { "content": "Started.", "flags": 64 } }));

    let endpoint = listening(&app, "mailgun", &["*"]);
    let outcomes = [1, 2].map(|event| mailgun(&endpoint, "captured", event).send().outcome());
    assert_eq!(outcomes, ["STARTED", "SUPPRESSED_SAME_SUBJECT"]);
    let late = [8, 10].map(|hours| mailgun(&endpoint.skewed(-3600 * hours), "late", hours).send().status);
    assert_eq!(late, [200, 401]);

    let endpoint = listening(&app, "microsoft-graph", &["*"]);
    graph(&endpoint, &[&endpoint.secret, "guessed"], 1).send().is(401);
    graph(&endpoint, &[], 1).send().is(401);
}

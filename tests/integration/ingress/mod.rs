//! What stands in front of every receiver: rates, the door ceiling and allowlists.

mod addresses;
mod body_types;
mod fitting;
mod identity;
mod refused;
mod repeats;
mod stored;

use crate::support::*;

/// An Alertmanager group of firing alerts, each with a description of this many characters.
fn alert_group(alerts: usize, description: usize) -> String {
    let alert = |n| json!({ "status": "firing", "fingerprint": format!("f{n}"), "startsAt": "2026-03-10T11:00:00Z", "annotations": { "description": "x".repeat(description) } });
    json!({ "status": "firing", "alerts": Vec::from_iter((0..alerts).map(alert)) }).to_string()
}

/// An event of the type `big` that is exactly this long.
fn padded(bytes: usize) -> String {
    format!("{{\"type\":\"big\"}}{}", " ".repeat(bytes - 14))
}

fn shopify(endpoint: &Endpoint, topic: &str, delivery: &str) -> Request {
    const ORDER: &str = r#"{"id":1001,"financial_status":"paid"}"#;
    let signed = endpoint.unsigned(ORDER).header("x-shopify-hmac-sha256", endpoint.base64(ORDER));
    signed.header("x-shopify-topic", topic).header("x-shopify-webhook-id", delivery)
}

fn endpoint_path(endpoint: &Endpoint) -> String {
    format!("/api/v1/endpoints/{}", endpoint.view["endpointId"].as_str().unwrap_or(&endpoint.id))
}

/// The rate and the size that the API shows, each with whether it is the default.
fn limits(app: &TestApp, endpoint: &Endpoint) -> Value {
    let view = app.admin().get(&endpoint_path(endpoint)).is(200);
    json!([view["ratePerMinute"], view["rateIsDefault"], view["maxBodyBytes"], view["sizeIsDefault"]])
}

fn github_trigger(app: &TestApp, members: Value) -> Endpoint {
    let github = json!({ "source": "github", "filter": { "events": ["push", "workflow_run"] } });
    app.trigger(&app.service(json!({})), with(github, members))
}

#[test]
fn an_unsigned_flood_neither_grows_the_database_nor_refuses_a_signed_call() {
    let app = TestApp::start();
    let (trigger, endpoint) =
        (app.trigger(&app.service(json!({})), json!({})), app.event_endpoint(json!({})));
    let repository = app.repository();
    let flood = |n: usize| {
        let target = [&trigger, &endpoint, &repository][n % 3].with_secret("a guess");
        let body = json!({ "type": "noise", "n": n }).to_string();
        if n.is_multiple_of(2) { target.generic(body) } else { target.unsigned(body) }
    };

    let replies =
        Vec::from_iter((0..7).flat_map(|wave| send_together((0..100).map(|n| flood(wave * 100 + n)))));

    let with_status = |status| replies.iter().filter(|reply| reply.status == status).count();
    assert_eq!((with_status(401), with_status(429)), (600, 100));
    block_on(app.engine.store_refusals()).unwrap();
    assert_eq!(["deliveries", "decisions", "runs", "marks"].map(|table| app.database.rows(table)), [0; 4]);
    assert!(app.database.rows("refusals") <= 4);
    trigger.generic("{}").send().is(202);
    endpoint.emit(json!({ "type": "real" })).is(202);
    repository.fail(1, "main", "a").is(202);
}

#[test]
fn refusals_are_counted_by_reason_for_the_endpoints_team() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({}));
    for _ in 0..3 {
        endpoint.skewed(-400).emit(json!({ "type": "late" })).is(401);
    }

    let activity = format!("/api/v1/endpoints/{}/activity", endpoint.id);
    let counted =
        || Some(app.member().get(&activity).is(200)).filter(|seen| seen["refusals"][0]["calls"] == 3);
    let seen = eventually("the refusals to be counted", counted);
    assert_mentions(&seen["refusals"][0]["reason"], "stale");
    assert_eq!(seen["lastDelivery"], Value::Null);
}

#[test]
fn each_kind_of_endpoint_has_its_rate_and_a_429_consumes_nothing() {
    let app = TestApp::start();
    let (trigger, endpoint) =
        (app.trigger(&app.service(json!({})), json!({})), app.event_endpoint(json!({})));
    let webhook = app.webhook(&app.template(json!({})));
    let body = |n: usize| json!({ "type": "tick", "n": n }).to_string();
    let kinds: [(usize, &dyn Fn(usize) -> Request); 3] = [
        (30, &|n| trigger.generic(body(n))),
        (120, &|n| endpoint.autoswe(body(n))),
        (60, &|n| webhook.unsigned(body(n))),
    ];

    for (rate, call) in kinds {
        assert!(send_together((0..rate).map(call)).iter().all(|reply| reply.status == 202));
        let over = call(rate).send();
        over.refuses(429, "RATE_LIMITED");
        app.advance(SECOND * over.header("retry-after").unwrap().parse().unwrap());
        let again = call(rate).send();
        assert_eq!((again.status, again.header("idempotent-replayed")), (202, None));
    }
}

#[test]
fn a_rate_of_zero_is_no_limit() {
    let app = TestApp::start();
    let trigger = app.trigger(&app.service(json!({})), json!({ "ratePerMinute": 0 }));
    assert_eq!(tally(&send_together((0..40).map(|_| trigger.generic("{}")))), json!({ "202": 40 }));
}

#[test]
fn a_forwarded_address_counts_only_from_a_trusted_proxy() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "allowedNetworks": ["192.0.2.0/24"] }));
    let call = || endpoint.autoswe(r#"{"type":"tick"}"#);
    let via = |chain: &str| call().header("x-forwarded-for", chain).send();

    call().send().refuses(403, "ADDRESS_NOT_ALLOWED");
    via("192.0.2.7").refuses(403, "ADDRESS_NOT_ALLOWED");

    app.set("ingress.trustedProxies", json!(["127.0.0.1"]));
    via("192.0.2.7").is(202);
    via("192.0.2.7, 198.51.100.1").refuses(403, "ADDRESS_NOT_ALLOWED");
    via("unknown").refuses(403, "ADDRESS_NOT_ALLOWED");
    endpoint.unsigned("{}").header("x-forwarded-for", "192.0.2.7").send().refuses(401, "SIGNATURE_INVALID");

    app.lead()
        .patch(&format!("/api/v1/endpoints/{}", endpoint.id), json!({ "allowedNetworks": ["127.0.0.0/8"] }))
        .is(200);
    call().send().is(202);
}

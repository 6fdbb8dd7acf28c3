//! The alert that counts verified calls refused for their size or rate.

use super::*;
use crate::pages::tab::Tab;
use crate::support::fixtures::{gzip, payload_form};

/// The open `REFUSED` alerts, newest first, once all that was counted is stored.
fn alerts(app: &TestApp) -> Vec<Value> {
    block_on(app.engine.store_refusals()).unwrap();
    let open = app.admin().items("/api/v1/alerts?dismissed=false");
    open.into_iter().filter(|alert| alert["kind"] == "REFUSED").collect()
}

fn counts(app: &TestApp) -> Value {
    column(&alerts(app).into(), "count")
}

#[test]
fn one_alert_counts_a_flood_and_its_link_leads_to_the_limit() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "name": "Orders", "ratePerMinute": 2 }));
    let call = || endpoint.autoswe(padded(20));

    send_together((0..40).map(|_| call()));
    assert_eq!(counts(&app), json!([38]));
    call().send().refuses(429, "RATE_LIMITED");

    let alert = &alerts(&app)[0];
    assert_eq!(json!([alert["count"], alert["teamId"]]), json!([39, app.cast.team]));
    assert_mentions(&alert["text"], "Orders refused 39 calls");
    assert_mentions(&alert["text"], "2 calls a minute");
    assert_eq!(["alerts", "refusals", "deliveries"].map(|table| app.database.rows(table)), [1, 1, 2]);

    let tab = Tab::of(&app, &app.cast.lead.email);
    tab.submit(&tab.open(text(&alert["path"])).form_in("#limits").set("ratePerMinute", "0"));
    call().send().is(202);
    assert_eq!(counts(&app), json!([]));
}

#[test]
fn an_oversized_call_is_counted_only_if_its_proof_is_good() {
    type Call = fn(&Endpoint, String) -> Request;
    let app = TestApp::start();
    let template = app.template(json!({}));
    let scheme = |name| app.event_endpoint(json!({ "scheme": name }));
    let proofs = json!([{ "kind": "hmac-sha256", "in": "header", "name": "X-Mac" }]);
    let senders: [(Endpoint, Call); 8] = [
        (scheme("bearer"), |to, body| to.bearer(body)),
        (scheme("autoswe-v1"), |to, body| to.autoswe(body)),
        (scheme("slack"), |to, body| to.slack(body)),
        (app.hook(&app.on_demand(&template)), |to, body| to.bearer(body)),
        (github_trigger(&app, json!({})), |to, body| to.github("push", body)),
        (app.endpoint("/api/v1/app-secrets", json!({ "host": "github.com" })), |to, body| {
            to.github("push", body)
        }),
        (app.event_endpoint(json!({ "hook": { "id": "deploy", "proofs": proofs } })), |to, body| {
            to.hmac("x-mac", "", body)
        }),
        // In form mode Gitea signs the payload before it is encoded.
        (scheme("github"), |to, body| {
            let text = body.replace("  ", " é");
            to.github("push", &text).header("x-gitea-event", "push").form_encoded().body(payload_form(&text))
        }),
    ];

    for (index, (endpoint, call)) in senders.iter().enumerate() {
        app.admin().patch(&endpoint_path(endpoint), json!({ "maxBodyBytes": 1024 })).is(200);
        for size in [1025, 70_000] {
            call(&endpoint.with_secret("a guess"), padded(size)).send().refuses(413, "PAYLOAD_TOO_LARGE");
            endpoint.unsigned(padded(size)).send().refuses(413, "PAYLOAD_TOO_LARGE");
        }
        assert_eq!(counts(&app), json!(vec![2; index]), "{}", endpoint.view);
        for size in [1025, 70_000] {
            call(endpoint, padded(size)).send().refuses(413, "PAYLOAD_TOO_LARGE");
        }
        assert_eq!(counts(&app), json!(vec![2; index + 1]), "{}", endpoint.view);
    }
    assert_mentions(&alerts(&app)[0]["text"], "limit of 1 KB");
    assert_eq!(app.database.rows("deliveries"), 0);
}

#[test]
fn a_signed_body_of_unstated_length_is_checked_across_the_limit() {
    use std::io::{BufRead, BufReader, Write};
    let app = TestApp::start();
    let (endpoint, body) = (app.event_endpoint(json!({})), padded(300_000));
    let url = url::Url::parse(&endpoint.url).unwrap();
    let signed = endpoint.autoswe(&body);
    let signature = signed.header_value("x-autoswe-signature");

    let mut stream = std::net::TcpStream::connect(url.authority()).unwrap();
    let head = format!("host: localhost\r\nx-autoswe-signature: {signature}\r\ntransfer-encoding: chunked");
    write!(stream, "POST {} HTTP/1.1\r\n{head}\r\n\r\n{:x}\r\n{body}\r\n0\r\n\r\n", url.path(), body.len())
        .unwrap();

    assert_eq!(BufReader::new(stream).lines().next().unwrap().unwrap(), "HTTP/1.1 413 Payload Too Large");
    assert_eq!(counts(&app), json!([1]));
}

#[test]
fn a_call_that_is_too_large_once_it_is_read_is_counted_too() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "itemsPointer": "/list" }));

    let inflating = endpoint.autoswe(gzip(padded(200_000))).header("content-encoding", "gzip");
    inflating.send().refuses(413, "PAYLOAD_TOO_LARGE");
    endpoint.emit(json!({ "type": "tick", "list": vec![0; 10_001] })).refuses(400, "INVALID_EVENT");
    endpoint.emit(json!({ "type": "tick", "list": "none" })).refuses(400, "INVALID_EVENT");

    assert_eq!(counts(&app), json!([2]));
    assert_mentions(&alerts(&app)[0]["text"], "10000 events");
}

#[test]
fn calls_that_anyone_may_make_raise_nothing() {
    let app = TestApp::start();
    let members = json!({ "hook": { "id": "open", "proofs": [] }, "ratePerMinute": 1, "maxBodyBytes": 1024 });
    let open = app.event_endpoint(members);

    assert_eq!([20, 20, 2000].map(|size| open.unsigned(padded(size)).send().status), [200, 429, 413]);
    assert_eq!(counts(&app), json!([]));
}

#[test]
fn the_alert_ends_with_its_endpoint() {
    let app = TestApp::start();
    let template = app.template(json!({}));
    let (automation, kept) = (app.on_demand(&template), app.webhook(&template));
    for endpoint in [&kept, &app.hook(&automation)] {
        app.admin().patch(&endpoint_path(endpoint), json!({ "maxBodyBytes": 1024 })).is(200);
        endpoint.bearer(padded(2000)).send().refuses(413, "PAYLOAD_TOO_LARGE");
    }
    assert_eq!(counts(&app), json!([1, 1]));

    app.lead().delete(&format!("/api/v1/automations/events/{automation}")).is(204);

    assert_eq!(column(&alerts(&app).into(), "path"), json!([format!("/endpoints/{}#limits", kept.id)]));
}

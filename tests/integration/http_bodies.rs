//! How the `http` step encodes its body, signs in, and reads an answer.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proptest::prelude::any;
use proptest::test_runner::TestRunner;
use sluicegate::domain::headers::Headers;
use sluicegate::domain::http::RenderedBody;
use sluicegate::domain::payload::Payload;
use sluicegate::domain::placeholder::Scope;
use sluicegate::domain::time::Timestamp;

use crate::support::*;

const FORM: &str = "application/x-www-form-urlencoded";

fn run(app: &TestApp, steps: Value, payload: Value) -> Value {
    let automation = app.on_demand(&app.template(json!({ "steps": steps })));
    let run = app.start_run(&automation, json!({ "payload": payload }));
    app.settle();
    app.run(&run)
}

fn sending(recorder: &Recorder, content_type: &str, body: Value) -> Value {
    with(recorder.step("call"), json!({ "headers": { "content-Type": content_type }, "body": body }))
}

#[test]
fn a_body_is_encoded_as_its_content_type_says() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let payload = json!({ "host": "db \"1\" & <ü>", "n": 8, "tags": ["a", "b"] });
    let nested = json!({ "to": ["x", "y"], "meta": { "n": 5 }, "items": [{ "id": true }], "raw": "{{payload.tags | json}}" });
    let cases: [(&str, Value, &[u8]); 12] = [
        ("application/json", json!(" {{payload.tags | json}}\n"), br#"["a","b"]"#),
        ("application/x-www-form-urlencoded; charset=ISO-8859-1", json!({ "a": "Zoë" }), b"a=Zo%EB"),
        (FORM, json!({ "Body": "{{payload.host}}" }), b"Body=db+%221%22+%26+%3C%C3%BC%3E"),
        (FORM, nested, b"to=x&to=y&meta%5Bn%5D=5&items%5B0%5D%5Bid%5D=true&raw=%5B%22a%22%2C%22b%22%5D"),
        (FORM, json!("a={{payload.host}}&b=1"), b"a=db%20%221%22%20%26%20%3C%C3%BC%3E&b=1"),
        ("text/plain", json!("{{payload.host}} is down"), "db \"1\" & <ü> is down".as_bytes()),
        ("Text/Plain; charset=ISO-8859-1", json!("{{payload.host}}"), b"db \"1\" & <\xfc>"),
        ("text/plain", json!({ "n": "{{payload.n}}" }), br#"{"n":"8"}"#),
        ("text/csv", json!("{{payload.host}},{{payload.n}}"), "\"db \"\"1\"\" & <ü>\",8".as_bytes()),
        ("application/vnd.api+json", json!({ "n": "{{payload.n | json}}" }), br#"{"n":8}"#),
        ("application/json", json!("{{payload.n}}"), br#""8""#),
        ("application/x-ndjson", json!("{{payload.tags | json}}"), b"\"a\"\n\"b\"\n"),
    ];
    let step = |(index, (content_type, body, _)): (usize, &(&str, Value, &[u8]))| {
        with(sending(&recorder, content_type, body.clone()), json!({ "id": format!("call{index}") }))
    };

    // One run may make ten writes.
    for some in cases.chunks(10) {
        assert_eq!(
            run(&app, some.iter().enumerate().map(step).collect(), payload.clone())["status"],
            "SUCCESS"
        );
    }

    assert_eq!(recorder.calls().len(), cases.len());
    for (call, (content_type, _, sent)) in recorder.calls().iter().zip(cases) {
        assert_eq!(call.header("content-type"), content_type);
        assert_eq!(call.bytes, sent, "{content_type}: {}", String::from_utf8_lossy(&call.bytes));
    }
}

#[test]
fn a_large_body_is_forwarded_whole() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let payload = json!({ "text": "é".repeat(200_000), "id": 12_345_678_901_234_567_890_u64 });

    run(&app, json!([with(recorder.step("call"), json!({ "body": "{{payload | json}}" }))]), payload.clone());

    assert!(recorder.calls()[0].body == payload);
}

#[test]
fn no_value_leaves_its_field_in_any_format() {
    let formats = [
        ("application/json", json!({ "a": "<{{payload.v}}>", "b": "end" })),
        (FORM, json!({ "a": "<{{payload.v}}>", "b": "end" })),
        (FORM, json!("a=%3C{{payload.v}}%3E&b=end")),
        ("multipart/form-data", json!({ "a": "<{{payload.v}}>", "b": "end" })),
        ("application/xml", json!("<r><a>&lt;{{payload.v}}&gt;</a><b>end</b></r>")),
    ];
    let values = (r#"([&=+%"'<>\\;\n\]-]|\r\n--|</a>|&b=|\{\{now\}\}|\]\]>|[a-zé😀 ]){0,12}"#, any::<bool>());
    let property = |(value, is_long): (String, bool)| {
        let value = value.repeat(if is_long { 50 } else { 1 });
        let payload = json!({ "v": value });
        let scope = Scope::of_occurrence(&Value::Null, &payload, Timestamp::from_seconds(0));
        for (content_type, body) in &formats {
            let sent = RenderedBody::of(body, Some(*content_type), &scope).unwrap();
            let headers = Headers::from_iter([("content-type", sent.content_type)]);
            let read = Payload::decode(&headers, &sent.bytes, 1 << 20).unwrap();
            let fields = read.json().get("r").unwrap_or(read.json());
            assert_eq!(*fields, json!({ "a": format!("<{value}>"), "b": "end" }), "{content_type}");
        }
        Ok(())
    };
    TestRunner::deterministic().run(&values, property).unwrap();
}

#[test]
fn what_cannot_be_sent_is_refused_at_save() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let auth = |auth: Value| with(recorder.step("call"), json!({ "basicAuth": auth }));
    let twice = json!({ "headers": { "Authorization": "Bearer x" } });
    for (step, words) in [
        (sending(&recorder, "application/json", json!(r#"{"a": "{{payload.a}}"}"#)), "one quoted string"),
        (sending(&recorder, FORM, json!(["a"])), "fields with names"),
        (sending(&recorder, "multipart/form-data", json!("a=b")), "fields with names"),
        (sending(&recorder, "application/soap+xml", json!({ "a": "b" })), "one text"),
        (auth(json!({ "username": "me", "password": "typed" })), "must be a team secret"),
        (auth(json!({ "username": "me:{{secrets.KEY}}" })), "colon"),
        (auth(json!({ "password": "{{secrets.KEY}}" })), "no secret called"),
        (with(auth(json!({ "password": "{{secrets.KEY}}" })), twice), "remove one of the two"),
    ] {
        let template = json!({ "name": "Refused", "teamId": app.cast.team, "steps": [step] });
        let reply = app.lead().post("/api/v1/workflow-templates", template);
        assert!((400..500).contains(&reply.status));
        assert_mentions(&reply.json["detail"], words);
    }
}

#[test]
fn basic_auth_comes_from_a_team_secret_and_is_masked_where_it_is_echoed() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let secret = json!({ "name": "KEY", "origin": recorder.url, "value": "pässword-1234\n" });
    assert!(app.lead().post(&format!("/api/v1/teams/{}/secrets", app.cast.team), secret).status < 300);
    let [pair, alone] = ["AC1:pässword-1234", "pässword-1234:"].map(|pair| STANDARD.encode(pair));
    recorder.script([Answer::status(200).header("x-seen", &pair).body(json!({ "seen": pair }))]);
    let steps = [
        ("pair", json!({ "username": "AC1", "password": "{{secrets.KEY}}" })),
        ("alone", json!({ "username": "{{secrets.KEY}}" })),
    ];

    let run = run(
        &app,
        steps.map(|(id, auth)| with(recorder.step(id), json!({ "basicAuth": auth }))).into(),
        json!({}),
    );

    let sent = Vec::from_iter(recorder.calls().iter().map(|call| call.header("authorization").to_owned()));
    assert_eq!(sent, [format!("Basic {pair}"), format!("Basic {alone}")]);
    assert_mentions(&run["steps"][0]["output"]["headers"]["x-seen"], "[secret]");
    assert!(!run.to_string().contains(&pair[6..]), "{run}");
}

#[test]
fn later_steps_read_an_answers_headers_and_a_credential_is_kept_only_if_they_do() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let headers = [("Location", "/orders/7"), ("X-Next-Token", "page-2"), ("Set-Cookie", "session=unread")];
    recorder.script(headers.map(|(name, value)| Answer::status(201).header(name, value)));
    let note = json!({ "id": "say", "kind": "note", "text": "{{steps.a.headers.Location}} {{steps.b.headers.x-next-token}}" });

    let run = run(&app, json!([recorder.step("a"), recorder.step("b"), recorder.step("c"), note]), json!({}));

    assert_eq!(run["steps"][3]["output"]["text"], "/orders/7 page-2");
    assert!(!run.to_string().contains("session=unread"));
}

#[test]
fn an_answer_that_was_cut_is_not_passed_on_as_if_it_were_whole() {
    let app = TestApp::start();
    let recorder = app.recorder();
    recorder.script([Answer::status(200).body("x".repeat(300_000))]);
    let forward = with(recorder.step("forward"), json!({ "body": { "all": "{{steps.get.body}}" } }));

    let run = run(&app, json!([recorder.step("get"), forward]), json!({}));

    assert_eq!((&run["status"], &run["steps"][0]["output"]["truncated"]), (&json!("FAILED"), &json!(true)));
    assert_mentions(&run["error"], "steps.get.body");
    assert_eq!(recorder.paths(), ["/get"]);
}

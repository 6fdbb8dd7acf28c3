//! Bodies as they really arrive, and those that must be turned away.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use crate::support::fixtures::{failed_run, gzip};
use crate::support::*;

#[test]
fn a_big_integer_keeps_its_digits_in_filter_key_record_and_step() {
    let app = TestApp::start();
    let (endpoint, recorder) = (app.event_endpoint(json!({ "idPointer": "/id" })), app.recorder());
    let step = with(recorder.step("call"), json!({ "body": ["{{payload.id}}", "{{inputs.order}}"] }));
    let filters = json!({
        "match": [{ "pointer": "/id", "op": "eq", "value": 7615917337495251231_u64 }],
        "fields": { "order": "/id" },
    });
    app.on_event(&endpoint, filters, json!({ "templateId": app.template(json!({ "steps": [step] })) }));
    let send = |id: &str| endpoint.autoswe(format!(r#"{{"type":"order","id":{id}}}"#)).send().is(202);

    // Each of these is the same 64-bit float as the next.
    assert_eq!(send("7615917337495251230")["ignored"], true);
    assert_eq!(send("76159173374952512310000001")["eventId"], "76159173374952512310000001");
    assert_eq!(send("7615917337495251231")["eventId"], "7615917337495251231");

    assert_eq!(app.only_run()["inputs"]["order"].to_string(), "7615917337495251231");
    assert_eq!(app.decisions()[0]["subjectKey"], "7615917337495251231");
    assert_eq!(app.last_delivery()["body"]["id"].to_string(), "7615917337495251231");
    assert_eq!(recorder.calls()[0].body, json!(["7615917337495251231", "7615917337495251231"]));
}

#[test]
fn emoji_byte_order_marks_charsets_and_gzip_are_read() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({}));
    let template =
        app.template(json!({ "steps": [{ "id": "say", "kind": "note", "text": "{{payload.text}}" }] }));
    app.on_event(&endpoint, json!({}), json!({ "templateId": template }));
    let body = |n: u32| json!({ "type": "note", "n": n, "text": "Grüße 🎉" }).to_string();

    for request in [
        endpoint.autoswe(body(1)),
        endpoint.autoswe(r#"{"type":"note","text":"Gr\u00fc\u00dfe \ud83c\udf89"}"#),
        endpoint.autoswe(format!("\u{feff}{}\r\n", body(2))),
        endpoint.autoswe(body(3)).header("content-type", "Application/JSON; charset=UTF-8"),
        endpoint.autoswe(body(4)).form_encoded(),
        endpoint.autoswe(gzip(body(5))).header("content-encoding", "gzip"),
    ] {
        assert_eq!(request.send().outcome(), "STARTED");
        assert_eq!(app.settle()[0]["steps"][0]["output"]["text"], "Grüße 🎉");
    }
    let signed_inflated = endpoint.autoswe(body(6)).body(gzip(body(6))).header("content-encoding", "gzip");
    signed_inflated.send().refuses(401, "SIGNATURE_INVALID");
}

#[test]
fn nul_and_broken_text_never_fail_a_write() {
    let app = TestApp::start();
    let (repository, recorder) = (app.repository(), app.recorder());
    let steps = json!([{ "id": "say", "kind": "note", "text": "{{payload}}" }, recorder.step("call")]);
    let template = app.template(json!({ "steps": steps }));
    let endpoint = app.event_endpoint(json!({ "idPointer": "/id", "scopePointer": "/id" }));
    app.on_event(&endpoint, json!({ "fields": { "description": "/id" } }), json!({ "templateId": template }));
    app.on_failure(&repository, json!({ "templateId": template }));
    let trigger =
        app.trigger(&app.service(json!({})), json!({ "template": "{{id}}", "templateId": template }));
    let (hook, webhook) = (app.hook(&app.on_demand(&template)), app.webhook(&template));

    let bodies: [&[u8]; 3] = [
        br#"{"type":"a\u0000b","id":"c\u0000d","description":"\u0000","e\u0000":1}"#,
        b"{\"type\":\"a\xffb\",\"id\":\"c\xc3\x28d\"}",
        // Half of an emoji, as a sender leaves it by cutting UTF-16 text to length.
        br#"{"type":"cut","id":"cut short \ud83c"}"#,
    ];
    for body in bodies {
        recorder.script(vec![Answer::status(200).body(json!("a\0b")); 4]);
        for request in
            [endpoint.autoswe(body), trigger.generic(body), hook.bearer(body), webhook.unsigned(body)]
        {
            request.send().is(202);
            assert!(app.last_delivery()["body"].is_object());
        }
    }
    assert_eq!(
        repository.github("workflow_run", failed_run(1, "a\0b", "\0a").to_string()).send().outcome(),
        "STARTED"
    );
    app.start_run(&app.on_demand(&template), json!({ "inputs": { "description": "a\0b" } }));

    assert_eq!(column(&app.settle().into(), "status"), json!(vec!["SUCCESS"; 14]));
    assert_eq!(app.decisions().len(), 14);
}

/// Sends the start of a request, and waits for an answer without sending the rest.
fn status_line(url: &str, start: &str) -> String {
    let url = url::Url::parse(url).unwrap();
    let mut stream = TcpStream::connect(url.authority()).unwrap();
    stream
        .write_all(format!("POST {} HTTP/1.1\r\nHost: localhost\r\n{start}", url.path()).as_bytes())
        .unwrap();
    BufReader::new(stream).lines().next().unwrap().unwrap()
}

#[test]
fn an_oversized_body_is_refused_before_it_is_read() {
    let app = TestApp::start();
    let (service, template) = (app.service(json!({})), app.template(json!({})));
    let github = json!({ "source": "github", "filter": { "events": ["push"] } });

    for (endpoint, kilobytes) in [
        (app.event_endpoint(json!({})), 128),
        (app.trigger(&service, json!({})), 256),
        (app.hook(&app.on_demand(&template)), 1024),
        (app.webhook(&template), 1024),
        (app.trigger(&service, github), 25 * 1024),
        (app.repository(), 25 * 1024),
    ] {
        let head = format!("Content-Length: {}\r\n\r\n", kilobytes * 1024 + 1);
        assert_eq!(status_line(&endpoint.url, &head), "HTTP/1.1 413 Payload Too Large");
    }
}

#[test]
fn a_body_at_the_limit_is_taken_and_the_limit_can_be_raised() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({}));
    let of_size =
        |size: usize| endpoint.autoswe(format!("{{\"type\":\"big\"}}{}", " ".repeat(size - 14))).send();

    of_size(128 * 1024).is(202);
    app.lead()
        .patch(&format!("/api/v1/endpoints/{}", endpoint.id), json!({ "maxBodyBytes": 1 << 20 }))
        .is(200);
    of_size(1 << 20).is(202);
}

#[test]
fn a_body_that_is_too_deep_or_inflates_too_far_is_refused() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({}));
    let encoded =
        |encoding: &str, body: &[u8]| endpoint.autoswe(body).header("content-encoding", encoding).send();

    let deep = format!("{}{}", "[".repeat(60_000), "]".repeat(60_000));
    assert_mentions(&endpoint.autoswe(&deep).send().refuses(400, "INVALID_EVENT")["detail"], "deep");
    app.lead()
        .request("POST", "/api/v1/tokens", Value::Null)
        .body(&deep)
        .send()
        .refuses(400, "INVALID_REQUEST");
    encoded("gzip", &gzip(vec![b' '; 1 << 20]).repeat(10)).refuses(413, "PAYLOAD_TOO_LARGE");
    encoded("gzip", b"not gzip").refuses(400, "INVALID_EVENT");
    encoded("br", b"{}").refuses(415, "UNSUPPORTED_MEDIA_TYPE");
}

#[test]
fn the_deepest_body_that_is_taken_can_be_stored_run_and_read_back() {
    let app = TestApp::start();
    let template = app.template(json!({}));
    let deepest = format!("{{\"deep\":{}{}}}", "[".repeat(126), "]".repeat(126));

    let answer = app.webhook(&template).unsigned(deepest).send().is(202);

    let run = format!("/api/v1/runs/{}", text(&answer["runId"]));
    // The run holds the body a level deeper than this test's own parser reads.
    let finished = |text: &String| !text.contains(r#""finishedAt":null"#);
    let run = eventually("the run to finish", || Some(app.admin().get(&run).text).filter(finished));
    assert!(run.contains(r#""status":"SUCCESS""#) && run.contains(&"[".repeat(126)), "{run}");
    assert_eq!(app.decisions().len(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn a_body_that_would_fill_memory_costs_almost_none() {
    let server = Process::start();
    let repository = server.repository();
    let bomb =
        repository.github("push", gzip(vec![b' '; 1 << 20]).repeat(200)).header("content-encoding", "gzip");
    repository.github("ping", "{}").send().is(202);
    let before = server.peak_megabytes();

    bomb.send().refuses(413, "PAYLOAD_TOO_LARGE");
    repository.github("push", "[".repeat(100_000)).send().refuses(400, "INVALID_EVENT");
    repository
        .github("push", format!("[{}0]", "0,".repeat(1_100_000)))
        .send()
        .refuses(413, "PAYLOAD_TOO_LARGE");

    assert!(server.peak_megabytes() < before + 20, "from {before} MB to {}", server.peak_megabytes());
}

#[test]
fn a_chunked_body_is_cut_off_at_the_limit() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "maxBodyBytes": 1024 }));
    let unfinished = format!("Transfer-Encoding: chunked\r\n\r\n401\r\n{}\r\n", " ".repeat(1025));

    assert_eq!(status_line(&endpoint.url, &unfinished), "HTTP/1.1 413 Payload Too Large");
}

//! CloudEvents in binary and batch mode.

use super::*;

fn binary(request: Request, id: &str) -> Request {
    let attributes =
        [("specversion", "1.0"), ("id", id), ("source", "\"/caf%C3%A9\""), ("type", "order.paid")];
    attributes.iter().fold(request, |request, (name, value)| request.header(&format!("ce-{name}"), value))
}

fn structured(id: &str, members: Value) -> Value {
    with(json!({ "specversion": "1.0", "id": id, "source": "/café", "type": "order.paid" }), members)
}

#[test]
fn every_mode_gives_the_same_event() {
    let app = TestApp::start();
    let (endpoint, recorder) = (app.event_endpoint(json!({ "preset": "cloudevents" })), app.recorder());
    let step = with(recorder.step("forward"), json!({ "body": "{{payload | json}}" }));
    app.on_event(&endpoint, json!({}), json!({ "templateId": app.template(json!({ "steps": [step] })) }));
    let mut events = Vec::new();
    for (kind, data, members) in [
        ("application/json", &br#"{"n":1}"#[..], json!({ "data": { "n": 1 } })),
        ("application/xml", &b"<n>1</n>"[..], json!({ "data": "<n>1</n>" })),
        ("text/plain; charset=iso-8859-1", &b"Zo\xeb"[..], json!({ "data": "Zoë" })),
        ("application/json; charset=utf-16", &b"\xff\xfe[\x001\x00]\x00"[..], json!({ "data": [1] })),
        ("application/octet-stream", &b"\xff\x00"[..], json!({ "data_base64": "/wA=" })),
    ] {
        assert_eq!(
            binary(endpoint.bearer(data), kind).header("content-type", kind).send().outcome(),
            "STARTED"
        );
        app.settle();
        events.push(structured(kind, with(members, json!({ "datacontenttype": kind }))));
    }
    assert_eq!(Vec::from_iter(recorder.calls().into_iter().map(|call| call.body)), events);

    events.push(structured("new", json!({})));
    let batch = |events: Value| {
        endpoint
            .bearer(events.to_string())
            .header("content-type", "application/cloudevents-batch+json")
            .send()
    };
    assert_eq!(
        column(&batch(json!(events)).is(202)["items"], "duplicate"),
        json!([true, true, true, true, true, null])
    );
    assert_eq!(batch(json!([])).outcome(), "ignored");
    assert_mentions(&batch(json!([events[0], {}])).refuses(400, "INVALID_EVENT")["detail"], "Item 2");
    binary(endpoint.bearer("{}"), "%FF").send().refuses(400, "INVALID_EVENT");
}

#[test]
fn a_captured_signature_starts_nothing_under_new_headers() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "preset": "cloudevents", "scheme": "hmac-sha256" }));
    app.on_event(&endpoint, json!({}), json!({}));
    let signed = |body: &str| endpoint.hmac("x-signature", "", body);
    let outcomes = ["1", "2"].map(|id| binary(signed(r#"{"n":1}"#), id).send().outcome());
    assert_eq!(outcomes, ["STARTED", "SUPPRESSED_SAME_SUBJECT"]);

    let whole = structured("3", json!({})).to_string();
    assert_eq!(
        [signed(&whole).send().outcome(), binary(signed(&whole), "4").send().outcome()],
        ["STARTED", "duplicate"]
    );
}

//! What a response holds, on each route.

use super::*;

#[test]
fn every_route_gives_the_runs_response_and_gives_it_again_to_a_resend() {
    let app = TestApp::start();
    let body = json!({ "n": "{{payload.n | json}}", "run": "{{run.id}}" });
    let step =
        respond("answer", json!({ "status": 201, "headers": { "X-Order": "{{payload.n}}" }, "body": body }));
    let template = app.template(json!({ "steps": [step] }));
    let endpoint = app.event_endpoint(json!({}));
    app.on_event(&endpoint, json!({}), json!({ "templateId": template }));
    let trigger = app.trigger(&app.service(json!({})), json!({ "templateId": template }));
    let sent = r#"{"type":"order","n":8}"#;
    let calls = [
        app.hook(&app.on_demand(&template)).bearer(sent),
        trigger.generic(sent),
        app.webhook(&template).unsigned(sent),
        endpoint.autoswe(sent),
    ];

    for call in calls.map(|call| call.header("idempotency-key", "first")) {
        let first = call.send();
        let run = app.run(text(&first.is(201)["run"]));
        assert_eq!(
            run["steps"][0]["output"],
            json!({ "answered": true, "result": "ANSWERED", "status": 201 })
        );
        assert_eq!((&first.json["n"], first.header("x-order")), (&json!(8), Some("8")));
        assert_eq!(first.header("content-type"), Some("application/json"));
        assert_eq!(first.header("idempotent-replayed"), None);

        let again = call.send();
        assert_eq!((again.is(201), again.header("x-order")), (first.json, Some("8")));
        assert_eq!(again.header("idempotent-replayed"), Some("true"));
    }
    assert_eq!(app.settle().len(), 4);
}

#[test]
fn a_body_is_encoded_as_its_type_says_and_no_value_leaves_its_place() {
    let app = TestApp::start();
    let call = |members: Value| {
        let hook = hook_doing(&app, json!([respond("answer", members)]));
        hook.bearer(json!({ "v": "<é&\r\nSet-Cookie: a", "code": "204" }).to_string()).send()
    };
    let typed = |content_type: &str, body: Value| {
        call(json!({ "headers": { "content-type": content_type }, "body": body }))
    };

    let plain = call(json!({ "headers": { "X-Echo": "{{payload.v}}" }, "body": " {{payload.v}}\n" }));
    assert_eq!(plain.text, " <é&\r\nSet-Cookie: a\n");
    assert_eq!(
        (plain.header("content-type"), plain.header("set-cookie")),
        (Some("text/plain; charset=utf-8"), None)
    );
    assert_eq!(call(json!({ "body": "{{payload | json}}" })).is(200)["code"], "204");
    assert_eq!(
        typed("application/x-www-form-urlencoded", json!({ "v": "{{payload.v}}" })).text,
        "v=%3C%C3%A9%26%0D%0ASet-Cookie%3A+a"
    );
    for content_type in ["text/xml", "text/html"] {
        let page = typed(content_type, json!("<p>{{payload.v}}</p>"));
        assert!(page.text.starts_with("<p>&lt;é&amp;"), "{}", page.text);
        assert!(page.header("content-security-policy").unwrap().starts_with("sandbox; default-src 'none'"));
        assert_eq!(page.header("x-content-type-options"), Some("nosniff"));
    }
    let moved =
        call(json!({ "status": 303, "headers": { "Location": "https://example.com/?v={{payload.v}}" } }));
    assert_eq!(
        (moved.status, moved.header("location")),
        (303, Some("https://example.com/?v=%3C%C3%A9%26%0D%0ASet-Cookie%3A%20a"))
    );
    let empty = call(json!({ "status": "{{payload.code}}", "body": "Left out" }));
    assert_eq!((empty.status, empty.text.as_str()), (204, ""));

    call(json!({ "status": "{{payload.v}}" })).is(202);
    assert_mentions(&newest_run(&app)["error"], "is not a status");
}

#[test]
fn the_first_response_stands_and_a_failure_can_give_it() {
    let app = TestApp::start();
    let twice =
        json!([respond("first", json!({ "body": "one" })), respond("second", json!({ "body": "two" }))]);
    assert_eq!(hook_doing(&app, twice).bearer("{}").send().text, "one");
    assert_eq!(results(&newest_run(&app)), ["ANSWERED", "ALREADY_ANSWERED"]);

    let inside = [respond("found", json!({ "body": "round {{steps.again.round}}" }))];
    let until = json!({ "path": "steps.again.round", "op": "is", "value": 2 });
    let repeat =
        json!({ "id": "again", "kind": "control.repeat", "maxRepeats": 1, "until": until, "steps": inside });
    assert_eq!(hook_doing(&app, json!([repeat])).bearer("{}").send().text, "round 1");
    assert_eq!(results(&newest_run(&app)), ["ANSWERED", "ALREADY_ANSWERED"]);

    let each = json!({ "id": "lines", "kind": "control.each", "items": "payload.lines", "steps": [respond("line", json!({ "body": "{{item.sku}}" }))] });
    assert_eq!(
        hook_doing(&app, json!([each])).bearer(r#"{"lines":[{"sku":"a"},{"sku":"b"}]}"#).send().text,
        "a"
    );
    assert_eq!(results(&newest_run(&app)), ["ANSWERED", "ALREADY_ANSWERED"]);

    let template = app.template(json!({
        "steps": [{ "id": "read", "kind": "note", "text": "{{payload.missing}}" }, respond("fine", json!({}))],
        "onFailure": [respond("sorry", json!({ "status": 422, "body": { "step": "{{failure.step}}" } }))],
    }));
    assert_eq!(app.hook(&app.on_demand(&template)).bearer("{}").send().is(422), json!({ "step": "read" }));
    assert_eq!(newest_run(&app)["status"], "FAILED");
}

#[test]
fn of_the_runs_that_one_call_starts_exactly_one_answers_it() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "itemsPointer": "/items" }));
    let template = app.template(json!({ "steps": [respond("answer", json!({ "body": "{{run.id}}" }))] }));
    app.on_event(&endpoint, json!({}), json!({ "templateId": template }));
    let call =
        endpoint.autoswe(json!({ "items": [{ "type": "a" }, { "type": "b" }, { "type": "c" }] }).to_string());

    let answered = call.send().text;

    let runs = app.settle();
    assert_eq!(runs.len(), 3);
    for run in runs.iter().map(|run| app.run(&id(run))) {
        assert_eq!(results(&run), [if id(&run) == answered { "ANSWERED" } else { "ALREADY_ANSWERED" }]);
    }
    assert_eq!(call.send().text, answered);
}

#[test]
fn a_run_without_a_caller_says_so_and_a_response_is_kept_for_a_day() {
    let app = TestApp::start();
    hook_doing(&app, json!([{ "id": "note", "kind": "note", "text": "Hello" }])).bearer("{}").send().is(202);
    let automation = app.doing(json!([respond("answer", json!({ "body": "{{run.id}}" }))]), json!({}));
    let asked = app.finished(&app.start_run(&automation, json!({})));
    assert_eq!(
        (&asked["status"], &asked["steps"][0]["output"]["answered"]),
        (&json!("SUCCESS"), &json!(false))
    );
    assert_eq!((results(&asked), app.database.rows("callers")), (vec!["NO_CALLER"], 0));

    let call = keyed(&app.hook(&automation), "first");
    let run = call.send().text;
    assert!(app.steer(&run, "run-again").status < 300);
    assert_eq!(results(&newest_run(&app)), ["NO_CALLER"]);

    app.advance(DAY - MINUTE);
    block_on(app.engine.sweep()).unwrap();
    assert_eq!(call.send().text, run);
    app.advance(MINUTE * 2);
    assert_eq!(call.send().is(202)["replayed"], true);
    block_on(app.engine.sweep()).unwrap();
    assert_eq!(app.database.rows("callers"), 0);
}

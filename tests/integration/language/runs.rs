//! What filters and long values become in a run.

use super::*;

fn posting(recorder: &Recorder, body: Value) -> Value {
    with(recorder.step("call"), json!({ "method": "POST", "body": body }))
}

#[test]
fn a_large_event_is_forwarded_whole_and_mapped_through_a_star() {
    let app = TestApp::start();
    let (recorder, endpoint) = (app.recorder(), app.event_endpoint(json!({ "idPointer": "lines.*.sku" })));
    let body =
        json!({ "event": "{{payload | json}}", "log": "{{payload.log}}", "skus": "{{inputs.skus | json}}" });
    let template = app.template(json!({ "steps": [posting(&recorder, body)] }));
    app.on_event(
        &endpoint,
        json!({ "fields": { "skus": "/lines/*/sku" } }),
        json!({ "templateId": template }),
    );
    app.lead()
        .patch(&format!("/api/v1/endpoints/{}", endpoint.id), json!({ "maxBodyBytes": 4 << 20 }))
        .is(200);
    let lines = json!([{ "sku": "a", "n": 8 }, { "sku": "b" }]);
    let event = json!({ "type": "order", "lines": lines, "log": "0123456789".repeat(120_000) });

    assert_eq!(endpoint.emit(event.clone()).outcome(), "STARTED");

    assert_eq!(app.only_run()["status"], "SUCCESS");
    assert!(recorder.calls()[0].body == json!({ "event": event, "log": event["log"], "skus": ["a", "b"] }));
    assert_ne!(endpoint.emit(json!({ "type": "order", "lines": lines })).outcome(), "STARTED");
}

#[test]
fn a_command_gets_its_values_whole_or_does_not_start() {
    let app = TestApp::start();
    let script = r#"printf '%s ' "${#VALUE}"; tr -cd Q | wc -c"#;
    let step = app.script(script, json!({ "env": { "VALUE": "{{payload.value}}" } }));
    let steps = json!([with(step, json!({ "input": "{{payload.input | upper}}" }))]);
    let run = |length: usize| {
        app.run_steps(steps.clone(), json!({ "value": "v".repeat(length), "input": "q".repeat(300_000) }))
    };

    assert_eq!(run(100_000)["steps"][0]["output"]["stdout"], "100000 300000");
    assert_mentions(&run(200_000)["error"], "The variable VALUE is over 120 KB");
}

#[test]
fn a_url_and_a_header_carry_a_long_value_whole_or_are_not_sent() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let url = format!("{}/?q={{{{payload.value}}}}", recorder.url);
    let steps =
        json!([{ "id": "call", "kind": "http", "url": url, "headers": { "X-Value": "{{payload.value}}" } }]);
    let run = |length: usize| app.run_steps(steps.clone(), json!({ "value": "v".repeat(length) }));

    assert_eq!(run(40_000)["status"], "SUCCESS");
    assert_mentions(&run(70_000)["error"], "the rendered URL is over 64 KB");

    let lengths =
        Vec::from_iter(recorder.calls().iter().map(|call| (call.path.len(), call.header("x-value").len())));
    assert_eq!(lengths, [(40_004, 40_000)]);
}

#[test]
fn an_output_that_was_cut_reaches_people_but_no_program() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let script = r#"head -c "$BYTES" /dev/zero | tr '\0' x; printf END"#;
    let printing = app.script(script, json!({ "env": { "BYTES": "{{payload.bytes}}" } }));
    let note = json!({ "id": "note", "kind": "note", "text": "{{steps.command.stdout}}" });
    let run = |placeholder: &str, bytes: usize| {
        let steps = json!([printing, note, posting(&recorder, json!({ "text": placeholder }))]);
        app.run_steps(steps, json!({ "bytes": bytes }))
    };

    assert_eq!(run("{{steps.note.text}}", 100_000)["status"], "SUCCESS");
    assert_eq!(text(&recorder.calls()[0].body["text"]).len(), 100_003);

    for placeholder in ["{{steps.command.stdout}}", "{{steps.note.text | json}}"] {
        let failed = run(placeholder, 300_000);
        assert_mentions(&failed["error"], "was too long for its step to keep whole");
        let noted = text(&failed["steps"][1]["output"]["text"]);
        assert!(noted.starts_with('…') && noted.ends_with("xEND"));
    }
    assert_eq!(recorder.calls().len(), 1);

    run("{{steps.command.stdout | truncate: 3}}", 300_000);
    assert_eq!(recorder.calls()[1].body, json!({ "text": "xx…" }));
}

#[test]
fn a_triggers_prompt_takes_filters_and_a_template_is_checked_for_them() {
    let app = TestApp::start();
    let prompt =
        r#"{{payload["Full Name"] | upper}} asks {{assignee.name | default: "nobody"}} for {{tags | join}}"#;
    let trigger = app.trigger(&app.service(json!({})), json!({ "template": prompt }));
    trigger.generic(json!({ "Full Name": "Ann»", "tags": ["a", "b"] }).to_string()).send().is(202);
    assert_mentions(&app.only_run()["inputs"]["description"], "«ANN\"» asks «nobody» for «a, b»");

    for (value, cause) in [
        ("{{secrets.TOKEN | truncate: 4}}", "filters a secret"),
        (r#"{{payload.at | date: "%F", "Mars/Olympus"}}"#, "is not a time zone"),
        ("{{steps.later.text | default: 1}}", "earlier step"),
    ] {
        let step =
            json!({ "id": "call", "kind": "http", "url": "https://example.com", "body": { "a": value } });
        let template = json!({ "name": "Refused", "teamId": app.cast.team, "steps": [step] });
        let reply = app.lead().post("/api/v1/workflow-templates", template);
        assert!(reply.status == 400 && reply.text.contains(cause), "{}", reply.text);
    }
}

#[test]
fn no_star_or_filter_gets_a_hooks_credential_past_redaction() {
    let app = TestApp::start();
    app.set("workflow.inboundEventsEnabled", json!(true));
    let path = format!("/api/v1/teams/{}/event-endpoints", app.cast.team);
    let body = json!({ "logins": [{ "value": "hidden-1" }, { "value": "hidden-2" }] }).to_string();
    for (hook, shown) in
        [("kept", "{{inputs.tokens | first}}"), ("changed", "{{inputs.tokens | first | upper}}")]
    {
        let endpoint =
            app.admin().post(&path, json!({ "name": hook, "hook": { "id": hook, "proofs": [] } })).is(201);
        let env = json!({ "ALL": "{{inputs.tokens | json}}", "SHOWN": shown });
        let step = app.script(r#"echo "$SHOWN ${#SHOWN}""#, json!({ "env": env }));
        app.automation(json!({
            "teamId": app.cast.team,
            "source": "inbound.event",
            "filters": { "endpointId": id(&endpoint), "fields": { "tokens": "/body/logins/*/value" } },
            "templateId": app.template(json!({ "steps": [step] })),
        }));
        assert_eq!(
            Request::new("POST", format!("{}/hooks/{hook}", app.url)).body(body.clone()).send().status,
            200
        );
    }

    let runs = Value::from_iter(app.settle().iter().map(|run| app.run(&id(run)))).to_string();
    assert!(runs.contains("[secret] 8") && runs.contains("which no filter may change"), "{runs}");
    assert!(!runs.to_lowercase().contains("hidden-"), "{runs}");
}

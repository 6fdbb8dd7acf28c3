//! The example event of the editors: what the picker offers from it, and the steps as they are rendered for it.

use super::tab::{Page, Tab};
use super::template_form::Editor;
use crate::support::*;

/// An endpoint whose automation starts these steps, and which has had one order.
fn with_an_order(app: &TestApp, steps: Value) -> (Endpoint, String, String) {
    let (endpoint, template) = (app.event_endpoint(json!({})), app.template(json!({ "steps": steps })));
    let automation =
        app.on_event(&endpoint, json!({ "eventTypes": ["order"] }), json!({ "templateId": template }));
    let lines = json!([{ "sku": "A-1" }, { "sku": "B-2", "gift": true }]);
    let order = json!({ "type": "order", "n": 8, "Full Name": "Ada & Co", "lines": lines });
    let mut asked = endpoint.clone();
    asked.url = format!("{}?env=prod&token=hidden", endpoint.url);
    asked.autoswe(order.to_string()).header("X-Region", "eu").send().is(202);
    // It is newer, but of a kind that the automation does not listen for.
    endpoint.emit(json!({ "type": "refund", "reason": "late" })).is(202);
    app.settle();
    (endpoint, template, automation)
}

fn preview(app: &TestApp, template: &str, asked: Value) -> Value {
    app.lead().post(&format!("/api/v1/workflow-templates/{template}/preview"), asked).is(200)
}

#[track_caller]
fn assert_offers(offers: &[String], paths: &[&str]) {
    for path in paths {
        assert!(offers.iter().any(|offer| offer == path), "{path} is not among {offers:?}");
    }
}

#[test]
fn the_picker_offers_the_sources_keys_and_a_recent_deliverys_fields_in_every_form() {
    let app = TestApp::start();
    let note = |id| json!({ "id": id, "kind": "note", "text": "Noted." });
    let each = json!({ "id": "lines", "kind": "control.each", "items": "payload.lines", "steps": [note("a"), note("b")] });
    let (_, template, automation) = with_an_order(&app, json!([each, note("after")]));
    let of_event =
        ["event", r#"payload["Full Name"]"#, "payload.lines.*.gift", "headers.x-region", "query.env"];

    let editor = Editor::of(&app, &template);
    let (inside, after) = (editor.offers("steps.0.steps.1.text"), editor.offers("steps.1.text"));
    assert_offers(&inside, &["item", "item.sku", "steps.a.text", "steps.lines.number", "batch"]);
    assert_offers(&after, &of_event);
    for withheld in
        ["item.sku", "steps.a.text", "query.token", "headers.x-autoswe-signature", "payload.reason"]
    {
        assert!(!after.iter().any(|offer| offer == withheld), "{withheld}");
    }

    let tab = Tab::of(&app, "lead@example.com");
    let pick = |action: &str, control: &str| {
        Page::of(&tab.submit(&tab.open(action).form(action).set("pick", control)), 200)
    };
    let paths = |page: &Page| page.attributes("[data-path]", "data-path");
    let action = format!("/admin/automations/{automation}/edit");
    let of_condition = pick(&action, "condition.0.left");
    assert_offers(&paths(&of_condition), &of_event);
    assert_eq!(of_condition.text("[data-path='payload.n'] .example-value"), "8");
    assert_offers(&of_condition.attributes("[data-filter]", "data-filter"), &["json", "count"]);
    assert_offers(&paths(&pick(&action, "when.0.match.0.left")), &["/Full Name", "/lines/*/sku"]);

    // A new trigger has had no call, so its prompt is offered a sample.
    let form = tab.open("/triggers/new").form("/triggers/new").set("redraw", "true").set("pick", "template");
    assert_offers(
        &paths(&Page::of(&tab.submit(&form), 200)),
        &["repo", "payload.repository.full_name", "headers."],
    );
}

#[test]
fn the_preview_is_the_request_that_the_run_sent() {
    let app = TestApp::start();
    let receiver = app.recorder();
    let sent = json!({
        "url": format!("{}/orders/{{{{payload[\"Full Name\"]}}}}?env={{{{query.env}}}}", receiver.url),
        "headers": { "X-From": "{{headers.X-Region}}" },
        "body": { "n": "{{payload.n | json}}", "skus": "{{payload.lines.*.sku | json}}", "note": "{{payload.note | default: \"none\"}}" },
    });
    let form = json!({ "headers": { "Content-Type": "application/x-www-form-urlencoded" }, "body": { "to": "{{payload[\"Full Name\"]}}" } });
    let (_, template, _) =
        with_an_order(&app, json!([with(receiver.step("json"), sent), with(receiver.step("form"), form)]));

    let shown = preview(&app, &template, json!({}));

    let calls = receiver.calls();
    assert_eq!(calls.len(), 2, "the preview sends nothing");
    for (call, step) in calls.iter().zip(shown["steps"].as_array().unwrap()) {
        assert_eq!(step["request"]["body"], call.text());
        assert_eq!(step["request"]["headers"]["Content-Type"], call.header("content-type"));
    }
    let request = &shown["steps"][0]["request"];
    assert_eq!(request["url"], format!("{}/orders/Ada%20%26%20Co?env=prod", receiver.url));
    assert_eq!(request["body"], r#"{"n":8,"skus":["A-1","B-2"],"note":"none"}"#);
    assert_eq!(request["headers"]["X-From"], "eu");
}

#[test]
fn secrets_and_outputs_are_stand_ins_and_a_missing_value_is_named_with_its_fix() {
    let app = TestApp::start();
    let (_, template, _) =
        with_an_order(&app, json!([{ "id": "look", "kind": "note", "text": "{{payload.n}}" }]));
    let value = ["made", "up", "secret", "value"].join("-");
    let secret = json!({ "name": "TOKEN", "origin": "https://api.example.com", "value": value });
    app.lead().post(&format!("/api/v1/teams/{}/secrets", app.cast.team), secret).is(201);
    let steps = json!([
        { "id": "look", "kind": "note", "text": "{{payload.linez}}", "if": { "path": "payload.n", "op": "gt", "value": 9 } },
        { "id": "each", "kind": "control.each", "items": "payload.lines", "steps": [{
            "id": "send", "kind": "http", "url": "https://api.example.com/{{item.sku}}/{{steps.look.text | number}}",
            "headers": { "X-Key": "{{secrets.TOKEN}}" }, "basicAuth": { "password": "{{secrets.TOKEN}}" },
            "body": { "seen": "{{steps.look.text | json}}", "events": "{{batch | count | json}}" },
        }] },
    ]);

    let shown = preview(&app, &template, json!({ "steps": steps }));

    let (look, request) = (&shown["steps"][0], &shown["steps"][2]["request"]);
    assert_mentions(&look["problems"][0], "| default");
    assert_mentions(&look["problems"][0], "Did you mean payload.lines?");
    assert_mentions(&look["notes"][0], "would be passed over");
    assert_eq!(request["url"], "https://api.example.com/A-1/‹steps.look.text | number›");
    assert_eq!(request["body"], r#"{"seen":‹steps.look.text | json›,"events":1}"#);
    assert_eq!(request["headers"]["X-Key"], "‹secrets.TOKEN›");
    assert_eq!(request["headers"]["Authorization"], "Basic ‹user:password in base64›");
    assert!(!shown.to_string().contains(&value));

    // The editor shows what is typed, and saves none of it.
    let mut editor = Editor::of(&app, &template);
    assert_eq!(editor.page.text(".step-preview pre"), "8");
    editor.fill("steps.0", &[("text", "<b>{{payload.nope}}</b>")]).answered("redraw", "true", 200);
    assert_eq!(editor.page.text(".step-preview pre"), "<b>payload.nope</b>");
    assert_eq!(editor.page.text(".step-preview .is-missing"), "payload.nope");
    assert_eq!(app.lead().get(&format!("/api/v1/workflow-templates/{template}")).is(200)["version"], 1);
}

#[test]
fn an_unused_template_takes_an_endpoint_or_a_sample_but_never_another_teams_delivery() {
    let app = TestApp::start();
    let steps = json!([{ "id": "note", "kind": "note", "text": "{{trigger.event}}" }]);
    let (endpoint, ..) = with_an_order(&app, steps.clone());
    let unused = app.template(json!({ "steps": steps }));
    let text_for = |asked| preview(&app, &unused, asked)["steps"][0]["fields"][0]["text"].take();

    assert_eq!(text_for(json!({})), "‹trigger.event›");
    assert_eq!(text_for(json!({ "endpointId": endpoint.id })), "refund");
    assert_eq!(text_for(json!({ "source": "github.event" })), "push");
    for source in
        Editor::of(&app, &unused).page.attributes("#field-example optgroup:last-child option", "value")
    {
        assert_eq!(preview(&app, &unused, json!({ "source": source }))["source"], source);
    }

    let (mut editor, delivery) = (Editor::of(&app, &unused), id(&app.last_delivery()));
    for (choice, shown) in
        [(endpoint.id.as_str(), "refund"), ("github.event", "push"), (delivery.as_str(), "refund")]
    {
        editor.fill("", &[("example", choice)]).answered("redraw", "true", 200);
        assert_eq!(editor.page.text(".step-preview pre"), shown, "{choice}");
    }

    let theirs = json!({ "name": "theirs", "teamId": app.cast.other_team, "steps": steps });
    let theirs = id(&app.outsider().post("/api/v1/workflow-templates", theirs).is(201));
    for asked in [json!({ "endpointId": endpoint.id }), json!({ "deliveryId": app.last_delivery()["id"] })] {
        app.outsider()
            .post(&format!("/api/v1/workflow-templates/{theirs}/preview"), asked)
            .refuses(404, "NOT_FOUND");
    }
}

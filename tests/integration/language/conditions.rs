//! Conditions on lists, numeric text and odd keys, from the editor to the trace.

use super::*;
use crate::pages::tab::Tab;

fn warnings(app: &TestApp, automation: &str) -> String {
    app.lead().get(&format!("/api/v1/automations/events/{automation}")).is(200)["warnings"].to_string()
}

#[test]
fn the_live_path_and_the_tester_agree_on_what_a_list_holds() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({}));
    let filters = json!({ "match": [{ "pointer": "/labels/*/name", "op": "is_not", "value": "hold" }] });
    let condition = json!([
        { "path": "payload.labels.*.name", "op": "is", "value": "deploy" },
        { "path": "payload[\"Total Price\"]", "op": "gt", "value": 100 },
    ]);
    let automation = app.on_event(&endpoint, filters, json!({ "condition": condition }));

    for (names, price, ruled_out_by) in [
        (vec!["bug", "deploy"], "199.00", None),
        (vec!["bug", "docs"], "199.00", Some(r#"found "bug", "docs""#)),
        (vec!["deploy", "hold"], "199.00", Some(r#"is not "hold", found "deploy", "hold""#)),
        (vec![], "199.00", Some("found an empty list")),
        (vec!["deploy"], "99.99", Some(r#"found "99.99""#)),
        (vec!["deploy"], "1,299.00", Some("its comma could mark thousands or decimals")),
    ] {
        let labels = Vec::from_iter(names.iter().map(|name| json!({ "name": name })));
        let event = json!({ "type": "order", "labels": labels, "Total Price": price });
        let sample = json!({ "sample": { "payload": event } });
        let tried = app.member().post(&format!("/api/v1/automations/{automation}/test"), sample).is(200);
        assert_eq!(endpoint.emit(event).outcome(), ruled_out_by.map_or("STARTED", |_| "ignored"));
        let entry = &app.last_delivery()["trace"][0];
        assert_eq!(tried["items"][0]["clauses"], entry["clauses"]);
        ruled_out_by.inspect(|cause| assert_mentions(&entry["reason"], cause));
    }
}

#[test]
fn saving_suggests_a_star_or_brackets_and_does_not_doubt_an_empty_list() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({}));
    let event =
        json!({ "type": "a", "labels": [{ "name": "x" }], "none": [], "scan.build": 1, "Full Name": "A" });
    endpoint.emit(event).is(202);

    for (path, meant) in [
        ("payload.labels.*.name", ""),
        ("payload.none.*.name", ""),
        (r#"payload["scan.build"]"#, ""),
        ("payload.labels.name", "payload.labels.*.name"),
        ("payload.labels.*.Name", "payload.labels.*.name"),
        ("payload.scan.build", r#"payload[\"scan.build\"]"#),
        (r#"payload["full name"]"#, r#"payload[\"Full Name\"]"#),
    ] {
        let members = json!({ "mode": "observe", "condition": { "path": path, "op": "exists" } });
        let said = warnings(&app, &app.on_event(&endpoint, json!({}), members));
        match meant {
            "" => assert!(!said.contains("No recent event"), "{path}: {said}"),
            _ => assert!(said.contains(&format!("Did you mean `{meant}`?")), "{path}: {said}"),
        }
    }
}

#[test]
fn a_path_with_a_default_is_doubted_only_if_it_looks_misspelt() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({}));
    endpoint.emit(json!({ "type": "a", "assignee": null, "customer": { "name": "Ada" } })).is(202);

    for (text, is_doubted) in [
        (r#"{{payload.assignee.name | default: "nobody"}}"#, false),
        (r#"{{payload.assignee.name | default: "nobody"}} {{payload.assignee.name}}"#, true),
        (r#"{{payload.custmer.name | default: "nobody"}}"#, true),
    ] {
        let template = app.template(json!({ "steps": [{ "id": "say", "kind": "note", "text": text }] }));
        let said = warnings(&app, &app.on_event(&endpoint, json!({}), json!({ "templateId": template })));
        assert_eq!(said.contains("No recent event"), is_doubted, "{text}: {said}");
    }
}

#[test]
fn the_editor_takes_stars_brackets_and_filters_and_shows_them_again() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({}));
    let row = json!({ "path": "event", "op": "is", "value": "a" });
    let automation = app.on_event(&endpoint, json!({}), json!({ "condition": [row, row, row] }));
    let tab = Tab::of(&app, "lead@example.com");
    let open =
        || tab.open(&format!("/admin/automations/{automation}/edit")).form_in("#editor").set("do", "save");

    let refused = tab.submit(&open().set("condition.0.left", "payload.lines | size"));
    assert_eq!(refused.status, 422);
    assert!(refused.text.contains("has no filter called"));

    let form = open()
        .set("condition.0.left", "payload.labels[*].name")
        .set("condition.1.left", "payload[“Full Name”]")
        .set("condition.2.left", "payload.lines | count")
        .set("condition.2.op", "gt")
        .set("condition.2.value", "3");
    assert_eq!(tab.submit(&form).status, 303);

    let saved = app.lead().get(&format!("/api/v1/automations/events/{automation}")).is(200);
    assert_eq!(
        saved["condition"]["and"],
        json!([
            { "path": "payload.labels.*.name", "op": "is", "value": "a" },
            { "path": "payload[\"Full Name\"]", "op": "is", "value": "a" },
            { "left": "{{payload.lines | count}}", "op": "gt", "right": "3" },
        ])
    );
    assert_eq!(open().value("condition.2.left"), Some("{{payload.lines | count}}"));
}

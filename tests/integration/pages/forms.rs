//! Forms lose nothing, whether they are refused, saved untouched or sent twice.

use super::tab::{Page, Tab, destination};
use crate::support::*;

#[test]
fn a_refused_form_keeps_what_was_typed_and_marks_the_field() {
    let app = TestApp::start();
    let automation = app.on_failure(&app.repository(), json!({}));
    let editor = format!("/admin/automations/{automation}/edit");
    let tab = Tab::of(&app, "admin@example.com");
    let words = "Half \"done\" <yet>";

    for (path, action, wrong, kept) in [
        (editor.as_str(), editor.as_str(), ("cooldownMinutes", "soon"), ("name", words)),
        ("/connections/new", "/connections", ("url", "not a URL"), ("teamId", app.cast.other_team.as_str())),
        ("/templates/new", "/templates/new", ("name", ""), ("description", "One\r\n</textarea>two")),
        ("/triggers/new", "/triggers/new", ("name", words), ("template", "Look into it.")),
        ("/organizations/new", "/organizations", ("monthlyBudgetUsd", "plenty"), ("name", words)),
    ] {
        let form = tab.open(path).form(action).set(wrong.0, wrong.1).set(kept.0, kept.1).set("do", "save");

        let page = Page::of(&tab.submit(&form), 422);

        let again = page.form(action);
        assert_eq!([again.value(wrong.0), again.value(kept.0)], [Some(wrong.1), Some(kept.1)], "{path}");
        assert_eq!(page.attributes("[aria-invalid=true]", "name"), [wrong.0], "{path}");
    }
}

#[track_caller]
fn assert_saves_unchanged(app: &TestApp, resource: &str, editor: &str) {
    let tab = Tab::of(app, "lead@example.com");
    let before = app.lead().get(resource).is(200);

    tab.submit(&tab.open(editor).form(editor).set("do", "save")).is(303);

    assert_eq!(app.lead().get(resource).is(200), before);
}

fn schema() -> Value {
    json!({
        "type": "object",
        "properties": {
            "mode": { "type": "string", "enum": ["triage", "fix"], "default": "triage" },
            "attempts": { "type": "integer", "minimum": 1, "default": 2 },
            "dry": { "type": "boolean", "default": true },
            "remark": { "type": "string" },
            "total": { "type": "number" },
            "labels": { "type": "array", "items": { "type": "string" } },
            "extra": { "type": "object" },
        },
    })
}

#[test]
fn saving_an_untouched_automation_changes_nothing() {
    let app = TestApp::start();
    let (endpoint, template) =
        (app.event_endpoint(json!({})), app.template(json!({ "inputSchema": schema() })));
    let condition = json!({ "or": [
        { "path": "payload.total", "op": "gt", "value": 100.5 },
        { "path": "payload.code", "op": "eq", "value": "42" },
        { "path": "payload.padded", "op": "eq", "value": " two\nlines " },
        { "and": [
            { "path": "payload.tier", "op": "in", "value": ["gold, plated", 7, "7", true] },
            { "path": "payload.live", "op": "eq", "value": "true" },
            { "path": "payload.coupon", "op": "exists" },
        ] },
    ] });
    let filters = json!({
        "eventTypes": ["order.*"],
        "match": [{ "pointer": "/live", "op": "eq", "value": true }],
        "fields": { "total": "/total" },
    });
    let inputs = json!({
        "mode": "triage",
        "attempts": 3,
        "dry": false,
        "remark": "One\ntwo",
        "labels": ["a, b", "c"],
        "extra": { "deep": [1, null] },
    });
    let members =
        json!({ "condition": condition, "templateId": template, "inputs": inputs, "enabled": false });

    for automation in
        [app.on_event(&endpoint, filters, members), app.on_failure(&app.repository(), json!({}))]
    {
        let resource = format!("/api/v1/automations/events/{automation}");
        assert_saves_unchanged(&app, &resource, &format!("/admin/automations/{automation}/edit"));
    }
}

#[test]
fn saving_an_untouched_template_changes_nothing() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let nested =
        json!({ "order": { "lines": [{ "count": 2 }, null], "note": "{{inputs.remark}}" }, "code": "42" });
    let steps = json!([
        { "id": "say", "kind": "note", "text": "One\n  two </textarea>" },
        with(recorder.step("nested"), json!({ "method": "PUT", "body": nested, "maxCostUsd": 0.25 })),
        with(recorder.step("flat"), json!({ "body": { "count": 5, "code": "5", "live": true } })),
        with(recorder.step("headed"), json!({ "headers": { "X-Note": "a: {{steps.say.text}}" } })),
    ]);

    for members in [json!({ "inputSchema": schema(), "steps": steps, "description": "One\ntwo" }), json!({})]
    {
        let template = app.template(members);
        let resource = format!("/api/v1/workflow-templates/{template}");
        assert_saves_unchanged(&app, &resource, &format!("/templates/{template}/edit"));
    }
}

#[test]
fn the_run_form_starts_once_however_often_it_is_sent() {
    let app = TestApp::start();
    let members =
        json!({ "teamId": app.cast.team, "source": "manual", "cooldownMinutes": 0, "oneAtATime": false });
    let path = format!("/admin/automations/{}/run", app.automation(members));
    let tab = Tab::of(&app, "lead@example.com");
    let press = tab.posting(&tab.open(&path).form(&path).set("inputs.description", "By hand"));

    let replies = send_together(vec![press; 3]);

    let run = app.only_run();
    assert_eq!(run["inputs"]["description"], "By hand");
    for reply in &replies {
        assert_eq!(destination(reply), format!("/runs/{}", id(&run)));
    }
    tab.submit(&tab.open(&path).form(&path)).is(303);
    assert_eq!(app.settle().len(), 2);
}

//! What saving refuses or warns about, and the step in the editor.

use super::*;
use crate::pages::template_form::Editor;

#[test]
fn saving_refuses_a_response_that_could_not_be_sent_or_could_act_on_the_dashboard() {
    let app = TestApp::start();
    let refusal = |step: Value| {
        let template = json!({ "name": "Answer", "teamId": app.cast.team, "steps": [step] });
        app.lead().post("/api/v1/workflow-templates", template).is(400)["detail"].clone()
    };
    let header = |name: &str, value: &str| json!({ "headers": { name: value } });

    for (members, fault) in [
        (json!({ "status": 101 }), "between 200 and 599"),
        (json!({ "status": "ok" }), "between 200 and 599"),
        (json!({ "status": 204, "body": "text" }), "has no body"),
        (json!({ "waitSeconds": 3601 }), "between 1 and 3600"),
        (json!({ "body": "{{secrets.TOKEN}}" }), "a secret can stand only"),
        (json!({ "body": "{{steps.nobody.text}}" }), "earlier step"),
        (json!({ "headers": { "X-A": "1", "x-a": "2" } }), "twice"),
        (header("Set-Cookie", "a=b"), "same address"),
        (header("Clear-Site-Data", "*"), "same address"),
        (header("Content-Security-Policy", "default-src *"), "same address"),
        (header("X-Accel-Redirect", "/admin"), "a proxy"),
        (header("Content-Type", "Text/JavaScript"), "same address"),
        (header("Content-Type", "text/plain;a=b, text/javascript"), "one type"),
        (header("Content-Type", "{{payload.type}}"), "placeholder"),
    ] {
        assert_mentions(&refusal(respond("answer", members)), fault);
    }
    let tool = respond("answer", json!({ "description": "Answers." }));
    assert_mentions(
        &refusal(json!({ "id": "ask", "kind": "ai", "instructions": "Help.", "tools": [tool] })),
        "tool",
    );
}

#[test]
fn an_automation_that_holds_every_call_is_warned_that_nobody_waits() {
    let app = TestApp::start();
    let template = app.template(json!({ "steps": [respond("answer", json!({}))] }));
    let warnings = |members: Value| {
        let base = json!({ "teamId": app.cast.team, "source": "api.call", "templateId": template });
        app.try_automation(with(base, members)).is(201)["warnings"].to_string()
    };

    assert!(!warnings(json!({})).contains("respond"));
    assert!(warnings(json!({ "debounceSeconds": 5 })).contains("respond"));
}

#[test]
fn a_response_is_made_in_the_editor_without_json_and_the_runs_page_says_what_became_of_it() {
    let app = TestApp::start();
    let template = app.template(json!({}));
    let mut editor = Editor::of(&app, &template);

    editor.press("add-step steps respond").add_row("steps.1.body");
    editor
        .fill("steps.1", &[("status", "201")])
        .fill("steps.1.body.0", &[("name", "hello"), ("value", "{{payload.name}}")]);

    let saved = editor.save(&app)["steps"][1].clone();
    assert_eq!(saved, respond("respond", json!({ "status": 201, "body": { "hello": "{{payload.name}}" } })));
    editor.turn_to(&template);
    assert_eq!(editor.save(&app)["version"], 2, "saving it untouched makes no version");
    assert_eq!(
        hook_doing(&app, json!([saved])).bearer(r#"{"name":"Zoë"}"#).send().is(201),
        json!({ "hello": "Zoë" })
    );
    let page = editor.tab.open(&format!("/runs/{}", id(&newest_run(&app))));
    assert!(page.text("#step-respond").contains("Answered the caller with 201"));
}

//! The template editor, by mouse and keyboard.

use fantoccini::key::Key;

use super::as_admin;
use crate::support::*;

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_branching_template_is_built_with_the_picker_and_runs() {
    let app = TestApp::start();
    let browser = as_admin(&app);
    let add = |list: &str, kind: &str| {
        browser.click(&format!("[id='add-{list}'] > summary"));
        browser.click(&format!("[value='add-step {list} {kind}']"));
    };
    let focused = |name: &str| browser.text(&format!("[name='{name}']:focus"));
    browser.go(&format!("{}/templates/new?teamId={}", app.url, app.cast.team));
    browser.fill("name", "Route");

    browser.click("[value='add-step steps note']");
    focused("steps.0.text");
    browser.keys("About {{descr");
    browser.sees("#placeholders [aria-selected=true]", "inputs.description");
    browser.keys(&format!("{}!", Key::Enter));

    add("steps", "control.paths");
    focused("steps.1.paths.0.name");
    browser.click("[name='steps.1.paths.0.if.0.left']");
    browser.click("#placeholders [data-path='steps.note.text']");
    browser.fill("steps.1.paths.0.if.0.value", "About fire!");

    add("steps.1.paths.0.steps", "note");
    focused("steps.1.paths.0.steps.0.text");
    browser.keys(&format!("Took .{}", Key::Left));
    browser.click("[name='steps.1.paths.0.steps.0.text'] + [data-pick]");
    browser.text("#placeholders");
    browser.keys(&format!("steps{}{}{}", Key::Down, Key::Up, Key::Enter));

    add("steps", "control.wait");
    focused("steps.2.seconds");
    browser.click("[name=removeRow][value='steps.2']");
    browser.click("#confirm[open] #confirm-accept");
    browser.text("[id='add-steps'] > summary:focus");
    browser.click("[id='gist-steps.0']");
    browser.sees("[id='gist-steps.0']", "About {{inputs.description}}!");
    browser.press("Create template");
    browser.sees(".branch", "Took {{steps.paths.path}}.");
    assert_eq!(browser.console_errors(), [""; 0]);

    let template = id(&app.lead().items("/api/v1/workflow-templates")[0]);
    let run = app.start_run(&app.on_demand(&template), json!({ "inputs": { "description": "fire" } }));
    app.settle();
    assert_eq!(app.run(&run)["steps"][2]["output"]["text"], "Took Path.");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_deliverys_field_and_a_filter_are_picked_and_the_preview_follows() {
    let app = TestApp::start();
    let (endpoint, template) = (app.event_endpoint(json!({})), app.template(json!({})));
    let automation = app.on_event(&endpoint, json!({}), json!({ "templateId": template }));
    endpoint.emit(json!({ "type": "signup", "Full Name": "Ada Lovelace" })).is(202);
    let browser = as_admin(&app);

    browser.go(&format!("{}/templates/{template}/edit", app.url));
    browser.fill("steps.0.text", "Hello {{full");
    browser.sees("#placeholders [aria-selected=true]", "Ada Lovelace");
    browser.keys(&format!("{}{}{}|up", Key::Enter, Key::Left, Key::Left));
    browser.sees("#placeholders [aria-selected=true]", "upper case");
    browser.keys(&Key::Enter.to_string());
    browser.sees("[id='preview-steps.0']", "Hello ADA LOVELACE");
    assert_eq!(
        browser.run("return document.activeElement.value"),
        r#"Hello {{payload["Full Name"] | upper}}"#
    );

    browser.go(&format!("{}/admin/automations/{automation}/edit", app.url));
    browser.click("[name=addRow][value=condition]");
    browser.click("[name='condition.0.left']");
    browser.click("#placeholders [data-path='headers.content-type']");
    assert_eq!(browser.run("return document.activeElement.value"), "headers.content-type");
    assert_eq!(browser.console_errors(), [""; 0]);
}

//! A list in the template editor and on a run's page.

use super::tab::{Page, Tab};
use super::template_form::Editor;
use crate::files::assert_says;
use crate::runs::each::{each, order, posting};
use crate::runs::note;
use crate::support::*;

#[test]
fn a_list_is_made_without_json() {
    let app = TestApp::start();
    let template = app.template(json!({ "steps": [note("first", "{{item.sku}}")] }));
    let mut editor = Editor::of(&app, &template);

    editor.press("add-step steps control.each").fill("steps.1", &[("items", "{{payload.lines}}")]);
    editor.fill("steps.0", &[("destination", "steps.1.steps")]).press("move steps.0");
    let menu = editor.page.attributes("[id='add-steps.1.steps'] button", "value").join(" ");
    assert!(
        menu.contains("control.repeat") && menu.contains("control.each") && !menu.contains("git.checkout")
    );

    let saved = editor.save(&app)["steps"][0].clone();
    assert_eq!((&saved["items"], column(&saved["steps"], "id")), (&json!("payload.lines"), json!(["first"])));
    editor.turn_to(&template);
    assert_eq!(editor.save(&app)["version"], 2, "saving it untouched makes no version");
    assert_eq!(editor.tab.open(&format!("/templates/{template}")).texts(".branch h4"), ["For each item"]);
}

#[test]
fn the_sample_call_of_a_hook_has_what_the_items_read() {
    let app = TestApp::start();
    let template =
        app.template(json!({ "steps": [each("payload.lines", json!([note("say", "{{item.sku}}")]))] }));
    let hook = app.hook(
        &app.automation(json!({ "teamId": app.cast.team, "source": "hook.call", "templateId": template })),
    );

    let page = Tab::of(&app, "lead@example.com").open(&format!("/endpoints/{}", hook.id));

    assert_says(&page.text("main").replace(' ', ""), &[r#""lines":[{"sku":"sample"}]"#]);
}

#[test]
fn finished_items_are_folded_and_the_one_that_failed_is_open() {
    let app = TestApp::start();
    let recorder = app.recorder();
    recorder.script((1..=9).map(|number| Answer::status(if number == 7 { 404 } else { 200 })));
    let call = with(posting(&recorder, "{{item.sku}}"), json!({ "continueOnError": true }));
    let stop = with(
        note("stop", "{{item.absent}}"),
        json!({ "if": { "path": "item.sku", "op": "is", "value": "S9" } }),
    );
    let run = id(&app.run_steps(json!([each("payload.lines", json!([call, stop]))]), order(12)));
    let tab = Tab::of(&app, "lead@example.com");

    let page = tab.open(&format!("/runs/{run}"));

    assert_eq!(page.texts(".item-rows > details > summary b"), ["Items 1 to 6", "Item 7", "Item 8"]);
    assert_says(&page.text("#finished-600"), &["S7", "call failed: the server answered 404"]);
    assert_says(&page.text("#item-800"), &["Item 9", "S9"]);
    assert!(page.text("#step-stop").contains("has no value") && page.text("#next").contains("for item 9"));

    let fetch = |address: &str| tab.send(&tab.request("GET", address).header("hx-request", "true"));
    let item = Page::of(&fetch(&page.attributes("#finished-100", "hx-get")[0]), 200);
    assert_eq!(item.texts("h3"), ["call", "stop"]);
    assert!(item.text("#input-101").contains("S2"));
    assert_eq!(fetch(&format!("/runs/{run}?item=101")).status, 404);
}

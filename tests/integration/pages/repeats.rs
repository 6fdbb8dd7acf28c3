//! A repeat in the template editor, on a template's page and on a live run's page.

use super::tab::{Page, Tab};
use super::template_form::Editor;
use crate::runs::note;
use crate::runs::repeats::{is, repeat};
use crate::support::*;

#[test]
fn a_repeat_is_made_without_json_and_steps_move_into_it() {
    let app = TestApp::start();
    let checkout = json!({ "id": "get", "kind": "git.checkout" });
    let template = app.template(json!({ "steps": [checkout, note("first", "Hello")] }));
    let mut editor = Editor::of(&app, &template);

    editor.press("add-step steps control.repeat");
    editor.fill("steps.2.until.0", &[("left", "steps.note.text"), ("op", "is"), ("value", "3")]);
    editor.answered("do", "save", 422);
    assert!(editor.page.text("main").contains("have a step to repeat"));
    editor
        .press("add-step steps.2.steps note")
        .fill("steps.2.steps.0", &[("text", "{{steps.repeat.round}}")]);
    editor.fill("steps.1", &[("destination", "steps.2.steps")]).press("move steps.1");
    let menu = editor.page.attributes("[id='add-steps.2.steps'] button", "value").join(" ");
    assert!(
        menu.contains("control.paths") && !menu.contains("control.repeat") && !menu.contains("git.checkout")
    );
    assert!(
        !editor
            .page
            .attributes("[name='steps.0.destination'] option", "value")
            .contains(&"steps.2.steps".into())
    );
    for control in ["steps.2.until.0.left", "steps.2.steps.0.text"] {
        assert!(editor.offers(control).contains(&"steps.first.text".to_owned()), "{control}");
    }

    let saved = editor.save(&app)["steps"][1].clone();
    assert_eq!((&saved["maxRepeats"], column(&saved["steps"], "id")), (&json!(2), json!(["note", "first"])));
    editor.turn_to(&template);
    assert_eq!(editor.save(&app)["version"], 2, "saving it untouched makes no version");
    let page = editor.tab.open(&format!("/templates/{template}?version=2"));
    assert_eq!(page.texts(".branch .tag"), ["note", "first"]);
}

#[test]
fn a_live_page_gains_each_round_with_its_own_log() {
    let app = TestApp::start();
    let command = app.script(r#"echo "log of $(grep -o '"round":[0-9]*' | head -n 1)""#, json!({}));
    let steps = json!([command, { "id": "ask", "kind": "approval" }]);
    let run =
        app.start_steps(json!([repeat(2, is("steps.again.round", 2), steps), note("end", "")]), json!({}));
    let tab = Tab::of(&app, "lead@example.com");
    let poll = |page: &Page| {
        let address = &page.attributes("#poller", "hx-get")[0];
        Page::of(&tab.send(&tab.request("GET", address).header("hx-request", "true")), 200)
    };
    app.waiting(&run, "APPROVAL");
    let first = tab.open(&format!("/runs/{run}"));
    assert!(first.text("#step-again").contains("Began round 1 of at most 3"));

    app.steer(&run, "approve").is(200);
    eventually("the second round", || {
        (app.waiting(&run, "APPROVAL")["steps"][5]["round"] == 2).then_some(())
    });

    let late = tab.submit(&first.form(&format!("/runs/{run}/answer")).set("answer", "approve"));
    assert!(Page::of(&late, 422).text("#refusal").contains("already given"), "it was for the first round");
    let second = poll(&first);
    assert_eq!(second.texts("#run-steps .path b"), ["Round 1", "Round 2"]);
    assert_eq!(second.texts("#run-steps .log pre"), ["log of \"round\":1\n", "log of \"round\":2\n"]);
    assert_eq!(tab.get(&format!("/runs/{run}/steps/101/log")).text, "log of \"round\":2\n");

    app.steer(&run, "approve").is(200);
    app.finished(&run);
    let last = poll(&second);
    assert!(last.texts("#run-steps").is_empty(), "without a new round the reader keeps their place");
    assert!(last.text("#title-0").contains("Its condition held after 2 rounds"));
}

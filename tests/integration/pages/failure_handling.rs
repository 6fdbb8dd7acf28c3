//! Failure handling in the template editor, on a template's page and in a run's timeline.

use super::tab::Tab;
use super::template_form::Editor;
use crate::support::*;

fn note(id: &str, text: &str) -> Value {
    json!({ "id": id, "kind": "note", "text": text })
}

fn call() -> Value {
    json!({ "id": "call", "kind": "http", "method": "POST", "url": "https://example.com/" })
}

#[test]
fn all_of_it_is_set_without_json_and_shows_as_a_change() {
    let app = TestApp::start();
    let template = app.template(json!({ "steps": [call()] }));
    let mut editor = Editor::of(&app, &template);

    editor.fill(
        "steps.0",
        &[
            ("acceptStatuses", "409, 404"),
            ("retry.attempts", "5"),
            ("retry.forSeconds", "2"),
            ("retry.forSeconds.unit", "86400"),
            ("timeoutSeconds", "45"),
            ("continueOnError", "true"),
        ],
    );
    editor.press("add-step onFailure note").fill("onFailure.0", &[("text", "{{failure.error}}")]);

    let saved = editor.save(&app);
    let members = json!({
        "acceptStatuses": [404, 409], "retry": { "attempts": 5, "forSeconds": 172_800 }, "timeoutSeconds": 45,
        "continueOnError": true,
    });
    assert_eq!(saved["steps"], json!([with(call(), members)]));
    assert_eq!(saved["onFailure"], json!([note("note", "{{failure.error}}")]));
    editor.turn_to(&template);
    assert_eq!(editor.save(&app)["version"], 2, "saving it untouched makes no version");

    let page = editor.tab.open(&format!("/templates/{template}?version=2"));
    assert_eq!(page.texts("#on-failure .tag"), ["note"]);
    assert_eq!(
        page.texts(".change ins")[..6],
        ["404, 409", "2 days", "5", "45 seconds", "Yes", "If the run fails"]
    );
}

#[test]
fn a_step_moves_between_the_lists_and_a_refusal_shows_at_its_control() {
    let app = TestApp::start();
    let template =
        app.template(json!({ "steps": [call()], "onFailure": [note("tell", "{{failure.step}}")] }));
    let mut editor = Editor::of(&app, &template);
    for (name, typed, words) in [
        ("onFailure.0.text", "{{failure.cause}}", "use step or error"),
        ("onFailure.0.id", "call", "already called"),
        ("steps.0.acceptStatuses", "404, gone", "is not a status"),
        ("steps.0.retry.attempts", "0", "between 1 and"),
        ("steps.0.timeoutSeconds", "90000", "24 hours"),
    ] {
        editor.turn_to(&template);
        editor.fill("", &[(name, typed)]).answered("do", "save", 422);
        assert_eq!(editor.page.attributes("[aria-invalid=true]", "name"), [name]);
        assert!(editor.page.text(".field-error").contains(words), "{}", editor.page.text(".field-error"));
    }

    editor.turn_to(&template);
    editor
        .fill("onFailure.0", &[("destination", "steps")])
        .press("move onFailure.0")
        .answered("do", "save", 422);
    assert_eq!(editor.page.attributes("[aria-invalid=true]", "name"), ["steps.1.text"]);
    let saved = editor.fill("steps.1", &[("text", "Done")]).save(&app);
    assert_eq!((column(&saved["steps"], "id"), &saved["onFailure"]), (json!(["call", "tell"]), &json!([])));
}

#[test]
fn the_picker_offers_a_failure_wherever_there_can_be_one() {
    let app = TestApp::start();
    let steps = json!([with(call(), json!({ "continueOnError": true })), note("a", ""), note("b", "")]);
    let editor = Editor::of(&app, &app.template(json!({ "steps": steps, "onFailure": [note("tell", "")] })));
    let about_failures = |control| {
        let offers = editor.offers(control).into_iter();
        Vec::from_iter(offers.filter(|offer| offer.starts_with("failure.") || offer.ends_with(".failed")))
    };

    assert_eq!(about_failures("steps.2.text"), ["steps.call.failed"]);
    assert_eq!(
        about_failures("onFailure.0.text"),
        ["failure.step", "failure.error", "steps.b.failed", "steps.a.failed", "steps.call.failed"]
    );
}

#[test]
fn the_timeline_shows_each_round_with_its_failure_and_its_own_log() {
    let app = TestApp::start();
    let recorder = app.recorder();
    recorder.script([400, 409].map(Answer::status));
    let optional = with(note("optional", "{{payload.absent}}"), json!({ "continueOnError": true }));
    let tell = app.script("grep -o 'answered 4..' | head -n 1", json!({}));
    let template = app.template(json!({ "steps": [optional, recorder.step("call")], "onFailure": [tell] }));
    let run = app.start_run(&app.on_demand(&template), json!({}));
    let (tab, address) = (Tab::of(&app, "lead@example.com"), format!("/runs/{run}"));
    app.finished(&run);
    let page = tab.open(&address);
    assert!(page.text("#step-optional").contains("The run went on"));
    assert!(page.text("#step-optional .step-error").starts_with("{{payload.absent}}"));
    assert_eq!(page.texts("[id^=on-failure] b"), ["After call failed"]);

    for _ in 0..2 {
        app.steer(&run, "resume").is(200);
        app.finished(&run);
    }

    let page = tab.open(&address);
    assert_eq!(
        page.texts("[id^=on-failure] b"),
        ["After call failed", "After call failed", "If the run fails again"]
    );
    assert_eq!(
        page.texts("[id^=on-failure] .verbatim"),
        ["The server answered 400", "The server answered 409"]
    );
    assert!(page.text("#step-command").contains("Not needed"));
    assert_eq!(tab.get(&format!("{address}/steps/102/log")).text, "answered 409\n");
}

#[test]
fn retry_is_offered_only_where_it_does_something_and_says_what() {
    let app = TestApp::start();
    let mut editor = Editor::of(&app, &app.template(json!({ "steps": [call()] })));
    for kind in ["note", "approval", "control.wait", "github.await_merge", "command"] {
        editor.press(&format!("add-step steps {kind}"));
    }

    assert_eq!(
        editor.page.attributes("[name$='.retry.attempts']", "name"),
        ["steps.0.retry.attempts", "steps.5.retry.attempts"]
    );
    assert!(editor.page.text("main").contains("run again even if it is not repeatable"));
}

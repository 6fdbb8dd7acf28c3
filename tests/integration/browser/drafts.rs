//! Typed work survives each way of leaving it, and ends with a save or a discard.

use fantoccini::key::Key;

use super::as_admin;
use super::chromium::Chromium;
use crate::support::*;

const RESTORED: &str = "Restored your unsaved draft";

fn value(browser: &Chromium, name: &str) -> Value {
    browser.run(&format!("return document.querySelector(\":is(main, dialog) [name='{name}']\").value"))
}

fn stored(browser: &Chromium) -> String {
    browser
        .run("return JSON.stringify([Object.entries(localStorage), Object.entries(sessionStorage)])")
        .to_string()
}

#[track_caller]
fn assert_restored(browser: &Chromium, name: &str, typed: &str) {
    browser.sees(".draft-notice", RESTORED);
    assert_eq!(value(browser, name), typed);
}

#[track_caller]
fn assert_no_draft(browser: &Chromium) {
    assert!(!stored(browser).contains(" draft "), "{}", stored(browser));
}

/// Ends the browser's sign-in on the server, as a change of password does.
fn end_sign_in(app: &Gate) {
    app.admin()
        .patch(&format!("/api/v1/users/{}", app.cast.admin.id), json!({ "password": PASSWORD }))
        .is(200);
}

fn sign_in(browser: &Chromium, email: &str) {
    browser.text("form[action='/login']");
    browser.fill("email", email);
    browser.fill("password", PASSWORD);
    browser.press("Sign in");
    browser.text("#sidebar");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_form_survives_reload_a_link_and_back_until_it_is_saved_or_discarded() {
    let app = TestApp::start();
    let (browser, page) = (as_admin(&app), format!("{}/teams/new", app.url));
    browser.go(&page);
    browser.fill("name", "Partners");

    browser.reload();
    assert_restored(&browser, "name", "Partners");
    browser.press("Ledger");
    browser.sees("h1", "Ledger");
    browser.back();
    assert_restored(&browser, "name", "Partners");
    browser.back();
    browser.go(&page);
    assert_restored(&browser, "name", "Partners");

    browser.press("Create team");
    browser.text(".field-error");
    browser.reload();
    assert_restored(&browser, "name", "Partners");
    browser.press("Discard draft");
    assert_eq!(value(&browser, "name"), "");
    assert_no_draft(&browser);

    browser.fill("name", "Payments");
    browser.press("Create team");
    browser.sees("h1", "Payments");
    assert_no_draft(&browser);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_dialog_keeps_its_rows_through_the_cross_escape_the_backdrop_and_a_reload() {
    let app = TestApp::start();
    app.repository();
    let browser = as_admin(&app);
    let open = || {
        browser.text("#dialog:not([open])");
        browser.click("#list .cell-actions a");
        browser.press("CI failure");
    };
    browser.press("Connections");
    open();
    browser.click("//dialog//option[normalize-space()='record-event']");
    browser.sees("dialog[open]", "Writes down what fired the run");
    browser.click("#add-when");
    browser.text("[name='when.1.source']");
    browser.fill("name", "Look into failures");

    let backdrop = "const dialog = document.getElementById('dialog'); \
        dialog.dispatchEvent(new Event('pointerdown', { bubbles: true })); dialog.click()";
    let ways: [&dyn Fn(); 3] = [
        &|| browser.click("#dialog .dialog-header [data-close]"),
        &|| browser.escape("[name=name]"),
        &|| drop(browser.run(backdrop)),
    ];
    for leave in ways {
        leave();
        open();
        assert_restored(&browser, "name", "Look into failures");
    }
    browser.reload();
    assert_restored(&browser, "name", "Look into failures");

    browser.click("[name=removeRow][value='when.1']");
    browser.text("#add-when:focus");
    browser.click("dialog[open] #save");
    browser.sees("dialog[open] .rows", "Look into failures");
    assert_no_draft(&browser);
    assert_eq!(app.admin().items("/api/v1/automations").len(), 1);
    assert_eq!(browser.console_errors(), [""; 0]);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn an_ended_sign_in_leads_back_to_the_work_and_nobody_else_gets_it() {
    let app = TestApp::start();
    let browser = as_admin(&app);

    browser.go(&format!("{}/organizations/new", app.url));
    end_sign_in(&app);
    browser.fill("name", "Acme");
    browser.keys(&Key::Enter.to_string());
    sign_in(&browser, &app.cast.admin.email);
    assert_restored(&browser, "name", "Acme");

    let page = format!("{}/templates/new?teamId={}", app.url, app.cast.team);
    browser.go(&page);
    browser.fill("name", "Route");
    end_sign_in(&app);
    browser.click("[value='add-step steps note']");
    sign_in(&browser, &app.cast.admin.email);
    assert_restored(&browser, "name", "Route");

    end_sign_in(&app);
    browser.reload();
    sign_in(&browser, &app.cast.lead.email);
    browser.sees("h1", "New template");
    assert_eq!(value(&browser, "name"), "");
    assert_no_draft(&browser);

    browser.fill("name", "The lead's own");
    browser.click("[aria-label='Sign out']");
    browser.text("form[action='/login']");
    assert_no_draft(&browser);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn steps_come_back_as_they_were_added_removed_and_moved_with_their_revision() {
    let app = TestApp::start();
    let note = |id: &str| json!({ "id": id, "kind": "note", "text": id });
    let call = json!({ "id": "call", "kind": "http", "method": "POST", "url": "https://example.com/deploy",
        "headers": { "X-Acme": "hunter2" } });
    let template = app.template(json!({ "steps": [note("first"), note("second"), call] }));
    let browser = as_admin(&app);
    browser.go(&format!("{}/templates/{template}/edit", app.url));
    let revision = value(&browser, "revision");

    browser.click("[value='up steps.2']");
    browser.text("[value='up steps.2']:focus");
    browser.click("[name=removeRow][value='steps.0']");
    browser.click("#confirm[open] #confirm-accept");
    browser.text("[id='add-steps'] > summary:focus");
    browser.click("[id='add-steps'] > summary");
    browser.click("[value='add-step steps note']");
    browser.fill("steps.3.text", "third");
    assert!(!stored(&browser).contains("hunter2"));
    app.admin().post("/api/v1/teams", json!({ "name": "Changed meanwhile" })).is(201);

    browser.reload();
    assert_restored(&browser, "steps.3.text", "third");
    assert_eq!(value(&browser, "revision"), revision);
    browser.click(".form-footer [value=save]");
    browser.sees(".notice", "Saved");

    let steps = &app.admin().get(&format!("/api/v1/workflow-templates/{template}")).is(200)["steps"];
    assert_eq!(steps[0]["headers"]["X-Acme"], "hunter2");
    assert_eq!(
        [&steps[1]["text"], &steps[2]["text"], &steps[3]],
        [&json!("second"), &json!("third"), &Value::Null]
    );
    assert_no_draft(&browser);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_restored_draft_does_not_undo_a_later_save() {
    let app = TestApp::start();
    let (browser, team) = (as_admin(&app), format!("/teams/{}", app.cast.team));
    browser.go(&format!("{}{team}", app.url));
    browser.fill("name", "Mine");
    app.lead().patch(&format!("/api/v1{team}"), json!({ "name": "Theirs" })).is(200);

    browser.reload();
    assert_restored(&browser, "name", "Mine");
    browser.click("[name=name]");
    browser.keys(&Key::Enter.to_string());

    browser.sees(".conflict", "Theirs");
    assert_eq!(app.lead().get(&format!("/api/v1{team}")).is(200)["name"], "Theirs");
    assert!(stored(&browser).contains("Mine"));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_draft_takes_a_saved_secret_again_unless_its_own_step_has_changed() {
    let app = TestApp::start();
    let call = |url: &str, key: &str| json!({ "id": "call", "kind": "http", "url": url, "headers": { "X-Acme": key } });
    let note = json!({ "id": "theirs", "kind": "note", "text": "Theirs" });
    let template = app.template(json!({ "steps": [call("https://example.com/a", "hunter2")] }));
    let (browser, api) = (as_admin(&app), format!("/api/v1/workflow-templates/{template}"));
    let restore_after = |name: &str, steps: Value| {
        browser.go(&format!("{}/templates/{template}/edit", app.url));
        browser.fill("name", name);
        app.lead().patch(&api, json!({ "steps": steps })).is(200);
        browser.reload();
        assert_restored(&browser, "name", name);
        assert!(!stored(&browser).contains("hunter"));
        browser.click(".form-footer [value=save]");
    };

    restore_after("Mine", json!([note, call("https://example.com/a", "hunter2")]));
    browser.sees("[data-merge]:not([hidden])", "Save both changes");
    browser.click("[data-merge]");
    browser.sees("h1", "Mine");
    let steps = &app.admin().get(&api).is(200)["steps"];
    assert_eq!([&steps[0]["id"], &steps[1]["headers"]["X-Acme"]], ["theirs", "hunter2"]);

    restore_after("Mine again", json!([note, call("https://example.com/b", "hunter3")]));
    browser.sees("[data-overlap]", "all that they changed there is lost");
    browser.sees(".draft-notice", "fill in again: X-Acme");
    assert_eq!(value(&browser, "steps.1.headers.0.value"), "");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn no_secret_is_kept_whatever_control_it_is_typed_in() {
    let app = TestApp::start();
    let browser = as_admin(&app);
    let add = |list: &str, field: &str| {
        browser.click(&format!("[name=addRow][value='{list}']"));
        browser.text(&format!("[name='{field}']:focus"));
    };
    let enter = |fields: Value| {
        browser.run(&format!(
            "for (const [name, value] of Object.entries({fields})) {{ \
               const control = document.querySelector(`[name='${{name}}']`); control.value = value; \
               control.dispatchEvent(new Event('input', {{ bubbles: true }})) }}"
        ));
        let (kept, stored) = (text(&fields["name"]), stored(&browser));
        assert!(stored.contains(kept) && !stored.contains("hunter2"), "{stored}");
    };
    let go = |path: &str| browser.go(&format!("{}{path}", app.url));

    go("/admin/single-sign-on");
    enter(json!({ "name": "Okta", "clientSecret": "hunter2", "issuer": "https://me:hunter2@example.com" }));
    go("/endpoints/new?preset=grafana");
    enter(json!({ "name": "Alerts", "secret": "hunter2" }));
    go("/commands/new");
    add("secrets", "secrets.0.name");
    add("env", "env.0.name");
    add("env", "env.1.name");
    enter(json!({ "name": "deploy", "program": "deploy --token=hunter2", "secrets.0.name": "LOGIN",
        "secrets.0.value": "hunter2", "env.0.name": "API_KEY", "env.0.value": "hunter2",
        "env.1.name": "REGION", "env.1.value": "eu-west-1" }));

    browser.reload();
    assert_restored(&browser, "env.1.value", "eu-west-1");
    browser.sees(".draft-notice", "API_KEY, LOGIN");
    assert_eq!(app.admin().items("/api/v1/commands").len(), 0);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_draft_has_a_life_and_a_size_and_an_arrow_key_saves_no_role() {
    let app = TestApp::start();
    let (browser, team) = (as_admin(&app), format!("/teams/{}", app.cast.team));
    let role = || app.member().get("/api/v1/me").is(200)["teams"][0]["role"].clone();
    browser.go(&format!("{}{team}", app.url));

    browser.run("document.querySelector(\"[aria-label='Role of member@example.com']\").focus()");
    browser.keys(&Key::Down.to_string());
    browser.fill("name", "Old");
    assert_eq!(role(), "MEMBER");
    browser.click("[aria-label='Save the role of member@example.com']");
    browser.sees(".notice", "is now a lead");
    assert_eq!(role(), "LEAD");

    assert_restored(&browser, "name", "Old");
    browser.run(
        "for (const [name, text] of Object.entries(localStorage).filter(([name]) => name.includes(' draft '))) \
           localStorage.setItem(name, JSON.stringify({ ...JSON.parse(text), at: Date.now() - 7 * 86400e3 }))",
    );
    browser.reload();
    assert_no_draft(&browser);

    browser.run(
        "const name = document.querySelector('[name=name]'); name.value = 'long '.repeat(100001); \
         name.dispatchEvent(new Event('input', { bubbles: true }))",
    );
    browser.sees(".draft-notice", "save it before you leave");
    assert_no_draft(&browser);
    browser.fill("name", "Short");
    assert!(stored(&browser).contains("Short") && !browser.text("main").contains("before you leave"));
}

//! Two people who edit the same thing at once.

use super::as_admin;
use crate::pages::tab::Tab;
use crate::support::*;

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn two_people_edit_at_once_and_neither_loses_work_by_accident() {
    let app = TestApp::start();
    let template = app.template(json!({}));
    let automation = app.on_demand(&template);
    let (browser, lead) = (as_admin(&app), Tab::of(&app, &app.cast.lead.email));
    let lead_saves = |address: &str, field: &str, value: &str| {
        lead.submit(&lead.open(address).form(address).set(field, value).set("do", "save")).is(303);
    };

    // They change different fields, and both changes are saved.
    let editor = format!("/admin/automations/{automation}/edit");
    browser.go(&format!("{}{editor}", app.url));
    browser.fill("name", "Named by the admin");
    lead_saves(&editor, "maxRunsPerDay", "7");
    browser.click("#save");
    browser.sees(".conflict", &app.cast.lead.email);
    assert_eq!(browser.run("return document.querySelector('[name=name]').value"), "Named by the admin");
    browser.run("document.querySelector('[data-replace]').dispatchEvent(new MouseEvent('click', { detail: 2, bubbles: true, cancelable: true }))");
    browser.click("[data-merge]:not([hidden])");
    browser.sees("h1", "Named by the admin");
    assert_eq!(
        app.lead().get(&format!("/api/v1/automations/events/{automation}")).is(200)["maxRunsPerDay"],
        7
    );

    // They change the same field, and only a choice replaces the other's.
    let (editor, api) =
        (format!("/templates/{template}/edit"), format!("/api/v1/workflow-templates/{template}"));
    browser.go(&format!("{}{editor}", app.url));
    browser.fill("name", "Mine");
    lead_saves(&editor, "name", "Theirs");
    browser.keys("\n");
    browser.sees(".conflict", "You both changed Name.");
    browser.sees(".conflict-changes", "Theirs");
    assert_eq!(app.lead().get(&api).is(200)["name"], "Theirs");
    browser.press("Save mine and undo theirs");
    browser.sees("h1", "Mine");

    // A grant that was taken away meanwhile stays away.
    let command = json!({ "name": "deploy", "argv": ["true"], "teamIds": [app.cast.team] });
    let command = format!("/api/v1/commands/{}", id(&app.admin().post("/api/v1/commands", command).is(201)));
    browser.go(&format!("{}/teams/{}/grants", app.url, app.cast.team));
    browser.fill("channels", "#deploys");
    app.admin().patch(&command, json!({ "teamIds": [] })).is(200);
    browser.press("Save grants");
    browser.click("[data-merge]:not([hidden])");
    browser.sees(".notice-info", "Saved the grants");
    assert_eq!(browser.run("return document.querySelector('[name=channels]').value"), "#deploys");
    assert_eq!(app.admin().get(&command).is(200)["teamIds"], json!([]));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn two_switches_are_both_saved_and_a_list_is_never_merged_by_its_row_numbers() {
    let app = TestApp::start();
    let schema = |names: &[&str]| {
        let properties = Value::from_iter(names.iter().map(|name| (*name, json!({ "type": "string" }))));
        json!({ "inputSchema": { "type": "object", "properties": properties } })
    };
    let template = app.template(schema(&["first", "second"]));
    let automation = app.on_demand(&template);
    let (browser, api) = (as_admin(&app), format!("/api/v1/automations/events/{automation}"));

    app.lead().patch(&api, json!({ "oneAtATime": false, "refuseAtQuota": false })).is(200);
    browser.go(&format!("{}/admin/automations/{automation}/edit", app.url));
    browser.run("document.querySelector('[type=checkbox][name=oneAtATime]').click()");
    app.lead().patch(&api, json!({ "refuseAtQuota": true })).is(200);
    browser.click("#save");
    browser.sees("[data-merge]:not([hidden])", "Save both changes");
    browser.click("[data-merge]");
    browser.sees(".notice", "Saved");
    let saved = app.lead().get(&api).is(200);
    assert_eq!([&saved["oneAtATime"], &saved["refuseAtQuota"]], [true, true]);

    browser.go(&format!("{}/templates/{template}/edit", app.url));
    browser.run("document.querySelector(\"[name='inputs[0].label']\").value = 'Mine'");
    let theirs = schema(&["first", "second", "third"]);
    app.lead().patch(&format!("/api/v1/workflow-templates/{template}"), theirs).is(200);
    browser.click(".form-footer [value=save]");
    browser.sees("[data-overlap]", "You both changed the inputs.");
}

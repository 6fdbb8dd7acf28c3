//! What a person entered, or was shown once, stays on the page.

use super::as_admin;
use crate::support::*;

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn what_is_typed_during_a_redraw_is_kept() {
    let app = TestApp::start();
    let browser = as_admin(&app);
    browser.go(&format!("{}/triggers/new", app.url));

    browser.run(
        "document.getElementById('source-generic').click(); \
         document.querySelector('[name=name]').value = 'nightly-report'",
    );
    browser.sees("#keys", "Any member of the body");

    assert_eq!(browser.run("return document.querySelector('[name=name]').value"), "nightly-report");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn escape_asks_before_it_loses_what_no_draft_keeps() {
    let app = TestApp::start();
    app.repository();
    let browser = as_admin(&app);
    browser.press("Connections");
    browser.click("#list .cell-actions a");
    browser.press("CI failure");
    browser.click("//dialog//option[normalize-space()='record-event']");
    browser.sees("dialog[open]", "Writes down what fired the run");
    browser.fill("name", "Look into failures with token=hunter2");

    browser.escape("[name=name]");
    browser.click("#confirm[open] [data-close]");
    browser.click("dialog[open] #save");
    browser.sees("dialog[open] .rows", "Look into failures");

    browser.escape("#tab-settings");
    browser.text("#dialog:not([open])");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_new_secret_outlasts_the_switch_and_the_limits_beside_it() {
    let app = TestApp::start();
    let browser = as_admin(&app);
    browser.go(&format!("{}/endpoints/new?teamId={}&preset=grafana", app.url, app.cast.team));
    browser.fill("name", "Alerts");
    browser.press("Create endpoint");
    let secret = browser.text("#secret code");

    browser.press("Switch on for this team");
    browser.sees(".notice-success", "now on");
    browser.fill("ratePerMinute", "many");
    browser.press("Save limits");
    browser.sees("#limits .field-error", "whole number");
    browser.fill("ratePerMinute", "1,000");
    browser.press("Save limits");
    browser.sees("#limits .badge", "Saved");

    assert_eq!(browser.text("#secret code"), secret);
    browser.reload();
    assert_eq!(browser.run("return document.querySelector('[name=ratePerMinute]').value"), "1000");
    assert!(!browser.text("main").contains("switched off"));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_new_callback_secret_outlasts_saving_the_details_beside_it() {
    let app = TestApp::start();
    let browser = as_admin(&app);
    browser.go(&format!("{}/teams/{}/callbacks", app.url, app.cast.team));
    browser.fill("name", "Tracker");
    browser.fill("url", "https://example.com/runs");
    browser.press("Add endpoint");
    let secret = browser.text("#secret code");

    browser.fill("name", "Help desk");
    browser.press("Save");
    browser.sees("#details .badge", "Saved");

    assert_eq!([browser.text("h1"), browser.text("#secret code")], ["Help desk".to_owned(), secret]);
}

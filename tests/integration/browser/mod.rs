//! The dashboard in a real browser, and its commands in a real shell.

mod chromium;
mod conflicts;
mod curl;
mod deploying;
mod drafts;
mod explaining;
mod keeping;
mod proxied;
mod template_editor;
mod tester;
mod transcript;
mod watching;

use sluicegate::domain::time::Clock;

use self::chromium::Chromium;
use crate::support::*;

fn as_admin(app: &Gate) -> Chromium {
    let browser = Chromium::start();
    browser.go(&app.url);
    browser.fill("email", &app.cast.admin.email);
    browser.fill("password", PASSWORD);
    browser.press("Sign in");
    browser.sees("h1", "Overview");
    browser.press("Automations");
    browser.sees("h1", "Automations");
    browser
}

/// Ends on the page that shows the secret, and returns the git host's side of the webhook.
fn add_repository(browser: &Chromium) -> Endpoint {
    browser.press("Connections");
    browser.press("Add repository");
    browser.fill("url", &format!("https://github.com/{}", fixtures::REPOSITORY));
    browser.press("Register");
    let (secret, url) = (browser.text("#secret code"), browser.text("#url code"));
    let view = json!({ "id": url.rsplit('/').next(), "webhookUrl": url, "secret": secret });
    Endpoint::of(view, &Clock::system())
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn from_the_first_admin_link_to_a_finished_run() {
    let database = Database::create();
    let (mut server, url) = Process::serve(&database);
    let setup = format!("{url}/setup?token=");
    let browser = Chromium::start();

    browser.go(&format!("{setup}{}", server.printed_after(&setup)));
    browser.fill("email", "admin@example.com");
    browser.fill("password", PASSWORD);
    browser.fill("repeated", PASSWORD);
    browser.press("Create account");
    let host = add_repository(&browser);

    browser.press("Connections");
    browser.click("#list .cell-actions a");
    browser.press("CI failure");
    browser.click("//dialog//option[normalize-space()='record-event']");
    browser.sees("dialog[open]", "Writes down what fired the run");
    browser.fill("name", "Look into failures");
    browser.click("dialog[open] #test");
    browser.sees("dialog[open] .trial", "Would start");
    browser.click("dialog[open] #save");
    browser.sees("dialog[open] .rows", "Look into failures");

    browser.click("dialog[open] a[href^='/endpoints/']");
    browser.sees("#activity", "Waiting for the first delivery");
    let started = host.fail(1, "main", "a").is(202);
    browser.sees("#activity", "Last delivery");

    browser.press("Ledger");
    browser.sees("#list tbody .badge", "Started");
    browser.click("#list a.row-link");
    browser.sees(".breadcrumb", text(&started["decisionId"]));
    browser.sees("main", "STARTED");
    browser.press("Open the run");
    browser.sees(".breadcrumb", text(&started["runId"]));
    browser.text("h1 .badge.tone-good");

    assert_eq!(browser.console_errors(), [""; 0]);
    browser.go(&format!("{url}/no-such-page"));
    assert_eq!(browser.console_errors().len(), 1, "the log should be one that records errors");
}

/// Starts on the page that shows the secret, whose heading is `title`.
#[track_caller]
fn assert_shown_once(browser: &Chromium, title: &str, secret: &str, reload_first: bool) {
    let arrives_without_it = |heading: &str, after: &str| {
        browser.sees("h1", heading);
        assert!(!browser.everything_held().contains(secret), "the secret is there after {after}");
    };
    assert!(browser.everything_held().contains(secret));
    if reload_first {
        browser.reload();
        arrives_without_it(title, "a reload");
    }
    browser.press("Ledger");
    arrives_without_it("Ledger", "leaving");
    browser.back();
    arrives_without_it(title, "Back");
    browser.forward();
    arrives_without_it("Ledger", "Forward");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_secret_never_comes_back_and_a_reload_makes_no_other() {
    let app = TestApp::start();
    let browser = as_admin(&app);

    let host = add_repository(&browser);
    assert_shown_once(&browser, fixtures::REPOSITORY, &host.secret, false);
    assert!(host.fail(1, "main", "a").status < 300);

    for (name, reload_first) in [("Left", false), ("Reloaded", true)] {
        browser.click("a.account");
        browser.fill("name", name);
        browser.press("Create token");
        assert_shown_once(&browser, "Your account", &browser.text(".secret code"), reload_first);
    }
    assert_eq!(app.admin().items("/api/v1/tokens").len(), 3);
    assert_eq!(browser.console_errors(), [""; 0]);
}

//! A whole automation set up by clicking, with a command that really runs.

use tempfile::TempDir;

use super::{add_repository, as_admin};
use crate::support::*;

/// Notes its commit, then goes on until the test lets it end.
const SCRIPT: &str = r#"echo "$COMMIT" >> "$OUT/deployed"; until [ -e "$OUT/go" ]; do sleep 0.05; done"#;

#[test]
#[ignore = "needs Chromium, chromedriver and bubblewrap"]
fn deploy_on_push_to_main_one_at_a_time_newest_wins() {
    let (app, out) = (TestApp::start(), TempDir::new().unwrap());
    let directory = out.path().to_str().unwrap();
    let browser = as_admin(&app);
    let choose = |name: &str, words: &str| {
        browser.click(&format!("//select[@name='{name}']/option[normalize-space()='{words}']"));
    };

    browser.press("Commands");
    browser.press("Register a command");
    browser.fill("name", "deploy");
    browser.fill("program", "sh");
    for (number, argument) in [(1, "-c"), (2, SCRIPT)] {
        browser.press("Add an argument");
        browser.fill_in(&format!("[aria-label='Argument {number}']"), argument);
    }
    browser.click(&format!("[name=teamIds][value='{}']", app.cast.team));
    for (row, name, value) in [(0, "COMMIT", "{{payload.after}}"), (1, "OUT", directory)] {
        browser.press("Add a variable");
        browser.fill(&format!("env.{row}.name"), name);
        browser.fill(&format!("env.{row}.value"), value);
    }
    browser.press("Add a mount");
    browser.fill("mounts.0.name", directory);
    choose("mounts.0.value", "Writable");
    browser.press("Register");
    browser.sees("main .notice", "Saved deploy.");

    let host = add_repository(&browser);
    browser.press("Add automation");
    browser.fill("name", "Deploy main");
    choose("when.0.source", "Repository event");
    browser.sees("#editor", "As the host names them");
    browser.fill("when.0.branchPatterns", "main");
    choose("templateId", "run-command");
    choose("inputs.command", "deploy");
    browser.click("[name=oneAtATime]");
    browser.click("[name=whenLimited][value=latest]");
    browser.press("Create automation");
    browser.sees(".lede", "one at a time, newest wins");

    let deployed = || std::fs::read_to_string(out.path().join("deployed")).unwrap_or_default();
    let push = |branch, seed| host.github("push", fixtures::push(branch, seed).to_string()).send().outcome();
    assert_eq!(push("main", "a"), "STARTED");
    eventually("the first deploy to begin", || deployed().lines().next().map(drop));
    assert_eq!([push("main", "b"), push("main", "c")], ["HELD"; 2]);
    push("topic", "d");
    browser.reload();
    browser.sees("main .facts a[href^='/held']", "1 held");
    std::fs::write(out.path().join("go"), "").unwrap();

    eventually("the second run", || app.runs().get(1).map(drop));
    assert_eq!(column(&json!(app.settle()), "status"), json!(["SUCCESS", "SUCCESS"]));
    assert_eq!(Vec::from_iter(deployed().lines()), ["a", "c"].map(fixtures::commit));
    assert_eq!(column(&json!(app.decisions()), "outcome"), json!(["STARTED", "SUPERSEDED", "STARTED"]));
    assert_eq!(browser.console_errors(), [""; 0]);
}

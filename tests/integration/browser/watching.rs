//! A run's page moves by itself, and leaves the reader where they are.

use std::fs;

use tempfile::TempDir;

use super::as_admin;
use crate::support::*;

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_log_arrives_without_moving_the_reader_and_a_comment_outlasts_polls() {
    let app = TestApp::start();
    let cues = TempDir::new().unwrap();
    let cue = |word: &str| fs::write(cues.path().join(word), "").unwrap();
    let script = r#"for word in first second third; do
        until [ -e "$CUES/$word" ]; do sleep 0.05; done; seq -f "$word %g" 100; done"#;
    let command = app.script(script, json!({ "env": { "CUES": cues.path() } }));
    let run = app.start_steps(json!([command, { "id": "ask", "kind": "approval" }]), json!({}));
    let browser = as_admin(&app);
    browser.go(&format!("{}/runs/{run}", app.url));
    let with_log =
        |script: &str| browser.run(&format!("const log = document.getElementById('log-0'); {script}"));
    let arrives = |word: &str| {
        cue(word);
        eventually(word, || {
            with_log(&format!("return log.textContent.includes('{word} 100')")).as_bool()?.then_some(())
        });
    };

    arrives("first");
    assert_eq!(
        with_log("return log.scrollTop > 0 && log.scrollHeight - log.scrollTop - log.clientHeight < 2"),
        true
    );
    with_log(
        "log.scrollTop = 40; const line = log.firstChild.firstChild; getSelection().setBaseAndExtent(line, 0, line, 7)",
    );
    arrives("second");
    arrives("third");
    browser.sees("#run-state", "Waiting for approval");
    let kept =
        with_log("return [log.scrollTop, String(getSelection()), log.textContent.split('\\n').length]");
    assert_eq!(kept, json!([40, "first 1", 301]));
    browser.sees("#open-alerts", "1");

    browser.fill("comment", "Read the log");
    app.advance_with_runs_open(HOUR * 60);
    browser.sees("#run-state", "in 12 hours");
    browser.press("Approve");

    browser.sees("h1 .badge", "Succeeded");
    browser.sees("#step-ask .prose", "Read the log");
    assert_eq!(browser.console_errors(), [""; 0]);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_live_page_drops_the_banner_of_a_pause_that_has_ended() {
    let app = TestApp::start();
    app.admin().post("/api/v1/pause", json!({})).is(200);
    let browser = as_admin(&app);
    browser.go(&format!("{}/runs", app.url));
    browser.sees("#pauses", "Everything is paused");

    app.admin().post("/api/v1/resume", json!({})).is(204);

    eventually("the banner to go", || {
        browser.run("return !document.getElementById('pauses')").as_bool()?.then_some(())
    });
}

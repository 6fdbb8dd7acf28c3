//! What needs a script: the backtest that follows the form, a replay whose page updates itself, and the search key.

use fantoccini::key::Key;

use super::*;

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_change_is_tried_as_it_is_typed_then_saved_replayed_and_found() {
    let app = TestApp::start();
    let repository = app.repository();
    let members = json!({ "filters": { "branchPatterns": ["main"] }, "maxRunsPerDay": 100 });
    let automation = app.on_failure(&repository, members);
    for run in 0..55 {
        repository.fail(run, &format!("topic-{run}"), &format!("{run:02}a")).is(202);
    }
    let browser = as_admin(&app);

    browser.go(&format!("{}/admin/automations/{automation}/edit", app.url));
    browser.sees("#backtest", "no runs, just as it did");
    browser.fill("when.0.branchPatterns", "topic-*");
    browser.sees("#backtest-line", "55 runs instead of 0");
    browser.press("Save changes");
    browser.sees("#why-not", "it would be selected");
    browser.press("Replay");
    browser.press("Replay them");
    browser.sees("#job h2", "55 events decided again, 55 runs started");

    browser.keys(&format!("{}k", Key::Control));
    browser.keys(&format!("topic-54{}", Key::Enter));
    browser.sees("#list", "CI failed on topic-54");
    assert_eq!(browser.console_errors(), [""; 0]);
}

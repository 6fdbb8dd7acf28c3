//! The tester's result on a narrow screen, and after the form has changed.

use super::as_admin;
use crate::support::*;

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_result_is_clear_of_the_footer_and_goes_when_the_form_changes() {
    let app = TestApp::start();
    let repository = app.repository();
    let automation = app.on_failure(&repository, json!({}));
    repository.fail(1, "main", "a").is(202);
    let browser = as_admin(&app);
    browser.resize(390, 900);
    browser.go(&format!("{}/admin/automations/{automation}/edit", app.url));

    browser.click("#test");
    browser.sees(".trial", "Would start");
    browser.sees("#backtest-line", "run");
    let is_clear = "const edges = (selector) => document.querySelector(selector).getBoundingClientRect();
        return edges('.trial').top >= 0 && edges('.trial').bottom <= edges('.form-footer').top";
    eventually("the result to be in view", || browser.run(is_clear).as_bool().filter(|is_clear| *is_clear));

    browser.fill("when.0.branchPatterns", "develop");
    browser.sees("[data-outdated]", "The form has changed");
    assert_eq!(browser.run("return document.querySelectorAll('.trial').length"), 0);
    browser.click("#test");
    browser.sees(".trial", "CI failed on develop");
    assert_eq!(browser.console_errors(), [""; 0]);
}

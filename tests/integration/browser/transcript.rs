//! A transcript grows by itself, and leaves the reader where they are.

use sluicegate::domain::integration::Provider;

use super::as_admin;
use crate::gateway::transcript::{asking, call_and_result, says, sender};
use crate::support::model_api::{Line, Turn};
use crate::support::*;

#[test]
#[ignore = "needs Chromium, chromedriver and bubblewrap"]
fn turns_arrive_without_moving_the_reader_or_closing_their_fold() {
    let app = TestApp::start();
    let (model, step) = sender(&app, Provider::Anthropic);
    let long = || Turn::saying("A line.\n".repeat(60));
    model.script([long().calling("Bash", json!({ "command": "make" })).held().into(), Line::from(long())]);
    let task = says("user", "Build it.");
    let second = asking(&[vec![task.clone()], call_and_result("call_1_1", "Built.").to_vec()].concat());
    let browser = as_admin(&app);
    let run = app.start_steps(json!([step]), json!({ "requests": [asking(&[task]), second] }));
    browser.go(&format!("{}/runs/{run}", app.url));
    let with_list =
        |script: &str| browser.run(&format!("const list = document.querySelector('.turns'); {script}"));

    eventually("the call", || {
        with_list("return !!list.querySelector('.turn-call')").as_bool()?.then_some(())
    });
    assert_eq!(
        with_list("return list.scrollTop > 0 && list.scrollHeight - list.scrollTop - list.clientHeight < 2"),
        true
    );
    with_list("list.querySelector('.turn-call').open = true; list.scrollTop = 40");
    model.release();

    browser.sees("h1 .badge", "Succeeded");
    browser.sees(".transcript-total", "2 turns");
    let kept = with_list(
        "return [list.scrollTop, list.children.length, list.querySelector('.turn-call[open] dd:last-child').textContent]",
    );
    assert_eq!(kept, json!([40, 2, "Built."]));
    assert_eq!(browser.console_errors(), [""; 0]);
}

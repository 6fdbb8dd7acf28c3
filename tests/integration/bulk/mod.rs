//! Resuming and replaying many at once, as jobs on the server.

mod jobs;
mod replaying;
mod resuming;

use crate::pages::tab::{Tab, destination};
use crate::support::*;

/// An automation whose first `count` runs fail at their one step, and those runs, oldest first.
fn failing(app: &TestApp, recorder: &Recorder, count: usize) -> (String, Vec<String>) {
    recorder.script(vec![Answer::status(422); count]);
    let automation = app.doing(json!([recorder.step("ship")]), json!({ "disableAfterFailures": null }));
    let runs = Vec::from_iter((0..count).map(|_| app.start_run(&automation, json!({}))));
    app.settle();
    (automation, runs)
}

fn resume_failed(app: &TestApp, automation: &str, body: Value) -> Reply {
    app.lead().post(&format!("/api/v1/automations/{automation}/resume-failed"), body)
}

/// Presses the page's button, which unlike the API does not wait, and returns the path of the job.
fn press_resume(tab: &Tab, automation: &str) -> String {
    let page = tab.open(&format!("/admin/automations/{automation}/resume-failed"));
    destination(&tab.submit(&page.form_in("#resume"))).to_owned()
}

fn job(app: &TestApp, path: &str) -> Value {
    app.admin().get(&format!("/api/v1{path}")).is(200)
}

#[track_caller]
fn ended(app: &TestApp, path: &str) -> Value {
    eventually("the job to end", || Some(job(app, path)).filter(|job| job["status"] != "RUNNING"))
}

fn runs_that(app: &TestApp, status: &str) -> i64 {
    app.database.rows(&format!("runs WHERE status = '{status}'"))
}

/// Returns after every running job has had the chance of a step, which a new job that ends has had too.
fn let_jobs_step(app: &TestApp) {
    let idle = app.on_demand(RECORD_EVENT);
    for _ in 0..2 {
        let begun = app.admin().post(&format!("/api/v1/automations/{idle}/replay-all"), json!({})).is(202);
        ended(app, text(&begun["path"]));
    }
}

//! Resuming an automation's failed runs.

use std::collections::BTreeMap;

use super::*;

fn counts(report: &Value) -> Value {
    json!([report["total"], report["resumed"], report["skipped"], report["remaining"]])
}

#[test]
fn a_preview_changes_nothing_and_each_run_then_goes_on_once_under_its_key() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let (automation, runs) = failing(&app, &recorder, 20);
    app.finished(text(&app.steer(&runs[0], "run-again").is(200)["runId"]));
    app.database.execute(&format!("DELETE FROM run_steps WHERE run_id = '{}'", runs[1]));
    let audited = app.database.rows("audit");

    let preview = resume_failed(&app, &automation, json!({ "preview": true })).is(200);
    assert_eq!((counts(&preview), &preview["job"]), (json!([19, 18, 1, 0]), &Value::Null));
    let reason = &preview["reasons"][0];
    assert_eq!(
        (text(&reason["cause"]), text(&reason["first"])),
        ("STEP_UNREADABLE", &*format!("/runs/{}", runs[1]))
    );
    assert_eq!(
        [runs_that(&app, "FAILED"), app.database.rows("bulk_jobs"), app.database.rows("audit")],
        [20, 0, audited]
    );

    let begun = resume_failed(&app, &automation, json!({})).is(200);
    let done = ended(&app, text(&begun["job"]["path"]));

    assert_eq!((counts(&done), &done["reasons"]), (counts(&preview), &preview["reasons"]));
    assert_eq!(app.settle().len(), 21);
    let mut calls = BTreeMap::<String, usize>::new();
    for call in recorder.calls() {
        *calls.entry(call.header("idempotency-key").to_owned()).or_default() += 1;
    }
    assert!(runs[2..].iter().all(|run| calls[&format!("{run}/ship")] == 2), "{calls:?}");
    assert_eq!(runs_that(&app, "SUCCESS"), 19);
    let audit = app.admin().items(&format!("/api/v1/audit?entityId={automation}&limit=2"));
    assert_eq!(column(&json!(audit), "action"), json!(["finish job", "resume failed"]));
    assert_eq!(column(&json!(audit), "actor"), json!(["lead@example.com", "lead@example.com"]));
}

#[test]
fn since_leaves_earlier_failures_alone_and_a_run_that_fails_again_is_tried_once() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let (automation, _) = failing(&app, &recorder, 1);
    app.advance(DAY);
    recorder.script([Answer::status(422), Answer::status(422)]);
    let later = app.start_run(&automation, json!({}));
    app.settle();

    resume_failed(&app, &automation, json!({ "since": "yesterday" })).refuses(400, "INVALID_REQUEST");
    let none = resume_failed(&app, &automation, json!({ "since": "2026-03-12" })).is(200);
    assert_eq!((counts(&none), &none["job"]), (json!([0, 0, 0, 0]), &Value::Null));
    let begun = resume_failed(&app, &automation, json!({ "since": "2026-03-11" })).is(200);

    assert_eq!(counts(&ended(&app, text(&begun["job"]["path"]))), json!([1, 1, 0, 0]));
    assert_eq!((text(&app.finished(&later)["status"]), recorder.calls().len()), ("FAILED", 3));
    let page = Tab::of(&app, "member@example.com").open(text(&begun["job"]["path"]));
    assert_eq!(page.text("#job h2"), "Done 1 run resumed, 1 failed again");
}

#[test]
fn the_oldest_go_first_and_few_work_at_once_however_often_it_is_asked() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let (automation, runs) = failing(&app, &recorder, 40);
    recorder.script(vec![Answer::held(); 40]);

    let path = format!("/api/v1/automations/{automation}/resume-failed");
    let replies = send_together((0..4).map(|_| app.lead().request("POST", &path, json!({}))));
    recorder.await_calls(40 + 16);
    let_jobs_step(&app);

    let job_path = text(&replies[0].is(200)["job"]["path"]).to_owned();
    assert!(replies.iter().all(|reply| reply.is(200)["job"]["path"] == job_path));
    resume_failed(&app, &automation, json!({ "since": "2026-03-01" })).refuses(409, "CONFLICT");
    assert_eq!((counts(&job(&app, &job_path)), recorder.calls().len()), (json!([40, 16, 0, 24]), 56));
    assert!(runs[..16].iter().all(|run| app.run(run)["resumes"] == 1));

    recorder.release();
    ended(&app, &job_path);
    app.settle();
    assert_eq!((runs_that(&app, "SUCCESS"), recorder.calls().len()), (40, 80));
    assert_eq!(app.open_alerts(), [""; 0]);
}

#[test]
fn a_target_that_is_still_down_meets_no_more_than_a_hundred() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let (automation, _) = failing(&app, &recorder, 105);
    recorder.script(vec![Answer::status(503); 300]);

    let path = press_resume(&Tab::of(&app, "lead@example.com"), &automation);
    eventually("a hundred to be retrying", || (runs_that(&app, "WAITING") >= 100).then_some(()));
    let_jobs_step(&app);

    assert_eq!(counts(&job(&app, &path)), json!([105, 100, 0, 5]));
}

#[test]
fn the_alert_leads_to_a_preview_of_what_it_counts_and_the_job_is_found_from_the_automation() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let (automation, _) = failing(&app, &recorder, 1);
    let alert = || app.lead().items("/api/v1/alerts?dismissed=false").remove(0);
    app.lead().post(&format!("/api/v1/alerts/{}/dismiss", id(&alert())), json!({})).is(204);
    app.advance(HOUR);
    recorder.script([Answer::status(422), Answer::status(422)]);
    app.start_run(&automation, json!({}));
    app.start_run(&automation, json!({}));
    app.settle();
    let (tab, fix) = (Tab::of(&app, "lead@example.com"), text(&alert()["path"]).to_owned());

    assert_eq!(tab.open(&fix).text("#resume h2"), "2 runs would be resumed");
    assert_eq!(tab.open(&format!("{fix}?hours=all")).text("#resume h2"), "3 runs would be resumed");
    let path = press_resume(&tab, &automation);
    ended(&app, &path);

    assert_eq!(tab.open(&path).text("#job h2"), "Done 2 runs resumed");
    let own = format!("/admin/automations/{automation}");
    assert_eq!(tab.open(&own).attributes("#bulk-jobs .row-link", "href"), [path]);
    assert_eq!(destination(&Tab::of(&app, "member@example.com").get(&fix)), own);
}

#[test]
fn the_preview_warns_if_on_failure_steps_may_have_undone_something() {
    let app = TestApp::start();
    let (recorder, tab) = (app.recorder(), Tab::of(&app, "lead@example.com"));
    let warnings = |automation: &str| {
        tab.open(&format!("/admin/automations/{automation}/resume-failed")).texts("#on-failure").len()
    };
    let (plain, _) = failing(&app, &recorder, 1);
    recorder.script([Answer::status(422)]);
    let steps = json!({ "steps": [recorder.step("ship")], "onFailure": [recorder.step("refund")] });
    let undoing = app.on_demand(&app.template(steps));
    app.finished(&app.start_run(&undoing, json!({})));

    assert_eq!([warnings(&plain), warnings(&undoing)], [0, 1]);
}

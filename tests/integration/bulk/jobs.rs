//! What holds for a job whatever it does: restarts, leases, stopping, rights and its end.

use super::*;

/// A job for 20 failed runs that has resumed 16, and waits because its automation is paused.
struct WaitingJob {
    automation: String,
    path: String,
    recorder: Recorder,
}

impl WaitingJob {
    fn begin(app: &TestApp) -> Self {
        let recorder = app.recorder();
        let (automation, _) = failing(app, &recorder, 20);
        app.admin().post("/api/v1/pause", json!({ "automationId": automation })).is(200);
        let path = press_resume(&Tab::of(app, "lead@example.com"), &automation);
        eventually("the first runs to be resumed", || (job(app, &path)["resumed"] == 16).then_some(()));
        Self { automation, path, recorder }
    }

    fn unpause(&self, app: &TestApp) {
        app.admin().post("/api/v1/resume", json!({ "automationId": self.automation })).is(204);
        app.settle();
    }

    #[track_caller]
    fn assert_does_everything_once(&self, app: &TestApp) {
        let done = ended(app, &self.path);
        app.settle();
        assert_eq!(json!([done["status"], done["resumed"]]), json!(["DONE", 20]));
        assert_eq!((runs_that(app, "SUCCESS"), self.recorder.calls().len()), (20, 40));
    }
}

fn lease_until(app: &TestApp, ahead: std::time::Duration) {
    let until = (app.clock.now() + ahead).micros();
    app.database.execute(&format!("UPDATE bulk_jobs SET leased_until = {until}, fence = fence + 1"));
}

#[test]
fn it_goes_on_after_a_restart() {
    let mut app = TestApp::start();
    let waiting = WaitingJob::begin(&app);

    app.restart();
    waiting.unpause(&app);

    waiting.assert_does_everything_once(&app);
}

#[test]
fn it_is_left_to_its_holder_until_the_lease_lapses() {
    let app = TestApp::start();
    let waiting = WaitingJob::begin(&app);
    lease_until(&app, SECOND * 30);

    waiting.unpause(&app);
    let_jobs_step(&app);
    assert_eq!(job(&app, &waiting.path)["resumed"], 16);
    app.advance(MINUTE);

    waiting.assert_does_everything_once(&app);
}

#[test]
fn a_lease_that_a_wrong_clock_dated_ahead_holds_nothing_up() {
    let app = TestApp::start();
    let waiting = WaitingJob::begin(&app);
    lease_until(&app, DAY * 30);

    waiting.unpause(&app);

    waiting.assert_does_everything_once(&app);
}

mod replicas {
    use super::*;

    #[test]
    #[ignore = "needs PostgreSQL"]
    fn they_share_it_and_do_each_item_once() {
        required_variable("SLUICEGATE_TEST_POSTGRES");
        let app = TestApp::start();
        let waiting = WaitingJob::begin(&app);
        let replicas = [app.replica(), app.replica()];

        drop(app);
        waiting.unpause(&replicas[0]);

        waiting.assert_does_everything_once(&replicas[1]);
    }
}

#[test]
fn stopping_leaves_the_rest_for_another_time() {
    let app = TestApp::start();
    let waiting = WaitingJob::begin(&app);
    let tab = Tab::of(&app, "lead@example.com");
    let preview = tab.open(&format!("/admin/automations/{}/resume-failed", waiting.automation));
    assert_eq!(preview.attributes("#running a", "href"), [waiting.path.as_str()]);

    tab.submit(&tab.open(&waiting.path).form(&format!("{}/stop", waiting.path))).is(303);
    waiting.unpause(&app);
    let_jobs_step(&app);

    let stopped = job(&app, &waiting.path);
    assert_eq!(
        json!([stopped["status"], stopped["stop"]["cause"], stopped["remaining"]]),
        json!(["STOPPED", "ASKED", 4])
    );
    assert_eq!([runs_that(&app, "SUCCESS"), runs_that(&app, "FAILED")], [16, 4]);
    app.advance(MINUTE);
    assert!(tab.open(&waiting.path).attributes("#job[hx-get]", "id").is_empty());
    assert_eq!(resume_failed(&app, &waiting.automation, json!({})).is(200)["total"], 4);
}

#[test]
fn it_stops_when_the_person_who_began_it_loses_the_right() {
    let app = TestApp::start();
    let waiting = WaitingJob::begin(&app);

    app.admin().delete(&format!("/api/v1/teams/{}/members/{}", app.cast.team, app.cast.lead.id)).is(204);
    waiting.unpause(&app);

    assert_eq!(ended(&app, &waiting.path)["stop"]["cause"], "NOT_ALLOWED");
    assert_eq!(runs_that(&app, "FAILED"), 4);
}

#[test]
fn it_goes_with_its_automation_and_otherwise_with_age() {
    let app = TestApp::start();
    let waiting = WaitingJob::begin(&app);
    let_jobs_step(&app);

    app.lead().delete(&format!("/api/v1/automations/events/{}", waiting.automation)).is(204);
    assert_eq!(app.database.rows("bulk_jobs"), 2);
    app.advance(DAY * 400);
    block_on(app.engine.sweep()).unwrap();

    assert_eq!(app.database.rows("bulk_jobs"), 0);
}

//! Every guard, from delivery to outcome.

use crate::support::fixtures::{commit, failed_run, push};
use crate::support::*;

#[test]
fn one_run_is_enough_for_a_commit_even_after_the_automation_is_remade() {
    let app = TestApp::start();
    let repository = app.repository();
    let automation = app.on_failure(&repository, json!({}));
    let first = repository.fail(1, "main", "a").is(202);
    app.advance(DAY * 2);
    app.lead().delete(&format!("/api/v1/automations/events/{automation}")).is(204);
    app.on_failure(&repository, json!({}));

    assert_eq!(repository.fail(1, "main", "a").outcome(), "duplicate");
    let second = repository.fail(2, "release", "a").is(202);
    assert_eq!(second["outcome"], "SUPPRESSED_SAME_SUBJECT");
    assert_mentions(&second["reason"], text(&first["runId"]));
    assert_eq!(app.decisions()[1]["automationId"], Value::Null);
}

#[test]
fn a_cooldown_holds_one_branch_and_says_until_when() {
    let app = TestApp::start();
    let repository = app.repository();
    app.on_failure(&repository, json!({}));
    repository.fail(1, "main", "a").is(202);
    app.advance(MINUTE * 29);

    let held = repository.fail(2, "main", "b").is(202);
    assert_eq!(held["outcome"], "SUPPRESSED_COOLDOWN");
    assert_mentions(&held["reason"], "until 2026-03-10 12:30:00 UTC");
    assert_eq!(repository.fail(3, "release", "c").outcome(), "STARTED");
    app.advance(MINUTE);
    assert_eq!(repository.fail(2, "main", "b").outcome(), "duplicate");
    assert_eq!(repository.fail(4, "main", "b").outcome(), "STARTED");
}

#[test]
fn an_unfinished_run_holds_its_branch() {
    let app = TestApp::start();
    let (repository, recorder) = (app.repository(), app.recorder());
    recorder.script([Answer::held()]);
    let template = app.template(json!({ "steps": [recorder.step("work")] }));
    app.on_failure(&repository, json!({ "templateId": template, "cooldownMinutes": 0 }));
    let first = repository.fail(1, "main", "a").is(202);

    let second = repository.fail(2, "main", "b").is(202);
    assert_eq!(second["outcome"], "SUPPRESSED_IN_FLIGHT");
    assert_mentions(&second["reason"], text(&first["runId"]));
    assert_eq!(repository.fail(3, "release", "c").outcome(), "STARTED");
    recorder.release();
    app.settle();
    assert_eq!(repository.fail(4, "main", "d").outcome(), "STARTED");
}

#[test]
fn the_daily_cap_counts_any_24_hours() {
    let app = TestApp::start();
    let repository = app.repository();
    app.on_failure(&repository, json!({ "maxRunsPerDay": 2 }));
    let fail = |run: u64| repository.fail(run, &format!("branch-{run}"), &run.to_string());
    assert_eq!(fail(1).outcome(), "STARTED");
    app.advance(HOUR * 20);
    assert_eq!(fail(2).outcome(), "STARTED");

    let capped = fail(3).is(202);
    assert_eq!(capped["outcome"], "SUPPRESSED_DAILY_CAP");
    assert_mentions(&capped["reason"], "2026-03-11 12:00:00 UTC");
    app.advance(HOUR * 4);
    assert_eq!([fail(4).outcome(), fail(5).outcome()], ["STARTED", "SUPPRESSED_DAILY_CAP"]);
}

#[test]
fn lowering_the_ceiling_binds_automations_saved_before() {
    let app = TestApp::start();
    let repository = app.repository();
    app.on_failure(&repository, json!({}));
    app.set("limits.maxRunsPerDay", json!(1));

    assert_eq!(repository.fail(1, "one", "a").outcome(), "STARTED");
    assert_eq!(repository.fail(2, "two", "b").outcome(), "SUPPRESSED_DAILY_CAP");
}

#[test]
fn a_pull_request_failure_needs_an_open_pull_request() {
    let app = TestApp::start();
    let repository = app.repository();
    app.on_failure(
        &repository,
        json!({ "filters": { "branchPatterns": ["**"], "events": ["pull_request"] } }),
    );
    let fail = |run, pull_requests| {
        let mut delivery = failed_run(run, "topic", "a");
        delivery["workflow_run"]["event"] = "pull_request".into();
        delivery["workflow_run"]["pull_requests"] = pull_requests;
        repository.github("workflow_run", delivery.to_string()).send().outcome()
    };

    assert_eq!(fail(1, json!([])), "SUPPRESSED_PRECONDITION");
    assert_eq!(fail(2, json!([{ "number": 12 }])), "STARTED");
    assert_eq!(app.only_run()["inputs"]["pullRequestNumber"], 12);
}

#[test]
fn a_spent_budget_stops_decisions_and_saves_until_the_next_month() {
    let app = TestApp::start();
    let (repository, recorder) = (app.repository(), app.recorder());
    let organization = format!("/api/v1/organizations/{}", app.cast.organization);
    app.admin().patch(&organization, json!({ "monthlyBudgetUsd": 2 })).is(200);
    let template =
        app.template(json!({ "steps": [with(recorder.step("paid"), json!({ "maxCostUsd": 2 }))] }));
    let automation = app.on_failure(&repository, json!({ "templateId": template }));
    repository.fail(1, "one", "a").is(202);
    assert_eq!(app.only_run()["costUsd"].as_f64(), Some(2.0));

    assert_eq!(repository.fail(2, "two", "b").outcome(), "SUPPRESSED_BUDGET");
    app.try_on_failure(&repository, json!({})).refuses(402, "BUDGET_EXCEEDED");
    app.change_automation(&automation, json!({ "enabled": false }));
    app.advance(DAY * 22);
    app.change_automation(&automation, json!({ "enabled": true }));
    assert_eq!(repository.fail(3, "two", "b").outcome(), "STARTED");
    assert_eq!(app.settle()[0]["status"], "SUCCESS");
}

#[test]
fn a_commit_that_a_run_made_starts_nothing_for_any_source() {
    let app = TestApp::start();
    let (repository, recorder) = (app.repository(), app.recorder());
    recorder.script([Answer::status(200).body(json!({ "sha": commit("f") })), Answer::held()]);
    let publish =
        with(recorder.step("publish"), json!({ "produces": { "commit": "{{steps.fix.body.sha}}" } }));
    app.on_failure(
        &repository,
        json!({ "templateId": app.template(json!({ "steps": [recorder.step("fix"), publish] })) }),
    );
    let on_push =
        json!({ "connectionId": repository.id, "source": "github.event", "filters": { "events": ["push"] } });
    app.automation(on_push);
    let first = repository.fail(1, "main", "a").is(202);

    // The host's events can arrive before the call that caused them has been answered.
    recorder.await_calls(2);
    let echo = repository.fail(2, "release", "f").is(202);
    assert_eq!(echo["outcome"], "SUPPRESSED_OWN_OUTPUT");
    assert_mentions(&echo["reason"], text(&first["runId"]));
    let pushed = |seed| repository.github("push", push("main", seed).to_string()).send().outcome();
    assert_eq!([pushed("f"), pushed("b")], ["SUPPRESSED_OWN_OUTPUT", "STARTED"]);
    recorder.release();
}

#[test]
fn a_full_queue_answers_429_and_the_redelivery_is_taken() {
    let app = TestApp::start();
    let (repository, recorder) = (app.repository(), app.recorder());
    recorder.script([Answer::held()]);
    app.set("limits.queueDepth", json!(1));
    app.on_failure(
        &repository,
        json!({ "templateId": app.template(json!({ "steps": [recorder.step("work")] })) }),
    );
    repository.fail(1, "one", "a").is(202);

    let full = repository.fail(2, "two", "b");
    assert_eq!(full.refuses(429, "QUOTA_EXCEEDED")["outcome"], "SUPPRESSED_QUOTA");
    assert!(full.header("retry-after").is_some());
    recorder.release();
    app.settle();
    assert_eq!(repository.fail(2, "two", "b").outcome(), "STARTED");
}

#[test]
fn guards_remember_across_a_restart() {
    let mut app = TestApp::start();
    let repository = app.repository();
    app.on_failure(&repository, json!({ "maxRunsPerDay": 1 }));
    repository.fail(1, "main", "a").is(202);
    app.restart();

    let outcomes = [(1, "main", "a"), (2, "main", "a"), (3, "main", "b"), (4, "other", "c")]
        .map(|(run, branch, seed)| repository.failure(run, branch, seed).to(&app).send().outcome());
    assert_eq!(
        outcomes,
        ["duplicate", "SUPPRESSED_SAME_SUBJECT", "SUPPRESSED_COOLDOWN", "SUPPRESSED_DAILY_CAP"]
    );
}

#[test]
fn one_teams_output_does_not_suppress_anothers_occurrence() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let step = with(recorder.step("publish"), json!({ "produces": { "commit": commit("f") } }));
    app.start_run(&app.on_demand(&app.template(json!({ "steps": [step] }))), json!({}));
    assert_eq!(app.only_run()["status"], "SUCCESS");
    let theirs = json!({ "teamId": app.cast.other_team, "url": "https://github.com/example/shop" });
    let theirs = app.endpoint("/api/v1/connections", theirs);
    app.admin()
        .post(
            &format!("/api/v1/teams/{}/members", app.cast.other_team),
            json!({ "userId": app.cast.lead.id, "role": "LEAD" }),
        )
        .is(201);
    app.on_failure(&theirs, json!({}));

    assert_eq!(theirs.fail(1, "main", "f").outcome(), "STARTED");
}

#[test]
fn an_inactive_team_starts_nothing_and_switches_nothing_on() {
    let app = TestApp::start();
    let repository = app.repository();
    app.on_failure(&repository, json!({}));
    app.admin().patch(&format!("/api/v1/teams/{}", app.cast.team), json!({ "active": false })).is(200);

    assert_eq!(repository.fail(1, "main", "a").outcome(), "SUPPRESSED_PRECONDITION");
    app.try_on_failure(&repository, json!({})).refuses(409, "TEAM_INACTIVE");
}

//! Limits bind however many deliveries arrive at once. `replicas` runs the same stories on two servers.

use crate::support::*;

/// Deals the requests out to the servers in turn.
fn burst(servers: &[&TestApp], count: u64, request: impl Fn(u64) -> Request) -> Value {
    tally(&send_together((1..=count).zip(servers.iter().cycle()).map(|(n, server)| request(n).to(server))))
}

fn on_own_branch(repository: &Endpoint, n: u64) -> Request {
    repository.failure(n, &format!("branch-{n}"), &format!("{n:040x}"))
}

pub fn one_commit(servers: &[&TestApp]) {
    let (app, recorder) = (servers[0], servers[0].recorder());
    let repository = app.repository();
    app.on_failure(
        &repository,
        json!({ "templateId": app.template(json!({ "steps": [recorder.step("work")] })) }),
    );

    let outcomes = burst(servers, 200, |n| repository.failure(n, "main", "a"));

    assert_eq!(outcomes, json!({ "STARTED": 1, "SUPPRESSED_SAME_SUBJECT": 199 }));
    assert_eq!(app.only_run()["status"], "SUCCESS");
    assert_eq!((app.decisions().len(), recorder.calls().len()), (200, 1));
}

pub fn one_delivery(servers: &[&TestApp]) {
    let repository = servers[0].repository();
    servers[0].on_failure(&repository, json!({}));

    assert_eq!(
        burst(servers, 100, |_| repository.failure(1, "main", "a")),
        json!({ "STARTED": 1, "duplicate": 99 })
    );
    assert_eq!(servers[0].decisions().len(), 1);
}

pub fn cap_of_ten(servers: &[&TestApp]) {
    let (app, recorder) = (servers[0], servers[0].recorder());
    let (repository, template) =
        (app.repository(), app.template(json!({ "steps": [recorder.step("work")] })));
    app.on_failure(&repository, json!({ "templateId": template, "maxRunsPerDay": 10 }));

    let outcomes = burst(servers, 200, |n| on_own_branch(&repository, n));

    assert_eq!(outcomes, json!({ "STARTED": 10, "SUPPRESSED_DAILY_CAP": 190 }));
    assert_eq!((app.settle().len(), recorder.calls().len()), (10, 10));
}

pub fn budget(servers: &[&TestApp]) {
    let (app, recorder) = (servers[0], servers[0].recorder());
    let organization = format!("/api/v1/organizations/{}", app.cast.organization);
    app.admin().patch(&organization, json!({ "monthlyBudgetUsd": 1 })).is(200);
    // Every run has started before any may pay, so only the reservation can hold the line.
    recorder.script(vec![Answer::held(); 30]);
    let steps = [recorder.step("wait"), with(recorder.step("paid"), json!({ "maxCostUsd": 0.3 }))];
    let (repository, template) = (app.repository(), app.template(json!({ "steps": steps })));
    app.on_failure(&repository, json!({ "templateId": template, "maxRunsPerDay": 100 }));

    assert_eq!(burst(servers, 30, |n| on_own_branch(&repository, n)), json!({ "STARTED": 30 }));
    recorder.release();

    let (paid, refused): (Vec<_>, Vec<_>) =
        app.settle().into_iter().partition(|run| run["status"] == "SUCCESS");
    assert_eq!((paid.len(), recorder.paths().iter().filter(|path| *path == "/paid").count()), (3, 3));
    refused.iter().for_each(|run| assert_mentions(&run["error"], "monthly budget"));
}

/// Different triggers and automations, so that only the shared bound is in common.
fn three_may_be_open(servers: &[&TestApp], service: impl Fn() -> String) {
    let (app, recorder) = (servers[0], servers[0].recorder());
    recorder.script(vec![Answer::held(); 40]);
    let template = app.template(json!({ "steps": [recorder.step("work")] }));
    let triggers = [(); 4].map(|()| app.trigger(&service(), json!({ "templateId": template })));

    let outcomes = burst(servers, 40, |n| triggers[n as usize % 4].generic(json!({ "n": n }).to_string()));

    assert_eq!(outcomes, json!({ "202": 3, "SUPPRESSED_QUOTA": 37 }));
    recorder.release();
    assert_eq!(app.settle().len(), 3);
}

pub fn service_quota(servers: &[&TestApp]) {
    let service = servers[0].service(json!({ "maxConcurrentJobs": 3 }));
    three_may_be_open(servers, || service.clone());
}

pub fn decide_again(servers: &[&TestApp]) {
    let app = servers[0];
    let repository = app.repository();
    let automation = app.on_failure(&repository, json!({}));
    repository.fail(1, "main", "a").is(202);
    let held = repository.fail(2, "main", "b").is(202);
    app.advance(HOUR);
    let retry = format!("/api/v1/automations/events/{automation}/fires/{}/retry", text(&held["decisionId"]));

    let outcomes = burst(servers, 20, |_| app.lead().request("POST", &retry, json!({})));

    assert_eq!(outcomes, json!({ "STARTED": 1, "NOT_RETRYABLE": 19 }));
    assert_eq!((app.decisions().len(), app.settle().len()), (3, 2));
}

#[test]
fn two_hundred_failures_of_one_commit_start_one_run() {
    one_commit(&[&TestApp::start()]);
}

#[test]
fn copies_of_one_delivery_make_one_decision() {
    one_delivery(&[&TestApp::start()]);
}

#[test]
fn two_hundred_branches_against_a_cap_of_ten_start_ten() {
    cap_of_ten(&[&TestApp::start()]);
}

#[test]
fn runs_paying_at_once_stay_within_the_budget() {
    budget(&[&TestApp::start()]);
}

#[test]
fn a_quota_spans_the_triggers_of_a_service() {
    service_quota(&[&TestApp::start()]);
}

#[test]
fn the_queue_depth_spans_services() {
    let app = TestApp::start();
    app.set("limits.queueDepth", json!(3));
    three_may_be_open(&[&app], || app.service(json!({})));
}

#[test]
fn a_decision_is_taken_again_at_most_once() {
    decide_again(&[&TestApp::start()]);
}

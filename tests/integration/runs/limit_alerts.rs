//! The alerts that count dropped and waiting events.

use super::holding::{Line, outcomes, pass, started};
use super::*;
use crate::pages::tab::Tab;

/// The kind and the count of each open alert, newest first.
fn counts(app: &TestApp) -> Value {
    block_on(app.engine.watch_backlogs()).unwrap();
    open(app).iter().map(|alert| json!([alert["kind"], alert["count"]])).collect()
}

fn open(app: &TestApp) -> Vec<Value> {
    app.lead().items("/api/v1/alerts?dismissed=false")
}

fn dismiss(app: &TestApp) {
    app.lead().post(&format!("/api/v1/alerts/{}/dismiss", id(&open(app)[0])), json!({})).is(204);
}

fn emit(app: &TestApp, line: &Line, ids: std::ops::Range<u32>) {
    ids.for_each(|id| drop(line.emit(app, &id.to_string()).is(202)));
}

fn decide_again(app: &TestApp, decision: &Value) {
    let path = format!(
        "/api/v1/automations/events/{}/fires/{}/retry",
        text(&decision["automationId"]),
        id(decision)
    );
    app.lead().post(&path, json!({}));
}

#[test]
fn each_limit_that_drops_raises_one_alert_whose_message_has_the_count() {
    for (limit, kind, named) in [
        (json!({ "cooldownMinutes": 30 }), "DROPPED", "its cooldown of 30 minutes"),
        (json!({ "oneAtATime": true }), "DROPPED", "one run at a time"),
        (json!({ "maxRunsPerDay": 1 }), "DAILY_CAP", "its daily cap of 1 run"),
    ] {
        let app = TestApp::start();
        let recorder = app.recorder();
        let destination = json!({ "kind": "webhook", "target": recorder.url });
        app.lead().put(&format!("/api/v1/teams/{}/alert-destination", app.cast.team), destination).is(200);
        let line = Line::new(&app, with(limit, json!({ "whenLimited": "drop" })));

        emit(&app, &line, 0..10);

        assert_eq!(counts(&app), json!([[kind, 9]]));
        pass(&app, 6);
        let message = &recorder.await_calls(1)[0].body["text"];
        ["dropped 9 events", named].iter().for_each(|part| assert_mentions(message, part));
        assert_eq!(app.database.rows("outbox"), 1);
    }
}

#[test]
fn the_alert_leads_to_the_fix_and_ends_when_every_event_is_taken_again() {
    for limit in [json!({ "cooldownMinutes": 30 }), json!({ "maxRunsPerDay": 1 })] {
        let app = TestApp::start();
        let line = Line::new(&app, with(limit, json!({ "whenLimited": "drop" })));
        emit(&app, &line, 0..4);
        let (tab, alert) = (Tab::of(&app, "lead@example.com"), open(&app).remove(0));
        let links = tab.open(text(&alert["path"])).attributes(".limit-notice a", "href");
        assert!(links[0].ends_with("/edit#limits") && links[1].ends_with("/replay?was=LIMITED"), "{links:?}");
        tab.open(&links[1]);

        // One that is dropped once more is still one.
        decide_again(&app, &app.decisions()[0]);
        assert_eq!(counts(&app), json!([[alert["kind"], 3]]));
        app.change_automation(&line.automation, json!({ "cooldownMinutes": 0, "maxRunsPerDay": 10 }));
        decide_again(&app, &app.decisions()[0]);
        assert_eq!(counts(&app), json!([[alert["kind"], 2]]));
        let left = app.decisions().into_iter().filter(|decision| decision["canRetry"] == true);
        left.for_each(|decision| decide_again(&app, &decision));

        assert_eq!((counts(&app), app.runs().len()), (json!([]), 4));
    }
}

#[test]
fn a_spent_budget_counts_what_it_drops() {
    let app = TestApp::start();
    let paid = app.script("true", json!({ "maxCostUsd": 1 }));
    let automation = app.doing(json!([paid]), json!({ "monthlyBudgetUsd": 1 }));
    app.finished(&app.start_run(&automation, json!({})));

    (0..3).for_each(|_| assert_eq!(ask_for_run(&app, &automation).outcome(), "SUPPRESSED_BUDGET"));
    assert_eq!(counts(&app), json!([["BUDGET", 3]]));

    dismiss(&app);
    ask_for_run(&app, &automation).is(200);
    assert_eq!(counts(&app), json!([["DROPPED", 1]]));
}

#[test]
fn raising_the_budget_that_binds_clears_its_alert_and_leaves_what_was_dropped_to_replay() {
    let app = TestApp::start();
    let paid = app.script("true", json!({ "maxCostUsd": 2 }));
    let automation = app.doing(json!([paid]), json!({ "monthlyBudgetUsd": 2 }));
    let path = format!("/api/v1/organizations/{}", app.cast.organization);
    let organization = |dollars| app.admin().patch(&path, json!({ "monthlyBudgetUsd": dollars })).is(200);
    organization(json!(3));
    app.finished(&app.start_run(&automation, json!({})));
    assert_eq!(ask_for_run(&app, &automation).outcome(), "SUPPRESSED_BUDGET");
    let dropped = app.decisions().remove(0);

    organization(Value::Null);
    assert_eq!(counts(&app), json!([["BUDGET", 1]]), "the automation's own budget is still spent");
    app.change_automation(&automation, json!({ "monthlyBudgetUsd": 10 }));
    assert_eq!(counts(&app), json!([["DROPPED", 1]]));

    decide_again(&app, &dropped);
    assert_eq!(counts(&app), json!([]));
}

#[test]
fn what_loses_no_work_raises_nothing() {
    let app = TestApp::start();
    let repository = app.repository();
    app.on_failure(&repository, json!({}));
    let failures =
        [(1, "a"), (2, "b"), (3, "a")].map(|(run, commit)| repository.fail(run, "main", commit).outcome());
    assert_eq!(failures, ["STARTED", "SUPPRESSED_COOLDOWN", "SUPPRESSED_SAME_SUBJECT"]);
    let observing = json!({ "mode": "observe", "maxRunsPerDay": 1, "whenLimited": "drop" });
    emit(&app, &Line::new(&app, observing), 0..3);
    emit(&app, &Line::new(&app, json!({ "oneAtATime": true, "whenLimited": "latest" })), 0..3);
    let template = app.template(json!({ "steps": [wait(7)] }));
    let trigger =
        app.trigger(&app.service(json!({ "maxConcurrentJobs": 1 })), json!({ "templateId": template }));
    assert_eq!(["[1]", "[2]"].map(|body| trigger.generic(body).send().status), [202, 429]);

    assert_eq!(counts(&app), json!([]));
}

#[test]
fn a_line_that_is_known_to_wait_long_has_an_alert_until_it_has_drained() {
    let app = TestApp::start();
    let line = Line::new(&app, json!({ "cooldownMinutes": 2, "whenLimited": "queue" }));
    emit(&app, &line, 0..3);
    assert_eq!(counts(&app), json!([]));

    emit(&app, &line, 3..4);
    assert_eq!(counts(&app), json!([["BACKLOG", 3]]));
    assert_mentions(&open(&app)[0]["text"], "its cooldown of 2 minutes");

    for left in [json!([["BACKLOG", 2]]), json!([["BACKLOG", 1]]), json!([])] {
        pass(&app, 120);
        assert_eq!(counts(&app), left);
    }
    assert_eq!(app.database.rows("alerts"), 1);
}

#[test]
fn a_line_behind_an_unfinished_run_has_an_alert_after_five_minutes() {
    let app = TestApp::start();
    let automation = app.doing(json!([wait(3600)]), json!({ "oneAtATime": true, "whenLimited": "queue" }));
    (0..3).for_each(|_| drop(ask_for_run(&app, &automation).is(202)));
    pass(&app, 299);
    assert_eq!(counts(&app), json!([]));
    pass(&app, 2);
    assert_eq!(counts(&app), json!([["BACKLOG", 2]]));

    dismiss(&app);
    ask_for_run(&app, &automation).is(202);
    assert_eq!(counts(&app), json!([]));
}

#[test]
fn what_waits_for_the_cap_has_exactly_one_alert_on_every_day() {
    let app = TestApp::start();
    let line = Line::new(&app, json!({ "maxRunsPerDay": 1, "whenLimited": "queue" }));
    emit(&app, &line, 0..4);
    assert_eq!(counts(&app), json!([["DAILY_CAP", 3]]));

    pass(&app, 86_400);
    assert_eq!(counts(&app), json!([["DAILY_CAP", 2]]));
    dismiss(&app);
    assert_eq!(counts(&app), json!([["BACKLOG", 2]]));
    pass(&app, 86_400);
    assert_eq!(counts(&app), json!([["DAILY_CAP", 1]]));
    pass(&app, 86_400);

    assert_eq!(counts(&app), json!([]));
}

#[test]
fn the_alert_says_when_only_an_admin_can_make_room_for_a_higher_cap() {
    let app = TestApp::start();
    app.set("limits.maxRunsPerDay", json!(1));
    let line = Line::new(&app, json!({ "maxRunsPerDay": 1, "whenLimited": "queue" }));
    emit(&app, &line, 0..3);
    assert_eq!(counts(&app), json!([["DAILY_CAP", 2]]));
    assert_mentions(&open(&app)[0]["text"], "have an admin raise the setting limits.maxRunsPerDay");

    app.set("limits.maxRunsPerDay", json!(10));

    assert_eq!(counts(&app), json!([["DAILY_CAP", 2]]));
    assert_mentions(&open(&app)[0]["text"], "Raise the cap to start them sooner");
}

#[test]
fn a_held_decision_that_storage_cannot_read_is_told_of_and_stops_no_other_line() {
    let app = TestApp::start();
    let line = Line::new(&app, json!({}));
    app.admin().post("/api/v1/pause", json!({})).is(200);
    let broken = text(&line.emit(&app, "A").is(202)["decisionId"]).to_owned();
    line.emit(&app, "B").is(202);
    line.event("other", "C").send().is(202);
    let set_trace = |trace: &str| {
        app.database.execute(&format!("UPDATE decisions SET trace = '{trace}' WHERE id = '{broken}'"));
    };
    set_trace("not JSON");

    app.admin().post("/api/v1/resume", json!({})).is(204);
    pass(&app, 0);

    assert_eq!((started(&app), counts(&app)), (vec!["C".to_owned()], json!([["BACKLOG", 2]])));
    assert_mentions(&open(&app)[0]["text"], "cannot take one of them again");
    set_trace("[]");
    assert_eq!(column(&app.member().items("/api/v1/holds").into(), "heldFor"), json!(["TURN", "FAULT"]));

    pass(&app, 60);
    assert_eq!((outcomes(&app), counts(&app)), (vec!["STARTED".to_owned(); 3], json!([])));
}

#[test]
fn replaying_what_was_dropped_runs_it_and_ends_the_alert() {
    let app = TestApp::start();
    let line = Line::new(&app, json!({ "cooldownMinutes": 30, "whenLimited": "drop" }));
    emit(&app, &line, 0..4);
    app.change_automation(&line.automation, json!({ "cooldownMinutes": 0 }));
    let tab = Tab::of(&app, "lead@example.com");
    let links = tab.open(text(&open(&app)[0]["path"])).attributes(".limit-notice a", "href");

    tab.submit(&tab.open(&links[1]).form_in("main form[method=post][action*=replay]"));

    eventually("the alert to end", || open(&app).is_empty().then_some(()));
    pass(&app, 0);
    assert_eq!(started(&app), ["0", "1", "2", "3"]);
}

//! Polled filters: what is new, in which order, and on which branch.

use super::*;
use crate::support::jira_api::Paging;

#[test]
fn the_first_poll_starts_nothing_and_a_new_issue_starts_once() {
    for &edition in Edition::ALL {
        let watch = Watch::prepare(edition);
        let Watch { app, jira, .. } = &watch;
        jira.put("PAY-1", "To Do");
        let automation =
            watch.add(NEW_ISSUE, json!({ "filters": { "jql": " labels = agent\r\nORDER BY rank " } }));
        assert!(app.decisions().is_empty());

        jira.put("PAY-2", "To Do");
        app.poll_after(INTERVAL - SECOND);
        assert!(app.decisions().is_empty());
        app.poll_after(SECOND);
        jira.put("PAY-2", "Blocked");
        app.poll_after(INTERVAL);

        let run = app.only_run();
        assert_eq!(
            [&run["ticketId"], &run["inputs"]["jiraKey"], &run["workBranch"]],
            ["PAY-2", "PAY-2", "auto/PAY-2"]
        );
        let description = text(&run["inputs"]["description"]);
        assert!(description.starts_with(&format!("PAY-2 {}/browse/PAY-2\n", jira.url)));
        assert!(description.ends_with("\n«Checkout is slow\n\nPaying takes ages.»"), "{description}");
        assert_eq!(app.decisions().len(), 1);
        assert_eq!(watch.view(&automation)["filters"]["jql"], "labels = agent\nORDER BY rank");
        assert_eq!(
            jira.calls("/search")[1]["jql"],
            r#"project in ("PAY") AND (labels = agent) ORDER BY key ASC"#
        );
    }
}

#[test]
fn pages_of_100_100_and_16_give_216_issues_at_50_a_poll_even_if_they_overlap() {
    for (edition, paging) in [
        (Edition::Cloud, Paging::Sound),
        (Edition::Cloud, Paging::Overlapping),
        (Edition::DataCenter, Paging::Sound),
    ] {
        let watch = Watch::prepare(edition);
        let Watch { app, jira, .. } = &watch;
        watch.add(NEW_ISSUE, json!({ "maxRunsPerDay": 1 }));
        (1..=216).rev().for_each(|number| jira.put(&format!("PAY-{number}"), "To Do"));
        jira.site().paging = paging;
        jira.site().calls.clear();

        for (poll, decided) in [50, 100, 150, 200, 216, 216].into_iter().enumerate() {
            app.poll_after(INTERVAL);
            assert_eq!((jira.calls("/search").len(), app.decisions().len()), (3 * (poll + 1), decided));
        }

        assert_eq!(watch.decided(), Vec::from_iter((1..=216).map(|number| format!("PAY-{number}"))));
        assert_eq!(jira.calls("/issue/").len(), 216);
    }
}

#[test]
fn an_issue_of_another_project_is_dropped_even_if_jira_returns_it() {
    let watch = Watch::prepare(Edition::Cloud);
    let Watch { app, jira, .. } = &watch;
    app.set(PROJECTS, json!(["PAY", "OPS"]));
    watch.add(NEW_ISSUE, json!({}));
    jira.site().ignores_projects = true;

    ["PAY-1", "HR-1", "OPS-7", "PAYROLL-1", "PAY-x"].into_iter().for_each(|key| jira.put(key, "To Do"));
    app.poll_after(INTERVAL);

    assert_eq!(watch.decided(), ["OPS-7", "PAY-1"]);
    assert_eq!(jira.calls("/issue/").len(), 2);
}

#[test]
fn a_baseline_belongs_to_the_query_as_jira_is_asked_it() {
    let watch = Watch::prepare(Edition::Cloud);
    let Watch { app, jira, repository } = &watch;
    app.set(PROJECTS, json!(["PAY", "OPS"]));
    let automation = watch.add(NEW_ISSUE, json!({}));
    let change = |changes| app.change_automation(&automation, changes);
    let activate = |active| {
        app.admin()
            .patch(&format!("/api/v1/connections/{}", repository.id), json!({ "active": active }))
            .is(200);
    };
    let stalls_as = |code| {
        app.poll_after(INTERVAL);
        assert_eq!(watch.stall(&automation)["code"], code);
    };
    let mut numbers = 1..;
    let mut is_decided = |step: &dyn Fn()| {
        let key = format!("PAY-{}", numbers.next().unwrap());
        jira.put(&key, "To Do");
        jira.site().issue(&key).fields["labels"] = json!(["agent", "bot"]);
        step();
        app.poll_after(INTERVAL);
        assert!(watch.stall(&automation).is_null());
        watch.decided().contains(&key)
    };

    assert!(is_decided(&|| change(json!({ "filters": { "jql": "labels  = agent order by created" } }))));
    assert!(is_decided(&|| app.set(PROJECTS, json!(["OPS", "PAY"]))));
    assert!(!is_decided(&|| change(json!({ "filters": { "jql": "labels = bot" } }))));
    assert!(!is_decided(&|| app.set(PROJECTS, json!(["OPS", "PAY", "HR"]))));
    assert!(!is_decided(&|| [false, true].into_iter().for_each(|on| change(json!({ "enabled": on })))));
    assert!(!is_decided(&|| {
        let asked = jira.calls("").len();
        app.set(POLLING, json!(false));
        stalls_as("SWITCHED_OFF");
        assert_eq!(jira.calls("").len(), asked);
        app.set(POLLING, json!(true));
    }));
    assert!(!is_decided(&|| {
        app.set(PROJECTS, json!([]));
        stalls_as("NO_ALLOWED_PROJECTS");
        app.set(PROJECTS, json!(["OPS", "PAY", "HR"]));
    }));
    assert!(!is_decided(&|| {
        activate(false);
        stalls_as("REPOSITORY_INACTIVE");
        activate(true);
    }));
    assert!(is_decided(&|| app.set("workflow.jiraPollIntervalSeconds", json!(60))));
}

#[test]
fn each_status_starts_once_on_a_branch_of_its_own() {
    let watch = Watch::prepare(Edition::Cloud);
    let Watch { app, jira, .. } = &watch;
    jira.put("PAY-1", "To Do");
    watch.add(STATUS_CHANGE, json!({ "cooldownMinutes": 0 }));

    for status in ["TO DO", "Ready for Dev", "Ready for QA", "ready for dev", "To Do", &"x".repeat(101)] {
        jira.put("PAY-1", status);
        app.poll_after(INTERVAL);
    }

    let runs = app.settle();
    let branch = |status| format!("auto/PAY-1-{}", &sluicegate::domain::text::digest(status)[..8]);
    assert_eq!(column(&json!(runs), "workBranch"), json!([branch("ready for qa"), branch("ready for dev")]));
    assert_mentions(&runs[0]["inputs"]["description"], "«Status: Ready for QA\nCheckout");
    assert_eq!(app.decisions().len(), 2);
    app.steer(&id(&runs[1]), "run-again").is(200);
    assert_eq!(app.settle()[0]["workBranch"], runs[1]["workBranch"]);
}

#[test]
fn a_match_without_a_status_waits_until_it_has_one() {
    let watch = Watch::prepare(Edition::Cloud);
    let Watch { app, jira, .. } = &watch;
    watch.add(STATUS_CHANGE, json!({}));
    jira.put("PAY-1", "");
    jira.site().issue("PAY-1").fields["status"] = Value::Null;

    app.poll_after(INTERVAL);
    assert!(watch.decided().is_empty());
    jira.put("PAY-1", "Ready");
    app.poll_after(INTERVAL);
    assert_eq!(watch.decided(), ["PAY-1"]);
}

#[test]
fn the_three_statuses_of_a_run_start_nothing_on_a_ticket_that_ever_had_one() {
    let watch = Watch::prepare(Edition::Cloud);
    let Watch { app, jira, .. } = &watch;
    watch.add(STATUS_CHANGE, json!({ "cooldownMinutes": 0 }));
    let by_hand = app.start_run(&app.on_demand(RECORD_EVENT), json!({ "inputs": { "ticketId": "PAY-12" } }));
    app.poll_after(DAY * 40);

    for (key, status, outcome) in [
        ("PAY-12", "In Progress", "SUPPRESSED_OWN_OUTPUT"),
        ("PAY-12", "IN REVIEW", "SUPPRESSED_OWN_OUTPUT"),
        ("PAY-12", "Done", "SUPPRESSED_OWN_OUTPUT"),
        ("PAY-12", "Reopened", "STARTED"),
        ("PAY-1", "In Progress", "STARTED"),
    ] {
        jira.put(key, status);
        app.poll_after(INTERVAL);
        let decision = &app.decisions()[0];
        assert_eq!([&decision["facts"]["status"], &decision["outcome"]], [status, outcome]);
        assert!(!decision.to_string().contains(&by_hand));
    }
}

#[test]
fn an_open_run_holds_its_issue_against_every_jira_source_but_a_cooldown_does_not() {
    let watch = Watch::prepare(Edition::Cloud);
    let Watch { app, jira, repository } = &watch;
    let (webhook, poll) = (set_up_webhook(app), || {
        app.advance_with_runs_open(INTERVAL);
        app.polled();
    });
    watch.add(NEW_ISSUE, json!({ "templateId": lasting_template(app) }));
    on_transition(app, repository, "Ready", json!({ "whenLimited": "drop" }));
    jira.put("PAY-1", "To Do");
    poll();
    let open = id(&app.runs()[0]);
    app.waiting(&open, "TIMER");
    watch.add(STATUS_CHANGE, json!({ "whenLimited": "drop" }));

    jira.put("PAY-1", "Ready");
    poll();
    poll();
    let suppressed = app.decisions().remove(0);
    assert_eq!((&suppressed["outcome"], app.decisions().len()), (&json!("SUPPRESSED_IN_FLIGHT"), 2));
    assert_eq!(deliver(&webhook, &transition_of("PAY-1", "Ready")).outcome(), "SUPPRESSED_IN_FLIGHT");

    app.steer(&open, "cancel").is(200);
    app.settle();
    app.set(PROJECTS, json!(["OPS"]));
    retry(app, &suppressed).refuses(409, "NOT_RETRYABLE");
    app.set(PROJECTS, json!(["PAY"]));
    assert_eq!(retry(app, &suppressed).outcome(), "STARTED");
}

#[test]
fn two_filters_on_one_repository_start_an_issue_once_and_each_acts_on_its_own() {
    let watch = Watch::prepare(Edition::Cloud);
    let Watch { app, jira, .. } = &watch;
    watch.add(NEW_ISSUE, json!({}));
    let younger = watch.add(NEW_ISSUE, json!({ "filters": { "jql": "labels = bot" } }));
    for (key, labels) in [("PAY-1", json!(["agent", "bot"])), ("PAY-2", json!(["bot"]))] {
        jira.put(key, "To Do");
        jira.site().issue(key).fields["labels"] = labels;
    }

    app.poll_after(INTERVAL);

    assert_eq!(watch.decided(), ["PAY-1", "PAY-2"]);
    assert_eq!(app.decisions()[0]["automationId"], younger);
}

#[test]
fn a_crash_between_deciding_and_marking_starts_nothing_twice() {
    let mut watch = Watch::prepare(Edition::Cloud);
    watch.add(NEW_ISSUE, json!({ "cooldownMinutes": 0 }));
    watch.jira.put("PAY-1", "To Do");

    // The write fails after the decision, where the mark is made: the decision goes with it.
    watch
        .app
        .database
        .execute("ALTER TABLE seen RENAME TO kept; CREATE VIEW seen AS SELECT DISTINCT * FROM kept");
    watch.app.poll_after(INTERVAL);
    watch.app.database.execute("DROP VIEW seen; ALTER TABLE kept RENAME TO seen");
    assert_eq!((watch.jira.calls("/issue/PAY-1").len(), watch.app.runs().len()), (1, 0));
    watch.app.restart();
    watch.app.poll_after(INTERVAL);
    assert_eq!(watch.app.runs().len(), 1);

    // And were a decision ever stored without its mark, the ledger would know it.
    watch.app.database.execute("DELETE FROM seen");
    watch.app.restart();
    watch.app.poll_after(INTERVAL);
    assert_eq!(watch.app.last_delivery()["result"], "DUPLICATE");
    assert_eq!((watch.app.runs().len(), watch.app.decisions().len()), (1, 1));
}

#[test]
fn issues_that_turn_up_while_failures_have_it_switched_off_are_held_and_then_run() {
    use crate::runs::switched_off::{await_holding, fragile, switch_on};
    let watch = Watch::prepare(Edition::Cloud);
    let Watch { app, jira, .. } = &watch;
    let (recorder, members) = fragile(app);
    let automation = watch.add(NEW_ISSUE, members);
    jira.put("PAY-1", "To Do");
    app.poll_after(INTERVAL);
    await_holding(app, &automation);
    jira.put("PAY-2", "To Do");
    app.poll_after(INTERVAL);
    // This one turns up between the last poll and the switch.
    jira.put("PAY-3", "To Do");

    switch_on(app, &automation);
    app.poll_after(INTERVAL);

    recorder.await_calls(3);
    assert_eq!(watch.decided(), ["PAY-1", "PAY-2", "PAY-3"]);
}

#[test]
fn issues_wait_for_a_limit_by_default() {
    use crate::defaults::limits;
    let watch = Watch::prepare(Edition::Cloud);
    for source in [NEW_ISSUE, STATUS_CHANGE] {
        let made = watch.try_add(source, json!({})).is(201);
        assert_eq!(limits(&made), json!([30, 10, true, "queue"]), "{source}");
    }
    let made = try_on_transition(&watch.app, &watch.repository, json!({ "status": "Ready" }), json!({}));
    assert_eq!(limits(&made.is(201)), json!([0, 500, true, "queue"]));
}

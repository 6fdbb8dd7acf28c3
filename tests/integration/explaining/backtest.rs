//! Trying a change on the logged deliveries.

use super::*;

const TABLES: [&str; 7] = ["deliveries", "decisions", "runs", "marks", "holds", "alerts", "audit"];

/// Six failures on main, ten minutes apart, each of which started a run that cost $8.
fn costly_hour(app: &TestApp) -> String {
    let repository = app.repository();
    let template = app.template(json!({ "steps": [app.script("true", json!({ "maxCostUsd": 8 }))] }));
    let automation = app.on_failure(&repository, json!({ "templateId": template, "cooldownMinutes": 0 }));
    for run in 1..=6 {
        assert_eq!(repository.fail(run, "main", &run.to_string()).outcome(), "STARTED");
        app.advance(MINUTE * 10);
    }
    automation
}

#[test]
fn a_longer_cooldown_is_told_in_runs_and_dollars_and_nothing_is_written() {
    let app = TestApp::start();
    let automation = costly_hour(&app);
    let before = TABLES.map(|table| app.database.rows(table));

    let tried = backtest(&app, &automation, json!({ "cooldownMinutes": 25 }));

    assert_eq!(tried["summary"], "Would have started 2 runs instead of 6, about $32 less.");
    assert_eq!(tried["counts"], json!({ "STARTED": 2, "SUPPRESSED_COOLDOWN": 4 }));
    assert_eq!(column(&tried["items"], "differs"), json!([true, true, true, true, false, false]));
    assert_eq!(tried["items"][0]["actual"]["outcome"], "STARTED");
    assert_eq!(tried["notes"], json!([]));
    assert_eq!(TABLES.map(|table| app.database.rows(table)), before);
    assert_eq!(
        backtest(&app, &automation, json!({ "monthlyBudgetUsd": 20 }))["counts"]["SUPPRESSED_BUDGET"],
        3
    );
}

#[test]
fn a_raised_budget_is_tried_afresh_also_on_decisions_from_before_causes_were_stored() {
    let mut app = TestApp::start();
    let repository = app.repository();
    let template = app.template(json!({ "steps": [app.script("true", json!({ "maxCostUsd": 8 }))] }));
    let members =
        json!({ "name": "Fix \"CI\"", "templateId": template, "cooldownMinutes": 0, "monthlyBudgetUsd": 8 });
    let automation = app.on_failure(&repository, members);
    for (run, outcome) in [(1, "STARTED"), (2, "SUPPRESSED_BUDGET")] {
        assert_eq!(repository.fail(run, "main", &run.to_string()).outcome(), outcome);
        app.advance(MINUTE * 10);
    }
    let raised =
        |app: &TestApp| backtest(app, &automation, json!({ "monthlyBudgetUsd": 100 }))["counts"].clone();
    assert_eq!(raised(&app), json!({ "STARTED": 2 }));

    app.database.execute(
        "ALTER TABLE decisions DROP COLUMN cause; DELETE FROM __diesel_schema_migrations WHERE version = '0015';",
    );
    app.restart();

    assert_eq!(app.database.rows("decisions WHERE cause IS NULL"), 1);
    assert_eq!(raised(&app), json!({ "STARTED": 2 }));
    // The cause that is read back from an old reason has no amounts.
    assert_mentions(&app.decisions()[0]["reason"], "Fix \"CI\" has spent its budget for March 2026");
}

#[test]
fn the_guards_remember_what_started_before_the_first_delivery_tried() {
    let app = TestApp::start();
    let repository = app.repository();
    let automation = app.on_failure(&repository, json!({ "maxRunsPerDay": 2 }));
    let first = repository.failure(1, "main", "a");
    first.send().is(202);
    app.advance(MINUTE * 10);
    let path = format!("/api/v1/automations/{automation}/backtest?since={}", app.clock.now());
    first.send().is(202);
    for (run, branch, commit) in [(2, "main", "b"), (3, "other", "a"), (4, "other", "c"), (5, "third", "d")] {
        repository.fail(run, branch, commit).is(202);
    }

    let tried = app.lead().post(&path, json!({})).is(200);

    let counts = json!({ "STARTED": 1, "SUPPRESSED_SAME_SUBJECT": 1, "SUPPRESSED_COOLDOWN": 1, "SUPPRESSED_DAILY_CAP": 1 });
    assert_eq!((&tried["counts"], &tried["passedOver"]), (&counts, &json!({ "DUPLICATE": 1 })));
    assert_eq!((&tried["differing"], &tried["earlierDeliveries"]), (&json!(0), &json!(1)));
}

#[test]
fn a_run_that_never_happened_is_given_the_usual_length_and_the_page_says_so() {
    let app = TestApp::start();
    let repository = app.repository();
    let members = with(on_main(), json!({ "templateId": lasting(&app), "cooldownMinutes": 0 }));
    let automation = app.on_failure(&repository, members);
    let run = text(&repository.fail(1, "main", "a").is(202)["runId"]).to_owned();
    app.waiting(&run, "APPROVAL");
    app.advance_with_runs_open(MINUTE * 20);
    app.steer(&run, "approve").is(200);
    for (run, commit) in [(2, "b"), (3, "c"), (4, "d")] {
        app.advance(MINUTE * 15);
        repository.fail(run, "topic", commit).is(202);
    }
    let tab = Tab::of(&app, "lead@example.com");
    let form = tab.open(&format!("/admin/automations/{automation}/edit")).form_in("#editor");
    let form = form.set("when.0.branchPatterns", "main, topic");

    let live = tab.posting(&form).header("hx-request", "true").header("hx-trigger", "backtest");
    for page in [Page::of(&tab.send(&live), 200), Page::of(&tab.submit(&form.set("do", "backtest")), 200)] {
        assert_eq!(page.text(".backtest-summary"), "Would have started 3 runs instead of 1.");
        let note = page.text(".backtest-note");
        assert!(
            note.contains("Estimated: 2 runs never happened. Each is taken to last 20 minutes"),
            "{note}"
        );
        assert_eq!(page.texts(".backtest td:last-child"), ["Started", "In flight", "Started"]);
    }
    assert_eq!(app.lead().get(&format!("/api/v1/automations/events/{automation}")).is(200)["revision"], 1);
}

#[test]
fn each_event_of_a_batch_is_tried_with_its_own_payload_on_an_automation_not_yet_saved() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "itemsPointer": "/events", "idPointer": "/id" }));
    let events = [5, 50, 500].map(|total| json!({ "type": "order", "id": total, "total": total }));
    endpoint.emit(json!({ "events": events })).is(202);
    let draft = |team: &str| {
        let filters =
            json!({ "endpointId": endpoint.id, "match": [{ "pointer": "/total", "op": "gt", "value": 10 }] });
        json!({
            "teamId": team, "source": "inbound.event", "filters": filters, "templateId": RECORD_EVENT,
            "cooldownMinutes": 0, "oneAtATime": false,
        })
    };

    let tried = app.lead().post("/api/v1/automations/backtest", draft(&app.cast.team)).is(200);

    assert_eq!(
        (&tried["counts"], &tried["passedOver"]),
        (&json!({ "STARTED": 2 }), &json!({ "FILTERED": 1 }))
    );
    assert_mentions(&tried["notes"][0], "no finished run to go by");
    let anothers = app.outsider().post("/api/v1/automations/backtest", draft(&app.cast.other_team)).is(200);
    assert_eq!((&anothers["deliveries"], &anothers["items"]), (&json!(0), &json!([])));
}

#[test]
fn a_log_of_many_batches_is_tried_whole_and_only_some_of_it_listed() {
    let app = TestApp::start();
    let repository = app.repository();
    let automation = app.on_failure(&repository, on_main());
    for runs in (0..450_u64).collect::<Vec<_>>().chunks(50) {
        send_together(
            runs.iter().map(|run| repository.failure(*run, &format!("topic-{run}"), &format!("{run:03}a"))),
        );
    }

    let tried =
        backtest(&app, &automation, json!({ "filters": { "branchPatterns": ["**"] }, "maxRunsPerDay": 300 }));

    assert_eq!(tried["counts"], json!({ "STARTED": 300, "SUPPRESSED_DAILY_CAP": 150 }));
    assert_eq!((&tried["differing"], tried["items"].as_array().unwrap().len()), (&json!(450), 100));
}

#[test]
fn schedules_and_calls_are_tried_like_any_other_source() {
    let app = TestApp::start();
    let members =
        json!({ "teamId": app.cast.team, "source": "schedule.fire", "filters": { "cron": "0 * * * *" } });
    let automation = app.automation(members);
    (0..3).for_each(|_| app.poll_after(HOUR));
    app.settle();
    app.start_run(&automation, json!({}));

    assert_eq!(
        backtest(&app, &automation, json!({}))["summary"],
        "Would have started 4 runs, just as it did."
    );
    assert_eq!(
        backtest(&app, &automation, json!({ "maxRunsPerDay": 1 }))["counts"]["SUPPRESSED_DAILY_CAP"],
        3
    );
}

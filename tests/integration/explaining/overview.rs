//! What needs a person, the week's decisions, and sources that go quiet.

use super::*;

fn listen(app: &TestApp, after: std::time::Duration) -> Vec<String> {
    app.advance(after);
    block_on(app.engine.listen_for_silence()).unwrap();
    app.open_alerts()
}

#[test]
fn a_silence_is_told_once_and_ends_with_the_next_delivery() {
    let app = TestApp::start();
    let repository = app.repository();
    app.try_on_failure(&repository, json!({ "expectEveryMinutes": 0 })).refuses(400, "INVALID_REQUEST");
    let automation = app.on_failure(&repository, with(on_main(), json!({ "expectEveryMinutes": 60 })));
    let none = Vec::<String>::new();

    assert_eq!(listen(&app, MINUTE * 59), none);
    repository.fail(1, "topic", "a").is(202);
    assert_eq!(listen(&app, MINUTE * 59), none);
    app.start_run(&automation, json!({}));
    assert_eq!([listen(&app, MINUTE * 2), listen(&app, DAY)], [["SILENCE"]; 2]);
    repository.fail(2, "topic", "b").is(202);
    assert_eq!(listen(&app, MINUTE), none);
    assert_eq!(listen(&app, HOUR), ["SILENCE"]);
    app.change_automation(&automation, json!({ "enabled": false }));
    assert_eq!((listen(&app, DAY), app.database.rows("alerts")), (none, 2));
}

#[test]
fn the_overview_lists_what_needs_a_person_and_counts_the_week_for_its_reader() {
    let app = TestApp::start();
    let repository = app.repository();
    app.on_failure(&repository, json!({ "name": "Triage", "expectEveryMinutes": 60 }));
    for (run, commit) in [(1, "a"), (2, "b"), (3, "c"), (4, "a")] {
        repository.fail(run, "main", commit).is(202);
    }
    app.advance(DAY);
    let failing = app.doing(json!([app.script("false", json!({}))]), json!({ "disableAfterFailures": 1 }));
    app.finished(&app.start_run(&failing, json!({})));
    app.waiting(&app.start_run(&app.on_demand(&lasting(&app)), json!({})), "APPROVAL");

    let seen = |caller: Caller<'_>| caller.get("/api/v1/overview").is(200);
    let overview = seen(app.member());
    assert_eq!(
        column(&overview["needs"], "kind"),
        json!(["RUN_FAILED", "APPROVAL", "SWITCHED_OFF", "SILENT"])
    );
    assert_eq!(column(&overview["suppressions"], "count"), json!([2, 1]));
    assert_eq!(overview["suppressions"][0]["automationName"], "Triage");
    let counts = |index: usize| overview["decisions"][index]["counts"].clone();
    assert_eq!((&counts(22)["SUPPRESSED_COOLDOWN"], counts(26)), (&json!(2), json!({ "STARTED": 2 })));
    assert_eq!(column(&seen(app.partner())["needs"], "kind"), json!(["SILENT"]));
    assert_eq!(
        (&seen(app.outsider())["needs"], &seen(app.outsider())["suppressions"]),
        (&json!([]), &json!([]))
    );

    let tab = Tab::of(&app, "member@example.com");
    let page = tab.open("/overview");
    assert_eq!(
        (page.text("#started .stat-value"), page.texts("#needs tr").len()),
        ("3 of 6 decided".to_owned(), 4)
    );
    assert_eq!(tab.open(&page.attributes("#reasons a", "href")[0]).texts("#list tbody tr").len(), 2);
    let charts = tab.open("/admin/automations").attributes(".activity > svg", "aria-label");
    assert_eq!(charts.last().unwrap(), "1 run in 7 days, of 4 decided");
}

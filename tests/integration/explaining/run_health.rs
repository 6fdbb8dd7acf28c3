//! How runs ended, on an automation and on the overview, and the list of runs by time.

use std::time::Duration;

use super::*;

fn health(caller: Caller<'_>, automation: &str) -> Value {
    caller.get(&format!("/api/v1/automations/events/{automation}")).is(200)["runHealth"].clone()
}

fn overall(caller: Caller<'_>) -> Value {
    caller.get("/api/v1/overview").is(200)["runHealth"].clone()
}

/// The counts, the failure rate, and the median and the slowest in seconds.
fn figures(health: &Value) -> Value {
    let seconds = |member: &str| health[member].as_i64().map(|millis| millis / 1000);
    json!([health["counts"], health["failureRate"], seconds("medianMillis"), seconds("slowestMillis")])
}

/// A template whose runs wait for an approval and then call the recorder, so that a test chooses how long each takes.
fn asking(app: &TestApp, recorder: &Recorder) -> String {
    app.template(json!({ "steps": [{ "id": "ask", "kind": "approval" }, recorder.step("ship")] }))
}

fn end_after(app: &TestApp, run: &str, span: Duration, verb: &str) {
    app.waiting(run, "APPROVAL");
    app.advance_with_runs_open(span);
    app.steer(run, verb).is(200);
    app.finished(run);
}

#[test]
fn it_counts_endings_and_durations_and_a_resumed_run_only_as_it_last_ended() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let automation = app.on_demand(&asking(&app, &recorder));
    let agree = |expected: Value| {
        for _ in ["as noted", "once folded"] {
            let listed = app.member().items("/api/v1/automations").remove(0)["runHealth"].clone();
            for found in
                [health(app.member(), &automation), listed, overall(app.member()), overall(app.admin())]
            {
                assert_eq!(figures(&found), expected);
            }
            block_on(app.engine.fold_tallies()).unwrap();
        }
    };
    agree(json!([{}, null, null, null]));

    recorder.script([200, 200, 200, 422].map(Answer::status));
    let runs = [(10, "approve"), (20, "approve"), (40, "approve"), (900, "cancel"), (300, "approve")].map(
        |(seconds, verb)| {
            let run = app.start_run(&automation, json!({}));
            end_after(&app, &run, SECOND * seconds, verb);
            run
        },
    );
    agree(json!([{ "SUCCESS": 3, "FAILED": 1, "CANCELLED": 1 }, 0.25, 30, 300]));

    app.advance(MINUTE);
    app.steer(&runs[4], "resume").is(200);
    app.finished(&runs[4]);
    agree(json!([{ "SUCCESS": 4, "CANCELLED": 1 }, 0.0, 30, 300]));

    app.advance(DAY * 7);
    agree(json!([{}, null, null, null]));
    app.advance(DAY * 2);
    block_on(app.engine.sweep()).unwrap();
    assert_eq!(app.database.rows("run_tallies"), 0);
}

#[test]
fn each_reader_counts_the_runs_that_they_can_list() {
    let app = TestApp::start();
    let repository = app.repository();
    let shared = app.on_failure(&repository, json!({}));
    app.finished(text(&repository.fail(1, "main", "a").is(202)["runId"]));
    app.start_run(&shared, json!({}));
    app.start_run(&app.on_demand(RECORD_EVENT), json!({}));
    app.settle();
    let readers = || [app.admin(), app.member(), app.partner(), app.outsider()];

    for _ in ["as noted", "once folded"] {
        let listed = readers().map(|reader| reader.items("/api/v1/runs").len() as u64);
        let counted = readers().map(|reader| overall(reader)["counts"]["SUCCESS"].as_u64().unwrap_or(0));
        assert_eq!((listed, counted), ([3, 3, 2, 0], [3, 3, 2, 0]));
        assert_eq!(health(app.partner(), &shared)["counts"], json!({ "SUCCESS": 2 }));
        block_on(app.engine.fold_tallies()).unwrap();
    }
}

#[test]
fn the_upgrade_counts_earlier_runs_as_the_server_would_have() {
    let app = TestApp::start();
    let (recorder, repository) = (app.recorder(), app.repository());
    let automation =
        app.on_failure(&repository, json!({ "templateId": asking(&app, &recorder), "cooldownMinutes": 0 }));
    recorder.script([200, 422, 200].map(Answer::status));
    for (number, millis) in [(1, 55), (2, 1_234), (3, 98_765)] {
        let started = repository.fail(number, "main", &number.to_string()).is(202);
        end_after(&app, text(&started["runId"]), Duration::from_millis(millis), "approve");
    }
    block_on(app.engine.fold_tallies()).unwrap();
    app.database.execute("CREATE TABLE as_counted AS SELECT * FROM run_tallies; DELETE FROM run_tallies");

    let migration = include_str!("../../../migrations/sqlite/0023_run_health_and_bulk_jobs/up.sql");
    app.database.execute(&migration[migration.find("WITH ended").unwrap()..]);

    let same = "(SELECT * FROM run_tallies INTERSECT SELECT * FROM as_counted) AS same";
    assert_eq!(["run_tallies", "as_counted", same].map(|rows| app.database.rows(rows)), [12; 3]);
    assert_eq!(health(app.lead(), &automation)["counts"], json!({ "SUCCESS": 2, "FAILED": 1 }));
}

#[test]
fn pages_mark_a_failing_automation_and_each_count_leads_to_its_runs() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let automation = app.doing(json!([recorder.step("ship")]), json!({ "name": "Ship orders" }));
    recorder.script([422, 422, 422, 503].map(Answer::status));
    app.start_run(&automation, json!({}));
    app.advance(DAY * 8);
    for _ in 0..2 {
        app.finished(&app.start_run(&automation, json!({})));
    }
    app.waiting(&app.start_run(&automation, json!({})), "RETRY");
    let (tab, own) = (Tab::of(&app, "member@example.com"), format!("/admin/automations/{automation}"));

    let list = tab.open("/admin/automations");
    assert_eq!(list.text(".automation-name .badge"), "Failing");
    assert_eq!(list.texts(".run-counts a"), ["2 failed", "1 retrying"]);
    for (page, links) in
        [(list, ".run-counts a"), (tab.open(&own), "#run-health a"), (tab.open("/overview"), "#run-health a")]
    {
        let found = |link: &String| tab.open(link).texts("#list tbody tr").len();
        assert_eq!(Vec::from_iter(page.attributes(links, "href").iter().map(found)), [2, 1]);
    }
    assert_eq!(tab.open(&own).texts("#run-health .tone-bad.toned"), ["100%"]);
}

#[test]
fn the_overview_lists_an_open_alert_once_with_its_count_until_it_is_dismissed() {
    let app = TestApp::start();
    let recorder = app.recorder();
    recorder.script([422, 422].map(Answer::status));
    let automation = app.doing(json!([recorder.step("ship")]), json!({ "name": "Ship orders" }));
    for _ in 0..2 {
        app.finished(&app.start_run(&automation, json!({})));
    }
    let alert = app.lead().items("/api/v1/alerts").remove(0);
    app.waiting(&app.start_run(&app.on_demand(&lasting(&app)), json!({})), "APPROVAL");
    let needs = |caller: Caller<'_>| caller.get("/api/v1/overview").is(200)["needs"].clone();

    let listed = needs(app.member());
    assert_eq!(
        (column(&listed, "kind"), column(&listed, "count")),
        (json!(["RUN_FAILED", "APPROVAL"]), json!([2, null]))
    );
    assert_eq!((text(&listed[0]["name"]), &listed[0]["path"]), ("Ship orders", &alert["path"]));
    assert_eq!(needs(app.outsider()), json!([]));
    app.lead().post(&format!("/api/v1/alerts/{}/dismiss", id(&alert)), json!({})).is(204);
    assert_eq!(column(&needs(app.member()), "kind"), json!(["APPROVAL"]));
}

#[test]
fn runs_are_listed_from_since_and_before_until() {
    let app = TestApp::start();
    let automation = app.on_demand(RECORD_EVENT);
    let [first, second, third] = [(); 3].map(|()| {
        let run = app.start_run(&automation, json!({}));
        app.advance(DAY);
        run
    });
    let listed =
        |query: &str| Vec::from_iter(app.member().items(&format!("/api/v1/runs?{query}")).iter().map(id));

    assert_eq!(listed("since=2026-03-11"), [third.as_str(), second.as_str()]);
    assert_eq!(listed("until=2026-03-11&status=success"), [first]);
    assert_eq!(
        listed(&format!("automationId={automation}&since=2026-03-11T11:00:00Z&until=2026-03-12")),
        [second.as_str()]
    );
    assert_eq!(listed("since=2026-03-11T01:00:00+01:00"), listed("since=2026-03-11"));
    assert_eq!(listed("since=2026-03-12&until=2026-03-11"), [""; 0]);
    app.member().get("/api/v1/runs?since=last+week").refuses(400, "INVALID_REQUEST");
    let day = Tab::of(&app, "member@example.com").open("/runs?since=2026-03-11&until=2026-03-11");
    assert_eq!(day.attributes("#list .row-link", "id"), [second]);
}

//! Charts and lists over a record that is too large to count or search for every page.

use std::collections::BTreeMap;

use sluicegate::store::ledger::SCAN_LIMIT;

use crate::pages::tab::Tab;
use crate::support::*;

#[test]
fn the_charts_agree_with_the_ledger_as_held_decisions_are_settled() {
    let app = TestApp::start();
    let repository = app.repository();
    let automation = app.on_failure(&repository, json!({ "cooldownMinutes": 0, "oneAtATime": false }));
    let agree = |expected: Value| {
        for reader in [app.admin(), app.member(), app.partner()] {
            let mut charted = BTreeMap::<String, i64>::new();
            for bucket in reader.get("/api/v1/overview").is(200)["decisions"].as_array().unwrap() {
                for (outcome, count) in bucket["counts"].as_object().unwrap() {
                    *charted.entry(outcome.clone()).or_default() += count.as_i64().unwrap();
                }
            }
            assert_eq!(json!(charted), expected);
        }
    };
    let hold = |runs: [u64; 2]| {
        app.admin().post("/api/v1/pause", json!({})).is(200);
        runs.map(|run| repository.fail(run, &format!("branch-{run}"), &format!("commit-{run}")).is(202))
    };

    let [first, _] = hold([1, 2]);
    agree(json!({ "HELD": 2 }));
    app.lead().post(&format!("/api/v1/decisions/{}/discard", text(&first["decisionId"])), json!({})).is(200);
    app.admin().post("/api/v1/resume", json!({})).is(204);
    eventually("the other to start", || app.runs().pop());
    agree(json!({ "STARTED": 1, "DISCARDED": 1 }));

    hold([3, 4]);
    app.admin()
        .patch(&format!("/api/v1/automations/events/{automation}"), json!({ "enabled": false }))
        .is(200);
    agree(json!({ "STARTED": 1, "DISCARDED": 3 }));
    block_on(app.engine.fold_tallies()).unwrap();
    assert_eq!(app.database.rows("tally_changes"), 0);
    agree(json!({ "STARTED": 1, "DISCARDED": 3 }));
}

#[test]
fn a_page_says_when_it_has_searched_only_the_newest_and_the_api_searches_all() {
    let app = TestApp::start();
    let repository = app.repository();
    app.on_failure(&repository, json!({}));
    let old = repository.fail(1, "needle", "a").is(202);
    // `dec_f` sorts after any id of this century.
    app.database.execute(&format!(
        "WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < {SCAN_LIMIT})
         INSERT INTO decisions (id, automation_id, automation_name, revision, source, owner_key, team_id, outcome, reason,
             summary, created_at, facts, trace)
         SELECT 'dec_f' || (100000 + n), automation_id, automation_name, revision, source, owner_key, team_id,
             'SUPPRESSED_COOLDOWN', 'hay', 'hay', created_at, '{{}}', '[]' FROM decisions, numbers"
    ));

    for reader in [app.admin(), app.member()] {
        assert_eq!(
            column(&json!(reader.items("/api/v1/decisions?q=needle")), "id"),
            json!([old["decisionId"]])
        );
    }
    let tab = Tab::of(&app, "member@example.com");
    let first = tab.open("/admin/decisions?q=needle");
    assert!(first.text("#list").contains("No match among the newest"));
    assert_eq!(first.text("#older"), "Search older entries");
    assert_eq!(tab.open(&first.attributes("#older", "href")[0]).texts("#list tbody tr").len(), 1);
    assert_eq!(tab.open("/search?q=needle").texts("#unfinished a"), ["Search older decisions"]);

    let by_run = tab.open(&format!("/admin/decisions?q={}", text(&old["runId"])));
    assert_eq!(by_run.attributes("#list .row-link", "id"), [text(&old["decisionId"])]);
    assert_eq!(tab.open("/admin/decisions").text("#older"), "Older");

    let rare = "/admin/decisions?outcome=STARTED";
    assert_eq!(tab.open(rare).attributes("#list .row-link", "id"), [text(&old["decisionId"])]);
    assert!(Tab::of(&app, "outsider@example.com").open(rare).texts("#list .row-link").is_empty());
}

//! The first release had no backups, so its rows are kept as SQL.

use std::sync::Arc;

use regex::Regex;
use sluicegate::domain::time::{Clock, Timestamp};

use super::*;

/// Just after its last row.
const STOPPED_AT: Timestamp = Timestamp::from_seconds(1_798_287_320);

fn first_release() -> TestApp {
    first_release_after("")
}

/// `changes` are made to its rows before the upgrade.
fn first_release_after(changes: &str) -> TestApp {
    let database = Arc::new(Database::create());
    let rows = include_str!("0001_initial.sql");
    let (schema, rows) = match database.url() {
        None => (include_str!("../../../migrations/sqlite/0001_initial/up.sql"), rows.into()),
        Some(_) => (
            include_str!("../../../migrations/postgres/0001_initial/up.sql"),
            Regex::new("X'([0-9a-f]+)'").unwrap().replace_all(rows, r"'\x$1'"),
        ),
    };
    database.execute(&format!(
        "{schema} {rows} {changes}
         CREATE TABLE __diesel_schema_migrations (
             version VARCHAR(50) PRIMARY KEY NOT NULL, run_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP);
         INSERT INTO __diesel_schema_migrations (version) VALUES ('0001');"
    ));
    give_key(&database, MASTER_KEY);
    TestApp::serve(database, Clock::stopped(STOPPED_AT), None)
}

#[test]
fn everything_of_the_first_release_can_be_read() {
    let app = first_release();

    let listed = open_every_page(&app, "first@example.com");

    let expected = json!({
        "connections": 1, "automations": 5, "workflow-templates": 9, "endpoints": 5, "commands": 1,
        "deliveries": 4, "decisions": 4, "runs": 2,
    });
    assert_eq!(json!(listed), expected);
    let audit = app.admin().items("/api/v1/audit?limit=500");
    assert_eq!(audit.len(), 21);
    assert_eq!(audit[10]["summary"], "created the automation “Failures” for example/shop");
}

#[test]
fn what_the_first_release_left_open_goes_on_and_its_guards_remember() {
    let app = first_release();
    let repository = stored_repository(&app);

    assert_eq!(repository.fail(1, "main", "a").outcome(), "duplicate");
    assert_eq!(repository.fail(5, "other", "a").outcome(), "SUPPRESSED_SAME_SUBJECT");

    let waiting = id(&app.runs()[1]);
    app.steer(&waiting, "approve").is(200);
    assert_eq!(app.finished(&waiting)["steps"][2]["output"]["text"], "main said [secret]");

    release_what_is_held(&app);
}

const ASKING_RUN: &str = "run_0663886480afb17fcacae4";
/// Lets the approval of the one open run lapse.
const LAPSE: &str = "DELETE FROM open_runs;
    UPDATE run_steps SET status = 'FAILED', error = 'Nobody decided' WHERE step_id = 'ask';
    UPDATE runs SET status = 'TIMED_OUT', error = 'Step ask failed: Nobody decided.', finished_at = started_at,
        waiting_for = NULL, waiting_until = NULL WHERE status = 'WAITING';";

#[test]
fn a_run_that_failed_before_the_upgrade_raises_no_alert_and_can_be_resumed() {
    let app = first_release_after(LAPSE);
    assert!(!app.open_alerts().contains(&"RUN_FAILED".to_owned()));

    app.steer(ASKING_RUN, "resume").is(200);

    app.waiting(ASKING_RUN, "APPROVAL");
    app.steer(ASKING_RUN, "approve").is(200);
    assert_eq!(column(&app.finished(ASKING_RUN)["steps"], "attempts"), json!([1, 2, 1]));
}

#[test]
fn a_run_that_was_run_again_before_the_upgrade_is_linked_and_cannot_be_resumed() {
    let detail = r#"{"before":{},"after":{"decisionId":"dec_06638864817c2c6ce33e44","outcome":"STARTED"}}"#;
    let app = first_release_after(&format!(
        "{LAPSE} INSERT INTO audit VALUES ('aud_1', 'first@example.com', 'run again', 'Run', '{ASKING_RUN}', '', '{detail}', 1);"
    ));

    let earlier = app.run(ASKING_RUN);

    assert_eq!(earlier["resumeObstacle"], "RUN_AGAIN");
    assert_eq!(app.run(text(&earlier["runAgainAs"]))["runAgainOf"], ASKING_RUN);
}

/// A decision about the second CI failure, made at the time that its id says.
fn decided_again(id: &str, outcome: &str, key: &str, retried_at: &str) -> String {
    format!(
        "INSERT INTO decisions SELECT '{id}', automation_id, automation_name, revision, source, owner_key, team_id,
            connection_id, delivery_id, {key}, subject_key, scope_key, '{outcome}', code, reason, summary, run_id,
            {retried_at}, created_at, facts, trace, chain, payload FROM decisions WHERE id = '{COOLED}';"
    )
}

const COOLED: &str = "dec_06638864813b19df554748";

#[test]
fn what_was_decided_again_before_the_upgrade_is_linked_and_its_delivery_follows() {
    let (second, third) = ("dec_06638864900000aaaaaaaa", "dec_06638864a00000bbbbbbbb");
    let key = "github.com/example/shop|github.workflow_run.failed|2-1";
    let changes = [
        format!(
            "UPDATE decisions SET dedupe_key = '{key}~{COOLED}', retried_at = {} WHERE id = '{COOLED}';",
            0x6_6388_6490_0000_i64
        ),
        decided_again(
            second,
            "SUPPRESSED_COOLDOWN",
            &format!("'{key}~{second}'"),
            &0x6_6388_64a0_0000_i64.to_string(),
        ),
        decided_again(third, "STARTED", &format!("'{key}~{third}'"), "NULL"),
    ];
    let app = first_release_after(&changes.concat());
    let (middle, path) = (app.decision(&json!(second)), "/api/v1/deliveries/dlv_0663886480f6e0b951ffc3");

    assert_eq!(json!([middle["retryOf"], middle["retriedAs"]]), json!([COOLED, third]));
    assert_eq!(app.admin().get(path).is(200)["outcome"], "STARTED");
}

#[test]
fn a_reason_from_before_the_upgrade_links_its_run_and_marks_its_times() {
    let app = first_release();
    let run = id(&app.runs()[1]);
    assert_mentions(&app.decision(&json!(COOLED))["reason"], &format!("Run {run} started"));

    let page = Tab::of(&app, "first@example.com").open(&format!("/admin/decisions/{COOLED}"));

    assert!(page.texts(&format!("a[href='/runs/{run}']")).contains(&"A run".to_owned()));
    assert_eq!(page.texts("time[data-clock]").len(), 2);
}

#[test]
fn the_upgrade_marks_the_uncontained_commands_that_are_coding_agents() {
    let copy = |name: &str, reach: &str| {
        format!(
            r#"INSERT INTO commands SELECT 'cmd_{name}', '{name}', REPLACE(REPLACE(registration, 'true', 'false'),
                '"{reach}":false', '"{reach}":true'), '{{}}', team_ids, created_at FROM commands WHERE name = 'say';"#
        )
    };
    let app = first_release_after(&format!(
        r#"{} {} {} INSERT INTO settings VALUES ('agent.command', '', '"SAY"');
        INSERT INTO settings SELECT 'agent.command', id, '"online"' FROM teams;
        INSERT INTO settings SELECT 'agent.command', id, '"offline"' FROM organizations;"#,
        copy("online", "network"),
        copy("offline", "repeatable"),
        copy("deploy", "network"),
    ));

    let commands = app.admin().items("/api/v1/commands");

    let marks = Value::from_iter(
        commands.iter().map(|command| (text(&command["name"]), command["trustedAgent"].clone())),
    );
    assert_eq!(marks, json!({ "say": true, "online": true, "offline": false, "deploy": false }));
    assert!(
        commands.iter().all(|command| command["maxCostUsd"] == 0.25 && command["limits"]["memoryMb"] == 4096)
    );
}

#[test]
fn the_pull_requests_that_earlier_runs_opened_are_followed() {
    let step = |position: u32, summary: &str, number: u32| {
        let url = format!("https://github.com/example/shop/pull/{number}");
        let output = json!({ "published": true, "summary": summary, "pullRequest": number, "url": url });
        format!(
            "INSERT INTO run_steps VALUES ('{ASKING_RUN}', {position}, 'p{position}', 'git.publish', 'SUCCESS', 1, NULL, NULL, NULL, 1, 2, '{{}}', '{output}');"
        )
    };
    let steps = [
        step(7, "Draft pull request #5 changes 1 file.", 5),
        step(8, "Draft pull request #5 changes 2 files.", 5),
        step(9, "Pushed 0123456 to pull request #6, changing 1 file.", 6),
    ];
    let app = first_release_after(&format!("{LAPSE} {}", steps.concat()));

    let pulls = app.run(ASKING_RUN)["pullRequests"].clone();

    assert_eq!((column(&pulls, "number"), column(&pulls, "status")), (json!([5]), json!(["UNKNOWN"])));
    eventually("its host to be looked for", || {
        app.run(ASKING_RUN)["pullRequests"][0]["error"].as_str().map(drop)
    });
}

#[test]
fn a_stored_budget_of_ten_writes_is_the_default_unless_someone_chose_it() {
    let (untouched, chosen) = ("aut_066388647f2441f7b90ed3", "aut_066388647fc4b2247ecbc1");
    let app = first_release_after(&format!(
        r#"INSERT INTO audit VALUES ('aud_066388648fffffffffffff', 'first@example.com', 'update', 'Automation',
            '{chosen}', 'Generic', '{{"before":{{"runBudget":{{"externalWrites":30,"documentWrites":true}}}},"after":{{"runBudget":{{"externalWrites":10,"documentWrites":true}}}}}}',
            1798287313000000);"#
    ));

    let writes = |id: &str| {
        app.admin().get(&format!("/api/v1/automations/events/{id}")).is(200)["runBudget"]["externalWrites"]
            .clone()
    };

    assert_eq!([writes(untouched), writes(chosen)], [Value::Null, json!(10)]);
}

//! What comes back from outside, or was sent for one reader only, is kept from everyone else.

use std::fs;

use sluicegate::domain::payload::Payload;
use sluicegate::store::tables::Cell;

use crate::backups::everything_in;
use crate::files::{Shell, assert_says};
use crate::runs::note;
use crate::support::*;

const SECRET: &str = "k9/Zr+4=";

/// Every cell of the database as text, with bodies unpacked.
pub fn stored(database: &Database) -> String {
    let readable = |cell: Cell| match cell {
        Cell::Text(text) => text,
        Cell::Bytes(bytes) => Payload::unpack(&bytes).map(|body| body.json().to_string()).unwrap_or_default(),
        _ => String::new(),
    };
    everything_in(database).into_values().flat_map(|(_, rows)| rows).flatten().map(readable).collect()
}

#[test]
fn an_answer_that_respells_a_team_secret_is_masked_in_this_step_and_in_later_ones() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let secret = json!({ "name": "TOKEN", "origin": recorder.url, "value": SECRET });
    app.lead().post(&format!("/api/v1/teams/{}/secrets", app.cast.team), secret).is(201);
    let echo = r#"{"k9\/Zr+4=": ["k9/Zr\u002B4=", "{\"a\":\"k9\\/Zr+4=\"}", "azkvWnIrND0=", "a\/b"]}"#;
    recorder.script([Answer::status(200).body(echo), Answer::status(400).body(r"bad key k9\/Zr%2b4=")]);
    let send = with(recorder.step("send"), json!({ "body": "{{secrets.TOKEN}}" }));

    let run = app.run_steps(json!([send, recorder.step("read")]), json!({}));

    let masked = json!({ "[secret]": ["[secret]", r#"{"a":"[secret]"}"#, "[secret]", "a/b"] });
    assert_eq!(run["steps"][0]["output"]["body"], masked);
    assert_eq!(run["steps"][1]["output"]["body"], "bad key [secret]");
}

#[test]
fn a_team_secret_that_is_json_is_masked_whole_and_in_parts() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let value = r#"{"id":7,"private_key":"hidden-1"}"#;
    let secret = json!({ "name": "ACCOUNT", "origin": recorder.url, "value": value });
    app.lead().post(&format!("/api/v1/teams/{}/secrets", app.cast.team), secret).is(201);
    let echoes = [format!(r#"{{"sent":{value}}}"#), r#"{"private_key": "hidden-1", "id": 7}"#.to_owned()];
    recorder.script(echoes.map(|echo| Answer::status(200).body(&echo)));
    let send = with(recorder.step("send"), json!({ "body": "{{secrets.ACCOUNT}}" }));

    let run = app.run_steps(json!([send, recorder.step("read")]), json!({}));

    assert_eq!(run["steps"][0]["output"]["body"], r#"{"sent":[secret]}"#);
    assert_eq!(run["steps"][1]["output"]["body"], json!({ "private_key": "[secret]", "id": 7 }));
}

#[test]
fn a_command_that_respells_its_secret_is_masked_in_its_log_and_its_output() {
    let app = TestApp::start();
    let script = r#"printf 'k9/\033[1mZr+4=\n'; printf %s "$KEY" | base64; printf '%s\n' '{"summary":"k9\/Zr\u002B4="}'"#;

    let run = app.run_steps(json!([app.script(script, json!({ "secrets": { "KEY": SECRET } }))]), json!({}));

    assert_eq!(app.run_log(&id(&run)), "[secret]\n[secret]\n{\"summary\":\"[secret]\"}\n");
    assert_eq!(run["steps"][0]["output"]["summary"], "[secret]");
}

/// An automation on an endpoint that keeps no bodies.
fn bodiless(app: &TestApp, steps: Value, limits: Value) -> (Endpoint, String) {
    let endpoint = app.event_endpoint(json!({ "keepBodies": false, "idPointer": "/id" }));
    let base = json!({ "templateId": app.template(json!({ "steps": steps })), "cooldownMinutes": 0, "oneAtATime": false });
    let automation = app.on_event(&endpoint, json!({}), with(base, limits));
    (endpoint, automation)
}

fn card(number: u32) -> Value {
    json!({ "type": "paid", "id": number, "card": format!("card-{number}") })
}

fn payloads(app: &TestApp) -> i64 {
    app.database.rows("decisions WHERE payload IS NOT NULL")
}

#[test]
fn a_held_body_goes_however_the_hold_ends() {
    let app = TestApp::start();
    let limits = json!({ "debounceSeconds": 30, "maxRunsPerDay": 1, "whenLimited": "drop" });
    let (endpoint, automation) = bodiless(&app, json!([note("say", "Paid.")]), limits);
    let quiet = || {
        app.advance(HOUR / 60);
        eventually("the hold to end", || (app.database.rows("holds") == 0).then_some(()));
    };

    endpoint.emit(card(1)).is(202);
    endpoint.emit(card(2)).is(202);
    assert_eq!(payloads(&app), 1);
    quiet();
    endpoint.emit(card(3)).is(202);
    quiet();
    let held = endpoint.emit(card(4)).is(202);
    assert!(
        app.lead()
            .post(&format!("/api/v1/decisions/{}/discard", text(&held["decisionId"])), json!({}))
            .status
            < 300
    );
    endpoint.emit(card(5)).is(202);
    app.change_automation(&automation, json!({ "enabled": false }));
    quiet();

    let outcomes = Vec::from_iter(app.decisions().iter().rev().map(|decision| decision["outcome"].clone()));
    assert_eq!(
        json!(outcomes),
        json!(["SUPERSEDED", "STARTED", "SUPPRESSED_DAILY_CAP", "DISCARDED", "DISCARDED"])
    );
    assert!(!stored(&app.database).contains("card-"));
}

#[test]
fn a_body_that_a_run_reads_stays_until_it_succeeds_or_can_no_longer_be_run_again() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let send = with(recorder.step("send"), json!({ "body": "{{payload.card}}" }));
    let (endpoint, automation) = bodiless(&app, json!([send]), json!({}));
    recorder.script([Answer::status(400)]);
    app.lead().post("/api/v1/pause", json!({ "automationId": automation }));
    endpoint.emit(card(1)).is(202);
    app.lead().post("/api/v1/resume", json!({ "automationId": automation })).is(204);
    let failed = app.finished(&eventually("the run", || app.runs().first().map(id)));
    assert_eq!((text(&failed["status"]), payloads(&app)), ("FAILED", 1));

    let again = app.finished(text(&app.steer(&id(&failed), "run-again").json["runId"]));

    assert_eq!((text(&again["status"]), payloads(&app)), ("SUCCESS", 1));
    assert_eq!(recorder.calls()[1].body, "card-1");
    assert_mentions(
        &app.steer(&id(&again), "run-again").refuses(409, "NOT_RETRYABLE")["detail"],
        "keeps no bodies",
    );
    app.advance(DAY * 8);
    block_on(app.engine.sweep()).unwrap();
    assert_eq!(payloads(&app), 0);
}

#[test]
fn the_upgrade_removes_the_bodies_that_holds_left_behind_and_no_others() {
    let mut app = TestApp::start();
    let steps = json!([note("say", "Paid.")]);
    let (endpoint, _) = bodiless(&app, steps.clone(), json!({ "debounceSeconds": 30 }));
    let keeping = app.event_endpoint(json!({}));
    app.on_event(&keeping, json!({}), json!({ "templateId": app.template(json!({ "steps": steps })) }));
    let expired = endpoint.emit(card(1)).is(202);
    endpoint.emit(card(2)).is(202);
    endpoint.emit(card(3)).is(202);
    keeping.emit(card(4)).is(202);
    app.settle();
    app.database.execute(&format!(
        "UPDATE decisions SET payload = (SELECT payload FROM decisions WHERE outcome = 'HELD') WHERE payload IS NULL;
         DELETE FROM deliveries WHERE id = '{}';
         DROP INDEX decisions_with_transient_payloads;
         ALTER TABLE decisions DROP COLUMN payload_is_transient;
         DELETE FROM __diesel_schema_migrations WHERE version = '0013';",
        text(&expired["deliveryId"])
    ));

    app.restart();

    let kept = |outcome| {
        app.database.rows(&format!("decisions WHERE payload IS NOT NULL AND outcome = '{outcome}'"))
    };
    assert_eq!(["SUPERSEDED", "HELD", "STARTED"].map(kept), [0, 1, 1]);
    assert_eq!(app.database.rows("decisions WHERE payload_is_transient"), 3);
}

#[test]
fn a_credential_that_a_hook_passes_reaches_its_command_and_nobody_else() {
    let app = TestApp::start();
    let shell = Shell::new(&app.database);
    let directory = tempfile::tempdir().unwrap();
    let record = directory.path().join("record");
    let at = |source: &str, name: &str| json!({ "source": source, "name": name });
    let script = format!(r#"echo "$0 $1 $2 $3 $DB_PASSWORD" | tee -a {}"#, record.display());
    let hook = json!({
        "id": "push",
        "execute-command": "/bin/sh",
        "pass-arguments-to-command": [
            at("string", "-c"), at("string", &script), at("payload", "image"), at("payload", "registry_password"),
            at("url", "token"), at("payload", "login"),
        ],
        "pass-environment-to-command": [with(at("header", "x-db"), json!({ "envname": "DB_PASSWORD" }))],
    });
    shell.write("hooks.json", json!([hook]).to_string());
    assert_says(&shell.ok("import-hooks hooks.json --team others"), &["URL: /hooks/push"]);
    app.admin().post("/api/v1/pause", json!({}));
    let body = json!({ "image": "shop", "registry_password": "hidden-1", "login": { "apiKey": "hidden-3" } });
    let call = Request::new("POST", format!("{}/hooks/push?token=hidden-2", app.url));
    let call = call.header("content-type", "application/json");
    assert_eq!(call.header("x-db", "hidden-4").body(body.to_string()).send().status, 200);

    let (database, clock, cast) = (app.database.clone(), app.clock.clone(), app.cast.clone());
    drop(shell);
    drop(app);
    assert!(command(&database).arg("rotate-key").output().unwrap().status.success());
    let app = TestApp::serve(database, clock, Some(cast));
    app.admin().post("/api/v1/resume", json!({})).is(204);
    let run = app.finished(&eventually("the run", || app.runs().first().map(id)));

    let passed = fs::read_to_string(&record).unwrap();
    assert_eq!(passed, "shop hidden-1 hidden-2 {\"apiKey\":\"hidden-3\"} hidden-4\n");
    assert_eq!(
        (&run["inputs"]["value2"], &run["inputs"]["value3"]),
        (&json!("shop"), &json!("[secret /body/registry_password]"))
    );
    let everything = stored(&app.database);
    assert!(everything.contains("shop [secret] [secret]") && !everything.contains("hidden-"));
    let replayed =
        app.admin().post(&format!("/api/v1/deliveries/{}/replay", id(&app.last_delivery())), json!({}));
    assert!(replayed.status < 300, "{}", replayed.text);

    // A run from before such values were sealed has one among its inputs.
    app.database.execute(r#"UPDATE runs SET inputs = '{"value3":"hidden-1"}'"#);
    assert_eq!(app.run(&id(&run))["inputs"], json!({ "value3": "[secret /passed/body.registry_password]" }));
}

#[test]
fn a_whole_payload_that_a_hook_passes_keeps_its_credentials_however_they_are_named() {
    let app = TestApp::start();
    let shell = Shell::new(&app.database);
    let passed = json!([{ "source": "entire-payload" }]);
    let hook = json!({ "id": "all", "execute-command": "/bin/true", "pass-arguments-to-command": passed });
    shell.write("hooks.json", json!([hook]).to_string());
    shell.ok("import-hooks hooks.json --team others");
    let body = json!({
        "registryAuth": "hidden", "dbPass": "hidden", "PGPASS": "hidden", "ssh_key": "hidden", "deployKey": "hidden",
        "credentials": { "key": "hidden" }, "secrets": { "PROD": "hidden" }, "auth": { "basic": "hidden" },
        "privateKey": { "pem": "hidden" }, "api_key": { "value": "hidden" },
        "env": [{ "name": "DB_PASSWORD", "value": "hidden" }, { "name": "REGION", "value": "shown" }],
        "issueKey": "shown", "author": "shown", "secret_scanning": { "status": "shown" },
    });

    let call =
        Request::new("POST", format!("{}/hooks/all", app.url)).header("content-type", "application/json");
    assert_eq!(call.body(body.to_string()).send().status, 200);

    let run = app.finished(&eventually("the run", || app.runs().first().map(id)));
    assert_eq!(run["inputs"]["value1"].to_string().matches("shown").count(), 4, "{}", run["inputs"]);
    assert!(!stored(&app.database).contains("hidden"));
}

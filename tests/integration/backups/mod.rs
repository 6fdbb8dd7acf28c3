//! Backing up, restoring, moving to PostgreSQL and changing the master key, through the binary.

pub mod keys;
mod replicas;
mod restoring;

use std::collections::BTreeMap;
use std::process::Command;

use sluicegate::store::Store;
use sluicegate::store::tables::{Cell, Table};

use crate::support::*;

#[track_caller]
fn succeeds(command: &mut Command) -> String {
    let (status, said) = Running::spawn(command).end();
    assert!(status.success(), "{said}");
    said
}

#[track_caller]
fn fails(command: &mut Command, cause: &str) {
    let (status, said) = Running::spawn(command).end();
    assert!(status.code() == Some(1) && said.contains(cause), "{status}: {said}");
}

fn master_key(database: &Database) -> String {
    std::fs::read_to_string(database.directory().join("master.key")).unwrap()
}

pub fn give_key(to: &Database, key: &str) {
    std::fs::write(to.directory().join("master.key"), key).unwrap();
}

/// Every table by name, with its rows sorted.
pub fn everything_in(database: &Database) -> BTreeMap<String, (Table, Vec<Vec<Cell>>)> {
    let store = Store::open(database.storage().location().unwrap()).unwrap();
    let read = store.read(|conn| {
        let mut tables = BTreeMap::new();
        for table in Table::all(conn).unwrap() {
            let mut rows = Vec::new();
            let keep = |row| {
                rows.push(row);
                Ok(())
            };
            table.each_row(conn, keep).unwrap();
            rows.sort();
            tables.insert(table.name.clone(), (table, rows));
        }
        Ok(tables)
    });
    block_on(read).unwrap()
}

/// Gives the server a secret of every kind, a finished run and one that waits. Returns an endpoint whose events
/// start a run that sends a team's secret to the recorder.
pub fn furnish(server: &Gate, recorder: &Recorder) -> Endpoint {
    let of_team = |what: &str| format!("/api/v1/teams/{}/{what}", server.cast.team);
    let (admin, url) = (server.admin(), &recorder.url);
    admin.post(&of_team("secrets"), json!({ "name": "KEY", "origin": url, "value": "team-secret" })).is(201);
    admin
        .put(&of_team("alert-destination"), json!({ "kind": "webhook", "target": format!("{url}/alerts") }))
        .is(200);
    let callback =
        id(&admin.post(&of_team("callback-endpoints"), json!({ "name": "Caller", "url": url })).is(201));
    admin.post("/api/v1/git-hosts", json!({ "url": url, "kind": "gitea", "token": "host-token" })).is(201);
    server.connect("slack", json!({ "baseUrl": url, "secret": "slack-token" }));
    let command =
        server.script("true", json!({ "secrets": { "ONE": "first-value", "TWO": "second-value" } }));
    let repository = server.repository().id;
    // A run on a repository keeps what it was given.
    let given = server.doing(json!([command]), json!({ "targetConnectionId": repository }));
    server.finished(&server.start_run(&given, json!({})));
    for rotated in [format!("callback-endpoints/{callback}"), format!("connections/{repository}")] {
        for _ in 0..2 {
            admin.post(&format!("/api/v1/{rotated}/rotate"), json!({})).is(200);
        }
    }
    connect_identity_provider(server);
    let mail = mail_api::MailApi::start("gmail", &server.clock);
    let mailbox = with(mail.account(), json!({ "name": "Inbox", "refreshToken": "refresh-0" }));
    let mailbox = id(&admin.post("/api/v1/mailboxes", mailbox).is(201));
    admin.post(&format!("/api/v1/mailboxes/{mailbox}/test"), json!({})).is(200);

    let endpoint = server.event_endpoint(json!({ "ratePerMinute": 0 }));
    let step = with(recorder.step("call"), json!({ "headers": { "X-Key": "{{secrets.KEY}}" } }));
    let template = server.template(json!({ "steps": [step] }));
    server.on_event(&endpoint, json!({ "eventTypes": ["call"] }), json!({ "templateId": template }));
    assert_secrets_work(server, &endpoint, recorder);
    server.waiting(&server.start_steps(json!([{ "id": "ask", "kind": "approval" }]), json!({})), "APPROVAL");
    // The alert about that approval.
    eventually("the outbox to empty", || {
        admin.items(&of_team("messages")).iter().all(|message| message["status"] == "DELIVERED").then_some(())
    });
    endpoint
}

pub fn connect_identity_provider(server: &Gate) {
    let provider = Recorder::start();
    let issuer = url::Url::parse(&provider.url).unwrap().origin().ascii_serialization();
    let endpoints = ["authorization_endpoint", "token_endpoint", "jwks_uri"]
        .map(|name| (name, format!("{issuer}/{name}")));
    provider
        .script([Answer::status(200).body(with(Value::from_iter(endpoints), json!({ "issuer": issuer })))]);
    let settings =
        json!({ "name": "Acme ID", "issuer": issuer, "clientId": "gate", "clientSecret": "client-secret" });
    server.admin().put(crate::sso::SETTINGS, settings).is(200);
}

#[track_caller]
fn assert_secrets_work(server: &Gate, endpoint: &Endpoint, recorder: &Recorder) {
    let event = json!({ "type": "call", "text": "Grüße\0", "n": rand::random::<u32>() });
    let answer = endpoint.autoswe(event.to_string()).to(server).send().is(202);
    assert_eq!(server.finished(text(&answer["runId"]))["status"], "SUCCESS");
    let call = recorder.calls().into_iter().rfind(|call| call.path == "/call").unwrap();
    assert!(call.header("idempotency-key").starts_with(text(&answer["runId"])));
    assert_eq!(call.header("x-key"), "team-secret");
}

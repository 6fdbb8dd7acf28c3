use std::collections::BTreeSet;

use regex::Regex;
use sluicegate::domain::secret::Secret;
use sluicegate::store::sealed::SEALED_COLUMNS;
use sluicegate::store::tables::ColumnType;
use sluicegate::store::vault::Vault;

use super::*;
use crate::pages::tab::Tab;

/// The columns of bytes that hold bodies, or that another key than the master key seals.
const NOT_SEALED: [&str; 5] =
    ["callers.body", "decisions.payload", "deliveries.body", "deliveries.parts", "run_change_parts.content"];

fn listed() -> BTreeSet<String> {
    SEALED_COLUMNS.iter().map(|own| format!("{}.{}", own.table, own.column)).collect()
}

/// What the key opens, as column and secret. It knows no list: it tries all bytes and every JSON array of numbers,
/// for every text of their row as the holder.
pub fn opened_by(key: &str, database: &Database) -> BTreeSet<(String, String)> {
    let (vault, array) = (Vault::with_key(&Secret::new(key)).unwrap(), Regex::new(r"\[[0-9,]+\]").unwrap());
    let mut opened = BTreeSet::new();
    for (table, rows) in everything_in(database).values() {
        for row in rows {
            let holders =
                || row.iter().filter_map(|cell| if let Cell::Text(text) = cell { Some(text) } else { None });
            for (column, cell) in table.columns.iter().zip(row) {
                let candidates: Vec<Vec<u8>> = match cell {
                    Cell::Bytes(bytes) => vec![bytes.clone()],
                    Cell::Text(text) => array
                        .find_iter(text)
                        .filter_map(|found| serde_json::from_str(found.as_str()).ok())
                        .collect(),
                    Cell::Null | Cell::Integer(_) => continue,
                };
                for sealed in candidates {
                    let secret = holders().find_map(|holder| vault.unseal(holder, &sealed).ok());
                    let place = format!("{}.{}", table.name, column.name);
                    opened.extend(secret.map(|secret| (place, secret.expose().to_owned())));
                }
            }
        }
    }
    opened
}

/// Leaves the command's reply address in the database.
fn reply_to_a_slack_command(server: &Gate, slack: &Recorder) {
    let template =
        server.template(json!({ "steps": [{ "id": "reply", "kind": "respond", "body": "Done" }] }));
    let filter = json!({ "type": "command", "name": "/stock" });
    let members = json!({ "source": "slack", "filter": filter, "templateId": template });
    let trigger = server.trigger(&server.service(json!({})), members);
    let body = format!("command=/stock&trigger_id=1&response_url={}/reply", slack.url);
    trigger.slack(body).form_encoded().send().is(200);
    eventually("the reply", || slack.paths().iter().any(|path| path == "/reply").then_some(()));
}

fn rotate(database: &Database) -> Command {
    let mut rotate = command(database);
    rotate.arg("rotate-key");
    rotate
}

#[test]
fn every_column_of_bytes_is_known_to_be_sealed_or_not() {
    for (table, _) in everything_in(&Database::create()).values() {
        for column in table.columns.iter().filter(|column| column.kind == ColumnType::Bytes) {
            let name = format!("{}.{}", table.name, column.name);
            let is_known = listed().contains(&name) || NOT_SEALED.contains(&name.as_str());
            assert!(
                is_known,
                "add {name} to SEALED_COLUMNS, or rotate-key will miss it; or else to NOT_SEALED"
            );
        }
    }
}

#[test]
fn after_a_rotation_the_new_key_opens_every_secret_and_the_old_one_none() {
    let mut server = Process::start();
    let (recorder, database) = (server.recorder(), server.database.clone());
    let (endpoint, old) = (furnish(&server, &recorder), master_key(&database));
    reply_to_a_slack_command(&server, &recorder);
    let cookie = Tab::of(&server, &server.cast.lead.email).request("GET", "/overview");
    cookie.send().is(200);
    fails(&mut rotate(&database), "stop");
    server.kill();
    let secrets = opened_by(&old, &database);
    // A stored change needs git, so the next test has that one.
    let filled = secrets.iter().map(|(column, _)| column.clone()).chain(["run_changes.secret".to_owned()]);
    assert_eq!(BTreeSet::from_iter(filled), listed());

    succeeds(&mut rotate(&database));

    assert_eq!(opened_by(&master_key(&database), &database), secrets);
    assert_eq!(opened_by(&old, &database), BTreeSet::new());
    let files = std::fs::read_dir(database.directory()).unwrap().map(|file| file.unwrap().path());
    let kept = Vec::from_iter(files.filter(|file| file.to_string_lossy().contains("master.key.")));
    assert_eq!(Vec::from_iter(kept.iter().map(|file| std::fs::read_to_string(file).unwrap())), [old]);
    server.crash_and_restart();
    assert_secrets_work(&server, &endpoint, &recorder);
    cookie.to(&server).send().is(303);
    Tab::of(&server, &server.cast.lead.email).open("/overview");
    let audit = server.admin().items("/api/v1/audit?entity=Key");
    assert_eq!(audit.len(), 1);
    assert_mentions(&audit[0]["summary"], "replaced the master key, and sealed ");
}

#[test]
#[ignore = "needs git"]
fn a_kept_change_is_sealed_and_outlasts_a_rotation() {
    use crate::git_hosts::checkouts::{checkout, shell, start_on};
    let (mut server, github) = (Process::start(), crate::support::github::FakeGithub::start());
    github.fill();
    let steps = json!([checkout(), shell(&server, "edit", "echo unpublished | rev >app.txt", json!({}))]);
    let run = start_on(&server, &github.registered(&server), steps);
    server.finished(&run);
    server.kill();
    let stored = std::fs::read_dir(server.database.directory()).unwrap().flatten();
    for bytes in stored.filter_map(|file| std::fs::read(file.path()).ok()) {
        assert!(!String::from_utf8_lossy(&bytes).contains("dehsilbupnu"));
    }

    succeeds(&mut rotate(&server.database));

    server.crash_and_restart();
    assert!(server.lead().get(&format!("/api/v1/runs/{run}/patch")).text.contains("+dehsilbupnu"));
}

#[test]
fn a_rotation_that_is_interrupted_stops_the_server_until_it_is_run_again() {
    let mut server = Process::start();
    let (repository, database) = (server.repository(), server.database.clone());
    server.kill();
    let (old, next) = (master_key(&database), database.directory().join("master.key.next"));
    let secrets = opened_by(&old, &database);

    // Before its commit, with every secret already written.
    database.execute("CREATE UNIQUE INDEX fault ON audit ((entity = 'Key')) WHERE entity = 'Key'");
    database.execute("INSERT INTO audit (id, actor, action, entity, entity_id, name, detail, created_at) VALUES ('aud_1', '', '', 'Key', '', '', '{}', 0)");
    fails(&mut rotate(&database), "fault");
    database.execute("DROP INDEX fault");
    assert_eq!(opened_by(&old, &database), secrets);
    fails(&mut command(&database), "run `sluicegate rotate-key`");
    let new = std::fs::read_to_string(&next).unwrap();
    succeeds(&mut rotate(&database));
    assert_eq!(master_key(&database), new);

    // After its commit, before the files change places.
    std::fs::write(&next, &new).unwrap();
    std::fs::remove_file(database.directory().join("master.key")).unwrap();
    fails(&mut command(&database), "run `sluicegate rotate-key`");
    give_key(&database, &old);
    fails(&mut command(&database), "run `sluicegate rotate-key`");
    fails(rotate(&database).env("SLUICEGATE_NEW_MASTER_KEY", "x".repeat(64)), "must be finished first");
    succeeds(&mut rotate(&database));

    assert_eq!((master_key(&database), opened_by(&new, &database)), (new, secrets));
    server.crash_and_restart();
    repository.github("ping", "{}").to(&server).send().is(202);
}

#[test]
fn no_key_is_changed_and_no_database_moved_under_a_worker_on_sqlite() {
    let database = Database::at(Place::Sqlite);
    database.seed();
    let (old, _worker) = (master_key(&database), database.storage().lock_as_worker().unwrap());

    fails(&mut rotate(&database), "stop the workers");
    let move_away = ["move-to-postgres", "--database-url", "postgres://gate@%2Fnowhere/gate"];
    fails(command(&database).args(move_away), "stop the workers");

    assert_eq!(master_key(&database), old);
    assert!(database.storage().exists());
}

#[test]
fn a_key_from_the_environment_is_replaced_by_one_from_there() {
    let mut server = Process::start();
    server.repository();
    server.kill();
    let (database, new) = (&server.database, "n".repeat(40));
    let (old, secrets) = (master_key(database), opened_by(&master_key(database), database));
    std::fs::remove_file(database.directory().join("master.key")).unwrap();
    let between = |old: &str, new: &str| {
        let mut rotate = rotate(database);
        rotate.env("SLUICEGATE_MASTER_KEY", old).env("SLUICEGATE_NEW_MASTER_KEY", new);
        rotate
    };

    fails(&mut between(&old, ""), "SLUICEGATE_NEW_MASTER_KEY");
    fails(&mut between(&old, "short"), "at least 32");
    fails(&mut between(&old, old.trim()), "the same as the old");
    fails(&mut between(&"x".repeat(40), &new), "another master key");
    for _ in 0..2 {
        succeeds(&mut between(&old, &new));
        assert_eq!(opened_by(&new, database), secrets);
    }
    assert!(!database.directory().join("master.key").exists());
}

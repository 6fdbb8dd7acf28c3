//! A large installation. Teams and repositories are made through the API, and one delivery is really decided and
//! run. SQL then copies those rows, since sending ten million would take an hour.

use std::time::Instant;

use anyhow::Context;
use diesel::connection::SimpleConnection;
use diesel::dsl::sql;
use diesel::prelude::*;
use diesel::sql_types::Text;
use reqwest::Method;
use serde_json::{Value, json};
use sluicegate::domain::time::{Clock, DAY};

use crate::deliveries::Deliveries;
use crate::gate::{Gate, note, text};
use crate::{SECRET, load};

pub const LEAD: &str = "lead@example.com";
const TEAMS: u64 = 20;
const REPOSITORIES: u64 = 200;
const AUTOMATIONS: u64 = 10_000;
/// The delivery log has a size cap, which the ledger has not.
const MAX_DELIVERIES: u64 = 200_000;
const RUN_MIGRATION: &str = include_str!("../../../migrations/sqlite/0023_run_health_and_bulk_jobs/up.sql");
const MIGRATION: &str = include_str!("../../../migrations/sqlite/0008_scale/up.sql");

pub struct Filled {
    /// Of a repository with one automation, as in an empty installation.
    pub senders: Vec<Deliveries>,
    /// These are the lead's.
    pub team: String,
    pub repository: String,
    pub automation: String,
}

/// Copies a table's first row for each row of `numbered`, with some columns changed.
fn copy(
    conn: &mut SqliteConnection,
    table: &str,
    numbered: &str,
    changed: &[(&str, &str)],
) -> anyhow::Result<()> {
    let names = format!("(SELECT group_concat(name) FROM pragma_table_info('{table}'))");
    let names: String = diesel::select(sql::<Text>(&names)).get_result(conn)?;
    let value = |name: &str| {
        let own = changed.iter().find(|(own, _)| *own == name);
        own.map_or_else(|| format!("seed.\"{name}\""), |(_, value)| (*value).to_owned())
    };
    let values = Vec::from_iter(names.split(',').map(value)).join(", ");
    Ok(conn.batch_execute(&format!(
        "CREATE TEMP TABLE seed AS SELECT * FROM {table} LIMIT 1;
         INSERT INTO {table} SELECT {values} FROM ({numbered}) AS own CROSS JOIN seed;
         DROP TABLE seed"
    ))?)
}

fn multiply(conn: &mut SqliteConnection, decisions: u64) -> anyhow::Result<()> {
    conn.batch_execute(
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -2000000; PRAGMA foreign_keys = OFF;
         CREATE TEMP TABLE owners (number INTEGER PRIMARY KEY, repository, team, owner);
         INSERT INTO owners SELECT row_number() OVER (ORDER BY id) - 1, id, team_id, owner_key FROM connections",
    )?;
    let (span, now) = ((DAY * 28).as_micros() as i64, Clock::system().now().micros() - 60_000_000);
    // Evenly over four weeks and over the automations.
    let numbered = |from: u64, to: u64, step: u64| {
        format!(
            "WITH RECURSIVE numbers (n) AS (SELECT {from} UNION ALL SELECT n + {step} FROM numbers WHERE n + {step} < {to})
             SELECT n, {now} - {span} + n * {} AS at, printf('aut_00%020x', n % {AUTOMATIONS}) AS automation,
                 printf('%014x%08x', {now} - {span} + n * {0}, n) AS id, repository, team, owner
             FROM numbers CROSS JOIN owners ON number = n % {REPOSITORIES} + 1",
            span / decisions as i64,
        )
    };
    let named = [("id", "automation"), ("name", "'Automation ' || n"), ("connection_id", "repository")];
    copy(conn, "automations", &numbered(0, AUTOMATIONS, 1), &named)?;

    // Seven shares no factor with the other numbers, so every automation has every outcome.
    let owned = [("team_id", "team"), ("connection_id", "repository")];
    let automated = [("automation_id", "automation"), ("created_at", "own.at")];
    let decided = [
        ("id", "'dec_' || own.id"),
        ("owner_key", "owner"),
        ("delivery_id", "'dlv_' || own.id"),
        ("dedupe_key", "owner || '|github.workflow_run.failed|' || (16000000000 + n) || '-1'"),
        (
            "outcome",
            "CASE WHEN n % 7 = 0 THEN 'STARTED' WHEN n % 7 < 5 THEN 'SUPPRESSED_COOLDOWN' ELSE 'SUPPRESSED_SAME_SUBJECT' END",
        ),
        ("run_id", "CASE WHEN n % 7 = 0 THEN 'run_' || own.id END"),
    ];
    copy(conn, "decisions", &numbered(0, decisions, 1), &[&owned[..], &automated, &decided].concat())?;
    let started = numbered(0, decisions, 7);
    let run = [
        ("id", "'run_' || own.id"),
        ("decision_id", "'dec_' || own.id"),
        ("ticket", "'ci-' || (16000000000 + n) || '-1'"),
    ];
    copy(conn, "runs", &started, &[&owned[..], &automated, &run].concat())?;
    copy(conn, "run_steps", &started, &[("run_id", "'run_' || own.id")])?;
    let subject = "'subject|' || owner || '|github.workflow_run.failed|' || lower(hex(randomblob(20)))";
    copy(
        conn,
        "marks",
        &started,
        &[("key", subject), ("run_id", "'run_' || own.id"), ("expires_at", "NULL")],
    )?;
    let logged = numbered(decisions - (decisions / 5).min(MAX_DELIVERIES), decisions, 1);
    let arrived = [("id", "'dlv_' || own.id"), ("owner_key", "owner"), ("received_at", "own.at")];
    copy(conn, "deliveries", &logged, &[&owned[..], &arrived].concat())?;
    let count = &MIGRATION[MIGRATION.find("WITH counted").context("the migration no longer counts")?..];
    conn.batch_execute(&format!("DELETE FROM tallies; DELETE FROM tally_changes; {count}"))?;
    let count =
        &RUN_MIGRATION[RUN_MIGRATION.find("WITH ended").context("the migration no longer counts runs")?..];
    Ok(conn.batch_execute(&format!("DELETE FROM run_tallies; DELETE FROM run_tally_changes; {count}"))?)
}

pub async fn start(decisions: u64) -> anyhow::Result<(Gate, Filled)> {
    let (gate, began) = (Gate::start(None).await?, Instant::now());
    let senders = gate.repositories(1, &gate.template(note()).await?, "**").await?;
    load::send(gate.server.address, &senders, 1).await?;
    gate.settle().await?;

    let (mut team, mut repository) = (Value::Null, Value::Null);
    for number in 0..REPOSITORIES {
        if number % (REPOSITORIES / TEAMS) == 0 {
            team = gate.ask(Method::POST, "teams", json!({ "name": format!("Team {number}") })).await?;
        }
        let url = format!("https://git.example.com/example/service-{number}");
        repository =
            gate.ask(Method::POST, "connections", json!({ "teamId": team["id"], "url": url })).await?;
    }
    let (team, repository) = (text(&team["id"])?.to_owned(), text(&repository["id"])?.to_owned());
    let lead = gate.ask(Method::POST, "users", json!({ "email": LEAD, "password": SECRET })).await?;
    gate.ask(Method::POST, &format!("teams/{team}/members"), json!({ "userId": lead["id"], "role": "LEAD" }))
        .await?;

    let gate = gate
        .restart(|directory| {
            let file = directory.join("sluicegate.db");
            multiply(&mut SqliteConnection::establish(&file.to_string_lossy())?, decisions)?;
            let file = std::fs::File::open(file)?;
            file.sync_all()?;
            let size = file.metadata()?.len() as f64 / 1e9;
            println!("Stored {decisions} decisions in {:.0?}: {size:.1} GB.", began.elapsed());
            Ok(())
        })
        .await?;
    let automation = format!("aut_00{:020x}", REPOSITORIES - 1);
    Ok((gate, Filled { senders, team, repository, automation }))
}

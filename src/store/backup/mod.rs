//! A whole database as a stream, which either database can write and either can load.

mod format;

use std::io::{Read, Write};

use anyhow::{Context, anyhow, bail, ensure};
use diesel::backend::Backend;
use diesel::connection::{AnsiTransactionManager, TransactionManager};
use diesel_migrations::{EmbeddedMigrations, MigrationHarness};

pub use self::format::BackupHeader;
use self::format::{BackupReader, BackupTable, BackupWriter};
use super::conn::{POSTGRES, SQLITE, on};
use super::sealed::{self, KeyCheck};
use super::tables::{self, Table, quoted};
use super::vault::Vault;
use super::{Conn, Location};
use crate::domain::time::Timestamp;

/// The most that one statement inserts. The limit on cells keeps it under both databases' limits on parameters.
const BATCH_CELLS: usize = 10_000;
const BATCH_BYTES: usize = 1024 * 1024;

/// What a restore loaded.
pub struct RestoreReport {
    pub contents: BackupHeader,
    pub secrets: KeyCheck,
}

/// Writes one consistent view, while servers go on writing. It migrates nothing, so a later release can take
/// the backup of an earlier one.
pub fn write(from: &Location, file: impl Write, now: Timestamp) -> anyhow::Result<BackupHeader> {
    let conn = &mut from.open()?;
    conn.disable_timeouts()?;
    conn.run(match from {
        Location::Sqlite(_) => "BEGIN",
        Location::Postgres(_) => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    })?;
    let mut contents =
        BackupHeader { taken_at: now, migrations: tables::migrations(conn)?, tables: Vec::new() };
    ensure!(!contents.migrations.is_empty(), "the database holds no Sluicegate installation");
    let tables = Table::all(conn)?;
    for table in &tables {
        let (name, columns) = (table.name.clone(), table.column_names());
        contents.tables.push(BackupTable { name, columns, rows: table.count(conn)? });
    }
    let mut writer = BackupWriter::begin(file, &contents)?;
    for (table, listed) in tables.iter().zip(&contents.tables) {
        let mut rows = 0;
        let copied = table.each_row(conn, |row| {
            rows += 1;
            Ok(row.iter().try_for_each(|cell| writer.cell(cell))?)
        });
        copied.with_context(|| format!("could not copy the table {}", table.name))?;
        ensure!(rows == listed.rows, "the table {} counts {} rows and gave {rows}", table.name, listed.rows);
    }
    writer.end()?;
    Ok(contents)
}

/// Loads a database that has no tables, in one transaction. An error closes the connection, which undoes it all.
/// The schema is then the backup's, and the next start migrates it like any other.
pub fn restore(into: &Location, file: impl Read, vault: &Vault) -> anyhow::Result<RestoreReport> {
    let (mut reader, contents) = BackupReader::begin(file)?;
    let conn = &mut into.open()?;
    conn.disable_timeouts()?;
    ensure!(
        tables::is_blank(conn)?,
        "the database to fill is not empty; give a new one, on which no server has been started"
    );
    ensure!(conn.is_alone()?, "another Sluicegate process is connected to the database to fill");
    // Through Diesel, whose migrations then nest inside it.
    on!(conn, |conn| AnsiTransactionManager::begin_transaction(conn))?;
    match conn {
        Conn::Sqlite(conn) => migrate(conn, SQLITE, &contents.migrations),
        Conn::Postgres(conn) => migrate(conn, POSTGRES, &contents.migrations),
    }
    .map_err(|error| anyhow!(error))?;
    let tables = Table::all(conn)?;
    // Migrations make rows too.
    for table in tables.iter().rev() {
        conn.run(&format!("DELETE FROM {}", quoted(&table.name)))?;
    }
    for listed in &contents.tables {
        let Some(table) =
            tables.iter().find(|table| table.name == listed.name && table.column_names() == listed.columns)
        else {
            bail!("the backup's table {} is not as Sluicegate's migrations make it", listed.name);
        };
        load(conn, table, listed.rows, &mut reader)
            .with_context(|| format!("could not load the table {}", table.name))?;
    }
    reader.end()?;
    let secrets = sealed::check(conn, &[vault])?;
    if let Conn::Postgres(_) = conn {
        conn.run(&format!(
            "ANALYZE {}",
            Vec::from_iter(tables.iter().map(|table| quoted(&table.name))).join(", ")
        ))?;
    }
    on!(conn, |conn| AnsiTransactionManager::commit_transaction(conn))?;
    Ok(RestoreReport { contents, secrets })
}

/// A backup and its restore at once, with no file between them.
pub fn copy(
    from: &Location,
    into: &Location,
    vault: &Vault,
    now: Timestamp,
) -> anyhow::Result<RestoreReport> {
    let (outlet, inlet) = std::io::pipe()?;
    std::thread::scope(|scope| {
        let writing = scope.spawn(|| write(from, inlet, now));
        let restored = restore(into, outlet, vault);
        // When one side fails, so does the other for want of it.
        let is_cut_off = |error: &anyhow::Error| {
            error.downcast_ref().map(std::io::Error::kind) == Some(std::io::ErrorKind::BrokenPipe)
        };
        match writing.join() {
            Ok(Err(error)) if !is_cut_off(&error) => Err(error),
            _ => restored,
        }
    })
}

fn migrate<DB: Backend>(
    conn: &mut impl MigrationHarness<DB>,
    known: EmbeddedMigrations,
    versions: &[String],
) -> diesel::migration::Result<()> {
    let mut wanted = conn.pending_migrations(known)?;
    wanted.retain(|migration| versions.contains(&migration.name().version().to_string()));
    if wanted.len() != versions.len() {
        return Err("the data was written by a later release of Sluicegate; run that release".into());
    }
    wanted.iter().try_for_each(|migration| conn.run_migration(migration).map(drop))
}

fn load(
    conn: &mut Conn,
    table: &Table,
    rows: u64,
    reader: &mut BackupReader<impl Read>,
) -> anyhow::Result<()> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    for left in (0..rows).rev() {
        for _ in &table.columns {
            let (cell, size) = reader.cell()?;
            batch.push(cell);
            bytes += size;
        }
        if left == 0 || batch.len() >= BATCH_CELLS || bytes >= BATCH_BYTES {
            table.insert(conn, std::mem::take(&mut batch))?;
            bytes = 0;
        }
    }
    let stored = table.count(conn)?;
    ensure!(stored == rows, "it holds {stored} rows where there should be {rows}");
    Ok(())
}

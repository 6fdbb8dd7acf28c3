//! A connection to either database, and the few statements that differ between them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, anyhow, bail};
use diesel::connection::SimpleConnection;
use diesel::migration::MigrationSource;
use diesel::sql_types::{Array, BigInt};
use diesel_migrations::{EmbeddedMigrations, MigrationHarness, embed_migrations};
use sha2::{Digest, Sha256};

use super::prelude::*;
use super::{contain, session};
use crate::domain::secret::Secret;

pub(super) const SQLITE: EmbeddedMigrations = embed_migrations!("migrations/sqlite");
pub(super) const POSTGRES: EmbeddedMigrations = embed_migrations!("migrations/postgres");

/// An open connection to SQLite or PostgreSQL.
pub enum Conn {
    Sqlite(SqliteConnection),
    Postgres(PgConnection),
}

/// Expands one query for each database.
macro_rules! on {
    ($conn:expr, |$inner:ident| $query:expr) => {
        match &mut *$conn {
            $crate::store::Conn::Sqlite($inner) => $query,
            $crate::store::Conn::Postgres($inner) => $query,
        }
    };
}

/// Inserts many rows: singly through a cached statement on SQLite, where a statement costs no round trip, and
/// in chunks that stay under the parameter limit on PostgreSQL.
macro_rules! insert_all {
    ($conn:expr, $table:expr, $rows:expr, |$row:pat_param| $values:expr) => {
        match &mut *$conn {
            $crate::store::Conn::Sqlite(conn) => {
                for $row in $rows {
                    diesel::insert_into($table).values($values).execute(conn)?;
                }
            }
            $crate::store::Conn::Postgres(conn) => {
                for rows in $rows.chunks(1000) {
                    let mut values = Vec::new();
                    for $row in rows {
                        values.push($values);
                    }
                    diesel::insert_into($table).values(values).execute(conn)?;
                }
            }
        }
    };
}

pub(super) use {insert_all, on};

/// Where the database is.
#[derive(Debug, Clone)]
pub enum Location {
    Sqlite(PathBuf),
    /// The URL may hold a password.
    Postgres(Secret),
}

impl Location {
    pub fn postgres(url: Secret) -> anyhow::Result<Self> {
        let text = url.expose().trim();
        if !text.starts_with("postgres://") && !text.starts_with("postgresql://") {
            bail!("the database URL must start with postgres://; leave it out to use SQLite");
        }
        if !cfg!(feature = "postgres-tls")
            && (text.contains("sslmode=require") || text.contains("sslmode=verify"))
        {
            bail!(
                "the database URL asks for TLS, and this binary was built without the cargo feature postgres-tls"
            );
        }
        Ok(Self::Postgres(Secret::new(session::with_limits(text))))
    }

    pub(super) fn open(&self) -> anyhow::Result<Conn> {
        let context = match self {
            Self::Sqlite(path) => format!("could not open {}", path.display()),
            Self::Postgres(_) => "could not connect to PostgreSQL".to_owned(),
        };
        r2d2::ManageConnection::connect(self).context(context)
    }
}

impl r2d2::ManageConnection for Location {
    type Connection = Conn;
    type Error = ConnectionError;

    fn connect(&self) -> Result<Conn, ConnectionError> {
        let (mut conn, setup) = match self {
            // A commit writes hundreds of pages for a few bytes in each, so a new database gets small ones.
            Self::Sqlite(path) => (
                Conn::Sqlite(SqliteConnection::establish(&path.to_string_lossy())?),
                "PRAGMA busy_timeout = 10000; PRAGMA page_size = 2048; PRAGMA journal_mode = WAL;
                 PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY;
                 PRAGMA journal_size_limit = 67108864;",
            ),
            // A plan made for a young, empty table would go on scanning it after it has grown.
            Self::Postgres(url) => (
                Conn::Postgres(PgConnection::establish(url.expose())?),
                "SET client_min_messages = warning; SET enable_seqscan = off; SET jit = off;",
            ),
        };
        conn.run(setup).map_err(ConnectionError::CouldntSetupConfiguration)?;
        if let Self::Postgres(_) = self {
            conn.run(session::SETUP).map_err(ConnectionError::CouldntSetupConfiguration)?;
        }
        Ok(conn)
    }

    fn is_valid(&self, conn: &mut Conn) -> Result<(), ConnectionError> {
        conn.run("SELECT 1").map_err(ConnectionError::CouldntSetupConfiguration)
    }

    fn has_broken(&self, _conn: &mut Conn) -> bool {
        false
    }
}

impl Conn {
    pub(super) fn run(&mut self, sql: &str) -> QueryResult<()> {
        on!(self, |conn| conn.batch_execute(sql))
    }

    pub(super) fn migrate(&mut self) -> anyhow::Result<()> {
        // One transaction under a lock, because replicas and commands may start together.
        let migrated = match self {
            Self::Sqlite(conn) => conn.immediate_transaction(|conn| apply(conn, SQLITE)),
            Self::Postgres(conn) => conn.transaction(|conn| {
                conn.batch_execute("SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock(0)")?;
                apply(conn, POSTGRES)
            }),
        };
        migrated.map_err(|error| anyhow!("could not migrate the database: {error}"))
    }

    pub(super) fn reading<T>(&mut self, query: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let begin = match self {
            Self::Sqlite(_) => "BEGIN",
            // A reader holds up nobody, and may think for long between statements.
            Self::Postgres(_) => {
                "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = '5min'"
            }
        };
        self.transaction(begin, query)
    }

    pub(super) fn writing<T>(&mut self, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.transaction("BEGIN ISOLATION LEVEL READ COMMITTED", change)
    }

    fn transaction<T>(&mut self, begin: &str, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.run(begin)?;
        let result = contain(|| work(self));
        self.run(if result.is_ok() { "COMMIT" } else { "ROLLBACK" })?;
        result
    }

    /// Holds these names until the transaction ends. Every caller takes them in one order, so none deadlocks.
    /// SQLite's one writer already holds everything.
    pub fn lock<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) -> QueryResult<()> {
        let Self::Postgres(conn) = self else { return Ok(()) };
        let number = |name: &str| {
            Sha256::digest(name).iter().take(8).fold(0, |number, byte| number << 8 | i64::from(*byte))
        };
        let sorted: BTreeSet<i64> =
            names.into_iter().collect::<BTreeSet<_>>().into_iter().map(number).collect();
        diesel::sql_query("SELECT pg_advisory_xact_lock(number) FROM unnest($1) AS number")
            .bind::<Array<BigInt>, _>(Vec::from_iter(sorted))
            .execute(conn)
            .map(drop)
    }
}

fn apply<DB: diesel::backend::Backend>(
    conn: &mut impl MigrationHarness<DB>,
    migrations: EmbeddedMigrations,
) -> diesel::migration::Result<()> {
    let known = MigrationSource::<DB>::migrations(&migrations)?;
    let is_known = |applied: &_| known.iter().any(|migration| migration.name().version() == *applied);
    if !conn.applied_migrations()?.iter().all(is_known) {
        return Err("it was written by a later release of Sluicegate; run that release".into());
    }
    conn.run_pending_migrations(migrations).map(drop)
}

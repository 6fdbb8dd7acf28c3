//! A fresh data directory and database for one test.

use std::path::{Path, PathBuf};

use diesel::connection::SimpleConnection;
use diesel::sql_types::BigInt;
use diesel::{Connection, PgConnection, RunQueryDsl, SqliteConnection};
use sluicegate::app::Storage;
use sluicegate::domain::public_url::PublicUrl;
use sluicegate::domain::secret::Secret;
use sluicegate::domain::time::Clock;
use tempfile::TempDir;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{Cast, block_on, migrated};

/// Keeps a machine with many cores within its file descriptors and PostgreSQL's connections.
static TURNS: Semaphore = Semaphore::const_new(4);

pub struct Database {
    directory: TempDir,
    postgres: Option<Postgres>,
    _turn: Option<SemaphorePermit<'static>>,
}

#[derive(Clone)]
pub enum Place {
    Sqlite,
    /// A server's URL.
    Postgres(String),
}

impl Place {
    pub fn of_the_suite() -> Self {
        let server = std::env::var("SLUICEGATE_TEST_POSTGRES").ok().filter(|url| !url.is_empty());
        server.map_or(Self::Sqlite, Self::Postgres)
    }
}

struct Postgres {
    server: String,
    name: String,
}

pub(super) fn url_of(server: &str, database: &str) -> String {
    let mut url = url::Url::parse(server).unwrap();
    url.set_path(database);
    url.into()
}

impl Postgres {
    fn create(server: String, template: &str) -> Self {
        let name = format!("sluicegate_test_{:016x}", rand::random::<u64>());
        let statement = format!("CREATE DATABASE {name} TEMPLATE {template}");
        PgConnection::establish(&server).unwrap().batch_execute(&statement).unwrap();
        Self { server, name }
    }

    fn url(&self) -> String {
        url_of(&self.server, &self.name)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let statement = format!("DROP DATABASE {} WITH (FORCE)", self.name);
        if !PgConnection::establish(&self.server).is_ok_and(|mut conn| conn.batch_execute(&statement).is_ok())
        {
            eprintln!("the database {} was left behind", self.name);
        }
    }
}

impl Database {
    /// A test must hold only one at a time, and make any others `beside` it.
    pub fn create() -> Self {
        Self::at(Place::of_the_suite())
    }

    /// Like `create`, with the schema already in it.
    pub fn migrated() -> Self {
        let mut database = Self::at(Place::Sqlite);
        match Place::of_the_suite() {
            Place::Sqlite => std::fs::write(database.sqlite_file(), &*migrated::SQLITE).unwrap(),
            Place::Postgres(server) => {
                let template = migrated::postgres(&server);
                database.postgres = Some(Postgres::create(server, template));
            }
        }
        database
    }

    pub fn at(place: Place) -> Self {
        Self::new(place, Some(block_on(TURNS.acquire()).unwrap()))
    }

    pub fn beside(&self, place: Place) -> Self {
        Self::new(place, None)
    }

    fn new(place: Place, turn: Option<SemaphorePermit<'static>>) -> Self {
        let postgres = if let Place::Postgres(server) = place {
            Some(Postgres::create(server, "template1"))
        } else {
            None
        };
        Self { directory: TempDir::new().unwrap(), postgres, _turn: turn }
    }

    /// Sets it up with the standing cast, and has closed it again on return.
    pub fn seed(&self) -> Cast {
        let app_state =
            block_on(self.storage().open(Clock::system(), PublicUrl::default())).unwrap().app_state.clone();
        let cast = Cast::seed(&app_state);
        super::eventually("the engine to end", || {
            (std::sync::Arc::strong_count(&app_state) == 1).then_some(())
        });
        cast
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub fn url(&self) -> Option<String> {
        self.postgres.as_ref().map(Postgres::url)
    }

    pub fn storage(&self) -> Storage {
        Storage {
            data_dir: self.directory().into(),
            database_url: self.url().map(Secret::new),
            master_key: None,
        }
    }

    fn sqlite_file(&self) -> PathBuf {
        self.directory().join("sluicegate.db")
    }

    fn sqlite(&self) -> SqliteConnection {
        let mut conn = SqliteConnection::establish(&self.sqlite_file().to_string_lossy()).unwrap();
        conn.batch_execute("PRAGMA busy_timeout = 30000").unwrap();
        conn
    }

    /// For causing faults. The statement must suit both databases.
    pub fn execute(&self, statement: &str) {
        match self.url() {
            Some(url) => PgConnection::establish(&url).unwrap().batch_execute(statement).unwrap(),
            None => self.sqlite().batch_execute(statement).unwrap(),
        }
    }

    /// No decision can be stored until the result is dropped.
    pub fn hold_up_decisions(&self) -> Box<dyn SimpleConnection> {
        let (mut conn, lock): (Box<dyn SimpleConnection>, _) = match self.url() {
            Some(url) => {
                (Box::new(PgConnection::establish(&url).unwrap()), "BEGIN; LOCK decisions IN EXCLUSIVE MODE")
            }
            None => (Box::new(self.sqlite()), "BEGIN IMMEDIATE"),
        };
        conn.batch_execute(lock).unwrap();
        conn
    }

    pub fn rows(&self, table: &str) -> i64 {
        let count = diesel::select(diesel::dsl::sql::<BigInt>(&format!("(SELECT count(*) FROM {table})")));
        match self.url() {
            Some(url) => count.get_result::<i64>(&mut PgConnection::establish(&url).unwrap()).unwrap(),
            None => count.get_result::<i64>(&mut self.sqlite()).unwrap(),
        }
    }
}

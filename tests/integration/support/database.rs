//! A fresh data directory and database for one test.

use std::path::Path;

use diesel::connection::SimpleConnection;
use diesel::sql_types::BigInt;
use diesel::{Connection, PgConnection, RunQueryDsl, SqliteConnection};
use sluicegate::app::Storage;
use sluicegate::domain::secret::Secret;
use tempfile::TempDir;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::block_on;

/// Keeps a machine with many cores within its file descriptors and PostgreSQL's connections.
static TURNS: Semaphore = Semaphore::const_new(4);

pub struct Database {
    directory: TempDir,
    postgres: Option<Postgres>,
    _turn: SemaphorePermit<'static>,
}

struct Postgres {
    server: String,
    name: String,
}

impl Postgres {
    fn create(server: String) -> Self {
        let name = format!("sluicegate_test_{:016x}", rand::random::<u64>());
        PgConnection::establish(&server).unwrap().batch_execute(&format!("CREATE DATABASE {name}")).unwrap();
        Self { server, name }
    }

    fn url(&self) -> String {
        let mut url = url::Url::parse(&self.server).unwrap();
        url.set_path(&self.name);
        url.into()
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
    /// A test must hold only one at a time.
    pub fn create() -> Self {
        let turn = block_on(TURNS.acquire()).unwrap();
        let server = std::env::var("SLUICEGATE_TEST_POSTGRES").ok().filter(|url| !url.is_empty());
        Self { directory: TempDir::new().unwrap(), postgres: server.map(Postgres::create), _turn: turn }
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

    fn sqlite(&self) -> SqliteConnection {
        let file = self.directory().join("sluicegate.db");
        let mut conn = SqliteConnection::establish(&file.to_string_lossy()).unwrap();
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

    pub fn rows(&self, table: &str) -> i64 {
        let count = diesel::select(diesel::dsl::sql::<BigInt>(&format!("(SELECT count(*) FROM {table})")));
        match self.url() {
            Some(url) => count.get_result::<i64>(&mut PgConnection::establish(&url).unwrap()).unwrap(),
            None => count.get_result::<i64>(&mut self.sqlite()).unwrap(),
        }
    }
}

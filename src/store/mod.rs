//! The only SQL: one set of queries for SQLite and PostgreSQL.

mod backlog;
pub mod backup;
mod batches;
pub(crate) mod catalog;
mod checkpoints;
mod columns;
mod conn;
mod error;
pub(crate) mod key_file;
pub mod ledger;
pub mod models;
mod parser;
mod prelude;
mod readiness;
pub(crate) mod revisions;
mod schema;
pub mod sealed;
mod session;
pub(crate) mod sso;
pub(crate) mod submissions;
pub mod tables;
pub mod tokens;
mod transactions;
pub mod vault;
pub(crate) mod waiting;
mod writer;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, Semaphore, broadcast};

use self::backlog::Backlog;
pub use self::batches::{BatchItem, Batches};
use self::catalog::{Catalog, CatalogLock};
pub use self::columns::Json;
pub use self::conn::{Conn, Location};
use self::error::unavailable;
use self::parser::ParserThread;
use self::revisions::WatchedTables;
pub use self::transactions::TxFuture;
pub(crate) use self::transactions::{AnyResult, Review, erase};
use self::writer::Writer;
use crate::domain::ids::DeliveryId;
use crate::domain::problem::{Code, Result};

pub type QueryResult<T> = Result<T, diesel::result::Error>;

const SQLITE_READERS: u32 = 4;
const POSTGRES_CONNECTIONS: u32 = 12;
const CONNECTION_WAIT: Duration = Duration::from_secs(5);

/// The handle to the database, with the cached catalog.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    pool: r2d2::Pool<Location>,
    /// One for each connection, so that callers wait as tasks. Waiting in the pool costs each a thread.
    permits: Arc<Semaphore>,
    /// SQLite's only writer. On PostgreSQL each write is a transaction of its own from the pool.
    writer: Option<Writer>,
    catalog: RwLock<Arc<Catalog>>,
    loading: Mutex<()>,
    /// When the last check of the catalog's stamp began, unless this process has changed it since.
    checked: Mutex<Option<Instant>>,
    checking: tokio::sync::Mutex<()>,
    work_queued: Notify,
    responded: broadcast::Sender<DeliveryId>,
    backlog: Backlog,
    parser: ParserThread,
    watched_tables: WatchedTables,
}

impl Store {
    /// Connects and brings the schema up to date.
    pub fn open(location: Location) -> anyhow::Result<Self> {
        let mut conn = location.open()?;
        conn.migrate()?;
        let catalog = conn.reading(|conn| Ok(Catalog::load(conn)?))?;
        let watched_tables = WatchedTables::describe(&mut conn)?;
        let embedded = matches!(conn, Conn::Sqlite(_));
        let pool = r2d2::Pool::builder()
            .max_size(if embedded { SQLITE_READERS } else { POSTGRES_CONNECTIONS })
            .min_idle(Some(1))
            .test_on_check_out(!embedded)
            .connection_timeout(CONNECTION_WAIT)
            .build(location.clone())?;
        Ok(Self(Arc::new(Shared {
            permits: Arc::new(Semaphore::new(pool.max_size() as usize)),
            pool,
            writer: embedded.then(|| Writer::spawn(conn, location)).transpose()?,
            catalog: RwLock::new(Arc::new(catalog)),
            loading: Mutex::new(()),
            checked: Mutex::new(None),
            checking: tokio::sync::Mutex::new(()),
            work_queued: Notify::new(),
            responded: broadcast::Sender::new(256),
            backlog: Backlog::default(),
            parser: ParserThread::spawn()?,
            watched_tables,
        })))
    }

    /// Whether the database is a file in the data directory.
    pub fn is_embedded(&self) -> bool {
        self.0.writer.is_some()
    }

    fn cached_catalog(&self) -> Arc<Catalog> {
        self.0.catalog.read().clone()
    }

    /// The catalog as it was at most `age` ago. Callers that wait together share one query.
    pub async fn catalog(&self, age: Duration) -> Result<Arc<Catalog>> {
        let asked = Instant::now();
        let recent =
            || self.0.checked.lock().filter(|checked| *checked + age >= asked).map(|_| self.cached_catalog());
        if let Some(catalog) = recent() {
            return Ok(catalog);
        }
        let _one_check = in_time(self.0.checking.lock()).await?;
        if let Some(catalog) = recent() {
            return Ok(catalog);
        }
        let (store, began) = (self.clone(), Instant::now());
        let catalog =
            in_time(self.read(move |conn| Ok(store.catalog_at(conn, CatalogLock::None)?))).await??;
        *self.0.checked.lock() = Some(began);
        Ok(catalog)
    }

    /// The catalog as this transaction sees it.
    pub fn catalog_at(&self, conn: &mut Conn, lock: CatalogLock) -> QueryResult<Arc<Catalog>> {
        let stamp = Catalog::read_stamp(conn, lock)?;
        let fresh = || Some(self.cached_catalog()).filter(|catalog| catalog.stamp == stamp);
        if let Some(catalog) = fresh() {
            return Ok(catalog);
        }
        let _one_loader = self.0.loading.lock();
        fresh().map(Ok).unwrap_or_else(|| {
            let catalog = Arc::new(Catalog::load(conn)?);
            *self.0.catalog.write() = catalog.clone();
            Ok(catalog)
        })
    }

    pub fn backlog(&self) -> &Backlog {
        &self.0.backlog
    }

    pub fn parser(&self) -> &ParserThread {
        &self.0.parser
    }

    /// A hint that saves this process's queue a wait; the queue also polls.
    pub fn work_queued(&self) -> &Notify {
        &self.0.work_queued
    }

    /// A hint to this process's waiting callers that a call has its response; they also poll.
    pub fn responded(&self) -> &broadcast::Sender<DeliveryId> {
        &self.0.responded
    }
}

/// For waits that a database which has gone silent would make endless.
async fn in_time<T>(wait: impl Future<Output = T>) -> Result<T> {
    tokio::time::timeout(CONNECTION_WAIT, wait).await.map_err(|_| unavailable("no answer came in time"))
}

/// A bug in one piece of work must neither stop the writer nor leave a transaction open.
fn contain<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Code::Internal.because("Something went wrong; the log says what.")))
}

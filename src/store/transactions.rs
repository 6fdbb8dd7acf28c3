//! Running a closure in a transaction, off the async threads.
//!
//! Hundreds of places call these functions, each with its own closure and result type. Both are boxed at once, so that
//! the machinery behind them is compiled one time.

use std::any::Any;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;

use super::catalog::{Catalog, CatalogLock};
use super::revisions::{Baseline, ConfigurationChange};
use super::{CONNECTION_WAIT, Conn, Store, checkpoints, unavailable};
use crate::domain::problem::Result;

/// The result of a closure, whatever its type.
pub(crate) type AnyResult = Result<Box<dyn Any + Send>>;
/// What a transaction does.
pub(super) type TransactionJob = Box<dyn FnOnce(&mut Conn) -> AnyResult + Send>;
type ConfigureJob = Box<dyn FnOnce(&mut Conn, &Catalog) -> AnyResult + Send>;
/// Sees what a change of configuration did, with the catalog from before it. An error undoes the change.
pub(crate) type Review = Box<dyn FnOnce(&mut Conn, &Catalog, ConfigurationChange) -> Result<()> + Send>;

/// Runs a transaction when it is awaited, and gives its closure's result.
#[must_use = "the transaction runs only when this is awaited"]
pub struct TxFuture<'a, T>(BoxFuture<'a, AnyResult>, PhantomData<fn() -> T>);

impl<'a, T> TxFuture<'a, T> {
    /// `future` must give a `T` that `erase` has boxed.
    pub(crate) fn new(future: BoxFuture<'a, AnyResult>) -> Self {
        Self(future, PhantomData)
    }
}

impl<T: 'static> Future for TxFuture<'_, T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Poll::Ready(match std::task::ready!(self.0.as_mut().poll(context)) {
            Ok(value) => Ok(*value.downcast().expect("the closure returned this type")),
            Err(problem) => Err(problem),
        })
    }
}

pub(crate) fn erase<T: Send + 'static>(result: Result<T>) -> AnyResult {
    match result {
        Ok(value) => Ok(Box::new(value)),
        Err(problem) => Err(problem),
    }
}

impl Store {
    /// Runs `query` against one consistent view of the database.
    pub fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut Conn) -> Result<T> + Send + 'static,
    ) -> TxFuture<'_, T> {
        TxFuture::new(self.read_job(Box::new(|conn| erase(query(conn)))))
    }

    /// Runs `change` atomically, and returns once it is on disk. An error undoes all of it.
    pub fn write<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut Conn) -> Result<T> + Send + 'static,
    ) -> TxFuture<'_, T> {
        TxFuture::new(self.write_job(Box::new(|conn| erase(change(conn)))))
    }

    /// A write that changes configuration. These run one at a time, and each is given the current catalog.
    /// Whatever it changes gets its next revision.
    pub fn configure<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut Conn, &Catalog) -> Result<T> + Send + 'static,
    ) -> TxFuture<'_, T> {
        let job = Box::new(|conn: &mut Conn, catalog: &Catalog| erase(change(conn, catalog)));
        TxFuture::new(self.configure_reviewed(job, Box::new(|_, _, _| Ok(()))))
    }

    /// Moves everything that is committed into SQLite's main file, for whoever copies that file after a stop.
    pub async fn checkpoint(&self) {
        if self.is_embedded() {
            let job = |conn: &mut Conn| {
                checkpoints::copy_now(conn);
                erase(Ok(()))
            };
            self.on_pool(Box::new(job)).await.ok();
        }
    }

    fn read_job(&self, job: TransactionJob) -> BoxFuture<'_, AnyResult> {
        Box::pin(self.on_pool(Box::new(|conn| conn.reading(job))))
    }

    fn write_job(&self, job: TransactionJob) -> BoxFuture<'_, AnyResult> {
        match &self.0.writer {
            Some(writer) => Box::pin(writer.write(job)),
            None => Box::pin(self.on_pool(Box::new(|conn| conn.writing(job)))),
        }
    }

    pub(crate) fn configure_reviewed(&self, job: ConfigureJob, review: Review) -> BoxFuture<'_, AnyResult> {
        let store = self.clone();
        let restamping = move |conn: &mut Conn| {
            let catalog = store.catalog_at(conn, CatalogLock::Exclusive)?;
            let baseline = Baseline::take(conn, &store.0.watched_tables)?;
            let result = job(conn, &catalog)?;
            let made = baseline.raise(conn, &catalog.revisions)?;
            review(conn, &catalog, made)?;
            Catalog::restamp(conn)?;
            Ok(result)
        };
        Box::pin(async {
            let result = self.write_job(Box::new(restamping)).await;
            let _after_any_running_check = self.0.checking.lock().await;
            *self.0.checked.lock() = None;
            result
        })
    }

    async fn on_pool(&self, job: TransactionJob) -> AnyResult {
        let (pool, span) = (self.0.pool.clone(), tracing::Span::current());
        let permit = tokio::time::timeout(CONNECTION_WAIT, self.0.permits.clone().acquire_owned()).await;
        let permit =
            permit.map_err(|_| unavailable("no connection came free in time"))?.map_err(unavailable)?;
        let working = tokio::task::spawn_blocking(move || {
            let (_permit, _request) = (permit, span.entered());
            job(&mut *pool.get().map_err(unavailable)?)
        });
        working.await.map_err(unavailable)?
    }
}

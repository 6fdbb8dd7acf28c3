//! SQLite's one writer. It commits everything that is waiting in one transaction, so many writes share a sync.

use std::thread::JoinHandle;

use tokio::sync::{mpsc, oneshot};

use super::checkpoints::Checkpoints;
use super::transactions::{AnyResult, TransactionJob};
use super::{Conn, Location, contain, unavailable};
use crate::domain::problem::Problem;

const QUEUE_LENGTH: usize = 1024;
const MAX_GROUP: usize = 256;

/// A write that waits for the writer, and the channel on which its caller waits for the result.
type QueuedJob = (TransactionJob, oneshot::Sender<AnyResult>);

/// The handle to the thread that does every write on SQLite.
pub(super) struct Writer {
    jobs: Option<mpsc::Sender<QueuedJob>>,
    thread: Option<JoinHandle<()>>,
}

impl Writer {
    pub(super) fn spawn(mut conn: Conn, location: Location) -> anyhow::Result<Self> {
        conn.run("PRAGMA cache_size = -8000; PRAGMA wal_autocheckpoint = 0")?;
        let (jobs, mut waiting) = mpsc::channel(QUEUE_LENGTH);
        let thread = std::thread::Builder::new().name("writer".to_owned()).spawn(move || {
            let mut checkpoints = Checkpoints::of(location);
            while let Some(first) = waiting.blocking_recv() {
                // A job that arrives while the transaction is open joins it, and shares its sync.
                let later = std::iter::from_fn(|| waiting.try_recv().ok());
                commit(&mut conn, std::iter::once(first).chain(later).take(MAX_GROUP));
                checkpoints.after_commit(&mut conn);
            }
        })?;
        Ok(Self { jobs: Some(jobs), thread: Some(thread) })
    }

    pub(super) async fn write(&self, job: TransactionJob) -> AnyResult {
        let (answer, answered) = oneshot::channel();
        let jobs = self.jobs.as_ref().ok_or_else(|| unavailable("the writer has stopped"))?;
        jobs.send((job, answer)).await.map_err(unavailable)?;
        answered.await.map_err(unavailable)?
    }
}

impl Drop for Writer {
    /// Waits for the connection to close, which folds the write-ahead log into the database file.
    fn drop(&mut self) {
        self.jobs = None;
        let other_thread =
            self.thread.take().filter(|thread| thread.thread().id() != std::thread::current().id());
        if other_thread.is_some_and(|thread| thread.join().is_err()) {
            tracing::error!("the writer stopped abnormally");
        }
    }
}

fn commit(conn: &mut Conn, group: impl Iterator<Item = QueuedJob>) {
    let step = |conn: &mut Conn, sql| conn.run(sql).map_err(Problem::from);
    let mut open = step(conn, "BEGIN IMMEDIATE");
    let mut answers = Vec::new();
    for (job, answer) in group {
        // A savepoint copies every page that is changed, and the first job has nothing before it to save.
        let (begin, keep, undo) = match answers.is_empty() {
            true => ("", "", "ROLLBACK; BEGIN IMMEDIATE"),
            false => ("SAVEPOINT job", "RELEASE job", "ROLLBACK TO job; RELEASE job"),
        };
        // A full disk makes SQLite end the whole transaction. There is then nothing to undo, `open` becomes an
        // error, and no later job runs outside a transaction.
        open = open.and_then(|()| step(conn, begin));
        let result = open.clone().and_then(|()| contain(|| job(conn)));
        open = open.and_then(|()| step(conn, if result.is_ok() { keep } else { undo }));
        answers.push((answer, result));
    }
    let committed = open.and_then(|()| step(conn, "COMMIT"));
    if committed.is_err() && conn.run("ROLLBACK").is_err() {
        tracing::debug!("the failed transaction had already ended");
    }
    for (answer, result) in answers {
        // The caller may have gone. Its write stays all the same.
        drop(answer.send(committed.clone().and(result)));
    }
}

//! Copies SQLite's write-ahead log into the database while the writer goes on. Left to SQLite, the commit that fills
//! the log does that, and every sender waits for it.

use std::thread::JoinHandle;

use diesel::QueryResult;
use diesel::sqlite::WalCheckpointMode;

use super::{Conn, Location};

const FULL_PAGES: i64 = 12_000;
/// Each pass copies what was committed during the one before, so less is left for the writer.
const PASSES: usize = 5;

/// Decides after each commit whether to copy SQLite's write-ahead log, and does so on a second thread.
pub(super) struct Checkpoints {
    location: Location,
    copying: Option<JoinHandle<()>>,
}

impl Checkpoints {
    pub(super) fn of(location: Location) -> Self {
        Self { location, copying: None }
    }

    pub(super) fn after_commit(&mut self, writer: &mut Conn) {
        report(self.advance(writer));
    }

    /// The log starts over only if all of it is copied between two commits, so the writer copies the last of it.
    fn advance(&mut self, writer: &mut Conn) -> anyhow::Result<()> {
        if self.copying.take_if(|copying| copying.is_finished()).is_some() {
            checkpoint(writer, WalCheckpointMode::Passive)?;
        } else if self.copying.is_none() && checkpoint(writer, WalCheckpointMode::Noop)? >= FULL_PAGES {
            let (location, thread) = (self.location.clone(), std::thread::Builder::new());
            self.copying = Some(thread.name("checkpoint".to_owned()).spawn(move || report(copy(&location)))?);
        }
        Ok(())
    }
}

impl Drop for Checkpoints {
    fn drop(&mut self) {
        self.copying.take().map(JoinHandle::join);
    }
}

pub(super) fn copy_now(conn: &mut Conn) {
    report(checkpoint(conn, WalCheckpointMode::Passive).map(drop).map_err(Into::into));
}

fn copy(location: &Location) -> anyhow::Result<()> {
    let mut conn = location.open()?;
    Ok((0..PASSES).try_for_each(|_| checkpoint(&mut conn, WalCheckpointMode::Passive).map(drop))?)
}

/// Returns the log's length in pages.
fn checkpoint(conn: &mut Conn, mode: WalCheckpointMode) -> QueryResult<i64> {
    let Conn::Sqlite(conn) = conn else { return Ok(0) };
    Ok(conn.wal_checkpoint(None, mode)?.log_frames.unwrap_or(0))
}

/// A failure loses nothing: the log keeps what was not copied.
fn report(result: anyhow::Result<()>) {
    if let Err(error) = result {
        tracing::warn!(%error, "the write-ahead log could not be copied into the database");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_log_starts_over_although_a_reader_and_a_later_commit_outlast_the_copy() {
        let directory = tempfile::tempdir().unwrap();
        let location = Location::Sqlite(directory.path().join("test.db"));
        let (mut writer, mut checkpoints) = (location.open().unwrap(), Checkpoints::of(location));
        writer.run("PRAGMA wal_autocheckpoint = 0; CREATE TABLE blobs (bytes BLOB)").unwrap();
        let commit = |writer: &mut Conn, pages: i64| {
            writer.run(&format!("INSERT INTO blobs VALUES (zeroblob({pages} * 2048))")).unwrap();
            checkpoint(writer, WalCheckpointMode::Noop).unwrap()
        };

        commit(&mut writer, 10);
        checkpoints.after_commit(&mut writer);
        assert!(checkpoints.copying.is_none());

        commit(&mut writer, FULL_PAGES);
        let mut reader = checkpoints.location.open().unwrap();
        reader.run("BEGIN; SELECT count(*) FROM blobs").unwrap();
        checkpoints.after_commit(&mut writer);
        while !checkpoints.copying.as_ref().unwrap().is_finished() {
            std::thread::yield_now();
        }
        assert!(commit(&mut writer, 10) > FULL_PAGES);

        drop(reader);
        checkpoints.after_commit(&mut writer);
        assert!(commit(&mut writer, 10) < 20);
    }
}

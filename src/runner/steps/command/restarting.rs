//! Trying a contained command again after an interruption, from the files that it first started with.

use std::io;
use std::os::unix::fs::FileTypeExt;

use walkdir::WalkDir;

use super::starting_files::{AttemptFiles, StoredFiles};
use crate::clients::sandbox::Job;
use crate::domain::commands::{CommandConfig, Mount};
use crate::domain::steps::spending::is_priced;
use crate::runner::steps::git_checkout::LocalFiles;
use crate::runner::steps::prelude::*;
use crate::store::ledger::run_changes::RunChange;
use crate::store::ledger::runs::StartingFiles;

/// How far into each mount sockets are looked for. A mount can be as large as a toolchain.
const SOCKET_DEPTH: usize = 2;
const SOCKET_ENTRIES: usize = 10_000;

impl Execution<'_> {
    fn attempt_files(&self) -> AttemptFiles {
        let folder = self.app_state.checkout_directory(&self.run.id).join("attempt");
        AttemptFiles {
            tree: self.work_tree(),
            folder,
            step: self.record.position,
            attempt: self.record.attempts,
        }
    }

    /// What may be done if this attempt is interrupted. It is recorded with the attempt, so a later change to the
    /// command cannot make harmless what has already run.
    pub(super) async fn repeatability(
        &self,
        registered: &CommandConfig,
        job: &Job,
        max_cost: Option<Usd>,
        change: Option<&RunChange>,
    ) -> Repeatability {
        if registered.repeatable {
            return Repeatability::Repeatable;
        }
        // Without a meter an interrupted attempt is charged all that it reserved, which leaves no money for another.
        let may_have_money_left = registered.model_provider.is_some() || !is_priced(max_cost, false);
        let is_contained = registered.reaches_only_its_model()
            && job.directory == self.app_state.run_directory(&self.run.id)
            && self.tool_call.is_none();
        if !is_contained || !may_have_money_left {
            return Repeatability::Once;
        }
        let (files, mounts) = (self.attempt_files(), registered.mounts.clone());
        let stored = match change {
            Some(change) => Some(StoredFiles {
                number: change.number,
                is_whole: change.is_whole(),
                is_everything: self.local_files(change).await == Some(LocalFiles::Made),
            }),
            None => None,
        };
        let keep = move || match (mounts.iter().any(has_socket), stored) {
            (true, _) => Ok(None),
            (false, Some(stored)) => files.keep_checkout(&stored).map(Some),
            (false, None) => files.keep().map(Some),
        };
        match blocking(keep).await {
            Ok(starting) => starting.map_or(Repeatability::Once, Repeatability::Contained),
            Err(error) => {
                tracing::info!(run = %self.run.id, %error, "a command's files were not copied, so an interruption would need a person");
                Repeatability::Once
            }
        }
    }

    /// Takes back what an interrupted attempt did to the run's files. If that cannot be done, or the step may not be
    /// tried again, a person is asked.
    pub(in crate::runner) async fn undo_interrupted_attempt(
        &mut self,
        starting: StartingFiles,
    ) -> StepResult<()> {
        let (files, in_a_row) = (self.attempt_files(), self.record.state.interruptions + 1);
        let retry = self.context.step.retry.unwrap_or_default();
        if !retry.goes_on_after_interruption(self.record.attempts_in_a_row(), in_a_row) {
            let why = match in_a_row {
                1 => "It was interrupted, and its step allows no further attempt.".to_owned(),
                _ => format!(
                    "It was interrupted {in_a_row} times in a row, so it is not tried again by itself."
                ),
            };
            return Err(StepHalt::Unknown(why));
        }
        let change = match starting {
            StartingFiles::Stored(number) => self.go_back_to_change(number).await?,
            StartingFiles::Fresh | StartingFiles::Copied => None,
        };
        let is_copy_back = blocking(move || files.restore(starting)).await.map_err(|error| {
            StepHalt::Unknown(match error.kind() {
                io::ErrorKind::NotFound => {
                    "It was interrupted, and the files that it started with are not on this server."
                        .to_owned()
                }
                _ => format!(
                    "It was interrupted, and the files that it started with could not be put back: {error}."
                ),
            })
        })?;
        if let Some(change) = change.filter(|_| is_copy_back) {
            self.mark_files(LocalFiles::Left, &change).await?;
        }
        self.record.state.0.restarts += 1;
        Ok(())
    }

    /// Deletes what was kept in order to undo the current attempt, which has ended.
    pub(in crate::runner) async fn forget_starting_files(&self) {
        let files = self.attempt_files();
        if let Err(error) = blocking(move || files.forget()).await {
            tracing::warn!(run = %self.run.id, %error, "the copy of a command's files could not be deleted");
        }
    }

    /// Refuses files that an interrupted attempt at an earlier step left here, while another server finished that step.
    pub(in crate::runner) async fn require_finished_files(&self) -> StepResult<()> {
        let files = self.attempt_files();
        if blocking(move || Ok(files.are_left_by_another_step())).await.unwrap_or(false) {
            let error = "this server has only the files of an interrupted attempt; replicas need one data directory \
                         for a run's files";
            return Err(error.to_owned().into());
        }
        Ok(())
    }
}

/// Mounting a socket or a pipe read-only does not keep a command from talking to whatever is behind it.
fn has_socket(mount: &Mount) -> bool {
    let kind = |entry: walkdir::DirEntry| match entry.depth() {
        0 => std::fs::metadata(entry.path()).map_or(entry.file_type(), |target| target.file_type()),
        _ => entry.file_type(),
    };
    let entries = WalkDir::new(&mount.path).max_depth(SOCKET_DEPTH).into_iter().flatten();
    entries.take(SOCKET_ENTRIES).map(kind).any(|kind| kind.is_socket() || kind.is_fifo())
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

//! The run's change. The database has it, and this server's files are only a copy that may be out of date.

use std::sync::Arc;

use crate::clients::git::{Mask, WorkTree};
use crate::domain::git::changes::{ChangeSummary, MAX_STORED_FILES, MAX_STORED_MEGABYTES};
use crate::domain::git::diff::FileDiff;
use crate::runner::execution::write_under_lease;
use crate::runner::steps::prelude::*;
use crate::runner::steps::secrets::off_thread;
use crate::store::ledger::run_changes::{PartKind, RunChange};

/// Reading the files is not cut short by a cancel, after which the change is still wanted.
const READING_TIME: Duration = Duration::from_mins(5);

/// How this server's files stand to the stored change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::runner::steps) enum LocalFiles {
    /// They were made from it, and hold nothing else.
    Made,
    /// A command left them so. They may also hold files that are ignored.
    Left,
    /// A command was started in them, and what it did has not been stored.
    InUse,
}

impl LocalFiles {
    fn mark(self, change: &RunChange) -> String {
        let state = match self {
            Self::Made => "made",
            Self::Left => "left",
            Self::InUse => "in use",
        };
        format!("{} {state}", change.stamp)
    }
}

impl Execution<'_> {
    pub(in crate::runner::steps) async fn stored_change(&self) -> StepResult<Option<RunChange>> {
        let run = self.run.id.clone();
        Ok(self.app_state.store.read(move |conn| Ok(RunChange::latest(conn, &run)?)).await?)
    }

    /// `None` if this server has no files of the run, or if another has changed the run's files since it had them.
    pub(in crate::runner::steps) async fn local_files(&self, change: &RunChange) -> Option<LocalFiles> {
        let mark = Some(self.work_tree()).filter(WorkTree::exists)?.mark().await?;
        [LocalFiles::Made, LocalFiles::Left, LocalFiles::InUse]
            .into_iter()
            .find(|state| state.mark(change) == mark)
    }

    pub(in crate::runner::steps) async fn mark_files(
        &self,
        state: LocalFiles,
        change: &RunChange,
    ) -> StepResult<()> {
        Ok(self.work_tree().set_mark(state.mark(change)).await?)
    }

    /// The run's change, which this server's files hold once this returns. `None` if the run has no checkout.
    pub(in crate::runner::steps) async fn have_checkout(
        &mut self,
        scope: &Scope<'_>,
    ) -> StepResult<Option<RunChange>> {
        let Some(checked_out) = self.checked_out(scope) else {
            self.require_finished_files().await?;
            return self.require_kept_files(scope).map(|()| None);
        };
        let tree = self.work_tree();
        Ok(Some(match self.stored_change().await? {
            Some(change) => match self.local_files(&change).await {
                Some(LocalFiles::Made | LocalFiles::Left) => change,
                Some(LocalFiles::InUse) => self.store_change(change).await?,
                None => self.make_files(change).await?,
            },
            // The run was open when the server began to store changes, and has its own on this disk only.
            None if tree.exists() && tree.mark().await.is_none() => {
                self.require_finished_files().await?;
                let unchanged = self.new_change(tree.head().await?, tree.head_tree().await?)?;
                self.store_files(unchanged, false).await?
            }
            None if checked_out.is_touched => {
                return Err("the run's changed files are no longer kept; run it again".to_owned().into());
            }
            None => {
                let repository = self.repository().await?;
                self.check_out(&repository, &checked_out.target.commit).await?
            }
        }))
    }

    /// Stores what the files hold now, given the change that they held before. A change that cannot be read or is too
    /// large fails nothing here, since a later command may mend that.
    pub(in crate::runner::steps) async fn store_change(&self, earlier: RunChange) -> StepResult<RunChange> {
        self.store_files(earlier, true).await
    }

    async fn store_files(&self, mut earlier: RunChange, is_stored: bool) -> StepResult<RunChange> {
        // On a shared volume, whoever has taken the run is at work in the same files.
        write_under_lease(self.app_state, self.lease, |_, _| Ok(())).await?;
        let read = tokio::time::timeout(READING_TIME, self.work_tree().snapshot()).await;
        let slow = || ClientError::permanent("Reading its files took over 5 minutes.");
        let change = match read.unwrap_or_else(|_| Err(slow())) {
            Ok(read) if read.tree != earlier.tree => {
                let mut change = self.new_change(earlier.base_commit, read.tree)?;
                change.summary.0 = read.summary;
                self.store_parts(&mut change).await?;
                self.insert_change(change, true).await?
            }
            unchanged => {
                let summary = &mut earlier.summary.0;
                match unchanged {
                    Ok(read) => {
                        *summary = ChangeSummary {
                            is_masked: summary.is_masked,
                            has_patch: summary.has_patch,
                            has_work_set_aside: summary.has_work_set_aside || read.summary.has_work_set_aside,
                            ..read.summary
                        };
                    }
                    Err(error) => summary.fault = Some(self.without_secrets(&error.message).await?),
                }
                let store = move |conn: &mut _, _: &_| {
                    if is_stored { earlier.restamp(conn) } else { earlier.insert(conn, false) }
                };
                write_under_lease(self.app_state, self.lease, store).await?
            }
        };
        let state = if change.summary.fault.is_some() { LocalFiles::InUse } else { LocalFiles::Left };
        self.mark_files(state, &change).await?;
        Ok(change)
    }

    async fn store_parts(&self, change: &mut RunChange) -> StepResult<()> {
        if change.summary.files == 0 {
            return Ok(());
        }
        let (tree, finder) = (self.work_tree(), self.secret_finder().await?);
        let mask: Mask = Arc::new(move |bytes: &[u8]| finder.mask_given(bytes));
        self.store_part(change, PartKind::Pack, tree.pack(&change.tree).await?).await?;
        let patch = tree.patch(&change.tree, &mask).await?;
        (change.summary.0.is_masked, change.summary.0.has_patch) = (patch.is_masked, patch.text.is_some());
        let read = move || {
            let text = patch.text.unwrap_or_default();
            (json!(FileDiff::list(&patch.files, &text)).to_string(), text)
        };
        let (preview, text) = off_thread(read).await?;
        self.store_part(change, PartKind::Preview, preview.into_bytes()).await?;
        self.store_part(change, PartKind::Patch, text).await
    }

    async fn store_part(&self, change: &mut RunChange, kind: PartKind, part: Vec<u8>) -> StepResult<()> {
        change.bytes += part.len() as i64;
        let (vault, of) = (self.app_state.vault.clone(), change.clone());
        for piece in off_thread(move || of.seal(&vault, kind, &part)).await?? {
            write_under_lease(self.app_state, self.lease, move |conn, _| piece.insert(conn)).await?;
        }
        Ok(())
    }

    /// Replaces this server's files with those of the stored change.
    async fn make_files(&mut self, change: RunChange) -> StepResult<RunChange> {
        if let Some(fault) = &change.summary.fault {
            return Err(format!(
                "the run's changed files are not on this server, and could not be stored: {fault}"
            )
            .into());
        }
        if !change.is_whole() {
            let error = format!(
                "the run's changed files are not on this server, and were too many to store, which is over \
                 {MAX_STORED_FILES} files or {MAX_STORED_MEGABYTES} MB; have .gitignore leave out what a build makes"
            );
            return Err(StepHalt::failed(FailureCause::ChangeTooLarge, error));
        }
        let (tree, repository) = (self.work_tree(), self.repository().await?);
        self.unless_stopped(tree.check_out(&repository, &change.base_commit)).await??;
        if change.summary.files > 0 {
            let (vault, of) = (self.app_state.vault.clone(), change.clone());
            let pack =
                self.app_state.store.read(move |conn| Ok(of.read(conn, &vault, PartKind::Pack)?)).await?;
            let pack =
                pack.map_err(|problem| format!("the run's stored change cannot be read: {problem}"))?;
            self.unless_stopped(tree.unpack(pack, &change.tree)).await??;
        }
        self.mark_files(LocalFiles::Made, &change).await?;
        Ok(change)
    }

    /// Records that the run has no change against this commit, whose tree this is.
    pub(in crate::runner::steps) async fn start_change_at(
        &self,
        commit: &str,
        tree: String,
    ) -> StepResult<RunChange> {
        self.insert_change(self.new_change(commit.to_owned(), tree)?, false).await
    }

    /// Drops whatever was stored after the change with this number, and makes every server's files out of date.
    pub(in crate::runner::steps) async fn go_back_to_change(
        &self,
        number: i32,
    ) -> StepResult<Option<RunChange>> {
        let go_back = move |conn: &mut _, run: &_| RunChange::go_back_to(conn, run, number);
        Ok(write_under_lease(self.app_state, self.lease, go_back).await?)
    }

    fn new_change(&self, commit: String, tree: String) -> StepResult<RunChange> {
        Ok(RunChange::new(&self.app_state.vault, &self.run.id, commit, tree)?)
    }

    async fn insert_change(&self, change: RunChange, keeps_previous: bool) -> StepResult<RunChange> {
        Ok(write_under_lease(self.app_state, self.lease, move |conn, _| change.insert(conn, keeps_previous))
            .await?)
    }
}

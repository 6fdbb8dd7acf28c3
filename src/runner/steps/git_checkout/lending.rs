//! Lending the checkout, or a copy of it, to a command.

use super::{CheckedOut, LocalFiles};
use crate::clients::git::ChangeCopy;
use crate::clients::sandbox::Job;
use crate::runner::steps::prelude::*;
use crate::store::ledger::run_changes::RunChange;

/// The longest that history is waited for. It also gets at most a quarter of what is left of the run's time.
const HISTORY_TIME: Duration = Duration::from_mins(2);

impl Execution<'_> {
    /// Gives a job that works in the checkout a repository of its own. It returns the change to pass to `store_change`
    /// when the command has ended, or `None` if the job works elsewhere.
    pub(in crate::runner::steps) async fn lend_checkout(
        &mut self,
        change: Option<RunChange>,
        job: &mut Job,
        scope: &Scope<'_>,
    ) -> StepResult<Option<RunChange>> {
        let tree = self.work_tree();
        let Some((change, CheckedOut { target, depth, .. })) =
            change.zip(self.checked_out(scope)).filter(|_| job.directory == tree.files)
        else {
            return Ok(None);
        };
        self.have_history(&change.base_commit, depth).await?;
        tree.lend(job, &target.branch, &change.base_commit).await?;
        self.mark_files(LocalFiles::InUse, &change).await?;
        Ok(Some(change))
    }

    /// Makes a job work in a copy of exactly what would be published. Nothing that it does there is kept.
    pub(in crate::runner::steps) async fn copy_of_change(
        &mut self,
        job: &mut Job,
        scope: &Scope<'_>,
    ) -> StepResult<ChangeCopy> {
        let (change, CheckedOut { target, depth, .. }) = self
            .have_checkout(scope)
            .await?
            .zip(self.checked_out(scope))
            .ok_or("no earlier step checked anything out".to_owned())?;
        if let Some(fault) = &change.summary.fault {
            return Err(format!("the run's changed files cannot be read: {fault}").into());
        }
        self.have_history(&change.base_commit, depth).await?;
        let (tree, at) = (self.work_tree(), self.record.started_at);
        Ok(self.unless_stopped(tree.copy(job, &target.branch, &change.tree, at)).await??)
    }

    /// Fetches the history, unless this server has it. If commands get only the commit itself, this says why.
    pub(super) async fn have_history(&mut self, commit: &str, depth: u32) -> StepResult<Option<String>> {
        let tree = self.work_tree();
        if tree.has_history_of(commit).await {
            return Ok(None);
        }
        if depth == 1 {
            self.unless_stopped(tree.begin_history(commit)).await??;
            return Ok(None);
        }
        let time = HISTORY_TIME.min(self.deadline.saturating_sub(self.app_state.clock.elapsed()) / 4);
        let repository = self.repository().await?;
        Ok(self.unless_stopped(tree.fetch_history(&repository, commit, depth, time)).await??.err())
    }
}

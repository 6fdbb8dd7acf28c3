//! The files that only the host can tell to be part of a repository's CI.

use super::refused_for;
use crate::clients::git_host::Repository;
use crate::domain::git::changes::FileChange;
use crate::runner::steps::prelude::*;
use crate::store::ledger::run_changes::RunChange;

impl Execution<'_> {
    /// Fails if the change touches one, as it does for a workflow that is known by its path.
    pub(super) async fn check_ci_files(&self, repository: &Repository, change: &RunChange) -> StepResult<()> {
        if change.summary.files == 0 {
            return Ok(());
        }
        let changed = self.work_tree().changes(&change.tree).await?;
        let paths = Vec::from_iter(changed.iter().map(FileChange::path));
        match repository.ci_file_among(&change.base_commit, &paths).await? {
            Some(path) => {
                let why = format!("the pipeline file {} was changed", clip(&path, 200));
                Err(refused_for(FailureCause::RefusedFile, why))
            }
            None => Ok(()),
        }
    }
}

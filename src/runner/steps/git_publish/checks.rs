//! What a change must pass before it is committed.

use super::{refused, refused_for};
use crate::domain::git::changes;
use crate::domain::steps::verification::Verification;
use crate::runner::steps::prelude::*;
use crate::store::ledger::run_changes::RunChange;

impl Execution<'_> {
    /// Fails unless the change may be published. The change may be empty.
    pub(super) async fn check_change(&mut self, change: &RunChange) -> StepResult<()> {
        if let Some(fault) = &change.summary.fault {
            return Err(refused(format!("the run's changed files cannot be read: {fault}")));
        }
        let changed = self.work_tree().changes(&change.tree).await?;
        if let Some((cause, why)) = changes::refusal(&changed, &change.summary) {
            // A file's name may be a secret.
            return Err(refused_for(cause, self.without_secrets(&why).await?));
        }
        if let Verification::Failed { command, .. } = self.verification(&change.tree) {
            let why = format!("the change failed its check, {command}");
            return Err(refused_for(FailureCause::ChecksFailed, why));
        }
        Ok(())
    }
}

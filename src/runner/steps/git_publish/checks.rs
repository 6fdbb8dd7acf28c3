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
        if change.summary.files == 0 && change.summary.has_work_set_aside {
            let why = "a command left its work in a git stash or on another branch, and the working directory \
                       without a change. Only the working directory is kept, so run it again";
            return Err(refused_for(FailureCause::WorkSetAside, why));
        }
        let why = match self.verification(&change.tree) {
            Verification::Failed { command, .. } => format!("the change failed its check, {command}"),
            Verification::FailedEarlier { command } if change.summary.files > 0 => format!(
                "the change failed its check, {command}, which was not run again after the files changed"
            ),
            _ => return Ok(()),
        };
        Err(refused_for(FailureCause::ChecksFailed, why))
    }
}

//! What a command does besides when it verifies the run's change.

use crate::domain::git::{logs, markdown};
use crate::domain::steps::command::Outputs;
use crate::domain::steps::verification::{Check, Verification};
use crate::runner::steps::command_log::CommandLog;
use crate::runner::steps::prelude::*;

/// How much of the end of a check's output later steps get.
const MAX_OUTPUT_CHARS: usize = 16_000;

impl Execution<'_> {
    /// What the run's checks say about the git tree with this id.
    pub(in crate::runner) fn verification(&self, tree: &str) -> Verification {
        Verification::of(tree, &self.context.checks)
    }

    pub(super) async fn has_nothing_to_verify(&mut self, scope: &Scope<'_>) -> StepResult<bool> {
        let change = self.have_checkout(scope).await?;
        Ok(change.is_some_and(|change| change.summary.files == 0 && change.is_whole()))
    }

    /// Whether the way in which a command ended says something about the change. Its own time limit and its `limits`
    /// do, since a change can hang or swell its tests. The end of the run's wall clock does not.
    pub(super) fn is_verdict(&self, ended: &StepResult<Option<i32>>) -> bool {
        match ended {
            Ok(_) => true,
            Err(StepHalt::Failed(killed)) => {
                matches!(killed.kind, FailureKind::Time | FailureKind::Limit)
                    && self.check_wall_clock().is_ok()
            }
            Err(_) => false,
        }
    }

    /// Records what the command found on this tree. `fault` says how it failed, if it did.
    pub(super) fn record_check(
        &mut self,
        command: &str,
        tree: &str,
        fault: Option<String>,
        log: &CommandLog,
        outputs: Outputs,
    ) -> Outputs {
        let (step, passed) = (self.record.step_id.clone(), fault.is_none());
        self.record.state.0.check =
            Some(Check { step, command: command.to_owned(), tree: tree.to_owned(), passed });
        let verdict = match fault {
            None => format!("The change passed its check, {command}"),
            Some(fault) => format!("The change failed its check, {command}: {}", fault.trim_end_matches('.')),
        };
        let output = match logs::excerpt(&log.ending(), MAX_OUTPUT_CHARS).trim() {
            "" => format!("{verdict}. It printed nothing."),
            printed => format!("{verdict}. The end of what it printed:\n{}", markdown::fenced(printed)),
        };
        self.describe(verdict);
        Outputs { passed: Some(passed), output: Some(output), ..outputs }
    }
}

//! The `control.repeat` step. Each visit begins a round, or ends the repeat.

use super::prelude::*;
use crate::domain::invalid::read;
use crate::domain::steps::control_repeat::{Outputs, RepeatStep};
use crate::domain::steps::verification::Check;

impl Executor for RepeatStep {
    async fn execute(&self, work: &mut Execution<'_>, step: &Step, scope: &Scope<'_>) -> StepResult<Outputs> {
        let next = match read::<Outputs>(&scope.steps[&step.id]).ok() {
            None => self.first_round(0, scope)?,
            Some(last) => {
                let (rounds, over) = (counted(last.round, "round"), Outputs { repeating: false, ..last });
                let Some(unmet) = self.unmet(scope) else {
                    work.describe(format!("Its condition held after {rounds}"));
                    return Ok(over);
                };
                match last.next_round() {
                    Some(next) => next,
                    // Only a resume leads to a second attempt, and it gives the step all of its rounds again.
                    None if work.record.attempts > 1 => self.first_round(last.round, scope)?,
                    None => return Err(work.out_of_rounds(over, &rounds, &unmet)),
                }
            }
        };
        work.describe(format!("Began round {} of at most {}", next.round, next.round + next.rounds_left));
        Ok(next)
    }
}

impl Execution<'_> {
    fn out_of_rounds(&self, output: Outputs, rounds: &str, unmet: &str) -> StepHalt {
        let (cause, error) = match self.failed_check_of_last_round() {
            Some(Check { command, .. }) => (
                Some(FailureCause::ChecksFailed),
                format!("the change still failed its check, {command}, after {rounds}"),
            ),
            None => (None, format!("its condition still did not hold after {rounds}. {unmet}")),
        };
        StepHalt::Failed(StepFailure { output: Some(json!(output)), cause, ..StepFailure::permanent(error) })
    }

    fn failed_check_of_last_round(&self) -> Option<&Check> {
        let placed = self.context.steps.placed();
        let mut body = placed.iter().filter(|one| one.is_in(self.record.index()));
        let failed = body.rfind(|one| self.context.output_of(&one.step.id)["passed"] == false)?;
        self.context.checks.iter().rfind(|check| check.step == failed.step.id)
    }

    /// What is left of a step's `maxCostUsd` after its earlier rounds. A model's tool has a cost of its own.
    pub(super) fn left_for_round(&self, most: Usd) -> StepResult<Usd> {
        let spent = self.spent_in_earlier_rounds();
        if spent < most || most == Usd::default() {
            return Ok((most - spent).max(Usd::default()));
        }
        let error = format!(
            "its earlier rounds have used its maxCostUsd of {most}, which all of its rounds share. A round whose \
             cost is not known is charged all that was left, as it is for a command with neither a modelProvider \
             nor a costPointer"
        );
        Err(match self.context.checks.last().filter(|check| !check.passed) {
            Some(Check { command, .. }) => StepHalt::failed(
                FailureCause::ChecksFailed,
                format!("the change failed its check, {command}, and cannot be repaired, because {error}"),
            ),
            None => StepHalt::failed(FailureCause::Budget, error),
        })
    }

    pub(super) fn spent_in_earlier_rounds(&self) -> Usd {
        if self.tool_call.is_some() { Usd::default() } else { self.context.spent_in_earlier_rounds }
    }
}

//! What the end of a step means for its run: whether it goes on, turns to its `onFailure` steps, or ends.

use super::Progress;
use super::execution::{Execution, FailureKind};
use crate::domain::failure::{FailureCause, MAX_ERROR_CHARS, RunFailure};
use crate::domain::outcome::{RunStatus, StepStatus};
use crate::domain::text::clip;
use crate::domain::time::Timestamp;

/// How a step ended for good.
pub(super) enum StepEnd {
    Succeeded,
    Skipped,
    Failed { error: String, kind: FailureKind, cause: Option<FailureCause> },
    Cancelled { why: String },
}

/// What a run does after a step.
enum Course {
    GoOn,
    End(RunStatus, Option<String>),
}

impl Course {
    fn fail_with(failure: &RunFailure) -> Self {
        Self::End(failure.status, Some(failure.in_words()))
    }
}

impl Execution<'_> {
    /// Closes the step's record, and the run too if nothing is left to do.
    pub fn end_step(&mut self, end: StepEnd, now: Timestamp) -> Progress {
        let (status, course) = match end {
            StepEnd::Succeeded => (StepStatus::Success, self.pass(RunStatus::Success)),
            StepEnd::Skipped if self.context.idle_so_far => {
                (StepStatus::Skipped, self.pass(RunStatus::Skipped))
            }
            StepEnd::Skipped => (StepStatus::Skipped, self.pass(RunStatus::Success)),
            StepEnd::Failed { error, kind, cause } => (StepStatus::Failed, self.fail(&error, kind, cause)),
            StepEnd::Cancelled { why } => (StepStatus::Cancelled, self.stop(&why)),
        };
        let (run, record) = (&mut self.run, &mut self.record);
        (record.status, record.finished_at) = (status, Some(now));
        // A model's step that is resumed goes on with its conversation, and so repeats no tool call.
        if record.state.failure.is_none() {
            record.state.0.conversation = None;
        }
        (run.status, run.error) = match course {
            Course::GoOn => (RunStatus::Running, None),
            Course::End(status, error) => (status, error),
        };
        run.finished_at = (!run.status.is_open()).then_some(now);
        if run.status.is_open() { Progress::Again } else { Progress::Done }
    }

    /// Whether the run has failed in a way that counts toward switching its automation off.
    pub fn has_counted_failure(&self) -> bool {
        let failure = self.context.failure.as_ref().or(self.record.state.failure.as_ref());
        self.run.status.is_failure() && failure.is_some_and(|failure| failure.is_counted)
    }

    /// Goes past the step. If it is the last, a run that has not failed ends with `status`.
    fn pass(&self, status: RunStatus) -> Course {
        match &self.context.failure {
            _ if !self.context.following(&self.record).is_empty() => Course::GoOn,
            Some(failure) => Course::fail_with(failure),
            None => Course::End(status, None),
        }
    }

    fn fail(&mut self, error: &str, kind: FailureKind, cause: Option<FailureCause>) -> Course {
        let context = self.context;
        let is_over_budget = matches!(kind, FailureKind::RunBudget | FailureKind::Money)
            || self.app_state.clock.elapsed() >= self.deadline;
        if context.step.continue_on_error && !is_over_budget {
            self.record.state.0.continued = true;
            return self.pass(RunStatus::Success);
        }
        if let Some(original) = &context.failure {
            return Course::fail_with(original);
        }
        let item = self.record.state.item.clone();
        let failure = self.record.state.0.failure.insert(RunFailure {
            step: context.step.id.clone(),
            item,
            error: clip(error, MAX_ERROR_CHARS),
            cause,
            status: if kind == FailureKind::Time { RunStatus::TimedOut } else { RunStatus::Failed },
            is_counted: kind != FailureKind::Money,
            round: context.rounds + 1,
            wall_clock_millis: self.run.usage.wall_clock_millis,
        });
        if context.steps.on_failure().is_empty() { Course::fail_with(failure) } else { Course::GoOn }
    }

    /// A cancel stops `onFailure` steps too, but it does not hide that the run had failed.
    fn stop(&self, why: &str) -> Course {
        match &self.context.failure {
            Some(failure) => Course::fail_with(failure),
            None => Course::End(RunStatus::Cancelled, Some(clip(why, MAX_ERROR_CHARS))),
        }
    }
}

//! The `control.wait` step. While it waits, the run holds no slot and its wall clock is stopped.

use super::prelude::*;
use crate::domain::steps::control_wait::{Outputs, WaitStep};
use crate::domain::time::{TOLERANCE, Timestamp, span_in_words};

impl Executor for WaitStep {
    async fn execute(&self, work: &mut Execution<'_>, _: &Step, scope: &Scope<'_>) -> StepResult<Outputs> {
        let until = work.wait_until(self.seconds, scope.now);
        work.describe(format!("Wait {}", span_in_words(self.seconds.into())));
        if scope.now < until { Err(StepHalt::Waiting(until)) } else { Ok(Outputs { until }) }
    }
}

impl Execution<'_> {
    /// When the step's wait ends. The first attempt fixes that time.
    pub(super) fn wait_until(&mut self, seconds: u32, now: Timestamp) -> Timestamp {
        let (state, from_now) = (&mut self.record.state.0, now + Duration::from_secs(seconds.into()));
        let until = *state.until.get_or_insert(from_now);
        // A wait that seems not to have begun yet was timed by a clock that has since been set back. The first end is
        // kept, and counts again if the clock turns out to have been right.
        if until > from_now + TOLERANCE { *state.until_after_rewind.get_or_insert(from_now) } else { until }
    }
}

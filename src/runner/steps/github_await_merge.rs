use super::prelude::*;
use super::repository::number;
use crate::domain::steps::github_await_merge::{GithubAwaitMergeStep, Outputs};

const LOOK_FOR_MERGE_EVERY: Duration = Duration::from_mins(10);

impl Executor for GithubAwaitMergeStep {
    async fn execute(&self, work: &mut Execution<'_>, _: &Step, scope: &Scope<'_>) -> StepResult<Outputs> {
        let (number, now) = (number(&self.number, scope)?, scope.now);
        let until = work.wait_until(self.timeout_seconds, now);
        let (host, name) = work.host()?;
        let named = host.access.kind.words().numbered(number);
        let pull = match async { host.open(&name).await?.pull_request(number).await }.await {
            // Over days the host will be away now and then, which must not use up the step's attempts.
            Err(fault) if fault.recourse != RetryAdvice::None && now < until => None,
            other => Some(other?),
        };
        let (state, words) = match pull {
            Some(pull) if pull.merged => ("merged", "was merged"),
            Some(pull) if !pull.open => ("closed", "was closed without a merge"),
            _ if now >= until => ("open", "was not merged in time"),
            _ => {
                work.describe(format!("Wait for {named} to be merged"));
                return Err(StepHalt::Waiting(until.min(now + LOOK_FOR_MERGE_EVERY)));
            }
        };
        work.describe(format!("{}{} {words}", named[..1].to_uppercase(), &named[1..]));
        Ok(Outputs { merged: state == "merged", state })
    }
}

//! A run's workflow and its one activity. Temporal replays the workflow from its history, so a change to the order of
//! its activities and timers needs `patched`.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use temporalio_common::RetryPolicy;
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::{
    ActivityExecutionError, ActivityOptions, ContinueAsNewOptions, SyncWorkflowContext, TimerOptions,
    WaitConditionOptions, WorkflowCancellationToken, WorkflowContext, WorkflowResult,
};

use super::turn::{NextAction, RunDriver};
use crate::domain::outcome::RunStatus;
use crate::domain::time::DAY;
use crate::runner::queue::LEASE;
use crate::store::ledger::turns::WorkflowId;

pub const HEARTBEAT_EVERY: Duration = Duration::from_secs(3);
const LONGEST_RETRY_WAIT: Duration = Duration::from_secs(5);
/// Longer than any run's wall clock.
const LONGEST_TURN: Duration = Duration::from_hours(25);

#[workflow]
#[derive(Default)]
pub struct RunWorkflow {
    woken: bool,
}

#[workflow_methods]
impl RunWorkflow {
    #[run(name = "SluicegateRun")]
    pub async fn run(ctx: &mut WorkflowContext<Self>) -> WorkflowResult<RunStatus> {
        loop {
            ctx.state_mut(|workflow| workflow.woken = false);
            // A cancel in Temporal cuts one turn or sleep short. The workflow then sees the run to its end.
            let cancel = ctx.cancellation_token().is_cancelled();
            let token = if cancel { WorkflowCancellationToken::new() } else { ctx.cancellation_token() };
            let options = ActivityOptions::with_start_to_close_timeout(LONGEST_TURN)
                .heartbeat_timeout(LEASE)
                .retry_policy(RetryPolicy::builder().maximum_interval(LONGEST_RETRY_WAIT).build())
                .cancellation_token(token.clone())
                .build();
            let asked = AdvanceRequest { run: ctx.workflow_id().to_owned(), cancel };
            let sleep = match ctx.execute_activity(Activities::advance, asked, options).await {
                Ok(NextAction::End(status)) => return Ok(status),
                Ok(NextAction::SleepMillis(millis)) => Duration::from_millis(millis),
                // No signal comes for a run that the embedded queue has meanwhile finished.
                Ok(NextAction::AwaitSignal) => DAY,
                Err(ActivityExecutionError::Cancelled(_)) => continue,
                Err(error) => return Err(error.into()),
            };
            if !sleep.is_zero() && !ctx.state(|workflow| workflow.woken) {
                let (timer, waiting) =
                    (token.child_token(), WaitConditionOptions::builder().cancellation_token(token));
                temporalio_sdk::workflows::select! {
                    _ = ctx.timer(TimerOptions::builder(sleep).cancellation_token(timer.clone()).build()) => {}
                    _ = ctx.wait_condition_with_options(|workflow: &Self| workflow.woken, waiting.build()) => timer.cancel(),
                }
            }
            if ctx.continue_as_new_suggested() && !ctx.cancellation_token().is_cancelled() {
                ctx.continue_as_new((), ContinueAsNewOptions::default())?;
            }
        }
    }

    /// Something has happened to the run: an answer, a cancel, a resume or a free slot. The database says what.
    #[signal]
    pub fn wake(&mut self, _ctx: &mut SyncWorkflowContext<Self>) {
        self.woken = true;
    }
}

/// The input of the `advance` activity.
#[derive(Serialize, Deserialize)]
pub struct AdvanceRequest {
    /// The id of the workflow, which names the run.
    run: String,
    cancel: bool,
}

pub struct Activities(pub Arc<RunDriver>);

#[activities]
impl Activities {
    /// Goes on even if Temporal gives it up, since a step that is dropped half-way has an unknown outcome. The lease
    /// keeps the next attempt out.
    #[activity(name = "advance")]
    pub async fn advance(
        self: Arc<Self>,
        ctx: ActivityContext,
        asked: AdvanceRequest,
    ) -> Result<NextAction, ActivityError> {
        let workflow: WorkflowId = asked.run.parse().map_err(anyhow::Error::msg)?;
        if asked.cancel {
            self.0.cancel(&workflow, "a request in Temporal").await?;
        }
        let beating = async {
            loop {
                tokio::time::sleep(HEARTBEAT_EVERY).await;
                ctx.record_heartbeat(()).await.ok();
            }
        };
        tokio::select! {
            next = self.0.take(&workflow) => Ok(next?),
            never = beating => never,
        }
    }
}

//! The `temporal.workflow` step. Each pass asks Temporal for the workflow's status, starts it if there is none, and
//! sleeps. Its id is the same on every pass and is never reused, so no crash can start it twice.

use super::prelude::*;
use crate::clients::temporal::{MAX_RESULT_BYTES, NewWorkflow, Temporal, WorkflowStatus};
use crate::domain::grants::Grant;
use crate::domain::problem::Code;
use crate::domain::steps::temporal_workflow::{Outputs, TemporalWorkflowStep};
use crate::domain::validate;
use crate::runner::execution::write_under_lease;
use crate::store::Json;

/// Between two passes the step sleeps for a quarter of its age, within these bounds.
const SHORTEST_SLEEP: Duration = Duration::from_secs(1);
const LONGEST_SLEEP: Duration = Duration::from_secs(30);

impl Executor for TemporalWorkflowStep {
    async fn execute(&self, work: &mut Execution<'_>, step: &Step, scope: &Scope<'_>) -> StepResult<Outputs> {
        let id = work.workflow_id();
        // What cannot start fails now, and not once Temporal is back.
        if !work.may_have_started() {
            work.new_workflow(self, scope)?;
        }
        let temporal = work.temporal().map_err(|why| match work.may_have_started() {
            true => StepHalt::Unknown(format!("The workflow {id} may still be running. {why}")),
            false => why.into(),
        })?;
        work.describe(format!("Workflow {id}"));
        let execution = match temporal.execution(&id).await {
            Ok(WorkflowStatus::Absent) if !work.has_started() => {
                let new = work.new_workflow(self, scope)?;
                work.record_attempt(step, scope, Repeatability::Repeatable, None).await?;
                match temporal.start(&id, &new).await {
                    Ok(()) => WorkflowStatus::Running,
                    Err(fault) if fault.recourse == RetryAdvice::None => return Err(fault.into()),
                    Err(fault) => return Err(work.sleep(Some(fault))),
                }
            }
            Ok(execution) => execution,
            // A step's `retry` bounds the wait for Temporal only while there is surely no workflow to follow.
            Err(fault)
                if (fault.recourse == RetryAdvice::None || step.retry.is_some())
                    && !work.may_have_started() =>
            {
                return Err(fault.into_retryable().into());
            }
            Err(fault) => return Err(work.sleep(Some(fault))),
        };
        if !matches!(execution, WorkflowStatus::Completed(_) | WorkflowStatus::Running) {
            work.record.state.0.failed_workflows += 1;
        }
        let with = |said: String| if said.is_empty() { said } else { format!(": {said}") };
        Err(match execution {
            WorkflowStatus::Completed(result) => {
                let truncated = result.as_str().is_some_and(|text| text.len() >= MAX_RESULT_BYTES);
                return Ok(Outputs { workflow_id: id, result, truncated });
            }
            WorkflowStatus::Running => {
                work.record.output =
                    Some(Json(json!(Outputs { workflow_id: id, result: Value::Null, truncated: false })));
                work.sleep(None)
            }
            WorkflowStatus::Failed(said) => format!("the workflow failed{}", with(said)).into(),
            WorkflowStatus::Terminated(said) => format!("the workflow was terminated{}", with(said)).into(),
            WorkflowStatus::Cancelled => FailureKind::Step.halt("the workflow was cancelled in Temporal"),
            WorkflowStatus::TimedOut => FailureKind::Time.halt("the workflow passed its time limit"),
            WorkflowStatus::Absent => {
                // If a person has the step run again, that starts a workflow under the next id.
                work.record.output = None;
                let why =
                    "The workflow was started, and Temporal no longer has it, so how it ended is not known.";
                StepHalt::Unknown(why.to_owned())
            }
        })
    }

    /// While Temporal is down the run stays open, and each lapse of its lease brings another try.
    async fn cancel(&self, work: &mut Execution<'_>, person: &str) -> StepHalt {
        if !work.may_have_started() {
            return StepHalt::cancelled_by(person);
        }
        let (id, reason) = (work.workflow_id(), format!("Cancelled by {person}."));
        let told =
            async { work.temporal().map_err(ClientError::permanent)?.cancel(&id, &reason).await }.await;
        match told {
            Ok(()) => StepHalt::Cancelled(reason),
            Err(fault) if fault.recourse == RetryAdvice::None => {
                StepHalt::Cancelled(format!("{reason} The workflow {id} may still be running. {fault}"))
            }
            Err(fault) => {
                work.record.error = Some(clip(&format!("{fault} The step keeps trying to cancel."), 1000));
                let record = work.record.clone();
                let shown = write_under_lease(work.app_state, work.lease, move |conn, _| record.save(conn));
                shown.await.err().unwrap_or_else(|| Code::Unavailable.because(fault.message)).into()
            }
        }
    }
}

impl<'a> Execution<'a> {
    fn temporal(&self) -> Result<Temporal<'a>, String> {
        self.catalog.temporal(&self.app_state.vault).map(|(api, key)| Temporal { api, key })
    }

    /// The run's id alone is taken by the workflow that drives the run, and a template may have several such steps.
    /// The step gets a new id only once its workflow is known to have failed or to be gone.
    fn workflow_id(&self) -> String {
        let id = format!("{}-{}", self.run.id, self.step_name());
        match self.record.state.failed_workflows {
            0 => id,
            failed => format!("{id}.resume-{failed}"),
        }
    }

    /// Whether the start was recorded, whatever came of it.
    fn may_have_started(&self) -> bool {
        self.record.state.counted
    }

    /// The step has an output from the moment that Temporal is known to have the workflow.
    fn has_started(&self) -> bool {
        self.record.output.is_some()
    }

    fn new_workflow(&self, spec: &TemporalWorkflowStep, scope: &Scope<'_>) -> StepResult<NewWorkflow> {
        let name = |what: &str, typed: &Text| -> StepResult<String> {
            let rendered = typed.render(scope, Escaping::Header)?;
            validate::name(what, &rendered)
                .map_err(|invalid| format!("the {what} {}", invalid.message).into())
        };
        let task_queue = name("task queue", &spec.task_queue)?;
        self.grants().require(Grant::TaskQueue, &task_queue)?;
        Ok(NewWorkflow {
            kind: name("workflow's type", &spec.workflow)?,
            argument: spec.argument(scope)?,
            timeout_seconds: spec.timeout_seconds,
            memo: vec![
                ("sluicegateRun", self.app_state.url(self.run.path())),
                ("sluicegateCause", self.cause_marker()),
            ],
            task_queue,
        })
    }

    /// A Temporal that cannot answer counts as still running, and uses up no attempt.
    fn sleep(&mut self, fault: Option<ClientError>) -> StepHalt {
        self.note_outage(fault.is_some());
        self.record.error = fault.map(|fault| clip(&format!("{fault} The step keeps asking."), 1000));
        let now = self.app_state.clock.now();
        StepHalt::Waiting(now + (now.since(self.record.started_at) / 4).clamp(SHORTEST_SLEEP, LONGEST_SLEEP))
    }
}

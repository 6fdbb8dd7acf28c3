//! One executor for each kind of step, in a file named as the kind's is under `domain/steps`.

mod command_log;
mod kept_log;
mod prelude;
mod repository;
mod secrets;
mod status_note;

use self::prelude::{Escaping, Execution, Scope, Step, StepHalt, json};
use super::execution::StepResult;
use crate::domain::grants::Grant;
use crate::domain::runs::WaitingFor;
use crate::domain::steps::{Action, StepType, with_step_kinds};

/// Runs the steps of one kind.
trait Executor: StepType {
    /// Makes one attempt. It must call `Execution::record_attempt` before it changes anything outside or spends money.
    async fn execute(
        &self,
        work: &mut Execution<'_>,
        step: &Step,
        scope: &Scope<'_>,
    ) -> StepResult<Self::Outputs>;

    /// Ends the step when its run is cancelled between two attempts.
    async fn cancel(&self, _work: &mut Execution<'_>, person: &str) -> StepHalt {
        StepHalt::cancelled_by(person)
    }
}

macro_rules! declare_executors {
    ($($variant:ident = $key:literal => $module:ident::$members:ident,)+) => {
        $(mod $module;)+

        impl Execution<'_> {
            pub async fn execute(&mut self, step: &Step, scope: &Scope<'_>) -> StepResult {
                self.check_grants(step, scope)?;
                match &step.action {
                    $(Action::$variant(members) => Ok(json!(Box::pin(members.execute(self, step, scope)).await?)),)+
                }
            }

            pub async fn cancelled_by(&mut self, person: &str) -> StepHalt {
                match &self.context.step.action {
                    $(Action::$variant(members) => Box::pin(members.cancel(self, person)).await,)+
                }
            }
        }
    };
}

with_step_kinds!(declare_executors);

impl Execution<'_> {
    /// Checks the grants that the step's kind declares, now that its texts can be rendered.
    fn check_grants(&self, step: &Step, scope: &Scope<'_>) -> StepResult<()> {
        // A workflow that may have started is followed to its end, even if its grant is withdrawn.
        if self.record.state.counted && step.kind().waits_for() == WaitingFor::Workflow {
            return Ok(());
        }
        for (grant, text) in step.named_grants() {
            let rendered = text.render(scope, Escaping::Header)?;
            let name = rendered.trim();
            // The workspace of the run's trigger is allowed by its service, and needs no grant.
            let is_triggers = grant == Grant::Workspace
                && self.run.workspace.as_ref().is_some_and(|workspace| workspace.eq_ignore_ascii_case(name));
            if !name.is_empty() && !is_triggers {
                self.grants().require_for(step, grant, name)?;
            }
        }
        Ok(())
    }
}

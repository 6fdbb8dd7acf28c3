use super::prelude::*;
use crate::domain::steps::note::{NoteStep, Outputs};

impl Executor for NoteStep {
    async fn execute(&self, _: &mut Execution<'_>, _: &Step, scope: &Scope<'_>) -> StepResult<Outputs> {
        Ok(self.render(scope)?)
    }
}

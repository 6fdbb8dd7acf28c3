use super::prelude::*;
use crate::domain::steps::note::{NoteStep, Outputs};

impl Executor for NoteStep {
    async fn execute(
        &self,
        _: &mut StepExecution<'_>,
        _: &Step,
        scope: &Scope<'_>,
    ) -> Result<Outputs, StepHalt> {
        Ok(Outputs { text: self.text.render(scope, Escaping::Text)? })
    }
}

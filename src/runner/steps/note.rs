use super::prelude::*;
use crate::domain::steps::note::{NoteStep, Outputs};

impl Executor for NoteStep {
    async fn execute(&self, _: &mut Work<'_>, _: &Step, scope: &Scope<'_>) -> Result<Outputs, Halt> {
        Ok(Outputs { text: self.text.render(scope, Landing::Text)? })
    }
}

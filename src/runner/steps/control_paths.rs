use super::prelude::*;
use crate::domain::steps::control_paths::{Outputs, PathsStep};

impl Executor for PathsStep {
    async fn execute(&self, work: &mut Execution<'_>, _: &Step, scope: &Scope<'_>) -> StepResult<Outputs> {
        let name = self.choose(scope).map(|path| &path.name);
        work.describe(
            name.map_or("No path's condition holds".to_owned(), |name| format!("Took the path {name}")),
        );
        Ok(Outputs { path: name.cloned() })
    }
}

use super::prelude::*;
use crate::domain::steps::github_dispatch::{GithubDispatchStep, Outputs};

impl Executor for GithubDispatchStep {
    /// The host cannot drop a repeat, so an interrupted step waits for a person.
    async fn execute(&self, work: &mut Execution<'_>, step: &Step, scope: &Scope<'_>) -> StepResult<Outputs> {
        let repository = &work.repository().await?;
        let typed =
            render_line(Some(&self.workflow), scope)?.ok_or_else(|| "it names no workflow".to_owned())?;
        let workflow = typed.rsplit('/').next().unwrap_or_default();
        let git_ref =
            render_line(self.git_ref.as_ref(), scope)?.unwrap_or_else(|| repository.default_branch.clone());
        let mut inputs = Map::new();
        for (name, text) in &self.inputs {
            // Git hosts take inputs only as strings, so a list goes as JSON text, which `fromJSON` reads.
            inputs.insert(name.clone(), plain(&text.render_json(scope)?).into());
        }
        work.describe(format!("Start {} on {}", clip(workflow, 100), clip(&git_ref, 100)));
        work.record_attempt(step, scope, Repeatability::Once, None).await?;
        repository.dispatch(workflow, &git_ref, inputs).await?;
        Ok(Outputs { workflow: workflow.to_owned(), r#ref: git_ref })
    }
}

//! The `github.logs` step: the logs of a workflow run's failed jobs.

use super::prelude::*;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GithubLogsStep {
    /// The workflow run's id.
    pub run: Text,
    pub attempt: Option<Text>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    pub jobs: String,
    pub text: String,
}

impl StepType for GithubLogsStep {
    type Outputs = Outputs;
    const WRITES: bool = false;
    const DESCRIPTOR: StepDescriptor = StepDescriptor {
        fields: &[
            line("run", "Workflow run")
                .required()
                .in_summary()
                .help("Its id, or on GitLab the pipeline's. Credentials in the logs are masked."),
            line("attempt", "Attempt").help("Without one, the latest."),
        ],
        needs_repository: true,
        ..StepDescriptor::new("Failed jobs' logs", "scroll-text", "Of a workflow run")
    };

    fn check(&self) -> Result<(), Invalid> {
        require("run", &self.run)
    }

    fn texts(&self) -> LabelledTexts<'_> {
        vec![("Workflow run", Some(&self.run)), ("Attempt", self.attempt.as_ref())]
    }

    fn grants(&self) -> Vec<RequiredGrant<'_>> {
        Vec::new()
    }
}

//! The `github.issue` step: an issue of the run's repository, as it is now.

use super::prelude::*;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GithubIssueStep {
    pub number: Text,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    pub title: String,
    pub state: Value,
    pub url: Value,
    pub text: String,
}

impl StepType for GithubIssueStep {
    type Outputs = Outputs;
    const WRITES: bool = false;
    const DESCRIPTOR: StepDescriptor = StepDescriptor {
        fields: &[line("number", "Issue")
            .required()
            .in_summary()
            .help("Its number. Only members' comments are read.")],
        needs_repository: true,
        ..StepDescriptor::new("Read an issue", "tag", "From the git host, as it is now")
    };

    fn check(&self) -> Result<(), Invalid> {
        require("number", &self.number)
    }

    fn texts(&self) -> LabelledTexts<'_> {
        vec![("Number", Some(&self.number))]
    }

    fn grants(&self) -> Vec<RequiredGrant<'_>> {
        Vec::new()
    }
}

//! The `github.dispatch` step: starts a workflow of the run's repository.

use super::prelude::*;

const MAX_INPUTS: usize = 25;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GithubDispatchStep {
    /// The name of the workflow's file.
    pub workflow: Text,
    #[serde(rename = "ref")]
    pub git_ref: Option<Text>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub inputs: BTreeMap<String, Text>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    pub workflow: String,
    pub r#ref: String,
}

impl StepType for GithubDispatchStep {
    type Outputs = Outputs;
    const WRITES: bool = true;
    const DESCRIPTOR: StepDescriptor = StepDescriptor {
        fields: &[
            line("workflow", "Workflow file")
                .required()
                .in_summary()
                .example("deploy.yml")
                .help("On GitLab, .gitlab-ci.yml, which starts a pipeline."),
            line("ref", "Branch or tag").in_summary().help("Without one, the default branch."),
            Field::new("inputs", "Inputs", FieldKind::Inputs),
        ],
        effect: Effect::Immediate,
        needs_repository: true,
        ..StepDescriptor::new("Start a workflow", "play", "Dispatch it on the git host")
    };

    fn check(&self) -> Result<(), Invalid> {
        check_count("inputs", self.inputs.len(), MAX_INPUTS)?;
        require("workflow", &self.workflow)
    }

    fn texts(&self) -> LabelledTexts<'_> {
        let inputs = self.inputs.values().map(|input| ("Input", Some(input)));
        [("Workflow", Some(&self.workflow)), ("Ref", self.git_ref.as_ref())]
            .into_iter()
            .chain(inputs)
            .collect()
    }

    fn grants(&self) -> Vec<RequiredGrant<'_>> {
        Vec::new()
    }
}

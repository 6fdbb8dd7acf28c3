//! The `github.await_merge` step: waits until a pull request is merged or closed.

use super::prelude::*;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct GithubAwaitMergeStep {
    pub number: Text,
    #[serde(default = "two_weeks")]
    pub timeout_seconds: u32,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    pub merged: bool,
    pub state: &'static str,
}

impl StepType for GithubAwaitMergeStep {
    type Outputs = Outputs;
    const WRITES: bool = false;
    const DESCRIPTOR: StepDescriptor = StepDescriptor {
        fields: &[
            line("number", "Pull request").required().in_summary().help("Its number."),
            Field::new("timeoutSeconds", "Give up after", FieldKind::Duration).initial("1209600"),
        ],
        needs_repository: true,
        output_view: OutputView::Hidden,
        id_stem: Some("merge"),
        ..StepDescriptor::new("Wait for merge", "git-pull-request", "Of a pull request")
    };

    fn check(&self) -> Result<(), Invalid> {
        require("number", &self.number)?;
        check_seconds("timeoutSeconds", self.timeout_seconds)
    }

    fn texts(&self) -> LabelledTexts<'_> {
        vec![("Number", Some(&self.number))]
    }

    fn grants(&self) -> Vec<RequiredGrant<'_>> {
        Vec::new()
    }
}

fn two_weeks() -> u32 {
    14 * 24 * 60 * 60
}

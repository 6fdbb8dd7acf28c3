//! The `git.checkout` step: the files of one commit of the run's repository.

use super::prelude::*;

/// If no member is given, or all render empty, the default branch is checked out.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct GitCheckoutStep {
    pub branch: Option<Text>,
    pub commit: Option<Text>,
    pub pull_request: Option<Text>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outputs {
    pub branch: String,
    pub commit: String,
    pub pull_request: Option<u64>,
}

impl StepType for GitCheckoutStep {
    type Outputs = Outputs;
    const WRITES: bool = false;
    const DESCRIPTOR: StepDescriptor = StepDescriptor {
        fields: &[
            line("branch", "Branch")
                .in_summary()
                .help("Without one, the default branch. A draft is opened against it."),
            line("commit", "Commit").advanced().help("Its full id. Without one, the branch's newest."),
            line("pullRequest", "Or a pull request")
                .in_summary()
                .help("Its number. Publishing then pushes to its branch, and opens nothing."),
        ],
        needs_repository: true,
        output_view: OutputView::Hidden,
        ..StepDescriptor::new("Check out", "download", "Fetch the repository's files")
    };

    fn texts(&self) -> LabelledTexts<'_> {
        vec![
            ("Branch", self.branch.as_ref()),
            ("Commit", self.commit.as_ref()),
            ("Pull request", self.pull_request.as_ref()),
        ]
    }

    fn grants(&self) -> Vec<RequiredGrant<'_>> {
        Vec::new()
    }
}

//! The `git.checkout` step: the files of one commit of the run's repository.

use super::prelude::*;

/// If no member is given, or all render empty, the default branch is checked out.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct GitCheckoutStep {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<Text>,
    /// The commit to use in place of the branch's newest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<Text>,
    /// Its branch is checked out, and is what `git.publish` then pushes to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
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
            Field::new("branch", "Branch", FieldKind::PlaceholderLine)
                .in_summary()
                .help("Without one, the default branch. A draft is opened against it."),
            Field::new("commit", "Commit", FieldKind::PlaceholderLine)
                .advanced()
                .help("Its full id. Without one, the branch's newest."),
            Field::new("pullRequest", "Or a pull request", FieldKind::PlaceholderLine)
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

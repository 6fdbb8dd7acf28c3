//! The `git.checkout` step: the files of one commit of the run's repository.

use super::prelude::*;

const USUAL_DEPTH: u32 = 100;
const MAX_DEPTH: u32 = 10_000;

/// If no member is given, or all render empty, the default branch is checked out.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct GitCheckoutStep {
    pub branch: Option<Text>,
    pub commit: Option<Text>,
    pub pull_request: Option<Text>,
    /// How many commits of history its commands see, the checked-out one included. The default is 100.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub depth: Option<u32>,
}

impl GitCheckoutStep {
    pub fn depth(&self) -> u32 {
        self.depth.unwrap_or(USUAL_DEPTH)
    }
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
            Field::new("depth", "Commits of history", FieldKind::Count)
                .advanced()
                .example("100")
                .help("How far back commands can look with git log and git blame."),
        ],
        needs_repository: true,
        output_view: OutputView::Hidden,
        ..StepDescriptor::new("Check out", "download", "Fetch the repository's files")
    };

    fn check(&self) -> Result<(), Invalid> {
        let refusal = || Invalid::new("depth", format!("must be between 1 and {MAX_DEPTH}"));
        (1..=MAX_DEPTH).contains(&self.depth()).then_some(()).ok_or_else(refusal)
    }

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

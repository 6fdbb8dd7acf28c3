//! The `git.publish` step: a push of what changed in the checkout, and a draft pull request.

use super::prelude::*;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GitPublishStep {
    pub title: Text,
    pub body: Option<Text>,
    /// The number of the issue that merging the draft closes.
    pub closes: Option<Text>,
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outputs {
    pub published: bool,
    pub verified: bool,
    pub summary: String,
    pub files: u32,
    pub commit: Option<String>,
    pub branch: Option<String>,
    pub pull_request: Option<u64>,
    pub url: Option<String>,
}

impl StepType for GitPublishStep {
    type Outputs = Outputs;
    const WRITES: bool = true;
    const DESCRIPTOR: StepDescriptor = StepDescriptor {
        fields: &[
            line("title", "Title").required().in_summary().help("Of the commit and the draft pull request."),
            multiline("body", "Description").help("Markdown, for the pull request."),
            line("closes", "Issue it closes")
                .advanced()
                .help("Its number. The host closes it when the draft is merged."),
        ],
        needs_repository: true,
        output_view: OutputView::Hidden,
        link_label: Some("Open it on the git host"),
        ..StepDescriptor::new("Publish", "git-pull-request", "Push, and open a draft")
    };

    fn check(&self) -> Result<(), Invalid> {
        require("title", &self.title)
    }

    fn texts(&self) -> LabelledTexts<'_> {
        vec![("Title", Some(&self.title)), ("Body", self.body.as_ref()), ("Closes", self.closes.as_ref())]
    }

    fn grants(&self) -> Vec<RequiredGrant<'_>> {
        Vec::new()
    }
}

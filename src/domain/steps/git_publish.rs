//! The `git.publish` step: a push of what changed in the checkout, and a draft pull request.

use super::prelude::*;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GitPublishStep {
    /// The title of the commit and of the pull request.
    pub title: Text,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<Text>,
    /// The number of the issue that merging the draft closes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closes: Option<Text>,
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outputs {
    pub published: bool,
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
            Field::new("title", "Title", FieldKind::PlaceholderLine)
                .required()
                .in_summary()
                .help("Of the commit and the draft pull request."),
            Field::new("body", "Description", FieldKind::PlaceholderText)
                .help("Markdown, for the pull request."),
            Field::new("closes", "Issue it closes", FieldKind::PlaceholderLine)
                .advanced()
                .help("Its number. The host closes it when the draft is merged."),
        ],
        needs_repository: true,
        output_view: OutputView::Hidden,
        link_label: Some("Open the pull request"),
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

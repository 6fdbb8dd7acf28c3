//! The `github.comment` step: a comment in the run's repository.

use super::prelude::*;

/// The name of a step whose text goes into the run's status comment.
pub const STATUS: &str = "status";

/// The comment goes to the first of `threads`, `number` and `commit` that does not render empty.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GithubCommentStep {
    pub body: Text,
    /// An issue or a pull request.
    pub number: Option<Text>,
    /// Review threads of that pull request, with commas between.
    pub threads: Option<Text>,
    pub commit: Option<Text>,
    pub name: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    pub id: Option<u64>,
    pub url: Option<String>,
}

impl StepType for GithubCommentStep {
    type Outputs = Outputs;
    const WRITES: bool = true;
    const DESCRIPTOR: StepDescriptor = StepDescriptor {
        fields: &[
            line("number", "Issue or pull request").in_summary().help("Its number. On GitLab, write !7 for a merge request."),
            multiline("body", "Text").required().in_summary().help("Markdown."),
            line("threads", "In the threads")
                .advanced()
                .help("The ids that a Review threads step gives. GitHub only."),
            line("commit", "Else on the commit").advanced().help("For when there is no number. GitHub only."),
            Field::new("name", "Name", FieldKind::Text)
                .advanced()
                .help("A later step that gives the same name edits this comment. With the name status, the text goes into the run's status comment if it has one."),
        ],
        effect: Effect::Immediate,
        needs_repository: true,
        link_label: Some("Open the comment"),
        ..StepDescriptor::new("Comment", "message-square", "On an issue or pull request")
    };

    fn check(&self) -> Result<(), Invalid> {
        match self {
            Self { number: None, threads: Some(_), .. } => {
                Err(Invalid::new("number", "must name the pull request that the threads are on"))
            }
            Self { number: None, commit: None, .. } => {
                Err(Invalid::new("number", "is required, unless the comment is on a commit"))
            }
            Self { name: Some(name), .. } if !is_word(name) => {
                Err(Invalid::new("name", "must be 1 to 64 letters, digits, `_` or `-`"))
            }
            Self { body, .. } => require("body", body),
        }
    }

    fn texts(&self) -> LabelledTexts<'_> {
        vec![
            ("Number", self.number.as_ref()),
            ("Threads", self.threads.as_ref()),
            ("Commit", self.commit.as_ref()),
            ("Body", Some(&self.body)),
        ]
    }

    fn grants(&self) -> Vec<RequiredGrant<'_>> {
        Vec::new()
    }
}

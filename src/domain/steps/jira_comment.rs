//! The `jira.comment` step: a comment on an issue.

use super::github_comment::STATUS;
use super::jira_issue::ISSUE_FIELD;
use super::prelude::*;
use crate::domain::jira::IssueKey;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JiraCommentStep {
    pub issue: Text,
    pub text: Text,
    /// `status` puts the text into the run's status comment, if the issue has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    pub key: String,
    pub url: String,
    /// `None` for a status comment that has yet to be posted.
    pub id: Option<String>,
}

impl StepType for JiraCommentStep {
    type Outputs = Outputs;
    const WRITES: bool = true;
    const DESCRIPTOR: StepDescriptor = StepDescriptor {
        fields: &[
            ISSUE_FIELD,
            multiline("text", "Text").required().in_summary(),
            Field::new("name", "Name", FieldKind::Text).advanced().help(
                "With the name status, the text goes into the run's status comment if the issue has one.",
            ),
        ],
        effect: Effect::Immediate,
        integrations: &[IntegrationKind::Jira],
        required_grant: Some(Grant::JiraProject),
        ..StepDescriptor::new("Jira comment", "ticket", "Write on an issue")
    };

    fn check(&self) -> Result<(), Invalid> {
        check_literal::<IssueKey>("issue", &self.issue)?;
        if self.name.as_deref().is_some_and(|name| name != STATUS) {
            return Err(Invalid::new(
                "name",
                "can only be `status`, which adds the text to the run's status comment",
            ));
        }
        require("text", &self.text)
    }

    fn texts(&self) -> LabelledTexts<'_> {
        vec![("Issue", Some(&self.issue)), ("Text", Some(&self.text))]
    }

    fn grants(&self) -> Vec<RequiredGrant<'_>> {
        vec![RequiredGrant::Named(Grant::JiraProject, &self.issue)]
    }
}

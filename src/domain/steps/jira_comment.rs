//! The `jira.comment` step: a comment on an issue.

use super::jira_issue::ISSUE_FIELD;
use super::prelude::*;
use crate::domain::jira::IssueKey;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JiraCommentStep {
    pub issue: Text,
    pub text: Text,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    pub key: String,
    pub url: String,
    pub id: String,
}

impl StepType for JiraCommentStep {
    type Outputs = Outputs;
    const WRITES: bool = true;
    const DESCRIPTOR: StepDescriptor = StepDescriptor {
        fields: &[ISSUE_FIELD, multiline("text", "Text").required().in_summary()],
        effect: Effect::Immediate,
        integrations: &[IntegrationKind::Jira],
        required_grant: Some(Grant::JiraProject),
        ..StepDescriptor::new("Jira comment", "ticket", "Write on an issue")
    };

    fn check(&self) -> Result<(), Invalid> {
        check_literal::<IssueKey>("issue", &self.issue)?;
        require("text", &self.text)
    }

    fn texts(&self) -> LabelledTexts<'_> {
        vec![("Issue", Some(&self.issue)), ("Text", Some(&self.text))]
    }

    fn grants(&self) -> Vec<RequiredGrant<'_>> {
        vec![RequiredGrant::Named(Grant::JiraProject, &self.issue)]
    }
}

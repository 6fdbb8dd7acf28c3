//! The `jira.issue` step: an issue as it is now.

use super::prelude::*;
use crate::domain::jira::{Issue, IssueKey};

pub(super) const ISSUE_FIELD: Field = line("issue", "Issue")
    .required()
    .in_summary()
    .initial("{{inputs.ticketId}}")
    .example("PAY-12")
    .help("Its key. In a run that Jira started, that is the ticket's id.");

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JiraIssueStep {
    pub issue: Text,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    #[serde(flatten)]
    pub issue: Issue,
    pub url: String,
    pub text: String,
}

impl StepType for JiraIssueStep {
    type Outputs = Outputs;
    const WRITES: bool = false;
    const DESCRIPTOR: StepDescriptor = StepDescriptor {
        fields: &[ISSUE_FIELD],
        integrations: &[IntegrationKind::Jira],
        required_grant: Some(Grant::JiraProject),
        output_view: OutputView::Prose("text"),
        ..StepDescriptor::new("Jira issue", "ticket", "Read it as it is now")
    };

    fn check(&self) -> Result<(), Invalid> {
        check_literal::<IssueKey>("issue", &self.issue)
    }

    fn texts(&self) -> LabelledTexts<'_> {
        vec![("Issue", Some(&self.issue))]
    }

    fn grants(&self) -> Vec<RequiredGrant<'_>> {
        vec![RequiredGrant::Named(Grant::JiraProject, &self.issue)]
    }
}

//! The `jira.transition` step: moves an issue to a status.

use super::jira_issue::ISSUE_FIELD;
use super::prelude::*;
use crate::domain::jira::{IssueKey, Status};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JiraTransitionStep {
    pub issue: Text,
    pub status: Text,
    /// The run goes on if the issue's workflow does not allow the move.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    pub key: String,
    pub from: String,
    pub status: String,
    pub moved: bool,
}

impl StepType for JiraTransitionStep {
    type Outputs = Outputs;
    const WRITES: bool = true;
    const DESCRIPTOR: StepDescriptor = StepDescriptor {
        fields: &[
            ISSUE_FIELD,
            line("status", "Move to")
                .required()
                .in_summary()
                .example("In Review")
                .help("A status, or the name of a transition."),
            Field::new("optional", "Go on if the workflow does not allow it", FieldKind::Checkbox)
                .help("Otherwise the run fails."),
        ],
        effect: Effect::Immediate,
        integrations: &[IntegrationKind::Jira],
        required_grant: Some(Grant::JiraProject),
        id_stem: Some("move"),
        ..StepDescriptor::new("Jira transition", "ticket", "Move an issue to a status")
    };

    fn check(&self) -> Result<(), Invalid> {
        check_literal::<IssueKey>("issue", &self.issue)?;
        check_literal::<Status>("status", &self.status)
    }

    fn texts(&self) -> LabelledTexts<'_> {
        vec![("Issue", Some(&self.issue)), ("Status", Some(&self.status))]
    }

    fn grants(&self) -> Vec<RequiredGrant<'_>> {
        vec![RequiredGrant::Named(Grant::JiraProject, &self.issue)]
    }
}

//! The `approval` step: the run waits until a person approves or rejects it.

use super::prelude::*;
use crate::domain::string_enum::string_enum;

const MAX_APPROVERS: usize = 20;
const ON_TIMEOUT: &[(&str, &str)] = &[
    (OnTimeout::Reject.as_str(), "Reject, which cancels the run"),
    (OnTimeout::Approve.as_str(), "Approve"),
    (OnTimeout::Fail.as_str(), "Fail the run"),
];

string_enum! {
    /// What it means when nobody decides in time.
    OnTimeout {
        Reject = "reject",
        Approve = "approve",
        Fail = "fail",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ApprovalStep {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approvers: Vec<Email>,
    pub message: Option<Text>,
    #[serde(default = "three_days")]
    pub timeout_seconds: u32,
    #[serde(default = "reject")]
    pub on_timeout: OnTimeout,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// Who decided
    pub by: Option<String>,
    /// What they wrote
    pub comment: Option<String>,
}

impl StepType for ApprovalStep {
    type Outputs = Outputs;
    const WRITES: bool = false;
    const DESCRIPTOR: StepDescriptor = StepDescriptor {
        fields: &[
            Field::new("timeoutSeconds", "Time to decide", FieldKind::Duration).initial("259200"),
            Field::new("onTimeout", "If nobody decides", FieldKind::Select(ON_TIMEOUT)),
            Field::new("approvers", "Approvers", FieldKind::People)
                .in_summary()
                .help("With none, the team's leads decide. An admin always may."),
            multiline("message", "Message")
                .in_summary()
                .help("Optional. Approvers see it with the next step."),
        ],
        output_view: OutputView::Hidden,
        waits_for: WaitingFor::Approval,
        ..StepDescriptor::new("Approval", "circle-check", "Ask a person first")
    };

    fn check(&self) -> Result<(), Invalid> {
        check_count("approvers", self.approvers.len(), MAX_APPROVERS)?;
        check_seconds("timeoutSeconds", self.timeout_seconds)
    }

    fn texts(&self) -> LabelledTexts<'_> {
        vec![("Message", self.message.as_ref())]
    }

    fn grants(&self) -> Vec<RequiredGrant<'_>> {
        self.approvers.iter().map(RequiredGrant::Approver).collect()
    }
}

fn three_days() -> u32 {
    3 * 24 * 60 * 60
}

fn reject() -> OnTimeout {
    OnTimeout::Reject
}

//! The `github.threads` step: the open review threads of a pull request.

use super::prelude::*;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct GithubThreadsStep {
    pub number: Text,
    pub bot_account_id: Option<Text>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    pub count: usize,
    pub ids: String,
    pub text: String,
}

impl StepType for GithubThreadsStep {
    type Outputs = Outputs;
    const WRITES: bool = false;
    const DESCRIPTOR: StepDescriptor = StepDescriptor {
        fields: &[
            line("number", "Pull request").required().in_summary().help("Its number."),
            line("botAccountId", "Review bot")
                .advanced()
                .help("The numeric id of an account to hear besides members."),
        ],
        needs_repository: true,
        ..StepDescriptor::new("Review threads", "message-square", "Members' open ones")
    };

    fn check(&self) -> Result<(), Invalid> {
        require("number", &self.number)
    }

    fn texts(&self) -> LabelledTexts<'_> {
        vec![("Number", Some(&self.number)), ("Review bot", self.bot_account_id.as_ref())]
    }

    fn grants(&self) -> Vec<RequiredGrant<'_>> {
        Vec::new()
    }
}

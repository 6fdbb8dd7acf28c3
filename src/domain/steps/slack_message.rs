//! The `slack.message` step: one message to a channel.

use super::prelude::*;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct SlackMessageStep {
    /// A channel's name or id.
    pub channel: Text,
    pub text: Text,
    pub thread_ts: Option<Text>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// Where it was posted
    pub channel: String,
    /// The message, to reply under
    pub ts: String,
}

impl StepType for SlackMessageStep {
    type Outputs = Outputs;
    const WRITES: bool = true;
    const DESCRIPTOR: StepDescriptor = StepDescriptor {
        fields: &[
            Field::new("channel", "Channel", FieldKind::Granted(Grant::SlackChannel))
                .required()
                .in_summary()
                .example("#deploys"),
            multiline("text", "Text").required().in_summary(),
            line("threadTs", "Reply under")
                .advanced()
                .help("The ts of a message, such as an earlier Slack step's."),
        ],
        effect: Effect::Immediate,
        integrations: &[IntegrationKind::Slack],
        required_grant: Some(Grant::SlackChannel),
        id_stem: Some("slack"),
        ..StepDescriptor::new("Slack message", "message-square", "Post to a channel")
    };

    fn check(&self) -> Result<(), Invalid> {
        require("channel", &self.channel)?;
        require("text", &self.text)
    }

    fn texts(&self) -> LabelledTexts<'_> {
        vec![
            ("Channel", Some(&self.channel)),
            ("Thread", self.thread_ts.as_ref()),
            ("Text", Some(&self.text)),
        ]
    }

    fn grants(&self) -> Vec<RequiredGrant<'_>> {
        vec![RequiredGrant::Named(Grant::SlackChannel, &self.channel)]
    }
}

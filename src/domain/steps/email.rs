//! The `email` step: one mail, sent through the SMTP integration.

use super::prelude::*;
use crate::domain::failure::FAILURE_ROOT;
use crate::domain::placeholder::{BATCH_ROOT, RenderError};
use crate::domain::text::plain;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EmailStep {
    /// Addresses, with commas, semicolons or spaces between them.
    #[schemars(extend("type" = ["string", "array"]))]
    pub to: Text,
    pub subject: Text,
    pub body: Text,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// Who was mailed
    pub to: Vec<Email>,
}

impl EmailStep {
    /// A digest is never cut, since that would leave out events without anyone being told. Earlier steps may have
    /// written its lines. A mail about a failure must go out, however much the failed step printed.
    pub fn render_body(&self, scope: &Scope<'_>) -> Result<String, RenderError> {
        let has_several = scope.keys[BATCH_ROOT].as_array().is_some_and(|events| events.len() > 1);
        let is_digest = self.body.paths().any(|path| path.root == BATCH_ROOT)
            || (has_several && scope.runtime.get(FAILURE_ROOT).is_none());
        self.body.render(scope, if is_digest { Escaping::Digest } else { Escaping::Prose })
    }
}

impl StepType for EmailStep {
    type Outputs = Outputs;
    const WRITES: bool = true;
    const DESCRIPTOR: StepDescriptor = StepDescriptor {
        fields: &[
            Field::new("to", "To", FieldKind::Granted(Grant::MailRecipient))
                .required()
                .in_summary()
                .help("Addresses, separated by commas."),
            line("subject", "Subject").required().in_summary(),
            multiline("body", "Body").required(),
        ],
        effect: Effect::Immediate,
        integrations: &[IntegrationKind::Smtp],
        ..StepDescriptor::new("Email", "mail", "Send mail")
    };

    fn parse(mut members: Map<String, Value>) -> Result<Self, Invalid> {
        if let Some(Value::Array(addresses)) = members.get("to") {
            members["to"] = addresses.iter().map(plain).collect::<Vec<_>>().join(", ").into();
        }
        read(&members.into())
    }

    fn check(&self) -> Result<(), Invalid> {
        require("to", &self.to)?;
        if self.to.paths().next().is_none() {
            Email::list(&self.to.to_string()).map_err(|message| Invalid::new("to", message))?;
        }
        require("subject", &self.subject)
    }

    fn texts(&self) -> LabelledTexts<'_> {
        vec![("To", Some(&self.to)), ("Subject", Some(&self.subject)), ("Body", Some(&self.body))]
    }

    fn grants(&self) -> Vec<RequiredGrant<'_>> {
        vec![RequiredGrant::Named(Grant::MailRecipient, &self.to)]
    }
}

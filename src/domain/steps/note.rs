//! The `note` step: text that later steps and people read.

use super::prelude::*;
use crate::domain::placeholder::{MAX_RENDERED_BYTES, RenderError};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoteStep {
    pub text: Text,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// What it wrote
    pub text: String,
    /// Whether a value in it was too long to keep whole
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

impl StepType for NoteStep {
    type Outputs = Outputs;
    const WRITES: bool = false;
    const DESCRIPTOR: StepDescriptor = StepDescriptor {
        fields: &[multiline("text", "Text").required().in_summary()],
        output_view: OutputView::Prose("text"),
        ..StepDescriptor::new("Note", "scroll-text", "Write text for later steps")
    };

    fn texts(&self) -> LabelledTexts<'_> {
        vec![("Text", Some(&self.text))]
    }

    fn grants(&self) -> Vec<RequiredGrant<'_>> {
        Vec::new()
    }
}

impl NoteStep {
    /// A later step may hand the text to a program, so its values stay whole if they fit, and the output says if not.
    pub fn render(&self, scope: &Scope<'_>) -> Result<Outputs, RenderError> {
        match self.text.render(scope, Escaping::Text) {
            Ok(text) if text.len() <= MAX_RENDERED_BYTES => Ok(Outputs { text, truncated: false }),
            _ => Ok(Outputs { text: self.text.render(scope, Escaping::Prose)?, truncated: true }),
        }
    }
}

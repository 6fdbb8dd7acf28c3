//! The `note` step: text that later steps and people read.

use super::prelude::*;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoteStep {
    pub text: Text,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// What it wrote
    pub text: String,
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

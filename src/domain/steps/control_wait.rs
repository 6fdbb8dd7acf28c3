//! The `control.wait` step: a pause of a fixed length.

use super::prelude::*;
use crate::domain::time::Timestamp;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WaitStep {
    pub seconds: u32,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// When the wait ended
    pub until: Timestamp,
}

impl StepType for WaitStep {
    type Outputs = Outputs;
    const WRITES: bool = false;
    const DESCRIPTOR: StepDescriptor = StepDescriptor {
        fields: &[Field::new("seconds", "Wait for", FieldKind::Duration)
            .initial("300")
            .required()
            .in_summary()],
        output_view: OutputView::Hidden,
        ..StepDescriptor::new("Wait", "clock", "Go on later")
    };

    fn check(&self) -> Result<(), Invalid> {
        check_seconds("seconds", self.seconds)
    }

    fn texts(&self) -> LabelledTexts<'_> {
        Vec::new()
    }

    fn grants(&self) -> Vec<RequiredGrant<'_>> {
        Vec::new()
    }
}

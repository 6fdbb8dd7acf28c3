//! What a step or a run cost, in words that never pass an unknown cost off as a known one.

use crate::domain::money::Usd;
use crate::domain::outcome::StepStatus;
use crate::domain::steps::StepKind;
use crate::manage::runs::StepView;

pub struct CostLabel {
    pub text: String,
    pub note: Option<String>,
}

/// A command can spend money without saying so. One that failed with no output may never have started.
/// A check is taken to cost nothing, as it is in the receipt.
fn is_undeclared(step: &StepView) -> bool {
    let ran = step.output.is_some() || !matches!(step.status, StepStatus::Skipped | StepStatus::Failed);
    let is_check = step.output.as_ref().is_some_and(|output| output["passed"].is_boolean());
    step.kind == StepKind::Command && ran && !is_check && step.cost_usd.or(step.reserved_usd).is_none()
}

impl CostLabel {
    /// The total of these steps, or `None` if none of them costs money.
    pub fn of(steps: &[StepView]) -> Option<Self> {
        let sum = |part: fn(&StepView) -> Option<Usd>| steps.iter().filter_map(part).reduce(|a, b| a + b);
        let (unknown, undeclared) =
            (steps.iter().any(|step| step.cost_unknown), steps.iter().any(is_undeclared));
        let (text, note) = match (sum(|step| step.reserved_usd), sum(|step| step.cost_usd)) {
            (Some(reserved), Some(charged)) if steps.iter().any(|step| step.is_metering) => {
                let bound = if unknown { "At most " } else { "" };
                (format!("{bound}{charged} so far"), Some(format!("{reserved} reserved")))
            }
            (Some(reserved), charged) => {
                let bound = if unknown { "at most " } else { "" };
                (format!("{reserved} reserved"), charged.map(|charged| format!("after {bound}{charged}")))
            }
            (None, Some(charged)) if undeclared => {
                ("Unknown".to_owned(), Some(format!("{charged} charged, and a command declares no cost")))
            }
            (None, Some(charged)) if unknown && charged == Usd::default() => {
                ("Unknown".to_owned(), Some("none reported".to_owned()))
            }
            (None, Some(charged)) if unknown => ("Unknown".to_owned(), Some(format!("at most {charged}"))),
            (None, Some(charged)) => (charged.to_string(), None),
            (None, None) if undeclared => ("Unknown".to_owned(), Some("none declared".to_owned())),
            (None, None) => return None,
        };
        Some(Self { text, note })
    }

    pub fn of_step(step: &StepView) -> Option<Self> {
        Self::of(std::slice::from_ref(step))
    }
}

//! The default limits of the form as it stands, and the note that says why they are what they are.

use super::state::AutomationEditor;
use crate::domain::grants::Grant;
use crate::domain::inputs::Inputs;
use crate::domain::limits::Limits;
use crate::domain::schema::DeclaredInput;
use crate::domain::sources::{SourceKind, defaults};
use crate::domain::steps::spending::PaidStep;
use crate::pages::editing::{Control, Widget, inputs};
use crate::pages::prelude::*;

impl AutomationEditor {
    fn source_kinds(&self) -> Vec<SourceKind> {
        self.whens.iter().map(|when| when.source).collect()
    }

    fn paid_step(&self) -> Option<PaidStep> {
        let mut known = Inputs::new();
        for (input, saved) in self.options() {
            let value = inputs::read(&self.form, input, saved).ok().flatten().or(input.default.clone());
            known.extend(value.map(|value| (input.key.clone(), value)));
        }
        self.template()?.steps.paid_step(known, &self.choices.paid_commands)
    }

    pub fn default_limits(&self) -> Limits {
        defaults::limits(&self.source_kinds(), self.paid_step().is_some())
            .under(self.choices.highest_daily_cap)
    }

    /// Says which defaults apply and why, where that depends on the template.
    pub fn defaults_note(&self) -> Option<String> {
        if !defaults::follow_cost(&self.source_kinds()) {
            return None;
        }
        let Some(template) = self.template() else {
            return Some(
                "The defaults depend on whether the template can spend money. Choose one above.".to_owned(),
            );
        };
        let (name, usual) = (&template.name, self.default_limits().describe());
        let why = match self.paid_step() {
            Some(step) => {
                format!("The template {name} can spend money, because {step}. So the defaults are strict")
            }
            None => format!("No step of the template {name} can spend money. So the defaults are generous"),
        };
        let kept = if self.saved.is_some() {
            " This automation keeps the limits below until you change them."
        } else {
            ""
        };
        Some(format!("{why}: {usual}.{kept}"))
    }

    /// The control of an option. Choosing a command redraws the form, since the defaults may follow its cost.
    pub fn option_control(&self, input: &DeclaredInput, saved: Option<&Value>) -> Control {
        let path = format!("inputs.{}", input.key);
        let steps = self.template().map(|template| template.steps.with_tools()).unwrap_or_default();
        let names_command =
            steps.into_iter().flat_map(|(_, step)| step.named_grants()).any(|(grant, text)| {
                matches!(grant, Grant::Command) && text.paths().any(|read| read.to_string() == path)
            });
        let mut control = inputs::control(&self.form, input, saved);
        if names_command
            && defaults::follow_cost(&self.source_kinds())
            && let Widget::Select(choices) = &mut control.widget
        {
            control.widget = Widget::ReloadingSelect(std::mem::take(choices));
        }
        control
    }
}

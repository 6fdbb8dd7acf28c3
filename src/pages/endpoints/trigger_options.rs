//! The options of the template that a trigger starts.

use crate::domain::inputs::Inputs;
use crate::manage::Caller;
use crate::manage::automations::{self, ChoiceQuery, TemplateChoice};
use crate::manage::triggers::TriggerView;
use crate::pages::editing::{self, Control, EditorForm};
use crate::pages::prelude::*;

/// The templates that a team's triggers may start.
pub async fn choices(caller: &Caller, team: TeamId) -> Result<Vec<TemplateChoice>> {
    let query = ChoiceQuery { connection_id: None, team_id: Some(team), source: None };
    automations::template_choices(caller, query).await
}

/// What the trigger has saved, unless another template is now chosen.
async fn saved(caller: &Caller, trigger: Option<&TriggerView>, choice: &TemplateChoice) -> Result<Inputs> {
    match trigger.filter(|trigger| trigger.template_id == choice.id) {
        Some(trigger) => Ok(automations::get(caller, trigger.automation_id.clone()).await?.definition.inputs),
        None => Ok(Inputs::new()),
    }
}

pub async fn controls(
    caller: &Caller,
    form: &Form,
    trigger: Option<&TriggerView>,
    choice: Option<&TemplateChoice>,
) -> Result<Vec<Control>> {
    let Some(choice) = choice else { return Ok(Vec::new()) };
    let (form, saved) = (EditorForm::new(form), saved(caller, trigger, choice).await?);
    Ok(choice
        .options
        .iter()
        .map(|input| editing::inputs::control(&form, input, saved.get(&input.key)))
        .collect())
}

/// `None` leaves the saved options alone, as for a template that is no longer on offer.
pub async fn read(
    caller: &Caller,
    form: &Form,
    team: TeamId,
    trigger: Option<&TriggerView>,
) -> Result<Option<Inputs>> {
    let choices = choices(caller, team).await?;
    let Some(choice) = choices.iter().find(|choice| choice.id.as_str() == form.text("templateId")) else {
        return Ok(None);
    };
    let (form, saved, mut inputs) =
        (EditorForm::new(form), saved(caller, trigger, choice).await?, Inputs::new());
    for input in &choice.options {
        let value = editing::inputs::read(&form, input, saved.get(&input.key))?;
        inputs.extend(value.map(|value| (input.key.clone(), value)));
    }
    Ok(Some(inputs))
}

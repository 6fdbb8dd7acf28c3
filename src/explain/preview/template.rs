//! The preview of a whole template, for the API.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Previewer, RenderedStep, StepPlace};
use crate::domain::sources::SourceKind;
use crate::domain::steps::{Action, ON_FAILURE, STEPS, Steps};
use crate::explain::example::{self, ExampleChoice};
use crate::explain::prelude::*;
use crate::manage::templates;

/// At most one member names the example. With none it is the newest delivery for the template's automations.
#[derive(Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PreviewRequest {
    /// Steps to show in place of the saved ones.
    pub steps: Option<Value>,
    pub on_failure: Option<Value>,
    pub delivery_id: Option<DeliveryId>,
    /// The newest call to this endpoint, or else its sample.
    pub endpoint_id: Option<EndpointId>,
    /// The team's newest event of this source, or else its sample.
    pub source: Option<SourceKind>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TemplatePreview {
    /// The example's source. Null if there is no example, so that every value of an event is a stand-in.
    pub source: Option<SourceKind>,
    /// Null if the example is a sample.
    pub delivery_id: Option<DeliveryId>,
    /// Every step in reading order, with those of `onFailure` last.
    pub steps: Vec<RenderedStep>,
}

impl PreviewRequest {
    fn choice(&self) -> Result<ExampleChoice> {
        match (self.delivery_id.clone(), self.endpoint_id.clone(), self.source) {
            (None, None, None) => Ok(ExampleChoice::Usual),
            (Some(id), None, None) => Ok(ExampleChoice::Delivery(id)),
            (None, Some(id), None) => Ok(ExampleChoice::Endpoint(id)),
            (None, None, Some(source)) => Ok(ExampleChoice::Source(source)),
            _ => Err(Code::InvalidRequest.because("Give only one of deliveryId, endpointId and source.")),
        }
    }
}

pub async fn of_template(caller: &Caller, id: TemplateId, asked: PreviewRequest) -> Result<TemplatePreview> {
    let template = templates::get(caller, id.clone()).await?;
    let access = if template.can_manage { Access::Manage } else { Access::Read };
    access.require(Access::Manage, "template")?;
    let example = example::for_template(caller, template.team_id, Some(id), asked.choice()?).await?.chosen;
    let typed = json!({
        STEPS: asked.steps.unwrap_or_else(|| json!(template.steps.list())),
        ON_FAILURE: asked.on_failure.unwrap_or_else(|| json!(template.steps.on_failure())),
    });
    let steps = Steps::accept(&typed).map_err(|invalid| Code::InvalidTemplate.of(invalid))?;
    let now = caller.engine.app_state.clock.now();
    let (previewer, placed) =
        (Previewer::new(example.as_ref(), template.input_schema.as_ref(), now), steps.placed());
    let mut previews = Vec::new();
    for one in &placed {
        let lists = one.lists().filter_map(|list| match &placed[list.index].step.action {
            Action::Each(each) => Some(each.items.to_string()),
            _ => None,
        });
        let place = StepPlace { lists: lists.collect(), is_on_failure: one.is_on_failure };
        let preview = previewer.step(json!(one.step), &place);
        previews.push(preview.map_err(|invalid| Code::InvalidTemplate.of(invalid.within(&one.field)))?);
    }
    Ok(TemplatePreview {
        source: example.as_ref().map(|example| example.occurrence.facts.source()),
        delivery_id: example.as_ref().and_then(|example| Some(example.delivery.clone()?.0)),
        steps: previews,
    })
}

//! Templates, each at its active version.

use super::ListKind;
use crate::domain::schema::InputSchema;
use crate::domain::steps::StepList;
use crate::manage::files::batch::ApplyBatch;
use crate::manage::files::entries::EntryMembers;
use crate::manage::files::export::{Exporter, by_label, without_defaults};
use crate::manage::files::names::{self, EntryName};
use crate::manage::prelude::*;
use crate::manage::required;
use crate::manage::templates::{self, TemplateDraft};
use crate::store::models::Template;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TemplateEntry {
    /// Without a team, the template is global.
    team: Option<String>,
    /// Shown where the template is chosen.
    description: Option<String>,
    /// By default true.
    active: Option<bool>,
    /// A JSON Schema of its inputs.
    #[schemars(with = "Option<InputSchema>")]
    input_schema: Option<Value>,
    #[schemars(with = "StepList")]
    steps: Option<Value>,
    /// Steps that run when a run fails or times out. They can read `{{failure.step}}` and `{{failure.error}}`.
    #[schemars(with = "Option<StepList>")]
    on_failure: Option<Value>,
}

pub fn export(export: &mut Exporter<'_>) {
    let catalog = export.catalog;
    let team_of = |template: &Template| template.team_id.as_ref().map(|id| names::of_team(catalog, id));
    let label = |template: &&Template| {
        format!("{} ({})", template.name, team_of(template).as_deref().unwrap_or("global"))
    };
    for (label, template) in by_label(catalog.templates.values(), label) {
        let Ok(version) = catalog.active_version(&template.id) else { continue };
        let members = json!({
            "name": template.name,
            "team": team_of(template),
            "description": template.description,
            "active": template.active,
            "inputSchema": version.input_schema,
            "steps": version.steps.list(),
            "onFailure": version.steps.on_failure(),
        });
        let members = without_defaults(members, &json!({ "active": true, "inputSchema": null }));
        export.add(ListKind::Templates, &template.id, label, members);
    }
}

pub fn put(batch: &mut ApplyBatch<'_>, mut members: EntryMembers) -> Result<String> {
    let (catalog, name) = (batch.catalog()?, EntryName::take(&mut members)?);
    let entry: TemplateEntry = members.take()?;
    let team = names::team(&catalog, entry.team)?.map(|team| team.id.clone());
    let siblings = catalog.templates.values().filter(|template| template.team_id == team);
    let saved = name.find_saved("template", siblings, |template| &template.name)?;
    let active = entry.active.unwrap_or(true);
    let draft = TemplateDraft {
        name: Some(name.name.clone()),
        description: Some(entry.description.unwrap_or_default()),
        active: active.then_some(true),
        input_schema: Some(entry.input_schema.unwrap_or_default()),
        steps: Some(required("steps", entry.steps)?),
        on_failure: Some(entry.on_failure.unwrap_or_default()),
        ..TemplateDraft::default()
    };
    let id = batch.transact(|tx| {
        let base = saved.cloned().unwrap_or_else(|| templates::blank(tx, team.clone(), name.name));
        Ok(templates::save(tx, base, draft)?.id)
    })?;
    if !active {
        let id = id.clone();
        batch.deactivation = Some(Box::new(move |tx| deactivate(tx, &id)));
    }
    Ok(id.to_string())
}

pub fn deactivate(tx: &mut Transaction<'_>, id: &TemplateId) -> Result<()> {
    let draft = TemplateDraft { active: Some(false), ..TemplateDraft::default() };
    templates::save(tx, tx.catalog.template(id)?.clone(), draft).map(drop)
}

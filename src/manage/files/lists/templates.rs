//! Templates, each at its active version.

use serde_json::json;

use super::List;
use crate::domain::problem::Problem;
use crate::manage::files::batch::Batch;
use crate::manage::files::entries::Members;
use crate::manage::files::export::{Export, beyond, by_label};
use crate::manage::files::names::{self, Name};
use crate::manage::templates::{self, TemplateDraft};
use crate::manage::{Transaction, required};

pub fn export(export: &mut Export<'_>) {
    let catalog = export.catalog;
    let all = catalog
        .templates
        .values()
        .map(|own| (own, own.team_id.as_ref().map(|id| names::of_team(catalog, id))));
    for (label, (own, team)) in
        by_label(all, |(own, team)| format!("{} ({})", own.name, team.as_deref().unwrap_or("global")))
    {
        let Ok(version) = catalog.active_version(&own.id) else { continue };
        let members = json!({
            "name": own.name,
            "team": team,
            "description": own.description,
            "active": own.active,
            "inputSchema": version.input_schema,
            "steps": version.steps,
        });
        let members = beyond(members, &json!({ "active": true, "inputSchema": null }));
        export.add(List::Templates, &own.id, label, members);
    }
}

pub fn put(batch: &mut Batch<'_>, mut members: Members) -> Result<String, Problem> {
    let (catalog, name) = (batch.catalog()?, Name::take(&mut members)?);
    let team = names::take_team(&catalog, &mut members)?.map(|team| team.id.clone());
    let saved =
        name.among("template", catalog.templates.values().filter(|own| own.team_id == team), |own| {
            &own.name
        })?;
    let active = members.take("active")?.unwrap_or(true);
    let draft: TemplateDraft =
        members.over(json!({ "name": name.now, "description": "", "inputSchema": null }))?;
    required("steps", draft.steps.as_ref())?;
    let id = batch.transact(|tx| {
        let base = saved.cloned().unwrap_or_else(|| templates::blank(tx, team.clone(), name.now));
        Ok(templates::save(tx, base, TemplateDraft { active: active.then_some(true), ..draft })?.id)
    })?;
    let (own, inactive) = (id.clone(), TemplateDraft { active: Some(false), ..TemplateDraft::default() });
    if !active {
        batch.retirement = Some(Box::new(move |tx: &mut Transaction<'_>| {
            templates::save(tx, tx.catalog.template(&own)?.clone(), inactive).map(drop)
        }));
    }
    Ok(id.to_string())
}

//! Saving an automation that is described whole, as in a file: what the draft leaves out takes its default.

use super::draft::{self, AutomationDraft};
use super::view::AutomationDefinition;
use crate::domain::sources::{Channel, SourceKind, When};
use crate::manage::prelude::*;
use crate::manage::{required, seed};
use crate::store::models::{Automation, Owner};

/// Builds an automation that keeps only the saved one's identity, with the whens that it takes out of the draft.
pub(in crate::manage) fn reset_to_defaults(
    tx: &Transaction<'_>,
    owner: &Owner,
    saved: Option<&Automation>,
    draft: &mut AutomationDraft,
) -> Result<Automation> {
    tx.access(owner).require(Access::Manage, "owner")?;
    let paired =
        draft.when.iter().flatten().next().filter(|when| when.source.descriptor().channel == Channel::Paired);
    let is_trigger = paired.is_some_and(|when| when.source != SourceKind::TemplateWebhook);
    let current = match saved {
        Some(saved) => saved.whens().to_vec(),
        None => {
            let accepted = paired.map(|when| When::accept(when.source, &when.filters)).transpose();
            Vec::from_iter(accepted.map_err(|invalid| Code::InvalidFilters.of(invalid.within("filters")))?)
        }
    };
    let whens = required("when", draft::take_whens(draft, &current)?)?;
    let named = draft.template_id.take().flatten().or(is_trigger.then(seed::default_template).transpose()?);
    let template = draft::template_or_default(named, &whens)?;
    draft.template_id = Some(Some(template.clone()));
    let options = draft.inputs.clone().unwrap_or_default();
    let mut blank = draft::blank_with_options(tx, owner, whens, template, options);
    let default_cap = super::default_limits(tx.catalog, &blank).max_runs_per_day;
    let Some(saved) = saved else { return Ok(blank) };
    // A cap that was saved under a higher ceiling stays as it is.
    if draft.max_runs_per_day.unwrap_or(default_cap) == saved.limits.max_runs_per_day {
        (draft.max_runs_per_day, blank.limits.0.max_runs_per_day) = (None, saved.limits.max_runs_per_day);
    }
    let Automation { id, revision, template_id, service_id, created_at, updated_at, .. } = saved.clone();
    Ok(Automation { id, revision, template_id, service_id, created_at, updated_at, ..blank })
}

/// Creates or updates an automation. An unchanged one is not checked, so that a spent budget or a withdrawn grant
/// blocks no other change.
pub(in crate::manage) fn put(
    tx: &mut Transaction<'_>,
    base: Automation,
    draft: AutomationDraft,
) -> Result<Automation> {
    let Some(saved) = tx.catalog.automations.get(&base.id) else {
        return super::insert(tx, base, draft);
    };
    let mut wanted = draft::apply(tx, base.clone(), draft.clone())?;
    // An empty condition is the same as none.
    if [saved, &wanted]
        .iter()
        .all(|automation| automation.condition.as_ref().is_none_or(|condition| condition.is_empty()))
    {
        wanted.condition.clone_from(&saved.condition);
    }
    match json!(AutomationDefinition::of(&wanted)) == json!(AutomationDefinition::of(saved)) {
        true => Ok(saved.clone()),
        false => super::revise(tx, base, draft),
    }
}

//! Turning an automation's entry, which gives names, into a draft, which has ids.

use super::entry::{AutomationEntry, SourceMembers};
use crate::domain::text::plain;
use crate::manage::automations::{AutomationDraft, WhenDraft};
use crate::manage::files::entries::EntryMembers;
use crate::manage::files::names;
use crate::manage::prelude::*;
use crate::store::models::Owner;

pub fn owner(catalog: &Catalog, entry: &AutomationEntry) -> Result<Owner> {
    let team = names::team(catalog, entry.team.clone())?;
    match (team, names::repository(catalog, "repository", entry.repository.clone())?) {
        (Some(_), Some(_)) => Err(Code::InvalidRequest.at(
            "repository",
            "give a team or a repository, not both; a team's automation names one in actsOn",
        )),
        (Some(team), None) => Ok(Owner::Team(team.id.clone())),
        (None, Some(repository)) => Ok(Owner::Repository(repository.id.clone())),
        (None, None) => Ok(Owner::Platform),
    }
}

/// Builds the draft. `members` must by now have only what the API's draft takes.
pub fn read(
    catalog: &Catalog,
    owner: &Owner,
    name: &str,
    entry: AutomationEntry,
    sources: SourceMembers,
    members: EntryMembers,
) -> Result<AutomationDraft> {
    let team = catalog.team_of(owner).map(|team| &team.id);
    let mut whens = match (sources.when, sources.source, sources.filters) {
        (Some(whens), None, None) => whens,
        (None, Some(source), filters) => vec![WhenDraft { source, filters: filters.unwrap_or_default() }],
        (Some(_), ..) => {
            return Err(Code::InvalidRequest.at("when", "give `when`, or `source` and `filters`, not both"));
        }
        (None, None, _) => return Err(Code::InvalidRequest.because("give a source, or a list in `when`")),
    };
    for (index, when) in whens.iter_mut().enumerate() {
        if let Value::Object(filters) = &mut when.filters {
            resolve_filter_names(catalog, team, &format!("when[{index}].filters"), filters)?;
        }
    }
    let template = find_template(catalog, team, entry.template, entry.global_template)?;
    let target = names::repository(catalog, "actsOn", entry.acts_on)?.map(|repository| repository.id.clone());
    Ok(AutomationDraft {
        name: Some(name.to_owned()),
        when: Some(whens),
        condition: entry.condition,
        template_id: Some(template),
        target_connection_id: Some(target),
        ..members.over_defaults(json!({}))?
    })
}

fn resolve_filter_names(
    catalog: &Catalog,
    team: Option<&TeamId>,
    parent: &str,
    filters: &mut Map<String, Value>,
) -> Result<()> {
    if let Some(typed) = filters.shift_remove("endpoint") {
        let endpoints =
            catalog.endpoints.values().filter(|endpoint| team.is_some() && endpoint.team_id.as_ref() == team);
        let (field, typed) = (format!("{parent}.endpoint"), plain(&typed));
        let endpoint =
            names::find(&field, "endpoint of the team", &typed, endpoints, |endpoint| endpoint.name.clone())?;
        filters.insert("endpointId".to_owned(), json!(endpoint.id));
    }
    if let Some(typed) = filters.shift_remove("mailbox") {
        let (field, typed) = (format!("{parent}.mailbox"), plain(&typed));
        let mailbox = names::find(&field, "mailbox", &typed, catalog.mailboxes.values(), |mailbox| {
            mailbox.name.clone()
        })?;
        filters.insert("mailboxId".to_owned(), json!(mailbox.id));
    }
    Ok(())
}

/// `template` is the team's own of that name, or else the global one.
fn find_template(
    catalog: &Catalog,
    team: Option<&TeamId>,
    template: Option<String>,
    global_template: Option<String>,
) -> Result<Option<TemplateId>> {
    let (field, typed, team) = match (template, global_template) {
        (Some(_), Some(_)) => {
            return Err(Code::InvalidRequest.at("globalTemplate", "give this or `template`, not both"));
        }
        (Some(typed), None) => ("template", typed, team),
        (None, Some(typed)) => ("globalTemplate", typed, None),
        (None, None) => return Ok(None),
    };
    let of = |team| catalog.templates.values().filter(move |template| template.team_id.as_ref() == team);
    let found = match of(team).find(|template| names::is_same(&template.name, &typed)) {
        Some(template) => template,
        None => {
            let of_team = of(team).filter(|_| team.is_some());
            names::find(field, "template", &typed, of_team.chain(of(None)), |template| template.name.clone())?
        }
    };
    Ok(Some(found.id.clone()))
}

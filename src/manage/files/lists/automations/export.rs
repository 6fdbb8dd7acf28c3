//! Exporting automations as entries.

use crate::domain::runs::RunBudget;
use crate::domain::sources::When;
use crate::manage::automations::default_limits;
use crate::manage::files::export::{Exporter, non_empty, without_defaults};
use crate::manage::files::lists::{ListKind, endpoints};
use crate::manage::files::names;
use crate::manage::prelude::*;
use crate::store::models::{Automation, EndpointKind};

/// Exports automations oldest first, which decides who acts where only one may. Schedules compete with nothing, so they
/// follow.
pub fn export(export: &mut Exporter<'_>) {
    let catalog = export.catalog;
    for list in [ListKind::Automations, ListKind::Schedules] {
        let is_listed = |automation: &&Automation| {
            matches!(automation.whens(), [When::Schedule(_)]) == (list == ListKind::Schedules)
        };
        catalog.automations.values().filter(is_listed).for_each(|automation| add(export, list, automation));
    }
}

fn add(export: &mut Exporter<'_>, list: ListKind, automation: &Automation) {
    let catalog = export.catalog;
    let team = automation.team_id.as_ref().map(|id| names::of_team(catalog, id));
    let repository = automation.connection_id.as_ref().map(|id| names::of_repository(catalog, id));
    let service = automation.service_id.as_ref().and_then(|id| catalog.services.get(id));
    let head = json!({
        "name": automation.name,
        "team": team,
        "repository": repository,
        "service": service.filter(|service| !service.is_default).map(|service| &service.name),
        "enabled": automation.enabled,
    });
    let mut members = without_defaults(head, &json!({ "enabled": true }));
    members.extend(match automation.whens() {
        [only] if list == ListKind::Schedules => filters(catalog, only),
        [only] => when(catalog, only),
        several => {
            Map::from_iter([("when".to_owned(), several.iter().map(|one| when(catalog, one)).collect())])
        }
    });

    let template = catalog.templates.get(&automation.template_id);
    let named = |is_global: bool| {
        template.filter(|template| template.team_id.is_none() == is_global).map(|template| &template.name)
    };
    // One comparison needs no group around it.
    let condition = json!(automation.condition.as_deref().filter(|condition| !condition.is_empty()));
    let alone = condition["and"].as_array().filter(|all| all.len() == 1 && all[0].get("op").is_some());
    let work = json!({
        "repositoryPatterns": automation.repository_patterns,
        "condition": alone.map_or(&condition, |all| &all[0]),
        "template": named(false),
        "globalTemplate": named(true),
        "inputs": automation.inputs,
        "actsOn": automation.target_connection_id.as_ref().map(|id| names::of_repository(catalog, id)),
        "workspace": automation.workspace,
        "prompt": automation.prompt,
    });
    members.extend(non_empty(work));
    members.extend(without_defaults(json!(automation.limits), &implied_limits(catalog, automation)));
    if let Some(budget) = members.get_mut("runBudget") {
        *budget = without_defaults(budget.take(), &json!(RunBudget::USUAL)).into();
    }

    let owner = team.or(repository).unwrap_or("platform".to_owned());
    for (key, kind, word) in [
        ("endpoint", EndpointKind::Trigger, "trigger"),
        ("endpoint", EndpointKind::TemplateWebhook, "webhook"),
        ("hook", EndpointKind::Hook, "hook"),
    ] {
        if let Some(endpoint) = catalog.endpoint_of(&automation.id, kind) {
            members.insert(
                key.to_owned(),
                endpoints::ingress(export, endpoint, &[word, &owner, &automation.name]).into(),
            );
        }
    }
    let service = service.map(|service| format!(", service {}", service.name)).unwrap_or_default();
    export.add(list, &automation.id, format!("{} ({owner}{service})", automation.name), members);
}

/// The limits that the entry need not give. One that gives `whenLimited` has chosen it for a full quota too.
fn implied_limits(catalog: &Catalog, automation: &Automation) -> Value {
    let (limits, usual) = (automation.limits.0, default_limits(catalog, automation));
    let mut implied = json!(usual);
    if limits.when_limited != usual.when_limited || (usual.refuse_at_quota && !limits.refuse_at_quota) {
        implied["whenLimited"] = Value::Null;
        implied["refuseAtQuota"] = false.into();
    }
    implied
}

fn when(catalog: &Catalog, when: &When) -> Map<String, Value> {
    non_empty(json!({ "source": when.source(), "filters": filters(catalog, when) }))
}

/// The when's filters without their defaults, and with names in place of ids.
fn filters(catalog: &Catalog, when: &When) -> Map<String, Value> {
    let whole = when.filters();
    let mut members = whole.as_object().cloned().unwrap_or_default();
    for key in members.keys().cloned().collect::<Vec<_>>() {
        let mut fewer = members.clone();
        fewer.shift_remove(&key);
        if When::accept(when.source(), &json!(fewer)).is_ok_and(|built| built.filters() == whole) {
            members = fewer;
        }
    }
    let named = |(key, value): (String, Value)| match (key.as_str(), when) {
        ("endpointId", _) => {
            let endpoint = when.endpoint().and_then(|id| catalog.endpoints.get(id));
            ("endpoint".to_owned(), json!(endpoint.map(|endpoint| &endpoint.name)))
        }
        ("mailboxId", When::Mail(filters)) => (
            "mailbox".to_owned(),
            json!(catalog.mailboxes.get(&filters.mailbox_id).map(|mailbox| &mailbox.name)),
        ),
        _ => (key, value),
    };
    members.into_iter().map(named).collect()
}

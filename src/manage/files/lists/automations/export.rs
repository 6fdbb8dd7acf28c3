//! An automation as an entry.

use serde_json::{Map, Value, json};

use crate::domain::runs::RunBudget;
use crate::domain::sources::When;
use crate::manage::automations::usual_limits;
use crate::manage::files::export::{Export, beyond};
use crate::manage::files::lists::{List, endpoints};
use crate::manage::files::names;
use crate::store::catalog::Catalog;
use crate::store::models::{Automation, EndpointKind};

/// Oldest first, which decides who acts where only one may. Schedules follow, as they compete with nothing.
pub fn export(export: &mut Export<'_>) {
    let catalog = export.catalog;
    for list in [List::Automations, List::Schedules] {
        let is_listed =
            |own: &&Automation| matches!(own.whens(), [When::Schedule(_)]) == (list == List::Schedules);
        catalog.automations.values().filter(is_listed).for_each(|own| add(export, list, own));
    }
}

fn add(export: &mut Export<'_>, list: List, own: &Automation) {
    let catalog = export.catalog;
    let team = own.team_id.as_ref().map(|id| names::of_team(catalog, id));
    let repository = own.connection_id.as_ref().map(|id| names::of_repository(catalog, id));
    let service = own.service_id.as_ref().and_then(|id| catalog.services.get(id));
    let head = json!({
        "name": own.name,
        "team": team,
        "repository": repository,
        "service": service.filter(|service| !service.is_default).map(|service| &service.name),
        "enabled": own.enabled,
    });
    let mut members = beyond(head, &json!({ "enabled": true }));
    members.extend(match own.whens() {
        [only] if list == List::Schedules => filters(catalog, only),
        [only] => when(catalog, only),
        several => {
            Map::from_iter([("when".to_owned(), several.iter().map(|one| when(catalog, one)).collect())])
        }
    });

    let template = catalog.templates.get(&own.template_id);
    let named =
        |is_global: bool| template.filter(|own| own.team_id.is_none() == is_global).map(|own| &own.name);
    // One comparison needs no group around it.
    let condition = json!(own.condition.as_deref().filter(|condition| !condition.is_empty()));
    let alone = condition["and"].as_array().filter(|all| all.len() == 1 && all[0].get("op").is_some());
    let work = json!({
        "repositoryPatterns": own.repository_patterns,
        "condition": alone.map_or(&condition, |all| &all[0]),
        "template": named(false),
        "globalTemplate": named(true),
        "inputs": own.inputs,
        "actsOn": own.target_connection_id.as_ref().map(|id| names::of_repository(catalog, id)),
        "workspace": own.workspace,
        "prompt": own.prompt,
    });
    members.extend(beyond(work, &Value::Null));
    members.extend(beyond(json!(own.limits), &json!(usual_limits(catalog, own.whens()))));
    if let Some(budget) = members.get_mut("runBudget") {
        *budget = beyond(budget.take(), &json!(RunBudget::USUAL)).into();
    }

    let owner = team.or(repository).unwrap_or("platform".to_owned());
    for (key, kind, word) in [
        ("endpoint", EndpointKind::Trigger, "trigger"),
        ("endpoint", EndpointKind::TemplateWebhook, "webhook"),
        ("hook", EndpointKind::Hook, "hook"),
    ] {
        if let Some(endpoint) = catalog.endpoint_of(&own.id, kind) {
            members.insert(
                key.to_owned(),
                endpoints::ingress(export, endpoint, &[word, &owner, &own.name]).into(),
            );
        }
    }
    let service = service.map(|service| format!(", service {}", service.name)).unwrap_or_default();
    export.add(list, &own.id, format!("{} ({owner}{service})", own.name), members);
}

fn when(catalog: &Catalog, when: &When) -> Map<String, Value> {
    beyond(json!({ "source": when.source(), "filters": filters(catalog, when) }), &Value::Null)
}

/// Less those that it gets by default, and with names for ids.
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
            ("endpoint".to_owned(), json!(endpoint.map(|own| &own.name)))
        }
        ("mailboxId", When::Mail(filters)) => {
            ("mailbox".to_owned(), json!(catalog.mailboxes.get(&filters.mailbox_id).map(|own| &own.name)))
        }
        _ => (key, value),
    };
    members.into_iter().map(named).collect()
}

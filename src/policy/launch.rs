//! What an automation may start and act on. Saving asks, and so does every firing, because grants change.

use serde_json::{Value, json};

use crate::domain::callback::{self, Callback, CallbackRequest};
use crate::domain::guards::Budget;
use crate::domain::ids::{ConnectionId, TemplateId};
use crate::domain::launch::LaunchSpec;
use crate::domain::money::Payer;
use crate::domain::problem::{Code, Result};
use crate::store::catalog::Catalog;
use crate::store::models::{Automation, Connection, Organization, Service, Team, TemplateVersion};

/// The version a team's run of this template would use.
pub fn template<'a>(
    catalog: &'a Catalog,
    team: Option<&Team>,
    id: &TemplateId,
) -> Result<&'a TemplateVersion> {
    let unavailable = |message: String| Code::TemplateUnavailable.at("templateId", message);
    let template = catalog.templates.get(id);
    let template = template.filter(|template| {
        template.team_id.as_ref().is_none_or(|owner| team.is_some_and(|team| team.id == *owner))
    });
    match template {
        None => Err(unavailable("no such template is global or the owning team's own".to_owned())),
        Some(template) if !template.active => {
            Err(unavailable(format!("the template {} is inactive", template.name)))
        }
        Some(_) => catalog.active_version(id),
    }
}

/// A repository that this team's runs may act on. The platform's may act on any.
pub fn repository<'a>(
    catalog: &'a Catalog,
    team: Option<&Team>,
    id: &ConnectionId,
) -> Result<&'a Connection> {
    let connection = catalog
        .connections
        .get(id)
        .filter(|connection| team.is_none_or(|team| catalog.reaches(&team.id, connection)));
    connection.ok_or_else(|| {
        Code::TargetRepositoryNotReachable
            .because("The repository to act on is neither the team's own nor shared with it.")
    })
}

/// The team's own repositories that its automation listens to through `repositoryPatterns`.
pub fn repositories_by_pattern<'a>(catalog: &'a Catalog, automation: &Automation) -> Vec<&'a Connection> {
    let Some(patterns) = &automation.repository_patterns else { return Vec::new() };
    let is_heard = |repository: &&Connection| {
        automation.team_id.as_ref() == Some(&repository.team_id) && patterns.selects(&repository.full_name)
    };
    catalog.connections.values().filter(is_heard).collect()
}

pub fn require_active(connection: &Connection) -> Result<()> {
    connection.active.then_some(()).ok_or_else(|| Code::RepositoryInactive.because(connection.inactivity()))
}

pub fn workspace(service: &Service, name: Option<&str>) -> Result<()> {
    match name {
        Some(name) if !service.allowed_workspaces.iter().any(|allowed| allowed == name) => {
            Err(Code::WorkspaceNotAllowed.at(
                "workspace",
                format!("the service {} may not use `{name}`; an admin can allow it", service.name),
            ))
        }
        _ => Ok(()),
    }
}

/// Who pays for a run, followed by the repository's organization if that is another: its budget binds too.
pub fn organizations<'a>(
    catalog: &'a Catalog,
    team: Option<&Team>,
    repository: Option<&Connection>,
) -> Vec<&'a Organization> {
    let teams = [team, repository.and_then(|repository| catalog.teams.get(&repository.team_id))];
    let mut found: Vec<&Organization> =
        teams.iter().flatten().filter_map(|team| catalog.organizations.get(&team.organization_id)).collect();
    found.dedup_by_key(|organization| &organization.id);
    if found.is_empty() {
        found.extend(catalog.organizations.values().next());
    }
    found
}

/// The monthly budgets that bind a run. Its automation may have been deleted.
pub fn budgets(automation: Option<&Automation>, organizations: &[&Organization]) -> Vec<Budget> {
    let of_automation =
        automation.map(|row| (Payer::Automation(row.id.clone()), &row.name, row.limits.monthly_budget_usd));
    let wider =
        organizations.iter().map(|row| (Payer::Organization(row.id.clone()), &row.name, row.monthly_budget));
    let budget = |(payer, name, monthly): (_, &String, Option<_>)| {
        Some(Budget { payer, name: name.clone(), monthly: monthly? })
    };
    of_automation.into_iter().chain(wider).filter_map(budget).collect()
}

/// The callback that a template webhook's caller asks for, if the team has registered its address for them.
pub fn callback(catalog: &Catalog, team: Option<&Team>, asked: &Value) -> Result<Callback> {
    let no_team =
        || Code::CallbacksUnavailable.at("callback", "a global template has no team to register endpoints");
    let team = team.ok_or_else(no_team)?;
    let invalid =
        |invalid: crate::domain::invalid::Invalid| Code::InvalidInputs.of(invalid.within("callback"));
    let CallbackRequest { url, endpoint_id, context } = CallbackRequest::accept(asked).map_err(invalid)?;
    let url = url.map(|url| callback::address("url", &url)).transpose().map_err(invalid)?;
    let open = catalog.callback_endpoints.values().filter(|endpoint| {
        endpoint.team_id == team.id
            && endpoint.enabled
            && endpoint.accept_template_webhook_launches
            && endpoint_id.as_ref().is_none_or(|id| *id == endpoint.id)
            && url.as_ref().is_none_or(|url| callback::is_under(&endpoint.url, url))
    });
    let endpoint = open.max_by_key(|endpoint| endpoint.url.len()).ok_or_else(|| {
        let fix = "is under no callback endpoint of the team that accepts template webhook launches; a lead can add one";
        Code::CallbackNotRegistered.at("callback", fix)
    })?;
    Ok(Callback {
        endpoint_id: endpoint.id.clone(),
        url: url.map_or_else(|| endpoint.url.clone(), String::from),
        context,
        launched_by: json!({ "kind": "template_webhook" }),
    })
}

pub fn blueprint<'a>(
    automation: &'a Automation,
    version: &'a TemplateVersion,
    connection: Option<&'a ConnectionId>,
) -> LaunchSpec<'a> {
    LaunchSpec {
        schema: version.input_schema.as_deref(),
        steps: &version.steps,
        options: &automation.inputs,
        prompt: automation.prompt.as_deref(),
        connection,
    }
}

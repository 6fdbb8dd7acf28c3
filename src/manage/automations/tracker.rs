//! Checks and warnings for automations that listen to Jira.

use std::time::Duration;

use crate::clients::jira::{Jira, SearchError};
use crate::domain::integration::IntegrationKind;
use crate::domain::sources::{Channel, When, jira};
use crate::manage::prelude::*;
use crate::policy::grants::Grants;
use crate::store::models::{Automation, EndpointKind, JIRA_ADDRESS, unconnected};

/// Jira's verdict on a query reveals what exists there, so guessing is kept slow.
const TRIES_A_MINUTE: u32 = 20;

fn grants<'a>(catalog: &'a Catalog, automation: &Automation) -> Grants<'a> {
    Grants { catalog, team: catalog.team_of(&automation.owner()) }
}

fn transitions(automation: &Automation) -> impl Iterator<Item = &jira::Filters> {
    automation
        .whens()
        .iter()
        .filter_map(|when| if let When::JiraTransition(filters) = when { Some(filters) } else { None })
}

pub(super) fn check(catalog: &Catalog, automation: &Automation) -> Result<()> {
    let grants = grants(catalog, automation);
    let Some(team) = grants.team.filter(|_| automation.listens_on(Channel::Tracker)) else { return Ok(()) };
    if grants.projects().is_empty() {
        return Err(Code::NoAllowedProjects.because(format!(
            "No Jira project is granted to {}. An admin can grant one on the team's page ({}). Until then, the \
             automation can be saved only switched off.",
            team.name,
            Setting::JiraProjects
        )));
    }
    if catalog.jira_site().is_none() {
        return Err(Code::TrackerNotConfigured.because(unconnected(IntegrationKind::Jira)));
    }
    let named = transitions(automation).flat_map(|filters| &filters.project_keys);
    named
        .filter_map(|key| key.parse().ok())
        .try_for_each(|project| grants.project(&project))
        .map_err(|message| Code::NotGranted.at("filters.projectKeys", message))
}

/// Asks Jira about each query that saving would begin to poll.
pub(in crate::manage) async fn try_queries(caller: &Caller, automation: &Automation) -> Result<()> {
    let (app_state, whens) = (&caller.engine.app_state, automation.whens());
    let catalog = app_state.store.catalog(Duration::ZERO).await?;
    let grants = grants(&catalog, automation);
    // If `check` fails, saving will report that.
    if !automation.enabled
        || !Settings::of(&catalog, grants.team).is_on(Setting::JiraPolling)
        || check(&catalog, automation).is_err()
    {
        return Ok(());
    }
    let polled = catalog
        .automations
        .get(&automation.id)
        .filter(|saved| saved.is_listening())
        .map_or(&[][..], Automation::whens);
    for (index, when) in whens.iter().enumerate() {
        let jql = when.jql().filter(|_| polled.iter().all(|saved| saved.digest() != when.digest()));
        let Some(query) = jql.and_then(|jql| jql.narrowed(&grants.projects())) else { continue };
        if let Some(user) = &caller.user {
            caller.engine.rates.take(&format!("jql {user}"), TRIES_A_MINUTE, "queries to check with Jira")?;
        }
        let (site, token) =
            catalog.jira(&app_state.vault).map_err(|why| Code::TrackerNotConfigured.because(why))?;
        let field = format!("{}.jql", super::draft::filters_field(whens, index));
        Jira { site, token }.try_query(&query).await.map_err(|failure| match failure {
            SearchError::Fault(fault) => Code::TrackerUnavailable
                .because(format!("The query could not be checked, so nothing was saved. {fault}")),
            _ => Code::JqlRejected.at(
                &field,
                "Jira refuses this query. Try it in Jira's own search, and check that each granted project exists",
            ),
        })?;
    }
    Ok(())
}

pub(super) fn warnings(catalog: &Catalog, automation: &Automation) -> Vec<String> {
    let unheard = transitions(automation).next().is_some()
        && catalog.endpoint_at(EndpointKind::Jira, JIRA_ADDRESS).is_none();
    let unheard = unheard.then(|| {
        "Jira's webhook is not set up, so no transition arrives. An admin can set it up under Integrations.".to_owned()
    });
    // An enabled Jira filter already reports this as its stall.
    let stalls = automation.is_listening() && transitions(automation).next().is_none();
    let refusal = check(catalog, automation).err().filter(|_| !stalls).map(|problem| problem.to_string());
    refusal.into_iter().chain(unheard).chain(shadowed(catalog, automation)).collect()
}

/// Warns if an older automation would take the same transitions. A transition is logged with one repository only, so
/// the log would never show why this one did not act.
fn shadowed(catalog: &Catalog, automation: &Automation) -> Option<String> {
    let projects = grants(catalog, automation).projects();
    let older = catalog.automations.range(..&automation.id).map(|(_, other)| other);
    let mut rivals = older.filter(|other| {
        let is_live = other.is_listening()
            && !other.limits.observes()
            && grants(catalog, other).team.is_some_and(|team| team.active);
        is_live && other.connection_id != automation.connection_id
    });
    rivals.find_map(|other| {
        let mut pairs = transitions(other).flat_map(|theirs| transitions(automation).map(move |ours| (ours, theirs)));
        pairs.find_map(|(ours, theirs)| {
            let project = projects.iter().find(|project| {
                ours.status == theirs.status
                    && ours.covers(project)
                    && theirs.covers(project)
                    && grants(catalog, other).project(project).is_ok()
            })?;
            Some(format!(
                "An older automation on another repository also listens for {project} issues that move to {}. \
                 Where both match, only that one acts.",
                ours.status
            ))
        })
    })
}

//! The examples that a template can be shown with. A template has no source, so they come from its automations, or
//! from an endpoint or a source that a person picks.

use std::fmt;
use std::sync::Arc;

use super::{Example, Origin, newest, recent_of, sample};
use crate::domain::sources::{Channel, SourceKind};
use crate::engine::recording;
use crate::explain::prelude::*;
use crate::explain::tester::{RecentDelivery, TestedSource};
use crate::manage::deliveries;
use crate::state::AppState;
use crate::store::models::{Endpoint, EndpointKind, Owner};

/// A global template can be used by thousands of automations.
const MAX_ORIGINS: usize = 5;
const MAX_DELIVERIES: usize = 10;
const MAX_ENDPOINTS: usize = 100;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum ExampleChoice {
    /// The newest delivery for the template's automations.
    #[default]
    Usual,
    Delivery(DeliveryId),
    Endpoint(EndpointId),
    Source(SourceKind),
}

impl ExampleChoice {
    /// Reads what `Display` wrote. Anything else is the usual choice.
    pub fn read(text: &str) -> Self {
        // Any word parses as any id, so the prefix tells them apart.
        let by_id = || match text.starts_with("dlv_") {
            true => text.parse().ok().map(Self::Delivery),
            false => text.parse().ok().map(Self::Endpoint),
        };
        text.parse().ok().map(Self::Source).or_else(by_id).unwrap_or_default()
    }
}

impl fmt::Display for ExampleChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Usual => Ok(()),
            Self::Delivery(id) => write!(f, "{id}"),
            Self::Endpoint(id) => write!(f, "{id}"),
            Self::Source(source) => write!(f, "{source}"),
        }
    }
}

/// The chosen example, and what else can be chosen.
pub struct TemplateExamples {
    pub chosen: Option<Example>,
    /// Whether the reader manages an automation that starts the template.
    pub is_used: bool,
    pub deliveries: Vec<RecentDelivery>,
    pub endpoints: Vec<(EndpointId, String)>,
    pub sources: Vec<SourceKind>,
}

/// `team` owns the template, and `template` is absent until that is saved. Only what the caller manages is read.
pub async fn for_template(
    caller: &Caller,
    team: Option<TeamId>,
    template: Option<TemplateId>,
    choice: ExampleChoice,
) -> Result<TemplateExamples> {
    let app_state = caller.engine.app_state.clone();
    caller
        .read(move |tx| {
            let (owner, used) = (team.map_or(Owner::Platform, Owner::Team), users(tx, template.as_ref()));
            tx.access(&owner).require(Access::Manage, "team")?;
            let recent = recent_of(tx, &used)?;
            let of_source =
                |source| TestedSource { owner: owner.clone(), automation: None, source, endpoint: None };
            let chosen = match choice {
                ExampleChoice::Usual => newest(tx, &app_state, &used, &recent)?,
                ExampleChoice::Delivery(id) => Some(of_delivery(tx, &id, &used)?),
                ExampleChoice::Endpoint(id) => {
                    let tested = tx.catalog.endpoints.get(&id).and_then(|endpoint| at(tx, endpoint));
                    of_one(tx, &app_state, tested.ok_or_else(|| Problem::not_found("endpoint"))?, &used)?
                }
                ExampleChoice::Source(source) => of_one(tx, &app_state, of_source(source), &used)?,
            };
            let has_own_keys = |source: &SourceKind| {
                !matches!(source.descriptor().channel, Channel::Endpoint | Channel::Call)
                    && !matches!(source, SourceKind::GenericTrigger | SourceKind::TemplateWebhook)
                    && sample::usual_when(&of_source(*source), tx.now).is_some()
            };
            Ok(TemplateExamples {
                chosen,
                is_used: !used.is_empty(),
                deliveries: recent.into_iter().map(|(_, recent)| recent).take(MAX_DELIVERIES).collect(),
                endpoints: endpoints(tx, &owner),
                sources: SourceKind::ALL.iter().copied().filter(has_own_keys).collect(),
            })
        })
        .await
}

/// Where the newest automations that start the template listen, with those that are on first.
fn users(tx: &Transaction<'_>, template: Option<&TemplateId>) -> Vec<Origin> {
    let is_user = |automation: &&Automation| {
        Some(&automation.template_id) == template && tx.access(&automation.owner()) == Access::Manage
    };
    let mut users = Vec::from_iter(tx.catalog.automations.values().filter(is_user));
    users.sort_by(|one, other| (other.enabled, &other.id).cmp(&(one.enabled, &one.id)));
    let whens = users.into_iter().flat_map(|user| user.whens().iter().map(move |when| (user, when)));
    let origins = whens.map(|(user, when)| Origin {
        tested: TestedSource::of(user, when),
        when: Some(when.clone()),
        automation: Some(user.clone()),
    });
    origins.take(MAX_ORIGINS).collect()
}

/// The source whose calls arrive at the endpoint, if the caller manages it. Git hosts and Jira are picked by source.
fn at(tx: &Transaction<'_>, endpoint: &Endpoint) -> Option<TestedSource> {
    let source = match endpoint.kind {
        EndpointKind::Events => endpoint.spec.as_ref()?.source(),
        EndpointKind::Hook => SourceKind::Hook,
        EndpointKind::TemplateWebhook => SourceKind::TemplateWebhook,
        EndpointKind::Trigger => tx.catalog.paired_source(endpoint)?,
        EndpointKind::Repository | EndpointKind::App | EndpointKind::Jira => return None,
    };
    let owner = Some(tx.catalog.owner_of(endpoint)).filter(|owner| tx.access(owner) == Access::Manage)?;
    let own = (endpoint.kind == EndpointKind::Events).then(|| endpoint.id.clone());
    Some(TestedSource { owner, automation: endpoint.automation_id.clone(), source, endpoint: own })
}

fn endpoints(tx: &Transaction<'_>, owner: &Owner) -> Vec<(EndpointId, String)> {
    let (catalog, mut named) = (tx.catalog, Vec::new());
    let team = |owner: &Owner| catalog.team_of(owner).map(|team| &team.id);
    for endpoint in catalog.endpoints.values() {
        if *owner != Owner::Platform && team(&catalog.owner_of(endpoint)) != team(owner) {
            continue;
        }
        if let Some(tested) = at(tx, endpoint) {
            let name = catalog.automation_of(endpoint).map_or(&endpoint.name, |automation| &automation.name);
            named.push((endpoint.id.clone(), format!("{name} ({})", tested.source.descriptor().title)));
        }
    }
    named.sort_by_cached_key(|(_, name)| name.to_lowercase());
    named.truncate(MAX_ENDPOINTS);
    named
}

/// The newest delivery of one source, or its sample. An automation that listens there gives the run its inputs.
fn of_one(
    tx: &mut Transaction<'_>,
    app_state: &Arc<AppState>,
    tested: TestedSource,
    used: &[Origin],
) -> Result<Option<Example>> {
    let is_there = |origin: &&Origin| {
        origin.tested.source == tested.source
            && origin.tested.endpoint == tested.endpoint
            && (tested.automation.is_none() || origin.tested.automation == tested.automation)
    };
    let user = used.iter().find(is_there).cloned();
    let origins = [user.unwrap_or(Origin { tested, when: None, automation: None })];
    let recent = recent_of(tx, &origins)?;
    newest(tx, app_state, &origins, &recent)
}

fn of_delivery(tx: &mut Transaction<'_>, id: &DeliveryId, used: &[Origin]) -> Result<Example> {
    let (catalog, logged) = (tx.catalog, deliveries::find(tx, id, Access::Manage)?);
    let is_there = |origin: &&Origin| {
        origin.tested.places(catalog).iter().any(|place| place.received(catalog, &logged.delivery))
    };
    let of_user = used.iter().filter(is_there).find_map(|origin| origin.example_in(&logged, tx.now));
    let of_nobody = || {
        let first = recording::readings(&logged, true)?.into_iter().next()?;
        let (source, endpoint) = (first.facts.source(), logged.delivery.endpoint_id.clone());
        let tested = TestedSource { owner: Owner::Platform, automation: None, source, endpoint };
        Some(Origin { tested, when: None, automation: None }.example(first, Some(&logged), tx.now))
    };
    of_user.or_else(of_nobody).ok_or_else(|| {
        Code::Conflict.because("This delivery has no event whose body is kept, so it cannot be the example.")
    })
}

//! Jira's one webhook, which tells of every project's transitions.

use actix_web::http::StatusCode;
use actix_web::{HttpRequest, HttpResponse};

use super::answers;
use super::closed::Closure;
use super::intake::{InboundCall, ParsedDelivery, Receiver, TargetEndpoint, VerifiedCall};
use crate::domain::integration::IntegrationKind;
use crate::domain::jira::{Issue, ProjectKey};
use crate::domain::sources::{Facts, Occurrence, When, jira};
use crate::domain::text::{clip, plain};
use crate::engine::plan::{DeliveredEvent, DeliveryContent};
use crate::engine::prelude::*;
use crate::engine::{DeliveryTarget, selected};
use crate::policy::grants::Grants;
use crate::store::models::{EndpointKind, JIRA_ADDRESS, unconnected};

pub(super) struct JiraReceiver;

impl Receiver for JiraReceiver {
    fn kind(&self) -> EndpointKind {
        EndpointKind::Jira
    }

    fn missing(&self) -> Problem {
        Code::SignatureInvalid
            .because("Jira's webhook has no secret yet. An admin can set it up under Integrations.")
    }

    fn redact(&self, payload: Payload, _: TargetEndpoint<'_>) -> Payload {
        let mut body = payload.json().clone();
        if let Some(members) = body.as_object_mut() {
            members.shift_remove("comment");
            members.get_mut("issue").into_iter().for_each(Issue::confine);
        }
        Payload::of(body)
    }

    fn closure(&self, target: TargetEndpoint<'_>, place: &DeliveryTarget) -> Option<Closure> {
        Closure::of_repository(target.catalog, place)
    }

    fn read(
        &self,
        call: &InboundCall,
        payload: &Payload,
        TargetEndpoint { endpoint, catalog }: TargetEndpoint<'_>,
    ) -> Result<ParsedDelivery> {
        let name = payload.json().get("webhookEvent").map_or("Jira event".to_owned(), plain);
        let (place, content) = match transition(call, payload, catalog) {
            Ok((place, event)) => (place, DeliveryContent::Events(vec![event])),
            Err(reason) => (DeliveryTarget::of(endpoint), DeliveryContent::Ignored(reason)),
        };
        Ok(ParsedDelivery { place, name, content })
    }

    fn address(&self, _: &HttpRequest, _: String) -> Result<String> {
        Ok(JIRA_ADDRESS.to_owned())
    }

    fn answer(&self, VerifiedCall { receipt, .. }: VerifiedCall<'_>) -> Result<HttpResponse> {
        Ok(answers::for_events(&receipt?, StatusCode::ACCEPTED))
    }
}

/// The error says why no automation hears the transition.
fn transition(
    call: &InboundCall,
    payload: &Payload,
    catalog: &Catalog,
) -> Result<(DeliveryTarget, DeliveredEvent), String> {
    let (site, digest) =
        (catalog.jira_site().ok_or_else(|| unconnected(IntegrationKind::Jira))?, call.digest());
    let facts = jira::Facts::of_transition(site, payload.json(), &digest)?;
    let project = facts.key.project.clone();
    let occurrence = Occurrence { facts: Facts::JiraTransition(facts), payload: payload.clone() };
    let place = nearest(catalog, &project, &occurrence, call.now).ok_or_else(|| {
        let what = occurrence.facts.summary();
        format!(
            "{what}, but no repository of an active team that is granted {project} listens for transitions."
        )
    })?;
    let id = clip(call.headers.get("x-atlassian-webhook-identifier").unwrap_or(&digest), 200);
    Ok((place, DeliveredEvent::of(Some(id), occurrence)))
}

/// One transition starts at most one run, so it goes to one repository: that of the oldest automation to select it.
/// Failing that it is logged with the one that came nearest, whose team will want to know why. An inactive
/// repository gets it only if no active one comes as near.
fn nearest(
    catalog: &Catalog,
    project: &ProjectKey,
    occurrence: &Occurrence,
    now: Timestamp,
) -> Option<DeliveryTarget> {
    let rank = |automation: &Automation| {
        let whens = || automation.whens().iter().filter(|when| matches!(when, When::JiraTransition(_)));
        whens().next()?;
        let repository = catalog.connections.get(automation.connection_id.as_ref()?)?;
        let team = catalog.teams.get(&repository.team_id).filter(|team| team.active)?;
        Grants { catalog, team: Some(team) }.project(project).ok()?;
        let selection = selected(automation, whens(), std::slice::from_ref(occurrence), now);
        let failed = selection.clauses.iter().filter(|clause| !clause.holds).count();
        let distance = (
            selection.chosen.map_or(failed + 1, |_| 0),
            !repository.active,
            !automation.is_listening() || automation.limits.observes(),
        );
        Some((distance, DeliveryTarget::Tracker(repository.id.clone(), None)))
    };
    catalog
        .automations
        .values()
        .filter_map(rank)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, place)| place)
}

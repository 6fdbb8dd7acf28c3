//! Whether the bodies of an automation's events are kept, without which they cannot be taken again.

use super::launch;
use crate::domain::sources::{Channel, SourceKind, When};
use crate::store::catalog::Catalog;
use crate::store::models::{Automation, Connection, Endpoint, EndpointKind};

/// Whether all of the automation's events come through endpoints that keep no bodies.
pub fn keeps_no_bodies(catalog: &Catalog, automation: &Automation) -> bool {
    let mut repositories = launch::repositories_by_pattern(catalog, automation);
    repositories.extend(automation.connection_id.as_ref().and_then(|id| catalog.connections.get(id)));
    let is_own = |endpoint: &Endpoint| endpoint.automation_id.as_ref() == Some(&automation.id);
    let brings = |endpoint: &Endpoint, when: &When| match when.source().descriptor().channel {
        Channel::Endpoint => when.endpoint() == Some(&endpoint.id),
        Channel::Repository => repositories.iter().any(|repository| serves(endpoint, repository)),
        Channel::Tracker => matches!(when, When::JiraTransition(_)) && endpoint.kind == EndpointKind::Jira,
        Channel::Paired => is_own(endpoint) && endpoint.kind != EndpointKind::Hook,
        Channel::Call => when.source() == SourceKind::Hook && is_own(endpoint),
        Channel::Poll => false,
    };
    let loses_bodies = |when: &When| {
        let mut endpoints = catalog.endpoints.values().filter(|endpoint| brings(endpoint, when)).peekable();
        endpoints.peek().is_some() && endpoints.all(|endpoint| !endpoint.ingress.keep_bodies)
    };
    !automation.whens().is_empty() && automation.whens().iter().all(loses_bodies)
}

fn serves(endpoint: &Endpoint, repository: &Connection) -> bool {
    endpoint.connection_id.as_ref() == Some(&repository.id)
        || (endpoint.kind == EndpointKind::App && endpoint.address == repository.host)
}

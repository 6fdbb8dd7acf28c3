//! The things that a call of the API can give a revision for.

use crate::manage::prelude::*;
use crate::manage::{agent, template_webhooks};
use crate::store::models::{Endpoint, EndpointKind};
use crate::store::revisions::Subject;

/// A thing as a request names it.
#[derive(Debug, Clone)]
pub enum Changeable {
    Subject(Subject),
    /// By the `trg_…` of its URL. It is an automation and an endpoint together.
    Trigger(String),
    /// A repository, with the endpoint that holds its secret.
    Repository(ConnectionId),
    HookOf(AutomationId),
    WebhookOf(TemplateId),
    /// By its team and its name.
    TeamSecret(TeamId, String),
    CodingAgent,
}

impl Changeable {
    /// What it is made of, which is nothing if it does not exist.
    pub(super) fn subjects(&self, catalog: &Catalog) -> Vec<Subject> {
        let own = |endpoint: &Endpoint| Subject::with_id(endpoint.id.as_str());
        match self {
            Self::Subject(subject) => vec![subject.clone()],
            Self::Trigger(address) => {
                let endpoint = catalog.endpoint_at(EndpointKind::Trigger, address);
                let automation = endpoint.and_then(|endpoint| endpoint.automation_id.as_ref());
                endpoint
                    .map(own)
                    .into_iter()
                    .chain(automation.map(|id| Subject::with_id(id.as_str())))
                    .collect()
            }
            Self::Repository(id) => {
                let endpoint = catalog.endpoint_at(EndpointKind::Repository, id.as_str());
                endpoint.map(own).into_iter().chain([Subject::with_id(id.as_str())]).collect()
            }
            Self::CodingAgent => agent::subjects(agent::current(catalog).map(|command| command.id.as_str())),
            Self::HookOf(id) => Vec::from_iter(catalog.endpoint_of(id, EndpointKind::Hook).map(own)),
            Self::WebhookOf(id) => Vec::from_iter(template_webhooks::of_template(catalog, id).map(own)),
            Self::TeamSecret(team, name) => {
                let secrets = catalog.team_secrets.values();
                let named = secrets.filter(|secret| secret.team_id == *team && secret.name == name.trim());
                named.map(|secret| Subject::with_id(secret.id.as_str())).collect()
            }
        }
    }
}

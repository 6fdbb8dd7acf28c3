//! Which thing each route reads and changes.

use actix_web::http::Method;
use serde_json::Value;

use crate::api::request::ApiRequest;
use crate::domain::integration::IntegrationKind;
use crate::domain::problem::Result;
use crate::domain::settings::Setting;
use crate::manage::agent;
use crate::manage::revisions::{Changeable, REVISION};
use crate::store::revisions::{Revisions, Subject};

/// How the routes of a path name their thing. Each answers with that thing, with a list of them, or with nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resource {
    /// Only the answer names it, by its `id`, since the routes list and create.
    Listed,
    /// This parameter of the path is its id.
    Named(&'static str),
    Repositories,
    Repository,
    Triggers,
    Trigger,
    Hook,
    TemplateWebhook,
    TeamSecrets,
    Setting,
    Integration,
    AlertDestination,
    SingleSignOn,
    CodingAgent,
}

const BY_ID: Resource = Resource::Named("id");

/// `revisions::api` in the integration tests fails for a route that changes something and is not here.
const RESOURCES: &[(&str, Resource)] = &[
    ("/api/services/{id}/triggers", Resource::Triggers),
    ("/api/services/{id}/triggers/{trigger}", Resource::Trigger),
    ("/api/services/{id}/triggers/{trigger}/disable", Resource::Trigger),
    ("/api/services/{id}/triggers/{trigger}/enable", Resource::Trigger),
    ("/api/services/{id}/triggers/{trigger}/regenerate", Resource::Trigger),
    ("/api/v1/agent", Resource::CodingAgent),
    ("/api/v1/app-secrets", Resource::Listed),
    ("/api/v1/automations", Resource::Listed),
    ("/api/v1/automations/events", Resource::Listed),
    ("/api/v1/automations/events/{id}", BY_ID),
    ("/api/v1/automations/{id}/hook", Resource::Hook),
    ("/api/v1/callback-endpoints/{id}", BY_ID),
    ("/api/v1/callback-endpoints/{id}/previous-secrets/{secret}", BY_ID),
    ("/api/v1/callback-endpoints/{id}/rotate", BY_ID),
    ("/api/v1/commands", Resource::Listed),
    ("/api/v1/commands/{id}", BY_ID),
    ("/api/v1/connections", Resource::Repositories),
    ("/api/v1/connections/{id}", Resource::Repository),
    ("/api/v1/connections/{id}/rotate", Resource::Repository),
    ("/api/v1/connections/{id}/shares", Resource::Repository),
    ("/api/v1/connections/{id}/shares/{team}", Resource::Repository),
    ("/api/v1/endpoints", Resource::Listed),
    ("/api/v1/endpoints/{id}", BY_ID),
    ("/api/v1/endpoints/{id}/previous-secrets/{secret}", BY_ID),
    ("/api/v1/endpoints/{id}/rotate", BY_ID),
    ("/api/v1/git-hosts", Resource::Listed),
    ("/api/v1/git-hosts/{id}", BY_ID),
    ("/api/v1/integrations", Resource::Integration),
    ("/api/v1/integrations/jira/webhook", Resource::Listed),
    ("/api/v1/integrations/{integration}", Resource::Integration),
    ("/api/v1/mailboxes", Resource::Listed),
    ("/api/v1/mailboxes/{id}", BY_ID),
    ("/api/v1/me", Resource::Listed),
    ("/api/v1/organizations", Resource::Listed),
    ("/api/v1/organizations/{id}", BY_ID),
    ("/api/v1/scheduled-work-requests", Resource::Listed),
    ("/api/v1/scheduled-work-requests/{id}", BY_ID),
    ("/api/v1/services", Resource::Listed),
    ("/api/v1/services/{id}", BY_ID),
    ("/api/v1/settings", Resource::Setting),
    ("/api/v1/settings/{setting}", Resource::Setting),
    ("/api/v1/single-sign-on", Resource::SingleSignOn),
    ("/api/v1/teams", Resource::Listed),
    ("/api/v1/teams/{id}", BY_ID),
    ("/api/v1/teams/{id}/alert-destination", Resource::AlertDestination),
    ("/api/v1/teams/{id}/callback-endpoints", Resource::Listed),
    ("/api/v1/teams/{id}/event-endpoints", Resource::Listed),
    ("/api/v1/teams/{id}/members", BY_ID),
    ("/api/v1/teams/{id}/members/{user}", BY_ID),
    ("/api/v1/teams/{id}/secrets", Resource::TeamSecrets),
    ("/api/v1/teams/{id}/secrets/{secret}", Resource::Named("secret")),
    ("/api/v1/users", Resource::Listed),
    ("/api/v1/users/{id}", BY_ID),
    ("/api/v1/users/{id}/accounts", BY_ID),
    ("/api/v1/users/{id}/accounts/{account}", BY_ID),
    ("/api/v1/workflow-templates", Resource::Listed),
    ("/api/v1/workflow-templates/{id}", BY_ID),
    ("/api/v1/workflow-templates/{id}/webhook", Resource::TemplateWebhook),
    ("/api/v1/workflow-templates/{id}/webhook/require-signature", Resource::TemplateWebhook),
    ("/api/v1/workflow-templates/{id}/webhook/signing-secret", Resource::TemplateWebhook),
    ("/api/v1/workflow-templates/{id}/webhook/signing-secret/rotate", Resource::TemplateWebhook),
];

/// The members of an answer that hold an endpoint, which has a revision of its own.
const NESTED_ENDPOINTS: [&str; 3] = ["endpoint", "hook", "webhook"];

/// The members that name the scope of a setting.
pub const SCOPES: [&str; 2] = ["teamId", "organizationId"];

fn text<'a>(object: &'a Value, member: &str) -> &'a str {
    object[member].as_str().unwrap_or_default()
}

/// An id as it is stored, however the request spelled it.
fn tidy(id: &str) -> String {
    id.trim().to_ascii_lowercase()
}

fn id_in_path(req: &ApiRequest, name: &str) -> Result<String> {
    Ok(tidy(&req.part::<String>(name)?))
}

/// The scope that a request names for a setting, with the member that names it. `PUT` has it in the body.
fn setting_scope(req: &ApiRequest) -> Option<(&'static str, String)> {
    let body = req.object().unwrap_or_default();
    let given = |member: &'static str| match *req.method() == Method::PUT {
        true => body[member].as_str().map(|id| (member, tidy(id))),
        false => req.parameter(member).map(|id| (member, tidy(&id))),
    };
    SCOPES.into_iter().find_map(given)
}

impl Resource {
    pub fn at(path: &str) -> Option<Self> {
        RESOURCES.iter().find(|(known, _)| *known == path).map(|(_, resource)| *resource)
    }

    pub fn takes_revision(self, method: &Method) -> bool {
        !method.is_safe() && !matches!(self, Self::Listed | Self::Repositories | Self::Triggers)
    }

    /// The thing that a request changes, if it names one.
    pub fn changed_by(self, req: &ApiRequest) -> Result<Option<Changeable>> {
        let subject = match self {
            Self::Listed | Self::Repositories | Self::Triggers => return Ok(None),
            Self::CodingAgent => return Ok(Some(Changeable::CodingAgent)),
            Self::Trigger => return Ok(Some(Changeable::Trigger(req.part("trigger")?))),
            Self::Repository => return Ok(Some(Changeable::Repository(req.id()?))),
            Self::Hook => return Ok(Some(Changeable::HookOf(req.id()?))),
            Self::TemplateWebhook => return Ok(Some(Changeable::WebhookOf(req.id()?))),
            Self::TeamSecrets => {
                return Ok(Some(Changeable::TeamSecret(req.id()?, text(&req.object()?, "name").to_owned())));
            }
            Self::Named(name) => Subject::with_id(&id_in_path(req, name)?),
            Self::Setting => {
                let key: Setting = req.part("setting")?;
                Subject::setting(key.as_str(), &setting_scope(req).unwrap_or_default().1)
            }
            Self::Integration => Subject::integration(req.part::<IntegrationKind>("integration")?.as_str()),
            Self::AlertDestination => Subject::alert_destination(&id_in_path(req, "id")?),
            Self::SingleSignOn => Subject::single_sign_on(),
        };
        Ok(Some(Changeable::Subject(subject)))
    }

    /// Adds `revision` to one thing in an answer.
    pub fn stamp(self, req: &ApiRequest, revisions: &Revisions, item: &mut Value) -> Result<()> {
        let by_id = |item: &Value, member: &str| Subject::with_id(text(item, member));
        let subjects = match self {
            Self::Listed | Self::Hook | Self::TemplateWebhook | Self::TeamSecrets => vec![by_id(item, "id")],
            // Rotating answers with the repository's endpoint.
            Self::Repositories | Self::Repository => {
                ["id", "endpointId", "connectionId"].map(|member| by_id(item, member)).to_vec()
            }
            Self::Triggers | Self::Trigger => vec![by_id(item, "automationId"), by_id(item, "endpointId")],
            Self::Named(name) => vec![Subject::with_id(&id_in_path(req, name)?)],
            Self::Setting => {
                let scope = setting_scope(req);
                // Without its scope, a team's setting that is sent back would be set for everyone.
                if let Some((member, id)) = &scope {
                    item[*member] = id.as_str().into();
                }
                vec![Subject::setting(text(item, "key"), &scope.unwrap_or_default().1)]
            }
            Self::Integration => vec![Subject::integration(text(item, "kind"))],
            Self::AlertDestination => vec![Subject::alert_destination(&id_in_path(req, "id")?)],
            Self::SingleSignOn => vec![Subject::single_sign_on()],
            Self::CodingAgent => agent::subjects(Some(text(item, "commandId"))),
        };
        let revision = revisions.of(&subjects);
        // An automation's view has its revision already.
        if item.get(REVISION).is_none() {
            item[REVISION] = revision.into();
        }
        for member in NESTED_ENDPOINTS {
            if let Some(endpoint) = item.get_mut(member).filter(|nested| nested["createdAt"].is_string()) {
                endpoint[REVISION] = revisions.of(&[by_id(endpoint, "id")]).into();
            }
        }
        for person in item.get_mut("members").and_then(Value::as_array_mut).into_iter().flatten() {
            person[REVISION] = revision.into();
        }
        Ok(())
    }
}

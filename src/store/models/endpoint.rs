//! Receiver URLs of every kind, with their sealed secrets.

use super::{deleted, saved};
use crate::domain::events::EndpointSpec;
use crate::domain::network::Networks;
use crate::domain::payload::MAX_BODY_BYTES;
use crate::domain::secret::Secret;
use crate::domain::signature::Scheme;
use crate::domain::sources::SourceKind;
use crate::domain::string_enum::string_enum;
use crate::store::prelude::*;
use crate::store::schema::endpoints;
use crate::store::vault::Vault;

/// There is one Jira, and so one endpoint for it.
pub const JIRA_ADDRESS: &str = "jira";

string_enum! {
    /// Each variant says what its endpoints' `address` is.
    EndpointKind {
        /// The repository's id.
        Repository = "repository",
        /// The git host.
        App = "app",
        /// The endpoint's own id.
        Events = "events",
        /// `trg_` and 16 hex digits.
        Trigger = "trigger",
        /// The hash of the URL's token.
        TemplateWebhook = "template_webhook",
        /// A public id.
        Hook = "hook",
        /// `JIRA_ADDRESS`.
        Jira = "jira",
    }
}

impl EndpointKind {
    /// The limits a new endpoint of this kind starts with.
    pub fn ingress(self) -> Ingress {
        let (rate_per_minute, max_body_bytes) = match self {
            // A git host does not retry, so a refusal for rate would lose the delivery.
            Self::Repository | Self::App => (0, MAX_BODY_BYTES),
            // One bulk edit sends a delivery for each issue at once.
            Self::Jira => (0, 4 * 1024 * 1024),
            Self::Events => (120, 128 * 1024),
            Self::Trigger => (30, 256 * 1024),
            Self::TemplateWebhook | Self::Hook => (60, 1024 * 1024),
        };
        Ingress { rate_per_minute, max_body_bytes, allowed_networks: Networks::default(), keep_bodies: true }
    }
}

/// What an endpoint lets in, before anything is known about the body.
#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Ingress {
    /// Zero is no limit.
    pub rate_per_minute: u32,
    pub max_body_bytes: usize,
    /// An empty list allows every address.
    pub allowed_networks: Networks,
    /// Without bodies the delivery log has only the facts of each event.
    #[serde(default = "keeps_bodies_by_default")]
    pub keep_bodies: bool,
}

fn keeps_bodies_by_default() -> bool {
    true
}

/// A URL that senders post to, with its secret and its limits.
#[derive(Clone, Queryable, Insertable, AsChangeset, Identifiable)]
#[diesel(treat_none_as_null = true)]
pub struct Endpoint {
    pub id: EndpointId,
    pub kind: EndpointKind,
    pub address: String,
    pub name: String,
    pub enabled: bool,
    /// At most one of these three says whose it is; an App's belongs to the platform.
    pub team_id: Option<TeamId>,
    pub connection_id: Option<ConnectionId>,
    pub automation_id: Option<AutomationId>,
    /// How an event endpoint verifies and reads.
    pub spec: Option<Json<EndpointSpec>>,
    /// Sealed. A hook's is the secret's hash, since it is only compared.
    pub secret: Option<Vec<u8>>,
    pub previous_secret: Option<Vec<u8>>,
    pub previous_until: Option<Timestamp>,
    /// Only a template webhook can do without a signature.
    pub signature_required: bool,
    pub ingress: Json<Ingress>,
    pub created_at: Timestamp,
}

impl Endpoint {
    /// A new endpoint, not yet anyone's and with no secret.
    pub fn new(kind: EndpointKind, address: &str, name: &str, now: Timestamp) -> Self {
        Self {
            id: EndpointId::new(now),
            kind,
            address: address.to_owned(),
            name: name.to_owned(),
            enabled: true,
            team_id: None,
            connection_id: None,
            automation_id: None,
            spec: None,
            secret: None,
            previous_secret: None,
            previous_until: None,
            signature_required: false,
            ingress: Json(kind.ingress()),
            created_at: now,
        }
    }

    /// `paired` is the source of a trigger's automation.
    pub fn scheme(&self, paired: Option<SourceKind>) -> Scheme {
        match (self.kind, paired) {
            (EndpointKind::Repository | EndpointKind::App, _)
            | (EndpointKind::Trigger, Some(SourceKind::GithubTrigger)) => Scheme::Github,
            (EndpointKind::Trigger, Some(SourceKind::SlackTrigger)) => Scheme::Slack,
            (EndpointKind::Trigger, _) => Scheme::generic_trigger(),
            (EndpointKind::Jira, _) => Scheme::jira(),
            (EndpointKind::Hook, _) => Scheme::Bearer,
            (EndpointKind::Events | EndpointKind::TemplateWebhook, _) => {
                self.spec.as_ref().map_or(Scheme::AutosweV1, |spec| spec.scheme.clone())
            }
        }
    }

    /// When the secret before the last rotation stops working, if it still does.
    pub fn overlap_until(&self, now: Timestamp) -> Option<Timestamp> {
        self.previous_until.filter(|until| now < *until)
    }

    /// The secrets a call may prove itself with now.
    pub fn secrets(&self, vault: &Vault, now: Timestamp) -> Result<Vec<Secret>> {
        let previous = self.previous_secret.iter().filter(|_| self.overlap_until(now).is_some());
        self.secret.iter().chain(previous).map(|sealed| vault.unseal(self.id.as_str(), sealed)).collect()
    }
}

saved!(Endpoint in endpoints);
deleted!(Endpoint);

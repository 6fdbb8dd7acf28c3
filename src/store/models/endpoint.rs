//! Receiver URLs of every kind, with their sealed secrets.

use super::previous_secrets::OlderSecrets;
use super::{deleted, saved};
use crate::domain::events::{CallLimits, EndpointSpec, Resends};
use crate::domain::headers::Headers;
use crate::domain::network::Networks;
use crate::domain::secret::Secret;
use crate::domain::signature::Scheme;
use crate::domain::sources::SourceKind;
use crate::domain::string_enum::string_enum;
use crate::store::prelude::*;
use crate::store::schema::endpoints;
use crate::store::vault::Vault;

/// How long a sender that brings its own key has to hand it over.
const HANDSHAKE_WAIT: std::time::Duration = crate::domain::time::HOUR;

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
    /// The limits of an endpoint of this kind when nothing is known of its sender.
    pub fn default_limits(self) -> CallLimits {
        match self {
            Self::Repository | Self::App => CallLimits::WIDEST,
            Self::Jira => CallLimits::BURSTS,
            Self::Events => CallLimits::EVENTS,
            Self::Trigger => CallLimits::TRIGGER,
            Self::TemplateWebhook | Self::Hook => CallLimits::HOOK,
        }
    }

    /// Widens default limits for a call from a sender that would not send it again.
    pub fn limits_for_sender(self, limits: CallLimits, headers: &Headers) -> CallLimits {
        match (Resends::of_call(headers), self) {
            (Resends::AfterAnyFailure, _) => limits,
            // Its body is the run's inputs, which could be no larger.
            (_, Self::TemplateWebhook) => CallLimits { rate_per_minute: 0, ..limits },
            _ => CallLimits::WIDEST,
        }
    }
}

/// What a person has chosen that an endpoint lets in. A limit that nobody has chosen follows the sender.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ingress {
    /// Zero is no limit.
    pub rate_per_minute: Option<u32>,
    pub max_body_bytes: Option<usize>,
    /// An empty list allows every address.
    pub allowed_networks: Networks,
    /// Without bodies the delivery log has only the facts of each event.
    #[serde(default = "keeps_bodies_by_default")]
    pub keep_bodies: bool,
    /// Whether a GET may carry an event in its query. Otherwise every GET is a check.
    #[serde(default)]
    pub allow_get: bool,
}

impl Default for Ingress {
    fn default() -> Self {
        Self {
            rate_per_minute: None,
            max_body_bytes: None,
            allowed_networks: Networks::default(),
            keep_bodies: keeps_bodies_by_default(),
            allow_get: false,
        }
    }
}

impl Ingress {
    /// The limits that were chosen, with `defaults` for the others.
    pub fn limits(&self, defaults: CallLimits) -> CallLimits {
        CallLimits {
            rate_per_minute: self.rate_per_minute.unwrap_or(defaults.rate_per_minute),
            max_body_bytes: self.max_body_bytes.unwrap_or(defaults.max_body_bytes),
        }
    }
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
    pub older_secrets: OlderSecrets,
    /// Only a template webhook can do without a signature.
    pub signature_required: bool,
    pub ingress: Json<Ingress>,
    pub created_at: Timestamp,
    /// Until when a sender that brings its own key may hand it over.
    pub handshake_until: Option<Timestamp>,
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
            older_secrets: None,
            signature_required: false,
            ingress: Json(Ingress::default()),
            created_at: now,
            handshake_until: None,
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

    /// The limits that apply unless a person chooses others. `paired` is the source of a trigger's automation.
    pub fn default_limits(&self, paired: Option<SourceKind>) -> CallLimits {
        match (self.kind, paired, self.spec.as_deref()) {
            (EndpointKind::Trigger, Some(SourceKind::GithubTrigger), _) => CallLimits::WIDEST,
            (EndpointKind::Trigger, Some(SourceKind::SlackTrigger), _) => CallLimits::BURSTS,
            (EndpointKind::Events, _, Some(spec)) => spec.default_limits(),
            (kind, ..) => kind.default_limits(),
        }
    }

    /// The limits that bind a call with these headers.
    pub fn limits_for(&self, paired: Option<SourceKind>, headers: &Headers) -> CallLimits {
        let defaults = self.default_limits(paired);
        let widened = self.kind.limits_for_sender(defaults, headers);
        self.ingress.limits(match self.spec.as_deref().and_then(|spec| spec.hook.as_deref()) {
            _ if self.is_open() => defaults,
            // A stranger's body would be decoded, so it stays small.
            Some(hook) if hook.has_proof_in_body() => {
                CallLimits { max_body_bytes: defaults.max_body_bytes, ..widened }
            }
            _ => widened,
        })
    }

    /// Whether it is an imported hook that anyone may call, so that none of its calls is verified.
    pub fn is_open(&self) -> bool {
        self.spec.as_deref().and_then(|spec| spec.hook.as_deref()).is_some_and(|hook| hook.proofs.is_empty())
    }

    /// After a generated secret, waits for the key of a sender that brings its own. A pasted secret ends the wait.
    pub fn await_handshake(&mut self, is_generated: bool, now: Timestamp) {
        let is_awaited = is_generated && self.spec.as_deref().is_some_and(EndpointSpec::learns_secret);
        self.handshake_until = is_awaited.then(|| now + HANDSHAKE_WAIT);
    }

    /// Whether a sender's key would be taken now. A clock that was set back ends the wait rather than prolonging it.
    pub fn awaits_handshake(&self, now: Timestamp) -> bool {
        self.handshake_until.is_some_and(|until| now < until && until <= now + HANDSHAKE_WAIT * 2)
    }

    /// The secrets a call may prove itself with now, starting with the current one.
    pub fn secrets(&self, vault: &Vault, now: Timestamp) -> Result<Vec<Secret>> {
        let current =
            self.secret.as_ref().map(|sealed| vault.unseal(self.id.as_str(), sealed)).transpose()?;
        Ok(current.into_iter().chain(self.open_previous_secrets(vault, now)).collect())
    }
}

saved!(Endpoint in endpoints);
deleted!(Endpoint);

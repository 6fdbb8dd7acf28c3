//! An endpoint's limits, as people see and change them.

use crate::domain::admission::Admission;
use crate::domain::events::CallLimits;
use crate::domain::network::Networks;
use crate::domain::payload::MAX_BODY_BYTES;
use crate::domain::sources::SourceKind;
use crate::manage::prelude::*;
use crate::manage::present;
use crate::store::models::{Endpoint, EndpointKind};

const MAX_RATE_PER_MINUTE: u32 = 1_000_000;

/// What an endpoint lets in, before anything is known about the body.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Ingress")]
pub struct IngressView {
    /// Zero is no limit.
    pub rate_per_minute: u32,
    /// True if nobody chose the rate. It then follows the sender, and binds none that would not try again.
    pub rate_is_default: bool,
    pub max_body_bytes: usize,
    /// True if nobody chose the size. It then follows the sender.
    pub size_is_default: bool,
    /// An empty list allows every address.
    pub allowed_networks: Networks,
    /// Without bodies the delivery log has only the facts of each event.
    pub keep_bodies: bool,
    /// Whether a GET may carry an event in its query.
    pub allow_get: bool,
    /// Whether `allow_get` can be switched on.
    #[serde(skip)]
    pub can_allow_get: bool,
    #[serde(skip)]
    pub defaults: CallLimits,
}

impl IngressView {
    /// `paired` is the source of a trigger.
    pub fn of(endpoint: &Endpoint, paired: Option<SourceKind>) -> Self {
        let (chosen, defaults) = (&endpoint.ingress, endpoint.default_limits(paired));
        let CallLimits { rate_per_minute, max_body_bytes } = chosen.limits(defaults);
        Self {
            rate_per_minute,
            rate_is_default: chosen.rate_per_minute.is_none(),
            max_body_bytes,
            size_is_default: chosen.max_body_bytes.is_none(),
            allowed_networks: chosen.allowed_networks.clone(),
            keep_bodies: chosen.keep_bodies,
            allow_get: chosen.allow_get,
            can_allow_get: can_allow_get(endpoint),
            defaults,
        }
    }

    pub fn chosen_rate(&self) -> Option<u32> {
        (!self.rate_is_default).then_some(self.rate_per_minute)
    }

    pub fn chosen_size(&self) -> Option<usize> {
        (!self.size_is_default).then_some(self.max_body_bytes)
    }

    /// Whether it lets in more calls, or larger ones, than the other.
    pub(super) fn is_wider_than(&self, other: &Self) -> bool {
        let rate = |view: &Self| if view.rate_per_minute == 0 { u32::MAX } else { view.rate_per_minute };
        rate(self) > rate(other) || self.max_body_bytes > other.max_body_bytes
    }
}

/// A signature covers the body, so whoever had captured a signed GET could give it any query.
fn can_allow_get(endpoint: &Endpoint) -> bool {
    match endpoint.spec.as_deref() {
        Some(spec) => spec.hook.is_none() && Admission::by(&spec.scheme) != Admission::Signature,
        None => matches!(endpoint.kind, EndpointKind::Hook | EndpointKind::TemplateWebhook),
    }
}

/// Refuses `allowGet` where it cannot work. This waits for the save, since the scheme may change with it.
pub(super) fn check_allow_get(endpoint: &Endpoint) -> Result<()> {
    if endpoint.ingress.allow_get && !can_allow_get(endpoint) {
        let message = "is only for hooks, template webhooks and event endpoints whose proof is a secret, since a \
                       signature does not cover the query";
        return Err(Code::InvalidRequest.at("allowGet", message));
    }
    Ok(())
}

/// The limits of an endpoint that a request changes.
#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct IngressChange {
    /// 0 is no limit, and null is the default for the sender.
    #[serde(default, deserialize_with = "present")]
    pub rate_per_minute: Option<Option<u32>>,
    /// The largest body that it takes. Null is the default for the sender.
    #[serde(default, deserialize_with = "present")]
    pub max_body_bytes: Option<Option<usize>>,
    /// Addresses or CIDR ranges. An empty list allows everyone.
    pub allowed_networks: Option<Networks>,
    /// Whether the delivery log keeps bodies.
    pub keep_bodies: Option<bool>,
    /// Whether a GET may carry an event in its query. Otherwise every GET is a check, which starts nothing.
    pub allow_get: Option<bool>,
}

impl IngressChange {
    pub(in crate::manage) fn apply(self, endpoint: &mut Endpoint) -> Result<()> {
        let ingress = &mut endpoint.ingress.0;
        ingress.rate_per_minute = self.rate_per_minute.unwrap_or(ingress.rate_per_minute);
        ingress.max_body_bytes = self.max_body_bytes.unwrap_or(ingress.max_body_bytes);
        ingress.keep_bodies = self.keep_bodies.unwrap_or(ingress.keep_bodies);
        ingress.allow_get = self.allow_get.unwrap_or(ingress.allow_get);
        if let Some(networks) = self.allowed_networks {
            ingress.allowed_networks = networks;
        }
        let rate = ingress.rate_per_minute.unwrap_or(0);
        if rate > MAX_RATE_PER_MINUTE {
            return Err(Code::InvalidRequest
                .at("ratePerMinute", format!("must be at most {MAX_RATE_PER_MINUTE}, or 0 for no limit")));
        }
        if rate > 0 && matches!(endpoint.kind, EndpointKind::Repository | EndpointKind::App) {
            return Err(Code::InvalidRequest
                .at("ratePerMinute", "must be 0: a git host does not retry, so a refused delivery is lost"));
        }
        if ingress.max_body_bytes.is_some_and(|bytes| !(1024..=MAX_BODY_BYTES).contains(&bytes)) {
            return Err(
                Code::InvalidRequest.at("maxBodyBytes", format!("must be between 1024 and {MAX_BODY_BYTES}"))
            );
        }
        Ok(())
    }
}

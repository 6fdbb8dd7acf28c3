//! What is known of whoever calls: whether it sends a refused call again, and which limits fit it.

use super::locator::Locator;
use super::{Acknowledgement, EndpointSpec, Format, Preset};
use crate::domain::headers::Headers;
use crate::domain::payload::MAX_BODY_BYTES;
use crate::domain::signature::Scheme;

const KB: usize = 1024;

/// How many verified calls an endpoint takes, and how large.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CallLimits {
    /// Zero is no limit.
    pub rate_per_minute: u32,
    pub max_body_bytes: usize,
}

impl CallLimits {
    /// For a sender whose event is lost if its call is refused.
    pub const WIDEST: Self = Self { rate_per_minute: 0, max_body_bytes: MAX_BODY_BYTES };
    /// For a service that sends a call for each thing that a bulk edit or a billing run touches.
    pub const BURSTS: Self = Self { rate_per_minute: 0, max_body_bytes: 4096 * KB };
    /// These three are for a program that someone wrote to call this server, which can be made to slow down.
    pub const EVENTS: Self = Self { rate_per_minute: 120, max_body_bytes: 128 * KB };
    pub const TRIGGER: Self = Self { rate_per_minute: 30, max_body_bytes: 256 * KB };
    pub const HOOK: Self = Self { rate_per_minute: 60, max_body_bytes: 1024 * KB };
}

/// When a sender sends a call again that was not taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resends {
    Never,
    /// After a 5xx, but not after a 413 or a 429.
    AfterServerErrors,
    AfterAnyFailure,
}

impl Resends {
    /// Knows a sender by the headers that it puts on every call, whatever route it posts to. These are not signed,
    /// so they only choose among defaults and never stand in for a proof.
    pub fn of_call(headers: &Headers) -> Self {
        const EVENT_HEADERS: [&str; 5] =
            ["x-github-event", "x-gitea-event", "x-forgejo-event", "x-gitlab-event", "sentry-hook-resource"];
        let product = headers.get("user-agent").and_then(|agent| agent.split(['/', ' ']).next());
        let is = |name: &str| product.is_some_and(|product| product.eq_ignore_ascii_case(name));
        if EVENT_HEADERS.iter().any(|name| headers.get(name).is_some()) {
            Self::Never
        } else if is("Alertmanager") || is("Grafana") {
            Self::AfterServerErrors
        } else {
            Self::AfterAnyFailure
        }
    }
}

impl EndpointSpec {
    pub fn resends(&self) -> Resends {
        match self.likely_sender() {
            Some(preset) => preset.definition().resends,
            None if self.scheme == Scheme::Github => Resends::Never,
            None => Resends::AfterAnyFailure,
        }
    }

    pub fn default_limits(&self) -> CallLimits {
        match (self.likely_sender(), &self.scheme) {
            (Some(preset), _) => preset.definition().limits,
            (None, Scheme::Github) => CallLimits::WIDEST,
            (None, Scheme::Slack) => CallLimits::BURSTS,
            (None, _) if self.format == Format::Changes => CallLimits::BURSTS,
            (None, _) => CallLimits::EVENTS,
        }
    }

    /// Whether its calls are read as Slack's. An imported hook's are read as webhook reads them.
    pub fn is_for_slack(&self) -> bool {
        self.scheme == Scheme::Slack && self.hook.is_none()
    }

    pub fn acknowledgement(&self) -> Acknowledgement {
        let sender = self.preset.or(self.sender_of_scheme());
        sender.map_or(Acknowledgement::Accepted, |preset| preset.definition().acknowledgement)
    }

    /// The sender whose scheme this is, if its calls need more than their proof checked.
    pub(super) fn sender_of_scheme(&self) -> Option<Preset> {
        Some(match self.scheme {
            Scheme::Discord => Preset::Discord,
            Scheme::HubSpot => Preset::HubSpot,
            Scheme::Mailgun => Preset::Mailgun,
            Scheme::MicrosoftGraph => Preset::MicrosoftGraph,
            Scheme::Trello => Preset::Trello,
            Scheme::Twilio => Preset::Twilio,
            Scheme::Zendesk => Preset::Zendesk,
            Scheme::Zoom => Preset::Zoom,
            _ => return None,
        })
    }

    /// The names of the numbers that the sender gives as a type at this place.
    pub(super) fn type_names(&self, place: &Locator) -> &'static [(u8, &'static str)] {
        match (place, self.preset.and_then(|preset| preset.definition().type_names)) {
            (Locator::Body(pointer), Some((named, names))) if pointer.as_str() == named => names,
            _ => &[],
        }
    }

    /// The preset, or else the one whose sender alone proves itself, or lists its events, as this endpoint expects.
    fn likely_sender(&self) -> Option<Preset> {
        let has_its_header = |preset: &Preset| {
            // Meta signs in the header that GitHub does.
            *preset != Preset::Meta
                && preset
                    .definition()
                    .header
                    .is_some_and(|header| header.eq_ignore_ascii_case(self.scheme.header()))
        };
        let by_proof = || match self.scheme {
            _ if self.hook.is_some() => None,
            Scheme::Stripe => Some(Preset::Stripe),
            Scheme::Linear => Some(Preset::Linear),
            Scheme::PagerDuty => Some(Preset::PagerDuty),
            Scheme::StandardWebhooks => Some(Preset::StandardWebhooks),
            _ => Preset::ALL.iter().copied().find(has_its_header),
        };
        let lists_alerts = || self.items_pointer.written() == Preset::Alertmanager.definition().items;
        self.preset
            .or(self.sender_of_scheme())
            .or_else(by_proof)
            .or_else(|| lists_alerts().then_some(Preset::Alertmanager))
    }
}

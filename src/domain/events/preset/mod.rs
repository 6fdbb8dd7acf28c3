//! Known senders, as data.
//!
//! A scope is the type and the object, so a cooldown on one alert or order never silences another, nor an
//! alert's resolution. Where the id is an unsigned header, the subject is the body's digest, so a captured
//! body sent under a new id does not start twice. `typed_keys.rs` keeps the same bytes under two types apart.

mod code;
mod databases;
mod messaging;
mod monitoring;
mod standards;
mod work;

use serde_json::{Value, json};

use super::changes::ChangeRules;
use super::{CallLimits, Format, Resends};

use crate::domain::invalid::Invalid;
use crate::domain::signature::{Encoding, SchemeName};
use crate::domain::string_enum::string_enum;
use crate::domain::time::Timestamp;

string_enum! {
    /// A known sender, which supplies an event endpoint's default settings.
    Preset with definition -> &'static PresetDefinition {
        Stripe = "stripe" => &work::STRIPE,
        Shopify = "shopify" => &work::SHOPIFY,
        Linear = "linear" => &work::LINEAR,
        Sentry = "sentry" => &monitoring::SENTRY,
        PagerDuty = "pagerduty" => &monitoring::PAGERDUTY,
        Grafana = "grafana" => &monitoring::GRAFANA,
        Alertmanager = "alertmanager" => &monitoring::ALERTMANAGER,
        Gitlab = "gitlab" => &code::GITLAB,
        Jira = "jira" => &work::JIRA,
        StandardWebhooks = "standard-webhooks" => &standards::STANDARD_WEBHOOKS,
        CloudEvents = "cloudevents" => &standards::CLOUDEVENTS,
        MongoDb = "mongodb" => &databases::MONGODB,
        Debezium = "debezium" => &databases::DEBEZIUM,
        Supabase = "supabase" => &databases::SUPABASE,
        Documents = "documents" => &databases::DOCUMENTS,
        Asana = "asana" => &work::ASANA,
        Bitbucket = "bitbucket" => &code::BITBUCKET,
        Datadog = "datadog" => &monitoring::DATADOG,
        Discord = "discord" => &messaging::DISCORD,
        DockerHub = "docker-hub" => &code::DOCKER_HUB,
        EventGrid = "event-grid" => &standards::EVENT_GRID,
        Harbor = "harbor" => &code::HARBOR,
        HubSpot = "hubspot" => &work::HUBSPOT,
        Mailgun = "mailgun" => &messaging::MAILGUN,
        Meta = "meta" => &messaging::META,
        MicrosoftGraph = "microsoft-graph" => &messaging::MICROSOFT_GRAPH,
        Trello = "trello" => &work::TRELLO,
        Twilio = "twilio" => &messaging::TWILIO,
        UptimeKuma = "uptime-kuma" => &monitoring::UPTIME_KUMA,
        Vercel = "vercel" => &code::VERCEL,
        Zendesk = "zendesk" => &work::ZENDESK,
        Zoom = "zoom" => &messaging::ZOOM,
    }
}

/// What a sender needs as the answer to a call that was taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Acknowledgement {
    /// 202, with what became of each event.
    Accepted,
    /// The same with 200, for a sender that counts a 202 as a failure.
    Ok,
    /// TwiML that asks Twilio to do nothing.
    Twiml,
    /// 204 for a webhook event, and for an interaction a message that only its sender sees.
    Discord,
}

impl Preset {
    /// Every preset, under the headings that a person chooses from.
    pub const GROUPS: [(&'static str, &'static [Self]); 6] = [
        (
            "Code and deployments",
            &[Self::Bitbucket, Self::DockerHub, Self::Gitlab, Self::Harbor, Self::Vercel],
        ),
        (
            "Monitoring",
            &[
                Self::Alertmanager,
                Self::Datadog,
                Self::Grafana,
                Self::PagerDuty,
                Self::Sentry,
                Self::UptimeKuma,
            ],
        ),
        (
            "Work and customers",
            &[
                Self::Asana,
                Self::HubSpot,
                Self::Jira,
                Self::Linear,
                Self::Shopify,
                Self::Stripe,
                Self::Trello,
                Self::Zendesk,
            ],
        ),
        (
            "Messages and meetings",
            &[Self::Discord, Self::Mailgun, Self::Meta, Self::MicrosoftGraph, Self::Twilio, Self::Zoom],
        ),
        ("Data changes", &[Self::Debezium, Self::Documents, Self::MongoDb, Self::Supabase]),
        ("Any other sender", &[Self::EventGrid, Self::CloudEvents, Self::StandardWebhooks]),
    ];

    pub fn label(self) -> &'static str {
        self.definition().label
    }

    /// What to do in the sender, in order.
    pub fn setup_steps(self) -> &'static [&'static str] {
        self.definition().steps
    }

    /// Whether the secret comes from the sender and is pasted in here, rather than the other way round.
    pub fn sender_issues_secret(self) -> bool {
        self.definition().issues_secret
    }

    pub fn rules(self) -> Result<ChangeRules, Invalid> {
        serde_json::from_str(self.definition().rules)
            .map_err(|error| Invalid::new("preset", error.to_string()))
    }

    pub fn sends_changes(self) -> bool {
        self.definition().format == Format::Changes
    }

    /// Lists example event types. The first is the sample's, unless the preset sends changes.
    pub fn example_types(self) -> &'static [&'static str] {
        self.definition().examples
    }
}

type List = &'static [&'static str];
type TypeNames = &'static [(u8, &'static str)];

pub struct PresetDefinition {
    pub label: &'static str,
    pub steps: List,
    pub examples: List,
    pub issues_secret: bool,
    pub acknowledgement: Acknowledgement,
    pub resends: Resends,
    pub limits: CallLimits,
    pub scheme: SchemeName,
    pub header: Option<&'static str>,
    pub prefix: Option<&'static str>,
    pub encoding: Option<Encoding>,
    pub format: Format,
    pub kind: List,
    pub id: List,
    pub subject: List,
    pub scope: List,
    pub time: List,
    pub items: List,
    /// Lists inside an item. An item with several elements in one is read as an event for each, in this order.
    pub inner_lists: List,
    /// A pointer at which the sender gives the type as a number, and the name of each number.
    pub type_names: Option<(&'static str, TypeNames)>,
    /// Members of an event that differ each time it is sent, which `body:content` leaves out.
    pub of_the_attempt: List,
    /// Pointers to credentials in the body, which are never kept. `*` is any item of a list.
    pub credentials: List,
    /// Pointers to credentials that a key is made of. Only their digests are kept.
    pub fingerprinted: List,
    /// The rules of a `changes` endpoint, as JSON.
    pub rules: &'static str,
    pub sample_headers: &'static [(&'static str, &'static str)],
    /// Builds a sample body from a fresh id and the time.
    pub sample: fn(&str, Timestamp) -> Value,
}

impl PresetDefinition {
    /// How an endpoint without a preset reads calls, and what each preset starts from.
    pub(super) const PLAIN: Self = Self {
        label: "",
        steps: &[],
        examples: &[],
        issues_secret: false,
        acknowledgement: Acknowledgement::Accepted,
        resends: Resends::AfterAnyFailure,
        limits: CallLimits::BURSTS,
        scheme: SchemeName::AutosweV1,
        header: None,
        prefix: None,
        encoding: None,
        format: Format::Json,
        kind: &["/type"],
        id: &[],
        subject: &[],
        scope: &[],
        time: &[],
        items: &[],
        inner_lists: &[],
        type_names: None,
        of_the_attempt: &[],
        credentials: &[],
        fingerprinted: &[],
        rules: "[]",
        sample_headers: &[],
        sample: |_, now| json!({ "message": "Hello", "sentAt": now }),
    };
}

//! Known senders, as data.
//!
//! A scope is the type and the object, so a cooldown on one alert or order never silences another, nor an
//! alert's resolution. Where the id is an unsigned header, the subject is the body's digest, so a captured
//! body sent under a new id does not start twice.

use serde_json::{Value, json};

use super::Format;
use super::changes::Rules;
use super::changes::presets::{DEBEZIUM, DOCUMENTS, MONGODB, SUPABASE};
use crate::domain::invalid::Invalid;
use crate::domain::signature::{Encoding, SchemeName};
use crate::domain::string_enum::string_enum;
use crate::domain::time::Timestamp;

string_enum! {
    Preset {
        Stripe = "stripe",
        Shopify = "shopify",
        Linear = "linear",
        Sentry = "sentry",
        PagerDuty = "pagerduty",
        Grafana = "grafana",
        Alertmanager = "alertmanager",
        Gitlab = "gitlab",
        Jira = "jira",
        StandardWebhooks = "standard-webhooks",
        CloudEvents = "cloudevents",
        MongoDb = "mongodb",
        Debezium = "debezium",
        Supabase = "supabase",
        Documents = "documents",
    }
}

impl Preset {
    pub fn label(self) -> &'static str {
        self.recipe().label
    }

    /// What to do in the sender, in order.
    pub fn setup_steps(self) -> &'static [&'static str] {
        self.recipe().steps
    }

    /// Whether the secret comes from the sender and is pasted in here, rather than the other way round.
    pub fn sender_issues_secret(self) -> bool {
        self.recipe().issues_secret
    }

    /// Whether the sender counts a 202 as a failure.
    pub fn answers_200(self) -> bool {
        self.recipe().needs_200
    }

    pub fn rules(self) -> Result<Rules, Invalid> {
        serde_json::from_str(self.recipe().rules).map_err(|error| Invalid::new("preset", error.to_string()))
    }

    pub fn sends_changes(self) -> bool {
        self.recipe().format == Format::Changes
    }

    /// The first is the type of the sample, unless it sends changes.
    pub fn example_types(self) -> &'static [&'static str] {
        self.recipe().examples
    }

    pub(super) fn recipe(self) -> &'static Recipe {
        match self {
            Self::Stripe => &STRIPE,
            Self::Shopify => &SHOPIFY,
            Self::Linear => &LINEAR,
            Self::Sentry => &SENTRY,
            Self::PagerDuty => &PAGERDUTY,
            Self::Grafana => &GRAFANA,
            Self::Alertmanager => &ALERTMANAGER,
            Self::Gitlab => &GITLAB,
            Self::Jira => &JIRA,
            Self::StandardWebhooks => &STANDARD_WEBHOOKS,
            Self::CloudEvents => &CLOUDEVENTS,
            Self::MongoDb => &MONGODB,
            Self::Debezium => &DEBEZIUM,
            Self::Supabase => &SUPABASE,
            Self::Documents => &DOCUMENTS,
        }
    }
}

type List = &'static [&'static str];

pub(super) struct Recipe {
    pub label: &'static str,
    pub steps: List,
    pub examples: List,
    pub issues_secret: bool,
    pub needs_200: bool,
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
    /// As JSON.
    pub rules: &'static str,
    pub sample_headers: &'static [(&'static str, &'static str)],
    /// Takes a fresh id and the time.
    pub sample: fn(&str, Timestamp) -> Value,
}

impl Recipe {
    /// An endpoint without a preset.
    pub(super) const PLAIN: Self = Self {
        label: "",
        steps: &[],
        examples: &[],
        issues_secret: false,
        needs_200: false,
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
        rules: "[]",
        sample_headers: &[],
        sample: |_, now| json!({ "message": "Hello", "sentAt": now }),
    };
}

const STRIPE: Recipe = Recipe {
    label: "Stripe",
    steps: &[
        "In the Stripe Dashboard, open Developers → Webhooks and add a destination with this URL.",
        "Choose the events to send.",
        "Reveal the destination's signing secret (whsec_…) and paste it here.",
    ],
    examples: &["invoice.payment_failed", "charge.dispute.created", "customer.subscription.*"],
    issues_secret: true,
    scheme: SchemeName::Stripe,
    id: &["/id"],
    scope: &["/type", "/data/object/id || /id"],
    time: &["/created"],
    sample: |id, now| {
        let invoice = json!({ "id": "in_sample", "amount_due": 4200, "currency": "usd" });
        json!({ "id": id, "type": "invoice.payment_failed", "created": now.seconds(), "data": { "object": invoice } })
    },
    ..Recipe::PLAIN
};

const SHOPIFY: Recipe = Recipe {
    label: "Shopify",
    steps: &[
        "In the Shopify admin, open Settings → Notifications → Webhooks and create a webhook.",
        "Choose the event and the JSON format, and enter this URL.",
        "Paste the signing key shown under the list here. For an app's webhooks, paste its client secret.",
    ],
    examples: &["orders/create", "refunds/create", "products/*"],
    issues_secret: true,
    scheme: SchemeName::Hmac,
    header: Some("X-Shopify-Hmac-SHA256"),
    encoding: Some(Encoding::Base64),
    kind: &["header:X-Shopify-Topic"],
    id: &["header:X-Shopify-Webhook-Id"],
    subject: &["body:digest"],
    scope: &["header:X-Shopify-Topic", "/id || body:digest"],
    time: &["header:X-Shopify-Triggered-At"],
    sample_headers: &[("X-Shopify-Topic", "orders/create")],
    sample: |_, now| json!({ "id": 1001, "name": "#1001", "total_price": "42.00", "created_at": now }),
    ..Recipe::PLAIN
};

const LINEAR: Recipe = Recipe {
    label: "Linear",
    steps: &[
        "In Linear, open Settings → API → Webhooks and create a webhook with this URL.",
        "Choose the teams and the kinds of data to send.",
        "Copy the webhook's signing secret and paste it here.",
    ],
    examples: &["Issue.create", "Issue.update", "Comment.*"],
    issues_secret: true,
    needs_200: true,
    scheme: SchemeName::Linear,
    kind: &["/type || header:Linear-Event", "/action"],
    id: &["header:Linear-Delivery"],
    subject: &["body:digest"],
    scope: &["/type", "/action", "/data/id || body:digest"],
    time: &["/createdAt"],
    sample: |_, now| {
        let issue = json!({ "id": "sample", "identifier": "ENG-1", "title": "Checkout is slow" });
        json!({ "type": "Issue", "action": "create", "createdAt": now, "data": issue })
    },
    ..Recipe::PLAIN
};

const SENTRY: Recipe = Recipe {
    label: "Sentry",
    steps: &[
        "In Sentry, open Settings → Custom Integrations and create an internal integration.",
        "Enter this URL as its webhook URL, and tick the resources to send.",
        "Save it, then paste its client secret here.",
    ],
    examples: &["issue.created", "issue.resolved", "event_alert.triggered", "metric_alert.*"],
    issues_secret: true,
    scheme: SchemeName::Hmac,
    header: Some("Sentry-Hook-Signature"),
    kind: &["header:Sentry-Hook-Resource", "/action"],
    id: &["header:Request-ID"],
    subject: &["body:digest"],
    scope: &[
        "header:Sentry-Hook-Resource",
        "/action",
        "/data/issue/id || /data/event/issue_id || /data/error/issue_id || /data/metric_alert/id || body:digest",
    ],
    time: &["header:Sentry-Hook-Timestamp"],
    sample_headers: &[("Sentry-Hook-Resource", "issue")],
    sample: |_, now| {
        let issue =
            json!({ "id": "1001", "title": "TypeError in checkout", "level": "error", "lastSeen": now });
        json!({ "action": "created", "data": { "issue": issue } })
    },
    ..Recipe::PLAIN
};

const PAGERDUTY: Recipe = Recipe {
    label: "PagerDuty",
    steps: &[
        "In PagerDuty, open Integrations → Generic Webhooks (v3) and add a webhook with this URL.",
        "Choose its scope and the events to send.",
        "Paste the secret here. PagerDuty shows it only once.",
    ],
    examples: &["incident.triggered", "incident.resolved", "incident.*"],
    issues_secret: true,
    scheme: SchemeName::PagerDuty,
    kind: &["/event/event_type"],
    id: &["/event/id"],
    scope: &["/event/event_type", "/event/data/id || /event/id"],
    time: &["/event/occurred_at"],
    sample: |id, now| {
        let incident = json!({ "id": "PSAMPLE", "title": "Checkout is down", "urgency": "high" });
        json!({ "event": { "id": id, "event_type": "incident.triggered", "occurred_at": now, "data": incident } })
    },
    ..Recipe::PLAIN
};

/// A group is sent whole each time it changes, so an alert's id leaves out everything that varies between
/// sendings. Old versions send no fingerprint, which is a hash of the labels anyway.
const ALERTMANAGER: Recipe = Recipe {
    label: "Alertmanager",
    steps: &[
        "In alertmanager.yml, add a receiver whose webhook_configs has this URL as its url.",
        "Under that entry's http_config, set authorization.credentials to the secret.",
        "Route alerts to the receiver and reload Alertmanager.",
    ],
    examples: &["firing", "resolved"],
    scheme: SchemeName::Bearer,
    kind: &["/status"],
    id: &["/fingerprint || /labels", "/startsAt", "/status"],
    scope: &["/status", "/fingerprint || /labels || body:digest"],
    time: &["/startsAt"],
    items: &["/alerts"],
    sample: |_, now| {
        let labels = json!({ "alertname": "HighLatency", "severity": "critical" });
        let alert = json!({ "status": "firing", "fingerprint": "5a3b1e", "startsAt": now, "labels": labels });
        json!({ "status": "firing", "alerts": [alert] })
    },
    ..Recipe::PLAIN
};

const GRAFANA: Recipe = Recipe {
    label: "Grafana",
    steps: &[
        "In Grafana, open Alerting → Contact points and add a Webhook contact point with this URL.",
        "In its optional settings, add an HMAC signature with the secret. Leave both header names empty.",
        "Choose the contact point in a notification policy or an alert rule.",
    ],
    scheme: SchemeName::Hmac,
    header: Some("X-Grafana-Alerting-Signature"),
    ..ALERTMANAGER
};

const GITLAB_ACTION: &str =
    "/object_attributes/action || /action || /object_attributes/status || /build_status || /status";

const GITLAB: Recipe = Recipe {
    label: "GitLab",
    steps: &[
        "In the GitLab project or group, open Settings → Webhooks and add a webhook with this URL.",
        "Enter the secret as its secret token.",
        "Tick the events to send, and save.",
    ],
    examples: &["pipeline.failed", "merge_request.open", "issue.*", "push"],
    scheme: SchemeName::SharedSecret,
    header: Some("X-Gitlab-Token"),
    kind: &["/object_kind || /event_name", GITLAB_ACTION],
    id: &["header:Idempotency-Key"],
    subject: &["body:digest"],
    scope: &[
        "/object_kind || /event_name",
        GITLAB_ACTION,
        "/project/id || /project_id",
        "/object_attributes/id || /build_id || /deployment_id || /ref || body:digest",
    ],
    sample: |_, now| {
        let pipeline = json!({ "id": 1001, "status": "failed", "ref": "main", "finished_at": now });
        json!({ "object_kind": "pipeline", "project": { "id": 1, "name": "shop" }, "object_attributes": pipeline })
    },
    ..Recipe::PLAIN
};

const JIRA: Recipe = Recipe {
    label: "Jira",
    steps: &[
        "As a Jira administrator, open Settings → System → WebHooks and create a webhook with this URL.",
        "Enter the secret in its Secret field.",
        "Tick the events to send, narrow them with JQL if you like, and save.",
    ],
    examples: &["jira:issue_created", "jira:issue_updated", "comment_created"],
    scheme: SchemeName::Hmac,
    header: Some("X-Hub-Signature"),
    prefix: Some("sha256="),
    kind: &["/webhookEvent"],
    id: &["header:X-Atlassian-Webhook-Identifier"],
    subject: &["body:digest"],
    scope: &["/webhookEvent", "/issue/key || body:digest"],
    time: &["/timestamp"],
    sample: |_, now| {
        let issue = json!({ "key": "ENG-1", "fields": { "summary": "Checkout is slow" } });
        json!({ "webhookEvent": "jira:issue_created", "timestamp": now.micros() / 1000, "issue": issue })
    },
    ..Recipe::PLAIN
};

const STANDARD_WEBHOOKS: Recipe = Recipe {
    label: "Standard Webhooks or Svix",
    steps: &[
        "In the sender's webhook settings, add an endpoint with this URL.",
        "Choose the events to send.",
        "Copy the endpoint's signing secret (whsec_…) and paste it here.",
    ],
    examples: &["user.created", "email.bounced", "invoice.*"],
    issues_secret: true,
    scheme: SchemeName::StandardWebhooks,
    id: &["header:webhook-id || header:svix-id"],
    scope: &["/type", "/data/id || body:digest"],
    time: &["/timestamp"],
    sample: |_, now| json!({ "type": "user.created", "timestamp": now, "data": { "id": "user_sample" } }),
    ..Recipe::PLAIN
};

/// CloudEvents defines no signature, and a bearer token is what its brokers can be told to send.
const CLOUDEVENTS: Recipe = Recipe {
    label: "CloudEvents",
    steps: &[
        "Add this URL to the sender as an HTTP sink or subscriber.",
        "Choose structured mode (application/cloudevents+json), one event a call.",
        "Have it send the secret as a bearer token in the Authorization header.",
    ],
    examples: &["com.example.order.created", "com.example.*"],
    scheme: SchemeName::Bearer,
    format: Format::CloudEvents,
    id: &["/source", "/id"],
    scope: &["/type", "/source", "/subject || /id"],
    time: &["/time"],
    sample: |id, now| {
        let kind = "com.example.order.created";
        json!({ "specversion": "1.0", "id": id, "source": "/shop", "type": kind, "time": now, "data": { "order": 1001 } })
    },
    ..Recipe::PLAIN
};

//! Known senders, as data.
//!
//! A scope is the type and the object, so a cooldown on one alert or order never silences another, nor an
//! alert's resolution. Where the id is an unsigned header, the subject is the body's digest, so a captured
//! body sent under a new id does not start twice. `typed_keys.rs` keeps the same bytes under two types apart.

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
        Stripe = "stripe" => &STRIPE,
        Shopify = "shopify" => &SHOPIFY,
        Linear = "linear" => &LINEAR,
        Sentry = "sentry" => &SENTRY,
        PagerDuty = "pagerduty" => &PAGERDUTY,
        Grafana = "grafana" => &GRAFANA,
        Alertmanager = "alertmanager" => &ALERTMANAGER,
        Gitlab = "gitlab" => &GITLAB,
        Jira = "jira" => &JIRA,
        StandardWebhooks = "standard-webhooks" => &STANDARD_WEBHOOKS,
        CloudEvents = "cloudevents" => &CLOUDEVENTS,
        MongoDb = "mongodb" => &MONGODB,
        Debezium = "debezium" => &DEBEZIUM,
        Supabase = "supabase" => &SUPABASE,
        Documents = "documents" => &DOCUMENTS,
    }
}

impl Preset {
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

    /// Whether the sender counts a 202 as a failure.
    pub fn answers_200(self) -> bool {
        self.definition().needs_200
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

pub struct PresetDefinition {
    pub label: &'static str,
    pub steps: List,
    pub examples: List,
    pub issues_secret: bool,
    pub needs_200: bool,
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
        needs_200: false,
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
        rules: "[]",
        sample_headers: &[],
        sample: |_, now| json!({ "message": "Hello", "sentAt": now }),
    };
}

const STRIPE: PresetDefinition = PresetDefinition {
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
    ..PresetDefinition::PLAIN
};

const SHOPIFY: PresetDefinition = PresetDefinition {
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
    ..PresetDefinition::PLAIN
};

const LINEAR: PresetDefinition = PresetDefinition {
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
    ..PresetDefinition::PLAIN
};

const SENTRY: PresetDefinition = PresetDefinition {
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
    resends: Resends::Never,
    limits: CallLimits::WIDEST,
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
    ..PresetDefinition::PLAIN
};

const PAGERDUTY: PresetDefinition = PresetDefinition {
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
    ..PresetDefinition::PLAIN
};

/// A group is sent whole each time it changes, so an alert's id leaves out everything that varies between
/// sendings. Old versions send no fingerprint, which is a hash of the labels anyway.
const ALERTMANAGER: PresetDefinition = PresetDefinition {
    label: "Alertmanager",
    steps: &[
        "In alertmanager.yml, add a receiver whose webhook_configs has this URL as its url.",
        "Under that entry's http_config, set authorization.credentials to the secret.",
        "Route alerts to the receiver and reload Alertmanager.",
    ],
    examples: &["firing", "resolved"],
    resends: Resends::AfterServerErrors,
    limits: CallLimits::WIDEST,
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
    ..PresetDefinition::PLAIN
};

const GRAFANA: PresetDefinition = PresetDefinition {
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

const GITLAB: PresetDefinition = PresetDefinition {
    label: "GitLab",
    steps: &[
        "In the GitLab project or group, open Settings → Webhooks and add a webhook with this URL.",
        "Enter the secret as its secret token.",
        "Tick the events to send, and save.",
    ],
    examples: &["pipeline.failed", "merge_request.open", "issue.*", "push"],
    scheme: SchemeName::SharedSecret,
    header: Some("X-Gitlab-Token"),
    resends: Resends::Never,
    limits: CallLimits::WIDEST,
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
    ..PresetDefinition::PLAIN
};

const JIRA: PresetDefinition = PresetDefinition {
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
    ..PresetDefinition::PLAIN
};

const STANDARD_WEBHOOKS: PresetDefinition = PresetDefinition {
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
    ..PresetDefinition::PLAIN
};

/// CloudEvents defines no signature, and a bearer token is what its brokers can be told to send.
const CLOUDEVENTS: PresetDefinition = PresetDefinition {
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
    ..PresetDefinition::PLAIN
};

/// What the senders of data changes have in common.
const CHANGES: PresetDefinition = PresetDefinition {
    examples: &["orders.created", "orders.updated", "orders.deleted"],
    scheme: SchemeName::Bearer,
    format: Format::Changes,
    ..PresetDefinition::PLAIN
};

const MONGODB: PresetDefinition = PresetDefinition {
    label: "MongoDB",
    steps: &[
        "Watch the database with a change stream, with fullDocument set to updateLookup.",
        "Post each event to this URL as Extended JSON, with the secret as a bearer token.",
        "Keep an event's resume token once its call is answered, and resume from it after a restart.",
    ],
    ..CHANGES
};

const DEBEZIUM: PresetDefinition = PresetDefinition {
    label: "Debezium",
    steps: &[
        "In Debezium Server, set debezium.sink.type to http and debezium.sink.http.url to this URL.",
        "Set debezium.sink.http.authentication.type to standard-webhooks, and \
         debezium.sink.http.authentication.webhook.secret to the secret.",
        "On PostgreSQL, give each table REPLICA IDENTITY FULL, so that an update says what changed.",
    ],
    scheme: SchemeName::StandardWebhooks,
    ..CHANGES
};

const SUPABASE: PresetDefinition = PresetDefinition {
    label: "Supabase",
    steps: &[
        "In the Supabase dashboard, create a Database Webhook, and choose its table and events.",
        "Have it POST to this URL.",
        "Add the HTTP header Authorization, with Bearer, a space and the secret as its value.",
    ],
    resends: Resends::Never,
    ..CHANGES
};

const DOCUMENTS: PresetDefinition = PresetDefinition {
    label: "Document workspace",
    steps: &[
        "Post the change records of the tables that the rules name to this URL, signed as the test below is.",
        "Send DocumentSignatures with the record as it was before, which tells a signing from an edit.",
        "Post members, collaborators and versions as emitted events: {event, id, ids, actorId}.",
    ],
    examples: &["document.renamed", "row.created", "signature.signed"],
    scheme: SchemeName::AutosweV1,
    rules: include_str!("changes/documents.json"),
    ..CHANGES
};

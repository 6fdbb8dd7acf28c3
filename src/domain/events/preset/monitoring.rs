//! Senders of alerts, errors and incidents.

use serde_json::json;

use super::PresetDefinition;
use crate::domain::events::{CallLimits, Resends};
use crate::domain::signature::SchemeName;

pub(super) const SENTRY: PresetDefinition = PresetDefinition {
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

pub(super) const PAGERDUTY: PresetDefinition = PresetDefinition {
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
pub(super) const ALERTMANAGER: PresetDefinition = PresetDefinition {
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

pub(super) const GRAFANA: PresetDefinition = PresetDefinition {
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

/// Datadog's default payload works as it is. The two members that the steps add tell an alert from its recovery.
pub(super) const DATADOG: PresetDefinition = PresetDefinition {
    label: "Datadog",
    steps: &[
        "In Datadog, open Integrations → Webhooks and add a webhook with this URL.",
        r#"Tick Custom Headers, and enter {"Authorization": "Bearer SECRET"} with the secret in place of SECRET."#,
        r#"Keep the default payload, and add "alert_transition": "$ALERT_TRANSITION" and "aggreg_key": "$AGGREG_KEY" to it."#,
        "Name the webhook in a monitor's message, as @webhook- and its name.",
    ],
    examples: &["query_alert_monitor.Triggered", "*.Recovered", "*.Warn"],
    scheme: SchemeName::Bearer,
    resends: Resends::AfterServerErrors,
    kind: &["/event_type || text:event", "/alert_transition"],
    id: &["/id"],
    scope: &["/event_type", "/alert_transition || /title", "/aggreg_key || /title || body:digest"],
    time: &["/date"],
    sample: |id, now| {
        json!({
            "id": id,
            "event_type": "query_alert_monitor",
            "alert_transition": "Triggered",
            "aggreg_key": "5a3b1e",
            "title": "[Triggered] Checkout is slow",
            "date": (now.micros() / 1000).to_string(),
        })
    },
    ..PresetDefinition::PLAIN
};

/// A test and a warning about a certificate have only a text. Old versions send the monitor's own credentials.
pub(super) const UPTIME_KUMA: PresetDefinition = PresetDefinition {
    label: "Uptime Kuma",
    steps: &[
        "In Uptime Kuma, open Settings → Notifications and set up a Webhook with this URL and the JSON request body.",
        r#"Under Additional Headers, enter {"Authorization": "Bearer SECRET"} with the secret in place of SECRET."#,
        "Switch the notification on for each monitor.",
    ],
    examples: &["down", "up", "notice"],
    scheme: SchemeName::Bearer,
    resends: Resends::Never,
    kind: &["/heartbeat/status || text:notice"],
    type_names: Some(("/heartbeat/status", &[(0, "down"), (1, "up"), (2, "pending"), (3, "maintenance")])),
    id: &["/heartbeat/monitorID || /monitor/id", "/heartbeat/time", "/heartbeat/status"],
    scope: &["/heartbeat/status", "/heartbeat/monitorID || /monitor/id || body:digest"],
    credentials: &[
        "/monitor/basic_auth_pass",
        "/monitor/body",
        "/monitor/databaseConnectionString",
        "/monitor/grpcMetadata",
        "/monitor/headers",
        "/monitor/kafkaProducerSaslOptions",
        "/monitor/mqttPassword",
        "/monitor/oauth_client_secret",
        "/monitor/pushToken",
        "/monitor/radiusPassword",
        "/monitor/radiusSecret",
        "/monitor/tlsKey",
    ],
    sample: |_, now| {
        let heartbeat = json!({ "monitorID": 1, "status": 0, "time": now, "msg": "timeout" });
        json!({ "heartbeat": heartbeat, "monitor": { "id": 1, "name": "Shop" }, "msg": "[Shop] [Down] timeout" })
    },
    ..PresetDefinition::PLAIN
};

//! Senders that follow a published format.

use serde_json::json;

use super::PresetDefinition;
use crate::domain::events::Format;
use crate::domain::signature::SchemeName;

pub(super) const STANDARD_WEBHOOKS: PresetDefinition = PresetDefinition {
    label: "Standard Webhooks or Svix",
    steps: &[
        "In the sender's webhook settings, add an endpoint with this URL.",
        "Choose the events to send.",
        "Copy the endpoint's signing secret (whsec_…) or public key (whpk_…), and paste it here.",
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
pub(super) const CLOUDEVENTS: PresetDefinition = PresetDefinition {
    label: "CloudEvents",
    steps: &[
        "Add this URL to the sender as an HTTP sink or subscriber.",
        "Choose any mode: structured, binary or batch.",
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

/// Event Grid keeps a URL's query as a secret, and sends it with its check of the URL too.
pub(super) const EVENT_GRID: PresetDefinition = PresetDefinition {
    label: "Azure Event Grid",
    steps: &[
        "In the Azure portal, create an event subscription with the event schema Cloud Event Schema v1.0.",
        "Choose the endpoint type Web Hook, and enter the whole URL with its token.",
    ],
    examples: &["Microsoft.Storage.BlobCreated", "Microsoft.Resources.*"],
    scheme: SchemeName::UrlSecret,
    sample: |id, now| {
        json!({
            "specversion": "1.0",
            "id": id,
            "source": "/subscriptions/sample/storageAccounts/shop",
            "type": "Microsoft.Storage.BlobCreated",
            "subject": "/blobServices/default/containers/invoices/blobs/1001.pdf",
            "time": now,
            "data": { "contentType": "application/pdf" },
        })
    },
    ..CLOUDEVENTS
};

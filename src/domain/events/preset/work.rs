//! Senders that track work, customers and money.

use serde_json::json;

use super::{Acknowledgement, PresetDefinition};
use crate::domain::events::Resends;
use crate::domain::signature::{Encoding, SchemeName};

pub(super) const STRIPE: PresetDefinition = PresetDefinition {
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

pub(super) const SHOPIFY: PresetDefinition = PresetDefinition {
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

pub(super) const LINEAR: PresetDefinition = PresetDefinition {
    label: "Linear",
    steps: &[
        "In Linear, open Settings → API → Webhooks and create a webhook with this URL.",
        "Choose the teams and the kinds of data to send.",
        "Copy the webhook's signing secret and paste it here.",
    ],
    examples: &["Issue.create", "Issue.update", "Comment.*"],
    issues_secret: true,
    acknowledgement: Acknowledgement::Ok,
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

pub(super) const JIRA: PresetDefinition = PresetDefinition {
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

/// An event has no id, but its time is to the millisecond.
pub(super) const ASANA: PresetDefinition = PresetDefinition {
    label: "Asana",
    steps: &[
        "Create the webhook with Asana's API: POST /webhooks, with a project or a task as resource and this URL as target.",
        "Asana calls the URL at once with its key, which becomes the secret. Each webhook needs an endpoint of its own.",
    ],
    examples: &["task.changed", "task.added", "story.added"],
    scheme: SchemeName::Hmac,
    header: Some("X-Hook-Signature"),
    acknowledgement: Acknowledgement::Ok,
    kind: &["/resource/resource_type || /type || text:event", "/action"],
    id: &["body:content"],
    scope: &["/resource/resource_type", "/action", "/resource/gid || body:content"],
    time: &["/created_at"],
    items: &["/events"],
    sample: |_, now| {
        let task = json!({ "gid": "1001", "resource_type": "task" });
        let change = json!({ "field": "completed", "action": "changed" });
        json!({ "events": [{ "action": "changed", "created_at": now, "resource": task, "change": change }] })
    },
    ..PresetDefinition::PLAIN
};

pub(super) const TRELLO: PresetDefinition = PresetDefinition {
    label: "Trello",
    steps: &[
        "Open the API key page of your Power-Up, copy the Secret beside the key, and paste it here.",
        "Create the webhook with Trello's API: POST /1/webhooks, with a board's id as idModel and this URL as \
         callbackURL.",
    ],
    examples: &["createCard", "updateCard", "commentCard"],
    issues_secret: true,
    scheme: SchemeName::Trello,
    acknowledgement: Acknowledgement::Ok,
    kind: &["/action/type"],
    id: &["/action/id"],
    scope: &["/action/type", "/action/data/card/id || /action/data/list/id || /action/id"],
    time: &["/action/date"],
    sample: |id, now| {
        let data =
            json!({ "card": { "id": "sample", "name": "Checkout is slow" }, "list": { "name": "To do" } });
        json!({ "action": { "id": id, "type": "createCard", "date": now, "data": data }, "model": { "name": "Shop" } })
    },
    ..PresetDefinition::PLAIN
};

/// HubSpot does not promise that an `eventId` is unique, so the rest of the event counts too.
pub(super) const HUBSPOT: PresetDefinition = PresetDefinition {
    label: "HubSpot",
    steps: &[
        "In your HubSpot app, open Webhooks and enter this URL as the target URL.",
        "Create subscriptions for the events to send, and activate them.",
        "Copy the client secret from the app's Auth tab, and paste it here.",
    ],
    examples: &["contact.creation", "deal.propertyChange", "ticket.*"],
    issues_secret: true,
    scheme: SchemeName::HubSpot,
    kind: &["/subscriptionType || /eventType"],
    id: &["/eventId || text:none", "body:content"],
    scope: &["/subscriptionType || /eventType", "/portalId", "/objectId || /fromObjectId || body:content"],
    time: &["/occurredAt"],
    items: &["/"],
    of_the_attempt: &["attemptNumber"],
    sample: |_, now| {
        json!([{
            "eventId": now.micros(),
            "subscriptionType": "contact.creation",
            "portalId": 1,
            "objectId": 1001,
            "occurredAt": now.micros() / 1000,
            "attemptNumber": 0,
        }])
    },
    ..PresetDefinition::PLAIN
};

/// A subscribed event has an id and a time. A trigger sends whatever its author typed, where `id` may well be a ticket's,
/// so there the invocation counts. Its id is not signed, so the subject is the signed time and the body.
pub(super) const ZENDESK: PresetDefinition = PresetDefinition {
    label: "Zendesk",
    steps: &[
        "In Zendesk's Admin Center, open Apps and integrations → Webhooks and create a webhook with this URL.",
        "Subscribe it to Zendesk events, or connect it to a trigger, whose calls have the type trigger.",
        "On the saved webhook's page, reveal its signing secret and paste it here. A test that is sent before it is \
         saved has another secret, and is refused.",
    ],
    examples: &["zen:event-type:ticket.created", "zen:event-type:user.*", "trigger"],
    issues_secret: true,
    scheme: SchemeName::Zendesk,
    // It tries again after some refusals, but only for seconds.
    resends: Resends::Never,
    kind: &["/type || text:trigger"],
    id: &["/time || header:X-Zendesk-Webhook-Invocation-Id", "/id || body:digest"],
    subject: &["/time || header:X-Zendesk-Webhook-Signature-Timestamp", "body:digest"],
    scope: &["/type", "/detail/id || /ticket/id || /ticket_id || /id || body:digest"],
    time: &["/time"],
    sample: |id, now| {
        let (kind, ticket) =
            ("zen:event-type:ticket.created", json!({ "id": "1001", "subject": "Checkout is slow" }));
        json!({ "type": kind, "id": id, "time": now, "subject": "zen:ticket:1001", "detail": ticket })
    },
    ..PresetDefinition::PLAIN
};

//! Senders of data changes.

use super::PresetDefinition;
use crate::domain::events::{Format, Resends};
use crate::domain::signature::SchemeName;

/// What the senders of data changes have in common.
const CHANGES: PresetDefinition = PresetDefinition {
    examples: &["orders.created", "orders.updated", "orders.deleted"],
    scheme: SchemeName::Bearer,
    format: Format::Changes,
    ..PresetDefinition::PLAIN
};

pub(super) const MONGODB: PresetDefinition = PresetDefinition {
    label: "MongoDB",
    steps: &[
        "Watch the database with a change stream, with fullDocument set to updateLookup.",
        "Post each event to this URL as Extended JSON, with the secret as a bearer token.",
        "Keep an event's resume token once its call is answered, and resume from it after a restart.",
    ],
    ..CHANGES
};

pub(super) const DEBEZIUM: PresetDefinition = PresetDefinition {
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

pub(super) const SUPABASE: PresetDefinition = PresetDefinition {
    label: "Supabase",
    steps: &[
        "In the Supabase dashboard, create a Database Webhook, and choose its table and events.",
        "Have it POST to this URL.",
        "Add the HTTP header Authorization, with Bearer, a space and the secret as its value.",
    ],
    resends: Resends::Never,
    ..CHANGES
};

pub(super) const DOCUMENTS: PresetDefinition = PresetDefinition {
    label: "Document workspace",
    steps: &[
        "Post the change records of the tables that the rules name to this URL, signed as the test below is.",
        "Send DocumentSignatures with the record as it was before, which tells a signing from an edit.",
        "Post members, collaborators and versions as emitted events: {event, id, ids, actorId}.",
    ],
    examples: &["document.renamed", "row.created", "signature.signed"],
    scheme: SchemeName::AutosweV1,
    rules: include_str!("../changes/documents.json"),
    ..CHANGES
};

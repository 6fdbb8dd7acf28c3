//! Senders of messages, mail and meetings.

use serde_json::json;

use super::{Acknowledgement, PresetDefinition};
use crate::domain::events::Resends;
use crate::domain::signature::SchemeName;

const DISCORD_TYPE: &str = "/event/type || /type";

/// One URL can take both an app's webhook events and its interactions. An interaction is never sent again.
pub(super) const DISCORD: PresetDefinition = PresetDefinition {
    label: "Discord",
    steps: &[
        "In the Discord Developer Portal, copy your app's Public Key from General Information and paste it here. Do \
         this first: Discord checks the URL with a signed call.",
        "For commands and buttons, enter this URL as the Interactions Endpoint URL. For events, enter it under Webhooks.",
    ],
    examples: &["command.deploy", "component.*", "APPLICATION_AUTHORIZED"],
    issues_secret: true,
    scheme: SchemeName::Discord,
    resends: Resends::Never,
    acknowledgement: Acknowledgement::Discord,
    kind: &[DISCORD_TYPE, "/data/name || /data/custom_id"],
    type_names: Some(("/type", &[(2, "command"), (3, "component"), (5, "modal")])),
    id: &["/id || body:content"],
    scope: &[DISCORD_TYPE, "/id || /event/data/id || /event/data/user/id || body:content"],
    credentials: &["/token"],
    sample: |id, _| {
        let command =
            json!({ "name": "deploy", "options": [{ "name": "branch", "type": 3, "value": "main" }] });
        json!({ "type": 2, "id": id, "data": command, "member": { "user": { "username": "developer" } } })
    },
    ..PresetDefinition::PLAIN
};

/// The signature covers a time and a token but not the event. So the token is the subject, and a captured signature
/// cannot start a run with another event.
pub(super) const MAILGUN: PresetDefinition = PresetDefinition {
    label: "Mailgun",
    steps: &[
        "In Mailgun, open Sending → Webhooks and add a webhook with this URL, for the events to send.",
        "Copy the account's HTTP webhook signing key, which is not the API key, and paste it here.",
    ],
    examples: &["failed.permanent", "delivered", "complained"],
    issues_secret: true,
    scheme: SchemeName::Mailgun,
    acknowledgement: Acknowledgement::Ok,
    kind: &["/event-data/event", "/event-data/severity"],
    // An event's id is unique only within a day.
    id: &["/event-data/id || /event-data", "/event-data/timestamp || /event-data"],
    subject: &["/signature/token"],
    scope: &[
        "/event-data/event",
        "/event-data/message/headers/message-id || /event-data/id",
        "/event-data/recipient",
    ],
    time: &["/event-data/timestamp"],
    credentials: &["/signature/signature", "/signature/parent-signature"],
    fingerprinted: &["/signature/token"],
    sample: |id, now| {
        let event = json!({
            "id": id,
            "event": "failed",
            "severity": "permanent",
            "timestamp": now.seconds(),
            "recipient": "ada@example.com",
        });
        json!({ "event-data": event })
    },
    ..PresetDefinition::PLAIN
};

/// Meta gathers entries into one call, changes into one entry, and WhatsApp's messages into one change.
pub(super) const META: PresetDefinition = PresetDefinition {
    label: "Meta",
    steps: &[
        "In Meta's App Dashboard, copy the App secret from App settings → Basic and paste it here.",
        "Under Webhooks, or WhatsApp → Configuration, enter this URL as the callback URL, with the verify token below.",
        "Subscribe to the fields to send.",
    ],
    examples: &["whatsapp_business_account.messages", "page.feed", "instagram.*"],
    issues_secret: true,
    scheme: SchemeName::Hmac,
    header: Some("X-Hub-Signature-256"),
    prefix: Some("sha256="),
    acknowledgement: Acknowledgement::Ok,
    kind: &["/object", "/changes/0/field || /changed_fields/0 || text:messaging"],
    id: &[
        "/id || /object",
        "/changes/0/value/messages/0 || /changes/0/value/statuses/0 || /messaging/0 || body:content",
    ],
    scope: &[
        "/object",
        "/changes/0/field",
        "/changes/0/value/statuses/0/status",
        "/changes/0/value/messages/0/id || /changes/0/value/statuses/0/id || /messaging/0 || body:content",
    ],
    time: &["/time || /changes/0/value/messages/0/timestamp || /changes/0/value/statuses/0/timestamp"],
    items: &["/entry"],
    inner_lists: &[
        "/changes",
        "/messaging",
        "/standby",
        "/changes/0/value/messages",
        "/changes/0/value/statuses",
    ],
    sample: |id, now| {
        let text = json!({ "body": "Where is my order?" });
        let message =
            json!({ "id": id, "from": "15555550100", "timestamp": now.seconds().to_string(), "text": text });
        let change = json!({ "field": "messages", "value": { "messages": [message] } });
        json!({ "object": "whatsapp_business_account", "entry": [{ "id": "1001", "changes": [change] }] })
    },
    ..PresetDefinition::PLAIN
};

/// A notification may have an id, a version of its resource, both or neither.
pub(super) const MICROSOFT_GRAPH: PresetDefinition = PresetDefinition {
    label: "Microsoft Graph",
    steps: &[
        "Create a subscription with POST /subscriptions, with this URL as notificationUrl and the secret as clientState.",
        "Renew it before its expirationDateTime. An automation on a schedule can do that.",
    ],
    examples: &["created", "updated", "deleted", "reauthorizationRequired"],
    scheme: SchemeName::MicrosoftGraph,
    kind: &["/changeType || /lifecycleEvent"],
    id: &[
        "/subscriptionId",
        "/changeType || /lifecycleEvent",
        "/resource || /subscriptionId",
        "/id || /resourceData/@odata.etag",
        "/resourceData/@odata.etag || /id",
    ],
    scope: &["/changeType || /lifecycleEvent", "/resource || /subscriptionId"],
    items: &["/value"],
    credentials: &["/value/*/clientState", "/validationTokens"],
    sample: |id, _| {
        json!({ "value": [{
            "id": id,
            "subscriptionId": "sample",
            "changeType": "created",
            "resource": "Users/sample/Messages/1001",
            "resourceData": { "@odata.type": "#Microsoft.Graph.Message", "id": "1001" },
        }] })
    },
    ..PresetDefinition::PLAIN
};

const TWILIO_STATUS: &str = "/MessageStatus || /SmsStatus || /RecordingStatus || /TranscriptionStatus || /EventType \
    || /StatusCallbackEvent || /CallStatus || text:callback";

/// The calls about one message or phone call share its id, and differ in a status, a key press or a recording. So all the
/// fields are the identity. By default Twilio tries again only when it cannot connect.
pub(super) const TWILIO: PresetDefinition = PresetDefinition {
    label: "Twilio",
    steps: &[
        "In the Twilio Console, copy the account's Auth Token and paste it here.",
        "Enter this URL, with HTTP POST, as a phone number's webhook or as a status callback. Twilio signs the URL, so \
         enter it exactly.",
    ],
    examples: &["received", "delivered", "undelivered", "completed"],
    issues_secret: true,
    scheme: SchemeName::Twilio,
    resends: Resends::Never,
    acknowledgement: Acknowledgement::Twiml,
    kind: &[TWILIO_STATUS],
    id: &["/MessageSid || /CallSid || text:none", "body:content"],
    scope: &[TWILIO_STATUS, "/MessageSid || /RecordingSid || /CallSid || body:content"],
    sample_headers: &[("Content-Type", "application/x-www-form-urlencoded")],
    sample: |id, _| {
        let (from, to) = ("+15555550100", "+15555550199");
        json!({ "MessageSid": id, "SmsStatus": "received", "From": from, "To": to, "Body": "Where is my order?" })
    },
    ..PresetDefinition::PLAIN
};

/// An event has no id, but its time is to the millisecond.
pub(super) const ZOOM: PresetDefinition = PresetDefinition {
    label: "Zoom",
    steps: &[
        "In your app in the Zoom App Marketplace, copy the Secret Token and paste it here. Do this first: Zoom checks \
         the URL with a signed call.",
        "Add an event subscription with this URL, choose its events, and validate it.",
    ],
    examples: &["meeting.started", "meeting.ended", "recording.completed"],
    issues_secret: true,
    scheme: SchemeName::Zoom,
    resends: Resends::AfterServerErrors,
    acknowledgement: Acknowledgement::Ok,
    kind: &["/event"],
    id: &["body:content"],
    scope: &[
        "/event",
        "/payload/object/uuid || /payload/object/id || body:content",
        "/payload/object/participant/participant_uuid || /payload/object/participant/user_id \
         || /payload/object/registrant/id",
    ],
    time: &["/event_ts"],
    credentials: &[
        "/download_token",
        "/payload/object/start_url",
        "/payload/object/password",
        "/payload/object/h323_password",
        "/payload/object/pstn_password",
        "/payload/object/encrypted_password",
        "/payload/object/recording_play_passcode",
    ],
    sample: |id, now| {
        let meeting = json!({ "id": "1001", "uuid": id, "topic": "Weekly planning" });
        json!({ "event": "meeting.started", "event_ts": now.micros() / 1000, "payload": { "object": meeting } })
    },
    ..PresetDefinition::PLAIN
};

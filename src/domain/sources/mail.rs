//! A new message in a mailbox.

use super::prelude::*;
use super::summaries::mark;
use crate::domain::ids::MailboxId;
use crate::domain::mail::message::Message;
use crate::domain::mail::query::{self, MailQuery};
use crate::domain::placeholder::{Escaping, UNTRUSTED_BANNER};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Filters {
    pub mailbox_id: MailboxId,
    /// Empty is every message.
    #[serde(default)]
    pub query: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Facts {
    mailbox_id: MailboxId,
    /// A digest of the service's id for the message, or of its bytes.
    id: String,
    from: Option<String>,
    subject: Option<String>,
    /// The query that the service's own search found it with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    found_by: Option<String>,
}

impl Facts {
    pub fn of(mailbox: &MailboxId, id: &[u8], message: &Message, found_by: Option<&str>) -> Self {
        let given = |text: &str| Some(clip(text, 300)).filter(|text| !text.is_empty());
        Self {
            mailbox_id: mailbox.clone(),
            id: digest(id).chars().take(32).collect(),
            from: given(&message.from),
            subject: given(&message.subject),
            found_by: found_by.map(str::to_owned),
        }
    }

    /// From the message, or else from these facts, which outlast a body that is not kept.
    fn member(&self, payload: &Value, name: &str) -> Value {
        let recorded = match name {
            "from" => json!(self.from.as_deref().unwrap_or_default()),
            "subject" => json!(self.subject.as_deref().unwrap_or_default()),
            _ => Value::Null,
        };
        payload.get(name).cloned().unwrap_or(recorded)
    }
}

impl Filters {
    /// The filters select the message if every clause holds.
    pub fn check(&self, facts: &Facts, payload: &Value) -> Vec<Clause> {
        let (wanted, found) = (self.mailbox_id.as_str(), facts.mailbox_id.as_str());
        if wanted != found {
            return vec![Clause::new("mailbox", wanted, found, false)];
        }
        if facts.found_by.as_ref() == Some(&self.query) && !self.query.is_empty() {
            return vec![Clause::new("query", &self.query, "by Gmail's search", true)];
        }
        match MailQuery::parse(&self.query) {
            Ok(query) => query.check(|name| facts.member(payload, name)),
            Err(_) => {
                vec![Clause::new("query", &self.query, "no answer, since only Gmail can search by it", false)]
            }
        }
    }
}

pub struct MailSource;

impl Source for MailSource {
    type Filters = Filters;
    type Facts = Facts;

    const DESCRIPTOR: Descriptor = Descriptor {
        filters: &[
            Field::new("mailboxId", "Mailbox", FieldKind::Mailbox),
            Field::new("query", "Only messages that match", FieldKind::Text).help("Such as from:legal@ subject:\"signed copy\" has:attachment -draft. OR joins alternatives. Empty takes every message."),
        ],
        ..Descriptor::new("Mail", Channel::Poll)
    };

    fn tidy(filters: &mut Filters) -> Result<(), Invalid> {
        query::tidy(&filters.query).map(|tidy| filters.query = tidy)
    }

    fn describe(filters: &Filters, origin: &str) -> String {
        match filters.query.as_str() {
            "" => format!("mail arrives{origin}"),
            query => format!("mail arrives{origin} that matches {query}"),
        }
    }

    fn check(filters: &Filters, facts: &Facts, scope: &Scope<'_>) -> Vec<Clause> {
        filters.check(facts, scope.payload)
    }

    fn samples(filters: &Filters) -> Vec<(Facts, Value)> {
        let message = Message {
            from: "sender@example.com".to_owned(),
            subject: "An example".to_owned(),
            ..Message::default()
        };
        let payload =
            json!({ "fromName": "", "to": ["inbox@example.com"], "text": "Hello.", "automatic": false });
        vec![(Facts::of(&filters.mailbox_id, b"example", &message, None), payload)]
    }

    fn keys(facts: &Facts) -> OccurrenceKeys {
        let key = format!("{}/{}", facts.mailbox_id, facts.id);
        let subject = NamedId { key: key.clone(), name: "this message".to_owned() };
        OccurrenceKeys { identity: Some(key), subject: Some(subject), ..OccurrenceKeys::default() }
    }

    fn summary(facts: &Facts) -> String {
        let (from, subject) = (facts.from.as_deref(), facts.subject.as_deref());
        let subject = clip(subject.unwrap_or("(no subject)"), 120);
        format!("Mail from {}: {subject} ({})", clip(from.unwrap_or("no sender"), 55), mark(&facts.id))
    }

    fn placeholder_keys(facts: &Facts, payload: &Value) -> Inputs {
        let member = |name| facts.member(payload, name);
        members(json!({
            "event": "mail.received",
            "from": member("from"),
            "subject": member("subject"),
            "text": plain(&member("text")),
            "automatic": member("automatic") == true,
        }))
    }

    fn run_request(_filters: &Filters, facts: &Facts, payload: &Value) -> RunRequest {
        let [from, subject, text] = ["from", "subject", "text"]
            .map(|name| Escaping::Prompt.escape(plain(&facts.member(payload, name))));
        let description = format!("{UNTRUSTED_BANNER}\nMail from {from} with the subject {subject}:\n{text}");
        RunRequest::new(format!("mail-{}", &digest(&facts.id)[..12]), description, Value::Null)
    }
}

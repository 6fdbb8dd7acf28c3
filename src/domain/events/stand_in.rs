//! The identity of an event in which its endpoint's `idPointer` finds no id.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::envelope::{bounded, key};
use super::locator::Locator;
use super::{EndpointSpec, Event};
use crate::domain::headers::Headers;
use crate::domain::payload::{BodyKind, MediaType};
use crate::domain::query::Query;
use crate::domain::same_body;
use crate::domain::signature::Scheme;
use crate::domain::text::digest;

/// What stands in for an event's id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum KnownBy {
    /// It has an id, but a copy of its call can be made to show another or none.
    Id,
    IdempotencyKey,
    /// The same body is the same event only for a short time.
    Body,
}

/// How an event without an id is told from others.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StandIn {
    pub known_by: KnownBy,
    /// Whether it stands in for the subject too. The event then has no subject that could stop a later one.
    pub is_subject: bool,
    /// The digest of all that its signature covers, if that includes a time. Only a copy of the call has the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signed: Option<String>,
    /// How long before it a call took back the state that it reports.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub taken_back: Option<Duration>,
}

/// An event whose identity is being worked out, and the call that brought it.
pub(super) struct Unidentified<'a> {
    pub headers: &'a Headers,
    pub body: &'a Value,
    /// The body, or its element that is this event.
    pub payload: &'a Value,
    pub body_digest: &'a str,
    pub kind: &'a str,
    /// The event's own digest, which is the body's unless it is an element of a list.
    pub digest: &'a str,
    /// Its place in the list, if it is an element of one.
    pub index: Option<usize>,
    pub has_subject: bool,
}

fn is_outside_body(place: &Locator) -> bool {
    matches!(place, Locator::Header(_) | Locator::Query(_))
}

impl EndpointSpec {
    /// The event's id, and what that is made of unless it is as lasting as an id of the sender's own.
    pub(super) fn stand_in(&self, event: &Unidentified<'_>) -> (String, Option<StandIn>) {
        let &Unidentified { headers, body, digest: own, index, .. } = event;
        let of_call =
            |id: &str| if index.is_some() { key([id, own].into_iter()) } else { bounded(id.to_owned()) };
        if self.scheme == Scheme::StandardWebhooks
            && let Some(id) = headers.get("webhook-id").or(headers.get("svix-id"))
        {
            return (of_call(id), None);
        }
        let shows_id = self.id_pointer.is_empty() && same_body::holds_event_id(event.payload);
        if shows_id || self.is_from_a_sender_with_ids(headers, body) {
            return (own.to_owned(), self.bound_to_signature(event));
        }
        let (id, known_by) = match headers.get("idempotency-key") {
            // A key must not be mistaken for the id of another event.
            Some(sent) if !self.id_pointer.is_empty() => {
                (of_call(&format!("key:{sent}")), KnownBy::IdempotencyKey)
            }
            Some(sent) => (of_call(sent), KnownBy::IdempotencyKey),
            None => (own.to_owned(), KnownBy::Body),
        };
        let signed = self.scheme.signed_stamp(headers).map(|stamp| self.signed_digest(&stamp, event));
        (id, Some(StandIn { known_by, is_subject: !event.has_subject, signed, taken_back: None }))
    }

    /// Whether a copy of this call could show another id or none, since no signature covers the place where the id is
    /// read, or the `Content-Type` by which a body other than JSON is read.
    pub(super) fn has_unsigned_id(&self, headers: &Headers) -> bool {
        self.id_pointer.places().any(is_outside_body) || MediaType::of(headers).kind() != BodyKind::Json
    }

    /// Ties an event that has an id to its call's signed time, if there is one.
    pub(super) fn bound_to_signature(&self, event: &Unidentified<'_>) -> Option<StandIn> {
        let signed = Some(self.signed_digest(&self.scheme.signed_stamp(event.headers)?, event));
        Some(StandIn { known_by: KnownBy::Id, is_subject: false, signed, taken_back: None })
    }

    /// These senders put an id in every call and may send it again for days, so the same body is never a new event.
    fn is_from_a_sender_with_ids(&self, headers: &Headers, body: &Value) -> bool {
        let has = |pointer: &str| body.pointer(pointer).is_some_and(Value::is_string);
        match self.scheme {
            Scheme::Stripe => has("/id"),
            Scheme::Slack => has("/event_id") || has("/trigger_id"),
            Scheme::PagerDuty => has("/event/id"),
            Scheme::Github => headers.get("x-github-delivery").is_some(),
            _ => false,
        }
    }

    /// The same bytes under two types in a header or the query are two events, as they are for any digest.
    fn signed_digest(&self, stamp: &str, event: &Unidentified<'_>) -> String {
        let is_unsigned = self.type_pointer.places().any(is_outside_body);
        let kind = if is_unsigned { event.kind.to_ascii_lowercase() } else { String::new() };
        digest(format!("{stamp}\n{}\n{}\n{kind}", event.body_digest, event.index.unwrap_or(0)))
    }
}

impl Event<'_> {
    /// Tells an event that is known by its body from the same body under another query.
    pub fn count_query(&mut self, query: &Query) {
        if let Some(StandIn { known_by: KnownBy::Body, is_subject, .. }) = self.stand_in {
            self.id = same_body::digest_with(query, std::mem::take(&mut self.id));
            if is_subject {
                self.subject.clone_from(&self.id);
            }
        }
    }
}

//! From a verified body to its events.

use std::collections::HashMap;

use serde_json::Value;

use super::envelope::{Envelope, KeyPart, MAX_KEY_CHARS, content_digest, key};
use super::locator::Locator;
use super::stand_in::{StandIn, Unidentified};
use super::{EndpointSpec, Format, Locators, cloudevents};
use crate::domain::headers::Headers;
use crate::domain::payload::{BodyKind, MediaType};
use crate::domain::placeholder::Items;
use crate::domain::problem::{Code, Problem, Result};
use crate::domain::query::Query;
use crate::domain::signature::Scheme;
use crate::domain::text::{clip, digest};
use crate::domain::time::Timestamp;

/// The type of an event that names none.
const DEFAULT_TYPE: &str = "event";
/// The most events that one call may hold. An automation can hold as many while they wait for its limits.
pub(super) const MAX_ITEMS: usize = 10_000;
/// The most records that one call may hold, each of which may be many changes.
pub(super) const MAX_CHANGES: usize = 1000;

/// One event of a request. Its type and keys are at most 200 characters without NUL, so they can be indexed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event<'a> {
    pub kind: String,
    pub id: String,
    pub subject: String,
    pub scope: String,
    pub time: Option<Timestamp>,
    pub payload: &'a Value,
    /// What its id is made of, if its sender gave it none.
    pub stand_in: Option<StandIn>,
}

/// A call whose events are being read.
struct Call<'c, 'a> {
    headers: &'c Headers,
    body_digest: &'c str,
    envelope: Envelope<'c, 'a>,
    /// How many of its events without an id have had each digest.
    seen: HashMap<String, usize>,
}

/// A call that says the same thing twice means it twice, so each repeat gets a digest of its own.
fn numbered(own: &str, seen: &mut HashMap<String, usize>) -> String {
    let count = seen.entry(own.to_owned()).or_default();
    *count += 1;
    if *count == 1 { own.to_owned() } else { digest(format!("{own}\n{count}")) }
}

impl EndpointSpec {
    pub fn read<'a>(
        &self,
        headers: &Headers,
        query: &Query,
        body: &'a Value,
        body_digest: &str,
    ) -> Result<Vec<Event<'a>>> {
        if self.format == Format::CloudEvents {
            cloudevents::check_body(body)?;
        }
        let envelope = Envelope::new(self, headers, query, body);
        let mut call = Call { headers, body_digest, envelope, seen: HashMap::new() };
        let is_lines = body.is_array() && MediaType::of(headers).kind() == BodyKind::Ndjson;
        if self.items_pointer.is_empty() && !self.is_batch(body) && !is_lines {
            return Ok(vec![self.event(&mut call, None).ok_or_else(|| self.type_missing(None))?]);
        }
        let read = |(index, element)| {
            self.event(&mut call, Some((index, element))).ok_or_else(|| self.type_missing(Some(index)))
        };
        self.items(body)?.into_iter().enumerate().map(read).collect()
    }

    /// Reads the body, or an element at its place in the list. Returns `None` for a CloudEvent without a type.
    fn event<'a>(&self, call: &mut Call<'_, 'a>, placed: Option<(usize, &'a Value)>) -> Option<Event<'a>> {
        let (headers, body_digest, envelope, seen) =
            (call.headers, call.body_digest, &call.envelope, &mut call.seen);
        let (index, element) = placed.unzip();
        let mut kind = self.type_pointer.entries().map(|entry| envelope.scalar(entry, element));
        let untyped = || (self.format != Format::CloudEvents).then(|| DEFAULT_TYPE.to_owned());
        let first = kind.next().flatten().or_else(untyped)?;
        let kind =
            clip(&[first].into_iter().chain(kind.flatten()).collect::<Vec<_>>().join("."), MAX_KEY_CHARS);

        // Equal elements are distinct events when the envelope says "firing" for one and "resolved" for the other.
        let digest = element.map_or_else(
            || body_digest.to_owned(),
            |element| digest(format!("{kind}\n{}\n{}", envelope.status, content_digest(element))),
        );
        let parts = |locators: &Locators| -> Vec<Option<KeyPart>> {
            locators.entries().map(|entry| envelope.part(entry, element, &digest)).collect()
        };
        let subject = complete(parts(&self.subject_pointer))
            .map(|parts| key(parts.iter().map(KeyPart::text)))
            .or_else(|| self.has_git_delivery_ids().then(|| digest.clone()));
        let unidentified = Unidentified {
            headers,
            body: envelope.body,
            payload: element.unwrap_or(envelope.body),
            body_digest,
            kind: &kind,
            digest: &digest,
            index,
            has_subject: subject.is_some(),
        };
        let bound = || self.has_unsigned_id(headers).then(|| self.bound_to_signature(&unidentified))?;
        let (id, stand_in) = match complete(parts(&self.id_pointer)) {
            // An id that is all the envelope's would make one event of every element.
            Some(parts) if element.is_some() && parts.iter().all(|part| part.is_shared) => {
                (key(parts.iter().map(KeyPart::text).chain([digest.as_str()])), bound())
            }
            Some(parts) => (key(parts.iter().map(KeyPart::text)), bound()),
            None => self.stand_in(&Unidentified { digest: &numbered(&digest, seen), ..unidentified }),
        };
        let scope = Some(parts(&self.scope_pointer))
            .filter(|parts| parts.iter().any(Option::is_some))
            .map(|parts| key(parts.iter().map(|part| part.as_ref().map_or("", KeyPart::text))));
        Some(Event {
            subject: subject.unwrap_or_else(|| id.clone()),
            scope: scope.unwrap_or_else(|| kind.clone()),
            time: self.time_pointer.entries().find_map(|entry| instant(&envelope.scalar(entry, element)?)),
            payload: element.unwrap_or(envelope.body),
            kind,
            id,
            stand_in,
        })
    }

    /// The most events that a call may hold, if this body holds more.
    pub fn exceeded_capacity(&self, body: &Value) -> Option<usize> {
        let (count, most) = match self.format {
            Format::Changes => (body.as_array().map_or(1, Vec::len), MAX_CHANGES),
            Format::Json | Format::CloudEvents => (self.lists(body).iter().map(Vec::len).sum(), MAX_ITEMS),
        };
        (count > most).then_some(most)
    }

    /// Whether the id is a header of a git host. It is not signed, and a body that is sent again may get a new one.
    pub(super) fn has_git_delivery_ids(&self) -> bool {
        self.scheme == Scheme::Github && self.id_pointer.first_header().is_some()
    }

    fn is_batch(&self, body: &Value) -> bool {
        self.format == Format::CloudEvents && body.is_array()
    }

    /// The body's lists of events.
    fn lists<'a>(&self, body: &'a Value) -> Vec<Vec<&'a Value>> {
        match self.items_pointer.is_empty() {
            true => Vec::from_iter(elements(body)),
            false => self.items_pointer.entries().filter_map(|entry| list_at(entry, body)).collect(),
        }
    }

    fn items<'a>(&self, body: &'a Value) -> Result<Vec<&'a Value>> {
        let lists = self.lists(body);
        let count: usize = lists.iter().map(Vec::len).sum();
        if lists.is_empty() {
            let places = self.items_pointer.written().join(" or ");
            Err(Code::InvalidEvent
                .because(format!("The body has no list at {places}, where itemsPointer expects the events.")))
        } else if count > MAX_ITEMS {
            Err(Code::InvalidEvent
                .because(format!("The body holds {count} events. Send at most {MAX_ITEMS} in a call.")))
        } else {
            Ok(lists.into_iter().flatten().collect())
        }
    }

    fn type_missing(&self, index: Option<usize>) -> Problem {
        let holder = index.map_or("The call".to_owned(), |index| format!("Item {}", index + 1));
        let place = self.type_pointer.written().into_iter().next().unwrap_or_default();
        Code::EventTypeMissing.because(format!(
            "{holder} has no event type at {place}. Send one there, or change the endpoint's typePointer."
        ))
    }
}

/// With a `*`, the lists that the pointer finds count as one.
fn list_at<'a>(entry: &[Locator], body: &'a Value) -> Option<Vec<&'a Value>> {
    entry.iter().find_map(|place| {
        let Locator::Body(pointer) = place else { return None };
        match pointer.items(body) {
            Items::One(list) => elements(list),
            Items::Many { values, .. } => Some(
                values.into_iter().flat_map(|value| elements(value).unwrap_or_else(|| vec![value])).collect(),
            ),
            Items::Missing | Items::NotAList(_) => None,
        }
    })
}

/// XML makes a list of a name only if it is repeated, so a lone object counts as a list of one.
fn elements(list: &Value) -> Option<Vec<&Value>> {
    match list {
        Value::Array(elements) => Some(elements.iter().collect()),
        Value::Object(members) if !members.is_empty() => Some(vec![list]),
        _ => None,
    }
}

fn complete(parts: Vec<Option<KeyPart>>) -> Option<Vec<KeyPart>> {
    parts.into_iter().collect::<Option<Vec<_>>>().filter(|parts| !parts.is_empty())
}

/// Reads a time given in RFC 3339, or in unix seconds or milliseconds, which are told apart by size.
fn instant(text: &str) -> Option<Timestamp> {
    let whole = text.split_once('.').map_or(text, |(whole, _)| whole);
    match whole.parse::<i64>() {
        Ok(seconds @ 0..100_000_000_000) => Some(Timestamp::from_seconds(seconds)),
        Ok(milliseconds @ 100_000_000_000..100_000_000_000_000) => {
            Some(Timestamp::from_micros(milliseconds * 1000))
        }
        Ok(_) => None,
        Err(_) => text.parse().ok(),
    }
}

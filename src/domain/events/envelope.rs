//! Finds the values that keys are made of, in an element first and then in the call around it.

use std::collections::HashMap;

use serde_json::Value;

use super::EndpointSpec;
use super::locator::Locator;
use crate::domain::condition::Pointer;
use crate::domain::headers::Headers;
use crate::domain::placeholder::Items;
use crate::domain::query::Query;
use crate::domain::text::{clip, digest, plain};

pub(super) const MAX_KEY_CHARS: usize = 200;

/// The request around a list of events. Its values are read once, since a thousand events may share a large one.
pub(super) struct Envelope<'s, 'a> {
    pub body: &'a Value,
    pub status: String,
    shared: HashMap<&'s Locator, KeyPart>,
    spec: &'s EndpointSpec,
}

/// One value that goes into an event's id, subject or scope.
#[derive(Clone)]
pub(super) struct KeyPart {
    text: String,
    is_scalar: bool,
    /// Whether it came from the envelope, and so is the same for every event of the request.
    pub is_shared: bool,
}

impl KeyPart {
    /// Null and blank text are no value. A list or an object, such as an alert's labels, is its digest.
    fn of(value: &Value, is_shared: bool) -> Option<Self> {
        let is_scalar = !value.is_array() && !value.is_object();
        let text = if is_scalar { plain(value) } else { content_digest(value) };
        (!text.trim().is_empty()).then(|| Self { text: bounded(text), is_scalar, is_shared })
    }

    /// A `*` that finds nothing is no value, or all such events would share one key.
    fn at(pointer: &Pointer, holder: &Value, is_shared: bool) -> Option<Self> {
        match pointer.items(holder) {
            Items::Many { values, .. } if values.is_empty() => None,
            Items::Many { values, .. } if values.len() == 1 => Self::of(values[0], is_shared),
            found => Self::of(&*found.into_value()?, is_shared),
        }
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }
}

impl<'s, 'a> Envelope<'s, 'a> {
    pub(super) fn new(spec: &'s EndpointSpec, headers: &Headers, query: &Query, body: &'a Value) -> Self {
        let read = |place: &Locator| match place {
            Locator::Body(pointer) => KeyPart::at(pointer, body, true),
            Locator::Header(name) => KeyPart::of(&headers.get(name)?.into(), true),
            Locator::Query(name) => KeyPart::of(&query.get(name)?.into(), true),
            Locator::Text(text) => KeyPart::of(&text.as_str().into(), true),
            Locator::Digest | Locator::Content => None,
        };
        let [keys @ .., _items] = spec.pointers();
        let places = keys.into_iter().flat_map(|(_, locators)| locators.places());
        Self {
            body,
            spec,
            status: KeyPart::of(&body["status"], true).map(|status| status.text).unwrap_or_default(),
            shared: places.filter_map(|place| Some((place, read(place)?))).collect(),
        }
    }

    /// The first of an entry's alternatives that has a value.
    pub(super) fn part(&self, entry: &[Locator], element: Option<&Value>, digest: &str) -> Option<KeyPart> {
        entry.iter().find_map(|place| match place {
            Locator::Digest => KeyPart::of(&digest.into(), false),
            Locator::Content => KeyPart::of(&self.content(element.unwrap_or(self.body)).into(), false),
            place => self.at(place, element),
        })
    }

    /// Like `part`, for a type or a time, which a list or an object cannot be.
    pub(super) fn scalar(&self, entry: &[Locator], element: Option<&Value>) -> Option<String> {
        let part = entry.iter().filter_map(|place| self.at(place, element)).find(|part| part.is_scalar)?;
        Some(part.text.trim().to_owned())
    }

    fn at(&self, place: &Locator, element: Option<&Value>) -> Option<KeyPart> {
        let in_element = match (place, element) {
            (Locator::Body(pointer), Some(element)) => KeyPart::at(pointer, element, false),
            _ => None,
        };
        let part = in_element.or_else(|| self.shared.get(place).cloned())?;
        let name = self.spec.type_names(place).iter().find(|(number, _)| part.text.parse() == Ok(*number));
        Some(KeyPart { text: name.map_or(part.text, |(_, name)| (*name).to_owned()), ..part })
    }

    /// The digest of an event, without the members that its sender changes each time it sends it.
    fn content(&self, event: &Value) -> String {
        let varying = self.spec.preset.map(|preset| preset.definition().of_the_attempt).unwrap_or_default();
        let mut event = event.clone();
        if let Some(members) = event.as_object_mut() {
            members.retain(|name, _| !varying.contains(&name.as_str()));
        }
        event.sort_all_objects();
        digest(event.to_string())
    }
}

/// Digests a value, regardless of the order of its members.
pub(super) fn content_digest(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    digest(sorted.to_string())
}

/// Builds a key. Several parts are joined with `|`, and escaped so that different parts never make the same key.
pub(super) fn key<'p>(parts: impl Iterator<Item = &'p str>) -> String {
    match parts.collect::<Vec<_>>().as_slice() {
        [only] => (*only).to_owned(),
        parts => {
            let escaped: Vec<_> =
                parts.iter().map(|part| part.replace('\\', r"\\").replace('|', r"\|")).collect();
            bounded(escaped.join("|"))
        }
    }
}

/// Text that cannot be stored whole ends in its digest, since clipping alone could merge two keys.
pub(super) fn bounded(text: String) -> String {
    if text.chars().count() <= MAX_KEY_CHARS && !text.contains('\0') {
        return text;
    }
    let digest = digest(&text);
    format!("{}{digest}", clip(&text, MAX_KEY_CHARS - digest.len()))
}

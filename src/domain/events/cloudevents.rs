//! CloudEvents 1.0 over HTTP. Each mode gives the event as structured mode writes it.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value};

use super::{EndpointSpec, Event, Format};
use crate::domain::headers::Headers;
use crate::domain::json;
use crate::domain::payload::{BodyKind, MediaType, charset, xml};
use crate::domain::problem::{Code, Result};
use crate::domain::text::{clip, digest};

pub(super) const CONTENT_TYPE: &str = "application/cloudevents+json";

const REQUIRED: [&str; 3] = ["specversion", "id", "source"];

/// Whether the attributes are in `ce-` headers, and the body is only the data.
pub(super) fn is_binary(headers: &Headers) -> bool {
    !headers.content_type().starts_with("application/cloudevents")
        && headers.iter().any(|(name, _)| name.starts_with("ce-"))
}

/// Whether the body is an event with its attributes, or a batch of them.
pub(super) fn is_whole(body: &Value) -> bool {
    let event = body.get(0).unwrap_or(body);
    REQUIRED.iter().all(|name| event.get(name).is_some())
}

/// A whole event or a batch under a plain JSON content type is taken too, since that is how people paste one.
pub(super) fn check_body(body: &Value) -> Result<()> {
    match body.as_array() {
        Some(batch) => (1..)
            .zip(batch)
            .try_for_each(|(number, event)| check(event, &format!("Item {number} of the batch"))),
        None => check(body, "A CloudEvent"),
    }
}

fn check(event: &Value, name: &str) -> Result<()> {
    let attribute = |key: &str| event[key].as_str().filter(|text| !text.trim().is_empty());
    if let Some(key) = REQUIRED.into_iter().find(|key| attribute(key).is_none()) {
        let message = format!("{name} needs `{key}`, as text. In binary mode it is the header ce-{key}.");
        return Err(Code::InvalidEvent.because(message));
    }
    if attribute("specversion") != Some("1.0") {
        return Err(Code::InvalidEvent.because(format!("{name} must have the `specversion` 1.0.")));
    }
    Ok(())
}

impl EndpointSpec {
    pub fn is_binary_event(&self, headers: &Headers) -> bool {
        self.format == Format::CloudEvents && is_binary(headers)
    }

    /// The event of a call in binary mode. `data` is its body, inflated.
    pub fn binary_event(&self, headers: &Headers, data: &[u8], limit: usize) -> Result<Value> {
        let (kind, media_type) = (headers.content_type(), MediaType::of(headers));
        let is_textual = matches!(media_type.kind(), BodyKind::Json | BodyKind::Text | BodyKind::Xml);
        let text = match str::from_utf8(data) {
            // No signature covers the label, so it must not change what UTF-8 says.
            Ok(text) if !is_textual || !text.contains('\0') => Some(Cow::Borrowed(text)),
            _ if is_textual => {
                let declared = media_type.parameter("charset").or_else(|| xml::declared_charset(data));
                Some(charset::document(data, declared)?)
            }
            _ => None,
        };
        let text = text.as_deref();
        let parsed = || {
            json::parse(text.unwrap_or_default().trim_start_matches('\u{feff}'), limit, Code::InvalidEvent)
        };
        // A signature does not cover the mode, so a captured event must not pass for the data of another.
        if !self.scheme.sends_secret()
            && let Some(whole) = parsed().ok().filter(is_whole)
        {
            return Ok(whole);
        }
        let data = match text {
            Some("") => None,
            _ if kind.ends_with("/json") || kind.ends_with("+json") => Some(("data", parsed()?)),
            // Data without a type is JSON if it can be, and `curl -d` labels everything a form.
            Some(text) if matches!(kind.as_str(), "" | "application/x-www-form-urlencoded") => {
                Some(("data", parsed().unwrap_or_else(|_| text.into())))
            }
            Some(text) if kind.starts_with("text/") || kind.ends_with("xml") => Some(("data", text.into())),
            _ => Some(("data_base64", STANDARD.encode(data).into())),
        };
        self.with_attributes(headers, data)
    }

    /// The attributes in the headers, and then the member that holds the data.
    pub(super) fn with_attributes(&self, headers: &Headers, data: Option<(&str, Value)>) -> Result<Value> {
        let mut event = Map::new();
        for (header, value) in
            headers.iter().filter(|(name, _)| !name.eq_ignore_ascii_case(self.scheme.header()))
        {
            let Some(name) =
                header.strip_prefix("ce-").filter(|name| !matches!(*name, "data" | "data_base64"))
            else {
                continue;
            };
            let value = unquoted(value.trim());
            let decoded = percent_encoding::percent_decode_str(&value).decode_utf8().map_err(|_| {
                Code::InvalidEvent
                    .because(format!("The header {} is not UTF-8 once it is decoded.", clip(header, 60)))
            })?;
            event.insert(name.to_owned(), decoded.into_owned().into());
        }
        event.extend(headers.get("content-type").map(|kind| ("datacontenttype".to_owned(), kind.into())));
        event.extend(data.map(|(name, value)| (name.to_owned(), value)));
        json::admit(event.into(), Code::InvalidEvent)
    }

    /// A signature covers the body and not the `ce-` headers, so whoever has captured a call can give it a new id. Its
    /// subject is therefore what was signed, and it counts together with the type, as any type in a header does.
    pub fn bind_to_signature(&self, event: &mut Event<'_>, headers: &Headers, body: &[u8]) {
        let is_exposed =
            self.is_binary_event(headers) && !self.scheme.sends_secret() && self.subject_pointer.is_empty();
        let is_all_signed = || {
            let text = String::from_utf8_lossy(body);
            serde_json::from_str(text.trim_start_matches('\u{feff}')).is_ok_and(|body| is_whole(&body))
        };
        if is_exposed && !is_all_signed() {
            let signed = self.scheme.signed_stamp(headers).unwrap_or_default();
            event.subject =
                digest(format!("{}\n{signed}\n{}", event.kind.to_ascii_lowercase(), digest(body)));
        }
    }
}

/// A header's value without the quotation marks around it, and the backslashes that they allow.
fn unquoted(value: &str) -> String {
    let Some(inner) = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
        return value.to_owned();
    };
    let mut chars = inner.chars();
    std::iter::from_fn(|| chars.next().map(|c| if c == '\\' { chars.next().unwrap_or(c) } else { c }))
        .collect()
}

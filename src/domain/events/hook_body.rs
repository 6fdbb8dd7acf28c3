//! The body of a call to a hook that has no `reading`.

use serde_json::{Map, Value};

use crate::domain::headers::Headers;
use crate::domain::json;
use crate::domain::payload::{Payload, inflate};
use crate::domain::problem::{Code, Result};

/// Reads it as any endpoint does, except that a form stays flat, since the hook's rule and its command's arguments
/// take texts. A repeated name keeps its last value, and the field `payload` is the whole body.
pub fn read(headers: &Headers, body: &[u8], limit: usize) -> Result<Payload> {
    if headers.content_type() != "application/x-www-form-urlencoded" {
        return Payload::decode(headers, body, limit);
    }
    let inflated = inflate(headers, body, limit)?;
    let text = String::from_utf8_lossy(&inflated);
    let text = text.trim_start_matches('\u{feff}');
    // `curl -d` labels everything a form.
    if text.trim().is_empty() || text.trim_start().starts_with(['{', '[', '<']) {
        return Payload::decode(headers, body, limit);
    }
    let (fields, most) = (form_urlencoded::parse(text.as_bytes()), json::max_values(limit));
    if text.split('&').nth(most).is_some() {
        return Err(Code::PayloadTooLarge.because(format!("The body holds more than {most} fields.")));
    }
    let fields: Map<String, Value> = fields.map(|(name, value)| (name.into_owned(), value.into())).collect();
    match fields.get("payload") {
        Some(Value::String(text)) => Payload::checked(&json::parse(text, limit, Code::InvalidEvent)?, limit),
        _ => Payload::checked(&Value::Object(fields), limit),
    }
}

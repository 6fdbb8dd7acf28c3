//! Chooses the reader for a body.

use serde::de::IgnoredAny;
use serde_json::Value;

use super::media_type::{BodyKind, MediaType};
use super::{MAX_BODY_BYTES, Payload, charset, form, multipart, ndjson, text, xml};
use crate::domain::outline::Outline;
use crate::domain::problem::Result;

/// `limit` is the most that the body could have been.
pub(super) fn read(
    media_type: MediaType<'_>,
    body: &[u8],
    limit: usize,
    outline: Option<&Outline>,
) -> Result<Payload> {
    let (kind, declared) = (media_type.kind(), media_type.parameter("charset"));
    // JSON is UTF-8 by its standard, so a label counts only for a body that is not.
    let declared = declared.filter(|_| kind != BodyKind::Json || str::from_utf8(body).is_err());
    let as_json = |text: &str| Payload::of_json(text, limit, outline);
    let checked = |value: Value| Payload::checked(&value, limit);
    if kind == BodyKind::Multipart && !opens_like_json(&String::from_utf8_lossy(&body[..body.len().min(64)]))
    {
        return checked(multipart::read(body, media_type, limit)?);
    }
    let decoded = match charset::document(body, declared.or_else(|| xml::declared_charset(body))) {
        Err(_) if kind == BodyKind::Other => return checked(text::binary(media_type, body)),
        decoded => decoded?,
    };
    let text = decoded.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return as_json(if kind == BodyKind::Ndjson { "[]" } else { "{}" });
    }
    match kind {
        BodyKind::Json | BodyKind::Multipart => return as_json(text),
        // One document may be spread over several lines.
        BodyKind::Ndjson => {
            return ndjson::read(text, limit).map_or_else(|problem| as_json(text).or(Err(problem)), checked);
        }
        _ if opens_like_json(text) => match as_json(text) {
            Err(problem) if kind == BodyKind::Undeclared && is_meant_as_json(text) => {
                return checked(ndjson::read(text, limit).or(Err(problem))?);
            }
            Err(_) => {}
            json => return json,
        },
        _ => {}
    }
    checked(match kind {
        BodyKind::Xml => xml::read(text, limit)?,
        BodyKind::Undeclared if text.trim_start().starts_with("<?xml") => xml::read(text, limit)?,
        BodyKind::Undeclared if let Some(document) = undeclared_xml(text, limit) => document,
        BodyKind::Undeclared
            if opens_like_multipart(text)
                && let Ok(fields) = multipart::read(body, media_type, limit) =>
        {
            fields
        }
        BodyKind::Undeclared if form::is_form(text) => form::read(text, declared, limit)?,
        BodyKind::Undeclared if text::has_controls(text) => text::binary(media_type, body),
        BodyKind::Other
            if text::has_controls(text) || (declared.is_none() && str::from_utf8(body).is_err()) =>
        {
            text::binary(media_type, body)
        }
        _ => text::read(text),
    })
}

/// The `Content-Type` for a body that is about to be sent, going by what it holds.
pub fn likely_type(body: &[u8]) -> &'static str {
    let Ok(text) = charset::document(body, None) else { return "application/octet-stream" };
    let is_json = |text: &str| serde_json::from_str::<IgnoredAny>(text).is_ok();
    let text = text.trim();
    if text.is_empty() || (opens_like_json(text) && is_json(text)) {
        "application/json"
    } else if opens_like_json(text) && text.lines().all(|line| line.trim().is_empty() || is_json(line)) {
        "application/x-ndjson"
    } else if is_meant_as_json(text) {
        "application/json"
    } else if text.starts_with("<?xml") || undeclared_xml(text, MAX_BODY_BYTES).is_some() {
        "application/xml"
    } else if opens_like_multipart(text) {
        "multipart/form-data"
    } else if form::is_form(text) {
        "application/x-www-form-urlencoded"
    } else if text::has_controls(text) {
        "application/octet-stream"
    } else {
        "text/plain"
    }
}

fn opens_like_multipart(text: &str) -> bool {
    let is_header = |line: &str| line.get(..8).is_some_and(|start| start.eq_ignore_ascii_case("content-"));
    text.trim_start().strip_prefix("--").and_then(|rest| rest.lines().nth(1)).is_some_and(is_header)
}

fn opens_like_json(text: &str) -> bool {
    text.trim_start_matches('\u{feff}').trim_start().starts_with(['{', '['])
}

/// Whether it is JSON with a mistake in it, which its sender should hear of, and not text such as `[ALERT] disk full`.
fn is_meant_as_json(text: &str) -> bool {
    let mut marks = text.chars().filter(|c| !c.is_whitespace()).skip_while(|c| *c == '[');
    marks.next() == Some('{') && marks.next() == Some('"')
}

fn undeclared_xml(text: &str, limit: usize) -> Option<Value> {
    text.trim_start().starts_with('<').then(|| xml::read(text, limit).ok())?
}

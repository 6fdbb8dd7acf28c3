//! CloudEvents 1.0 over HTTP, in structured mode.

use serde_json::Value;

use crate::domain::headers::Headers;
use crate::domain::problem::{Code, Problem, Result};

pub(super) const CONTENT_TYPE: &str = "application/cloudevents+json";

pub(super) fn check_mode(headers: &Headers) -> Result<()> {
    if headers.content_type().starts_with("application/cloudevents-batch") {
        Err(unsupported("batch"))
    } else if !says_structured(headers) && headers.iter().any(|(name, _)| name.starts_with("ce-")) {
        Err(unsupported("binary"))
    } else {
        Ok(())
    }
}

/// A whole event under a plain JSON content type is taken too, since that is how people paste one.
pub(super) fn check_body(headers: &Headers, body: &Value) -> Result<()> {
    if body.is_array() {
        return Err(unsupported("batch"));
    }
    if !says_structured(headers) && body.get("specversion").is_none() {
        return Err(unsupported("binary"));
    }
    let attribute = |name: &str| body[name].as_str().filter(|text| !text.trim().is_empty());
    if let Some(name) = ["specversion", "id", "source"].into_iter().find(|name| attribute(name).is_none()) {
        return Err(Code::InvalidEvent.because(format!("A CloudEvent needs `{name}`, as text.")));
    }
    if attribute("specversion") != Some("1.0") {
        return Err(Code::InvalidEvent.because("A CloudEvent's `specversion` must be 1.0."));
    }
    Ok(())
}

fn says_structured(headers: &Headers) -> bool {
    headers.content_type().starts_with("application/cloudevents")
}

fn unsupported(mode: &str) -> Problem {
    Code::UnsupportedMediaType.because(format!(
        "CloudEvents in {mode} mode are not taken. Send one event a call in structured mode, as {CONTENT_TYPE}."
    ))
}

//! The body that a step sends, with placeholders inside its strings. Its Content-Type says how it is encoded.

use std::collections::BTreeMap;

use regex::regex;
use serde_json::Value;

use super::form_body;
use crate::domain::http::{BodyFormat, JSON, RenderedBody, charset};
use crate::domain::invalid::Invalid;
use crate::domain::json::strings;
use crate::domain::placeholder::{Escaping, MAX_WHOLE_BYTES, Path, RenderError, Scope, Text};

pub(super) fn check(field: &str, body: Option<&Value>) -> Result<(), Invalid> {
    strings(body)
        .try_for_each(|text| text.parse::<Text>().map(drop))
        .map_err(|message| Invalid::new(field, message))
}

/// Like `check`, and refuses a body that cannot be written in its Content-Type.
pub(super) fn check_for(
    field: &str,
    body: Option<&Value>,
    content_type: Option<&str>,
) -> Result<(), Invalid> {
    let fault = match (BodyFormat::of(content_type), body) {
        (_, None) => return Ok(()),
        (BodyFormat::Json | BodyFormat::JsonLines, Some(Value::String(text))) if is_typed_json(text) => {
            "is JSON inside one text, which would be sent as one quoted string. Give it as fields, or in the editor \
             under “Edit as JSON”"
        }
        (BodyFormat::Form | BodyFormat::Multipart, Some(Value::Object(_)))
        | (BodyFormat::Form | BodyFormat::Xml | BodyFormat::Csv, Some(Value::String(_)))
        | (BodyFormat::Json | BodyFormat::JsonLines | BodyFormat::Text, _) => return check(field, body),
        (BodyFormat::Multipart, Some(Value::String(text))) if is_whole_value(text) => return Ok(()),
        (BodyFormat::Form | BodyFormat::Multipart, _) => {
            "must be fields with names, because its Content-Type is a form"
        }
        (BodyFormat::Xml | BodyFormat::Csv, _) => {
            "must be one text, because its Content-Type is not JSON or a form"
        }
    };
    Err(Invalid::new(field, fault))
}

fn is_whole_value(text: &str) -> bool {
    Text::as_whole_value(text).is_some()
}

/// Whether the text begins as a JSON object or list does.
fn is_typed_json(text: &str) -> bool {
    regex!(r#"^\s*(\{\s*"|\[\s*("|\{\s*"))"#).is_match(text)
}

/// The Content-Type among a step's headers.
pub(super) fn content_type(headers: &BTreeMap<String, Text>) -> Option<&Text> {
    headers.iter().rfind(|(name, _)| name.eq_ignore_ascii_case("content-type")).map(|(_, value)| value)
}

pub(super) fn paths(body: Option<&Value>) -> Vec<Path> {
    let texts: Vec<Text> = strings(body).filter_map(|text| text.parse().ok()).collect();
    texts.iter().flat_map(Text::paths).cloned().collect()
}

/// Renders a body as JSON.
pub(super) fn render(body: &Value, scope: &Scope<'_>) -> Result<Value, String> {
    let whole = body.as_str().and_then(Text::as_whole_value);
    filled(body, |text| whole.as_ref().unwrap_or(text).render_json(scope))
}

/// The body for people to read. One that cannot be rendered is given as it was typed.
pub(super) fn preview_as(body: Option<&Value>, content_type: Option<&str>, scope: &Scope<'_>) -> String {
    let Some(body) = body else { return String::new() };
    let rendered = match BodyFormat::of(content_type) {
        BodyFormat::Json => render(body, scope).map(|body| format!("{body:#}")),
        format => encode(body, format, scope),
    };
    rendered.unwrap_or_else(|_| body.as_str().map_or_else(|| format!("{body:#}"), str::to_owned))
}

impl RenderedBody {
    /// Renders a body and encodes it as `content_type` says. Without one it is JSON.
    pub fn of(body: &Value, content_type: Option<&str>, scope: &Scope<'_>) -> Result<Self, String> {
        let format = BodyFormat::of(content_type);
        let text = encode(body, format, scope)?;
        let content_type = content_type.filter(|typed| !typed.trim().is_empty()).unwrap_or(JSON);
        Ok(match format {
            BodyFormat::Multipart => {
                Self { content_type: form_body::multipart_type(&text), bytes: text.into_bytes() }
            }
            BodyFormat::Text | BodyFormat::Xml | BodyFormat::Csv => Self::of_text(&text, content_type)?,
            BodyFormat::Form => {
                let bytes = form_body::respelled(&text, |part| Ok(Self::of_text(part, content_type)?.bytes))?;
                Self { content_type: content_type.to_owned(), bytes }
            }
            _ => Self { content_type: content_type.to_owned(), bytes: text.into_bytes() },
        })
    }

    /// Writes the text in the character set that its type names.
    fn of_text(text: &str, content_type: &str) -> Result<Self, String> {
        let encoding = charset(content_type).unwrap_or(encoding_rs::UTF_8);
        let (bytes, used, is_lossy) = encoding.encode(text);
        if is_lossy || used != encoding {
            return Err(format!(
                "the body cannot be written in the character set of {content_type}; use utf-8"
            ));
        }
        Ok(Self { content_type: content_type.to_owned(), bytes: bytes.into_owned() })
    }
}

fn encode(body: &Value, format: BodyFormat, scope: &Scope<'_>) -> Result<String, String> {
    let as_text = |typed: &str, landing| {
        typed.parse::<Text>()?.render(scope, landing).map_err(|error| error.to_string())
    };
    let fields = || match body {
        Value::String(_) => render(body, scope),
        // A field holds text, so `json` gives its value as JSON text, and a sender's names stay inside it.
        _ => filled(body, |text| text.render(scope, Escaping::Text).map(Value::String)),
    };
    match (format, body) {
        (BodyFormat::Text, Value::String(typed)) => as_text(typed, Escaping::Text),
        (BodyFormat::Xml, Value::String(typed)) => as_text(typed, Escaping::Xml),
        (BodyFormat::Csv, Value::String(typed)) => as_text(typed, Escaping::Csv),
        (BodyFormat::Form, Value::String(typed)) if !is_whole_value(typed) => {
            as_text(typed.trim(), Escaping::Url)
        }
        (BodyFormat::Form, _) => form_body::url_encoded(&fields()?),
        (BodyFormat::Multipart, _) => form_body::multipart(&fields()?),
        (BodyFormat::JsonLines, _) => Ok(match render(body, scope)? {
            Value::Array(lines) => lines.iter().map(|line| format!("{line}\n")).collect(),
            line => format!("{line}\n"),
        }),
        _ => Ok(render(body, scope)?.to_string()),
    }
}

/// A copy of the body in which each string is replaced by what `render` makes of it.
fn filled(body: &Value, render: impl Fn(&Text) -> Result<Value, RenderError>) -> Result<Value, String> {
    let (mut body, mut bytes) = (body.clone(), 0);
    let mut pending = vec![&mut body];
    while let Some(value) = pending.pop() {
        if let Value::String(typed) = value {
            *value = render(&typed.parse()?).map_err(|error| error.to_string())?;
            bytes += value.as_str().map_or_else(|| value.to_string().len(), str::len);
            if bytes > MAX_WHOLE_BYTES {
                return Err(format!("the rendered body is over {} MB", MAX_WHOLE_BYTES / 1024 / 1024));
            }
            continue;
        }
        match value {
            Value::Array(items) => pending.extend(items.iter_mut().rev()),
            Value::Object(members) => pending.extend(members.values_mut().rev()),
            _ => {}
        }
    }
    Ok(body)
}

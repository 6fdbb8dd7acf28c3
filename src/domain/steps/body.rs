//! JSON that a step sends, with placeholders inside its strings.

use serde_json::Value;

use crate::domain::invalid::Invalid;
use crate::domain::placeholder::{Escaping, Path, Scope, Text};

const MAX_BYTES: usize = 1024 * 1024;

fn strings(body: Option<&Value>) -> impl Iterator<Item = &str> {
    let mut pending = Vec::from_iter(body);
    std::iter::from_fn(move || {
        loop {
            match pending.pop()? {
                Value::String(text) => return Some(text.as_str()),
                Value::Array(items) => pending.extend(items),
                Value::Object(members) => pending.extend(members.values()),
                _ => {}
            }
        }
    })
}

pub(super) fn check(field: &str, body: Option<&Value>) -> Result<(), Invalid> {
    strings(body)
        .try_for_each(|text| text.parse::<Text>().map(drop))
        .map_err(|message| Invalid::new(field, message))
}

pub(super) fn paths(body: Option<&Value>) -> Vec<Path> {
    let texts: Vec<Text> = strings(body).filter_map(|text| text.parse().ok()).collect();
    texts.iter().flat_map(Text::paths).cloned().collect()
}

pub(super) fn render(body: Option<&Value>, scope: &Scope<'_>) -> Result<Option<Value>, String> {
    let mut body = body.cloned();
    body.iter_mut().try_for_each(|body| fill(body, scope, &mut 0))?;
    Ok(body)
}

/// The body for people to read. One that cannot be rendered is given as it was typed.
pub(super) fn preview(body: Option<&Value>, scope: &Scope<'_>) -> String {
    render(body, scope).unwrap_or_else(|_| body.cloned()).map(|body| format!("{body:#}")).unwrap_or_default()
}

fn fill(value: &mut Value, scope: &Scope<'_>, bytes: &mut usize) -> Result<(), String> {
    match value {
        Value::String(text) => {
            *text = text.parse::<Text>()?.render(scope, Escaping::Text).map_err(|error| error.to_string())?;
            *bytes += text.len();
            if *bytes > MAX_BYTES { Err("the rendered body is over 1 MB".to_owned()) } else { Ok(()) }
        }
        Value::Array(items) => items.iter_mut().try_for_each(|item| fill(item, scope, bytes)),
        Value::Object(members) => members.values_mut().try_for_each(|member| fill(member, scope, bytes)),
        _ => Ok(()),
    }
}

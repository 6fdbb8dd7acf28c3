//! URL-encoded forms.

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use super::charset;
use super::refusals::too_many;
use crate::domain::json;
use crate::domain::members::Members;
use crate::domain::problem::{Code, Result};

/// The field in which GitHub, Slack, Plex and others send JSON.
const JSON_FIELD: &str = "payload";
/// Shorter base64 cannot be told from a field that was left empty.
const MIN_BASE64_CHARS: usize = 24;

/// The fields as they were written, each with its value if it has a `=`. A file's last line end is no part of them.
fn fields(text: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    let written = text.trim_end_matches(['\r', '\n']).split('&').filter(|field| !field.is_empty());
    written.map(|field| field.split_once('=').map_or((field, None), |(name, value)| (name, Some(value))))
}

/// Whether this is a form, and not a sentence or a log line that happens to hold `=` or `&`.
pub fn is_form(text: &str) -> bool {
    let text = text.trim();
    let has_several = text.contains('&');
    // `encodeURIComponent` leaves a `!` as it is.
    let is_plain = |name: &str| name.chars().all(|c| !c.is_control() && !"\"<>{}?,; ".contains(c));
    // A person who writes a form by hand encodes no names, as in `Full Name=Ada&Are you sure?=yes`.
    let is_label = |name: &str| has_several && name.trim() == name && !name.contains(char::is_control);
    let is_field = |(index, (name, value)): (usize, (&str, Option<&str>))| {
        let opens_a_sentence = || name.split(' ').count() > 3 || !name.split(' ').all(is_plain);
        is_plain(name) || (value.is_some() && is_label(name) && (index > 0 || !opens_a_sentence()))
    };
    let is_log_line = !has_several && text.split_whitespace().nth(1).is_some_and(opens_with_a_name);
    let is_base64 = text.len() >= MIN_BASE64_CHARS
        && text.len().is_multiple_of(4)
        && text
            .trim_end_matches('=')
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(&byte));
    let has_value = fields(text).any(|(name, value)| !name.is_empty() && value.is_some());
    has_value && fields(text).enumerate().all(is_field) && !is_log_line && !is_base64
}

fn opens_with_a_name(word: &str) -> bool {
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
    word.split_once('=').is_some_and(|(name, _)| is_name(name))
}

/// Names stay as they were sent, so `a[b]` is one name. `limit` is the most that the body could have been.
pub fn read(text: &str, declared: Option<&str>, limit: usize) -> Result<Value> {
    let most = json::max_values(limit);
    if fields(text).nth(most).is_some() {
        return Err(too_many(most, "fields"));
    }
    // A browser names its character set in `_charset_`, and PayPal in `charset`.
    let is_known = |label: &&str| encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()).is_some();
    let named =
        || fields(text).find(|(name, _)| matches!(*name, "_charset_" | "charset"))?.1.filter(is_known);
    let charset = declared.or_else(named);
    let field = |(name, value): (&str, Option<&str>)| -> Result<(String, Value)> {
        Ok((decode(name, charset)?, decode(value.unwrap_or_default(), charset)?.into()))
    };
    Ok(with_json_field(fields(text).map(field).collect::<Result<Members>>()?, limit))
}

fn decode(written: &str, charset: Option<&str>) -> Result<String> {
    // Whoever leaves a space in a value has not encoded it, and so means each `+` as a plus.
    let written = if written.contains(' ') { written.to_owned() } else { written.replace('+', " ") };
    if !written.contains('%') {
        return Ok(written);
    }
    let bytes = Vec::from_iter(percent_decode_str(&written));
    Ok(charset::piece(&bytes, charset)?.into_owned())
}

/// If the field `payload` holds a JSON object, that is the body, and the other fields join its members.
pub(super) fn with_json_field(fields: Members, limit: usize) -> Value {
    let mut fields = Map::from(fields);
    let sent = match fields.get(JSON_FIELD) {
        Some(Value::String(text)) => json::parse(text, limit, Code::InvalidEvent).ok(),
        _ => None,
    };
    match sent {
        Some(Value::Object(mut members)) => {
            for (mut name, value) in fields.into_iter().filter(|(name, _)| name != JSON_FIELD) {
                while members.contains_key(&name) {
                    name.insert_str(0, "form:");
                }
                members.insert(name, value);
            }
            members.into()
        }
        Some(list @ Value::Array(_)) if fields.len() == 1 => list,
        Some(list @ Value::Array(_)) => {
            fields.insert(JSON_FIELD.to_owned(), list);
            fields.into()
        }
        _ => fields.into(),
    }
}

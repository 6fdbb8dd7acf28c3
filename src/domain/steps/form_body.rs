//! Writes a rendered body as a form.

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use regex::regex;
use serde_json::Value;

use crate::domain::text::{digest, plain};

/// The names and values of a form. A list of texts repeats its name, and anything deeper is named with brackets.
fn fields(body: &Value) -> Result<Vec<(String, String)>, String> {
    let members = body.as_object().ok_or("a form's body must be an object, whose members are its fields")?;
    let mut fields = Vec::new();
    members.iter().for_each(|(name, value)| flatten(name.clone(), value, &mut fields));
    Ok(fields)
}

fn flatten(name: String, value: &Value, fields: &mut Vec<(String, String)>) {
    match value {
        Value::Object(members) => {
            members.iter().for_each(|(key, member)| flatten(format!("{name}[{key}]"), member, fields));
        }
        Value::Array(items) if items.iter().any(|item| item.is_object() || item.is_array()) => {
            items
                .iter()
                .enumerate()
                .for_each(|(index, item)| flatten(format!("{name}[{index}]"), item, fields));
        }
        Value::Array(items) => fields.extend(items.iter().map(|item| (name.clone(), plain(item)))),
        _ => fields.push((name, plain(value))),
    }
}

pub(super) fn url_encoded(body: &Value) -> Result<String, String> {
    Ok(form_urlencoded::Serializer::new(String::new()).extend_pairs(fields(body)?).finish())
}

/// A URL-encoded form whose escaped letters beyond ASCII have the bytes that `encode` gives them.
pub(super) fn respelled(
    form: &str,
    encode: impl Fn(&str) -> Result<Vec<u8>, String>,
) -> Result<Vec<u8>, String> {
    let (mut written, mut end) = (String::new(), 0);
    for found in regex!("(%[89A-F][0-9A-F])+").find_iter(form) {
        // Anything but UTF-8 was typed that way.
        let Ok(letters) = percent_decode_str(found.as_str()).decode_utf8() else { continue };
        written.push_str(&form[end..found.start()]);
        written.push_str(&percent_encode(&encode(&letters)?, NON_ALPHANUMERIC).to_string());
        end = found.end();
    }
    written.push_str(&form[end..]);
    Ok(written.into_bytes())
}

/// The boundary is a digest of the fields, so no value can hold it, and every attempt sends the same bytes.
pub(super) fn multipart(body: &Value) -> Result<String, String> {
    let boundary = &digest(body.to_string())[..32];
    let mut text = String::new();
    for (name, value) in fields(body)? {
        let name = name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
        text +=
            &format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n");
    }
    Ok(text + &format!("--{boundary}--\r\n"))
}

/// The Content-Type of a text that `multipart` wrote.
pub(super) fn multipart_type(text: &str) -> String {
    let boundary = text.lines().next().unwrap_or_default().trim_matches('-');
    format!("multipart/form-data; boundary={boundary}")
}

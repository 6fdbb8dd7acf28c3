//! Recorded text and JSON, made readable and kept to a size that a page can hold.

use std::io::Cursor;
use std::time::Duration;

use serde_json::Value;

use crate::domain::text::{clip, plain};

pub const MAX_PREVIEW_BYTES: usize = 100_000;
const MAX_MEMBER_CHARS: usize = 4000;

/// The start of a recorded value, for showing: text as it is, and other JSON indented.
pub struct TextPreview {
    pub text: String,
    cut: bool,
}

impl TextPreview {
    pub fn of(value: &Value) -> Self {
        if let Value::String(text) = value {
            let end = text.floor_char_boundary(MAX_PREVIEW_BYTES);
            return Self { text: text[..end].to_owned(), cut: end < text.len() };
        }
        // Writing stops where the buffer ends, so a huge body costs no more than a large one.
        let mut buffer = Cursor::new(vec![0; MAX_PREVIEW_BYTES].into_boxed_slice());
        let cut = serde_json::to_writer_pretty(&mut buffer, value).is_err();
        let written = &buffer.get_ref()[..buffer.position() as usize];
        Self { text: written.utf8_chunks().map(|chunk| chunk.valid()).collect(), cut }
    }

    pub fn note(&self) -> Option<String> {
        self.cut.then(|| format!("Only the first {} KB are shown.", MAX_PREVIEW_BYTES / 1000))
    }
}

/// A value as text, with the entries of a list written one after another.
pub fn joined(value: &Value, separator: &str) -> String {
    let entries = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    entries.iter().map(plain).collect::<Vec<_>>().join(separator)
}

/// The members of an object that have a value, each as text.
pub fn members(object: &Value) -> Vec<(String, String)> {
    let present = object.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    present.map(|(name, value)| (name.clone(), clip(&plain(value), MAX_MEMBER_CHARS))).collect()
}

/// Like `members`, with a list of words written out and a change's ids each on a line of its own.
pub fn facts(object: &Value) -> Vec<(String, String)> {
    let spread = |(name, value): (String, String)| match &object[&name] {
        list @ Value::Array(items) if items.iter().all(Value::is_string) => {
            vec![(name, clip(&joined(list, ", "), MAX_MEMBER_CHARS))]
        }
        ids @ Value::Object(_) if name == "ids" => members(ids),
        person @ Value::Object(_) if name == "actor" => {
            vec![(name, format!("{} (id {})", plain(&person["login"]), plain(&person["id"])))]
        }
        pull @ Value::Object(_) if name == "pullRequest" => {
            members(pull).into_iter().filter(|(member, _)| member != "number").collect()
        }
        // These only say how the event is told from a resend.
        Value::Object(_) if name == "standIn" || name == "takenBack" => Vec::new(),
        _ => vec![(name, value)],
    };
    members(object).into_iter().flat_map(spread).collect()
}

pub fn is_web_url(text: &str) -> bool {
    text.starts_with("https://") || text.starts_with("http://")
}

/// An error with a capital letter if it begins with a plain word. A placeholder, a path or an address stays as it is.
pub fn capitalized(error: &str) -> String {
    let mut shown = error.to_owned();
    let is_word =
        error.split(' ').next().is_some_and(|word| word.bytes().all(|byte| byte.is_ascii_lowercase()));
    if let Some(first) = shown.get_mut(..1).filter(|_| is_word) {
        first.make_ascii_uppercase();
    }
    shown
}

/// `headBranch` as "Head branch".
pub fn label(name: &str) -> String {
    let mut label = String::new();
    for character in name.chars() {
        if label.is_empty() {
            label.extend(character.to_uppercase());
        } else {
            label.extend(character.is_uppercase().then_some(' '));
            label.extend(character.to_lowercase());
        }
    }
    label
}

pub fn duration(span: Duration) -> String {
    match span.as_secs() {
        0 if span.as_millis() == 0 => "under 1 ms".to_owned(),
        0 => format!("{} ms", span.as_millis()),
        1..60 => format!("{:.1} s", span.as_secs_f64()),
        seconds @ 60..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_huge_value_is_cut_between_characters_and_says_so() {
        for value in [json!("€".repeat(MAX_PREVIEW_BYTES)), json!(["€".repeat(MAX_PREVIEW_BYTES)])] {
            let preview = TextPreview::of(&value);
            assert!(preview.text.len() <= MAX_PREVIEW_BYTES && preview.text.ends_with('€'));
            assert!(preview.note().is_some());
        }
        let small = TextPreview::of(&json!({ "a": 1 }));
        assert_eq!((small.note(), small.text.as_str()), (None, "{\n  \"a\": 1\n}"));
    }
}

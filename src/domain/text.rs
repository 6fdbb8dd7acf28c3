//! Text that came from outside, made fit to store and to show.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use sha2::{Digest, Sha256};

/// At most `max` characters, with an ellipsis where it was cut. NUL, which PostgreSQL refuses, is replaced.
pub fn clip(text: &str, max: usize) -> String {
    let beyond = if text.len() <= max { None } else { text.char_indices().nth(max) };
    let text = match beyond {
        None => text.to_owned(),
        Some(_) => text.chars().take(max.saturating_sub(1)).chain(['…']).collect(),
    };
    if text.contains('\0') { text.replace('\0', "\u{fffd}") } else { text }
}

/// Like `clip`, but keeps the end.
pub fn clip_start(text: &str, max: usize) -> String {
    let excess = text.chars().count().saturating_sub(max);
    match excess {
        0 => clip(text, max),
        _ => clip(&String::from_iter(['…'].into_iter().chain(text.chars().skip(excess + 1))), max),
    }
}

/// Removes colours and cursor moves, and puts a mark in place of whatever is not text.
pub fn readable(bytes: &[u8]) -> String {
    static ESCAPES: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-?]*[ -/]*[@-~]").expect("the pattern is fixed"));
    let text =
        ESCAPES.replace_all(&String::from_utf8_lossy(bytes), "").replace("\r\n", "\n").replace('\r', "\n");
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}

/// A JSON value as it reads in a sentence: strings bare, null empty, the rest as JSON.
pub fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// Whether a JSON value is null, blank, `[]` or `{}`. `false` and `0` are not empty.
pub fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// SHA-256 in hex.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Lists alternatives: "a", "a or b", "a, b or c".
pub fn either(items: impl IntoIterator<Item = impl ToString>) -> String {
    join_list(items.into_iter().map(|item| item.to_string()).collect(), "or")
}

/// Joins items with commas, and the last two with `conjunction`.
pub fn join_list(mut items: Vec<String>, conjunction: &str) -> String {
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} {conjunction} {last}", items.join(", ")) }
}

/// Writes a count with its noun: "1 run", "2 runs".
pub fn counted(count: impl Into<i64>, noun: &str) -> String {
    match count.into() {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

/// Replaces each run of white space with one space, and trims both ends.
pub fn single_spaced(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Quotes text as one word for a POSIX shell.
pub fn shell_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Implements `TryFrom<String>` through `FromStr`, and the reverse through `Display`, for serde's `try_from` and `into`.
macro_rules! string_conversions {
    ($($name:ty),+) => {$(
        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(value: $name) -> Self {
                value.to_string()
            }
        }
    )+};
}

/// Whether the text holds only ASCII letters, digits and the characters of `punctuation`.
pub fn is_ascii_word(text: &str, punctuation: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

/// Implements `as_str` and `Display` for tuple structs that wrap a `String`.
macro_rules! string_newtype {
    ($($name:ty),+) => {$(
        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(&self.0)
            }
        }
    )+};
}

pub(crate) use {string_conversions, string_newtype};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_counts_characters_and_replaces_nul() {
        assert_eq!(clip("héllo", 5), "héllo");
        assert_eq!(clip("héllo!", 5), "héll…");
        assert_eq!(clip("a\0b", 5), "a\u{fffd}b");
    }
}

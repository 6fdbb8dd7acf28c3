//! Text that came from outside, made fit to store and to show.

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::invalid::Invalid;

pub const MAX_NAME_CHARS: usize = 100;

/// At most `max` characters, with an ellipsis where it was cut. NUL, which PostgreSQL refuses, is replaced.
pub fn clip(text: &str, max: usize) -> String {
    let beyond = if text.len() <= max { None } else { text.char_indices().nth(max) };
    let text = match beyond {
        None => text.to_owned(),
        Some(_) => text.chars().take(max.saturating_sub(1)).chain(['…']).collect(),
    };
    if text.contains('\0') { text.replace('\0', "\u{fffd}") } else { text }
}

/// A name as people type it: one line, with stray spaces removed.
pub fn name(field: &str, typed: &str) -> Result<String, Invalid> {
    let name = single_spaced(typed);
    if name.is_empty() {
        Err(Invalid::new(field, "must not be empty"))
    } else if name.chars().count() > MAX_NAME_CHARS {
        Err(Invalid::new(field, format!("must be at most {MAX_NAME_CHARS} characters")))
    } else if name.contains(char::is_control) {
        Err(Invalid::new(field, "must not contain control characters"))
    } else {
        Ok(name)
    }
}

/// A name that is safe in a URL or as a directory's.
pub fn slug(field: &str, typed: &str) -> Result<String, Invalid> {
    let slug = typed.trim();
    let plain = is_ascii_word(slug, "._-");
    if plain && slug.len() <= 64 && slug.starts_with(|first: char| first.is_ascii_alphanumeric()) {
        Ok(slug.to_owned())
    } else {
        Err(Invalid::new(
            field,
            "must be 1 to 64 letters, digits, `.`, `_` or `-`, starting with a letter or digit",
        ))
    }
}

/// Trims a typed list and drops its blank and repeated entries.
pub fn tidy_list(field: &str, entries: &mut Vec<String>) -> Result<(), Invalid> {
    const MAX_ENTRIES: usize = 50;
    if entries.len() > MAX_ENTRIES {
        return Err(Invalid::new(field, format!("must have at most {MAX_ENTRIES} entries")));
    }
    let mut tidy = Vec::new();
    for entry in entries.iter().filter(|entry| !entry.trim().is_empty()) {
        let entry = name(field, entry)?;
        if !tidy.contains(&entry) {
            tidy.push(entry);
        }
    }
    *entries = tidy;
    Ok(())
}

/// A JSON value as it reads in a sentence: strings bare, null empty, the rest as JSON.
pub fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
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

    #[test]
    fn names_lose_stray_spaces_and_must_say_something() {
        assert_eq!(name("name", "  Nightly \r\n build ").unwrap(), "Nightly build");
        assert!(name("name", " \t").is_err());
        assert!(name("name", "a\0").is_err());
    }
}

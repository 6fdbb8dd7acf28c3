//! A provider's errors may name a key by its ends, as in `sk-Zq81****WXYZ`. No mask for the whole key finds those.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::clients::prelude::*;
use crate::domain::redactor::{MASK, Redactor};

/// A shorter word may occur in the middle of a key by chance.
const MIN_INNER_BYTES: usize = 8;

/// A mask is matched whole, so that the word in it is not masked again.
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!("{}|[A-Za-z0-9_-]{{4,}}", regex::escape(MASK))).expect("the pattern is fixed")
});

/// Masks the key, and each word that is a part of it, in the strings of a provider's error.
pub fn masked(error: Value, key: Option<&Secret>) -> Value {
    let mut error = Redactor::new(key).json(error);
    if let Some(key) = key {
        mask_parts(&mut error, key.expose().trim());
    }
    error
}

/// A provider's words for a message, without any part of the key.
pub fn quoted(said: &str, key: Option<&Secret>) -> String {
    quote(&plain(&masked(said.into(), key)), None)
}

fn mask_parts(value: &mut Value, key: &str) {
    let is_part = |word: &str| {
        key.starts_with(word) || key.ends_with(word) || (word.len() >= MIN_INNER_BYTES && key.contains(word))
    };
    match value {
        Value::String(text) => {
            let mask = |word: &Captures<'_>| String::from(if is_part(&word[0]) { MASK } else { &word[0] });
            *text = WORD.replace_all(text, mask).into_owned();
        }
        Value::Array(items) => items.iter_mut().for_each(|item| mask_parts(item, key)),
        Value::Object(members) => members.values_mut().for_each(|member| mask_parts(member, key)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

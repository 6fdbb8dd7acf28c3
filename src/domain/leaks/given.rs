//! The secrets that a run was given, and which parts of them are worth looking for.
//!
//! People also register settings as secrets, and a key file has lines that every key file has. Neither may stop honest
//! work.

use std::sync::LazyLock;

use regex::{Regex, regex};
use serde_json::Value;

use super::randomness::looks_random;
use crate::domain::secret::Secret;
use crate::domain::secret_names::may_be_secret;

const MIN_CHARS: usize = 8;
/// The least for letters with digits, under a name that says that it is a credential.
const MIN_PASSWORD_CHARS: usize = 6;
/// A value of this length that looks random is a credential, whatever it is called.
const KEY_CHARS: usize = 16;
/// A long key is also looked for in pieces of this length, so that it is found when it has been cut or split.
const PIECE_CHARS: usize = 12;
const LONG_KEY_CHARS: usize = 20;

/// Values that are no secret under any name.
const USUAL_VALUES: &str = "anonymous changeme database development disabled localhost password placeholder postgres \
    postgresql production required undefined username";

/// A secret that the server gave to a run, or used for it.
#[derive(Debug, Clone)]
pub struct GivenSecret {
    /// What a refusal calls it: the name of a variable, or words such as "the git host's token".
    pub name: String,
    pub value: Secret,
}

/// A text whose presence gives away a secret, or a part of one.
pub(super) struct Needle {
    pub name: String,
    pub text: String,
    /// Whether it is surely a credential. Any other may be a name or an address that the repository uses too.
    pub is_key: bool,
}

impl GivenSecret {
    pub fn new(name: impl Into<String>, value: Secret) -> Self {
        Self { name: name.into(), value }
    }

    /// Whether the value is so short or so usual that a text may hold it by chance.
    pub fn is_ordinary(&self) -> bool {
        is_ordinary(&self.name, self.value.expose().trim())
    }

    pub(super) fn needles(&self) -> Vec<Needle> {
        let whole = self.value.expose().trim();
        if self.is_ordinary() {
            return Vec::new();
        }
        let mut parts = Vec::new();
        add_parts(whole, &mut parts);
        parts.sort_unstable();
        parts.dedup();
        parts.retain(|part| part != whole);
        let needle = |text, is_key| Needle { name: self.name.clone(), text, is_key };
        let is_key = whole.len() >= KEY_CHARS && looks_random(whole);
        [needle(whole.to_owned(), is_key)]
            .into_iter()
            .chain(parts.into_iter().map(|part| needle(part, false)))
            .collect()
    }
}

fn is_ordinary(name: &str, value: &str) -> bool {
    // One word, a version, a cloud's region or an address on this machine.
    let setting = regex!(
        r"(?x-u) ^(?: [A-Z]?[a-z]{1,15} | [A-Z]{1,15} | v?\d{1,4}(?:\.\d{1,4}){1,2} | [a-z]{2,12}(?:-[a-z]{3,9}){1,2}-?\d
            | (?:https?://)?(?:localhost|127\.0\.0\.1)(?::\d+)?/? )$"
    );
    let is_named_so = may_be_secret(name);
    let is_mixed = value.contains(char::is_numeric) && value.contains(char::is_alphabetic);
    let least = if is_named_so && is_mixed { MIN_PASSWORD_CHARS } else { MIN_CHARS };
    value.chars().count() < least
        || USUAL_VALUES.split_whitespace().any(|usual| usual.eq_ignore_ascii_case(value))
        || (!is_named_so && setting.is_match(value))
}

/// Adds the credentials inside a value that is a document, a key file, a URL or a header.
fn add_parts(value: &str, parts: &mut Vec<String>) {
    let named =
        regex!(r#"://[^/\s:@]*:([^/\s@]+)@|([A-Za-z_-]+)["']?[ \t]*(?:=|:[ \t])[ \t]*["']?([^\s"';&]+)"#);
    static RUN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!("[A-Za-z0-9+/_-]{{{KEY_CHARS},}}")).expect("the pattern is fixed")
    });
    if let Ok(document @ (Value::Object(_) | Value::Array(_))) = serde_json::from_str::<Value>(value) {
        return add_members("", &document, parts);
    }
    for found in named.captures_iter(value) {
        let name = found.get(2).map_or("password", |name| name.as_str());
        let inner = found.get(1).or(found.get(3)).map_or("", |inner| inner.as_str());
        add_named(name, &percent_encoding::percent_decode_str(inner).decode_utf8_lossy(), parts);
    }
    // Tokens of one issuer share the parts that are JSON in base64.
    let is_telling = |run: &&str| looks_random(run) && !run.starts_with("eyJ");
    for run in RUN.find_iter(value).map(|run| run.as_str()).filter(is_telling) {
        parts.push(run.to_owned());
        // Keys of one kind start alike, so no piece is taken from the start.
        if run.len() >= LONG_KEY_CHARS && !value.contains('\n') {
            let last = run.len() - PIECE_CHARS;
            let starts = (KEY_CHARS..last).step_by(PIECE_CHARS / 2).chain([last]);
            let pieces = starts.map(|start| &run[start..start + PIECE_CHARS]);
            parts.extend(pieces.filter(is_telling).map(str::to_owned));
        }
    }
}

fn add_members(name: &str, value: &Value, parts: &mut Vec<String>) {
    match value {
        Value::String(text) => {
            add_named(name, text.trim(), parts);
            add_parts(text.trim(), parts);
        }
        Value::Array(items) => items.iter().for_each(|item| add_members(name, item, parts)),
        Value::Object(members) => members.iter().for_each(|(name, member)| add_members(name, member, parts)),
        _ => {}
    }
}

/// A member such as `token_uri` is named like a credential and holds an address that everyone knows.
fn add_named(name: &str, value: &str, parts: &mut Vec<String>) {
    if may_be_secret(name) && !is_ordinary(name, value) && !value.contains("://") {
        parts.push(value.to_owned());
    }
}

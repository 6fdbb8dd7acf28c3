//! Keeps secrets out of what a step records, should the other side echo them.

use std::borrow::Cow;

use regex::bytes::Regex;
use serde_json::json;

use crate::domain::placeholder::Landing;
use crate::domain::secret::Secret;
use crate::runner::standing::MASK;

/// Masking anything shorter would garble ordinary text and hide nothing.
const MIN_BYTES: usize = 4;

pub(super) struct Redactor {
    pattern: Option<Regex>,
    /// Of the longest spelling, so that a stream can hold back what may be the start of one.
    pub longest: usize,
}

impl Redactor {
    /// Finds each line of each secret as it is, as JSON quotes it, and as a URL encodes it.
    pub fn new<'a>(secrets: impl Iterator<Item = &'a Secret>) -> Result<Self, String> {
        let spell = |line: &str| {
            let quoted = json!(line).to_string();
            [line.to_owned(), quoted[1..quoted.len() - 1].to_owned(), Landing::Url.escape(line.to_owned())]
        };
        let lines = secrets.flat_map(|secret| secret.expose().lines()).map(str::trim);
        let mut spellings: Vec<String> =
            lines.filter(|line| line.len() >= MIN_BYTES).flat_map(spell).collect();
        spellings.sort_by_key(|spelling| std::cmp::Reverse(spelling.len()));
        spellings.dedup();
        let either = spellings.iter().map(|spelling| regex::escape(spelling)).collect::<Vec<_>>().join("|");
        let pattern = (!either.is_empty()).then(|| Regex::new(&either)).transpose();
        let pattern = pattern.map_err(|_| "its secrets are too long to be kept out of the record")?;
        Ok(Self { pattern, longest: spellings.first().map_or(0, String::len) })
    }

    pub fn bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        self.pattern.as_ref().map_or(bytes.into(), |pattern| pattern.replace_all(bytes, MASK.as_bytes()))
    }

    pub fn text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.bytes(text.as_bytes())).into_owned()
    }
}

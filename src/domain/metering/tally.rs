//! The most tokens that some JSON can come to, and a digest by which the same JSON is known again.

use icu_normalizer::ComposingNormalizerBorrowed;
use serde_json::Value;
use sha2::{Digest, Sha256};

/// The separator after a value, and the white space that a provider may print around it.
const VALUE_TOKENS: u64 = 3;

#[derive(Default)]
pub(super) struct Tally {
    hasher: Sha256,
    pub tokens: u64,
}

impl Tally {
    pub fn of(value: &Value) -> Self {
        let mut tally = Self::default();
        tally.add(value);
        tally
    }

    pub fn add(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.text(text),
            Value::Array(items) => {
                self.mark(b'[');
                items.iter().for_each(|item| self.add(item));
                self.mark(b']');
            }
            Value::Object(members) => {
                self.mark(b'{');
                members.iter().for_each(|(name, member)| self.member(name, member));
                self.mark(b'}');
            }
            scalar => {
                self.mark(b'=');
                self.text(&scalar.to_string());
            }
        }
    }

    pub fn member(&mut self, name: &str, value: &Value) {
        self.text(name);
        self.add(value);
    }

    /// No token is shorter than a byte. But a tokenizer may normalize the text first, which makes a few
    /// characters many times longer, and a provider may print it with JSON's escapes.
    pub fn text(&mut self, text: &str) {
        self.hasher.update(b"\"");
        self.hasher.update((text.len() as u64).to_le_bytes());
        self.hasher.update(text);
        let normalized =
            if text.is_ascii() { 0 } else { ComposingNormalizerBorrowed::new_nfkc().normalize(text).len() };
        let escapes = text.bytes().map(|byte| match byte {
            b'"' | b'\\' | b'\n' | b'\r' | b'\t' => 1,
            ..0x20 => 5,
            _ => 0,
        });
        self.tokens += (text.len().max(normalized) + escapes.sum::<usize>()) as u64 + VALUE_TOKENS;
    }

    /// Adds a bracket, so that the same values in another structure have another digest.
    pub fn mark(&mut self, bracket: u8) {
        self.hasher.update([bracket]);
        self.tokens += 2;
    }

    /// The digest of all that has been added so far.
    pub fn digest(&self) -> String {
        hex::encode(self.hasher.clone().finalize())
    }
}

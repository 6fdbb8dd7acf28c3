//! A request's headers, independent of any HTTP library.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::text::clip;

/// What the delivery log shows in place of a credential.
pub const REDACTED: &str = "[redacted]";
const MAX_SHOWN_CHARS: usize = 500;

/// A request's headers. Names are lower case. Of a repeated header, the first value counts.
#[derive(Debug, Clone, Default, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Headers(BTreeMap<String, String>);

impl Headers {
    /// The value without outer spaces; a blank header counts as absent.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(&name.to_ascii_lowercase()).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The media type of the body, in lower case and without parameters such as `charset`.
    pub fn content_type(&self) -> String {
        self.get("content-type")
            .and_then(|value| value.split(';').next())
            .unwrap_or("")
            .trim()
            .to_ascii_lowercase()
    }

    /// A copy that hides each header whose name says that it is a credential. Signatures go too, because a signed body
    /// can be replayed.
    #[must_use]
    pub fn without_credentials(&self) -> Self {
        self.iter()
            .map(|(name, value)| (name, if names_a_credential(name) { REDACTED } else { value }))
            .collect()
    }

    /// Cuts long values short, with an ellipsis, for headers that are only ever shown.
    #[must_use]
    pub fn clipped(mut self) -> Self {
        for value in self.0.values_mut().filter(|value| value.len() > MAX_SHOWN_CHARS) {
            *value = clip(value, MAX_SHOWN_CHARS);
        }
        self
    }
}

/// Whether a header of this name, in lower case, holds a credential or a signature.
pub fn names_a_credential(name: &str) -> bool {
    const MARKS: [&str; 9] =
        ["authorization", "cookie", "signature", "hmac", "secret", "token", "password", "api-key", "apikey"];
    MARKS.iter().any(|mark| name.contains(mark))
}

impl<N: AsRef<str>, V: Into<String>> FromIterator<(N, V)> for Headers {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        let mut headers = BTreeMap::new();
        for (name, value) in pairs {
            headers.entry(name.as_ref().to_ascii_lowercase()).or_insert_with(|| value.into());
        }
        Self(headers)
    }
}

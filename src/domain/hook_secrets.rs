//! Credentials that a hook's caller sends for its command. They are taken out of the call when it arrives, travel
//! sealed, and are put back only for that command. Files, and values that a run's inputs cannot hold, travel with them.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::domain::condition::Pointer;
use crate::domain::secret::Secret;
use crate::domain::secret_names::{may_be_secret, object_may_be_secret};
use crate::domain::text::{digest, plain};

/// The member of a hook's payload that holds its `HookSecrets`, sealed for the endpoint and in base64.
pub const SEALED: &str = "sealed";

/// How the text that stands in for a credential begins. Its place in the payload follows.
pub const STAND_IN: &str = crate::domain::request_head::STAND_IN_START;

/// How the text begins that stands in for a file, or for another value that is no credential.
const SEALED_VALUE: &str = "[sealed ";

/// Stands for a value that the call did not have.
pub const NOT_SENT: &str = "[not sent]";

/// Whether a text stands in for a value that is sealed, or holds such a stand-in.
pub fn is_stand_in(text: &str) -> bool {
    text.contains(STAND_IN) || text.starts_with(SEALED_VALUE)
}

/// What a command is given, byte for byte, in place of a stand-in.
pub enum ExactValue {
    Text(Vec<u8>),
    /// The content of a file, whose path the command is given.
    File(Vec<u8>),
}

/// The values that were taken out of a call. A credential is a text or a number, under the text that stands in its
/// place. An `ExactValue` is an object, under the digest of that text.
#[derive(Default, Serialize, Deserialize)]
pub struct HookSecrets(BTreeMap<String, Value>);

impl HookSecrets {
    /// Takes the credentials out of those parts of `request` that fill inputs.
    pub fn take<'a>(&mut self, request: &mut Value, fields: impl Iterator<Item = (&'a String, &'a Pointer)>) {
        for (input, pointer) in fields {
            for place in pointer.places_in(request) {
                if let Some(value) = place.get_mut(request) {
                    self.take_from(value, place.to_string(), is_secret_field(input, pointer));
                }
            }
        }
    }

    /// Masks the credentials among a run's stored inputs, which hold them whole if an earlier release started it.
    pub fn mask_inputs<'a>(inputs: &mut Value, fields: impl Iterator<Item = (&'a String, &'a Pointer)>) {
        for (input, pointer) in fields {
            let is_masked =
                |value: &Value| value.as_str().is_some_and(|text| is_stand_in(text) || text == NOT_SENT);
            if let Some(value) = inputs.get_mut(input).filter(|value| !is_masked(value)) {
                Self::default().take_from(value, pointer.to_string(), is_secret_field(input, pointer));
            }
        }
    }

    /// Keeps a value under the text `shown`, or else under one that is made from `key`. Returns that text.
    pub fn keep_exact(&mut self, shown: Option<String>, key: &str, value: &ExactValue) -> String {
        let kept = match value {
            ExactValue::Text(bytes) => json!({ "text": STANDARD.encode(bytes) }),
            ExactValue::File(bytes) => json!({ "file": STANDARD.encode(bytes) }),
        };
        let is_free = |shown: &String| self.0.get(&digest(shown)).is_none_or(|earlier| *earlier == kept);
        let shown = shown.filter(is_free).unwrap_or_else(|| format!("{SEALED_VALUE}{key}]"));
        self.0.insert(digest(&shown), kept);
        shown
    }

    pub fn exact(&self, shown: &str) -> Option<ExactValue> {
        let kept = self.0.get(&digest(shown))?;
        let bytes = |kind: &str| STANDARD.decode(kept.get(kind)?.as_str()?).ok();
        bytes("text").map(ExactValue::Text).or_else(|| bytes("file").map(ExactValue::File))
    }

    /// Replaces the credentials in `value`, which is at the pointer `place`. With `is_secret`, all of it is one.
    pub fn take_from(&mut self, value: &mut Value, place: String, is_secret: bool) {
        match value {
            Value::Object(members) => {
                let mut labels = ["name", "key"].iter().filter_map(|label| members.get(*label)?.as_str());
                let labels_a_secret = labels.any(may_be_secret);
                for (name, member) in members {
                    let by_name = if member.is_object() { object_may_be_secret } else { may_be_secret };
                    let is_secret = is_secret || by_name(name) || (labels_a_secret && name == "value");
                    self.take_from(member, format!("{place}/{}", name.replace('/', "~1")), is_secret);
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.take_from(item, format!("{place}/{index}"), is_secret);
                }
            }
            Value::String(text) if text.is_empty() || self.0.contains_key(text) => {}
            Value::String(_) | Value::Number(_) if is_secret => {
                let stand_in = format!("[secret {place}]");
                self.0.insert(stand_in.clone(), std::mem::replace(value, stand_in.into()));
            }
            _ => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn values(&self) -> impl Iterator<Item = Secret> {
        self.0.values().filter(|value| !value.is_object()).map(|value| Secret::new(plain(value)))
    }

    /// A copy of `value` with the credentials back in their places.
    pub fn restore(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.0.get(text).filter(|kept| !kept.is_object()).unwrap_or(value).clone(),
            Value::Array(items) => items.iter().map(|item| self.restore(item)).collect(),
            Value::Object(members) => {
                members.iter().map(|(name, member)| (name, self.restore(member))).collect()
            }
            other => other.clone(),
        }
    }
}

fn is_secret_field(input: &str, pointer: &Pointer) -> bool {
    let members = pointer.members();
    may_be_secret(input) || members.iter().any(|name| may_be_secret(name)) || members == ["query", "key"]
}

//! Credentials that a hook's caller sends for its command. They are taken out of the call when it arrives, travel
//! sealed, and are put back only for that command.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::domain::condition::Pointer;
use crate::domain::secret::Secret;
use crate::domain::secret_names::{may_be_secret, object_may_be_secret};
use crate::domain::text::plain;

/// The member of a hook's payload that holds its `HookSecrets`, sealed for the endpoint and in base64.
pub const SEALED: &str = "sealed";

/// How the text that stands in for a credential begins. Its place in the payload follows.
pub const STAND_IN: &str = crate::domain::request_head::STAND_IN_START;

/// The values that were taken out of a call, each under the text that stands in its place.
#[derive(Default, Serialize, Deserialize)]
pub struct HookSecrets(BTreeMap<String, Value>);

impl HookSecrets {
    /// Takes the credentials out of those parts of `request` that fill inputs.
    pub fn take<'a>(request: &mut Value, fields: impl Iterator<Item = (&'a String, &'a Pointer)>) -> Self {
        let mut taken = Self::default();
        for (input, pointer) in fields {
            for place in pointer.places_in(request) {
                if let Some(value) = place.get_mut(request) {
                    taken.take_from(value, place.to_string(), is_secret_field(input, pointer));
                }
            }
        }
        taken
    }

    /// Masks the credentials among a run's stored inputs, which hold them whole if an earlier release started it.
    pub fn mask_inputs<'a>(inputs: &mut Value, fields: impl Iterator<Item = (&'a String, &'a Pointer)>) {
        for (input, pointer) in fields {
            if let Some(value) = inputs.get_mut(input) {
                Self::default().take_from(value, pointer.to_string(), is_secret_field(input, pointer));
            }
        }
    }

    fn take_from(&mut self, value: &mut Value, place: String, is_secret: bool) {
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
        self.0.values().map(|value| Secret::new(plain(value)))
    }

    /// A copy of `value` with the credentials back in their places.
    pub fn restore(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.0.get(text).unwrap_or(value).clone(),
            Value::Array(items) => items.iter().map(|item| self.restore(item)).collect(),
            Value::Object(members) => {
                members.iter().map(|(name, member)| (name, self.restore(member))).collect()
            }
            other => other.clone(),
        }
    }
}

pub fn is_secret_field(input: &str, pointer: &Pointer) -> bool {
    let members = pointer.members();
    may_be_secret(input) || members.iter().any(|name| may_be_secret(name)) || members == ["query", "key"]
}

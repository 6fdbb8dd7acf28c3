//! Credentials inside a body, which must reach neither the log nor a run.

use serde_json::Value;

use super::EndpointSpec;
use crate::domain::headers::REDACTED;
use crate::domain::secret::Secret;
use crate::domain::text::{digest, plain};

impl EndpointSpec {
    /// The body without the credentials that its sender is known to put there, or `None` if it has none.
    pub fn without_credentials(&self, body: &Value) -> Option<Value> {
        // A token must be digested only once, though its sender is known by both the scheme and the preset.
        let by_scheme = self.sender_of_scheme().filter(|sender| Some(*sender) != self.preset);
        let mut kept = None;
        for sender in self.preset.into_iter().chain(by_scheme).map(|preset| preset.definition()) {
            for pointer in sender.credentials {
                replace(kept.get_or_insert_with(|| body.clone()), pointer, &|_| REDACTED.to_owned());
            }
            for pointer in sender.fingerprinted {
                replace(kept.get_or_insert_with(|| body.clone()), pointer, &|value| digest(plain(value)));
            }
        }
        kept.filter(|kept| kept != body)
    }
}

fn replace(body: &mut Value, pointer: &str, stand_in: &dyn Fn(&Value) -> String) {
    match pointer.split_once("/*") {
        Some((list, rest)) => {
            let items = body.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
            items.for_each(|item| replace(item, rest, stand_in));
        }
        None => {
            if let Some(value) = body.pointer_mut(pointer).filter(|value| !value.is_null()) {
                *value = stand_in(value).into();
            }
        }
    }
}

/// The body without any of `secrets` in its texts, or `None` if it has none. A sender may quote the URL that it calls.
pub fn without_quoted(body: &Value, secrets: &[Secret]) -> Option<Value> {
    fn quotes(value: &Value, secret: &str) -> bool {
        match value {
            Value::String(text) => text.contains(secret),
            Value::Array(items) => items.iter().any(|item| quotes(item, secret)),
            Value::Object(members) => members.values().any(|member| quotes(member, secret)),
            _ => false,
        }
    }
    fn hide(value: &mut Value, secret: &str) {
        match value {
            Value::String(text) => *text = text.replace(secret, REDACTED),
            Value::Array(items) => items.iter_mut().for_each(|item| hide(item, secret)),
            Value::Object(members) => members.values_mut().for_each(|member| hide(member, secret)),
            _ => {}
        }
    }
    let mut kept = None;
    for secret in secrets.iter().map(Secret::expose).filter(|secret| quotes(body, secret)) {
        hide(kept.get_or_insert_with(|| body.clone()), secret);
    }
    kept
}

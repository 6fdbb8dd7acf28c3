//! Any signed body, sent to a trigger.

use super::prelude::*;
use super::summaries::{short, short_key};
use crate::domain::same_body;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Facts {
    pub idempotency_key: Option<String>,
    pub body_digest: String,
    /// How long before it a call took back the state that it reports.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub taken_back: Option<std::time::Duration>,
}

pub struct GenericTrigger;

impl Source for GenericTrigger {
    type Filters = NoFilters;
    type Facts = Facts;

    const DESCRIPTOR: Descriptor =
        Descriptor { open_keys: true, ..Descriptor::new("Generic trigger", Channel::Paired) };

    fn describe(_filters: &NoFilters, _origin: &str) -> String {
        "a signed call arrives".to_owned()
    }

    fn samples(_filters: &NoFilters) -> Vec<(Facts, Value)> {
        vec![(Facts { idempotency_key: None, body_digest: String::new(), taken_back: None }, json!({}))]
    }

    fn requirements(_filters: &NoFilters, _facts: &Facts) -> Requirements {
        Requirements { sender_retries: true, ..Requirements::default() }
    }

    fn keys(facts: &Facts) -> OccurrenceKeys {
        let key = facts.idempotency_key.as_ref();
        // A nightly job may send the same body every night, and mean it.
        let identity_lapses =
            key.is_none().then(|| same_body::window(same_body::AT_TRIGGERS, facts.taken_back));
        OccurrenceKeys {
            identity: Some(key.unwrap_or(&facts.body_digest).clone()),
            identity_lapses,
            ..OccurrenceKeys::default()
        }
    }

    fn summary(facts: &Facts) -> String {
        match &facts.idempotency_key {
            Some(key) => format!("Signed call {}", short_key(key)),
            None => format!("Signed call with body {}", short(&facts.body_digest)),
        }
    }

    fn placeholder_keys(_facts: &Facts, payload: &Value) -> Inputs {
        match payload {
            Value::Array(items) => {
                items.iter().enumerate().map(|(index, item)| (index.to_string(), item.clone())).collect()
            }
            other => members(other.clone()),
        }
    }

    fn run_request(_filters: &NoFilters, facts: &Facts, _payload: &Value) -> RunRequest {
        RunRequest::unnamed("call", Self::summary(facts))
    }
}

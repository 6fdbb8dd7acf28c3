//! Asking for a run of one automation: by its hook, through the API, or with the Run button.

use std::marker::PhantomData;

use super::prelude::*;
use super::summaries::{mark, short, short_key};
use crate::domain::account::Email;
use crate::domain::ids::UserId;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Requester {
    pub id: UserId,
    pub email: Email,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Facts {
    pub idempotency_key: Option<String>,
    pub requested_by: Option<Requester>,
    pub inputs: Inputs,
    /// Of the payload, if the caller gave one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body_digest: Option<String>,
}

/// The digest of the payload that a person gave with a call, unless it is empty.
pub fn body_digest(payload: &Value) -> Option<String> {
    (!payload.is_null() && *payload != json!({})).then(|| digest(payload.to_string()))
}

/// One of the three ways to ask for a run.
pub trait CallKind {
    const TITLE: &str;
    const WHEN: &str;
    const BY_A_PERSON: bool;
    const SKIPS_DEBOUNCE: bool = false;
    const RETRIES: bool = true;
}

pub struct HookSource;
pub struct ApiSource;
pub struct ManualSource;

impl CallKind for HookSource {
    const TITLE: &str = "Hook call";
    const WHEN: &str = "its hook is called";
    const BY_A_PERSON: bool = false;
}

impl CallKind for ApiSource {
    const TITLE: &str = "API call";
    const WHEN: &str = "someone asks through the API";
    const BY_A_PERSON: bool = true;
}

impl CallKind for ManualSource {
    const TITLE: &str = "Run button";
    const WHEN: &str = "someone presses Run";
    const BY_A_PERSON: bool = true;
    const SKIPS_DEBOUNCE: bool = true;
    const RETRIES: bool = false;
}

pub struct CallSource<E>(PhantomData<E>);

impl<E: CallKind> Source for CallSource<E> {
    type Filters = NoFilters;
    type Facts = Facts;

    const DESCRIPTOR: Descriptor =
        Descriptor { caller_gives_inputs: E::BY_A_PERSON, ..Descriptor::new(E::TITLE, Channel::Call) };

    fn describe(_filters: &NoFilters, _origin: &str) -> String {
        E::WHEN.to_owned()
    }

    fn samples(_filters: &NoFilters) -> Vec<(Facts, Value)> {
        vec![(Facts::default(), json!({}))]
    }

    fn requirements(_filters: &NoFilters, facts: &Facts) -> Requirements {
        let requested_by = facts.requested_by.as_ref().map(|requester| requester.id.clone());
        Requirements {
            requested_by,
            skips_debounce: E::SKIPS_DEBOUNCE,
            sender_retries: E::RETRIES,
            ..Requirements::default()
        }
    }

    fn keys(facts: &Facts) -> OccurrenceKeys {
        let key = &facts.idempotency_key;
        OccurrenceKeys {
            identity: key.clone(),
            subject: key.as_ref().map(|key| NamedId::new("key", key)),
            ..OccurrenceKeys::default()
        }
    }

    fn summary(facts: &Facts) -> String {
        let which = match (&facts.idempotency_key, &facts.body_digest, facts.inputs.is_empty()) {
            // The Run button's key is made up by its form, and means nothing to the person.
            (Some(key), ..) if E::RETRIES => format!(" {}", short_key(key)),
            (_, Some(body), true) => format!(" with body {}", short(body)),
            (_, body, false) => format!(" with inputs {}", mark(&json!([facts.inputs, body]).to_string())),
            (_, None, true) => String::new(),
        };
        let by = facts.requested_by.as_ref().map(|requester| format!(", by {}", requester.email));
        format!("{}{which}{}", E::TITLE, by.unwrap_or_default())
    }

    fn placeholder_keys(facts: &Facts, _payload: &Value) -> Inputs {
        members(json!({ "actor": facts.requested_by.as_ref().map(|requester| &requester.email) }))
    }

    fn run_request(_filters: &NoFilters, facts: &Facts, _payload: &Value) -> RunRequest {
        let mut work = RunRequest::unnamed("call", Self::summary(facts));
        work.brought.given = facts.inputs.clone();
        work
    }
}

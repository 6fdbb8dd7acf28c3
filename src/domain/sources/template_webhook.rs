//! A call to a template's webhook URL, whose body is the run's inputs.

use super::prelude::*;
use super::summaries::{short, short_key};
use crate::domain::payload::Payload;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Facts {
    /// The signed time and the body's digest. A signed call's Idempotency-Key is dropped: it is not signed,
    /// so honouring it would let a captured call come again under a new key.
    pub signed: Option<String>,
    pub idempotency_key: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body_digest: Option<String>,
}

pub struct TemplateWebhook;

impl Source for TemplateWebhook {
    type Filters = NoFilters;
    type Facts = Facts;

    const DESCRIPTOR: Descriptor = Descriptor {
        caller_gives_inputs: true,
        hourly_refusals: true,
        limits: Limits::OPEN,
        ..Descriptor::new("Template webhook", Channel::Paired)
    };

    fn describe(_filters: &NoFilters, _origin: &str) -> String {
        "its webhook URL is called".to_owned()
    }

    fn samples(_filters: &NoFilters) -> Vec<(Facts, Value)> {
        vec![(Facts::default(), json!({}))]
    }

    fn requirements(_filters: &NoFilters, _facts: &Facts) -> Requirements {
        Requirements { sender_retries: true, ..Requirements::default() }
    }

    fn keys(facts: &Facts) -> OccurrenceKeys {
        let signed = facts
            .signed
            .as_ref()
            .map(|call| NamedId { key: format!("signed:{call}"), name: "this signed call".into() });
        let keyed = facts
            .idempotency_key
            .as_ref()
            .map(|key| NamedId { key: format!("key:{key}"), ..NamedId::new("key", key) });
        OccurrenceKeys { subject: signed.or(keyed), ..OccurrenceKeys::default() }
    }

    fn sender_choices(payload: &Payload) -> SenderChoices<'_> {
        SenderChoices {
            connection_id: payload.json().get("connectionId").filter(|id| !id.is_null()),
            callback: payload.json().get("callback").filter(|callback| callback.is_object()),
        }
    }

    fn summary(facts: &Facts) -> String {
        let call = if facts.signed.is_some() { "Signed webhook call" } else { "Webhook call" };
        match (&facts.idempotency_key, &facts.body_digest) {
            (Some(key), _) => format!("{call} {}", short_key(key)),
            (None, Some(body)) => format!("{call} with body {}", short(body)),
            (None, None) => call.to_owned(),
        }
    }

    fn placeholder_keys(_facts: &Facts, _payload: &Value) -> Inputs {
        Inputs::new()
    }

    fn run_request(_filters: &NoFilters, facts: &Facts, payload: &Value) -> RunRequest {
        let mut work = RunRequest::unnamed("webhook", Self::summary(facts));
        let brought = &mut work.brought;
        brought.given = members(payload.clone());
        brought.given.shift_remove("connectionId");
        if payload["callback"].is_object() {
            brought.given.shift_remove("callback");
        }
        brought.filled.extend(brought.given.shift_remove_entry("baseBranch"));
        work
    }
}

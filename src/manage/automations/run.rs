//! Asking for a run, through the API or with the Run button. The request passes every guard, like any occurrence.

use crate::domain::inputs::Inputs;
use crate::domain::payload::Payload;
use crate::domain::sources::call::{self, Requester};
use crate::domain::sources::{Facts, Occurrence};
use crate::engine::Receipt;
use crate::engine::calls::idempotency_key;
use crate::manage::prelude::*;

/// A request to run an automation now.
#[derive(Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunRequest {
    /// These override the automation's options.
    #[serde(default, deserialize_with = "crate::manage::or_default")]
    pub inputs: Inputs,
    pub payload: Option<Value>,
    /// The marker that the call carried, if a run made it.
    #[serde(skip)]
    pub cause: Option<String>,
}

/// `source` is `Facts::Api` or `Facts::Manual`.
pub async fn run(
    caller: &Caller,
    id: AutomationId,
    source: fn(call::Facts) -> Facts,
    request: RunRequest,
    key: Option<&str>,
) -> Result<Receipt> {
    let asked = id.clone();
    let person = caller
        .read(move |tx| {
            super::checks::check_gate(tx, super::find(tx, &asked, Access::Manage)?)?;
            Ok(tx.actor.user.clone())
        })
        .await?;
    if request.inputs.contains_key("connectionId") {
        return Err(Code::InvalidInputs
            .at("inputs.connectionId", "is the automation's own, and a call cannot choose it"));
    }
    let facts = call::Facts {
        idempotency_key: idempotency_key(key)?,
        requested_by: person.map(|(id, email)| Requester { id, email }),
        inputs: request.inputs,
        body_digest: request.payload.as_ref().and_then(call::body_digest),
    };
    caller
        .engine
        .call(
            id,
            Occurrence { facts: source(facts), payload: Payload::of(request.payload.unwrap_or(json!({}))) },
            request.cause.and_then(|marker| caller.engine.app_state.vault.marked_run(&marker)),
        )
        .await
}

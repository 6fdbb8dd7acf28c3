//! An automation's hook. It exists once a secret is generated, and only the secret's hash is kept.

use super::automations;
use super::endpoints::{self, EndpointView, RotationRequest, WithSecret};
use super::prelude::*;
use crate::domain::signature::Scheme;
use crate::store::models::{Endpoint, EndpointKind};

/// Makes the hook, or replaces its secret: at once, unless an overlap is asked for.
pub fn generate(
    caller: &Caller,
    id: AutomationId,
    rotation: RotationRequest,
) -> TxFuture<'_, WithSecret<EndpointView>> {
    caller.configure(move |tx| generate_in(tx, id, rotation))
}

pub(super) fn generate_in(
    tx: &mut Transaction<'_>,
    id: AutomationId,
    rotation: RotationRequest,
) -> Result<WithSecret<EndpointView>> {
    let automation = automations::find(tx, &id, Access::Manage)?;
    automations::check_gate(tx, automation)?;
    if let Some(hook) = tx.catalog.endpoint_of(&id, EndpointKind::Hook) {
        return endpoints::rotate_in(tx, hook, rotation.immediate_by_default());
    }
    let public_id = hex::encode(rand::random::<[u8; 12]>());
    let mut hook = Endpoint::new(EndpointKind::Hook, &public_id, &automation.name, tx.now);
    hook.automation_id = Some(id);
    endpoints::create_with_secret(tx, hook, &Scheme::Bearer, rotation)
}

pub fn delete(caller: &Caller, id: AutomationId) -> TxFuture<'_, ()> {
    caller.configure(move |tx| {
        automations::find(tx, &id, Access::Manage)?;
        let hook = tx.catalog.endpoint_of(&id, EndpointKind::Hook);
        endpoints::remove(tx, hook.ok_or_else(|| Problem::not_found("hook"))?)
    })
}

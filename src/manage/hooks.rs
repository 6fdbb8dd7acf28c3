//! An automation's hook. It exists once a secret is generated, and only the secret's hash is kept.

use super::endpoints::{self, EndpointView, Issued, Rotation};
use super::{Caller, Transaction, automations};
use crate::domain::ids::AutomationId;
use crate::domain::problem::Problem;
use crate::domain::signature::Scheme;
use crate::policy::permissions::Access;
use crate::store::models::{Endpoint, EndpointKind};

/// Makes the hook, or replaces its secret: at once, unless an overlap is asked for.
pub async fn generate(
    caller: &Caller,
    id: AutomationId,
    rotation: Rotation,
) -> Result<Issued<EndpointView>, Problem> {
    caller.write(move |tx| generate_in(tx, id, rotation)).await
}

pub(super) fn generate_in(
    tx: &mut Transaction<'_>,
    id: AutomationId,
    rotation: Rotation,
) -> Result<Issued<EndpointView>, Problem> {
    let automation = automations::find(tx, &id, Access::Manage)?;
    automations::check_gate(tx, automation)?;
    if let Some(hook) = tx.catalog.endpoint_of(&id, EndpointKind::Hook) {
        return endpoints::rotate_in(
            tx,
            hook,
            Rotation { overlap_hours: rotation.overlap_hours.or(Some(0)), ..rotation },
        );
    }
    let public_id = hex::encode(rand::random::<[u8; 12]>());
    let mut hook = Endpoint {
        automation_id: Some(id),
        ..Endpoint::new(EndpointKind::Hook, &public_id, &automation.name, tx.now)
    };
    let secret = endpoints::set_secret(tx, &mut hook, &Scheme::Bearer, rotation)?;
    Ok(Issued { item: endpoints::save(tx, "create", &hook)?, secret: Some(secret) })
}

pub async fn delete(caller: &Caller, id: AutomationId) -> Result<(), Problem> {
    caller
        .write(move |tx| {
            automations::find(tx, &id, Access::Manage)?;
            endpoints::remove(
                tx,
                tx.catalog.endpoint_of(&id, EndpointKind::Hook).ok_or_else(|| Problem::not_found("hook"))?,
            )
        })
        .await
}

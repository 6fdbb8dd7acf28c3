//! Creating a team's event endpoints, and changing how they read calls.

use super::endpoints::{self, EndpointDraft, EndpointView, RotationRequest, WithSecret};
use super::prelude::*;
use super::{require_room, require_unique, required, teams};
use crate::domain::events::hook::Hook;
use crate::domain::events::{EndpointSpec, Format};
use crate::domain::invalid::read;
use crate::store::models::{Endpoint, EndpointKind};

const MAX_PER_TEAM: usize = 200;

pub fn create(caller: &Caller, team: TeamId, draft: EndpointDraft) -> TxFuture<'_, WithSecret<EndpointView>> {
    caller.configure(move |tx| insert(tx, team, draft))
}

pub(super) fn insert(
    tx: &mut Transaction<'_>,
    team: TeamId,
    draft: EndpointDraft,
) -> Result<WithSecret<EndpointView>> {
    teams::find(tx, &team, Access::Manage)?;
    let name = validate::name("name", &required("name", draft.name)?)?;
    let others = || tx.catalog.endpoints.values().filter(|other| other.team_id.as_ref() == Some(&team));
    require_unique("endpoint", &name, others().map(|other| &other.name))?;
    require_room(others().count(), "A team", MAX_PER_TEAM, "event endpoints")?;
    let spec = EndpointSpec::build(read(&draft.spec.into())?)?;
    let mut endpoint = Endpoint::new(EndpointKind::Events, "", &name, tx.now);
    (endpoint.team_id, endpoint.enabled) = (Some(team), draft.enabled.unwrap_or(true));
    draft.ingress.apply(&mut endpoint)?;
    let rotation = RotationRequest::to(draft.secret);
    let (is_open, scheme) = (is_open_hook(&spec), spec.scheme.clone());
    set_spec(tx, &mut endpoint, spec)?;
    let secret = match is_open {
        true if rotation.secret.is_some() => {
            return Err(Code::InvalidRequest.at("secret", "a hook without proofs would not check it"));
        }
        true => None,
        false => Some(endpoints::set_secret(tx, &mut endpoint, &scheme, rotation)?),
    };
    let view = endpoints::save(tx, AuditAction::Create, &endpoint)?;
    Ok(WithSecret::of_endpoint(tx, view, secret))
}

/// Whether the endpoint is a hook that anyone may call.
fn is_open_hook(spec: &EndpointSpec) -> bool {
    spec.hook.as_ref().is_some_and(|hook| hook.proofs.is_empty())
}

/// Sets how the endpoint reads calls, and with that its address.
pub(super) fn set_spec(tx: &Transaction<'_>, endpoint: &mut Endpoint, spec: EndpointSpec) -> Result<()> {
    // Only an admin may change a hook: all teams share its namespace, it may have no secret, and it answers on the
    // dashboard's origin.
    if spec.hook.as_ref() != endpoint.spec.as_deref().and_then(|saved| saved.hook.as_ref()) {
        tx.actor.require_admin()?;
    }
    endpoint.address =
        spec.hook.as_ref().map_or_else(|| endpoint.id.to_string(), |hook| Hook::address(&hook.id));
    let other =
        tx.catalog.endpoint_at(endpoint.kind, &endpoint.address).filter(|other| other.id != endpoint.id);
    if let Some(other) = other {
        return Err(
            Code::Conflict.at("hook.id", format!("the endpoint {} already answers there", other.name))
        );
    }
    endpoint.spec = Some(Json(spec));
    Ok(())
}

/// Applies changed members. Another preset starts afresh, another scheme drops the old one's header, and
/// a move to or from the format `changes` drops how the old one read a call.
pub(super) fn update_spec(spec: &EndpointSpec, changes: Map<String, Value>) -> Result<EndpointSpec> {
    let mut members = spec.to_json();
    let differs =
        |key: &str| changes.get(key).is_some_and(|value| value != members.get(key).unwrap_or(&Value::Null));
    match (differs("preset"), differs("scheme")) {
        (true, _) => members.clear(),
        (false, true) => members.retain(|key, _| !key.starts_with("signature")),
        (false, false) => {}
    }
    let format = changes.get("format").and_then(|format| read::<Format>(format).ok());
    if format.is_some_and(|format| (format == Format::Changes) != (spec.format == Format::Changes)) {
        members.retain(|key, _| !key.ends_with("Pointer") && key != "rules");
    }
    members.extend(changes);
    Ok(EndpointSpec::build(read(&members.into())?)?)
}

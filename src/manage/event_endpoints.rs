//! Making a team's event endpoints.

use serde_json::{Map, Value};

use super::endpoints::{self, EndpointDraft, EndpointView, Issued, Rotation};
use super::{Caller, Transaction, require_unique, required, teams};
use crate::domain::events::hook::Hook;
use crate::domain::events::{Format, Spec};
use crate::domain::ids::TeamId;
use crate::domain::invalid::read;
use crate::domain::problem::{Code, Problem};
use crate::domain::text;
use crate::policy::permissions::Access;
use crate::store::Json;
use crate::store::models::{Endpoint, EndpointKind};

const MAX_PER_TEAM: usize = 200;

pub async fn create(
    caller: &Caller,
    team: TeamId,
    draft: EndpointDraft,
) -> Result<Issued<EndpointView>, Problem> {
    caller.write(move |tx| insert(tx, team, draft)).await
}

pub(super) fn insert(
    tx: &mut Transaction<'_>,
    team: TeamId,
    draft: EndpointDraft,
) -> Result<Issued<EndpointView>, Problem> {
    teams::find(tx, &team, Access::Manage)?;
    let name = text::name("name", &required("name", draft.name)?)?;
    let others = || tx.catalog.endpoints.values().filter(|other| other.team_id.as_ref() == Some(&team));
    require_unique("endpoint", &name, others().map(|other| &other.name))?;
    if others().count() >= MAX_PER_TEAM {
        return Err(Code::Conflict.because(format!("A team may have {MAX_PER_TEAM} event endpoints.")));
    }
    let spec = Spec::build(read(&draft.spec.into())?)?;
    let mut endpoint = Endpoint::new(EndpointKind::Events, "", &name, tx.now);
    (endpoint.team_id, endpoint.enabled) = (Some(team), draft.enabled.unwrap_or(true));
    endpoint.ingress = Json(endpoints::default_ingress(endpoint.kind, None, Some(&spec)));
    draft.ingress.apply(&mut endpoint)?;
    let rotation = Rotation { secret: draft.secret, overlap_hours: None };
    let secret = match is_open(&spec) {
        true if rotation.secret.is_some() => {
            return Err(Code::InvalidRequest.at("secret", "a hook without proofs would not check it"));
        }
        true => None,
        false => Some(endpoints::set_secret(tx, &mut endpoint, &spec.scheme, rotation)?),
    };
    specify(tx, &mut endpoint, spec)?;
    Ok(Issued { item: endpoints::save(tx, "create", &endpoint)?, secret })
}

/// Whether it is a hook that anyone may call.
pub(super) fn is_open(spec: &Spec) -> bool {
    spec.hook.as_ref().is_some_and(|hook| hook.proofs.is_empty())
}

/// Sets how it reads calls, and so where it answers.
pub(super) fn specify(tx: &Transaction<'_>, endpoint: &mut Endpoint, spec: Spec) -> Result<(), Problem> {
    // A hook takes a name that all teams share, can do without a secret, and answers on the dashboard's origin.
    if spec.hook.as_ref() != endpoint.spec.as_deref().and_then(|own| own.hook.as_ref()) {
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
pub(super) fn respecify(spec: &Spec, changes: Map<String, Value>) -> Result<Spec, Problem> {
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
    Ok(Spec::build(read(&members.into())?)?)
}

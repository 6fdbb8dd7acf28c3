//! Making a team's event endpoints.

use serde_json::{Map, Value};

use super::endpoints::{self, EndpointDraft, EndpointView, Issued, Rotation};
use super::{Desk, require_unique, required, teams};
use crate::domain::events::Spec;
use crate::domain::ids::TeamId;
use crate::domain::invalid::read;
use crate::domain::problem::{Code, Problem};
use crate::domain::text;
use crate::policy::permissions::Access;
use crate::store::Json;
use crate::store::models::{Endpoint, EndpointKind};

const MAX_PER_TEAM: usize = 200;

pub async fn create(
    desk: &Desk,
    team: TeamId,
    draft: EndpointDraft,
) -> Result<Issued<EndpointView>, Problem> {
    desk.write(move |sitting| {
        teams::find(sitting, &team, Access::Manage)?;
        let name = text::name("name", &required("name", draft.name)?)?;
        let others =
            || sitting.catalog.endpoints.values().filter(|other| other.team_id.as_ref() == Some(&team));
        require_unique("endpoint", &name, others().map(|other| &other.name))?;
        if others().count() >= MAX_PER_TEAM {
            return Err(Code::Conflict.because(format!("A team may have {MAX_PER_TEAM} event endpoints.")));
        }
        let spec = Spec::build(read(&draft.spec.into())?)?;
        let mut endpoint = Endpoint::new(EndpointKind::Events, "", &name, sitting.now);
        (endpoint.address, endpoint.team_id) = (endpoint.id.to_string(), Some(team));
        endpoint.enabled = draft.enabled.unwrap_or(true);
        draft.door.apply(&mut endpoint)?;
        let secret = endpoints::set_secret(
            sitting,
            &mut endpoint,
            &spec.scheme,
            Rotation { secret: draft.secret, overlap_hours: None },
        )?;
        endpoint.spec = Some(Json(spec));
        Ok(Issued { item: endpoints::save(sitting, "create", &endpoint)?, secret: Some(secret) })
    })
    .await
}

/// Applies changed members. Another preset starts afresh, and another scheme drops the old one's header.
pub(super) fn respecify(spec: &Spec, changes: Map<String, Value>) -> Result<Spec, Problem> {
    let mut members = spec.to_json();
    let differs =
        |key: &str| changes.get(key).is_some_and(|value| value != members.get(key).unwrap_or(&Value::Null));
    match (differs("preset"), differs("scheme")) {
        (true, _) => members.clear(),
        (false, true) => members.retain(|key, _| !key.starts_with("signature")),
        (false, false) => {}
    }
    members.extend(changes);
    Ok(Spec::build(read(&members.into())?)?)
}

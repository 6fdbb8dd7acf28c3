//! What a candidate needs of the person behind it and of the git host.

use super::prelude::*;
use crate::domain::events::Resends;
use crate::domain::git::{HostQuery, Permission};
use crate::domain::sources::{Requirements, When};
use crate::policy::actors;
use crate::store::models::Connection;

/// What is known of the person behind an occurrence.
#[derive(Default)]
pub struct ActorCheck {
    /// Whose run it would be.
    pub user: Option<UserId>,
    /// What the host must still be asked.
    pub question: Option<HostQuery>,
}

/// The error is why no run can start, whatever the host may say.
pub fn check_actor(
    catalog: &Catalog,
    repository: Option<&Connection>,
    needs: &Requirements,
    now: Timestamp,
) -> Result<ActorCheck, String> {
    let (actor, mut question) = (needs.actor.as_ref(), needs.question.clone());
    let Some(repository) = repository else { return Ok(ActorCheck::default()) };
    question.take_if(|_| needs.only_confirms && catalog.host_called(&repository.host).is_err());
    let settings = Settings::of(catalog, catalog.teams.get(&repository.team_id));
    if let Some(gate) = needs.gate.filter(|gate| !settings.is_on(*gate)) {
        return Err(format!("The setting {gate} is off."));
    }
    let user = actor.map(|person| actors::launcher(catalog, repository, person)).transpose()?;
    if let Some(person) = actor.filter(|_| question.is_none() && actors::is_gated(catalog, repository)) {
        match person.permission(now) {
            None => question = Some(HostQuery::Permission(person.clone())),
            Some(Permission::Write) => {}
            Some(_) => {
                return Err(format!(
                    "{} may not write to {} on the host, which the setting github.accessGate requires.",
                    person.login, repository.full_name
                ));
            }
        }
    }
    if let Some(question) = &question {
        catalog
            .host_called(&repository.host)
            .map_err(|why| format!("Only the host knows {}. {why}", question.in_words()))?;
    }
    Ok(ActorCheck { user: user.cloned(), question })
}

/// Whether the occurrence is sent again after a 429. At an event endpoint that depends on who the sender is, and the
/// callers of an imported hook may be anyone.
pub fn sender_retries(catalog: &Catalog, when: &When, needs: &Requirements) -> bool {
    let spec = when.endpoint().and_then(|id| catalog.endpoints.get(id)?.spec.as_deref());
    needs.sender_retries
        && spec.is_none_or(|spec| spec.hook.is_none() && spec.resends() == Resends::AfterAnyFailure)
}

/// Whether the occurrence must wait its turn where it would take the place of a held one. Under the access gate, the
/// host may yet refuse the newer request, and then neither would run.
pub fn must_not_supersede(catalog: &Catalog, repository: Option<&Connection>, needs: &Requirements) -> bool {
    needs.actor.is_some() && repository.is_some_and(|repository| actors::is_gated(catalog, repository))
}

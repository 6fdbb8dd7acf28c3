//! Pausing an automation, a team or everything. Arrivals are held, and runs stop before their next step.

use super::prelude::*;
use super::{automations, teams};
use crate::store::ledger::queue;
use crate::store::models::Pause;

/// What a pause covers: a team, an automation or, with neither id, everything.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PauseScope {
    pub team_id: Option<TeamId>,
    pub automation_id: Option<AutomationId>,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PauseView {
    #[serde(flatten)]
    pub scope: PauseScope,
    /// The name of the team or the automation, or "Everything".
    pub name: String,
    pub paused_by: String,
    pub can_manage: bool,
    pub created_at: Timestamp,
}

/// Checks access to a scope, and returns its kind, its key in storage and its name, as the audit log wants them.
fn resolve<'a>(
    tx: &Transaction<'a>,
    scope: &PauseScope,
    wanted: Access,
) -> Result<(AuditKind, &'a str, &'a str)> {
    match (&scope.team_id, &scope.automation_id) {
        (Some(_), Some(_)) => {
            Err(Code::InvalidRequest.at("teamId", "give a teamId or an automationId, not both"))
        }
        (Some(id), None) => {
            teams::find(tx, id, wanted).map(|team| (AuditKind::Team, team.id.as_str(), team.name.as_str()))
        }
        (None, Some(id)) => automations::find(tx, id, wanted)
            .map(|automation| (AuditKind::Automation, automation.id.as_str(), automation.name.as_str())),
        (None, None) if wanted == Access::Manage && !tx.actor.admin => {
            Err(Code::Forbidden.because("Only an admin may pause or resume everything."))
        }
        (None, None) => Ok((AuditKind::Server, "", "Everything")),
    }
}

fn view(tx: &Transaction<'_>, pause: &Pause) -> Result<PauseView> {
    let team_id = pause.scope.parse().ok().filter(|id| tx.catalog.teams.contains_key(id));
    let scope = PauseScope { automation_id: pause.scope.parse().ok().filter(|_| team_id.is_none()), team_id };
    Ok(PauseView {
        name: resolve(tx, &scope, Access::Read)?.2.to_owned(),
        can_manage: resolve(tx, &scope, Access::Manage).is_ok(),
        paused_by: pause.paused_by.clone(),
        created_at: pause.created_at,
        scope,
    })
}

/// The pauses that the reader may see, widest first.
pub(super) fn visible_pauses(tx: &Transaction<'_>) -> Vec<PauseView> {
    let mut pauses: Vec<_> = tx.catalog.pauses.values().filter_map(|pause| view(tx, pause).ok()).collect();
    pauses.sort_by_key(|pause| (pause.scope.automation_id.is_some(), pause.scope.team_id.is_some()));
    pauses
}

pub fn list(caller: &Caller) -> TxFuture<'_, Vec<PauseView>> {
    caller.read(|tx| Ok(visible_pauses(tx)))
}

/// Pauses a scope. Pausing it again changes nothing.
pub fn pause(caller: &Caller, scope: PauseScope) -> TxFuture<'_, PauseView> {
    caller.configure(move |tx| {
        let subject @ (_, key, _) = resolve(tx, &scope, Access::Manage)?;
        if let Some(pause) = tx.catalog.pauses.get(key) {
            return view(tx, pause);
        }
        let pause =
            Pause { scope: key.to_owned(), paused_by: tx.actor.name().to_owned(), created_at: tx.now };
        pause.save(tx.conn)?;
        tx.audit(AuditAction::Pause, subject, (), ())?;
        view(tx, &pause)
    })
}

/// Ends this scope's own pause, if it has one. A wider or narrower one stays.
pub fn resume(caller: &Caller, scope: PauseScope) -> TxFuture<'_, ()> {
    caller.configure(move |tx| {
        let subject @ (_, key, _) = resolve(tx, &scope, Access::Manage)?;
        if remove(tx, key)? { tx.audit(AuditAction::Resume, subject, (), ()) } else { Ok(()) }
    })
}

/// Ends the pause under this key, and returns whether there was one.
pub(super) fn remove(tx: &mut Transaction<'_>, key: &str) -> Result<bool> {
    let Some(pause) = tx.catalog.pauses.get(key) else { return Ok(false) };
    pause.delete(tx.conn)?;
    queue::unpark_all(tx.conn)?;
    Ok(true)
}

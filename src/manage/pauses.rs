//! Pausing an automation, a team or everything. Arrivals are held, and runs stop before their next step.

use serde::{Deserialize, Serialize};

use super::{Caller, Transaction, automations, teams};
use crate::domain::ids::{AutomationId, TeamId};
use crate::domain::problem::{Code, Problem};
use crate::domain::time::Timestamp;
use crate::policy::permissions::Access;
use crate::store::ledger::queue;
use crate::store::models::Pause;

/// With neither id, everything.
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
    /// Of the team or the automation, or "Everything".
    pub name: String,
    pub paused_by: String,
    pub can_manage: bool,
    pub created_at: Timestamp,
}

/// A scope as it is audited: its kind, its key in storage, and its name.
fn resolve<'a>(
    tx: &Transaction<'a>,
    scope: &PauseScope,
    wanted: Access,
) -> Result<(&'static str, &'a str, &'a str), Problem> {
    match (&scope.team_id, &scope.automation_id) {
        (Some(_), Some(_)) => {
            Err(Code::InvalidRequest.at("teamId", "give a teamId or an automationId, not both"))
        }
        (Some(id), None) => {
            teams::find(tx, id, wanted).map(|team| ("Team", team.id.as_str(), team.name.as_str()))
        }
        (None, Some(id)) => {
            automations::find(tx, id, wanted).map(|own| ("Automation", own.id.as_str(), own.name.as_str()))
        }
        (None, None) if wanted == Access::Manage && !tx.actor.admin => {
            Err(Code::Forbidden.because("Only an admin may pause or resume everything."))
        }
        (None, None) => Ok(("Server", "", "Everything")),
    }
}

fn view(tx: &Transaction<'_>, pause: &Pause) -> Result<PauseView, Problem> {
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

/// Those that concern the reader, widest first.
pub(super) fn concerning(tx: &Transaction<'_>) -> Vec<PauseView> {
    let mut own: Vec<_> = tx.catalog.pauses.values().filter_map(|pause| view(tx, pause).ok()).collect();
    own.sort_by_key(|pause| (pause.scope.automation_id.is_some(), pause.scope.team_id.is_some()));
    own
}

pub async fn list(caller: &Caller) -> Result<Vec<PauseView>, Problem> {
    caller.read(|tx| Ok(concerning(tx))).await
}

/// Pausing what is paused changes nothing.
pub async fn pause(caller: &Caller, scope: PauseScope) -> Result<PauseView, Problem> {
    caller
        .write(move |tx| {
            let subject @ (_, key, _) = resolve(tx, &scope, Access::Manage)?;
            if let Some(pause) = tx.catalog.pauses.get(key) {
                return view(tx, pause);
            }
            let pause =
                Pause { scope: key.to_owned(), paused_by: tx.actor.name().to_owned(), created_at: tx.now };
            pause.save(tx.conn)?;
            tx.audit("pause", subject, (), ())?;
            view(tx, &pause)
        })
        .await
}

/// Ends this scope's own pause, if it has one. A wider or narrower one stays.
pub async fn resume(caller: &Caller, scope: PauseScope) -> Result<(), Problem> {
    caller
        .write(move |tx| {
            let subject @ (_, key, _) = resolve(tx, &scope, Access::Manage)?;
            if lift(tx, key)? { tx.audit("resume", subject, (), ()) } else { Ok(()) }
        })
        .await
}

/// Says whether there was a pause under this key.
pub(super) fn lift(tx: &mut Transaction<'_>, key: &str) -> Result<bool, Problem> {
    let Some(pause) = tx.catalog.pauses.get(key) else { return Ok(false) };
    pause.delete(tx.conn)?;
    queue::unpark_all(tx.conn)?;
    Ok(true)
}

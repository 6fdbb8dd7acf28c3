//! How far a repository is on the way from a label to a draft pull request.

use heck::ToKebabCase;

use super::agent::AgentDraft;
use super::grants::commands_of;
use super::prelude::*;
use super::{commands, connections, imports};
use crate::clients::agents;
use crate::domain::agents::Agent;
use crate::domain::built_in::TICKET_TO_MERGE;
use crate::domain::commands::AGENT;
use crate::domain::git::HostUser;
use crate::domain::sources::SourceKind;
use crate::domain::text::clip;
use crate::policy::actors;
use crate::policy::grants::Grants;
use crate::store::ledger::deliveries::Delivery;
use crate::store::models::{LinkedAccount, Owner};

/// What is set up for one repository and its team.
#[derive(Debug)]
pub struct Progress {
    pub agent: AgentState,
    pub is_switched_on: bool,
    /// The logins whose labels can start runs.
    pub labellers: Vec<String>,
    pub is_caller_linked: bool,
    /// The team's commands that could check a change.
    pub checks: Vec<String>,
    pub automation: Option<AutomationId>,
    pub last_delivery: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AgentState {
    Missing,
    /// The name of an agent that the team may not run.
    Ungranted(String),
    Ready(String),
}

pub fn progress(caller: &Caller, id: ConnectionId) -> TxFuture<'_, Progress> {
    let user = caller.user.clone();
    caller.read(move |tx| {
        let (catalog, connection) = (tx.catalog, connections::find(tx, &id, Access::Manage)?);
        let grants = Grants::of(catalog, Some(&connection.team_id));
        let agent =
            match (grants.command(AGENT), grants.agent().and_then(|name| catalog.command_named(&name))) {
                (Ok(command), _) => AgentState::Ready(command.name.clone()),
                (Err(_), Some(command)) if !grants.may_run(command) => {
                    AgentState::Ungranted(command.name.clone())
                }
                (Err(_), _) => AgentState::Missing,
            };
        let can_start = |account: &&LinkedAccount| {
            let person = HostUser { id: account.number, ..HostUser::sample() };
            account.host == connection.host && actors::launcher(catalog, connection, &person).is_ok()
        };
        let labellers = Vec::from_iter(catalog.accounts.values().filter(can_start));
        let is_check = |name: &String| {
            let registered = catalog.command_named(name).map(|command| &command.registration);
            registered
                .is_some_and(|registered| registered.model_provider.is_none() && registered.may_be_agent())
                && agent != AgentState::Ready(name.clone())
        };
        let automation = catalog.automations_of(&Owner::Repository(id.clone())).find(|automation| {
            automation.template_id.as_str() == TICKET_TO_MERGE
                && automation.whens().iter().any(|when| when.source() == SourceKind::IssueLabel)
        });
        Ok(Progress {
            is_switched_on: Settings::of(catalog, grants.team).switched_off(SourceKind::IssueLabel).is_none(),
            is_caller_linked: labellers.iter().any(|account| Some(&account.user_id) == user.as_ref()),
            labellers: labellers.iter().map(|account| account.login.clone()).collect(),
            checks: commands_of(grants).into_iter().filter(is_check).collect(),
            automation: automation.map(|automation| automation.id.clone()),
            last_delivery: Delivery::latest(tx.conn, &connection.owner_key, tx.now)?,
            agent,
        })
    })
}

/// Refuses an agent that could not start on this server, which its first run would otherwise be the first to say.
pub async fn require_installed(caller: &Caller, draft: &AgentDraft) -> Result<()> {
    const ELSEWHERE: &str = "If Temporal's workers run it, set it up under Commands";
    let sandbox = commands::test_sandbox(caller).await?;
    if !sandbox.ok {
        return Err(
            Code::Conflict.because(format!("{}. {ELSEWHERE}.", sandbox.message.trim_end_matches('.')))
        );
    }
    let agent = Agent { kind: draft.kind, path: draft.path.clone(), model: draft.model.clone() }.tidied(None);
    let checked = tokio::task::spawn_blocking(move || agents::check_installation(&agent)).await;
    let checked = checked.map_err(|error| Code::Internal.because(error.to_string()))?;
    checked.map_err(|fault| Code::InvalidRequest.at("path", format!("{fault}. {ELSEWHERE}")))
}

/// An unused name for the command that runs a repository's tests.
pub fn name_for_check(caller: &Caller, id: ConnectionId) -> TxFuture<'_, String> {
    caller.read(move |tx| {
        tx.actor.require_admin()?;
        let repository = connections::find(tx, &id, Access::Manage)?;
        let name = repository.full_name.rsplit('/').next().unwrap_or_default().to_kebab_case();
        let stem = format!("test-{}", clip(&name, 40));
        Ok(commands::unused_name(tx.catalog, stem.trim_end_matches(|c: char| !c.is_ascii_alphanumeric())))
    })
}

/// Lets the team run its coding agent.
pub fn grant_agent(caller: &Caller, team: TeamId) -> TxFuture<'_, ()> {
    caller.configure(move |tx| {
        tx.actor.require_admin()?;
        let (catalog, team) = (tx.catalog, tx.catalog.team(&team)?);
        let named = Grants::of(catalog, Some(&team.id)).agent();
        let agent = named.and_then(|name| catalog.command_named(&name));
        commands::grant(tx, agent.ok_or_else(|| Problem::not_found("coding agent"))?, &team.id, true)
    })
}

/// Creates the repository's webhook, unless it has been heard from or an App's webhook speaks for it.
pub async fn ensure_webhook(caller: &Caller, id: ConnectionId) -> Result<()> {
    let asked = id.clone();
    let is_needed = caller.read(move |tx| {
        let connection = connections::find(tx, &asked, Access::Manage)?;
        let has_token = tx.catalog.host_called(&connection.host).is_ok_and(|host| host.app_id.is_none());
        Ok(has_token && Delivery::latest(tx.conn, &connection.owner_key, tx.now)?.is_none())
    });
    if is_needed.await? { imports::set_webhook(caller, id).await } else { Ok(()) }
}

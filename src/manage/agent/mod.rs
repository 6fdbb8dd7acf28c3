//! The coding agent that is set for everyone: reading it, setting it up in one step, and testing it.

mod set_up;
mod sharing;

pub use self::set_up::{AgentDraft, CHANGE_SHARED, put};
use super::prelude::*;
use super::runs::{self, RunView};
use crate::domain::agents::{AgentKind, trial};
use crate::domain::commands::AGENT;
use crate::domain::hosts::HostPattern;
use crate::domain::integration::Provider;
use crate::domain::money::Usd;
use crate::domain::prices::Price;
use crate::domain::sources::call::{self, Requester};
use crate::policy::grants::Grants;
use crate::policy::{agent_trust, coding_agent};
use crate::store::ledger::runs::RunFilter;
use crate::store::models::Command;
use crate::store::revisions::Subject;

/// The input of a test's run that says what was tested.
const TESTED: &str = "description";

/// The command that the setting `agent.command` names for everyone.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AgentView {
    pub command_id: CommandId,
    pub command_name: String,
    /// `None`, like `path`, `model` and `price`, for a command that uses none of the shipped wrappers.
    pub kind: Option<AgentKind>,
    pub path: Option<String>,
    pub model: Option<String>,
    pub price: Option<Price>,
    pub model_provider: Option<Provider>,
    pub max_cost_usd: Option<Usd>,
    pub team_ids: Vec<TeamId>,
    pub allowed_hosts: Vec<HostPattern>,
    /// What a test reserves. With a `modelProvider` it can cost no more.
    pub test_budget_usd: Option<Usd>,
    /// What it exposes.
    pub warnings: Vec<String>,
    /// The teams whose own setting, or whose organization's, names another command or none.
    #[serde(skip)]
    pub teams_with_another: Vec<String>,
}

pub(super) fn current(catalog: &Catalog) -> Option<&Command> {
    catalog.command_named(&Grants { catalog, team: None }.agent()?)
}

/// What the agent's revision is made of: the setting that names it, the prices, and the command with this id.
pub fn subjects(command: Option<&str>) -> Vec<Subject> {
    let settings =
        [Setting::AgentCommand, Setting::ModelPrices].map(|key| Subject::setting(key.as_str(), ""));
    settings.into_iter().chain(command.map(Subject::with_id)).collect()
}

fn view(catalog: &Catalog, command: &Command) -> AgentView {
    let registered = &command.registration.0;
    let agent = registered.agent.as_ref();
    let has_another = |team| {
        let named = Grants { catalog, team: Some(team) }.agent();
        named.is_none_or(|name| !name.eq_ignore_ascii_case(&command.name)).then(|| team.name.clone())
    };
    AgentView {
        command_id: command.id.clone(),
        command_name: command.name.clone(),
        kind: agent.map(|agent| agent.kind),
        path: agent.map(|agent| agent.path.clone()),
        model: agent.map(|agent| agent.model.clone()),
        price: coding_agent::price(catalog, registered),
        model_provider: registered.model_provider,
        max_cost_usd: registered.max_cost_usd,
        team_ids: command.team_ids.0.clone(),
        allowed_hosts: registered.allowed_hosts.clone(),
        test_budget_usd: coding_agent::trial_budget(catalog, registered),
        warnings: Vec::from_iter(agent_trust::warning(catalog, command)),
        teams_with_another: catalog.teams.values().filter_map(has_another).collect(),
    }
}

/// Returns `None` if no agent is set, or no command has the name that is.
pub fn find(caller: &Caller) -> TxFuture<'_, Option<AgentView>> {
    caller.read(|tx| {
        tx.actor.require_admin()?;
        Ok(current(tx.catalog).map(|command| view(tx.catalog, command)))
    })
}

pub async fn get(caller: &Caller) -> Result<AgentView> {
    find(caller).await?.ok_or_else(|| Code::NotFound.because("No coding agent is set."))
}

/// Starts a run in which the agent has to edit a file. The run's error names what is wrong, if anything is.
pub async fn test(caller: &Caller) -> Result<RunView> {
    let call = caller.read(|tx| {
        tx.actor.require_admin()?;
        let runnable = Grants { catalog: tx.catalog, team: None }.command(AGENT);
        let command = runnable.map_err(|why| not_started(&format!("{why}.")))?;
        Ok(call::Facts {
            requested_by: tx.actor.user.clone().map(|(id, email)| Requester { id, email }),
            inputs: [(TESTED.to_owned(), described(command).into())].into_iter().collect(),
            ..call::Facts::default()
        })
    });
    let decided = caller.engine.try_agent(call.await?).await?;
    runs::get(caller, decided.run_id.ok_or_else(|| not_started(&decided.reason))?).await
}

fn described(command: &Command) -> String {
    match &command.registration.agent {
        Some(agent) => format!("{} at {}, with {}", agent.kind.title(), agent.path, agent.model),
        None => format!("The command {}", command.name),
    }
}

fn not_started(why: &str) -> Problem {
    Code::Conflict.because(format!("The test did not start: {why}"))
}

/// The run of the latest test, unless that was of another agent, path or model than the present one.
pub async fn latest_test(caller: &Caller) -> Result<Option<RunView>> {
    let automation = trial::AUTOMATION.parse().map_err(|message: String| Code::Internal.because(message))?;
    let filter = RunFilter { automation_id: Some(automation), ..RunFilter::default() };
    let latest = runs::list(caller, filter, PageOptions::first(1)).await?.items.pop();
    let present = caller.read(|tx| Ok(current(tx.catalog).map(described))).await?;
    Ok(latest.filter(|run| run.inputs[TESTED].as_str() == present.as_deref()))
}

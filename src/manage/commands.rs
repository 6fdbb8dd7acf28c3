//! Registering commands, which only an admin may do. A team sees the names of those it is granted.

use std::collections::BTreeMap;

use super::audit::noting_secret;
use super::prelude::*;
use super::{accept_team_ids, present, require_unique, required};
use crate::clients::sandbox;
use crate::domain::agents::Agent;
use crate::domain::commands::{CommandConfig, DEFAULT_OUTPUT_BYTES, DEFAULT_TIMEOUT_SECONDS, Limits, Mount};
use crate::domain::condition::Pointer;
use crate::domain::hosts::{self, HostPattern};
use crate::domain::integration::Provider;
use crate::domain::money::Usd;
use crate::domain::placeholder::Text;
use crate::domain::text;
use crate::manage::integrations::ConnectionTest;
use crate::policy::agent_trust;
use crate::store::models::Command;

const MAX_SECRET_BYTES: usize = 16 * 1024;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CommandView {
    pub id: CommandId,
    pub name: String,
    /// Only an admin is shown `argv`, `agent`, `env` and `mounts`.
    #[serde(flatten)]
    pub registration: CommandConfig,
    /// The names of its secret variables.
    pub secret_names: Vec<String>,
    pub team_ids: Vec<TeamId>,
    pub created_at: Timestamp,
    /// What it exposes, if it is a coding agent.
    pub warnings: Vec<String>,
}

#[derive(Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct CommandDraft {
    pub name: Option<String>,
    /// The program and its arguments, taken literally.
    pub argv: Option<Vec<String>>,
    /// A coding agent to run through its shipped wrapper. `argv` then holds only options to add.
    #[serde(default, deserialize_with = "present")]
    pub agent: Option<Option<Agent>>,
    pub team_ids: Option<Vec<TeamId>>,
    pub env: Option<BTreeMap<String, Text>>,
    /// Secret variables to set, or with null to remove. Those not named stay.
    pub secrets: Option<BTreeMap<String, Option<Secret>>>,
    pub mounts: Option<Vec<Mount>>,
    /// Whether its sandbox has the server's whole network.
    pub network: Option<bool>,
    /// The integration whose models it calls through the gateway. It needs a `maxCostUsd`.
    #[serde(default, deserialize_with = "present")]
    pub model_provider: Option<Option<Provider>>,
    /// The hosts that it reaches through the proxy: names, with `*.` for subdomains and an optional port.
    pub allowed_hosts: Option<Vec<HostPattern>>,
    /// Limits to set. Those not named stay, and null restores the default.
    #[serde(default, deserialize_with = "present")]
    pub limits: Option<Option<LimitsDraft>>,
    /// Lets it be the coding agent although it has the whole network or no sandbox.
    pub trusted_agent: Option<bool>,
    /// It is killed after this long.
    pub timeout_seconds: Option<u32>,
    /// How much of its output is kept.
    pub max_output_bytes: Option<u32>,
    /// Whether running it twice does no harm.
    pub repeatable: Option<bool>,
    /// Runs it with all the rights of the server's user.
    pub unsandboxed: Option<bool>,
    /// The amount that is reserved before each run.
    #[serde(default, deserialize_with = "present")]
    pub max_cost_usd: Option<Option<Usd>>,
    /// Where its JSON output says what it cost.
    #[serde(default, deserialize_with = "present")]
    pub cost_pointer: Option<Option<Pointer>>,
}

#[derive(Debug, Default, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "CommandLimitsDraft")]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct LimitsDraft {
    /// The megabytes of memory that all its processes hold together.
    #[serde(default, deserialize_with = "present")]
    pub memory_mb: Option<Option<u32>>,
    /// How many processes and threads it has at once.
    #[serde(default, deserialize_with = "present")]
    pub processes: Option<Option<u32>>,
    /// The megabytes in its working directory and `/tmp` together.
    #[serde(default, deserialize_with = "present")]
    pub disk_mb: Option<Option<u32>>,
}

impl LimitsDraft {
    fn over(self, saved: Limits) -> Limits {
        let default = Limits::default();
        Limits {
            memory_mb: self.memory_mb.map_or(saved.memory_mb, |set| set.unwrap_or(default.memory_mb)),
            processes: self.processes.map_or(saved.processes, |set| set.unwrap_or(default.processes)),
            disk_mb: self.disk_mb.map_or(saved.disk_mb, |set| set.unwrap_or(default.disk_mb)),
        }
    }
}

fn view(tx: &Transaction<'_>, command: &Command) -> CommandView {
    let Command { id, name, mut registration, mut secrets, mut team_ids, created_at } = command.clone();
    if !tx.actor.admin {
        (registration.0.argv, registration.0.env, registration.0.mounts, secrets.0) = Default::default();
        registration.0.agent = None;
        team_ids.0.retain(|team| tx.actor.team_access(team) != Access::None);
    }
    let secret_names = secrets.0.into_keys().collect();
    let warnings = Vec::from_iter(agent_trust::warning(tx.catalog, command));
    CommandView {
        id,
        name,
        registration: registration.0,
        secret_names,
        team_ids: team_ids.0,
        created_at,
        warnings,
    }
}

pub(super) fn find<'a>(tx: &Transaction<'a>, id: &CommandId) -> Result<&'a Command> {
    let command = tx.catalog.commands.get(id).filter(|command| tx.is_in_any(&command.team_ids));
    command.ok_or_else(|| Problem::not_found("command"))
}

pub fn list(caller: &Caller, window: PageOptions) -> TxFuture<'_, Page<CommandView>> {
    caller.read(move |tx| {
        let readable = tx.catalog.commands.keys().rev().filter_map(|id| find(tx, id).ok());
        Ok(window.page(readable, |command| command.id.as_str()).map(|command| view(tx, command)))
    })
}

pub fn get(caller: &Caller, id: CommandId) -> TxFuture<'_, CommandView> {
    caller.read(move |tx| Ok(view(tx, find(tx, &id)?)))
}

pub(super) fn default_registration() -> CommandConfig {
    CommandConfig {
        argv: Vec::new(),
        agent: None,
        env: BTreeMap::new(),
        mounts: Vec::new(),
        network: false,
        model_provider: None,
        allowed_hosts: Vec::new(),
        limits: Limits::default(),
        trusted_agent: false,
        timeout_seconds: DEFAULT_TIMEOUT_SECONDS,
        max_output_bytes: DEFAULT_OUTPUT_BYTES,
        repeatable: false,
        unsandboxed: false,
        max_cost_usd: None,
        cost_pointer: None,
    }
}

pub(super) fn blank(tx: &Transaction<'_>, name: String) -> Command {
    Command {
        id: CommandId::new(tx.now),
        name,
        registration: Json(default_registration()),
        secrets: Json(BTreeMap::new()),
        team_ids: Json(Vec::new()),
        created_at: tx.now,
    }
}

pub fn create(caller: &Caller, draft: CommandDraft) -> TxFuture<'_, CommandView> {
    caller.configure(move |tx| {
        tx.actor.require_admin()?;
        let blank = blank(tx, required("name", draft.name.clone())?);
        save(tx, blank, draft)
    })
}

pub fn update(caller: &Caller, id: CommandId, draft: CommandDraft) -> TxFuture<'_, CommandView> {
    caller.configure(move |tx| {
        let command = find(tx, &id)?;
        tx.actor.require_admin()?;
        save(tx, command.clone(), draft)
    })
}

pub(super) fn save(
    tx: &mut Transaction<'_>,
    mut command: Command,
    draft: CommandDraft,
) -> Result<CommandView> {
    let catalog = tx.catalog;
    command.name = validate::slug("name", &draft.name.unwrap_or(command.name))?;
    let others = catalog.commands.values().filter(|other| other.id != command.id);
    require_unique("command", &command.name, others.map(|other| &other.name))?;
    if let Some(teams) = draft.team_ids {
        command.team_ids = Json(accept_team_ids(catalog, teams)?);
    }
    for (name, secret) in draft.secrets.unwrap_or_default() {
        let name = name.trim().to_owned();
        match secret.as_ref().map(|secret| secret.expose().trim()) {
            None => drop(command.secrets.0.remove(&name)),
            Some(value) if value.is_empty() || value.len() > MAX_SECRET_BYTES || value.contains('\0') => {
                let field = format!("secrets.{}", text::clip(&name, 64));
                return Err(Code::InvalidRequest
                    .at(&field, format!("must be 1 to {MAX_SECRET_BYTES} bytes, without NUL")));
            }
            Some(value) => {
                let value = Secret::new(value.replace("\r\n", "\n"));
                command.secrets.0.insert(name, tx.app_state.vault.seal(command.id.as_str(), &value)?);
            }
        }
    }
    let saved = command.registration.0;
    let was_uncontained = saved.is_uncontained();
    let agent = draft.agent.unwrap_or(saved.agent);
    let of_agent = agent.as_ref().and_then(|agent| agent.kind.provider());
    let model_provider = draft.model_provider.unwrap_or(of_agent.or(saved.model_provider)).or(of_agent);
    command.registration = Json(CommandConfig {
        argv: draft.argv.unwrap_or(saved.argv),
        agent: agent.map(|agent| agent.tidied(model_provider)),
        env: draft.env.unwrap_or(saved.env),
        mounts: draft.mounts.unwrap_or(saved.mounts),
        network: draft.network.unwrap_or(saved.network),
        model_provider,
        allowed_hosts: draft.allowed_hosts.map_or(saved.allowed_hosts, hosts::distinct),
        limits: draft
            .limits
            .map_or(saved.limits, |set| set.map_or_else(Limits::default, |set| set.over(saved.limits))),
        trusted_agent: draft.trusted_agent.unwrap_or(saved.trusted_agent),
        timeout_seconds: draft.timeout_seconds.unwrap_or(saved.timeout_seconds),
        max_output_bytes: draft.max_output_bytes.unwrap_or(saved.max_output_bytes),
        repeatable: draft.repeatable.unwrap_or(saved.repeatable),
        unsandboxed: draft.unsandboxed.unwrap_or(saved.unsandboxed),
        max_cost_usd: draft.max_cost_usd.unwrap_or(saved.max_cost_usd),
        cost_pointer: draft.cost_pointer.unwrap_or(saved.cost_pointer),
    });
    let had_secrets = catalog.commands.get(&command.id).is_some_and(|stored| !stored.secrets.is_empty());
    let has_lost_reach = was_uncontained || (had_secrets && command.secrets.is_empty());
    if has_lost_reach && !command.registration.is_uncontained() && draft.trusted_agent.is_none() {
        // Otherwise giving it the network or a secret again, however much later, would need nobody's decision.
        command.registration.0.trusted_agent = false;
    }
    command.registration.check(command.secrets.keys())?;
    check_holds_no_key(tx, &command)?;
    agent_trust::check_command(catalog, &command)?;
    command.save(tx.conn)?;
    let (stored, after) = (catalog.commands.get(&command.id), view(tx, &command));
    let is_replaced =
        |(name, old): (&String, &Vec<u8>)| command.secrets.get(name).is_some_and(|new| new != old);
    let audited = noting_secret(&after, stored.is_some_and(|stored| stored.secrets.iter().any(is_replaced)));
    let before = stored.map(|stored| json!(view(tx, stored)));
    tx.audit_save((AuditKind::Command, command.id.as_str(), &command.name), before, &audited)?;
    Ok(after)
}

/// Refuses a command that goes through the gateway and yet holds the provider's key, under whatever name.
fn check_holds_no_key(tx: &Transaction<'_>, command: &Command) -> Result<()> {
    let (registered, vault) = (&command.registration.0, &tx.app_state.vault);
    let key = registered.model_provider.and_then(|provider| tx.catalog.model_api(provider, vault).ok()?.1);
    let Some(key) = key else { return Ok(()) };
    let secrets = command.secret_variables(vault)?;
    let secret = secrets.iter().find(|(_, value)| key.is(value.expose())).map(|(name, _)| ("secrets", name));
    let plain =
        registered.env.iter().find(|(_, text)| key.is(&text.to_string())).map(|(name, _)| ("env", name));
    match secret.or(plain) {
        Some((list, name)) => Err(Code::InvalidRequest.at(
            &format!("{list}.{name}"),
            "must be removed: it is the provider's real key, which the gateway keeps out of the sandbox",
        )),
        None => Ok(()),
    }
}

/// Grants the command to a team or withdraws it, if that changes anything.
pub(super) fn grant(tx: &mut Transaction<'_>, command: &Command, team: &TeamId, granted: bool) -> Result<()> {
    if command.team_ids.contains(team) == granted {
        return Ok(());
    }
    let others = command.team_ids.iter().filter(|other| *other != team);
    let team_ids = Some(others.chain(granted.then_some(team)).cloned().collect());
    save(tx, command.clone(), CommandDraft { team_ids, ..CommandDraft::default() }).map(drop)
}

/// Deletes a command. Runs that need it do not start from then on, as when it is no longer granted.
pub fn delete(caller: &Caller, id: CommandId) -> TxFuture<'_, ()> {
    caller.configure(move |tx| {
        let command = find(tx, &id)?;
        tx.actor.require_admin()?;
        command.delete(tx.conn)?;
        tx.audit(AuditAction::Delete, (AuditKind::Command, id.as_str(), &command.name), view(tx, command), ())
    })
}

/// Gives `stem`, or if a command has that name, `stem-2` and so on.
pub(super) fn unused_name(catalog: &Catalog, stem: &str) -> String {
    let numbered = (2..).map(|number: u32| format!("{stem}-{number}"));
    let mut names = std::iter::once(stem.to_owned()).chain(numbered);
    names.find(|name| catalog.command_named(name).is_none()).unwrap_or_default()
}

/// Tests whether this server can build a sandbox.
pub async fn test_sandbox(caller: &Caller) -> Result<ConnectionTest> {
    caller.actor().await?.require_admin()?;
    Ok(ConnectionTest::of(sandbox::test().await))
}

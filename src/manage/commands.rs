//! Registering commands, which only an admin may do. A team sees the names of those it is granted.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Caller, Transaction, given, require_unique, required};
use crate::clients::sandbox;
use crate::domain::commands::{DEFAULT_OUTPUT_BYTES, DEFAULT_TIMEOUT_SECONDS, Mount, Registration};
use crate::domain::condition::Pointer;
use crate::domain::ids::{CommandId, TeamId};
use crate::domain::money::Usd;
use crate::domain::placeholder::Text;
use crate::domain::problem::{Code, Problem};
use crate::domain::secret::Secret;
use crate::domain::text;
use crate::domain::time::Timestamp;
use crate::manage::integrations::Trial;
use crate::policy::permissions::Access;
use crate::store::Json;
use crate::store::ledger::{Page, Window};
use crate::store::models::Command;

const MAX_SECRET_BYTES: usize = 16 * 1024;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CommandView {
    pub id: CommandId,
    pub name: String,
    /// For anyone but an admin, without `argv`, `env` and `mounts`.
    #[serde(flatten)]
    pub registration: Registration,
    /// The names of its secret variables.
    pub secret_names: Vec<String>,
    pub team_ids: Vec<TeamId>,
    pub created_at: Timestamp,
}

#[derive(Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct CommandDraft {
    pub name: Option<String>,
    pub argv: Option<Vec<String>>,
    pub team_ids: Option<Vec<TeamId>>,
    pub env: Option<BTreeMap<String, Text>>,
    /// Secret variables to set, or with null to remove. Those not named stay.
    pub secrets: Option<BTreeMap<String, Option<Secret>>>,
    pub mounts: Option<Vec<Mount>>,
    pub network: Option<bool>,
    pub timeout_seconds: Option<u32>,
    pub max_output_bytes: Option<u32>,
    pub repeatable: Option<bool>,
    pub unsandboxed: Option<bool>,
    #[serde(default, deserialize_with = "given")]
    pub max_cost_usd: Option<Option<Usd>>,
    #[serde(default, deserialize_with = "given")]
    pub cost_pointer: Option<Option<Pointer>>,
}

fn view(tx: &Transaction<'_>, command: &Command) -> CommandView {
    let Command {
        id,
        name,
        registration: Json(mut registration),
        mut secrets,
        team_ids: Json(mut team_ids),
        created_at,
    } = command.clone();
    if !tx.actor.admin {
        (registration.argv, registration.env, registration.mounts, secrets.0) = Default::default();
        team_ids.retain(|team| tx.actor.team_access(team) != Access::None);
    }
    CommandView {
        id,
        name,
        registration,
        secret_names: secrets.0.into_keys().collect(),
        team_ids,
        created_at,
    }
}

fn find<'a>(tx: &Transaction<'a>, id: &CommandId) -> Result<&'a Command, Problem> {
    let granted = |command: &&Command| {
        tx.actor.admin || command.team_ids.iter().any(|team| tx.actor.team_access(team) != Access::None)
    };
    tx.catalog.commands.get(id).filter(granted).ok_or_else(|| Problem::not_found("command"))
}

pub async fn list(caller: &Caller, window: Window) -> Result<Page<CommandView>, Problem> {
    caller
        .read(move |tx| {
            let readable = tx.catalog.commands.keys().rev().filter_map(|id| find(tx, id).ok());
            Ok(window.page(readable, |command| command.id.as_str()).map(|command| view(tx, command)))
        })
        .await
}

pub async fn get(caller: &Caller, id: CommandId) -> Result<CommandView, Problem> {
    caller.read(move |tx| Ok(view(tx, find(tx, &id)?))).await
}

pub(super) fn usual() -> Registration {
    Registration {
        argv: Vec::new(),
        env: BTreeMap::new(),
        mounts: Vec::new(),
        network: false,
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
        registration: Json(usual()),
        secrets: Json(BTreeMap::new()),
        team_ids: Json(Vec::new()),
        created_at: tx.now,
    }
}

pub async fn create(caller: &Caller, draft: CommandDraft) -> Result<CommandView, Problem> {
    caller
        .write(move |tx| {
            tx.actor.require_admin()?;
            let blank = blank(tx, required("name", draft.name.clone())?);
            save(tx, blank, draft)
        })
        .await
}

pub async fn update(caller: &Caller, id: CommandId, draft: CommandDraft) -> Result<CommandView, Problem> {
    caller
        .write(move |tx| {
            let command = find(tx, &id)?;
            tx.actor.require_admin()?;
            save(tx, command.clone(), draft)
        })
        .await
}

pub(super) fn save(
    tx: &mut Transaction<'_>,
    mut command: Command,
    draft: CommandDraft,
) -> Result<CommandView, Problem> {
    let catalog = tx.catalog;
    command.name = text::slug("name", &draft.name.unwrap_or(command.name))?;
    let others = catalog.commands.values().filter(|other| other.id != command.id);
    require_unique("command", &command.name, others.map(|other| &other.name))?;
    if let Some(mut teams) = draft.team_ids {
        if let Some(unknown) = teams.iter().find(|team| !catalog.teams.contains_key(team)) {
            return Err(Code::InvalidRequest.at("teamIds", format!("there is no team {unknown}")));
        }
        teams.sort();
        teams.dedup();
        command.team_ids = Json(teams);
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
                let sealed = tx
                    .app_state
                    .vault
                    .seal(command.id.as_str(), &Secret::new(value.replace("\r\n", "\n")))?;
                command.secrets.0.insert(name, sealed);
            }
        }
    }
    let own = command.registration.0;
    command.registration = Json(Registration {
        argv: draft.argv.unwrap_or(own.argv),
        env: draft.env.unwrap_or(own.env),
        mounts: draft.mounts.unwrap_or(own.mounts),
        network: draft.network.unwrap_or(own.network),
        timeout_seconds: draft.timeout_seconds.unwrap_or(own.timeout_seconds),
        max_output_bytes: draft.max_output_bytes.unwrap_or(own.max_output_bytes),
        repeatable: draft.repeatable.unwrap_or(own.repeatable),
        unsandboxed: draft.unsandboxed.unwrap_or(own.unsandboxed),
        max_cost_usd: draft.max_cost_usd.unwrap_or(own.max_cost_usd),
        cost_pointer: draft.cost_pointer.unwrap_or(own.cost_pointer),
    });
    command.registration.check(command.secrets.keys())?;
    command.save(tx.conn)?;
    let (before, after) = (catalog.commands.get(&command.id).map(|own| view(tx, own)), view(tx, &command));
    let action = if before.is_some() { "update" } else { "create" };
    tx.audit(action, ("Command", command.id.as_str(), &command.name), before, &after)?;
    Ok(after)
}

/// Grants it to one team or takes it away, if that changes anything.
pub(super) fn grant(
    tx: &mut Transaction<'_>,
    command: &Command,
    team: &TeamId,
    granted: bool,
) -> Result<(), Problem> {
    if command.team_ids.contains(team) == granted {
        return Ok(());
    }
    let others = command.team_ids.iter().filter(|other| *other != team);
    let team_ids = Some(others.chain(granted.then_some(team)).cloned().collect());
    save(tx, command.clone(), CommandDraft { team_ids, ..CommandDraft::default() }).map(drop)
}

/// Steps that name it fail from then on, as they do when it is no longer granted.
pub async fn delete(caller: &Caller, id: CommandId) -> Result<(), Problem> {
    caller
        .write(move |tx| {
            let command = find(tx, &id)?;
            tx.actor.require_admin()?;
            command.delete(tx.conn)?;
            tx.audit("delete", ("Command", id.as_str(), &command.name), view(tx, command), ())
        })
        .await
}

/// Whether this server can build a sandbox.
pub async fn test_sandbox(caller: &Caller) -> Result<Trial, Problem> {
    caller.actor().await?.require_admin()?;
    Ok(Trial::of(sandbox::test().await))
}

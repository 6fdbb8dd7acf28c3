//! What people do. Each function authorizes, validates, writes and audits, for pages and the API alike.

pub mod access;
pub mod accounts;
pub mod alerts;
pub mod app_secrets;
pub mod automations;
pub mod callback_endpoints;
pub mod commands;
pub mod connections;
pub mod decisions;
pub mod deliveries;
pub mod endpoints;
pub mod event_endpoints;
pub mod files;
pub mod git_hosts;
pub mod grants;
pub mod holds;
pub mod hooks;
pub mod hooks_file;
pub mod imports;
pub mod integrations;
pub mod jira;
pub mod mailboxes;
pub mod messages;
pub mod monitoring;
pub mod organizations;
mod passwords;
pub mod pauses;
pub mod replays;
pub mod runs;
pub mod schedules;
pub mod seed;
pub mod services;
pub mod settings;
pub mod spend;
pub mod sso;
pub mod status_bar;
pub mod team_secrets;
pub mod teams;
pub mod template_webhooks;
pub mod templates;
pub mod tokens;
pub mod triggers;
pub mod users;

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};

use crate::domain::ids::{AuditId, UserId};
use crate::domain::problem::{Code, Problem};
use crate::domain::text::clip;
use crate::domain::time::Timestamp;
use crate::engine::Engine;
use crate::policy::permissions::{Access, Actor};
use crate::state::AppState;
use crate::store::catalog::{Catalog, CatalogLock};
use crate::store::ledger::audit::AuditEntry;
use crate::store::ledger::{Page, Window};
use crate::store::models::Owner;
use crate::store::{Conn, Json};

/// Someone who has proved who they are.
#[derive(Clone)]
pub struct Caller {
    pub engine: Arc<Engine>,
    /// `None` is whoever runs a command on the server.
    pub user: Option<UserId>,
}

/// One transaction on their behalf. Their roles are read inside it, so a revoked one never lingers.
pub(crate) struct Transaction<'a> {
    pub conn: &'a mut Conn,
    pub catalog: &'a Catalog,
    app_state: &'a AppState,
    pub actor: Actor,
    pub now: Timestamp,
    /// Whether an update that changes nothing gets an audit entry. Applying files makes one for every entry.
    audits_idle_updates: bool,
    /// Every change is audited, so this says whether the catalog is out of date.
    has_audited: bool,
}

impl Caller {
    pub fn operator(engine: Arc<Engine>) -> Self {
        Self { engine, user: None }
    }

    pub async fn actor(&self) -> Result<Actor, Problem> {
        self.read(|tx| Ok(tx.actor.clone())).await
    }

    fn transact<T>(
        &self,
        conn: &mut Conn,
        catalog: &Catalog,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let actor = match &self.user {
            Some(id) => Actor::of(
                catalog,
                catalog.user(id).map_err(|_| Code::Unauthenticated.because("This user has been removed."))?,
            ),
            None => Actor::operator(),
        };
        work(&mut Transaction::new(conn, catalog, &self.engine.app_state, actor))
    }

    pub(crate) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let (caller, store) = (self.clone(), self.engine.app_state.store.clone());
        let query = move |conn: &mut Conn| {
            let catalog = store.catalog_at(conn, CatalogLock::None)?;
            caller.transact(conn, &catalog, work)
        };
        self.engine.app_state.store.read(query).await
    }

    /// A write that leaves configuration as it is.
    async fn act<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let (caller, store) = (self.clone(), &self.engine.app_state.store);
        let change = move |conn: &mut Conn| {
            let catalog = caller.engine.app_state.store.catalog_at(conn, CatalogLock::Shared)?;
            caller.transact(conn, &catalog, work)
        };
        store.write(change).await.inspect(|_| store.work_queued().notify_one())
    }

    async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let caller = self.clone();
        self.engine.app_state.store.configure(move |conn, catalog| caller.transact(conn, catalog, work)).await
    }
}

impl<'a> Transaction<'a> {
    fn new(conn: &'a mut Conn, catalog: &'a Catalog, app_state: &'a AppState, actor: Actor) -> Self {
        let now = app_state.clock.now();
        Self { conn, catalog, app_state, actor, now, audits_idle_updates: true, has_audited: false }
    }

    pub fn access(&self, owner: &Owner) -> Access {
        self.actor.access(self.catalog, owner)
    }

    /// Records a change to `(entity, id, name)`. Give views, which hold no secrets; `()` is nothing.
    fn audit(
        &mut self,
        action: &str,
        (entity, id, name): (&str, &str, &str),
        before: impl Serialize,
        after: impl Serialize,
    ) -> Result<(), Problem> {
        let (before, after) = (json!(before), json!(after));
        if action == "update" && before == after && !self.audits_idle_updates {
            return Ok(());
        }
        self.has_audited = true;
        let changed = |own: &Value, other: &Value| -> Map<String, Value> {
            let members = own.as_object().into_iter().flatten();
            let differs =
                |(key, value): &(&String, &Value)| *key != "canManage" && other[key.as_str()] != **value;
            members.filter(differs).map(|(key, value)| (key.clone(), value.clone())).collect()
        };
        let now = self.app_state.clock.now();
        let entry = AuditEntry {
            id: AuditId::new(now),
            actor: self.actor.name().to_owned(),
            action: action.to_owned(),
            entity: entity.to_owned(),
            entity_id: id.to_owned(),
            name: name.to_owned(),
            detail: Json(json!({ "before": changed(&before, &after), "after": changed(&after, &before) })),
            created_at: now,
        };
        Ok(entry.insert(self.conn)?)
    }
}

#[derive(Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct AuditQuery {
    pub entity: Option<String>,
    pub entity_id: Option<String>,
}

pub async fn audit_log(
    caller: &Caller,
    query: AuditQuery,
    window: Window,
) -> Result<Page<AuditEntry>, Problem> {
    caller
        .read(move |tx| {
            tx.actor.require_admin()?;
            let [entity, id] =
                [query.entity, query.entity_id].map(|typed| typed.map(|typed| clip(typed.trim(), 100)));
            Ok(AuditEntry::list(tx.conn, entity.as_deref(), id.as_deref(), &window)?)
        })
        .await
}

/// For members of a change, where null clears a value and absence leaves it.
fn given<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

fn or_default<'de, T: Deserialize<'de> + Default, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

fn required<T>(field: &str, value: Option<T>) -> Result<T, Problem> {
    value.ok_or_else(|| Code::InvalidRequest.at(field, "is required"))
}

/// Refuses a name that, case aside, one of `others` has.
fn require_unique<'a>(
    noun: &str,
    name: &str,
    mut others: impl Iterator<Item = &'a String>,
) -> Result<(), Problem> {
    match others.any(|other| other.to_lowercase() == name.to_lowercase()) {
        true => Err(Code::Conflict.at("name", format!("there is already a {noun} called {name}"))),
        false => Ok(()),
    }
}

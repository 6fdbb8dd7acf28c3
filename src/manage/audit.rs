//! Writing and reading the audit log.

use super::prelude::*;
use crate::domain::audit::{AuditDetail, AuditedChange, Change, REPLACED_SECRET, kind_of_id};
use crate::domain::sentence::Sentence;
use crate::domain::text::clip;
use crate::store::ledger::audit::AuditEntry;
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::runs::Run;
use crate::store::{Conn, QueryResult};

/// What an audit entry is about: the kind of entity, its id and its name.
pub(super) type AuditTarget<'a> = (AuditKind, &'a str, &'a str);

impl Transaction<'_> {
    /// Records a change. Pass views, which hold no secrets, or `()` for a state that does not exist.
    pub(super) fn audit(
        &mut self,
        action: AuditAction,
        entity: AuditTarget<'_>,
        before: impl Serialize,
        after: impl Serialize,
    ) -> Result<()> {
        self.audit_values(action, entity, &json!(before), &json!(after))
    }

    /// Records an `update`, or a `create` if there was nothing before.
    pub(super) fn audit_save<T: Serialize>(
        &mut self,
        entity: AuditTarget<'_>,
        before: Option<T>,
        after: &T,
    ) -> Result<()> {
        self.audit(
            if before.is_some() { AuditAction::Update } else { AuditAction::Create },
            entity,
            before,
            after,
        )
    }

    fn audit_values(
        &mut self,
        action: AuditAction,
        (entity, id, name): AuditTarget<'_>,
        before: &Value,
        after: &Value,
    ) -> Result<()> {
        if action == AuditAction::Update && before == after && !self.audits_unchanged {
            return Ok(());
        }
        self.has_audited = true;
        let now = self.app_state.clock.now();
        let mut entry = AuditEntry {
            id: AuditId::new(now),
            actor: self.actor.name().to_owned(),
            action,
            entity,
            entity_id: id.to_owned(),
            name: name.to_owned(),
            detail: Json(AuditDetail::between(before, after)),
            created_at: now,
        };
        name_from_catalog(self.catalog, &mut entry);
        name_the_event(self.conn, &mut entry)?;
        Ok(entry.insert(self.conn)?)
    }
}

impl Caller {
    /// Records, in a transaction of its own, something that the engine or a git host has done for the caller.
    pub(super) fn audit(
        &self,
        action: AuditAction,
        (entity, id, name): AuditTarget<'_>,
        after: Value,
    ) -> TxFuture<'_, ()> {
        let [id, name] = [id, name].map(str::to_owned);
        self.write(move |tx| tx.audit(action, (entity, &id, &name), (), after))
    }
}

/// A view for the audit log, which also says whether a secret was given in place of a stored one.
pub(super) fn noting_secret(view: impl Serialize, is_replaced: bool) -> Value {
    let mut view = json!(view);
    if let Some(members) = view.as_object_mut().filter(|_| is_replaced) {
        members.insert(REPLACED_SECRET.to_owned(), true.into());
    }
    view
}

/// The ids that the entry's sentence needs names for.
fn unnamed_ids(entry: &AuditEntry) -> Vec<String> {
    // The entries of a template's webhook are filed under the template, with the webhook's own name.
    let needs_own =
        entry.entity == AuditKind::WorkflowTemplate && entry.detail.names.get(&entry.entity_id).is_none();
    entry.detail.unnamed_ids().into_iter().chain(needs_own.then(|| entry.entity_id.clone())).collect()
}

fn present_name(catalog: &Catalog, id: &str) -> Option<String> {
    let name = match kind_of_id(id)? {
        AuditKind::Organization => &catalog.organizations.get(&id.parse::<OrganizationId>().ok()?)?.name,
        AuditKind::Team => &catalog.teams.get(&id.parse::<TeamId>().ok()?)?.name,
        AuditKind::User => return Some(catalog.users.get(&id.parse::<UserId>().ok()?)?.email.to_string()),
        AuditKind::Connection => &catalog.connections.get(&id.parse::<ConnectionId>().ok()?)?.full_name,
        AuditKind::Endpoint => &catalog.endpoints.get(&id.parse::<EndpointId>().ok()?)?.name,
        AuditKind::Service => &catalog.services.get(&id.parse::<ServiceId>().ok()?)?.name,
        AuditKind::WorkflowTemplate => &catalog.templates.get(&id.parse::<TemplateId>().ok()?)?.name,
        AuditKind::Automation => &catalog.automations.get(&id.parse::<AutomationId>().ok()?)?.name,
        AuditKind::Mailbox => &catalog.mailboxes.get(&id.parse::<MailboxId>().ok()?)?.name,
        AuditKind::CallbackEndpoint => {
            &catalog.callback_endpoints.get(&id.parse::<CallbackEndpointId>().ok()?)?.name
        }
        _ => return None,
    };
    Some(name.clone())
}

fn name_from_catalog(catalog: &Catalog, entry: &mut AuditEntry) {
    for id in unnamed_ids(entry) {
        if let Some(name) = present_name(catalog, &id) {
            entry.detail.0.names.insert(id, name);
        }
    }
}

/// Gives an entry that was stored without names those that the log itself had for the things at the time.
fn name_from_log(conn: &mut Conn, entry: &mut AuditEntry) -> QueryResult<()> {
    for id in unnamed_ids(entry) {
        if let Some(name) = AuditEntry::name_at(conn, &id, &entry.id)? {
            entry.detail.0.names.insert(id, name);
        }
    }
    Ok(())
}

/// Adds the summary of the run or the decision that the entry is about, which may be gone when the entry is read.
fn name_the_event(conn: &mut Conn, entry: &mut AuditEntry) -> QueryResult<()> {
    let id = &entry.entity_id;
    let summary = match (entry.entity, id.parse::<RunId>(), id.parse::<DecisionId>()) {
        _ if entry.detail.names.get(id).is_some() => None,
        (AuditKind::Run, Ok(run), _) => Run::find(conn, &run)?.map(|run| run.summary),
        (AuditKind::Decision, _, Ok(decision)) => {
            Decision::find(conn, &decision)?.map(|decision| decision.summary)
        }
        _ => None,
    };
    if let Some(summary) = summary {
        entry.detail.0.names.insert(entry.entity_id.clone(), summary);
    }
    Ok(())
}

/// One change: who made it, and what changed.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[schemars(rename = "AuditEntry")]
#[serde(rename_all = "camelCase")]
pub struct AuditView {
    pub id: AuditId,
    /// An email address, kept as text so that it outlives the user.
    pub actor: String,
    pub action: AuditAction,
    pub entity: AuditKind,
    pub entity_id: String,
    pub name: String,
    /// What the actor did, with the names that things had at the time.
    pub summary: Sentence,
    /// In words, every setting of a thing that was made, changed or removed.
    pub changes: Vec<Change>,
    /// `before` and `after`, with only the members that changed.
    pub detail: Value,
    pub created_at: Timestamp,
    /// The thing that it is about, as the summary names it.
    #[serde(skip)]
    pub subject: String,
    /// Whether `changes` says more than the summary.
    #[serde(skip)]
    pub is_abridged: bool,
}

impl AuditView {
    /// The page that compares a template's new version with the one before, since the audit log holds no steps.
    pub fn comparison_path(&self) -> Option<String> {
        let [before, after] = ["before", "after"].map(|side| self.detail[side]["version"].as_i64());
        let query = format!("version={}&against={}", after?, before?);
        (self.entity == AuditKind::WorkflowTemplate).then(|| format!("/templates/{}?{query}", self.entity_id))
    }
}

pub(super) fn view(tx: &Transaction<'_>, mut entry: AuditEntry) -> AuditView {
    name_from_catalog(tx.catalog, &mut entry);
    let AuditEntry { id, actor, action, entity, entity_id, name, detail: Json(detail), created_at } = entry;
    let change = AuditedChange { action, kind: entity, id: &entity_id, name: &name, detail: &detail };
    AuditView {
        summary: change.summary(),
        changes: change.changes(),
        subject: change.subject(),
        is_abridged: change.is_abridged(),
        detail: json!({ "before": detail.before, "after": detail.after }),
        id,
        actor,
        action,
        entity,
        entity_id,
        name,
        created_at,
    }
}

#[derive(Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct AuditQuery {
    pub entity: Option<AuditKind>,
    pub entity_id: Option<String>,
}

pub fn audit_log(caller: &Caller, query: AuditQuery, window: PageOptions) -> TxFuture<'_, Page<AuditView>> {
    caller.read(move |tx| {
        tx.actor.require_admin()?;
        let id = query.entity_id.map(|typed| clip(typed.trim(), 100));
        let mut page = AuditEntry::list(tx.conn, query.entity, id.as_deref(), &window)?;
        for entry in &mut page.items {
            name_from_log(tx.conn, entry)?;
            name_the_event(tx.conn, entry)?;
        }
        Ok(page.map(|entry| view(tx, entry)))
    })
}

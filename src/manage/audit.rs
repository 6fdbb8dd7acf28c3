//! Writing and reading the audit log.

use super::prelude::*;
use crate::domain::text::clip;
use crate::store::ledger::audit::AuditEntry;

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
        let entry = AuditEntry {
            id: AuditId::new(now),
            actor: self.actor.name().to_owned(),
            action,
            entity,
            entity_id: id.to_owned(),
            name: name.to_owned(),
            detail: Json(json!({ "before": differing(before, after), "after": differing(after, before) })),
            created_at: now,
        };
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

/// The members of `view` that have another value in `other`.
fn differing(view: &Value, other: &Value) -> Map<String, Value> {
    let mut members = view.as_object().cloned().unwrap_or_default();
    members.retain(|key, value| key != "canManage" && other[key.as_str()] != *value);
    members
}

#[derive(Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct AuditQuery {
    pub entity: Option<AuditKind>,
    pub entity_id: Option<String>,
}

pub fn audit_log(caller: &Caller, query: AuditQuery, window: PageOptions) -> TxFuture<'_, Page<AuditEntry>> {
    caller.read(move |tx| {
        tx.actor.require_admin()?;
        let id = query.entity_id.map(|typed| clip(typed.trim(), 100));
        Ok(AuditEntry::list(tx.conn, query.entity, id.as_deref(), &window)?)
    })
}

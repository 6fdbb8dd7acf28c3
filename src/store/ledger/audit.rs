//! Who changed what.

use super::{Page, PageOptions, windowed};
use crate::domain::audit::{AuditAction, AuditDetail, AuditKind};
use crate::store::prelude::*;
use crate::store::schema::audit;

/// One change to the configuration: who made it, and what changed.
#[derive(Debug, Clone, Queryable, Insertable)]
#[diesel(table_name = audit)]
pub struct AuditEntry {
    pub id: AuditId,
    /// An email address, kept as text so that it outlives the user.
    pub actor: String,
    pub action: AuditAction,
    pub entity: AuditKind,
    pub entity_id: String,
    pub name: String,
    pub detail: Json<AuditDetail>,
    pub created_at: Timestamp,
}

impl AuditEntry {
    pub fn insert(&self, conn: &mut Conn) -> QueryResult<()> {
        on!(conn, |conn| diesel::insert_into(audit::table).values(self).execute(conn).map(drop))
    }

    /// What a thing was called when the entry `at` was made, or else when the log first mentions it.
    pub fn name_at(conn: &mut Conn, entity_id: &str, at: &AuditId) -> QueryResult<Option<String>> {
        let naming = [AuditAction::Create, AuditAction::Update, AuditAction::Delete];
        let entries = audit::table.filter(audit::entity_id.eq(entity_id).and(audit::action.eq_any(naming)));
        let earlier = entries.clone().filter(audit::id.le(at)).order(audit::id.desc()).select(audit::name);
        if let Some(name) = on!(conn, |conn| earlier.first::<String>(conn).optional())? {
            return Ok(Some(name));
        }
        let first = on!(conn, |conn| entries.order(audit::id).first::<Self>(conn).optional())?;
        Ok(first.map(|Self { name, detail, .. }| {
            detail.before.get("name").and_then(Value::as_str).map_or(name, str::to_owned)
        }))
    }

    pub fn list(
        conn: &mut Conn,
        entity: Option<AuditKind>,
        entity_id: Option<&str>,
        window: &PageOptions,
    ) -> QueryResult<Page<Self>> {
        let rows = on!(conn, |conn| {
            let mut query = audit::table.into_boxed();
            if let Some(entity) = entity {
                query = query.filter(audit::entity.eq(entity));
            }
            if let Some(id) = entity_id {
                query = query.filter(audit::entity_id.eq(id));
            }
            windowed!(query, audit, window).load::<Self>(conn)
        })?;
        Ok(window.page(rows, |row: &Self| row.id.as_str()))
    }
}

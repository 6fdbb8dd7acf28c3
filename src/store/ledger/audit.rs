//! Who changed what.

use super::{Page, PageOptions, windowed};
use crate::domain::audit::{AuditAction, AuditKind};
use crate::store::prelude::*;
use crate::store::schema::audit;

/// One change to the configuration: who made it, and what changed.
#[derive(Debug, Clone, Queryable, Insertable, Serialize, schemars::JsonSchema)]
#[diesel(table_name = audit)]
#[serde(rename_all = "camelCase")]
pub struct AuditEntry {
    pub id: AuditId,
    /// An email address, kept as text so that it outlives the user.
    pub actor: String,
    pub action: AuditAction,
    pub entity: AuditKind,
    pub entity_id: String,
    pub name: String,
    /// `before` and `after`, with only the members that changed.
    pub detail: Json<Value>,
    pub created_at: Timestamp,
}

impl AuditEntry {
    pub fn insert(&self, conn: &mut Conn) -> QueryResult<()> {
        on!(conn, |conn| diesel::insert_into(audit::table).values(self).execute(conn).map(drop))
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

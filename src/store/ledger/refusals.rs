//! Calls refused before they were logged, counted by endpoint, reason and hour, without their bodies.

use crate::domain::refusal::RefusalCause;
use crate::store::prelude::*;
use crate::store::schema::refusals;

/// The calls that one endpoint refused for one reason in one hour.
#[derive(Debug, Clone, Queryable, Insertable, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Refusal {
    pub endpoint_id: EndpointId,
    pub hour: Timestamp,
    /// The sentence that the sender was given. It never quotes the call.
    pub reason: String,
    pub calls: i64,
    pub last_at: Timestamp,
    /// `None` in rows that were stored before causes were.
    #[serde(skip)]
    pub cause: Option<Json<RefusalCause>>,
}

impl Refusal {
    pub fn add(&self, conn: &mut Conn) -> QueryResult<()> {
        let upsert =
            diesel::insert_into(refusals::table).values(self).on_conflict(refusals::table.primary_key());
        on!(conn, |conn| upsert
            .do_update()
            .set((
                refusals::calls.eq(refusals::calls + self.calls),
                refusals::last_at.eq(self.last_at),
                refusals::cause.eq(&self.cause)
            ))
            .execute(conn)
            .map(drop))
    }

    /// Newest first.
    pub fn recent(conn: &mut Conn, endpoint: &EndpointId, limit: i64) -> QueryResult<Vec<Self>> {
        let query = refusals::table
            .filter(refusals::endpoint_id.eq(endpoint))
            .order(refusals::last_at.desc())
            .limit(limit);
        on!(conn, |conn| query.load(conn))
    }
}

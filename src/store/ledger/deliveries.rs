//! The delivery log: everything verified that arrived, and why each automation did or did not act.

use diesel::prelude::*;

use super::{Page, Sight, Window, containing, in_sight, windowed};
use crate::domain::headers::Headers;
use crate::domain::ids::{AutomationId, ConnectionId, DeliveryId, EndpointId, TeamId};
use crate::domain::keys::OwnerKey;
use crate::domain::payload::Payload;
use crate::domain::time::Timestamp;
use crate::domain::trace::{Entry, Fate};
use crate::store::conn::{insert_all, on};
use crate::store::schema::deliveries;
use crate::store::{Conn, Json};

#[derive(Debug, Clone, Queryable, Selectable, Insertable)]
#[diesel(table_name = deliveries, treat_none_as_default_value = false)]
pub struct Delivery {
    pub id: DeliveryId,
    /// `None` when a person asked.
    pub endpoint_id: Option<EndpointId>,
    pub owner_key: OwnerKey,
    pub team_id: Option<TeamId>,
    pub connection_id: Option<ConnectionId>,
    /// The sender's name for it.
    pub event: String,
    pub summary: String,
    /// The furthest any entry of the trace got.
    pub result: Fate,
    pub trace: Json<Vec<Entry>>,
    pub received_at: Timestamp,
    pub headers: Json<Headers>,
}

#[derive(Debug, Clone, Default)]
pub struct DeliveryFilter {
    /// Any of these; empty is all. It is what the index is on, so give it with the others.
    pub owner_keys: Vec<OwnerKey>,
    /// Deliveries this automation looked at, or that no automation did.
    pub automation_id: Option<AutomationId>,
    pub endpoint_id: Option<EndpointId>,
    pub result: Option<Fate>,
}

impl Delivery {
    pub fn insert_all(conn: &mut Conn, rows: &[(Self, Option<Payload>)]) -> QueryResult<()> {
        insert_all!(conn, deliveries::table, rows, |(row, body)| (
            row,
            deliveries::body.eq(body.as_ref().map(Payload::packed))
        ));
        Ok(())
    }

    /// With its packed body, unless that could not be read.
    pub fn find(conn: &mut Conn, id: &DeliveryId) -> QueryResult<Option<(Self, Option<Vec<u8>>)>> {
        on!(conn, |conn| deliveries::table
            .find(id)
            .select((Self::as_select(), deliveries::body))
            .first(conn)
            .optional())
    }

    pub fn list(
        conn: &mut Conn,
        sight: &Sight,
        filter: &DeliveryFilter,
        window: &Window,
    ) -> QueryResult<Page<Self>> {
        let rows = on!(conn, |conn| {
            let mut query = in_sight!(deliveries, sight);
            if !filter.owner_keys.is_empty() {
                query = query.filter(deliveries::owner_key.eq_any(&filter.owner_keys));
            }
            if let Some(id) = &filter.automation_id {
                let names = |id: &str| {
                    deliveries::trace.like(containing(&format!(r#""automationId":{id}"#))).escape('\\')
                };
                query = query.filter(names(&format!(r#""{id}""#)).or(names("null")));
            }
            if let Some(id) = &filter.endpoint_id {
                query = query.filter(deliveries::endpoint_id.eq(id));
            }
            if let Some(result) = filter.result {
                query = query.filter(deliveries::result.eq(result));
            }
            windowed!(query, deliveries, window).select(Self::as_select()).load(conn)
        })?;
        Ok(window.page(rows, |row: &Self| row.id.as_str()))
    }
}

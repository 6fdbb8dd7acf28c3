//! Looking through what an automation may have heard, without reading the traces and bodies of what is not for it.

use super::deliveries::Delivery;
use super::index_ranges::{self, END, IndexRange, range_query, unindexed};
use super::search::containing;
use super::{Page, PageOptions, Visibility, visible};
use crate::domain::keys::OwnerKey;
use crate::domain::trace::TraceResult;
use crate::store::models::Automation;
use crate::store::prelude::*;
use crate::store::schema::{decisions, deliveries};

/// As much of a delivery as tells what kind of events it brought.
#[derive(Queryable, Selectable)]
#[diesel(table_name = deliveries)]
pub struct DeliveryGlimpse {
    pub id: DeliveryId,
    pub endpoint_id: Option<EndpointId>,
    /// The sender's name for it.
    pub event: String,
    pub result: TraceResult,
    /// What its receiver read, as JSON.
    pub events: Option<String>,
    pub received_at: Timestamp,
}

/// The ids of the deliveries at these places that the automation looked at or could have, newest first.
pub fn ids(
    conn: &mut Conn,
    visibility: &Visibility,
    automation: &Automation,
    places: &[OwnerKey],
    window: &PageOptions,
) -> QueryResult<Page<String>> {
    let ranges =
        IndexRange::at_most(places.iter().map(|key| IndexRange::of("owner_key = ", key.as_str())).collect());
    let (items, next) = index_ranges::gather(&ranges, &[], ("", END), window, |span| {
        on!(conn, |conn| {
            let query = range_query!(deliveries, span);
            if !span.is_filtered {
                return query.load(conn);
            }
            let is_open_to_it =
                deliveries::endpoint_id.is_not_null().and(deliveries::received_at.ge(automation.created_at));
            let names_it = deliveries::trace.like(containing(automation.id.as_str())).escape('\\');
            visible!(query, deliveries, visibility)
                .filter(unindexed!(deliveries::owner_key).eq_any(places))
                .filter(is_open_to_it.or(names_it))
                .load(conn)
        })
    })?;
    Ok(Page { items, next })
}

/// Newest first.
pub fn glimpses(conn: &mut Conn, ids: &[String]) -> QueryResult<Vec<DeliveryGlimpse>> {
    let rows = deliveries::table.filter(deliveries::id.eq_any(ids)).order(deliveries::id.desc());
    on!(conn, |conn| rows.select(DeliveryGlimpse::as_select()).load(conn))
}

/// Each delivery with what its receiver read, newest first.
pub fn with_events(conn: &mut Conn, ids: &[DeliveryId]) -> QueryResult<Vec<(Delivery, Option<String>)>> {
    let rows = deliveries::table.filter(deliveries::id.eq_any(ids)).order(deliveries::id.desc());
    on!(conn, |conn| rows.select((Delivery::as_select(), deliveries::events)).load(conn))
}

/// The deliveries of an automation's newest decisions, however much else has arrived since.
pub fn decided(
    conn: &mut Conn,
    automation: &AutomationId,
    now: Timestamp,
    most: usize,
) -> QueryResult<Vec<DeliveryId>> {
    let newest = decisions::table
        .filter(decisions::automation_id.eq(automation))
        .filter(decisions::id.lt(DecisionId::horizon(now)))
        .order(decisions::id.desc())
        .limit(most as i64)
        .select(decisions::delivery_id);
    let ids: Vec<Option<DeliveryId>> = on!(conn, |conn| newest.load(conn))?;
    Ok(ids.into_iter().flatten().collect())
}

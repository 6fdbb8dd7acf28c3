//! How much room the delivery log takes, and making it take less.

use std::collections::BTreeMap;

use diesel::dsl::sql;
use diesel::sql_types::BigInt;

use super::retention::BATCH;
use crate::store::prelude::*;
use crate::store::schema::deliveries;

// Both databases answer `octet_length` without reading the value.
const BODY_BYTES: &str =
    "coalesce(octet_length(body), 0) + coalesce(octet_length(parts), 0) + coalesce(octet_length(query), 0)";
const OTHER_BYTES: &str = "octet_length(trace) + octet_length(headers) + coalesce(octet_length(events), 0)";

/// The parts of the delivery log that can be removed to make room, in the order that they go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LogPart {
    Bodies,
    Rows,
}

/// The size of each team's log in bytes; `None` is the platform. It is added up here, because to group rows SQLite would
/// first copy every body into memory.
pub fn sizes(conn: &mut Conn) -> QueryResult<BTreeMap<Option<TeamId>, i64>> {
    let (mut sizes, mut after) = (BTreeMap::new(), String::new());
    loop {
        let bytes = sql::<BigInt>(&format!("CAST({BODY_BYTES} + {OTHER_BYTES} AS BIGINT)"));
        let query =
            deliveries::table.filter(deliveries::id.gt(after)).order(deliveries::id).limit(BATCH as i64);
        let query = query.select((deliveries::id, deliveries::team_id, bytes));
        let rows: Vec<(DeliveryId, Option<TeamId>, i64)> = on!(conn, |conn| query.load(conn))?;
        let Some((last, ..)) = rows.last() else { return Ok(sizes) };
        after = last.to_string();
        for (_, team, bytes) in rows {
            *sizes.entry(team).or_default() += bytes;
        }
    }
}

/// A team's oldest deliveries after `after` that still have this part, each with the bytes that removing it would free.
pub fn oldest(
    conn: &mut Conn,
    team: Option<&TeamId>,
    layer: LogPart,
    after: Option<&DeliveryId>,
) -> QueryResult<Vec<(DeliveryId, i64)>> {
    let bytes = if layer == LogPart::Bodies { BODY_BYTES } else { OTHER_BYTES };
    on!(conn, |conn| {
        let mut query = deliveries::table
            .filter(deliveries::id.gt(after.map_or("", DeliveryId::as_str)))
            .select((deliveries::id, sql::<BigInt>(&format!("CAST({bytes} AS BIGINT)"))))
            .into_boxed();
        query = match team {
            Some(team) => query.filter(deliveries::team_id.eq(team)),
            None => query.filter(deliveries::team_id.is_null()),
        };
        if layer == LogPart::Bodies {
            query = query.filter(deliveries::body.is_not_null());
        }
        query.order(deliveries::id).limit(BATCH as i64).load(conn)
    })
}

pub fn take(conn: &mut Conn, layer: LogPart, ids: &[DeliveryId]) -> QueryResult<usize> {
    let rows = deliveries::table.filter(deliveries::id.eq_any(ids));
    let nothing = (
        deliveries::body.eq(None::<Vec<u8>>),
        deliveries::parts.eq(None::<Vec<u8>>),
        deliveries::query.eq(None::<String>),
    );
    match layer {
        LogPart::Bodies => on!(conn, |conn| diesel::update(rows).set(nothing).execute(conn)),
        LogPart::Rows => on!(conn, |conn| diesel::delete(rows).execute(conn)),
    }
}

/// Deletes one batch of the bodies from before the cutoff, and says how many.
pub fn bodies(conn: &mut Conn, cutoff: Timestamp) -> QueryResult<usize> {
    let old = deliveries::table
        .filter(deliveries::id.lt(DeliveryId::floor(cutoff)))
        .filter(deliveries::body.is_not_null());
    let ids: Vec<DeliveryId> = on!(conn, |conn| old.select(deliveries::id).limit(BATCH as i64).load(conn))?;
    take(conn, LogPart::Bodies, &ids)
}

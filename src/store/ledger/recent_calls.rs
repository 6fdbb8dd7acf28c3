//! The last things that an endpoint was told.

use diesel::dsl::sql;
use diesel::sql_types::Bool;

use crate::domain::keys::OwnerKey;
use crate::store::prelude::*;
use crate::store::schema::deliveries;

/// A call whose events were read. Its body and query are there if the endpoint keeps them.
#[derive(Queryable)]
pub struct RecentCall {
    pub received_at: Timestamp,
    pub events: Option<String>,
    pub body: Option<Vec<u8>>,
    pub query: Option<String>,
}

/// The endpoint's latest small calls between two times, newest first.
pub fn list(
    conn: &mut Conn,
    owner: &OwnerKey,
    endpoint: &EndpointId,
    (from, now): (Timestamp, Timestamp),
    most: usize,
) -> QueryResult<Vec<RecentCall>> {
    on!(conn, |conn| deliveries::table
        .filter(deliveries::owner_key.eq(owner))
        .filter(deliveries::id.between(DeliveryId::floor(from), DeliveryId::horizon(now)))
        .filter(deliveries::endpoint_id.eq(endpoint))
        .filter(sql::<Bool>("length(events) < 4096 AND coalesce(length(body), 0) < 4096"))
        .order(deliveries::id.desc())
        .limit(most as i64)
        .select((deliveries::received_at, deliveries::events, deliveries::body, deliveries::query))
        .load(conn))
}

//! The last thing that an endpoint was told.

use crate::domain::keys::OwnerKey;
use crate::store::prelude::*;
use crate::store::schema::deliveries;

/// The recorded events of the endpoint's latest call between two times. A call that was refused has none.
pub fn recording(
    conn: &mut Conn,
    owner: &OwnerKey,
    endpoint: &EndpointId,
    (from, now): (Timestamp, Timestamp),
) -> QueryResult<Option<String>> {
    let latest = deliveries::table
        .filter(deliveries::owner_key.eq(owner))
        .filter(deliveries::id.between(DeliveryId::floor(from), DeliveryId::horizon(now)))
        .filter(deliveries::endpoint_id.eq(endpoint))
        .filter(deliveries::events.is_not_null())
        .order(deliveries::id.desc())
        .select(deliveries::events.assume_not_null());
    on!(conn, |conn| latest.first(conn).optional())
}

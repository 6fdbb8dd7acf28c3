//! The lease on the relay: the one worker that tells Temporal of due runs. While it is held, servers know that there are workers.
//!
//! This lease has no fence, since telling a workflow twice does no harm.

use std::time::Duration;

use crate::store::prelude::*;
use crate::store::schema::temporal_relay::dsl::{held_until, holder, id, temporal_relay};

/// How long the lease may be free before the embedded queue takes over, so that a worker can restart.
const VACANCY: Duration = Duration::from_secs(20);

pub fn has_workers(conn: &mut Conn, now: Timestamp) -> QueryResult<bool> {
    let held = temporal_relay.filter(held_until.gt(now - VACANCY));
    on!(conn, |conn| diesel::select(diesel::dsl::exists(held)).get_result(conn))
}

/// Takes the lease or renews it, unless another worker has it.
pub fn hold(conn: &mut Conn, worker: i64, now: Timestamp, until: Timestamp) -> QueryResult<bool> {
    let term = (holder.eq(worker), held_until.eq(until));
    let first = diesel::insert_into(temporal_relay).values((id.eq(1), term));
    on!(conn, |conn| first.on_conflict_do_nothing().execute(conn))?;
    let open = temporal_relay.filter(holder.eq(worker).or(held_until.le(now)));
    on!(conn, |conn| diesel::update(open).set(term).execute(conn).map(|rows| rows > 0))
}

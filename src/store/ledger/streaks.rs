//! How many of each automation's runs have failed in a row.

use crate::store::prelude::*;
use crate::store::schema::streaks;

/// Failures are counted one at a time from here until the transaction ends.
pub fn length(conn: &mut Conn, automation: &AutomationId) -> QueryResult<u32> {
    conn.lock(["streaks"])?;
    let query = streaks::table.find(automation).select(streaks::failures);
    Ok(on!(conn, |conn| query.first(conn).optional())?.map_or(0, i32::unsigned_abs))
}

/// Counts one more failure, and returns the count.
pub fn lengthen(conn: &mut Conn, automation: &AutomationId) -> QueryResult<u32> {
    let upsert = diesel::insert_into(streaks::table)
        .values((streaks::automation_id.eq(automation), streaks::failures.eq(1)))
        .on_conflict(streaks::automation_id)
        .do_update()
        .set(streaks::failures.eq(streaks::failures + 1))
        .returning(streaks::failures);
    on!(conn, |conn| upsert.get_result(conn).map(i32::unsigned_abs))
}

pub fn end(conn: &mut Conn, automation: &AutomationId) -> QueryResult<()> {
    on!(conn, |conn| diesel::delete(streaks::table.find(automation)).execute(conn).map(drop))
}

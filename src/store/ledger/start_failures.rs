//! Which alert counts each decision that failed to start.

use diesel::dsl::count_star;

use crate::store::prelude::*;
use crate::store::schema::decisions;

const CHUNK: usize = 1000;

pub fn mark_counted(conn: &mut Conn, ids: &[DecisionId], alert: &AlertId) -> QueryResult<()> {
    for ids in ids.chunks(CHUNK) {
        let change = diesel::update(decisions::table.filter(decisions::id.eq_any(ids)));
        on!(conn, |conn| change.set(decisions::alert_id.eq(alert)).execute(conn))?;
    }
    Ok(())
}

/// How many of these decisions the alert counts.
pub fn counted_by(conn: &mut Conn, ids: &[DecisionId], alert: &AlertId) -> QueryResult<i64> {
    let mut total = 0;
    for ids in ids.chunks(CHUNK) {
        let counted =
            decisions::table.filter(decisions::id.eq_any(ids)).filter(decisions::alert_id.eq(alert));
        total += on!(conn, |conn| counted.select(count_star()).get_result::<i64>(conn))?;
    }
    Ok(total)
}

//! The lines in which held decisions are gathered into batches. Whoever changes one holds its automation's lock.

use diesel::dsl::{count_star, max, sql};
use diesel::sql_types::BigInt;

use super::holds::Hold;
use crate::domain::guards::batching::{Batch, Batching, Gathered, LineSize};
use crate::domain::guards::holding::HeldFor;
use crate::store::prelude::*;
use crate::store::schema::holds;

/// The batch at the front of a line, and its decisions in order. There is at least one.
pub struct Front {
    pub batch: Batch,
    pub holds: Vec<Hold>,
}

impl Front {
    /// `None` if the line is empty.
    pub fn of(conn: &mut Conn, line: &Key, batching: Batching, now: Timestamp) -> QueryResult<Option<Self>> {
        let query = holds::table.filter(holds::line.eq(line)).order(holds::place);
        let mut holds: Vec<Hold> = on!(conn, |conn| query.limit(batching.max_events as i64).load(conn))?;
        let Some(head) = holds.first() else { return Ok(None) };
        let gathered = |hold: &Hold| Gathered { at: hold.first_at, bytes: hold.batch_bytes.unwrap_or(0) };
        let batch = batching.front(holds.iter().map(gathered), head.held_for, head.hurried_at, now);
        holds.truncate(batch.events);
        Ok(Some(Self { batch, holds }))
    }

    pub fn has(&self, id: &DecisionId) -> bool {
        self.holds.iter().any(|hold| hold.decision_id == *id)
    }
}

/// The places of those of these decisions that are held.
pub fn holds_of(conn: &mut Conn, ids: &[&DecisionId]) -> QueryResult<Vec<Hold>> {
    let mut found = Vec::new();
    for ids in ids.chunks(1000) {
        let query = holds::table.filter(holds::decision_id.eq_any(ids.iter().copied()));
        found.extend(on!(conn, |conn| query.load::<Hold>(conn))?);
    }
    Ok(found)
}

/// How much a line holds, and the place of its last.
pub fn extent(conn: &mut Conn, line: &Key) -> QueryResult<(LineSize, i64)> {
    // PostgreSQL would make the sum a decimal.
    let bytes = sql::<BigInt>("CAST(COALESCE(SUM(batch_bytes), 0) AS BIGINT)");
    let query = holds::table.filter(holds::line.eq(line)).select((count_star(), bytes, max(holds::place)));
    let (events, bytes, last): (i64, i64, Option<i64>) = on!(conn, |conn| query.get_result(conn))?;
    Ok((LineSize { events, bytes }, last.unwrap_or(0)))
}

/// Has the first of a line judged again now, if it waits only for its window.
pub fn wake(conn: &mut Conn, line: &Key, now: Timestamp) -> QueryResult<()> {
    let head = super::holds::head(conn, line)?;
    match head.filter(|head| head.held_for == HeldFor::Batch && head.due_at > now) {
        Some(head) => Hold { due_at: now, ..head }.save(conn),
        None => Ok(()),
    }
}

/// Ends the window of everything that a line holds now.
pub fn hurry(conn: &mut Conn, line: &Key, now: Timestamp) -> QueryResult<()> {
    let waiting = holds::table.filter(holds::line.eq(line)).filter(holds::hurried_at.is_null());
    on!(conn, |conn| diesel::update(waiting).set(holds::hurried_at.eq(now)).execute(conn))?;
    wake(conn, line, now)
}

/// The first event of a batch is about to end without the others. The next takes over its window and its wait, so
/// that the batch goes when it would have.
pub(super) fn hand_over(conn: &mut Conn, ending: &Hold) -> QueryResult<()> {
    if !ending.is_gathered() {
        return Ok(());
    }
    let head = super::holds::head(conn, &ending.line)?;
    let Some(head) = head.filter(|head| head.decision_id == ending.decision_id) else { return Ok(()) };
    let is_late = head.held_for != HeldFor::Batch;
    let Some(next) = head.next(conn)?.filter(|next| is_late || next.first_at <= head.quiet_at) else {
        return Ok(());
    };
    let Hold { first_at, quiet_at, held_for, resumed_at, .. } = head;
    Hold { first_at, quiet_at, held_for, resumed_at, ..next }.save(conn)
}

/// Takes these decisions out of their line, whose first remaining one becomes its head.
pub fn leave(conn: &mut Conn, leaving: &[&Hold]) -> QueryResult<()> {
    let Some((last, others)) = leaving.split_last() else { return Ok(()) };
    let rows = holds::table.filter(holds::decision_id.eq_any(others.iter().map(|hold| &hold.decision_id)));
    on!(conn, |conn| diesel::delete(rows).execute(conn))?;
    last.leave(conn)
}

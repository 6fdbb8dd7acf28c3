//! Deleting what has outlived its use, a batch at a time so that deliveries never wait long behind it.

use diesel::dsl::{exists, not, sql};
use diesel::sql_types::{BigInt, Bool};

use super::alerts::AlertKind;
use super::decisions::Decision;
use crate::domain::outcome::Outcome;
use crate::store::prelude::*;
use crate::store::schema::{alerts, decisions, deliveries, marks, outbox, refusals, run_logs, runs, tokens};

pub const BATCH: usize = 2000;

/// A function that deletes what is older than the cutoff, and says how many rows went.
pub type Prune = fn(&mut Conn, Timestamp) -> QueryResult<usize>;

/// Decisions that a run took are kept for ever: they are what makes a redelivery a duplicate. Held ones
/// are still to be decided.
pub fn idle_decisions(conn: &mut Conn, cutoff: Timestamp) -> QueryResult<usize> {
    let idle = Outcome::ALL.iter().filter(|outcome| !outcome.is_started_or_held());
    let old = decisions::table
        .filter(decisions::outcome.eq_any(idle))
        .filter(decisions::id.lt(DecisionId::floor(cutoff)));
    on!(conn, |conn| {
        let ids: Vec<DecisionId> = old.select(decisions::id).limit(BATCH as i64).load(conn)?;
        diesel::delete(decisions::table.filter(decisions::id.eq_any(ids))).execute(conn)
    })
}

/// A run that did not succeed keeps a transient payload for a while, so that it can be run again.
pub fn transient_payloads(conn: &mut Conn, cutoff: Timestamp) -> QueryResult<usize> {
    let ended =
        runs::table.filter(runs::id.nullable().eq(decisions::run_id)).filter(runs::finished_at.lt(cutoff));
    let kept =
        decisions::table.filter(decisions::payload_is_transient).filter(decisions::payload.is_not_null());
    // Run again gives a batch's events a later run, which reads their bodies where they are.
    let is_read_again = sql::<Bool>(
        "EXISTS (SELECT 1 FROM batch_events \
         JOIN decisions AS starts ON starts.id = batch_events.started_by \
         JOIN runs AS later ON later.id = starts.run_id \
         WHERE batch_events.decision_id = decisions.id AND (later.finished_at IS NULL OR later.finished_at >= ",
    )
    .bind::<BigInt, _>(cutoff.micros())
    .sql("))");
    let unneeded =
        kept.filter(exists(ended)).filter(not(is_read_again)).select(decisions::id).limit(BATCH as i64);
    let ids: Vec<DecisionId> = on!(conn, |conn| unneeded.load(conn))?;
    Decision::drop_transient_payloads(conn, &Vec::from_iter(&ids)).map(|()| ids.len())
}

pub fn deliveries(conn: &mut Conn, cutoff: Timestamp) -> QueryResult<usize> {
    super::suppressions::prune(conn, cutoff)?;
    let old = deliveries::table.filter(deliveries::id.lt(DeliveryId::floor(cutoff))).select(deliveries::id);
    on!(conn, |conn| {
        diesel::delete(refusals::table.filter(refusals::hour.lt(cutoff))).execute(conn)?;
        let ids: Vec<DeliveryId> = old.limit(BATCH as i64).load(conn)?;
        diesel::delete(deliveries::table.filter(deliveries::id.eq_any(ids))).execute(conn)
    })
}

/// Logs of runs, alerts, and messages that are no longer on their way. An alert stays while work waits behind it.
pub fn by_products(conn: &mut Conn, cutoff: Timestamp) -> QueryResult<usize> {
    let logged = run_logs::table.filter(run_logs::run_id.lt(RunId::floor(cutoff))).select(run_logs::run_id);
    let sent = outbox::table
        .filter(outbox::id.lt(MessageId::floor(cutoff)))
        .filter(outbox::due_at.eq(Timestamp::NEVER));
    let of_the_past = [AlertKind::DailyCap, AlertKind::Budget, AlertKind::Dropped, AlertKind::Refused];
    let over = alerts::dismissed.or(alerts::kind.eq_any(of_the_past));
    on!(conn, |conn| {
        diesel::delete(alerts::table.filter(alerts::id.lt(AlertId::floor(cutoff))).filter(over))
            .execute(conn)?;
        let runs: Vec<RunId> = logged.limit(BATCH as i64).load(conn)?;
        diesel::delete(run_logs::table.filter(run_logs::run_id.eq_any(&runs))).execute(conn)?;
        let ids: Vec<MessageId> = sent.select(outbox::id).limit(BATCH as i64).load(conn)?;
        diesel::delete(outbox::table.filter(outbox::id.eq_any(&ids))).execute(conn)?;
        Ok(runs.len().max(ids.len()))
    })
}

pub fn expired(conn: &mut Conn, now: Timestamp) -> QueryResult<usize> {
    on!(conn, |conn| {
        diesel::delete(tokens::table.filter(tokens::expires_at.lt(now))).execute(conn)?;
        let keys: Vec<String> = marks::table
            .filter(marks::expires_at.lt(now))
            .select(marks::key)
            .limit(BATCH as i64)
            .load(conn)?;
        // Checked again, because another replica may have renewed a mark since it was read.
        diesel::delete(marks::table.filter(marks::key.eq_any(keys)).filter(marks::expires_at.lt(now)))
            .execute(conn)
    })
}

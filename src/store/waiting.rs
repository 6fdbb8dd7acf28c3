//! What is waiting just now. It reads only unfinished work, so its cost does not grow with the ledger.

use diesel::dsl::{count_star, sql};
use diesel::sql_types::{BigInt, Nullable};

use super::ledger::queue::Lane;
use super::prelude::*;
use super::schema::{holds, open_runs, outbox, polls};
use crate::domain::polling::PollStall;
use crate::domain::sources::SourceKind;

/// How many items wait in one queue, and since when the oldest has waited.
pub type QueueStats = (i64, Option<Timestamp>);

/// The lengths of all queues at one moment, for the metrics.
pub struct QueueMetrics {
    /// Runs that a worker could take.
    pub ready: QueueStats,
    /// Runs whose next step needs a slot.
    pub for_slot: QueueStats,
    pub running: i64,
    pub paused: i64,
    /// Runs that sleep or wait for a person.
    pub waiting: i64,
    pub held: QueueStats,
    /// Callbacks and alerts not yet delivered or given up on.
    pub messages: QueueStats,
    pub polls: Vec<PollHealth>,
}

/// When one polled source is next due, and whether it has stalled.
#[derive(Queryable)]
pub struct PollHealth {
    pub source: SourceKind,
    pub due_at: Timestamp,
    pub stall: Option<Json<PollStall>>,
}

impl QueueMetrics {
    pub fn load(conn: &mut Conn, now: Timestamp) -> QueryResult<Self> {
        let oldest = |column: &str| sql::<Nullable<BigInt>>(&format!("MIN({column})"));
        let mut due_in = |lane: Lane| -> QueryResult<QueueStats> {
            // A run that is moved to the front is due from before it was made.
            let since = oldest("CASE WHEN due_at > created_at THEN due_at ELSE created_at END");
            let due = open_runs::table
                .filter(open_runs::lane.eq(lane))
                .filter(open_runs::leased.eq(false))
                .filter(open_runs::due_at.le(now));
            on!(conn, |conn| due.select((count_star(), since)).get_result(conn))
        };
        let (ready, for_slot) = (due_in(Lane::Light)?, due_in(Lane::Heavy)?);

        let groups = open_runs::table.group_by((open_runs::lane, open_runs::leased));
        let groups = groups.select((open_runs::lane, open_runs::leased, count_star()));
        let (mut running, mut paused, mut waiting) = (0, 0, -ready.0 - for_slot.0);
        for group in on!(conn, |conn| groups.load::<(Lane, bool, i64)>(conn))? {
            match group {
                (_, true, runs) => running += runs,
                (Lane::Paused | Lane::PausedHeavy, _, runs) => paused += runs,
                (_, _, runs) => waiting += runs,
            }
        }

        let held = holds::table.select((count_star(), oldest("first_at")));
        let unsent = outbox::table.filter(outbox::due_at.lt(Timestamp::NEVER));
        let unsent = unsent.select((count_star(), oldest("queued_at")));
        let polls = polls::table.select((polls::source, polls::due_at, polls::stall));
        Ok(Self {
            ready,
            for_slot,
            running,
            paused,
            waiting,
            held: on!(conn, |conn| held.get_result(conn))?,
            messages: on!(conn, |conn| unsent.get_result(conn))?,
            polls: on!(conn, |conn| polls.load(conn))?,
        })
    }
}

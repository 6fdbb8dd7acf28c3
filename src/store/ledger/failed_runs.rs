//! Runs that have failed: finding them, opening them again, and linking them to the runs that repeat them.
//!
//! Whoever changes a failed run holds the lock of its automation's `RUN_FAILED` alert.

use std::time::Duration;

use diesel::dsl::{count_star, sql};
use diesel::sql_types::Bool;

use super::queue::Lane;
use super::runs::Run;
use crate::store::prelude::*;
use crate::store::schema::{open_runs, runs};

/// The condition of the index `runs_that_failed`, which is used only if a query spells it the same way.
const IS_FAILED: &str = "status IN ('FAILED', 'TIMED_OUT') AND run_again_as IS NULL";

/// Each resume starts the run's fence at the next multiple of this, so no lease from before it can match.
pub(super) const FENCES_PER_RESUME: i64 = 1 << 32;

/// An automation's runs that have failed or timed out, and were not run again.
#[derive(Debug, Clone, Copy)]
pub struct FailedRuns<'a> {
    pub automation: &'a AutomationId,
    /// Leaves out those that failed before this.
    pub since: Option<Timestamp>,
}

macro_rules! failed {
    ($which:expr) => {
        runs::table
            .filter(runs::automation_id.eq($which.automation))
            .filter(sql::<Bool>(IS_FAILED))
            .filter(runs::finished_at.ge($which.since.unwrap_or(Timestamp::from_micros(i64::MIN))))
    };
}

impl FailedRuns<'_> {
    /// Oldest first.
    pub fn list(&self, conn: &mut Conn, after: Option<&RunId>, limit: i64) -> QueryResult<Vec<Run>> {
        let later = runs::id.gt(after.map_or("", RunId::as_str));
        on!(conn, |conn| failed!(self).filter(later).order(runs::id).limit(limit).load(conn))
    }

    pub fn count(&self, conn: &mut Conn) -> QueryResult<i64> {
        on!(conn, |conn| failed!(self).select(count_star()).get_result(conn))
    }

    /// Counts those up to `last` that had been resumed before they failed.
    pub fn count_resumed(&self, conn: &mut Conn, last: &RunId) -> QueryResult<i64> {
        let resumed = runs::id.le(last).and(runs::resumes.gt(0));
        on!(conn, |conn| failed!(self).filter(resumed).select(count_star()).get_result(conn))
    }
}

/// When the earliest of the runs that this alert counts failed.
pub fn first_counted_by(
    conn: &mut Conn,
    automation: &AutomationId,
    alert: &AlertId,
) -> QueryResult<Option<Timestamp>> {
    let counted = failed!(FailedRuns { automation, since: None }).filter(runs::alert_id.eq(alert));
    let first = counted.order(runs::finished_at).select(runs::finished_at);
    Ok(on!(conn, |conn| first.first::<Option<Timestamp>>(conn).optional())?.flatten())
}

/// The scope of an unfinished run. Only the queue knows it, so it is read before the run leaves the queue.
pub fn scope_of(conn: &mut Conn, run: &RunId) -> QueryResult<Option<Key>> {
    on!(conn, |conn| open_runs::table.find(run).select(open_runs::scope_key).first(conn).optional())
}

impl Run {
    /// From its first step to its end, less the time that it spent as a failed run before it was resumed.
    pub fn took(&self) -> Option<Duration> {
        let failed = Duration::from_millis(self.failed_millis.unsigned_abs());
        Some(self.finished_at?.since(self.started_at?).saturating_sub(failed))
    }

    /// Writes the members that change when a run fails, is resumed or is run again.
    pub fn save_failure(&self, conn: &mut Conn) -> QueryResult<()> {
        let members = (
            runs::resumes.eq(self.resumes),
            runs::failed_millis.eq(self.failed_millis),
            runs::run_again_as.eq(&self.run_again_as),
            runs::scope_key.eq(&self.scope_key),
            runs::alert_id.eq(&self.alert_id),
            runs::files.eq(self.files),
        );
        on!(conn, |conn| diesel::update(runs::table.find(&self.id)).set(members).execute(conn).map(drop))
    }
}

/// Stores a run that has been resumed, and puts it back in the queue. It counts as in flight from `now`.
pub fn reopen(
    conn: &mut Conn,
    run: &Run,
    scope: &Key,
    service: Option<&ServiceId>,
    lane: Lane,
    now: Timestamp,
) -> QueryResult<()> {
    run.save_progress(conn)?;
    run.save_failure(conn)?;
    super::status_comments::watch_run(conn, &run.id)?;
    let row = (
        open_runs::run_id.eq(&run.id),
        open_runs::automation_id.eq(&run.automation_id),
        open_runs::scope_key.eq(scope),
        open_runs::service_id.eq(service),
        open_runs::created_at.eq(now),
        open_runs::due_at.eq(if lane == Lane::Turn { Timestamp::NEVER } else { run.turn().min(now) }),
        open_runs::lane.eq(lane),
        open_runs::leased.eq(false),
        open_runs::fence.eq(i64::from(run.resumes) * FENCES_PER_RESUME),
    );
    on!(conn, |conn| diesel::insert_into(open_runs::table).values(row).execute(conn).map(drop))
}

//! Unfinished runs, claimed by lease. Each claim raises the run's fence, and every write a worker makes first
//! checks it, so a worker whose lease has passed to another can write nothing.

use diesel::prelude::*;

use super::runs::Run;
use crate::domain::ids::{RunId, ServiceId};
use crate::domain::keys::Key;
use crate::domain::time::Timestamp;
use crate::store::Conn;
use crate::store::conn::{insert_all, on};
use crate::store::schema::{open_runs, runs};

/// A run about to be queued, with what the guards count it under.
pub struct Queued {
    pub run: Run,
    pub scope_key: Key,
    pub service_id: Option<ServiceId>,
}

#[derive(Debug, Clone, PartialEq, Eq, Queryable)]
pub struct Lease {
    pub run_id: RunId,
    fence: i64,
}

pub fn enqueue(conn: &mut Conn, queued: &[Queued]) -> QueryResult<()> {
    insert_all!(conn, runs::table, queued, |queued| &queued.run);
    insert_all!(conn, open_runs::table, queued, |Queued { run, scope_key, service_id }| (
        open_runs::run_id.eq(&run.id),
        open_runs::scope_key.eq(scope_key),
        open_runs::service_id.eq(service_id),
        open_runs::created_at.eq(run.created_at),
        open_runs::due_at.eq(run.created_at),
        open_runs::leased.eq(false),
        open_runs::fence.eq(0_i64),
    ));
    Ok(())
}

pub fn any_due(conn: &mut Conn, now: Timestamp) -> QueryResult<bool> {
    let due = diesel::dsl::exists(open_runs::table.filter(open_runs::due_at.le(now)));
    on!(conn, |conn| diesel::select(due).get_result(conn))
}

/// A run that is being worked on, else the one due first: whether it is leased, and when it is due.
pub fn foremost(conn: &mut Conn) -> QueryResult<Option<(bool, Timestamp)>> {
    let query = open_runs::table
        .order((open_runs::leased.desc(), open_runs::due_at))
        .select((open_runs::leased, open_runs::due_at));
    on!(conn, |conn| query.first(conn).optional())
}

/// Leases the runs that have been due longest, until `until`.
pub fn claim(conn: &mut Conn, now: Timestamp, until: Timestamp, most: usize) -> QueryResult<Vec<Lease>> {
    let due = open_runs::table
        .filter(open_runs::due_at.le(now))
        .order(open_runs::due_at)
        .limit(most as i64)
        .select(open_runs::run_id);
    let ids: Vec<RunId> = match conn {
        Conn::Sqlite(conn) => due.load(conn),
        Conn::Postgres(conn) => due.for_update().skip_locked().load(conn),
    }?;
    let take = diesel::update(open_runs::table.filter(open_runs::run_id.eq_any(&ids)))
        .set((
            open_runs::due_at.eq(until),
            open_runs::leased.eq(true),
            open_runs::fence.eq(open_runs::fence + 1),
        ))
        .returning((open_runs::run_id, open_runs::fence));
    on!(conn, |conn| take.get_results(conn))
}

/// For a server that knows it is the only one: the leases it finds at start are its own, from before a crash.
pub fn reclaim_all(conn: &mut Conn, now: Timestamp) -> QueryResult<()> {
    let change = diesel::update(open_runs::table.filter(open_runs::leased))
        .set((open_runs::due_at.eq(now), open_runs::leased.eq(false)));
    on!(conn, |conn| change.execute(conn).map(drop))
}

/// Each of these says whether the lease was still held; if not, it has changed nothing.
impl Lease {
    pub fn extend(&self, conn: &mut Conn, until: Timestamp) -> QueryResult<bool> {
        self.reschedule(conn, until, true)
    }

    pub fn release(&self, conn: &mut Conn, due_at: Timestamp) -> QueryResult<bool> {
        self.reschedule(conn, due_at, false)
    }

    fn reschedule(&self, conn: &mut Conn, due_at: Timestamp, leased: bool) -> QueryResult<bool> {
        let held = open_runs::table
            .find(&self.run_id)
            .filter(open_runs::fence.eq(self.fence))
            .filter(open_runs::leased);
        let change = diesel::update(held).set((open_runs::due_at.eq(due_at), open_runs::leased.eq(leased)));
        on!(conn, |conn| change.execute(conn).map(|rows| rows > 0))
    }

    pub fn close(&self, conn: &mut Conn) -> QueryResult<bool> {
        let held = open_runs::table.find(&self.run_id).filter(open_runs::fence.eq(self.fence));
        on!(conn, |conn| diesel::delete(held).execute(conn).map(|rows| rows > 0))
    }
}

//! Bulk jobs, which any server may take a step further under a lease.
//!
//! Each claim raises the fence. A step's one write first checks the fence and that the job has not ended, so a server
//! does nothing once it has lost its lease or someone has stopped the job.

use std::time::Duration;

use super::{Page, PageOptions, windowed};
use crate::domain::bulk::{BulkKind, BulkProgress, BulkStatus, BulkStop, BulkTask};
use crate::domain::time::TOLERANCE;
use crate::store::prelude::*;
use crate::store::schema::bulk_jobs;

const LEASE: Duration = Duration::from_secs(30);
const NO_LEASE: Option<Timestamp> = None;

#[derive(Debug, Clone, Queryable, Insertable)]
#[diesel(treat_none_as_default_value = false)]
pub struct BulkJob {
    pub id: BulkJobId,
    pub automation_id: AutomationId,
    pub kind: BulkKind,
    pub task: Json<BulkTask>,
    /// The person whose rights it acts with.
    pub requested_by_id: Option<UserId>,
    pub requested_by: String,
    pub status: BulkStatus,
    pub stop: Option<Json<BulkStop>>,
    pub progress: Json<BulkProgress>,
    pub created_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    pub leased_until: Option<Timestamp>,
    pub fence: i64,
}

impl BulkJob {
    /// The path of the job's page.
    pub fn path(&self) -> String {
        format!("/bulk-jobs/{}", self.id)
    }

    pub fn insert(&self, conn: &mut Conn) -> QueryResult<()> {
        on!(conn, |conn| diesel::insert_into(bulk_jobs::table).values(self).execute(conn).map(drop))
    }

    pub fn find(conn: &mut Conn, id: &BulkJobId) -> QueryResult<Option<Self>> {
        on!(conn, |conn| bulk_jobs::table.find(id).first(conn).optional())
    }

    pub fn list(conn: &mut Conn, automation: &AutomationId, window: &PageOptions) -> QueryResult<Page<Self>> {
        let rows = on!(conn, |conn| {
            let mut query = bulk_jobs::table.filter(bulk_jobs::automation_id.eq(automation)).into_boxed();
            windowed!(query, bulk_jobs, window).load::<Self>(conn)
        })?;
        Ok(window.page(rows, |row: &Self| row.id.as_str()))
    }

    /// The automation's running job of this kind. If there is none, nobody else can begin one until the transaction ends.
    pub fn lock_running(
        conn: &mut Conn,
        automation: &AutomationId,
        kind: BulkKind,
    ) -> QueryResult<Option<Self>> {
        conn.lock([format!("bulk job|{automation}").as_str()])?;
        let running = bulk_jobs::table
            .filter(bulk_jobs::automation_id.eq(automation).and(bulk_jobs::kind.eq(kind)))
            .filter(bulk_jobs::finished_at.is_null());
        on!(conn, |conn| running.first(conn).optional())
    }

    /// The running jobs that no server holds. A lease that ends too far ahead was taken under a wrong clock.
    pub fn claimable(conn: &mut Conn, now: Timestamp) -> QueryResult<Vec<Self>> {
        let running = bulk_jobs::table.filter(bulk_jobs::finished_at.is_null());
        let mut jobs: Vec<Self> = on!(conn, |conn| running.load(conn))?;
        jobs.retain(|job| {
            job.leased_until.is_none_or(|until| until <= now || until > now + LEASE + TOLERANCE)
        });
        Ok(jobs)
    }

    #[diesel::dsl::auto_type(no_type_alias)]
    fn unchanged_row(&self) -> _ {
        let (id, fence): (BulkJobId, i64) = (self.id.clone(), self.fence);
        bulk_jobs::table.find(id).filter(bulk_jobs::fence.eq(fence)).filter(bulk_jobs::finished_at.is_null())
    }

    /// Leases the job, unless it has ended or another server has claimed it since this copy was read.
    pub fn claim(&self, conn: &mut Conn, now: Timestamp) -> QueryResult<Option<Self>> {
        let take = diesel::update(self.unchanged_row())
            .set((bulk_jobs::leased_until.eq(now + LEASE), bulk_jobs::fence.eq(self.fence + 1)));
        on!(conn, |conn| take.get_result::<Self>(conn).optional())
    }

    /// Whether this copy's lease is still held. If so, nobody can take it before the transaction ends.
    pub fn is_held(&self, conn: &mut Conn) -> QueryResult<bool> {
        let touch = diesel::update(self.unchanged_row()).set(bulk_jobs::fence.eq(self.fence));
        on!(conn, |conn| touch.execute(conn).map(|rows| rows > 0))
    }

    /// Stores this copy and ends its lease, if that is still held.
    pub fn release(&self, conn: &mut Conn) -> QueryResult<()> {
        let change = diesel::update(self.unchanged_row()).set((
            bulk_jobs::status.eq(self.status),
            bulk_jobs::progress.eq(&self.progress),
            bulk_jobs::finished_at.eq(self.finished_at),
            bulk_jobs::leased_until.eq(NO_LEASE),
        ));
        on!(conn, |conn| change.execute(conn).map(drop))
    }

    /// Ends a running job, whoever holds it, and returns it as it then is.
    pub fn halt(&self, conn: &mut Conn, stop: BulkStop, now: Timestamp) -> QueryResult<Option<Self>> {
        let running = bulk_jobs::table.find(&self.id).filter(bulk_jobs::finished_at.is_null());
        let change = diesel::update(running).set((
            bulk_jobs::status.eq(BulkStatus::Stopped),
            bulk_jobs::stop.eq(Json(stop)),
            bulk_jobs::finished_at.eq(now),
            bulk_jobs::leased_until.eq(NO_LEASE),
        ));
        on!(conn, |conn| change.get_result::<Self>(conn).optional())
    }
}

/// For a server that knows it is the only one: the leases it finds at start are its own, from before a crash.
pub fn reclaim_all(conn: &mut Conn) -> QueryResult<()> {
    let running = bulk_jobs::table.filter(bulk_jobs::finished_at.is_null());
    on!(conn, |conn| diesel::update(running)
        .set(bulk_jobs::leased_until.eq(NO_LEASE))
        .execute(conn)
        .map(drop))
}

pub fn delete_all(conn: &mut Conn, automation: &AutomationId) -> QueryResult<()> {
    let jobs = bulk_jobs::table.filter(bulk_jobs::automation_id.eq(automation));
    on!(conn, |conn| diesel::delete(jobs).execute(conn).map(drop))
}

/// Deletes the jobs that ended before the cutoff.
pub fn prune(conn: &mut Conn, cutoff: Timestamp) -> QueryResult<usize> {
    on!(conn, |conn| diesel::delete(bulk_jobs::table.filter(bulk_jobs::finished_at.lt(cutoff))).execute(conn))
}

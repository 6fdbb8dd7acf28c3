//! The pull requests that runs opened, and the lease under which each one's host is asked about it.
//!
//! Every change raises the fence, so an answer that was asked for before a delivery came is not stored after it.

use super::{Visibility, visible};
use crate::domain::pull_requests::PullRequestStatus;
use crate::domain::pull_requests::following::Following;
use crate::store::ledger::runs::Run;
use crate::store::prelude::*;
use crate::store::schema::pull_requests;

#[derive(Debug, Clone, Queryable, Insertable)]
#[diesel(table_name = pull_requests, treat_none_as_default_value = false)]
pub struct OpenedPullRequest {
    pub repository_id: ConnectionId,
    pub number: i64,
    pub url: String,
    /// The run that opened it, whose automation, team and connection follow.
    pub run_id: RunId,
    pub automation_id: AutomationId,
    pub team_id: Option<TeamId>,
    pub connection_id: Option<ConnectionId>,
    pub opened_at: Timestamp,
    pub status: PullRequestStatus,
    pub ended_at: Option<Timestamp>,
    known_as_of: Timestamp,
    failures: i32,
    /// Why the host could not be asked, the last time that was tried.
    pub error: Option<String>,
    due_at: Timestamp,
    fence: i64,
}

impl OpenedPullRequest {
    pub fn new(run: &Run, repository_id: ConnectionId, number: i64, url: String, known: Following) -> Self {
        let Following { opened_at, status, ended_at, known_as_of, failures, due_at } = known;
        Self {
            repository_id,
            number,
            url,
            run_id: run.id.clone(),
            automation_id: run.automation_id.clone(),
            team_id: run.team_id.clone(),
            connection_id: run.connection_id.clone(),
            opened_at,
            status,
            ended_at,
            known_as_of,
            failures,
            error: None,
            due_at,
            fence: 0,
        }
    }

    pub fn following(&self) -> Following {
        let Self { opened_at, status, ended_at, known_as_of, failures, due_at, .. } = *self;
        Following { opened_at, status, ended_at, known_as_of, failures, due_at }
    }

    /// Does nothing if the pull request is stored already.
    pub fn insert(&self, conn: &mut Conn) -> QueryResult<()> {
        let insert = diesel::insert_into(pull_requests::table).values(self).on_conflict_do_nothing();
        on!(conn, |conn| insert.execute(conn).map(drop))
    }

    pub fn find(conn: &mut Conn, repository: &ConnectionId, number: i64) -> QueryResult<Option<Self>> {
        on!(conn, |conn| pull_requests::table.find((repository, number)).first(conn).optional())
    }

    /// Newest first.
    pub fn latest(
        conn: &mut Conn,
        visibility: &Visibility,
        automation: &AutomationId,
        most: i64,
    ) -> QueryResult<Vec<Self>> {
        on!(conn, |conn| visible!(pull_requests::table.into_boxed(), pull_requests, visibility)
            .filter(pull_requests::automation_id.eq(automation))
            .order(pull_requests::opened_at.desc())
            .limit(most)
            .load(conn))
    }

    /// Those whose host has been due to be asked for longest.
    pub fn due(conn: &mut Conn, now: Timestamp, most: i64) -> QueryResult<Vec<Self>> {
        let due = pull_requests::table.filter(pull_requests::due_at.le(now)).order(pull_requests::due_at);
        on!(conn, |conn| due.limit(most).load(conn))
    }

    /// Leases the pull request, unless it has changed since this copy was read.
    pub fn claim(&self, conn: &mut Conn, until: Timestamp) -> QueryResult<Option<Self>> {
        let is_taken =
            self.save(conn, Following { due_at: until, ..self.following() }, self.error.as_deref())?;
        Ok(is_taken.then(|| Self { fence: self.fence + 1, ..self.clone() }))
    }

    /// Stores what is known, unless the row has changed since this copy was read. Says whether it did.
    pub fn save(&self, conn: &mut Conn, known: Following, error: Option<&str>) -> QueryResult<bool> {
        let row = pull_requests::table.find((&self.repository_id, self.number));
        let change = diesel::update(row.filter(pull_requests::fence.eq(self.fence))).set((
            pull_requests::status.eq(known.status),
            pull_requests::ended_at.eq(known.ended_at),
            pull_requests::known_as_of.eq(known.known_as_of),
            pull_requests::failures.eq(known.failures),
            pull_requests::error.eq(error),
            pull_requests::due_at.eq(known.due_at),
            pull_requests::fence.eq(self.fence + 1),
        ));
        on!(conn, |conn| change.execute(conn).map(|rows| rows > 0))
    }
}

/// After the clock has been set back, every pull request that is still followed is asked about again.
pub(super) fn wake(conn: &mut Conn, now: Timestamp) -> QueryResult<()> {
    let waiting = pull_requests::table
        .filter(pull_requests::due_at.gt(now))
        .filter(pull_requests::due_at.ne(Timestamp::NEVER));
    let woken = (pull_requests::due_at.eq(now), pull_requests::fence.eq(pull_requests::fence + 1));
    on!(conn, |conn| diesel::update(waiting).set(woken).execute(conn).map(drop))
}

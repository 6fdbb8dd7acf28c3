//! The runs that pushed to each pull request that a run opened.

use diesel::dsl::max;

use super::pull_requests::OpenedPullRequest;
use super::runs::{Run, RunStep};
use crate::domain::money::Usd;
use crate::domain::outcome::StepStatus;
use crate::domain::pull_requests::receipt::{RunCost, RunReceipt};
use crate::domain::steps::StepKind;
use crate::store::prelude::*;
use crate::store::schema::pull_request_pushes as pushes;

#[derive(Debug, Clone, Queryable, Insertable)]
#[diesel(table_name = pushes, treat_none_as_default_value = false)]
pub struct Push {
    pub run_id: RunId,
    pub number: i64,
    pub repository_id: ConnectionId,
    position: i64,
    /// Whether another run opened the pull request.
    pub is_follow_up: bool,
    automation_id: AutomationId,
    pub team_id: Option<TeamId>,
    pub connection_id: Option<ConnectionId>,
    pushed_at: Timestamp,
    /// `None` for a run from a version that kept no receipts.
    pub receipt: Option<Json<RunReceipt>>,
}

impl Push {
    /// Makes this run's push the pull request's latest.
    pub fn record(
        conn: &mut Conn,
        pull: &OpenedPullRequest,
        run: &Run,
        receipt: Option<RunReceipt>,
        now: Timestamp,
    ) -> QueryResult<()> {
        let last = pushes::table
            .filter(pushes::repository_id.eq(&pull.repository_id))
            .filter(pushes::number.eq(pull.number))
            .select(max(pushes::position));
        let last: Option<i64> = on!(conn, |conn| last.get_result(conn))?;
        let push = Self {
            run_id: run.id.clone(),
            number: pull.number,
            repository_id: pull.repository_id.clone(),
            position: last.unwrap_or(0) + 1,
            is_follow_up: pull.run_id != run.id,
            automation_id: run.automation_id.clone(),
            team_id: run.team_id.clone(),
            connection_id: run.connection_id.clone(),
            pushed_at: now,
            receipt: receipt.map(Json),
        };
        on!(conn, |conn| {
            diesel::delete(pushes::table.find((&run.id, pull.number))).execute(conn)?;
            diesel::insert_into(pushes::table).values(&push).execute(conn).map(drop)
        })
    }

    /// Oldest first.
    pub fn to(conn: &mut Conn, pull: &OpenedPullRequest) -> QueryResult<Vec<Self>> {
        let query = pushes::table
            .filter(pushes::repository_id.eq(&pull.repository_id))
            .filter(pushes::number.eq(pull.number))
            .order((pushes::position, pushes::run_id));
        on!(conn, |conn| query.load(conn))
    }

    /// The pushes of these runs, each with its pull request.
    pub fn by(conn: &mut Conn, runs: &[&RunId]) -> QueryResult<Vec<(Self, OpenedPullRequest)>> {
        let mut found = Vec::new();
        for runs in runs.chunks(1000) {
            let query =
                pushes::table.filter(pushes::run_id.eq_any(runs.iter().copied())).order(pushes::number);
            for push in on!(conn, |conn| query.load::<Self>(conn))? {
                let pull = OpenedPullRequest::find(conn, &push.repository_id, push.number)?;
                found.extend(pull.map(|pull| (push, pull)));
            }
        }
        Ok(found)
    }
}

/// What these steps cost. A command that ran without declaring a cost may have spent anything, unless it was a check.
pub fn cost_of(records: &[RunStep]) -> RunCost {
    let cost = |record: &RunStep| match record.cost {
        Some(charged) if !record.state.cost_unknown => RunCost::Known(charged),
        Some(charged) if charged > Usd::default() => RunCost::AtMost(charged),
        Some(_) => RunCost::Unknown,
        None if record.kind == StepKind::Command
            && record.status != StepStatus::Skipped
            && record.state.check.is_none() =>
        {
            RunCost::Unknown
        }
        None => RunCost::Known(Usd::default()),
    };
    records.iter().map(cost).fold(RunCost::Known(Usd::default()), |sum, cost| sum + cost)
}

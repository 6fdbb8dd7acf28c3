//! Counting the pull requests of a period by automation. Only that period's rows are read, and no run is.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Visibility, visible};
use crate::domain::pull_requests::PullRequestStatus;
use crate::domain::pull_requests::totals::PullRequestCounts;
use crate::store::prelude::*;
use crate::store::schema::{pull_request_pushes as pushes, pull_requests};

/// One automation's counts, with one of the runs behind them, which still has the name of a deleted automation.
pub struct AutomationCounts {
    pub counts: PullRequestCounts,
    pub run_id: RunId,
}

type Row = (AutomationId, RunId, PullRequestStatus);

/// Leaves out the automations that have nothing to count. Without `only`, all others are counted.
pub fn by_automation(
    conn: &mut Conn,
    visibility: &Visibility,
    only: Option<&[&AutomationId]>,
    period: Range<Timestamp>,
) -> QueryResult<BTreeMap<AutomationId, AutomationCounts>> {
    macro_rules! rows {
        ($table:ident) => {{
            let query = visible!($table::table.into_boxed(), $table, visibility);
            match only {
                Some(ids) => query.filter($table::automation_id.eq_any(ids.iter().copied())),
                None => query,
            }
        }};
    }
    let columns = (pull_requests::automation_id, pull_requests::run_id, pull_requests::status);
    let opened: Vec<Row> = on!(conn, |conn| rows!(pull_requests)
        .filter(pull_requests::opened_at.ge(period.start))
        .filter(pull_requests::opened_at.lt(period.end))
        .select(columns)
        .load(conn))?;
    let ended: Vec<Row> = on!(conn, |conn| rows!(pull_requests)
        .filter(pull_requests::status.eq_any([PullRequestStatus::Merged, PullRequestStatus::Closed]))
        .filter(pull_requests::ended_at.ge(period.start))
        .filter(pull_requests::ended_at.lt(period.end))
        .select(columns)
        .load(conn))?;
    let followed_up: Vec<(AutomationId, RunId)> = on!(conn, |conn| rows!(pushes)
        .filter(pushes::pushed_at.ge(period.start))
        .filter(pushes::pushed_at.lt(period.end))
        .filter(pushes::is_follow_up)
        .select((pushes::automation_id, pushes::run_id))
        .load(conn))?;

    let mut all = BTreeMap::new();
    let none = PullRequestCounts::default();
    let mut add = |automation: AutomationId, run_id: RunId, counts: PullRequestCounts| {
        let sum = all.entry(automation).or_insert(AutomationCounts { counts: none, run_id });
        sum.counts = sum.counts + counts;
    };
    for (automation, run, status) in opened {
        let is = |wanted| i64::from(status == wanted);
        let (open, unknown) = (is(PullRequestStatus::Open), is(PullRequestStatus::Unknown));
        add(automation, run, PullRequestCounts { opened: 1, open, unknown, ..none });
    }
    for (automation, run, status) in ended {
        let merged = i64::from(status == PullRequestStatus::Merged);
        add(automation, run, PullRequestCounts { merged, closed: 1 - merged, ..none });
    }
    for (automation, run) in followed_up {
        add(automation, run, PullRequestCounts { follow_ups: 1, ..none });
    }
    Ok(all)
}

/// Whether any run of the automation that the reader may see has opened a pull request, or pushed to such a one.
pub fn has_ever_pushed(
    conn: &mut Conn,
    visibility: &Visibility,
    automation: &AutomationId,
) -> QueryResult<bool> {
    let first: Option<i64> = on!(conn, |conn| visible!(pushes::table.into_boxed(), pushes, visibility)
        .filter(pushes::automation_id.eq(automation))
        .select(pushes::number)
        .first(conn)
        .optional())?;
    Ok(first.is_some())
}

//! The queue as Temporal's workers use it: one run is claimed at a time, by its workflow, under the same leases and
//! slots. A workflow has heard of its run's state while `relayed_fence` equals `fence`. An answer and a cancel raise
//! the fence, so the row is the outbox of signals as well as of starts.

use std::time::Duration;

use super::failed_runs::FENCES_PER_RESUME;
use super::queue::{self, Lane, Lease, SlotLimits, due, lock, next_heavy};
use crate::store::prelude::*;
use crate::store::schema::open_runs;

/// Only so many due runs are with Temporal at once. The rest keep their order here.
const WINDOW: i64 = 1000;
/// A workflow that has not come for its due run in this time is told again. Temporal may have lost it.
const REMIND_AFTER: Duration = Duration::from_secs(30);

/// Names the workflow that drives a run. A workflow ends when its run does and its id is never reused, so each resume
/// has a workflow of its own.
#[derive(Debug, Clone)]
pub struct WorkflowId {
    pub run: RunId,
    resumes: i64,
}

const RESUME_MARK: &str = ".resume-";

impl std::fmt::Display for WorkflowId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.resumes {
            0 => write!(f, "{}", self.run),
            resumes => write!(f, "{}{RESUME_MARK}{resumes}", self.run),
        }
    }
}

impl std::str::FromStr for WorkflowId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (run, resumes) = text.split_once(RESUME_MARK).unwrap_or((text, "0"));
        let resumes = resumes.parse().map_err(|_| "the workflow's id does not end in a number".to_owned())?;
        Ok(Self { run: run.parse()?, resumes })
    }
}

/// When a workflow may next work on its run.
pub enum ClaimResult {
    Now(Lease),
    At(Timestamp),
    /// It waits for a person, a slot or the end of a pause, and its workflow will be told.
    WhenTold,
    /// The run is not open, or has been resumed and has another workflow.
    Never,
}

/// The queue row of an unfinished run.
#[derive(Debug, Clone, Queryable, Selectable)]
#[diesel(table_name = open_runs)]
pub struct RelayedRun {
    pub run_id: RunId,
    due_at: Timestamp,
    lane: Lane,
    leased: bool,
    fence: i64,
    relayed_fence: Option<i64>,
    relayed_at: Option<Timestamp>,
}

impl RelayedRun {
    /// The workflow's run, unless that has ended since the workflow began.
    fn find(conn: &mut Conn, workflow: &WorkflowId) -> QueryResult<Option<Self>> {
        let row = open_runs::table.find(&workflow.run);
        let found = on!(conn, |conn| row.select(Self::as_select()).first::<Self>(conn).optional())?;
        Ok(found.filter(|open| open.workflow().resumes == workflow.resumes))
    }

    pub fn workflow(&self) -> WorkflowId {
        WorkflowId { run: self.run_id.clone(), resumes: self.fence / FENCES_PER_RESUME }
    }

    /// The row, unless it has changed since it was read.
    #[diesel::dsl::auto_type(no_type_alias)]
    fn unchanged(&self) -> _ {
        let (run, fence, lane, due_at): (RunId, i64, Lane, Timestamp) =
            (self.run_id.clone(), self.fence, self.lane, self.due_at);
        open_runs::table
            .find(run)
            .filter(open_runs::fence.eq(fence))
            .filter(open_runs::lane.eq(lane))
            .filter(open_runs::due_at.eq(due_at))
    }

    fn needs_telling(&self, now: Timestamp) -> bool {
        self.relayed_fence != Some(self.fence)
            || self.relayed_at.is_none_or(|told| told.max(self.due_at) <= now - REMIND_AFTER)
    }

    pub fn mark_told(&self, conn: &mut Conn, now: Timestamp) -> QueryResult<()> {
        let told = (open_runs::relayed_fence.eq(self.fence), open_runs::relayed_at.eq(now));
        on!(conn, |conn| diesel::update(self.unchanged()).set(told).execute(conn).map(drop))
    }
}

/// The runs that could go on now, and whose workflows must be started or woken for that.
pub fn to_tell(conn: &mut Conn, slots: SlotLimits, now: Timestamp) -> QueryResult<Vec<RelayedRun>> {
    let given_slots =
        open_runs::table.filter(open_runs::run_id.eq_any(next_heavy(conn, slots, now, slots.overall)?));
    let mut ready =
        on!(conn, |conn| given_slots.order(open_runs::due_at).select(RelayedRun::as_select()).load(conn))?;
    for (lane, leased) in [(Lane::Heavy, true), (Lane::Light, true), (Lane::Light, false)] {
        let due = due(lane, leased, now).order(open_runs::due_at).limit(WINDOW);
        ready.extend(on!(conn, |conn| due.select(RelayedRun::as_select()).load::<RelayedRun>(conn))?);
    }
    ready.retain(|open| open.needs_telling(now));
    Ok(ready)
}

/// Asks for the workflow's run to be cancelled. A workflow from before a resume has no say.
pub fn cancel(conn: &mut Conn, workflow: &WorkflowId, by: &str) -> QueryResult<()> {
    if RelayedRun::find(conn, workflow)?.is_some() {
        queue::cancel(conn, &workflow.run, by)?;
    }
    Ok(())
}

/// Leases the run until `until` if it may go on now. A lapsed lease passes on with its slot.
pub fn take(
    conn: &mut Conn,
    workflow: &WorkflowId,
    slots: SlotLimits,
    now: Timestamp,
    until: Timestamp,
) -> QueryResult<ClaimResult> {
    let Some(open) = RelayedRun::find(conn, workflow)? else { return Ok(ClaimResult::Never) };
    let must_wait = match open.lane {
        Lane::Paused | Lane::PausedHeavy => true,
        Lane::Heavy if !open.leased => {
            // One claimer at a time, or two could each see the last slot free.
            lock(conn)?;
            !next_heavy(conn, slots, now, slots.overall)?.contains(&workflow.run)
        }
        _ if open.due_at == Timestamp::NEVER => return Ok(ClaimResult::WhenTold),
        _ if open.due_at > now => return Ok(ClaimResult::At(open.due_at)),
        _ => false,
    };
    let (change, raised) = (diesel::update(open.unchanged()), open_runs::fence.eq(open.fence + 1));
    // Neither a resume nor a freed slot raises the fence, so that is done for them beforehand.
    let turn = if must_wait {
        (on!(conn, |conn| change.set(raised).execute(conn))? > 0).then_some(ClaimResult::WhenTold)
    } else {
        let leased = (open_runs::leased.eq(true), open_runs::due_at.eq(until));
        let told = (open_runs::relayed_fence.eq(open.fence + 1), open_runs::relayed_at.eq(now));
        let change = change.set((raised, leased, told)).returning((open_runs::run_id, open_runs::fence));
        on!(conn, |conn| change.get_result(conn).optional())?.map(ClaimResult::Now)
    };
    Ok(turn.unwrap_or(ClaimResult::At(now)))
}

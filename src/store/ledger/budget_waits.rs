//! The runs that are in line for a monthly budget. It is all kept in their queue rows, so it ends with the run.
//!
//! A run keeps its place from the moment it finds no room until it has reserved, so also while it waits for a slot.

use super::queue::Lane;
use super::runs::Run;
use crate::domain::money::Usd;
use crate::domain::outcome::RunStatus;
use crate::store::prelude::*;
use crate::store::schema::{open_runs, runs};

/// Only so many of an automation's runs are read, so a long line costs no more than a short one.
const FIRST_OF_EACH: i64 = 50;

/// A run that has money to reserve, with what decides which budgets bind it.
#[derive(Debug, Clone, Queryable)]
pub struct Claimant {
    pub run_id: RunId,
    pub automation_id: AutomationId,
    pub team_id: Option<TeamId>,
    pub target_connection_id: Option<ConnectionId>,
    pub organization_id: OrganizationId,
    pub amount: Usd,
    /// Whether it goes on only when it is woken.
    pub is_asleep: bool,
}

impl Claimant {
    pub fn of(run: &Run, amount: Usd) -> Self {
        Self {
            run_id: run.id.clone(),
            automation_id: run.automation_id.clone(),
            team_id: run.team_id.clone(),
            target_connection_id: run.target_connection_id.clone(),
            organization_id: run.organization_id.clone(),
            is_asleep: false,
            amount,
        }
    }

    /// The first of each automation, in the order in which they started.
    pub fn in_line(conn: &mut Conn) -> QueryResult<Vec<Self>> {
        let automations = open_runs::table
            .filter(open_runs::wanted.is_not_null())
            .select(open_runs::automation_id)
            .distinct();
        let automations: Vec<AutomationId> = on!(conn, |conn| automations.load(conn))?;
        let mut line: Vec<Self> = Vec::new();
        for automation in automations {
            let first: Vec<Self> = on!(conn, |conn| open_runs::table
                .inner_join(runs::table.on(runs::id.eq(open_runs::run_id)))
                .filter(open_runs::wanted.is_not_null())
                .filter(open_runs::automation_id.eq(&automation))
                .order(open_runs::run_id)
                .limit(FIRST_OF_EACH)
                .select((
                    open_runs::run_id,
                    open_runs::automation_id,
                    runs::team_id,
                    runs::target_connection_id,
                    runs::organization_id,
                    open_runs::wanted.assume_not_null(),
                    open_runs::due_at.eq(Timestamp::NEVER),
                ))
                .load(conn))?;
            line.extend(first);
        }
        line.sort_by(|one, other| one.run_id.cmp(&other.run_id));
        Ok(line)
    }
}

/// Puts the run in line for this amount, or with `None` takes it out.
pub fn save(conn: &mut Conn, run: &RunId, wanted: Option<Usd>) -> QueryResult<()> {
    let change = diesel::update(open_runs::table.find(run)).set(open_runs::wanted.eq(wanted));
    on!(conn, |conn| change.execute(conn).map(drop))
}

/// Makes the run due, unless it has stopped waiting. Raising the fence is what tells its Temporal workflow.
pub fn wake(conn: &mut Conn, id: &RunId, now: Timestamp) -> QueryResult<()> {
    let Some(turn) = Run::find(conn, id)?.map(|run| run.turn().min(now)) else { return Ok(()) };
    let asleep = open_runs::table
        .find(id)
        .filter(open_runs::wanted.is_not_null())
        .filter(open_runs::due_at.eq(Timestamp::NEVER));
    let change = diesel::update(asleep).set((
        open_runs::lane.eq(Lane::Light),
        open_runs::due_at.eq(turn),
        open_runs::fence.eq(open_runs::fence + 1),
    ));
    if on!(conn, |conn| change.execute(conn))? == 0 {
        return Ok(());
    }
    let going = (runs::status.eq(RunStatus::Running), runs::waiting_for.eq(None::<String>));
    on!(conn, |conn| diesel::update(runs::table.find(id)).set(going).execute(conn).map(drop))
}

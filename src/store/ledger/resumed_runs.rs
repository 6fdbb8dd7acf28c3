//! Resumed runs that wait for their turn under `oneAtATime` or a service's quota.

use std::collections::BTreeSet;

use diesel::dsl::{count_star, exists};

use super::queue::Lane;
use super::runs::Run;
use crate::domain::keys::OwnerKey;
use crate::domain::outcome::RunStatus;
use crate::domain::resume::{Occupied, WaitingRun};
use crate::store::prelude::*;
use crate::store::schema::{decisions, open_runs, runs};

/// The queue's row of a run that waits for its turn, with the owner of its decision.
#[derive(Debug, Clone, Queryable)]
pub struct ResumedRun {
    pub run_id: RunId,
    pub automation_id: AutomationId,
    pub scope_key: Key,
    pub service_id: Option<ServiceId>,
    pub owner_key: OwnerKey,
}

impl ResumedRun {
    /// In the order in which they first started.
    pub fn all(conn: &mut Conn) -> QueryResult<Vec<Self>> {
        let mut all: Vec<Self> = on!(conn, |conn| open_runs::table
            .inner_join(runs::table.on(runs::id.eq(open_runs::run_id)))
            .inner_join(decisions::table.on(decisions::id.eq(runs::decision_id)))
            .filter(open_runs::lane.eq(Lane::Turn))
            .select((
                open_runs::run_id,
                open_runs::automation_id,
                open_runs::scope_key,
                open_runs::service_id,
                decisions::owner_key,
            ))
            .load(conn))?;
        // Sorted here, so that the database reads the lane's index and not every open run.
        all.sort_by(|one, other| one.run_id.cmp(&other.run_id));
        Ok(all)
    }

    /// The locks that a commit takes before it starts a run beside this one.
    pub fn locks(&self) -> impl Iterator<Item = &str> {
        let service = self.service_id.as_ref().map(ServiceId::as_str);
        [self.owner_key.as_str(), self.automation_id.as_str()].into_iter().chain(service)
    }
}

/// Loads as much of what is occupied as these runs need to know.
pub fn occupied(conn: &mut Conn, waiting: &[WaitingRun]) -> QueryResult<Occupied> {
    let mut occupied = Occupied::default();
    let going = || open_runs::table.filter(open_runs::lane.ne(Lane::Turn));
    let alone = || waiting.iter().filter(|run| run.one_at_a_time);
    let scopes: BTreeSet<Key> = alone().flat_map(|run| [run.scope.clone(), run.whole_scope()]).collect();
    for scopes in Vec::from_iter(scopes).chunks(1000) {
        let taken = going().filter(open_runs::scope_key.eq_any(scopes)).select(open_runs::scope_key);
        occupied.scopes.extend(on!(conn, |conn| taken.distinct().load::<Key>(conn))?);
    }
    let whole = alone().filter(|run| run.scope == run.whole_scope()).map(|run| &run.automation);
    for automation in BTreeSet::from_iter(whole) {
        let any = exists(going().filter(open_runs::automation_id.eq(automation)));
        if on!(conn, |conn| diesel::select(any).get_result::<bool>(conn))? {
            occupied.automations.insert(automation.clone());
        }
    }
    for service in BTreeSet::from_iter(waiting.iter().filter_map(|run| run.quota.and(run.service.as_ref()))) {
        let open = going().filter(open_runs::service_id.eq(service)).select(count_star());
        occupied.services.insert(service.clone(), on!(conn, |conn| open.get_result(conn))?);
    }
    Ok(occupied)
}

/// Makes the run due, unless it has stopped waiting. Raising the fence is what tells its Temporal workflow.
pub fn admit(conn: &mut Conn, id: &RunId, now: Timestamp) -> QueryResult<()> {
    let Some(mut run) = Run::find(conn, id)? else { return Ok(()) };
    let change = diesel::update(open_runs::table.find(id).filter(open_runs::lane.eq(Lane::Turn))).set((
        open_runs::lane.eq(Lane::Light),
        open_runs::due_at.eq(run.turn().min(now)),
        open_runs::fence.eq(open_runs::fence + 1),
    ));
    if on!(conn, |conn| change.execute(conn))? == 0 {
        return Ok(());
    }
    (run.status, run.waiting_for) = (RunStatus::Running, None);
    run.save_progress(conn)
}

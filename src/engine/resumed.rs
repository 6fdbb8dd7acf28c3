//! Letting resumed runs go on when `oneAtATime` and their service's quota have room for them.

use super::prelude::*;
use crate::domain::resume::WaitingRun;
use crate::store::catalog::CatalogLock;
use crate::store::ledger::resumed_runs::{self, ResumedRun};

impl Engine {
    pub async fn admit_resumed(&self) -> Result<()> {
        let (store, shared) = (&self.app_state.store, self.app_state.clone());
        // Looking first keeps an idle server from writing.
        let look = move |conn: &mut Conn| {
            let resumed = ResumedRun::all(conn)?;
            Ok(!resumed.is_empty() && !whose_turn(conn, &shared, resumed)?.is_empty())
        };
        if !store.read(look).await? {
            return Ok(());
        }
        let shared = self.app_state.clone();
        let admit = move |conn: &mut Conn| {
            let resumed = ResumedRun::all(conn)?;
            conn.lock(resumed.iter().flat_map(ResumedRun::locks))?;
            for run in whose_turn(conn, &shared, resumed)? {
                resumed_runs::admit(conn, &run, shared.clock.now())?;
            }
            Ok(())
        };
        store.write(admit).await.inspect(|()| store.work_queued().notify_one())
    }
}

fn whose_turn(conn: &mut Conn, app_state: &AppState, resumed: Vec<ResumedRun>) -> Result<Vec<RunId>> {
    let catalog = app_state.store.catalog_at(conn, CatalogLock::None)?;
    let with_limits = |ResumedRun { run_id, automation_id, scope_key, service_id, .. }| {
        let service = service_id.as_ref().and_then(|id| catalog.services.get(id));
        WaitingRun {
            one_at_a_time: catalog
                .automations
                .get(&automation_id)
                .is_some_and(|row| row.limits.one_at_a_time),
            quota: service.and_then(|service| service.max_concurrent_jobs).map(i32::unsigned_abs),
            run: run_id,
            automation: automation_id,
            scope: scope_key,
            service: service_id,
        }
    };
    let waiting: Vec<WaitingRun> = resumed.into_iter().map(with_limits).collect();
    Ok(resumed_runs::occupied(conn, &waiting)?.admit(&waiting))
}

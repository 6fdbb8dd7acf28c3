//! The sweep that bounds the age and the size of ended runs' stored changes.

use std::cmp::Reverse;

use super::prelude::*;
use crate::domain::resume::RunFiles;
use crate::outbox::failed_runs;
use crate::policy::kept_files;
use crate::store::ledger::run_changes::RunChange;
use crate::store::ledger::runs::Run;

impl Engine {
    /// Keeps the changes of the runs that ended last, as far as they are young enough and fit.
    pub(super) async fn sweep_changes(&self, catalog: &Catalog, now: Timestamp) -> Result<()> {
        let store = &self.app_state.store;
        let megabytes = Settings::of(catalog, None).number(Setting::FailedRunFilesMegabytes);
        let mut room = megabytes.map_or(u64::MAX, |most| u64::from(most) << 20);
        for (run, size) in store.read(ended_runs).await? {
            // What a run has published leaves an empty change, which only a resumed run would read.
            let is_of_use = size > 0 || run.status.is_failure();
            let is_young = kept_files::change_until(catalog, &run).is_some_and(|until| now < until);
            match room.checked_sub(size).filter(|_| is_of_use && is_young) {
                Some(left) => room = left,
                None => store.write(move |conn| delete(conn, &run)).await?,
            }
        }
        Ok(())
    }
}

/// The ended runs that have anything stored, each with its size, the latest to end first.
fn ended_runs(conn: &mut Conn) -> Result<Vec<(Run, u64)>> {
    let (sizes, mut ended) = (RunChange::sizes(conn)?, Vec::new());
    for ids in Vec::from_iter(sizes.keys()).chunks(1000) {
        for run in Run::find_all(conn, ids)?.into_iter().filter(|run| !run.status.is_open()) {
            let size = sizes.get(&run.id).copied().unwrap_or_default();
            ended.push((run, size));
        }
    }
    ended.sort_by_key(|(run, _)| Reverse(run.finished_at));
    Ok(ended)
}

/// Takes the lock that a resume takes, and leaves alone a run that has been resumed since it was read.
fn delete(conn: &mut Conn, seen: &Run) -> Result<()> {
    let current = failed_runs::lock(conn, &seen.automation_id, &seen.id)?;
    let Some(mut run) = current.filter(|run| run.resumes == seen.resumes) else { return Ok(()) };
    RunChange::delete_all(conn, &run.id)?;
    if run.status.is_failure() {
        run.files = Some(RunFiles::Deleted);
        run.save_failure(conn)?;
    }
    Ok(())
}

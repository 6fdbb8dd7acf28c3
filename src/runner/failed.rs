//! What is recorded of a run that has failed, so that someone is told and the run can be resumed.

use crate::domain::problem::Result;
use crate::outbox::failed_runs::count;
use crate::state::AppState;
use crate::store::catalog::CatalogLock;
use crate::store::ledger::failed_runs::scope_of;
use crate::store::ledger::runs::Run;
use crate::store::{Conn, QueryResult};

/// A failed run that is about to leave the queue, with the scope that only the queue knows.
pub(super) struct FailedRun(Run);

impl FailedRun {
    /// `None` unless the run has failed or timed out.
    pub fn of(conn: &mut Conn, run: &Run) -> QueryResult<Option<Self>> {
        if !run.status.is_failure() {
            return Ok(None);
        }
        Ok(Some(Self(Run { scope_key: scope_of(conn, &run.id)?, ..run.clone() })))
    }

    pub fn record(mut self, conn: &mut Conn, app_state: &AppState) -> Result<()> {
        // The automation may have been deleted while the step ran.
        let catalog = app_state.store.catalog_at(conn, CatalogLock::None)?;
        count(conn, &catalog, &app_state.clock, &mut self.0)?;
        Ok(self.0.save_failure(conn)?)
    }
}

//! Linking a run to the one that Run again starts for it, in the transaction that starts that one.

use super::candidate::Candidate;
use super::prelude::*;
use crate::domain::time::Clock;
use crate::outbox::failed_runs::{discount, lock};
use crate::store::QueryResult;
use crate::store::ledger::runs::Run;

/// The run that a candidate would repeat, locked so that nobody else repeats or resumes it meanwhile.
pub(super) struct RepeatedRun(Run);

impl RepeatedRun {
    pub fn lock(conn: &mut Conn, candidate: &Candidate) -> QueryResult<Option<Self>> {
        let Some(id) = candidate.start.as_ref().and_then(|start| start.run.run_again_of.as_ref()) else {
            return Ok(None);
        };
        Ok(lock(conn, &candidate.decision.automation_id, id)?.map(Self))
    }

    pub fn decision_id(&self) -> &DecisionId {
        &self.0.decision_id
    }

    /// Why it cannot be repeated, if another request has got there first.
    pub fn refusal(&self) -> Option<Problem> {
        if self.0.status.is_open() {
            return Some(Code::Conflict.because("The run has been resumed, and has not ended."));
        }
        self.0
            .run_again_as
            .as_ref()
            .map(|later| Code::Conflict.because(format!("It was run again as {later}.")))
    }

    pub fn link(self, conn: &mut Conn, catalog: &Catalog, clock: &Clock, later: RunId) -> QueryResult<()> {
        let mut run = self.0;
        run.run_again_as = Some(later);
        discount(conn, catalog, clock, &mut run)?;
        run.save_failure(conn)
    }
}

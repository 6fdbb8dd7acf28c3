//! The loop that takes held decisions again, in the order in which they arrived.

use std::collections::BTreeMap;

use futures_util::future::join_all;

use super::Planner;
use super::calls::{ReselectError, reselect, yield_to_older};
use super::candidate::CandidateOrigin;
use super::plan::Plan;
use super::prelude::*;
use crate::domain::guards::DecisionCause;
use crate::domain::guards::holding::HeldFor;
use crate::domain::sources::Occurrence;
use crate::store::QueryResult;
use crate::store::catalog::CatalogLock;
use crate::store::ledger::batch_lines;
use crate::store::ledger::decisions::{Decision, PackedOccurrence};
use crate::store::ledger::holds::{self, Hold};

/// A round is twice as large as what the one before could use, within these bounds. So a line that lets one
/// through at a time is cheap, and one with nothing in its way drains quickly.
const SMALLEST_ROUND: usize = 4;
const LARGEST_ROUND: usize = 100;
/// A round takes no further decision once its bodies add up to this.
const RELEASED_BYTES: usize = 4 * 1024 * 1024;
/// How long a decision rests after a fault that trying again at once would not mend.
const FAULT_RETRY: Duration = Duration::from_mins(1);

/// The oldest decisions in the lines whose wait may be over. The commit passes over each one that is not the first
/// of its line by then.
fn next_round(conn: &mut Conn, stamp: i64, now: Timestamp, most: usize) -> QueryResult<Vec<Hold>> {
    let by_arrival = |hold: Hold| (hold.decision_id.clone(), hold);
    let mut fronts =
        BTreeMap::from_iter(holds::ready(conn, stamp, now, most as i64)?.into_iter().map(by_arrival));
    let (mut round, mut bytes) = (Vec::new(), 0);
    while round.len() < most
        && bytes < RELEASED_BYTES
        && let Some((_, hold)) = fronts.pop_first()
    {
        if hold.is_gathered() {
            // Those behind it are its batch, and are planned with it.
            bytes += batch_lines::extent(conn, &hold.line)?.0.bytes as usize;
        } else {
            // A row that cannot be read fails alone when it is planned.
            bytes += Decision::body_bytes(conn, &hold.decision_id).unwrap_or(0);
            fronts.extend(hold.next(conn)?.map(by_arrival));
        }
        round.push(hold);
    }
    Ok(round)
}

impl Engine {
    /// Takes again each held decision whose wait may be over, until there is none.
    pub async fn release_held(&self) -> Result<()> {
        // What one round has planned could otherwise overtake an older decision in the next.
        let _one_at_a_time = self.releasing.lock().await;
        let mut most = SMALLEST_ROUND;
        loop {
            let (store, now) = (self.app_state.store.clone(), self.app_state.clock.now());
            let next = move |conn: &mut Conn| {
                let stamp = store.catalog_at(conn, CatalogLock::None)?.stamp;
                Ok(next_round(conn, stamp, now, most)?)
            };
            let round = self.app_state.store.read(next).await?;
            if round.is_empty() {
                return Ok(());
            }
            // All are planned before any is submitted, so that they meet the limits in the order they came.
            let planned = join_all(round.iter().map(|hold| self.plan_release(hold))).await;
            let releases =
                round.into_iter().zip(planned).map(|(hold, planned)| self.take_again(hold, planned, false));
            let taken = join_all(releases).await.into_iter().collect::<Result<Vec<bool>>>()?;
            most =
                (2 * taken.iter().filter(|is_taken| **is_taken).count()).clamp(SMALLEST_ROUND, LARGEST_ROUND);
        }
    }

    async fn plan_release(&self, hold: &Hold) -> Result<(Planner, Plan), ReselectError> {
        match hold.is_gathered() {
            true => self.plan_batch(hold).await,
            false => self.plan_again(&hold.decision_id, None).await,
        }
    }

    /// Submits the plan of a held decision, or discards the decision if it can no longer be planned. Returns whether
    /// it was the decision's turn.
    pub(super) async fn take_again(
        &self,
        hold: Hold,
        planned: Result<(Planner, Plan), ReselectError>,
        is_answered: bool,
    ) -> Result<bool> {
        let submitted = match planned {
            Ok((planner, plan)) => self.submit(planner, plan).await.map_err(ReselectError::Other),
            Err(error) => Err(error),
        };
        let cause = match submitted {
            Ok(receipt) => return Ok(!receipt.decisions.is_empty()),
            Err(ReselectError::Other(problem)) if problem.code == Code::Internal => {
                return self.rest_after_fault(hold, problem).await.map(|()| false);
            }
            // The fault is the server's and may pass, so the decision stays as it is.
            Err(ReselectError::Other(problem)) if problem.is_server_fault() => return Err(problem),
            Err(ReselectError::NotSelected(detail)) if is_answered => {
                DecisionCause::RuledOutByHost { detail }
            }
            Err(error) => DecisionCause::NotReleasable { detail: Problem::from(error).to_string() },
        };
        self.discard(hold, cause).await.map(|()| true)
    }

    pub(super) async fn discard(&self, hold: Hold, cause: DecisionCause) -> Result<()> {
        let discard = move |conn: &mut Conn| {
            conn.lock([hold.automation_id.as_str()])?;
            let Some(hold) = Hold::find(conn, &hold.decision_id)? else { return Ok(()) };
            match cause {
                DecisionCause::RuledOutByHost { .. } => Ok(hold.give_back(conn, cause)?),
                _ => Ok(hold.end(conn, cause)?),
            }
        };
        self.app_state.store.write(discard).await
    }

    /// Keeps the decision and says what is wrong, so that the other lines go on and `BACKLOG` tells of this one.
    async fn rest_after_fault(&self, hold: Hold, problem: Problem) -> Result<()> {
        let (stamp, due_at) = (self.catalog().await?.stamp, self.app_state.clock.now() + FAULT_RETRY);
        let rest = move |conn: &mut Conn| {
            conn.lock([hold.automation_id.as_str()])?;
            let Some(hold) = Hold::find(conn, &hold.decision_id)?.filter(|hold| hold.head) else {
                return Ok(());
            };
            hold.explain(conn, DecisionCause::ReleaseFailed { detail: problem.to_string() })?;
            Ok(Hold { held_for: HeldFor::Fault, due_at, waits_for: None, stamp, ..hold }.save(conn)?)
        };
        self.app_state.store.write(rest).await
    }

    pub(super) async fn recorded(&self, id: DecisionId) -> Result<(Decision, Occurrence)> {
        let recorded = self.app_state.store.read(move |conn| {
            let held = Decision::find(conn, &id)?.ok_or_else(|| Problem::not_found("decision"))?;
            Ok((held, PackedOccurrence::of(conn, &id)?))
        });
        let (held, packed) = recorded.await?;
        Ok((held, self.app_state.store.parser().run(|| packed.unpack()).await?))
    }

    /// `learned` is its occurrence with the git host's answer in it, and when that came.
    pub(super) async fn plan_again(
        &self,
        id: &DecisionId,
        learned: Option<(Occurrence, Timestamp)>,
    ) -> Result<(Planner, Plan), ReselectError> {
        let (held, recorded) = self.recorded(id.clone()).await?;
        let (occurrence, now) = learned.unwrap_or((recorded, self.app_state.clock.now()));
        let planner = move |catalog: &Catalog| -> Result<Plan, ReselectError> {
            let candidate = reselect(catalog, &held, &occurrence, CandidateOrigin::Release(&held), now)?;
            if candidate.question.is_none() {
                yield_to_older(catalog, &held, &occurrence, now)?;
            }
            Ok(Plan::of_candidate(catalog, candidate))
        };
        let plan = planner(&*self.catalog().await?)?;
        Ok((Arc::new(move |catalog| Ok(planner(catalog)?)), plan))
    }
}

//! Stores the lines of held decisions, and runs the loop that takes them again.
//! The rules are in `domain::guards::holding`.

use std::collections::HashMap;

use futures_util::future::join_all;

use super::Planner;
use super::calls::{ReselectError, reselect, yield_to_older};
use super::candidate::{Candidate, CandidateMode, CandidateOrigin};
use super::plan::Plan;
use super::prelude::*;
use crate::domain::guards::holding::{self, Admission, HoldQueue};
use crate::domain::guards::{self, DecisionCause, GuardMemory, Verdict};
use crate::domain::limits::WhenLimited;
use crate::domain::sources::Occurrence;
use crate::store::QueryResult;
use crate::store::catalog;
use crate::store::ledger::decisions::{Decision, PackedOccurrence};
use crate::store::ledger::holds::{self, Hold};

const RELEASED_AT_ONCE: i64 = 100;
/// A round takes no further decision once its bodies add up to this.
const RELEASED_BYTES: usize = 4 * 1024 * 1024;

/// The lines of a group's automations, whose locks the transaction has.
pub(super) struct StoredLines {
    counts: HashMap<AutomationId, i64>,
    stamp: i64,
}

impl StoredLines {
    pub fn load(conn: &mut Conn, candidates: &[&Candidate], stamp: i64) -> QueryResult<Self> {
        let mut automations: Vec<_> = candidates.iter().map(|candidate| &candidate.case.automation).collect();
        automations.sort_unstable();
        automations.dedup();
        Ok(Self { counts: holds::counts(conn, &automations)?, stamp })
    }

    /// Decides a new occurrence, and stores what that does to its line.
    pub fn arrive(
        &mut self,
        conn: &mut Conn,
        candidate: &Candidate,
        memory: &GuardMemory,
        now: Timestamp,
    ) -> QueryResult<Verdict> {
        let Candidate { case, decision, .. } = candidate;
        if let Some(detail) = candidate.event.missed.clone() {
            return Ok(Verdict::of(DecisionCause::Missed { detail }));
        }
        let CandidateMode::Arrival(debounce) = &candidate.handling else {
            return Ok(guards::decide(case, memory, now));
        };
        let debounce = debounce.as_ref();
        let key = || Key::new(&["line", case.automation.as_str()], case.scope.key.as_str());
        let held_by_automation = self.counts.get(&case.automation).copied().unwrap_or(0);
        let (length, last_place) =
            if held_by_automation == 0 { (0, 0) } else { holds::extent(conn, &key())? };
        let mut line = HoldQueue { length, held_by_automation, bursting: None, head: None };
        if let Some(debounce) = debounce.filter(|_| length > 0) {
            line.bursting =
                holds::bursting(conn, &key(), &debounce.event, now)?.map(|hold| (hold.burst(), hold));
        }
        if length > 0 && case.limits.when_limited == WhenLimited::Latest {
            line.head = holds::head(conn, &key())?.map(|hold| (hold.held_for, hold));
        }
        // A replay never takes the place of a later delivery.
        if candidate.duplicates.is_replay {
            for hold in line.outdated(case.limits) {
                let waiting = Decision::find(conn, &hold.decision_id)?;
                if let Some(newer) = waiting.filter(|waiting| waiting.delivery_id > decision.delivery_id) {
                    return Ok(Verdict::of(DecisionCause::NewerIsWaiting(newer.id)));
                }
            }
        }
        let Admission { verdict, burst, is_head, superseded } = line.arrive(case, debounce, memory, now);
        for hold in superseded {
            hold.end(conn, DecisionCause::Replaced { by: Some(decision.id.clone()) })?;
            self.count(&case.automation, -1);
        }
        if let Some(held_for) = verdict.cause.held_for() {
            self.count(&case.automation, 1);
            let no_event = || Key::new(&[decision.source.as_str()], "");
            let hold = Hold {
                decision_id: decision.id.clone(),
                automation_id: case.automation.clone(),
                line: key(),
                place: last_place + 1,
                head: is_head,
                event: debounce.map_or_else(no_event, |debounce| debounce.event.clone()),
                first_at: burst.first_at,
                quiet_at: burst.quiet_at,
                held_for,
                due_at: verdict.recheck.at.unwrap_or(Timestamp::NEVER),
                waits_for: verdict.recheck.after.clone(),
                stamp: self.stamp,
            };
            hold.save(conn)?;
        }
        Ok(verdict)
    }

    /// Decides the first of a line again. `None` if it is no longer held.
    pub fn retake(
        &mut self,
        conn: &mut Conn,
        candidate: &Candidate,
        memory: &GuardMemory,
        now: Timestamp,
    ) -> QueryResult<Option<Verdict>> {
        let Some(hold) = Hold::find(conn, &candidate.decision.id)? else { return Ok(None) };
        let case = &candidate.case;
        let has_followers =
            case.limits.when_limited == WhenLimited::Latest && holds::extent(conn, &hold.line)?.0 > 1;
        let mut verdict = holding::retake(case, memory, hold.burst(), has_followers, now);
        if let Some(held_for) = verdict.cause.held_for() {
            let (due_at, waits_for) =
                (verdict.recheck.at.unwrap_or(Timestamp::NEVER), verdict.recheck.after.take());
            Hold { held_for, due_at, waits_for, stamp: self.stamp, ..hold }.save(conn)?;
        } else {
            verdict.cause = DecisionCause::Released { cause: Box::new(verdict.cause), at: now };
            self.count(&hold.automation_id, -1);
            hold.leave(conn)?;
        }
        Ok(Some(verdict))
    }

    fn count(&mut self, automation: &AutomationId, change: i64) {
        *self.counts.entry(automation.clone()).or_default() += change;
    }
}

fn as_many_as_fit(conn: &mut Conn, ready: Vec<Hold>) -> QueryResult<Vec<Hold>> {
    let (mut fitting, mut bytes) = (Vec::new(), 0);
    for hold in ready {
        if bytes >= RELEASED_BYTES {
            break;
        }
        bytes += Decision::body_bytes(conn, &hold.decision_id)?;
        fitting.push(hold);
    }
    Ok(fitting)
}

impl Engine {
    /// Takes again each held decision whose wait may be over, until there is none.
    pub async fn release_held(&self) -> Result<()> {
        // What one round has planned could otherwise overtake an older decision in the next.
        let _one_at_a_time = self.releasing.lock().await;
        loop {
            let (store, now) = (self.app_state.store.clone(), self.app_state.clock.now());
            let ready = move |conn: &mut Conn| {
                let stamp = store.catalog_at(conn, catalog::CatalogLock::None)?.stamp;
                let ready = holds::ready(conn, stamp, now, RELEASED_AT_ONCE)?;
                Ok(as_many_as_fit(conn, ready)?)
            };
            let ready = self.app_state.store.read(ready).await?;
            if ready.is_empty() {
                return Ok(());
            }
            // All are planned before any is submitted, so that they meet a cap in the order they came.
            let planned = join_all(ready.iter().map(|hold| self.plan_again(&hold.decision_id, None))).await;
            let releases =
                ready.into_iter().zip(planned).map(|(hold, planned)| self.take_again(hold, planned, false));
            join_all(releases).await.into_iter().collect::<Result<(), _>>()?;
        }
    }

    /// Submits the plan of a held decision, or discards the decision if it can no longer be planned.
    pub(super) async fn take_again(
        &self,
        hold: Hold,
        planned: Result<(Planner, Plan), ReselectError>,
        is_answered: bool,
    ) -> Result<()> {
        let submitted = match planned {
            Ok((planner, plan)) => self.submit(planner, plan).await.map_err(ReselectError::Other),
            Err(error) => Err(error),
        };
        let cause = match submitted {
            Ok(_) => return Ok(()),
            // The fault is the server's, so the decision stays held.
            Err(ReselectError::Other(problem)) if problem.is_server_fault() => {
                return Err(problem);
            }
            Err(ReselectError::NotSelected(detail)) if is_answered => {
                DecisionCause::RuledOutByHost { detail }
            }
            Err(error) => DecisionCause::NotReleasable { detail: Problem::from(error).to_string() },
        };
        let discard = move |conn: &mut Conn| {
            conn.lock([hold.automation_id.as_str()])?;
            Ok(Hold::find(conn, &hold.decision_id)?.map_or(Ok(()), |hold| hold.end(conn, cause))?)
        };
        self.app_state.store.write(discard).await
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

//! Held decisions: joining a line inside the transaction that decides, and the loop that takes them again.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;

use super::calls::{NOT_SELECTED, reselect, yield_to_older};
use super::candidate::{Candidate, Holding};
use super::plan::Plan;
use super::{Engine, Planner};
use crate::domain::guards::holding::{Burst, HeldFor, Standing, Wait, decide_or_hold};
use crate::domain::guards::{self, Memory, Verdict};
use crate::domain::ids::{AutomationId, DecisionId};
use crate::domain::keys::Key;
use crate::domain::limits::WhenLimited;
use crate::domain::outcome::Outcome;
use crate::domain::problem::{Code, Problem};
use crate::domain::sources::Occurrence;
use crate::domain::time::Timestamp;
use crate::store::catalog::{self, Catalog};
use crate::store::ledger::decisions::{Decision, PackedOccurrence};
use crate::store::ledger::holds::{self, Hold};
use crate::store::{Conn, QueryResult};

const RELEASED_AT_ONCE: i64 = 100;
/// A round takes no further decision once its bodies add up to this.
const RELEASED_BYTES: usize = 4 * 1024 * 1024;

/// The lines of a group's automations, whose locks the transaction has.
pub(super) struct Lines {
    counts: HashMap<AutomationId, i64>,
    stamp: i64,
}

impl Lines {
    pub fn load(conn: &mut Conn, candidates: &[&Candidate], stamp: i64) -> QueryResult<Self> {
        let mut automations: Vec<_> = candidates.iter().map(|candidate| &candidate.case.automation).collect();
        automations.sort_unstable();
        automations.dedup();
        Ok(Self { counts: holds::counts(conn, &automations)?, stamp })
    }

    /// Decides a new occurrence, which may take the place of one that is held, and may be held itself.
    pub fn arrive(
        &mut self,
        conn: &mut Conn,
        candidate: &Candidate,
        memory: &Memory,
        now: Timestamp,
    ) -> QueryResult<Verdict> {
        let Candidate { case, decision, .. } = candidate;
        let (event, debounce) = match &candidate.holding {
            Holding::Arrival { event, debounce } => (event, debounce),
            Holding::Missed(reason) => return Ok(Verdict::missed(reason.clone())),
            Holding::Never | Holding::InPlace => return Ok(guards::decide(case, memory, now)),
        };
        let line = Key::new(&["line", case.automation.as_str()], case.scope.key.as_str());
        let held = self.counts.entry(case.automation.clone()).or_default();
        let (length, last_place) = if *held == 0 { (0, 0) } else { holds::extent(conn, &line)? };
        let mut outdated = Vec::new();
        if length > 0 && !debounce.is_zero() {
            outdated.extend(holds::bursting(conn, &line, event, now)?);
        }
        let burst = Burst::joined(outdated.first().map(Hold::burst), *debounce, now);
        if length > 0 && case.limits.when_limited == WhenLimited::Latest {
            let is_stale = |head: &Hold| {
                head.held_for.gives_way_under(case.limits)
                    && outdated.iter().all(|other| other.decision_id != head.decision_id)
            };
            let head = holds::head(conn, &line)?.filter(is_stale);
            outdated.extend(head);
        }
        if candidate.replays.is_some() {
            for hold in &outdated {
                let waiting = Decision::find(conn, &hold.decision_id)?;
                if waiting.is_some_and(|waiting| waiting.delivery_id > decision.delivery_id) {
                    let reason = format!("A newer one is waiting: {}.", hold.decision_id);
                    return Ok(Verdict { outcome: Outcome::Superseded, ..Verdict::missed(reason) });
                }
            }
        }
        let leaving = outdated.len() as i64;
        let standing = Standing { burst, behind: length > leaving, others: *held - leaving };

        let (verdict, wait) = decide_or_hold(case, memory, standing, now);
        if verdict.outcome.passed() || verdict.outcome == Outcome::Held {
            outdated.iter().try_for_each(|hold| supersede(conn, hold, &decision.id))?;
            *held -= leaving;
        }
        if let Some(Wait { held_for, clears }) = wait {
            *held += 1;
            let hold = Hold {
                decision_id: decision.id.clone(),
                automation_id: case.automation.clone(),
                line,
                place: last_place + 1,
                head: !standing.behind,
                event: event.clone(),
                first_at: burst.first_at,
                quiet_at: burst.quiet_at,
                held_for,
                due_at: clears.at.unwrap_or(Timestamp::NEVER),
                waits_for: clears.after,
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
        memory: &Memory,
        now: Timestamp,
    ) -> QueryResult<Option<Verdict>> {
        let Some(hold) = Hold::find(conn, &candidate.decision.id)? else { return Ok(None) };
        let standing = Standing { burst: hold.burst(), behind: false, others: 0 };
        let (mut verdict, wait) = decide_or_hold(&candidate.case, memory, standing, now);
        if let Some(Wait { held_for, clears }) = wait {
            let newest_wins =
                held_for == HeldFor::Limit && candidate.case.limits.when_limited == WhenLimited::Latest;
            if !newest_wins || holds::extent(conn, &hold.line)?.0 == 1 {
                let due_at = clears.at.unwrap_or(Timestamp::NEVER);
                Hold { held_for, due_at, waits_for: clears.after, stamp: self.stamp, ..hold }.save(conn)?;
                return Ok(Some(verdict));
            }
            (verdict.outcome, verdict.reason) =
                (Outcome::Superseded, "A newer one was waiting behind it.".to_owned());
        }
        *self.counts.entry(hold.automation_id.clone()).or_default() -= 1;
        hold.leave(conn).map(|()| Some(verdict))
    }
}

fn supersede(conn: &mut Conn, hold: &Hold, by: &DecisionId) -> QueryResult<()> {
    hold.end(conn, Outcome::Superseded, &format!("A newer one took its place: {by}."))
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
    pub async fn release_held(&self) -> Result<(), Problem> {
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

    /// `learned` is its occurrence with the git host's answer in it, and when that came.
    pub(super) async fn release(
        &self,
        hold: Hold,
        learned: Option<(Occurrence, Timestamp)>,
    ) -> Result<(), Problem> {
        let is_answered = learned.is_some();
        let planned = self.plan_again(&hold.decision_id, learned).await;
        self.take_again(hold, planned, is_answered).await
    }

    async fn take_again(
        &self,
        hold: Hold,
        planned: Result<(Planner, Plan), Problem>,
        is_answered: bool,
    ) -> Result<(), Problem> {
        let submitted = async { planned.map(|(planner, plan)| self.submit(planner, plan))?.await };
        let Err(problem) = submitted.await else { return Ok(()) };
        if problem.code == Code::Unavailable {
            return Err(problem);
        }
        let discard = move |conn: &mut Conn| {
            conn.lock([hold.automation_id.as_str()])?;
            let reason = match problem.detail.strip_prefix(NOT_SELECTED).filter(|_| is_answered) {
                Some(mismatch) => {
                    format!("The git host's answer shows that it is not for this automation.{mismatch}")
                }
                None => format!("It could not be taken again. {problem}"),
            };
            Hold::find(conn, &hold.decision_id)?
                .map(|hold| hold.end(conn, Outcome::Discarded, &reason))
                .transpose()?;
            Ok(())
        };
        self.app_state.store.write(discard).await
    }

    pub(super) async fn recorded(&self, id: DecisionId) -> Result<(Decision, Occurrence), Problem> {
        let recorded = self.app_state.store.read(move |conn| {
            let held = Decision::find(conn, &id)?.ok_or_else(|| Problem::not_found("decision"))?;
            Ok((held, PackedOccurrence::of(conn, &id)?))
        });
        let (held, packed) = recorded.await?;
        Ok((held, self.app_state.store.parser().run(|| packed.unpack()).await?))
    }

    async fn plan_again(
        &self,
        id: &DecisionId,
        learned: Option<(Occurrence, Timestamp)>,
    ) -> Result<(Planner, Plan), Problem> {
        let (held, recorded) = self.recorded(id.clone()).await?;
        let (occurrence, now) = learned.unwrap_or((recorded, self.app_state.clock.now()));
        let planner = move |catalog: &Catalog| {
            let mut candidate = reselect(catalog, &held, &occurrence, now)?;
            if candidate.question.is_none() {
                yield_to_older(catalog, &held, &occurrence, now)?;
            }
            (candidate.decision.id, candidate.decision.created_at) = (held.id.clone(), held.created_at);
            candidate.holding = Holding::InPlace;
            Ok(Plan::of_candidate(catalog, candidate))
        };
        let plan = planner(&*self.app_state.store.catalog(Duration::ZERO).await?)?;
        Ok((Arc::new(planner), plan))
    }
}

//! Plans the release of a batch. Its other events are read and matched again only once it is due.

use super::Planner;
use super::calls::{ReselectError, reselect};
use super::candidate::{Candidate, CandidateOrigin};
use super::plan::Plan;
use super::prelude::*;
use crate::domain::guards::{DecisionCause, batching};
use crate::domain::sources::Occurrence;
use crate::store::ledger::batch_lines::Front;
use crate::store::ledger::decisions::{Decision, PackedOccurrence};
use crate::store::ledger::holds::Hold;

type Recorded = (Decision, Occurrence);

fn select(
    catalog: &Catalog,
    (held, occurrence): &Recorded,
    now: Timestamp,
) -> Result<Candidate, ReselectError> {
    reselect(catalog, held, occurrence, CandidateOrigin::Release(held), now)
}

fn with_batch(mut plan: Plan, others: Vec<Candidate>) -> Plan {
    plan.candidates.iter_mut().for_each(|first| first.brings_batch = true);
    plan.candidates.extend(others);
    plan
}

impl Engine {
    /// `head` is the first of a line of batches.
    pub(super) async fn plan_batch(&self, head: &Hold) -> Result<(Planner, Plan), ReselectError> {
        let (planner, plan) = self.plan_again(&head.decision_id, None).await?;
        let (catalog, now) = (self.catalog().await?, self.app_state.clock.now());
        let Some(first) = plan.candidates.first() else { return Ok((planner, plan)) };
        let (line, rules) = (head.line.clone(), first.batching);
        let front = self.app_state.store.read(move |conn| Ok(Front::of(conn, &line, rules, now)?)).await?;
        let is_due = |front: &Front| batching::wait(&first.case, front.batch.due_at, now).is_none();
        let Some(front) = front.filter(|front| is_due(front) && catalog.stamp == plan.stamp) else {
            return Ok((planner, plan));
        };

        let others =
            Vec::from_iter(front.holds.into_iter().filter(|hold| hold.decision_id != head.decision_id));
        let (mut recorded, mut candidates, mut is_changed) = (Vec::new(), Vec::new(), false);
        for (hold, event) in self.read_events(others).await? {
            match event
                .map_err(ReselectError::Other)
                .and_then(|event| Ok((select(&catalog, &event, now)?, event)))
            {
                Ok((candidate, event)) => {
                    candidates.push(candidate);
                    recorded.push(event);
                }
                // It stays in the line, and is dealt with alone when it is the first.
                Err(ReselectError::Other(problem)) if problem.is_server_fault() => {}
                Err(error) => {
                    let detail = Problem::from(error).to_string();
                    self.discard(hold, DecisionCause::NotReleasable { detail }).await?;
                    is_changed = true;
                }
            }
        }
        // Later events may fit in the room that was made, so the next round begins afresh.
        if is_changed {
            return Ok((planner, plan));
        }
        let stamp = plan.stamp;
        let replan = move |catalog: &Catalog| -> Result<Plan> {
            let plan = planner(catalog)?;
            if catalog.stamp != stamp {
                return Ok(plan);
            }
            let others = recorded.iter().map(|event| select(catalog, event, now));
            Ok(with_batch(plan, others.collect::<Result<_, _>>()?))
        };
        Ok((Arc::new(replan), with_batch(plan, candidates)))
    }

    /// One event that cannot be read does not keep the others from being read.
    async fn read_events(&self, holds: Vec<Hold>) -> Result<Vec<(Hold, Result<Recorded>)>> {
        let store = &self.app_state.store;
        let read = move |conn: &mut Conn| {
            let mut read_one = |id: &DecisionId| -> Result<_> {
                let held = Decision::find(conn, id)?.ok_or_else(|| Problem::not_found("decision"))?;
                Ok((held, PackedOccurrence::of(conn, id)?))
            };
            let mut rows = Vec::new();
            for hold in holds {
                match read_one(&hold.decision_id) {
                    // Trying again may mend this, and the batch should then go whole.
                    Err(problem) if problem.code == Code::Unavailable => return Err(problem),
                    row => rows.push((hold, row)),
                }
            }
            Ok(rows)
        };
        let rows = store.read(read).await?;
        let unpack = |(hold, row): (Hold, Result<(Decision, PackedOccurrence)>)| {
            (hold, row.and_then(|(held, packed)| Ok((held, packed.unpack()?))))
        };
        store.parser().run(move || Ok(rows.into_iter().map(unpack).collect())).await
    }
}

//! The one function that moves a run: do its next step, record it, and say what comes next.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::carrying::CarriedOccurrence;
use super::execution::{Execution, StepHalt, StepResult};
use super::loading::{LoadRequest, LoadedRun};
use super::queue::LEASE;
use super::reserving::Settlement;
use super::{Runner, occurrence};
use crate::domain::outcome::{RunStatus, StepStatus};
use crate::domain::placeholder::Scope;
use crate::domain::problem::Result;
use crate::domain::runs::WaitingFor;
use crate::domain::steps::StepKind;
use crate::domain::time::Timestamp;
use crate::policy::pauses;
use crate::store::catalog::CatalogLock;
use crate::store::ledger::budget_waits;
use crate::store::ledger::queue::{Lane, Lease};
use crate::store::ledger::runs::{Repeatability, Run, RunStep};
use crate::store::{Conn, QueryResult};

/// What a run does after one call of `advance`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Done,
    Again,
    SleepUntil(Timestamp),
    /// The run waits for a person, a slot, room in a budget or the end of a pause.
    Await,
}

impl Runner {
    pub async fn advance(&self, lease: &Lease) -> Result<Progress> {
        self.advance_with(lease, &mut CarriedOccurrence::default()).await
    }

    pub(super) async fn advance_with(
        &self,
        lease: &Lease,
        carried: &mut CarriedOccurrence,
    ) -> Result<Progress> {
        let request = LoadRequest { lease: lease.clone(), has_occurrence: carried.is_still_good() };
        let Some(loaded) = self.loads.ask(request).await?? else { return Ok(Progress::Done) };
        let LoadedRun { run, record, lane, cancelled_by, context, occurrence } = loaded;
        let (app_state, catalog, began) = (&*self.app_state, &*context.catalog, self.app_state.clock.now());
        let elapsed_before = app_state.clock.elapsed();
        let mut work = Execution {
            runner: self,
            app_state,
            catalog,
            context: &context,
            lease,
            open_alert: record.question().map(|(_, key)| key),
            run,
            record,
            deadline: elapsed_before,
            tool_call: None,
            endpoint: None,
            confirmed: Instant::now(),
            response: None,
        };
        work.deadline = elapsed_before
            + work.wall_clock().saturating_sub(Duration::from_millis(work.run.usage.wall_clock_millis));

        if let Some(person) = cancelled_by {
            let halt = work.cancelled_by(&person).await;
            return work.conclude(false, Err(halt)).await;
        }
        if pauses::covering(catalog, work.run.team_id.as_ref(), &work.run.automation_id).is_some() {
            let needs_slot =
                context.step.kind().is_heavy() && (lane == Lane::Heavy || context.step.condition.is_none());
            let parked_in = if needs_slot { Lane::PausedHeavy } else { Lane::Paused };
            let settled = work.give_back_money();
            return self.park(lease, work.run, work.record, settled, parked_in).await;
        }
        let Some(occurrence) = occurrence else {
            return self.queue_for_slot(lease, work.run, Lane::Light, began + occurrence::RETRY).await;
        };
        let occurrence = carried.or_unpack(occurrence, context.steps.has_list(), &app_state.store).await?;
        work.endpoint = occurrence.and_then(|occurrence| occurrence.endpoint.clone());
        let scope = occurrence.map(|occurrence| context.scope(occurrence, began));
        let items = scope.as_ref().and_then(|scope| context.items(&work.record, scope));
        let scope = scope.map(|scope| items.as_ref().map_or(scope, |items| items.over(&scope)));
        let condition = context.step.condition.as_ref().filter(|_| work.record.attempts == 0);
        if let Some(test) =
            condition.zip(scope.as_ref()).map(|(test, scope)| test.evaluate(scope)).filter(|test| !test.holds)
        {
            let found = test.clauses.iter().find(|clause| !clause.holds).map(ToString::to_string);
            work.record.action = Some(format!("Its condition does not hold. {}", found.unwrap_or_default()));
            work.run.started_at.get_or_insert(began);
            return work.conclude(true, Ok(Value::Null)).await;
        }
        let result = match (work.result_without_attempt(), &scope) {
            (Some(result), _) => result,
            (None, None) => Err("what fired the run can no longer be read".to_owned().into()),
            (None, Some(_)) if context.step.kind().is_heavy() && lane != Lane::Heavy => {
                let turn = work.run.turn().min(began);
                return self.queue_for_slot(lease, work.run, Lane::Heavy, turn).await;
            }
            (None, Some(scope)) => work.attempt(scope).await,
        };
        if work.record.kind == StepKind::Command && !matches!(result, Err(StepHalt::Interrupted(_))) {
            work.forget_starting_files().await;
        }
        // Looking whether a wait is over is part of the wait, and so is an attempt that will be made again.
        if !matches!(result, Err(StepHalt::Waiting(_) | StepHalt::AwaitBudget(_) | StepHalt::Retry(_))) {
            work.run.usage.0.wall_clock_millis +=
                app_state.clock.elapsed().saturating_sub(elapsed_before).as_millis() as u64;
        }
        work.conclude(false, result).await
    }

    /// A paused run holds neither money nor a place in line for it.
    async fn park(
        &self,
        lease: &Lease,
        run: Run,
        mut record: RunStep,
        settled: Option<Settlement>,
        lane: Lane,
    ) -> Result<Progress> {
        let (store, lease) = (self.app_state.store.clone(), lease.clone());
        let now = self.app_state.clock.now();
        let park = move |conn: &mut Conn| {
            // Looked at again under the lock, or a resume in between would leave the run parked.
            let catalog = store.catalog_at(conn, CatalogLock::Shared)?;
            if pauses::covering(&catalog, run.team_id.as_ref(), &run.automation_id).is_none() {
                return Ok(Progress::Again);
            }
            let state = &mut record.state.0;
            let was_in_line = state.budget_wait.take().is_some();
            if (state.back_off.is_some() || was_in_line || settled.is_some())
                && lease.extend(conn, now + LEASE)?
            {
                state.back_off.iter_mut().for_each(|back_off| back_off.was_paused = true);
                record.save(conn)?;
                budget_waits::save(conn, &run.id, None)?;
                settled.map(|settlement| settlement.record(conn, &run)).transpose()?;
            }
            let turn = run.turn().min(now);
            Ok(release_to_wait(conn, &lease, run, lane, turn, WaitingFor::Pause)?)
        };
        self.app_state.store.write(park).await
    }

    async fn queue_for_slot(&self, lease: &Lease, run: Run, lane: Lane, due: Timestamp) -> Result<Progress> {
        let (store, lease) = (&self.app_state.store, lease.clone());
        let progress = store
            .write(move |conn| Ok(release_to_wait(conn, &lease, run, lane, due, WaitingFor::Slot)?))
            .await;
        store.work_queued().notify_one();
        progress
    }
}

fn release_to_wait(
    conn: &mut Conn,
    lease: &Lease,
    mut run: Run,
    lane: Lane,
    due: Timestamp,
    waiting_for: WaitingFor,
) -> QueryResult<Progress> {
    if lease.release(conn, lane, due)? {
        if run.status != RunStatus::Queued {
            run.status = RunStatus::Waiting;
        }
        (run.waiting_for, run.waiting_until) = (Some(waiting_for), None);
        run.save_progress(conn)?;
    }
    Ok(Progress::Await)
}

impl Execution<'_> {
    /// How the step ends without being tried, given what became of its last attempt.
    fn result_without_attempt(&mut self) -> Option<StepResult> {
        let record = &self.record;
        let state = &record.state.0;
        // Another pass only follows a workflow that may have started, so it is no further attempt at starting one.
        let retry = self.attempted_step().retry.filter(|_| record.kind.waits_for() != WaitingFor::Workflow);
        let used_up = !retry
            .unwrap_or_default()
            .goes_on_after_interruption(record.attempts_in_a_row(), state.interruptions + 1);
        Some(match (record.status, state.acting, &state.ruling) {
            (StepStatus::Unknown, _, None) => {
                Err(StepHalt::Unknown(record.error.clone().unwrap_or_default()))
            }
            // A model's step goes on after its tool call, and is told what the person said.
            (StepStatus::Unknown, _, Some(ruling)) if ruling.yes && record.kind != StepKind::Ai => {
                Ok(Value::Null)
            }
            (_, Some(Repeatability::Once), _) => Err(StepHalt::Unknown(
                "It was interrupted, and may or may not have had its effect.".to_owned(),
            )),
            (_, Some(Repeatability::Repeatable), _) if used_up => {
                Err("its last attempt was interrupted".to_owned().into())
            }
            _ => return None,
        })
    }

    async fn attempt(&mut self, scope: &Scope<'_>) -> StepResult {
        let step = &self.context.step;
        if let Some(Repeatability::Contained(starting)) = self.record.state.acting {
            self.undo_interrupted_attempt(starting).await?;
        }
        let interrupted = self.record.state.0.acting.take().is_some();
        let record = &mut self.record;
        record.state.0.interruptions += u32::from(interrupted);
        if interrupted
            || record.attempts == 0
            || matches!(record.status, StepStatus::Retrying | StepStatus::Unknown)
        {
            record.attempts += 1;
        }
        if record.state.input.is_empty() && record.kind != StepKind::Note {
            record.state.0.input = step.rendered_fields(scope);
        }
        record.status = StepStatus::Running;
        (self.run.status, self.run.waiting_for, self.run.waiting_until) = (RunStatus::Running, None, None);
        self.run.started_at.get_or_insert(scope.now);
        if interrupted && self.record.kind != StepKind::Ai {
            self.write_off().await?;
        }
        self.check_wall_clock()?;
        let result = self.execute_in_time(step, scope).await;
        self.retry_if_allowed(step, result).await
    }
}

//! Loading runs for their next steps, many in one transaction.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::occurrence::{PayloadLimiter, PendingOccurrence, RunOccurrence};
use crate::domain::failure::{FAILURE_ROOT, RunFailure, failed_output};
use crate::domain::ids::RunId;
use crate::domain::items::ItemNumbers;
use crate::domain::money::Usd;
use crate::domain::outcome::{RunStatus, StepStatus};
use crate::domain::placeholder::Scope;
use crate::domain::problem::{Code, Problem, Result};
use crate::domain::redactor::MASK;
use crate::domain::slack_reply;
use crate::domain::steps::item_scope::ItemScope;
use crate::domain::steps::route::{self, NextStep};
use crate::domain::steps::verification::Check;
use crate::domain::steps::{Step, StepKind, Steps, step_position};
use crate::domain::time::Timestamp;
use crate::policy::grants::Grants;
use crate::state::AppState;
use crate::store::catalog::{Catalog, CatalogLock};
use crate::store::ledger::item_steps;
use crate::store::ledger::queue::{Lane, Lease, LeaseState};
use crate::store::ledger::runs::{Run, RunStep, StepState};
use crate::store::models::TemplateVersion;
use crate::store::{Conn, Json};

/// A run to load.
pub(super) struct LoadRequest {
    pub lease: Lease,
    /// Whether its worker still has the occurrence from the step before.
    pub has_occurrence: bool,
}

/// A leased run, loaded with everything that its next step needs.
pub(super) struct LoadedRun {
    pub run: Run,
    /// The record of the step to work on, which may not have begun.
    pub record: RunStep,
    pub lane: Lane,
    pub cancelled_by: Option<String>,
    pub context: StepContext,
    /// `None` while there is no room for its body.
    pub occurrence: Option<PendingOccurrence>,
}

/// The parts of a loaded run that its step only reads.
pub(super) struct StepContext {
    pub catalog: Arc<Catalog>,
    pub steps: Steps,
    pub step: Step,
    /// Whether every step before this one was skipped.
    pub idle_so_far: bool,
    /// The failure that the step runs for, if it is an `onFailure` step.
    pub failure: Option<RunFailure>,
    /// How many rounds of `onFailure` steps the run has had.
    pub rounds: u32,
    /// How many records of steps the run has.
    pub steps_so_far: usize,
    /// What the run's verifying commands have found, oldest first.
    pub checks: Vec<Check>,
    /// What the step has cost in earlier rounds of its repeat, since the run began or was last resumed.
    pub spent_in_earlier_rounds: Usd,
    inputs: Value,
    outputs: Value,
    runtime: Value,
}

impl LoadedRun {
    /// `None` for a lease that has passed to someone else.
    pub fn load_all(
        conn: &mut Conn,
        app_state: &AppState,
        room: &PayloadLimiter,
        requests: &[Arc<LoadRequest>],
    ) -> Result<Vec<Result<Option<Self>>>> {
        let leases = Vec::from_iter(requests.iter().map(|request| &request.lease));
        let states = Lease::states(conn, &leases)?;
        let catalog = app_state.store.catalog_at(conn, CatalogLock::None)?;
        let runs = Run::find_all(conn, &Vec::from_iter(leases.iter().map(|lease| &lease.run_id)))?;
        // A run that goes through a list can have thousands of records, and loads only those that it needs.
        let is_short = |run: &&Run| active_steps(&catalog, run).is_some_and(|steps| !steps.has_list());
        let begun = runs.iter().filter(|run| run.status != RunStatus::Queued);
        let begun = Vec::from_iter(begun.filter(is_short).map(|run| &run.id));
        let mut records = HashMap::<RunId, Vec<RunStep>>::new();
        if !begun.is_empty() {
            for record in RunStep::of_runs(conn, &begun)? {
                records.entry(record.run_id.clone()).or_default().push(record);
            }
        }
        let mut runs = HashMap::<_, _>::from_iter(runs.into_iter().map(|run| (run.id.clone(), run)));
        let load = |(request, state): (&Arc<LoadRequest>, Option<_>)| {
            let Some(state) = state else { return Ok(None) };
            let run = runs.remove(&request.lease.run_id).ok_or_else(|| damaged("record"))?;
            let (records, room) = (records.remove(&run.id), (!request.has_occurrence).then_some(room));
            Self::load(conn, app_state, room, catalog.clone(), run, records, state).map(Some)
        };
        Ok(requests.iter().zip(states).map(load).collect())
    }

    /// `room` is `None` if the occurrence is not to be read, and `records` if they have yet to be.
    fn load(
        conn: &mut Conn,
        app_state: &AppState,
        room: Option<&PayloadLimiter>,
        catalog: Arc<Catalog>,
        run: Run,
        records: Option<Vec<RunStep>>,
        (lane, cancelled_by): LeaseState,
    ) -> Result<Self> {
        let steps = match active_steps(&catalog, &run) {
            Some(steps) => steps.clone(),
            None => {
                TemplateVersion::find(conn, &run.template_id, run.template_version)?
                    .ok_or_else(|| damaged("template"))?
                    .steps
                    .0
            }
        };
        let (steps_so_far, mut records) = match records {
            Some(records) => (records.len(), records),
            None if run.status == RunStatus::Queued => (0, Vec::new()),
            None => item_steps::current(conn, &run.id, &steps).map(|(records, count)| (count, records))?,
        };
        let unfinished = records.iter().position(|record| !record.status.has_ended());
        let unfinished = unfinished.map(|place| records.remove(place));
        let failure = RunStep::that_failed(&records).and_then(|record| record.state.failure.clone());
        let round_of = |record: &RunStep| record.state.handles.as_ref().map(|failure| failure.round);
        let rounds = records.iter().filter_map(round_of).max().unwrap_or(0);
        // What `onFailure` steps did before the run was resumed is only history.
        let round = failure.as_ref().map(|failure| failure.round);
        let is_current = |record: &RunStep| round_of(record).is_none() || round_of(record) == round;
        let (records, history): (Vec<_>, Vec<_>) = records.into_iter().partition(is_current);
        let taken = history.last().filter(|_| failure.is_some());
        let taken = taken.map(|record| route::end_of_pass(record.position as usize));
        let last_position = records.last().map(|record| record.position as usize).max(taken);
        let idle_so_far = records.iter().all(|record| record.status == StepStatus::Skipped);
        let checks = records.iter().filter_map(|record| record.state.check.clone()).collect();
        let costs = Vec::from_iter(records.iter().filter_map(cost_of_round));

        let placed = steps.placed();
        let next = NextStep::of(&placed, records.into_iter().map(readable_output), failure.is_some());
        let NextStep { index, outputs } = next.ok_or_else(|| damaged("next step"))?;
        let number_in = |id: &str, member: &str| outputs[id][member].as_u64().map(|number| number as u32);
        let round = placed[index].repeat().and_then(|repeat| number_in(repeat.id, "round"));
        let item =
            ItemNumbers(placed[index].lists().filter_map(|list| number_in(list.id, "number")).collect());
        // Each item has the step's money anew, so only rounds within an item share it.
        let shares_money = placed[index].loops.last().is_some_and(|around| around.kind == StepKind::Repeat);
        let of_step =
            costs.into_iter().filter(|(other, of, _)| shares_money && *other == index && *of == item);
        let spent_in_earlier_rounds = of_step.fold(Usd::default(), |sum, (.., cost)| sum + cost);
        let mut step = placed[index].step.clone();
        // A loop's `if` is tested only before its first round or item.
        if step.kind().is_loop() && !outputs[&step.id].is_null() {
            step.condition = None;
        }
        let now = app_state.clock.now();
        let record = unfinished.unwrap_or_else(|| {
            let state = StepState { handles: failure.clone(), round, item, ..StepState::default() };
            blank(&run, step_position(index, last_position), &step, state, now)
        });
        let has_condition_left = step.condition.is_some() && record.attempts == 0;
        let only_queues = step.kind().is_heavy() && lane != Lane::Heavy && !has_condition_left;
        // What a stand-in among the inputs stands for is sealed in the payload.
        let needs_payload = steps.reads_occurrence() || slack_reply::has_sealed_url(&run.inputs.0);
        let occurrence = match room.filter(|_| needs_payload && !only_queues) {
            Some(room) => room.admit(conn, &run, &steps, lane, now)?,
            None => Some(PendingOccurrence::Unread),
        };
        let (mut runtime, inputs) = (runtime_roots(app_state, &catalog, &run), run.inputs.0.clone());
        if let Some(failure) = &failure {
            runtime[FAILURE_ROOT] = failure.placeholders();
        }
        let context = StepContext {
            catalog,
            steps,
            step,
            idle_so_far,
            failure,
            rounds,
            steps_so_far,
            checks,
            spent_in_earlier_rounds,
            inputs,
            outputs,
            runtime,
        };
        Ok(Self { run, record, lane, cancelled_by, context, occurrence })
    }
}

/// The run's steps, if its version of the template is still the active one.
fn active_steps<'a>(catalog: &'a Catalog, run: &Run) -> Option<&'a Steps> {
    let active = catalog.active_version(&run.template_id).ok()?;
    (active.version == run.template_version).then_some(&active.steps.0)
}

fn damaged(what: &str) -> Problem {
    Code::Internal.because(format!("The run's {what} cannot be read."))
}

/// The step's index, and what later steps read of it.
pub(super) fn readable_output(record: RunStep) -> (usize, Value) {
    let (index, has_failed) = (record.index(), record.status == StepStatus::Failed);
    let output = record.output.map(|output| output.0).unwrap_or_default();
    (index, if has_failed { failed_output(output, record.error) } else { output })
}

/// The index of a step inside a repeat, its item, and what this round of it counts against its `maxCostUsd`.
fn cost_of_round(record: &RunStep) -> Option<(usize, ItemNumbers, Usd)> {
    let cost = record.state.round.and(record.cost)?;
    Some((record.index(), record.state.item.clone(), cost - record.state.cost_at_resume.unwrap_or_default()))
}

fn blank(run: &Run, position: usize, step: &Step, state: StepState, now: Timestamp) -> RunStep {
    RunStep {
        run_id: run.id.clone(),
        position: position as i32,
        step_id: step.id.clone(),
        kind: step.kind(),
        status: StepStatus::Running,
        attempts: 0,
        action: None,
        error: None,
        cost: None,
        started_at: now,
        finished_at: None,
        state: Json(state),
        output: None,
    }
}

/// Secrets are masks here. Only the request that is sent has their values.
fn runtime_roots(app_state: &AppState, catalog: &Catalog, run: &Run) -> Value {
    let grants = Grants::of(catalog, run.team_id.as_ref());
    let secrets: Map<_, _> = grants.secrets().map(|secret| (secret.name.clone(), MASK.into())).collect();
    let run = json!({
        "id": run.id,
        "url": app_state.url(run.path()),
        "automation": run.automation_name,
        "ticketId": run.ticket,
        "workBranch": run.work_branch,
        "summary": run.summary,
    });
    json!({ "run": run, "secrets": secrets, "args": {} })
}

impl StepContext {
    pub fn scope<'a>(&'a self, occurrence: &'a RunOccurrence, now: Timestamp) -> Scope<'a> {
        let (keys, payload) = (&occurrence.keys, occurrence.payload.json());
        let request = occurrence.payload.head();
        Scope {
            keys,
            payload,
            request,
            inputs: &self.inputs,
            steps: &self.outputs,
            runtime: &self.runtime,
            now,
        }
    }

    /// What the step reads of the items that the run is at, if it is at any.
    pub fn items(&self, record: &RunStep, scope: &Scope<'_>) -> Option<ItemScope> {
        self.steps.has_list().then(|| ItemScope::of(&self.steps.placed(), record.index(), scope)).flatten()
    }

    pub fn output_of(&self, step: &str) -> &Value {
        &self.outputs[step]
    }

    /// The steps that follow this one in its list, given its output. Those inside a later fork or loop are left out.
    pub fn following(&self, record: &RunStep) -> Vec<&Step> {
        let (placed, mut outputs) = (self.steps.placed(), Cow::Borrowed(&self.outputs));
        if self.step.kind() == StepKind::Paths || self.step.kind().is_loop() {
            outputs.to_mut()[&self.step.id] =
                record.output.clone().map(|output| output.0).unwrap_or_default();
        }
        // The path that a later fork took in the round before says nothing about this round.
        let later = placed.iter().skip(record.index() + 1);
        for fork in later.filter(|one| !one.loops.is_empty() && one.step.kind() == StepKind::Paths) {
            outputs.to_mut()[&fork.step.id] = Value::Null;
        }
        let ahead = route::ahead(&placed, Some(record.index()), self.failure.is_some(), &outputs);
        ahead.into_iter().map(|index| placed[index].step).collect()
    }
}

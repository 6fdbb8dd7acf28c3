//! The view of a run that pages and the API show.

use std::time::Duration;

use super::resume_obstacle;
use crate::domain::account::Email;
use crate::domain::agents::trial;
use crate::domain::failure::RunFailure;
use crate::domain::guards::funding::BudgetWait;
use crate::domain::hook_secrets::HookSecrets;
use crate::domain::items::ItemNumbers;
use crate::domain::money::Usd;
use crate::domain::outcome::{RunStatus, StepStatus};
use crate::domain::resume::ResumeObstacle;
use crate::domain::runs::{RunBudget, Usage, WaitingFor, Workload};
use crate::domain::steps::back_off::BackOff;
use crate::domain::steps::{Action, OnTimeout, RenderedField, StepKind, Steps, step_index};
use crate::manage::prelude::*;
use crate::manage::pull_requests::{self, PullRequestWithRuns};
use crate::manage::status_comments::StatusCommentView;
use crate::policy::kept_files;
use crate::store::ledger::runs::{HumanAnswer, Run, RunStep, StepPreview, StepState, ToolUse};
use crate::store::ledger::status_comments::StatusComment;
use crate::store::ledger::{item_steps, queue};
use crate::store::models::TemplateVersion;

/// In a list of runs, one with more records than this leaves out those of its earlier items.
const MAX_LISTED_STEPS: usize = 100;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunView {
    pub id: RunId,
    pub status: RunStatus,
    pub waiting_for: Option<WaitingFor>,
    pub waiting_until: Option<Timestamp>,
    /// Someone has asked to cancel it, and its step has yet to stop.
    pub cancelling: bool,
    pub error: Option<String>,
    /// The failure that it has ended with, or will end with once its `onFailure` steps are over.
    pub failure: Option<FailureView>,
    pub summary: String,
    pub decision_id: DecisionId,
    /// `None` once the automation is deleted.
    pub automation_id: Option<AutomationId>,
    pub automation_name: String,
    /// Whether it is a test of the coding agent, whose automation and template are not stored.
    #[serde(skip)]
    pub is_agent_trial: bool,
    pub template_id: TemplateId,
    pub template_name: String,
    pub template_version: i32,
    pub team_id: Option<TeamId>,
    /// The repository it acts on.
    pub connection_id: Option<ConnectionId>,
    pub repository: Option<String>,
    pub requested_by_id: Option<UserId>,
    pub requested_by: Option<Email>,
    pub workspace: Option<String>,
    pub ticket_id: String,
    pub work_branch: Option<String>,
    pub inputs: Value,
    /// The steps that have begun or were skipped. In lists, a run with over 100 leaves out those of its earlier items.
    pub steps: Vec<StepView>,
    /// Every step of its template, by position; left out of lists.
    #[serde(skip)]
    pub outline: Vec<OutlineStep>,
    /// `None` when no step declares a cost.
    pub cost_usd: Option<Usd>,
    /// If the cost is unknown, `cost_usd` is what budgets were charged: the most that it can have been.
    pub cost_unknown: bool,
    /// Those that it opened, or that another run opened and it pushed to.
    pub pull_requests: Vec<PullRequestWithRuns>,
    pub usage: Usage,
    /// What it may use; left out of lists.
    #[serde(skip)]
    pub budget: RunBudget,
    #[serde(skip)]
    pub workload: Workload,
    #[serde(skip)]
    pub took: Option<Duration>,
    pub can_manage: bool,
    /// Whether Run again would need a body that was not kept. It is false in lists.
    #[serde(skip)]
    pub lacks_body: bool,
    /// Whether the reader may answer what it waits for now.
    pub can_decide: bool,
    /// Whether the reader may resume it now.
    pub can_resume: bool,
    /// Why not, if it has failed or timed out.
    pub resume_obstacle: Option<ResumeObstacle>,
    /// How often it has been resumed.
    pub resumes: i32,
    /// When the files of a failed run are deleted at the latest.
    pub files_kept_until: Option<Timestamp>,
    /// The run that Run again started this one for.
    pub run_again_of: Option<RunId>,
    /// The run that Run again started for this one.
    pub run_again_as: Option<RunId>,
    /// The comment that tells whoever asked how the run stands. Lists leave it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status_comment: Option<StatusCommentView>,
    pub created_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
}

impl RunView {
    /// The step that has begun and not ended.
    pub fn current_step(&self) -> Option<&StepView> {
        self.steps.iter().find(|step| !step.status.has_ended())
    }

    /// The step of the template that has this position in the run.
    pub fn outlined(&self, position: usize) -> Option<&OutlineStep> {
        self.outline.get(step_index(position))
    }
}

/// A failure of a run.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct FailureView {
    /// The id of the step that failed.
    pub step: String,
    /// The number of the item that it ran for, if it is inside a `control.each`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item: Option<u32>,
    #[serde(skip)]
    pub numbers: ItemNumbers,
    pub error: String,
    /// Which round of `onFailure` steps runs for it, from 1. A resumed run can fail again.
    pub round: u32,
}

impl From<RunFailure> for FailureView {
    fn from(RunFailure { step, item, error, round, .. }: RunFailure) -> Self {
        Self { step, item: item.innermost(), numbers: item, error, round }
    }
}

fn failure_of(records: &[RunStep]) -> Option<FailureView> {
    RunStep::that_failed(records).map(|record| FailureView {
        step: record.step_id.clone(),
        item: record.state.item.innermost(),
        numbers: record.state.item.clone(),
        error: record.error.clone().unwrap_or_default(),
        round: record.state.failure.as_ref().map_or(1, |failure| failure.round),
    })
}

/// One step of a run's template, whether or not the run has reached it.
#[derive(Debug, Clone)]
pub struct OutlineStep {
    pub id: String,
    pub kind: StepKind,
    /// The id of each fork it is inside, with the name of the path. Outermost first.
    pub inside: Vec<(String, String)>,
    /// The index of each loop that it is inside. Outermost first.
    pub loops: Vec<usize>,
    pub approvers: Vec<Email>,
    pub on_timeout: Option<OnTimeout>,
    pub continues_on_error: bool,
    pub is_on_failure: bool,
}

/// A step that a run has begun or skipped.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StepView {
    pub id: String,
    /// Its position among all the template's steps, in reading order. It rises by 100 each time that the run goes
    /// back, to a repeat, a list or its `onFailure` steps, so no two of a run's records have the same.
    pub position: i32,
    /// On a step inside a repeat, its round, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub round: Option<u32>,
    /// On a step inside a `control.each`, the number of its item, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item: Option<u32>,
    /// If that list is inside another, the number of the outer item.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outer_item: Option<u32>,
    #[serde(skip)]
    pub numbers: ItemNumbers,
    /// On a visit to a `control.each`, what people know the item by that it begins.
    #[serde(skip)]
    pub item_name: Option<String>,
    pub kind: StepKind,
    pub status: StepStatus,
    pub attempts: i32,
    /// How often its contained command was interrupted and then tried again by itself.
    pub restarts: u32,
    /// Set while it is being retried. `error` is then that of its last attempt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry: Option<RetryView>,
    pub action: Option<String>,
    pub input: Vec<RenderedField>,
    pub output: Option<Value>,
    pub error: Option<String>,
    /// Whether it failed and `continueOnError` let the run go on.
    pub continued: bool,
    /// On an `onFailure` step, the failure that it ran for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<FailureView>,
    /// While a metered command runs, this is what its finished calls have cost.
    pub cost_usd: Option<Usd>,
    pub cost_unknown: bool,
    /// Whether `cost_usd` is still growing.
    #[serde(skip)]
    pub is_metering: bool,
    /// The amount that is reserved while the step runs.
    pub reserved_usd: Option<Usd>,
    /// Set while it waits for room in a monthly budget.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget_wait: Option<BudgetWait>,
    /// A preview of the step that follows an approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<StepPreview>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ruling: Option<HumanAnswer>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolUse>,
    pub started_at: Timestamp,
    pub finished_at: Option<Timestamp>,
}

/// How the retries of a step go on.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RetryView {
    /// When its first attempt failed.
    pub since: Timestamp,
    /// When the next attempt is due. It comes sooner if `origin` is probed or answers another run.
    pub next_attempt_at: Timestamp,
    /// When the last attempt is due; `None` if only their number is bounded.
    pub until: Option<Timestamp>,
    /// `None` unless the step gives `retry.attempts`.
    pub attempts_left: Option<u32>,
    /// The server that it waits for, if it calls one.
    pub origin: Option<String>,
}

impl From<BackOff> for RetryView {
    fn from(BackOff { since, next_at, until, attempts_left, origin, .. }: BackOff) -> Self {
        Self { since, next_attempt_at: next_at, until, attempts_left, origin }
    }
}

/// Counts the calls that a metered command had under way at their stakes, since its server has gone and nobody will learn
/// their cost. The next worker to take the run stores the same.
fn count_lost_calls(step: &mut RunStep) {
    let state = &mut step.state.0;
    if let (Some(reserved), Some(metered)) = (state.reserved, &mut state.metered) {
        metered.step_cost = step.cost.unwrap_or_default() + reserved.spent();
        state.cost_unknown |= reserved.unknown() > Usd::default();
    }
}

fn step_view(mut step: RunStep) -> StepView {
    let restarts = step.state.restarts;
    let budget_wait = step.state.0.budget_wait.take();
    let so_far = step.state.reserved.and(step.state.metered).map(|metered| metered.step_cost);
    let retry = step.state.0.back_off.take().filter(|_| budget_wait.is_none()).map(RetryView::from);
    let (numbers, item_name) = (std::mem::take(&mut step.state.0.item), step.state.0.item_name.take());
    let StepState { input, next, reserved, cost_unknown, ruling, tools, continued, handles, round, .. } =
        step.state.0;
    StepView {
        id: step.step_id,
        position: step.position,
        round,
        item: numbers.innermost(),
        outer_item: numbers.outer(),
        numbers,
        item_name,
        kind: step.kind,
        status: step.status,
        attempts: step.attempts,
        restarts,
        retry,
        budget_wait,
        action: step.action,
        output: step.output.map(|output| output.0),
        error: step.error,
        failure: handles.map(FailureView::from),
        continued,
        cost_usd: step.cost.max(so_far),
        is_metering: so_far.is_some(),
        reserved_usd: reserved.map(|reserved| reserved.amount),
        tool_calls: tools,
        started_at: step.started_at,
        finished_at: step.finished_at,
        input,
        cost_unknown,
        next,
        ruling,
    }
}

pub(super) fn may_manage(tx: &Transaction<'_>, run: &Run) -> bool {
    run.team_id.as_ref().map_or(tx.actor.admin, |team| tx.actor.team_access(team) == Access::Manage)
}

/// The step that a person can answer now, if there is one.
pub(super) fn open_question(records: &[RunStep], now: Timestamp) -> Option<&RunStep> {
    let current = records.iter().find(|step| !step.status.has_ended());
    current.filter(|step| step.state.ruling.is_none()).filter(|step| match step.status {
        StepStatus::Unknown => true,
        StepStatus::Waiting => {
            step.kind == StepKind::Approval && step.state.until.is_some_and(|until| now < until)
        }
        _ => false,
    })
}

/// Whether the caller may answer the step. Named approvers decide in place of the team's leads, and an admin always
/// may.
pub(super) fn may_answer(tx: &Transaction<'_>, run: &Run, outline: &[OutlineStep], step: &RunStep) -> bool {
    match outline.get(step.index()).map_or(&[][..], |step| &step.approvers) {
        [] => may_manage(tx, run),
        named => tx.actor.admin || tx.actor.user.as_ref().is_some_and(|(_, email)| named.contains(email)),
    }
}

pub(super) fn steps_of(tx: &mut Transaction<'_>, run: &Run) -> Result<Option<Steps>> {
    let version = TemplateVersion::find(tx.conn, &run.template_id, run.template_version)?;
    Ok(version.map(|version| version.steps.0))
}

fn outline_of(steps: Option<&Steps>) -> Vec<OutlineStep> {
    let outlined = steps.into_iter().flat_map(Steps::placed).map(|placed| {
        let approval =
            if let Action::Approval(approval) = &placed.step.action { Some(approval) } else { None };
        OutlineStep {
            id: placed.step.id.clone(),
            kind: placed.step.kind(),
            inside: placed.inside.iter().map(|&(fork, path)| (fork.to_owned(), path.to_owned())).collect(),
            loops: placed.loops.iter().map(|around| around.index).collect(),
            approvers: approval.map(|approval| approval.approvers.clone()).unwrap_or_default(),
            on_timeout: approval.map(|approval| approval.on_timeout),
            continues_on_error: placed.step.continue_on_error,
            is_on_failure: placed.is_on_failure,
        }
    });
    outlined.collect()
}

pub(super) fn outline(tx: &mut Transaction<'_>, run: &Run) -> Result<Vec<OutlineStep>> {
    Ok(outline_of(steps_of(tx, run)?.as_ref()))
}

/// The view of a run, with the members that lists leave out.
pub(super) fn detailed_view(tx: &mut Transaction<'_>, run: Run) -> Result<RunView> {
    let steps = steps_of(tx, &run)?;
    let automation = tx.catalog.automations.get(&run.automation_id);
    let budget = automation.map_or(RunBudget::USUAL, |automation| automation.limits.run_budget);
    let records = RunStep::of_run(tx.conn, &run.id)?;
    let lacks_body = crate::manage::retaking::lacks_body_to_run_again(tx, &run)?;
    let status_comment = StatusComment::of_run(tx.conn, &run.id)?.and_then(StatusCommentView::of);
    Ok(RunView {
        status_comment,
        outline: outline_of(steps.as_ref()),
        budget,
        workload: steps.as_ref().map(Steps::workload).unwrap_or_default(),
        lacks_body,
        ..view(tx, run, records)?
    })
}

pub(super) fn listed_view(tx: &mut Transaction<'_>, run: Run) -> Result<RunView> {
    if let Some(records) = item_steps::all_if_few(tx.conn, &run.id, MAX_LISTED_STEPS)? {
        return view(tx, run, records);
    }
    let records = current_records(tx, &run)?;
    let mut left_out = item_steps::costs(tx.conn, &run.id)?;
    left_out.retain(|(position, ..)| records.iter().all(|record| record.position != *position));
    let view = view(tx, run, records)?;
    Ok(RunView {
        cost_usd: left_out.iter().map(|(_, cost, _)| *cost).chain(view.cost_usd).reduce(std::ops::Add::add),
        cost_unknown: view.cost_unknown || left_out.iter().any(|(.., is_unknown)| *is_unknown),
        ..view
    })
}

fn current_records(tx: &mut Transaction<'_>, run: &Run) -> Result<Vec<RunStep>> {
    Ok(match steps_of(tx, run)? {
        Some(steps) => item_steps::current(tx.conn, &run.id, &steps)?.0,
        None => RunStep::of_run(tx.conn, &run.id)?,
    })
}

fn view(tx: &mut Transaction<'_>, mut run: Run, mut records: Vec<RunStep>) -> Result<RunView> {
    let catalog = tx.catalog;
    if let Some(automation) = catalog.automations.get(&run.automation_id) {
        let endpoints = automation.whens().iter().filter_map(|when| catalog.endpoints.get(when.endpoint()?));
        for hook in
            endpoints.filter(|endpoint| endpoint.spec.as_ref().is_some_and(|spec| spec.hook.is_some()))
        {
            HookSecrets::mask_inputs(&mut run.inputs.0, automation.mapped_fields(&hook.id));
        }
    }
    let is_metering = records.iter().any(|step| step.state.reserved.and(step.state.metered).is_some());
    if is_metering && !queue::is_worked_on(tx.conn, &run.id, tx.now)? {
        records.iter_mut().for_each(count_lost_calls);
    }
    let can_decide = match open_question(&records, tx.now) {
        Some(step) => outline(tx, &run).map(|outline| may_answer(tx, &run, &outline, step))?,
        None => false,
    };
    let failure = failure_of(&records);
    let resume_obstacle = if run.status.is_failure() { resume_obstacle(tx, &run)? } else { None };
    let steps: Vec<StepView> = records.into_iter().map(step_view).collect();
    let target = run.target_connection_id.as_ref().and_then(|id| catalog.connections.get(id));
    let pull_requests =
        if run.target_connection_id.is_some() { pull_requests::of_run(tx, &run.id)? } else { Vec::new() };
    let is_agent_trial = trial::is_trial(&run.automation_id);
    Ok(RunView {
        is_agent_trial,
        template_name: if is_agent_trial { trial::NAME } else { &catalog.template(&run.template_id)?.name }
            .to_owned(),
        repository: target.map(|target| target.full_name.clone()),
        requested_by: run
            .requested_by_id
            .as_ref()
            .and_then(|id| catalog.users.get(id))
            .map(|user| user.email.clone()),
        cancelling: run.status.is_open() && queue::is_being_cancelled(tx.conn, &run.id)?,
        can_manage: may_manage(tx, &run),
        lacks_body: false,
        status_comment: None,
        can_resume: run.status.is_failure() && resume_obstacle.is_none(),
        files_kept_until: kept_files::until(catalog, &run),
        took: run.took(),
        resumes: run.resumes,
        run_again_of: run.run_again_of,
        run_again_as: run.run_again_as,
        resume_obstacle,
        automation_id: Some(run.automation_id).filter(|id| catalog.automations.contains_key(id)),
        cost_usd: steps.iter().filter_map(|step| step.cost_usd).reduce(std::ops::Add::add),
        cost_unknown: steps.iter().any(|step| step.cost_unknown),
        pull_requests,
        id: run.id,
        status: run.status,
        waiting_for: run.waiting_for,
        waiting_until: run.waiting_until,
        error: run.error,
        summary: run.summary,
        decision_id: run.decision_id,
        automation_name: run.automation_name,
        template_id: run.template_id,
        template_version: run.template_version,
        team_id: run.team_id,
        connection_id: run.target_connection_id,
        requested_by_id: run.requested_by_id,
        workspace: run.workspace,
        ticket_id: run.ticket,
        work_branch: run.work_branch,
        inputs: run.inputs.0,
        outline: Vec::new(),
        budget: RunBudget::USUAL,
        workload: Workload::default(),
        usage: run.usage.0,
        created_at: run.created_at,
        started_at: run.started_at,
        finished_at: run.finished_at,
        can_decide,
        failure,
        steps,
    })
}

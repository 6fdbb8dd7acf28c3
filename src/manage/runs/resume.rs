//! Resuming a failed run: it goes on from the step that failed, as the same run.

use super::steer::managed;
use super::view::{may_manage, steps_of};
use super::{RunView, get};
use crate::domain::agents::trial;
use crate::domain::guards::NamedKey;
use crate::domain::outcome::{RunStatus, StepStatus};
use crate::domain::resume::{ResumeObstacle, RunFiles, needs_files};
use crate::domain::runs::WaitingFor;
use crate::domain::steps::StepKind;
use crate::manage::automations;
use crate::manage::prelude::*;
use crate::outbox::failed_runs::{discount, lock};
use crate::policy::launch;
use crate::store::ledger::batch_events;
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::queue::Lane;
use crate::store::ledger::run_changes::RunChange;
use crate::store::ledger::runs::{Run, RunStep};
use crate::store::ledger::{failed_runs, run_tallies};
use crate::store::models::Automation;

pub async fn resume(caller: &Caller, id: RunId) -> Result<RunView> {
    let asked = id.clone();
    caller
        .write(move |tx| {
            let run = managed(tx, &asked)?;
            if let Some(automation) = tx.catalog.automations.get(&run.automation_id) {
                check_gate(tx, automation, &run)?;
            }
            reopen(tx, &asked)?.map_err(refusal)?;
            let before = json!({ "status": run.status, "error": run.error });
            tx.audit(AuditAction::Resume, (AuditKind::Run, asked.as_str(), &run.automation_name), before, ())
        })
        .await?;
    // The run is resumed whatever comes of this. It only saves the wait for the chore that does the same.
    caller.engine.admit_resumed().await.ok();
    get(caller, id).await
}

fn refusal(obstacle: ResumeObstacle) -> Problem {
    let code = match obstacle {
        ResumeObstacle::NotFailed | ResumeObstacle::RunAgain => Code::Conflict,
        ResumeObstacle::NotPermitted => Code::Forbidden,
        ResumeObstacle::TeamInactive => Code::TeamInactive,
        ResumeObstacle::WorkspaceNotAllowed => Code::WorkspaceNotAllowed,
        ResumeObstacle::AutomationDeleted
        | ResumeObstacle::AgentTrial
        | ResumeObstacle::TemplateInactive
        | ResumeObstacle::PayloadGone
        | ResumeObstacle::FilesGone
        | ResumeObstacle::StepUnreadable
        | ResumeObstacle::ConversationGone => Code::NotRetryable,
    };
    code.because(format!("The run cannot be resumed. {}", obstacle.words()))
}

/// The run acts on the repository that it started with, which its automation may have given up since.
fn check_gate(tx: &Transaction<'_>, automation: &Automation, run: &Run) -> Result<()> {
    let target_connection_id = run.target_connection_id.clone();
    automations::check_gate(tx, &Automation { target_connection_id, ..automation.clone() })
}

/// Why the caller cannot resume the run now, if they cannot.
pub(in crate::manage) fn resume_obstacle(
    tx: &mut Transaction<'_>,
    run: &Run,
) -> Result<Option<ResumeObstacle>> {
    Ok(failed_step(tx, run)?.err())
}

/// The step that a resume would go on from.
fn failed_step(tx: &mut Transaction<'_>, run: &Run) -> Result<Result<RunStep, ResumeObstacle>> {
    if let Some(obstacle) = obstacle_in_configuration(tx, run) {
        return Ok(Err(obstacle));
    }
    let records = RunStep::of_run(tx.conn, &run.id)?;
    let Some((failed, steps)) = RunStep::that_failed(&records).zip(steps_of(tx, run)?) else {
        return Ok(Err(ResumeObstacle::StepUnreadable));
    };
    let finished = records.iter().filter(|step| step.status == StepStatus::Success);
    let finished = finished.filter(|step| step.position < failed.position).map(|step| step.kind);
    let lacks_bodies = (steps.reads_occurrence() && !Decision::has_payload(tx.conn, &run.decision_id)?)
        || (steps.reads_batch() && batch_events::has_lost_bodies(tx.conn, &run.decision_id)?);
    let obstacle = if lacks_bodies {
        ResumeObstacle::PayloadGone
    } else if has_lost_files(tx, run)? && needs_files(&steps, finished, failed.index()) {
        ResumeObstacle::FilesGone
    } else if !failed.state.tools.is_empty() && failed.state.conversation.is_none() {
        ResumeObstacle::ConversationGone
    } else {
        return Ok(Ok(failed.clone()));
    };
    Ok(Err(obstacle))
}

/// An automation that is off is no obstacle, since its failures may be what switched it off.
fn obstacle_in_configuration(tx: &Transaction<'_>, run: &Run) -> Option<ResumeObstacle> {
    let catalog = tx.catalog;
    if !run.status.is_failure() {
        return Some(ResumeObstacle::NotFailed);
    }
    if run.run_again_as.is_some() {
        return Some(ResumeObstacle::RunAgain);
    }
    if trial::is_trial(&run.automation_id) {
        return Some(ResumeObstacle::AgentTrial);
    }
    let Some(automation) = catalog.automations.get(&run.automation_id) else {
        return Some(ResumeObstacle::AutomationDeleted);
    };
    let team = catalog.team_of(&automation.owner());
    let service = automation.service_id.as_ref().and_then(|id| catalog.services.get(id));
    if !may_manage(tx, run) || check_gate(tx, automation, run).is_err() {
        Some(ResumeObstacle::NotPermitted)
    } else if team.is_some_and(|team| !team.active) {
        Some(ResumeObstacle::TeamInactive)
    } else if launch::template(catalog, team, &run.template_id).is_err() {
        Some(ResumeObstacle::TemplateInactive)
    } else if service.is_some_and(|service| launch::workspace(service, run.workspace.as_deref()).is_err()) {
        Some(ResumeObstacle::WorkspaceNotAllowed)
    } else {
        None
    }
}

/// A checkout can be made again from its stored change. With PostgreSQL other files may be on a worker's disk
/// that this server cannot see. The step then looks for itself.
fn has_lost_files(tx: &mut Transaction<'_>, run: &Run) -> Result<bool> {
    if run.target_connection_id.is_some()
        && RunChange::latest(tx.conn, &run.id)?.is_some_and(|change| change.is_whole())
    {
        return Ok(false);
    }
    Ok(match run.files {
        Some(RunFiles::Deleted) => true,
        Some(RunFiles::Kept) => {
            tx.app_state.store.is_embedded() && !tx.app_state.run_directory(&run.id).exists()
        }
        None => false,
    })
}

/// Resumes the run in the caller's transaction, or changes nothing and says why. The caller audits it.
pub(in crate::manage) fn reopen(tx: &mut Transaction<'_>, id: &RunId) -> Result<Result<(), ResumeObstacle>> {
    let missing = || Problem::not_found("run");
    let automation_id = Run::find(tx.conn, id)?.ok_or_else(missing)?.automation_id;
    let mut run = lock(tx.conn, &automation_id, id)?.ok_or_else(missing)?;
    let mut step = match failed_step(tx, &run)? {
        Ok(step) => step,
        Err(obstacle) => return Ok(Err(obstacle)),
    };
    (step.status, step.finished_at) = (StepStatus::Retrying, None);
    step.renew_retries();
    // An approval asks again, and a wait begins again. `counted` stays, so the step's write is not counted twice.
    (step.state.0.until, step.state.0.ruling, step.state.0.failure) = (None, None, None);
    step.state.0.input.clear();
    // A metered command has its whole budget again.
    step.state.0.metered = None;
    if step.kind == StepKind::Approval {
        (step.action, step.error) = (None, None);
    }
    step.save(tx.conn)?;
    // So has each step of a repeat, for the rounds that are still to come.
    for mut round in RunStep::of_run(tx.conn, id)? {
        if round.state.round.is_some() && round.cost != round.state.cost_at_resume {
            round.state.0.cost_at_resume = round.cost;
            round.save(tx.conn)?;
        }
    }

    let (catalog, automation) = (tx.catalog, tx.catalog.automation(&automation_id)?);
    let service = automation.service_id.as_ref().and_then(|id| catalog.services.get(id));
    let takes_turns = automation.limits.one_at_a_time
        || service.is_some_and(|service| service.max_concurrent_jobs.is_some());
    let lane = if takes_turns { Lane::Turn } else { Lane::Light };
    run_tallies::take_back(tx.conn, &run)?;
    discount(tx.conn, catalog, &tx.app_state.clock, &mut run)?;
    run.failed_millis += tx.now.since(run.finished_at.unwrap_or(tx.now)).as_millis() as i64;
    run.status = if takes_turns { RunStatus::Waiting } else { RunStatus::Running };
    (run.waiting_for, run.error, run.finished_at) = (takes_turns.then_some(WaitingFor::Turn), None, None);
    (run.resumes, run.usage.0.wall_clock_millis) = (run.resumes + 1, 0);
    run.files.take_if(|files| *files == RunFiles::Deleted);
    // A run whose scope was not recorded takes the one that overlaps all the others.
    let scope = run.scope_key.clone().unwrap_or_else(|| NamedKey::whole(&automation_id).key);
    failed_runs::reopen(tx.conn, &run, &scope, automation.service_id.as_ref(), lane, tx.now)?;
    Ok(Ok(()))
}

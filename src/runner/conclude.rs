//! Recording how a step ended, with everything that follows from it, in one transaction.

use std::collections::HashSet;

use super::ending::StepEnd;
use super::execution::{Execution, StepFailure, StepHalt, StepResult};
use super::failed::FailedRun;
use super::finish::FinishedRun;
use super::loading::StepContext;
use super::queue::LEASE;
use super::{Progress, Runner, files, streak};
use crate::clients::sandbox;
use crate::domain::account::{Email, Role};
use crate::domain::callback::CallbackEvent;
use crate::domain::ids::{MessageId, RunId};
use crate::domain::integration::IntegrationKind;
use crate::domain::outcome::{RunStatus, StepStatus};
use crate::domain::problem::Result;
use crate::domain::runs::WaitingFor;
use crate::domain::steps::Action;
use crate::domain::text::clip;
use crate::domain::time::Timestamp;
use crate::outbox::alerts::NewAlert;
use crate::outbox::callbacks;
use crate::policy::grants;
use crate::store::ledger::alerts::Alert;
use crate::store::ledger::outbox::{MessageContent, Notice, OutboxMessage};
use crate::store::ledger::queue::Lane;
use crate::store::ledger::{batch_events, budget_waits, retries, streaks};
use crate::store::models::DestinationKind;
use crate::store::{Conn, Json};

impl Runner {
    /// Once a step's end is recorded, this offers its slot to the next run and deletes the files of a run that is
    /// over for good.
    async fn clean_up(&self, context: &StepContext, run: &RunId, status: RunStatus) {
        if context.step.kind().is_heavy() {
            self.app_state.store.work_queued().notify_one();
        }
        if !status.is_open() && !status.is_failure() && context.steps.works_on_files() {
            let directories = self.app_state.directories_of(run);
            // Most runs never had one.
            let remove =
                move || directories.map(|directory| sandbox::directories::remove(&directory).is_ok());
            tokio::task::spawn_blocking(remove).await.ok();
        }
    }
}

impl Execution<'_> {
    /// Records how the step ended, and says what the run does next.
    pub async fn conclude(mut self, skipped: bool, result: StepResult) -> Result<Progress> {
        let now = self.app_state.clock.now();
        let keeps_slot = matches!(result, Err(StepHalt::Partway));
        let awaits_budget = matches!(result, Err(StepHalt::AwaitBudget(_)));
        let leaves_line = self.record.state.0.budget_wait.take().is_some() && !awaits_budget;
        let was_retrying = self.record.state.back_off.is_some();
        self.record.state.0.back_off.take_if(|_| !awaits_budget);
        if !matches!(result, Err(StepHalt::Waiting(_))) {
            self.record.state.0.outage = None;
        }
        let progress = self.apply_result(result, skipped, now)?;
        let is_failure = self.has_counted_failure();
        // A model's conversation goes on under one reservation. Any other attempt has its own.
        let settled = if keeps_slot { None } else { self.give_back_money() };
        let asking = self.alert_for_person();
        if self.run.status.is_failure() && self.context.steps.works_on_files() {
            files::keep(self.app_state, &mut self.run).await;
        }
        let Self { runner, context, lease, run, mut record, open_alert, response, .. } = self;
        let (app_state, catalog, lease) = (runner.app_state.clone(), context.catalog.clone(), lease.clone());
        let enabled = catalog.automations.get(&run.automation_id).filter(|automation| automation.enabled);
        let tolerance = enabled.and_then(|automation| automation.limits.disable_after_failures);
        let (automation, id, status) = (run.automation_id.clone(), run.id.clone(), run.status);
        if run.status == RunStatus::Success
            && settled.is_none()
            && open_alert.is_none()
            && response.is_none()
            && run.callback.is_none()
        {
            let (ends_streak, read_payload) = (tolerance.is_some(), context.steps.reads_occurrence());
            if runner.finishes.ask(FinishedRun { lease, run, record, ends_streak, read_payload }).await? {
                runner.app_state.metrics.run_reached(status);
                runner.clean_up(context, &id, status).await;
            }
            return Ok(progress);
        }

        let answered = response.as_ref().map(|response| response.delivery.clone());
        let write = move |conn: &mut Conn| {
            let failed = FailedRun::of(conn, &run)?;
            let held = match progress {
                Progress::Done => lease.close(conn)?,
                Progress::Again if keeps_slot => lease.extend(conn, now + LEASE)?,
                Progress::Again => lease.lighten(conn, now + LEASE)?,
                Progress::SleepUntil(due) => lease.release(conn, Lane::Light, due)?,
                Progress::Await => lease.release(conn, Lane::Light, Timestamp::NEVER)?,
            };
            if !held {
                return Ok(false);
            }
            response.map(|response| response.give(conn, &mut record, app_state.clock.now())).transpose()?;
            if record.attempts > 0 || record.status != StepStatus::Cancelled {
                record.save(conn)?;
            }
            let may_have_met_outage = record.kind.waits_for() == WaitingFor::Workflow;
            if was_retrying || may_have_met_outage || record.state.back_off.is_some() {
                retries::save(conn, &run.id, record.state.back_off.as_ref().filter(|_| !awaits_budget))?;
            }
            if leaves_line {
                budget_waits::save(conn, &run.id, None)?;
            }
            if let Some(outage) = &record.state.outage {
                retries::save_outage(conn, &run.id, outage)?;
            }
            run.save_progress(conn)?;
            settled.map(|settlement| settlement.record(conn, &run)).transpose()?;
            failed.map(|failed| failed.record(conn, &app_state)).transpose()?;

            let call_back = |conn: &mut Conn, event| {
                callbacks::post(conn, &run, &app_state.url(run.path()), event, &app_state.clock)
            };
            if let Some(key) =
                open_alert.filter(|key| asking.as_ref().is_none_or(|(alert, _)| alert.key != *key))
            {
                Alert::dismiss(conn, &key)?;
            }
            if let Some((alert, mail)) = asking
                && alert.raise(conn, &catalog, &app_state.clock)?
            {
                mail.map(|mail| mail.insert(conn)).transpose()?;
                call_back(conn, CallbackEvent::WaitingForHuman)?;
            }
            if progress == Progress::Done {
                call_back(conn, CallbackEvent::Completed)?;
            }
            if matches!(run.status, RunStatus::Success | RunStatus::Skipped) {
                batch_events::drop_transient_payloads(conn, &[&run.decision_id])?;
            }
            if tolerance.is_some() && run.status == RunStatus::Success {
                streaks::end(conn, &run.automation_id)?;
            }
            Ok(true)
        };
        let recorded = match tolerance.filter(|_| is_failure) {
            Some(tolerance) => {
                streak::record_failure(runner.app_state.clone(), automation, tolerance, write).await
            }
            None => runner.app_state.store.write(write).await,
        };
        if !recorded? {
            return Ok(Progress::Done);
        }
        if let Some(delivery) = answered {
            runner.app_state.store.responded().send(delivery).ok();
        }
        runner.app_state.metrics.run_reached(status);
        runner.clean_up(context, &id, status).await;
        Ok(progress)
    }

    /// Puts the result into the step's record and the run.
    fn apply_result(&mut self, result: StepResult, skipped: bool, now: Timestamp) -> Result<Progress> {
        let (run, record) = (&mut self.run, &mut self.record);
        record.state.0.acting = None;
        let interruptions = std::mem::take(&mut record.state.0.interruptions);
        (run.status, run.waiting_for, run.waiting_until) = (RunStatus::Running, None, None);
        let mut wait = |waiting_for, until: Option<Timestamp>| {
            (run.status, run.waiting_for, run.waiting_until) = (RunStatus::Waiting, Some(waiting_for), until);
            Ok(until.map_or(Progress::Await, Progress::SleepUntil))
        };
        let end = match result {
            Err(StepHalt::Interrupted(problem)) => return Err(problem),
            Err(StepHalt::Partway) => {
                (record.error, record.state.0.earlier_attempts) = (None, record.attempts - 1);
                return Ok(Progress::Again);
            }
            Err(StepHalt::Waiting(until)) => {
                record.status = StepStatus::Waiting;
                return wait(record.kind.waits_for(), Some(until));
            }
            Err(StepHalt::AwaitBudget(budget_wait)) => {
                let state = &mut record.state.0;
                (state.budget_wait, state.interruptions) = (Some(budget_wait), interruptions);
                // Like a pause, this wait does not count against the time for which the step is retried.
                state.back_off.iter_mut().for_each(|back_off| back_off.was_paused = true);
                // It is known to have cost nothing so far, which is not the same as declaring no cost.
                record.cost.get_or_insert_default();
                record.status = StepStatus::Waiting;
                return wait(WaitingFor::Budget, None);
            }
            Err(StepHalt::Retry(back_off)) => {
                let next_at = back_off.next_at;
                (record.status, record.state.0.back_off) = (StepStatus::Retrying, Some(*back_off));
                return wait(WaitingFor::Retry, Some(next_at));
            }
            Err(StepHalt::Unknown(why)) => {
                (record.status, record.error, record.state.0.ruling) =
                    (StepStatus::Unknown, Some(clip(&why, 1000)), None);
                return wait(WaitingFor::OutcomeUnknown, None);
            }
            Err(StepHalt::Cancelled(why)) => {
                record.error = None;
                StepEnd::Cancelled { why }
            }
            Err(StepHalt::Failed(StepFailure { error, output, kind, cause, .. })) => {
                (record.error, record.output) = (Some(clip(&error, 1000)), output.map(Json));
                StepEnd::Failed { error, kind, cause: cause.or(kind.cause()) }
            }
            Ok(output) => {
                (record.output, record.error) = ((!output.is_null()).then_some(Json(output)), None);
                if skipped { StepEnd::Skipped } else { StepEnd::Succeeded }
            }
        };
        Ok(self.end_step(end, now))
    }

    /// Those who get the team's alerts by mail, and so need no second mail with the same words.
    fn alerted_by_mail(&self) -> Vec<Email> {
        let destination =
            self.run.team_id.as_ref().and_then(|team| self.catalog.alert_destinations.get(team));
        destination
            .filter(|row| {
                row.kind == DestinationKind::Email && grants::alert_destination(self.catalog, row).is_ok()
            })
            .and_then(|row| self.app_state.vault.unseal(row.team_id.as_str(), &row.target).ok())
            .and_then(|addresses| Email::list(addresses.expose()).ok())
            .unwrap_or_default()
    }

    /// The alert for a step that waits for a person, and the mail to its approvers.
    fn alert_for_person(&self) -> Option<(NewAlert, Option<OutboxMessage>)> {
        let ((kind, key), run, state) = (self.record.question()?, &self.run, &self.record.state);
        let item = state.item.as_clause();
        let mut notice = Notice {
            text: format!(
                "{} needs someone to say whether the step {} happened{item}.",
                run.automation_name, self.record.step_id
            ),
            details: format!("{}\n{}", run.summary, self.record.error.as_deref().unwrap_or_default()),
            path: run.path(),
        };
        let mut mail = None;
        if let Action::Approval(approval) = &self.context.step.action {
            let mut lines: Vec<String> =
                state.input.iter().map(|shown| shown.text.clone()).chain([run.summary.clone()]).collect();
            if let Some(next) = &state.next {
                lines.push(format!("\nNext: {} ({})", next.id, next.kind.title()));
                lines.extend(
                    next.input.iter().map(|shown| format!("{}: {}", shown.label, clip(&shown.text, 500))),
                );
            }
            (notice.text, notice.details) =
                (format!("{} is waiting for approval{item}.", run.automation_name), lines.join("\n"));
            let grants = self.grants();
            let mut to: Vec<_> = match approval.approvers.as_slice() {
                [] => grants
                    .people()
                    .filter(|(_, role)| *role == Role::Lead)
                    .map(|(email, _)| email.clone())
                    .collect(),
                named => named.iter().filter(|email| grants.sees_runs(email)).cloned().collect(),
            };
            let mut told = HashSet::<Email>::from_iter(self.alerted_by_mail());
            to.retain(|email| told.insert(email.clone()));
            if !to.is_empty() && self.catalog.integrations.contains_key(&IntegrationKind::Smtp) {
                let (now, content) =
                    (self.app_state.clock.now(), MessageContent::Mail { to, notice: notice.clone() });
                let mut message = OutboxMessage::new(MessageId::new(now), run.team_id.clone(), content, now);
                message.run_id = Some(run.id.clone());
                mail = Some(message);
            }
        }
        Some((NewAlert { team_id: run.team_id.clone(), kind, key, notice }, mail))
    }
}

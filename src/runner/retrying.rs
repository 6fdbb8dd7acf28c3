//! One attempt at a step or a tool under its time limit, and what follows if it fails in a way that may pass.

use std::time::Duration;

use url::Url;

use super::execution::{Execution, FailureKind, StepHalt, StepResult};
use crate::clients::TimeLimit;
use crate::domain::integration::IntegrationConfig;
use crate::domain::placeholder::Scope;
use crate::domain::steps::back_off::{FailedAttempt, Outage};
use crate::domain::steps::{Action, Step};
use crate::domain::text::clip;
use crate::store::Json;
use crate::store::ledger::retries;

impl<'a> Execution<'a> {
    /// The tool whose call is under way, if there is one, and else the step.
    pub fn attempted_step(&self) -> &'a Step {
        let (step, call) = (&self.context.step, self.record.state.tools.last());
        let call = call.filter(|call| call.result.is_none());
        let tool = call.and_then(|call| step.tools().iter().find(|tool| tool.step.id == call.name));
        tool.map_or(step, |tool| &tool.step)
    }

    /// Executes a step or a tool within its `timeoutSeconds`, and within what is left of the run's wall clock.
    pub async fn execute_in_time(&mut self, step: &Step, scope: &Scope<'_>) -> StepResult {
        let left = self.deadline.saturating_sub(self.app_state.clock.elapsed());
        let length = step.timeout_seconds.map(|seconds| Duration::from_secs(seconds.into()).min(left));
        let limit = length.map(TimeLimit::from_now);
        let mut result = TimeLimit::over(limit, self.execute(step, scope)).await;
        // A model's turn that was a tool call has been through here as that tool.
        if self.tool_call.is_some() && matches!(step.action, Action::Ai(_)) {
            return result;
        }
        match &mut result {
            Ok(_) | Err(StepHalt::Partway) => self.note_answer(step),
            Err(StepHalt::Failed(failure))
                if failure.retry_after.is_some()
                    && failure.output.is_none()
                    && limit.is_some_and(TimeLimit::has_passed) =>
            {
                self.check_wall_clock()?;
                failure.kind = FailureKind::Time;
            }
            Err(_) => {}
        }
        result
    }

    fn note_answer(&self, step: &Step) {
        if let Some(origin) = self.origin_called_by(step) {
            let is_recovery =
                self.record.state.back_off.as_ref().is_some_and(|back_off| back_off.is_persistent());
            self.runner.answers.note(origin, self.app_state.clock.now(), is_recovery);
        }
    }

    /// Turns a failure that may pass into a wait for the next attempt, as far as the `retry` of `step` allows.
    pub async fn retry_if_allowed(&mut self, step: &Step, result: StepResult) -> StepResult {
        let Err(StepHalt::Failed(mut failure)) = result else { return result };
        let Some(retry_after) = failure.retry_after else { return Err(StepHalt::Failed(failure)) };
        let origin = self.origin_called_by(step);
        let (was_woken, others_waiting) = self.standing_at(origin.clone()).await;
        let attempt = FailedAttempt {
            at: self.app_state.clock.now(),
            number: self.record.attempts_in_a_row(),
            is_paid: failure.is_paid,
            jitter: rand::random(),
            retry_after,
            was_woken,
            origin,
            others_waiting,
        };
        let (record, leap) = (&mut self.record, self.app_state.clock.unconfirmed_leap());
        if let Some((back_off, leap)) = record.state.0.back_off.as_mut().zip(leap) {
            back_off.since = leap.carry(back_off.since);
        }
        match step.retry.unwrap_or_default().after_failure(record.state.back_off.as_ref(), attempt) {
            Ok(back_off) => {
                record.error = Some(clip(&failure.error, 1000));
                record.output = failure.output.filter(|_| self.tool_call.is_none()).map(Json);
                Err(StepHalt::Retry(Box::new(back_off)))
            }
            Err(why) => {
                failure.error = why.explain(&failure.error);
                Err(StepHalt::Failed(failure))
            }
        }
    }

    /// Notes whether the server that a waiting step keeps asking is away, so that a long outage raises an alert.
    pub fn note_outage(&mut self, is_away: bool) {
        let since =
            self.record.state.outage.as_ref().map_or(self.app_state.clock.now(), |outage| outage.since);
        self.record.state.0.outage =
            is_away.then(|| Outage { since, origin: self.origin_called_by(&self.context.step) });
    }

    /// Whether this run was woken, and how many others wait for the origin. The wait can be chosen without them.
    async fn standing_at(&self, origin: Option<String>) -> (bool, u32) {
        let (Some(origin), run) = (origin, self.run.id.clone()) else { return (false, 0) };
        let read = self.app_state.store.read(move |conn| {
            let others = retries::others_waiting(conn, &origin, &run)?;
            Ok((retries::was_woken(conn, &run)?, u32::try_from(others).unwrap_or(u32::MAX)))
        });
        read.await.unwrap_or_default()
    }

    /// The scheme, host and port of the server that a step calls.
    fn origin_called_by(&self, step: &Step) -> Option<String> {
        let address = if let Action::Http(http) = &step.action {
            return Some(http.origin());
        } else if step.kind().descriptor().needs_repository {
            let connection = self.catalog.connections.get(self.run.target_connection_id.as_ref()?)?;
            self.catalog.host_called(&connection.host).ok()?.api_url.as_str()
        } else {
            let kind = step.integration(self.catalog.usual_provider())?;
            match &self.catalog.integrations.get(&kind)?.config.0 {
                IntegrationConfig::Smtp(smtp) => return Some(format!("smtp://{}:{}", smtp.host, smtp.port)),
                IntegrationConfig::Slack(api) => api.base_url.as_str(),
                IntegrationConfig::Model(api) => api.base_url.as_str(),
                IntegrationConfig::Temporal(api) => api.base_url.as_str(),
                IntegrationConfig::Jira(site) => site.base_url.as_str(),
            }
        };
        Url::parse(address).ok().map(|url| url.origin().ascii_serialization())
    }
}

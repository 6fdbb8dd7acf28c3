//! The `command` step: runs a registered command, streams its log, and reads its cost from its output.

mod agent;
mod following;
mod job;
mod network;
mod output;
mod restarting;
mod starting_files;

use super::command_log::CommandLog;
use super::prelude::*;
use crate::clients::sandbox;
use crate::domain::commands::AGENT;
use crate::domain::events::hook_secrets::HookSecrets;
use crate::domain::hosts::contacts::HostMask;
use crate::domain::redactor::Redactor;
use crate::domain::steps::command::{CommandStep, Outputs};

impl Executor for CommandStep {
    async fn execute(&self, work: &mut Execution<'_>, step: &Step, scope: &Scope<'_>) -> StepResult<Outputs> {
        let command = work.grants().command(&self.command.render(scope, Escaping::Text)?)?;
        let registered = &command.registration.0;
        // Otherwise a team could settle what an admin has priced at any small number in the output.
        let pointer =
            if registered.max_cost_usd.is_some() { &registered.cost_pointer } else { &self.cost_pointer }
                .as_ref();
        let max_cost = registered.max_cost_usd.max(self.max_cost_usd).or(pointer.map(|_| Usd::default()));
        let max_cost = work.within_trial_budget(registered, max_cost);
        let secrets =
            command.secret_variables(&work.app_state.vault).map_err(|problem| problem.to_string())?;
        let sent = work.hook_secrets(registered, scope)?;
        let sent_values = Vec::from_iter(sent.iter().flat_map(HookSecrets::values));
        let redactor = Redactor::new(secrets.iter().map(|(_, secret)| secret).chain(&sent_values));
        let mask = HostMask::new(secrets.iter().map(|(_, secret)| secret).chain(&sent_values));
        let checked_out = work.have_checkout(scope).await?;
        let restored = sent.map(|sent| [scope.inputs, scope.payload].map(|value| sent.restore(value)));
        let whole = restored.as_ref().map_or(*scope, |[inputs, payload]| Scope { inputs, payload, ..*scope });
        let redact = |halt| match halt {
            StepHalt::Failed(failed) => {
                StepHalt::Failed(StepFailure { error: redactor.text(&failed.error), ..failed })
            }
            other => other,
        };
        let mut job =
            work.job(self, registered, secrets, max_cost, checked_out, &whole).await.map_err(redact)?;
        let proxy = work.plan_proxy(command, &mut job, mask).await?;
        let bare = if registered.unsandboxed { ", unsandboxed" } else { "" };
        work.describe(format!("Run {}{bare}", command.name));

        let acting = work.repeatability(registered, &job, max_cost, checked_out).await;
        work.record_attempt(step, scope, acting, max_cost).await?;
        let mut running = sandbox::start(job).await.map_err(|failure| {
            work.learn_cost(Usd::default());
            redactor.text(&failure.to_string())
        })?;
        let proxy = proxy.map(|proxy| proxy.start(&mut running)).transpose()?;
        let mut log = CommandLog::new(redactor, registered.max_output_bytes as usize);
        // A step can shorten the limit that an admin registered, but not lengthen it.
        let seconds = registered.timeout_seconds.min(step.timeout_seconds.unwrap_or(u32::MAX));
        let ended = work.follow(running, &mut log, seconds).await;
        let was_refused = if let Some(proxy) = proxy { proxy.finish().await } else { false };
        let stdout = log.finish();
        work.store_log(&mut log).await?;

        let json = output::json_in(&stdout);
        match pointer.filter(|_| ended.is_ok()).and_then(|pointer| plain(pointer.get(&json)?).parse().ok()) {
            Some(cost) => work.learn_cost(cost),
            // Even if it reserved nothing.
            None => work.record.state.0.cost_unknown |= pointer.is_some(),
        }
        let is_paid = max_cost.is_some() || self.command.to_string().trim() == AGENT;
        let code = ended.map_err(|halt| match halt {
            StepHalt::Failed(failure)
                if failure.kind != FailureKind::Limit
                    && step.retry.is_some()
                    && work.check_wall_clock().is_ok() =>
            {
                StepHalt::Failed(StepFailure { retry_after: Some(Duration::ZERO), is_paid, ..failure })
            }
            other => other,
        })?;
        let output = output::outputs(code, &stdout, json);
        let error = match code {
            Some(0) => match work.trial_fault().await {
                Some(fault) => fault,
                None => return Ok(output),
            },
            Some(code) if was_refused => {
                format!(
                    "the command exited with code {code}, and was refused hosts, which the run's page lists"
                )
            }
            Some(code) => format!("the command exited with code {code}"),
            None => "the command was killed by a signal".to_owned(),
        };
        let retry_after = (registered.repeatable || step.retry.is_some()).then_some(Duration::ZERO);
        Err(StepHalt::Failed(StepFailure {
            output: Some(json!(output)),
            retry_after,
            is_paid,
            ..StepFailure::permanent(error)
        }))
    }
}

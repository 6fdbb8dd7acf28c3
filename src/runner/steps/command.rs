//! The `command` step: runs a registered command, streams its log, and meters its cost or reads it from its output.

mod agent;
mod following;
mod job;
mod metering;
mod network;
mod output;
mod passed;
mod restarting;
mod starting_files;
mod verifying;

use super::command_log::CommandLog;
use super::prelude::*;
use crate::clients::sandbox::{self, Priority};
use crate::domain::commands::AGENT;
use crate::domain::hook_secrets::HookSecrets;
use crate::domain::hosts::contacts::HostMask;
use crate::domain::leaks::GivenSecret;
use crate::domain::redactor::Redactor;
use crate::domain::steps::command::{CommandStep, Outputs, PRINTED};
use crate::runner::gateway::Report;

impl Executor for CommandStep {
    async fn execute(&self, work: &mut Execution<'_>, step: &Step, scope: &Scope<'_>) -> StepResult<Outputs> {
        let command = work.grants().command(&self.command.render(scope, Escaping::Text)?)?;
        let registered = &command.registration.0;
        // Otherwise a team could settle what an admin has priced at any small number in the output.
        let pointer =
            if registered.max_cost_usd.is_some() { &registered.cost_pointer } else { &self.cost_pointer }
                .as_ref();
        let stated = registered.max_cost_usd.max(self.max_cost_usd).or(pointer.map(|_| Usd::default()));
        if self.verifies && work.has_nothing_to_verify(scope).await? {
            work.describe("Nothing was changed, so there was nothing to verify".to_owned());
            return Ok(Outputs { passed: Some(true), output: Some(String::new()), ..Outputs::default() });
        }
        let plan = work.plan_gateway(self, registered)?;
        // The gateway stakes each call as it is made. Any other command stakes all that it reserves.
        let (max_cost, stake) = match &plan {
            Some(plan) => (Some(plan.budget.left()), Usd::default()),
            None => {
                let most = work.within_trial_budget(registered, stated);
                let most = most.map(|most| work.left_for_round(most)).transpose()?;
                (most, most.unwrap_or_default())
            }
        };
        let secrets =
            command.secret_variables(&work.app_state.vault).map_err(|problem| problem.to_string())?;
        job::check_credentials_unaltered(self, registered, scope)?;
        let sent = work.hook_secrets(registered, scope)?;
        let passed = work.passed_values(registered, scope, sent.as_ref())?;
        let mut given =
            Vec::from_iter(secrets.iter().map(|(name, value)| GivenSecret::new(name, value.clone())));
        let of_caller = sent.iter().flat_map(HookSecrets::values);
        given.extend(of_caller.map(|value| GivenSecret::new("a credential that the caller sent", value)));
        given.extend(
            plan.as_ref().map(|plan| GivenSecret::new("the model gateway's token", plan.token.clone())),
        );
        let masked = work.give_secrets(given).await?;
        let redactor = Redactor::new(&masked);
        let change = work.have_checkout(scope).await?;
        let restored = sent.map(|sent| [scope.inputs, scope.payload].map(|value| sent.restore(value)));
        let whole = restored.as_ref().map_or(*scope, |[inputs, payload]| Scope { inputs, payload, ..*scope });
        let redact = |halt| match halt {
            StepHalt::Failed(failed) => {
                StepHalt::Failed(StepFailure { error: redactor.text(&failed.error), ..failed })
            }
            other => other,
        };
        let mut job =
            work.job(self, registered, secrets, max_cost, change.is_some(), &whole).await.map_err(redact)?;
        let gateway = plan.map(|plan| plan.attach(&mut job)).transpose()?;
        let proxy = work.plan_proxy(command, &mut job, HostMask::new(&masked)).await?;
        let bare = if registered.unsandboxed { ", unsandboxed" } else { "" };
        work.describe(format!("Run {}{bare}", command.name));

        let (acting, lent, copy) = if self.verifies {
            // A check is run again and again in any case, each time on a new copy.
            (Repeatability::Repeatable, None, Some(work.copy_of_change(&mut job, scope).await?))
        } else {
            let acting = work.repeatability(registered, &job, max_cost, change.as_ref()).await;
            (acting, work.lend_checkout(change, &mut job, scope).await?, None)
        };
        let (exact, files) = passed.hand_over(&mut job).await?;
        work.record_attempt_staking(step, scope, acting, max_cost, stake).await?;
        let mut running = sandbox::start_with(Priority::Lowest, job, exact).await.map_err(|failure| {
            work.learn_cost(Usd::default());
            redactor.text(&failure.to_string())
        })?;
        let proxy = proxy.map(|proxy| proxy.start(&mut running)).transpose()?;
        let gateway = gateway.map(|gateway| gateway.serve(work, &mut running, &masked)).transpose()?;
        let mut log = CommandLog::new(redactor, registered.max_output_bytes as usize);
        // A step can shorten the limit that an admin registered, but not lengthen it.
        let seconds = registered.timeout_seconds.min(step.timeout_seconds.unwrap_or(u32::MAX));
        let ended = work.follow(running, &mut log, seconds, gateway.as_ref()).await;
        drop(files);
        let was_refused = if let Some(proxy) = proxy { proxy.finish().await } else { false };
        let report = match gateway {
            Some(gateway) => gateway.finish(work, ended.is_err()).await,
            None => Report::default(),
        };
        let stdout = log.finish();
        work.store_log(&mut log).await?;
        // An interrupted attempt may have lost its lease, and another may be at work in the same files.
        if let Some(earlier) = lent.filter(|_| !matches!(ended, Err(StepHalt::Interrupted(_)))) {
            let had_any = earlier.summary.has_work_set_aside;
            if work.store_change(earlier).await?.summary.has_work_set_aside && !had_any {
                work.describe(format!(
                    "Run {}{bare}. It left work in a git stash or on another branch, which is not kept",
                    command.name
                ));
            }
        }

        let json = output::json_in(&stdout);
        match pointer.filter(|_| ended.is_ok()).and_then(|pointer| plain(pointer.get(&json)?).parse().ok()) {
            Some(cost) => work.learn_cost(cost),
            // Even if it reserved nothing.
            None => work.record.state.0.cost_unknown |= pointer.is_some(),
        }
        let output = Outputs {
            printed: work.is_output_read(step, PRINTED).then(|| log.printed()),
            ..output::outputs(ended.as_ref().ok().copied().flatten(), &stdout, json)
        };
        let exited = |error: String| StepFailure {
            output: Some(json!(output)),
            retry_after: (registered.repeatable || step.retry.is_some()).then_some(Duration::ZERO),
            ..StepFailure::permanent(error)
        };
        let is_verdict = work.is_verdict(&ended);
        let failure = match ended {
            Ok(Some(0)) => work.trial_fault().await.map(exited),
            Ok(Some(code)) => {
                Some(exited(output::exit_error(code, was_refused, registered, &log.last_words())))
            }
            Ok(None) => Some(exited("the command was killed by a signal".to_owned())),
            Err(StepHalt::Failed(killed)) => {
                let may_pass = killed.kind != FailureKind::Limit
                    && step.retry.is_some()
                    && work.check_wall_clock().is_ok();
                Some(StepFailure { retry_after: may_pass.then_some(Duration::ZERO), ..killed })
            }
            Err(halt) => return Err(halt),
        };
        let is_paid = max_cost.is_some() || self.command.to_string().trim() == AGENT;
        match (report.budget_error(failure.is_some()), failure, copy.filter(|_| is_verdict)) {
            // Another attempt would have no more money than this one had at its end.
            (Some(error), ..) => Err(StepHalt::Failed(StepFailure {
                output: Some(json!(output)),
                cause: Some(FailureCause::Budget),
                ..StepFailure::permanent(error)
            })),
            (None, failure, Some(copy)) => {
                let fault = failure.map(|failure| report.explain(failure.error));
                Ok(work.record_check(&command.name, &copy.tree, fault, &log, output))
            }
            (None, Some(failure), None) => Err(StepHalt::Failed(StepFailure {
                error: report.explain(failure.error),
                is_paid,
                ..failure
            })),
            (None, None, None) => Ok(output),
        }
    }
}

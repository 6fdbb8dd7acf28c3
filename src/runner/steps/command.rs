//! The `command` step: runs a registered command, streams its log, and reads its cost from its output.

use std::path::PathBuf;

use serde::Serialize;

use super::command_log::{CommandLog, OutputStream};
use super::prelude::*;
use crate::clients::sandbox::{self, Job, ProcessEvent, RunningCommand, Sandbox};
use crate::domain::commands::{AGENT, CommandConfig};
use crate::domain::events::hook_secrets::{HookSecrets, SEALED, STAND_IN};
use crate::domain::failure::FAILURE_ROOT;
use crate::domain::placeholder::MAX_VALUE_CHARS;
use crate::domain::problem::Result;
use crate::domain::redactor::Redactor;
use crate::domain::secret::Secret;
use crate::domain::steps::command::{CommandStep, Outputs};
use crate::domain::time::span_in_words;
use crate::runner::execution::{STOP_CHECK_EVERY, renew_lease};

const MAX_SUMMARY_CHARS: usize = 8_000;
/// A command that floods its log replaces the whole end each time, so that is done only every five seconds.
const LOOKS_BETWEEN_STORES_WHEN_CUT: u32 = 20;

/// The JSON that a command reads on its standard input.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CommandInput<'a> {
    run: &'a Value,
    trigger: &'a Value,
    inputs: &'a Value,
    input: Option<String>,
    args: &'a Value,
    steps: &'a Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<&'a Value>,
    max_cost_usd: Option<Usd>,
    payload: &'a Value,
}

fn last_chars(text: &str, most: usize) -> &str {
    text.char_indices().nth_back(most - 1).map_or(text, |(start, _)| &text[start..])
}

impl Executor for CommandStep {
    async fn execute(&self, work: &mut Execution<'_>, step: &Step, scope: &Scope<'_>) -> StepResult<Outputs> {
        let command = work.grants().command(&self.command.render(scope, Escaping::Text)?)?;
        let registered = &command.registration.0;
        // Otherwise a team could settle what an admin has priced at any small number in the output.
        let pointer =
            if registered.max_cost_usd.is_some() { &registered.cost_pointer } else { &self.cost_pointer }
                .as_ref();
        let max_cost = registered.max_cost_usd.max(self.max_cost_usd).or(pointer.map(|_| Usd::default()));
        let secrets =
            command.secret_variables(&work.app_state.vault).map_err(|problem| problem.to_string())?;
        let sent = work.hook_secrets(registered, scope)?;
        let sent_values = Vec::from_iter(sent.iter().flat_map(HookSecrets::values));
        let redactor = Redactor::new(secrets.iter().map(|(_, secret)| secret).chain(&sent_values));
        let checked_out = work.have_checkout(scope).await?;
        let restored = sent.map(|sent| [scope.inputs, scope.payload].map(|value| sent.restore(value)));
        let whole = restored.as_ref().map_or(*scope, |[inputs, payload]| Scope { inputs, payload, ..*scope });
        let redact = |halt| match halt {
            StepHalt::Failed(failed) => {
                StepHalt::Failed(StepFailure { error: redactor.text(&failed.error), ..failed })
            }
            other => other,
        };
        let job = work.job(self, registered, secrets, max_cost, checked_out, &whole).await.map_err(redact)?;
        let bare = if registered.unsandboxed { ", unsandboxed" } else { "" };
        work.describe(format!("Run {}{bare}", command.name));

        let acting = if registered.repeatable { Repeatability::Repeatable } else { Repeatability::Once };
        work.record_attempt(step, scope, acting, max_cost).await?;
        let running = sandbox::start(job).await.map_err(|failure| {
            work.learn_cost(Usd::default());
            redactor.text(&failure.to_string())
        })?;
        let mut log = CommandLog::new(redactor, registered.max_output_bytes as usize);
        // A step can shorten the limit that an admin registered, but not lengthen it.
        let seconds = registered.timeout_seconds.min(step.timeout_seconds.unwrap_or(u32::MAX));
        let ended = work.follow(running, &mut log, seconds).await;
        let stdout = log.finish();
        work.store_log(&mut log).await?;

        // Agents print either one document, or one a line with the result last.
        let last_line = || stdout.lines().rev().find(|line| !line.trim().is_empty());
        let json: Value = serde_json::from_str(&stdout)
            .ok()
            .or_else(|| serde_json::from_str(last_line()?).ok())
            .unwrap_or_default();
        match pointer.filter(|_| ended.is_ok()).and_then(|pointer| plain(pointer.get(&json)?).parse().ok()) {
            Some(cost) => work.learn_cost(cost),
            // Even if it reserved nothing.
            None => work.record.state.0.cost_unknown |= pointer.is_some(),
        }
        let is_paid = max_cost.is_some() || self.command.to_string().trim() == AGENT;
        let code = ended.map_err(|halt| match halt {
            StepHalt::Failed(failure) if step.retry.is_some() && work.check_wall_clock().is_ok() => {
                StepHalt::Failed(StepFailure { retry_after: Some(Duration::ZERO), is_paid, ..failure })
            }
            other => other,
        })?;
        let text = stdout.trim_end();
        let said = ["result", "summary"].into_iter().find_map(|member| json[member].as_str());
        let summary = said.map_or_else(
            || last_chars(text, MAX_SUMMARY_CHARS).to_owned(),
            |said| clip(said.trim(), MAX_SUMMARY_CHARS),
        );
        let output =
            Outputs { exit_code: code, stdout: last_chars(text, MAX_VALUE_CHARS).to_owned(), json, summary };
        let error = match code {
            Some(0) => return Ok(output),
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

impl Execution<'_> {
    /// The credentials that a hook's caller sent. Only a command that is registered to be passed one gets them.
    fn hook_secrets(&self, registered: &CommandConfig, scope: &Scope<'_>) -> StepResult<Option<HookSecrets>> {
        let is_passed =
            |text: &Text| text.render(scope, Escaping::Text).is_ok_and(|text| text.contains(STAND_IN));
        match &self.endpoint {
            Some(endpoint)
                if scope.payload.get(SEALED).is_some() && registered.env.values().any(is_passed) =>
            {
                let opened = self.app_state.vault.unseal_from(scope.payload, endpoint);
                Ok(Some(
                    opened.ok_or("the call's credentials were sealed with another master key".to_owned())?,
                ))
            }
            _ => Ok(None),
        }
    }

    async fn job(
        &self,
        spec: &CommandStep,
        registered: &CommandConfig,
        secrets: Vec<(String, Secret)>,
        max_cost: Option<Usd>,
        checked_out: bool,
        scope: &Scope<'_>,
    ) -> StepResult<Job> {
        let mut env = vec![
            ("SLUICEGATE_RUN_ID".to_owned(), self.run.id.to_string()),
            ("SLUICEGATE_CAUSE".to_owned(), self.cause_marker()),
        ];
        if checked_out {
            // Otherwise its settings and caches would land among the repository's files, and be published.
            let outside = self.app_state.checkout_directory(&self.run.id).join("home");
            tokio::fs::create_dir_all(&outside)
                .await
                .map_err(|error| format!("its home could not be made: {error}"))?;
            let home = if registered.unsandboxed { outside.display().to_string() } else { "/tmp".to_owned() };
            env.push(("HOME".to_owned(), home));
        }
        for (name, text) in &registered.env {
            env.push((name.clone(), text.render(scope, Escaping::Text)?.replace('\0', "")));
        }
        env.extend(secrets.into_iter().map(|(name, secret)| (name, secret.expose().to_owned())));
        let stdin = CommandInput {
            run: &scope.runtime["run"],
            trigger: &scope.keys["trigger"],
            inputs: scope.inputs,
            input: spec.input.as_ref().map(|input| input.render(scope, Escaping::Text)).transpose()?,
            args: &scope.runtime["args"],
            steps: scope.steps,
            failure: scope.runtime.get(FAILURE_ROOT),
            max_cost_usd: max_cost,
            payload: scope.payload,
        };
        let stdin =
            serde_json::to_vec(&stdin).map_err(|error| format!("its input could not be written: {error}"))?;
        let directory = self.directory(spec, checked_out, scope)?;
        let made = tokio::fs::create_dir_all(&directory).await;
        made.map_err(|error| format!("its working directory could not be made: {error}"))?;

        let sandbox = Sandbox {
            mounts: registered.mounts.clone(),
            network: registered.network,
            hidden: vec![self.app_state.data_dir.clone()],
        };
        Ok(Job {
            argv: registered.argv.clone(),
            env,
            stdin,
            directory,
            sandbox: (!registered.unsandboxed).then_some(sandbox),
        })
    }

    fn directory(&self, spec: &CommandStep, checked_out: bool, scope: &Scope<'_>) -> StepResult<PathBuf> {
        let asked = spec.workspace.as_ref().map(|name| name.render(scope, Escaping::Text)).transpose()?;
        let of_trigger = self.run.workspace.as_deref().filter(|_| !checked_out);
        let is_another = |name: &&str| {
            !name.is_empty() && of_trigger.is_none_or(|of_trigger| !of_trigger.eq_ignore_ascii_case(name))
        };
        let workspace = match asked.as_deref().map(str::trim).filter(is_another) {
            Some(name) => Some(self.grants().workspace(name)?.name.as_str()),
            None => of_trigger,
        };
        let named = |name| self.app_state.data_dir.join("workspaces").join(name);
        Ok(workspace.map_or_else(|| self.app_state.run_directory(&self.run.id), named))
    }

    /// Returns only once the command and all it started have ended.
    async fn follow(
        &mut self,
        mut running: RunningCommand,
        log: &mut CommandLog,
        seconds: u32,
    ) -> StepResult<Option<i32>> {
        let timeout = self.app_state.clock.elapsed() + Duration::from_secs(seconds.into());
        let mut looks =
            tokio::time::interval_at(tokio::time::Instant::now() + STOP_CHECK_EVERY, STOP_CHECK_EVERY);
        looks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let mut looked = 0_u32;
        let halt = loop {
            tokio::select! {
                event = running.next() => match event {
                    ProcessEvent::Stdout(bytes) => log.push(OutputStream::Out, &bytes),
                    ProcessEvent::Stderr(bytes) => log.push(OutputStream::Err, &bytes),
                    ProcessEvent::Exited(code) => return Ok(code),
                },
                _ = looks.tick() => {
                    looked += 1;
                    if !log.kept.is_cut() || looked.is_multiple_of(LOOKS_BETWEEN_STORES_WHEN_CUT) {
                        // What could not be stored stays for the next look, which also decides whether to go on.
                        self.store_log(log).await.ok();
                    }
                    if let Err(halt) = self.check_interrupted().await {
                        break halt;
                    }
                    if self.app_state.clock.elapsed() >= timeout {
                        break FailureKind::Time.halt(format!("the command ran past its limit of {}", span_in_words(seconds.into())));
                    }
                }
            }
        };
        running.kill().await;
        Err(halt)
    }

    async fn store_log(&self, log: &mut CommandLog) -> Result<()> {
        let Some(update) = log.kept.update() else { return Ok(()) };
        let (lease, position, after) = (self.lease.clone(), self.record.position, log.numbered_after);
        let clock = self.app_state.clock.clone();
        let store = move |conn: &mut _| {
            renew_lease(conn, &lease, clock.now())?;
            Ok(update.store(conn, &lease.run_id, position, after)?)
        };
        log.numbered_after = Some(self.app_state.store.write(store).await?);
        log.kept.mark_stored();
        Ok(())
    }
}

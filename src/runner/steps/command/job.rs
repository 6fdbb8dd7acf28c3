//! What a command is started with: its variables, its input, its directory and its sandbox.

use std::path::PathBuf;

use serde::Serialize;

use crate::clients::sandbox::{Confinement, Job, Sandbox};
use crate::domain::commands::CommandConfig;
use crate::domain::failure::FAILURE_ROOT;
use crate::domain::hook_secrets::{HookSecrets, SEALED, is_stand_in};
use crate::domain::placeholder::{BATCH_ROOT, ITEM_ROOT};
use crate::domain::secret::Secret;
use crate::domain::steps::command::CommandStep;
use crate::runner::steps::prelude::*;

/// The JSON that a command reads on its standard input.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CommandInput<'a> {
    run: &'a Value,
    trigger: &'a Value,
    inputs: &'a Value,
    input: Option<&'a str>,
    args: &'a Value,
    steps: &'a Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    item: Option<&'a Value>,
    max_cost_usd: Option<Usd>,
    payload: &'a Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    batch: Option<&'a Value>,
}

/// Refuses to let a filter change a credential that a hook's caller sent, since the log could then not mask it.
pub(super) fn check_credentials_unaltered(
    spec: &CommandStep,
    registered: &CommandConfig,
    scope: &Scope<'_>,
) -> StepResult<()> {
    if scope.payload.get(SEALED).is_none() {
        return Ok(());
    }
    let mut altered = registered.env.values().chain(&spec.input).flat_map(Text::altered_paths);
    match altered.find(|path| scope.get(path).is_some_and(|value| is_stand_in(&plain(&value)))) {
        Some(path) => Err(format!(
            "{{{{{path}}}}} holds a credential or another sealed value, which no filter may change"
        )
        .into()),
        None => Ok(()),
    }
}

impl Execution<'_> {
    /// The credentials that a hook's caller sent. Only a command that is registered to be passed one gets them.
    /// Slack's go to any command but a shipped agent, whose model could repeat them.
    pub(super) fn hook_secrets(
        &self,
        registered: &CommandConfig,
        scope: &Scope<'_>,
    ) -> StepResult<Option<HookSecrets>> {
        if let Some(of_slack) = self.slack_credentials(scope) {
            return Ok(registered.agent.is_none().then_some(of_slack));
        }
        let is_passed = |text: &Text| text.render(scope, Escaping::Text).is_ok_and(|text| is_stand_in(&text));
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

    pub(super) async fn job(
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
        // A shipped agent's input is a task for a model.
        let landing = if registered.agent.is_some() { Escaping::Prose } else { Escaping::Text };
        let input = spec.input.as_ref().map(|input| input.render(scope, landing)).transpose()?;
        let stdin = CommandInput {
            run: &scope.runtime["run"],
            trigger: &scope.keys["trigger"],
            inputs: scope.inputs,
            input: input.as_deref(),
            args: &scope.runtime["args"],
            steps: scope.steps,
            failure: scope.runtime.get(FAILURE_ROOT),
            item: scope.runtime.get(ITEM_ROOT),
            max_cost_usd: max_cost,
            payload: scope.payload,
            batch: scope.keys.get(BATCH_ROOT),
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
            confinement: Confinement {
                limits: registered.limits,
                tmp_parent: Some(self.app_state.checkout_directory(&self.run.id)),
                is_lasting: directory != self.app_state.run_directory(&self.run.id),
            },
            ..Sandbox::default()
        };
        let job = Job {
            argv: registered.argv.clone(),
            env,
            stdin,
            directory,
            sandbox: (!registered.unsandboxed).then_some(sandbox),
        };
        self.prepare_agent(job, registered, input).await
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
}

//! Remembers the secrets that a run on a repository is given, so that none of them leaves in what it writes there.

use std::sync::Arc;

use super::prelude::*;
use crate::domain::git::Credential;
use crate::domain::hook_secrets::HookSecrets;
use crate::domain::leaks::{GivenSecret, SecretFinder};
use crate::domain::problem::Code;
use crate::domain::secret::Secret;
use crate::domain::steps::Action;
use crate::runner::execution::write_under_lease;
use crate::store::ledger::run_secrets;

impl Execution<'_> {
    /// Records secrets before a step uses them. It returns what the step's output must be cleared of: these, and
    /// what earlier steps were given and may have left in a file.
    pub(super) async fn give_secrets(&self, given: Vec<GivenSecret>) -> StepResult<Vec<Secret>> {
        let mut masked = Vec::from_iter(given.iter().map(|secret| secret.value.clone()));
        if self.run.target_connection_id.is_none() {
            return Ok(masked);
        }
        let mut kept = self.kept_secrets().await?;
        let before = kept.len();
        for secret in given.into_iter().chain(self.host_secret()) {
            if !secret.is_ordinary() && !kept.iter().any(|known| known.value.is(secret.value.expose())) {
                kept.push(secret);
            }
        }
        if kept.len() > before {
            let sealed = run_secrets::seal(&self.app_state.vault, &self.run.id, &kept)?;
            write_under_lease(self.app_state, self.lease, move |conn, run| {
                run_secrets::save(conn, run, &sealed)
            })
            .await?;
        }
        masked.extend(kept.into_iter().map(|secret| secret.value));
        Ok(masked)
    }

    /// The credentials of the run's event, if Slack sent it to an event endpoint.
    pub(super) fn slack_credentials(&self, scope: &Scope<'_>) -> Option<HookSecrets> {
        let endpoint = self.endpoint.as_ref()?;
        let spec = self.catalog.endpoints.get(endpoint)?.spec.as_deref()?;
        spec.is_for_slack().then(|| self.app_state.vault.unseal_from(scope.payload, endpoint)).flatten()
    }

    /// Finds every secret that the run has been given so far, in any attempt and on any server.
    pub(super) async fn secret_finder(&self) -> StepResult<Arc<SecretFinder>> {
        let mut given = self.kept_secrets().await?;
        // A run that began before its secrets were recorded is checked against those that its commands have now.
        if given.is_empty() {
            given = self.registered_secrets();
        }
        given.extend(self.host_secret());
        // A command may have the server's address among its secrets, and every commit and comment links to the run.
        let url = self.app_state.url(self.run.path());
        given.retain(|secret| !url.contains(secret.value.expose().trim()));
        off_thread(move || Arc::new(SecretFinder::new(&given))).await
    }

    /// A comment is masked and not refused, since the person who asked must still hear of the run.
    pub(super) async fn without_secrets(&self, text: &str) -> StepResult<String> {
        Ok(self.secret_finder().await?.mask_text(text))
    }

    async fn kept_secrets(&self) -> StepResult<Vec<GivenSecret>> {
        let run = self.run.id.clone();
        let sealed = self.app_state.store.read(move |conn| Ok(run_secrets::find(conn, &run)?)).await?;
        let opened = sealed.map(|sealed| run_secrets::unseal(&self.app_state.vault, &self.run.id, &sealed));
        Ok(opened.transpose().map_err(|problem| problem.to_string())?.unwrap_or_default())
    }

    fn host_secret(&self) -> Option<GivenSecret> {
        let host = self.catalog.host_called(&self.connection().ok()?.host).ok()?;
        Some(match host.access(&self.app_state.vault).ok()?.credential {
            Credential::Token(token) => GivenSecret::new("the git host's token", token),
            Credential::App { key, .. } => GivenSecret::new("the git host's private key", key),
        })
    }

    fn registered_secrets(&self) -> Vec<GivenSecret> {
        let mut given = Vec::new();
        for placed in self.context.steps.placed() {
            if let Action::Command(step) = &placed.step.action
                && let Ok(command) = self.grants().command(step.command.to_string().trim())
                && let Ok(secrets) = command.secret_variables(&self.app_state.vault)
            {
                given.extend(secrets.into_iter().map(|(name, value)| GivenSecret::new(name, value)));
            }
        }
        given
    }
}

/// Runs a long search where it holds up no other run.
pub(super) async fn off_thread<T: Send + 'static>(
    search: impl FnOnce() -> T + Send + 'static,
) -> StepResult<T> {
    Ok(tokio::task::spawn_blocking(search)
        .await
        .map_err(|error| Code::Internal.because(error.to_string()))?)
}

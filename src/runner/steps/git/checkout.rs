//! The `git.checkout` step: one commit's files in the run's directory, with the git directory outside it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{branch, commit, is_not, optional_number, short};
use crate::clients::git::WorkTree;
use crate::domain::git::{is_branch, is_commit};
use crate::domain::ids::RunId;
use crate::domain::invalid::read;
use crate::domain::placeholder::Scope;
use crate::domain::steps::{Checkout, StepKind};
use crate::runner::steps::run_directory;
use crate::runner::work::{Executed, Halt, Work};
use crate::state::AppState;

/// What commands must not see of a checkout. It goes when the run ends.
pub(in crate::runner) fn checkout_directory(app_state: &AppState, run: &RunId) -> PathBuf {
    app_state.data_dir.join("checkouts").join(run.as_str())
}

/// The step's output.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct CheckedOut {
    pub branch: String,
    pub commit: String,
    pub pull_request: Option<u64>,
}

impl Work<'_> {
    pub(super) fn work_tree(&self) -> WorkTree {
        WorkTree {
            files: run_directory(self.app_state, &self.run.id),
            git_directory: checkout_directory(self.app_state, &self.run.id).join("git"),
        }
    }

    pub(super) async fn check_out(&mut self, spec: &Checkout, scope: &Scope<'_>) -> Executed {
        let repository = &self.repository().await?;
        let pinned = commit(spec.commit.as_ref(), scope)?;
        let target = match optional_number(spec.pull_request.as_ref(), scope)? {
            Some(number) => {
                let pull = repository.pull_request(number).await?;
                if pull.fork {
                    return Err(
                        format!("pull request #{number} comes from a fork, whose code is never run").into()
                    );
                }
                let commit = pinned.unwrap_or(pull.head_sha);
                CheckedOut { branch: pull.branch, commit, pull_request: Some(number) }
            }
            None => {
                let branch =
                    branch(spec.branch.as_ref(), scope)?.unwrap_or_else(|| repository.default_branch.clone());
                // A run that is made again goes on from what the first one pushed.
                let begun = match &self.run.work_branch {
                    Some(own) => repository.branch(own).await?.map(|own| own.head_sha),
                    None => None,
                };
                let commit = match begun.or(pinned) {
                    Some(commit) => commit,
                    None => {
                        repository
                            .branch(&branch)
                            .await?
                            .ok_or_else(|| is_not(&branch, "a branch of the repository"))?
                            .head_sha
                    }
                };
                CheckedOut { branch, commit, pull_request: None }
            }
        };
        if !is_commit(&target.commit) || !is_branch(&target.branch) {
            return Err(is_not(&target.branch, "a branch that can be checked out"));
        }
        self.describe(format!(
            "Check out {} at {} of {}",
            target.branch,
            short(&target.commit),
            repository.full_name
        ));
        self.unless_stopped(self.work_tree().check_out(repository, &target.commit)).await??;
        Ok(json!(target))
    }

    /// The run's latest checkout, and whether a command has run since.
    pub(super) fn checked_out(&self, scope: &Scope<'_>) -> Option<(CheckedOut, bool)> {
        let steps = self.context.steps.placed();
        let done = steps
            .iter()
            .take(self.record.position as usize)
            .rev()
            .filter(|one| !scope.steps[&one.step.id].is_null());
        let mut touched = false;
        for step in done.map(|one| one.step) {
            if step.kind() == StepKind::Checkout {
                return Some((read(&scope.steps[&step.id]).ok()?, touched));
            }
            touched |= step.kind().is_heavy();
        }
        None
    }

    /// Says whether the run has a checkout. If another server made it, it is made again here, unless that would
    /// lose what a command did to it.
    pub(in crate::runner::steps) async fn have_checkout(&mut self, scope: &Scope<'_>) -> Result<bool, Halt> {
        let Some((checked_out, touched)) = self.checked_out(scope) else { return Ok(false) };
        let tree = self.work_tree();
        if !tree.exists() {
            if touched {
                return Err("the run's changed files are not on this server; replicas need one data directory for them"
                    .to_owned()
                    .into());
            }
            let repository = self.repository().await?;
            self.unless_stopped(tree.check_out(&repository, &checked_out.commit)).await??;
        }
        Ok(true)
    }
}

//! The `git.checkout` step: one commit's files in the run's directory, with the server's git directory outside it.

mod change;
mod lending;

pub(super) use self::change::LocalFiles;
use super::prelude::*;
use super::repository::{commit, is_not, optional_number, source_of};
use crate::clients::git::WorkTree;
use crate::clients::git_host::Repository;
use crate::domain::git::{is_branch, is_commit, short};
use crate::domain::invalid::read;
use crate::domain::resume::RunFiles;
use crate::domain::sources::SourceKind;
use crate::domain::steps::Action;
use crate::domain::steps::git_checkout::{GitCheckoutStep, Outputs};
use crate::store::ledger::run_changes::RunChange;

/// What the run's latest `git.checkout` step did.
pub(super) struct CheckedOut {
    pub target: Outputs,
    depth: u32,
    /// Whether a command or a model stands between it and this step, or may have in an earlier round.
    is_touched: bool,
}

impl Executor for GitCheckoutStep {
    async fn execute(&self, work: &mut Execution<'_>, _: &Step, scope: &Scope<'_>) -> StepResult<Outputs> {
        let repository = &work.repository().await?;
        let pinned = commit(self.commit.as_ref(), scope)?;
        let target = match optional_number(self.pull_request.as_ref(), scope)? {
            Some(number) => {
                let pull = repository.pull_request(number).await?;
                if pull.fork {
                    return Err(format!(
                        "{} comes from a fork, whose code is never run",
                        repository.kind().words().numbered(number)
                    )
                    .into());
                }
                // The event may have been held for long, and nothing that an agent now made of it could be pushed.
                if !pull.open && work.is_meant_to_push(scope) {
                    work.record.state.0.found_closed = true;
                    let name = repository.kind().words().numbered(number);
                    return Err(StepHalt::Cancelled(format!(
                        "The run was to work on {name}, which has since been merged or closed."
                    )));
                }
                let commit = pinned.unwrap_or(pull.head_sha);
                Outputs { branch: pull.branch, commit, pull_request: Some(number) }
            }
            None => {
                let branch = branch_name(self.branch.as_ref(), scope)?
                    .unwrap_or_else(|| repository.default_branch.clone());
                // A run that is made again goes on from what the first one pushed.
                let begun = match &work.run.work_branch {
                    Some(work_branch) => repository.branch(work_branch).await?.map(|pushed| pushed.head_sha),
                    None => None,
                };
                let missing = || is_not(&branch, "a branch of the repository");
                let commit = match begun.or(pinned) {
                    Some(commit) => commit,
                    None => repository.branch(&branch).await?.ok_or_else(missing)?.head_sha,
                };
                Outputs { branch, commit, pull_request: None }
            }
        };
        if !is_commit(&target.commit) || !is_branch(&target.branch) {
            return Err(is_not(&target.branch, "a branch that can be checked out"));
        }
        let Outputs { branch, commit, .. } = &target;
        let action = format!("Check out {branch} at {} of {}", short(commit), repository.full_name);
        work.describe(action.clone());
        work.check_out(repository, commit).await?;
        if let Some(why) = work.have_history(commit, self.depth()).await? {
            work.describe(format!("{action}, without its history. {why}"));
        }
        Ok(target)
    }
}

impl Execution<'_> {
    /// Whether the run is for feedback on a pull request, or may publish a fix for its failed build.
    fn is_meant_to_push(&self, scope: &Scope<'_>) -> bool {
        let publishes =
            || self.context.steps.placed().iter().any(|one| matches!(one.step.action, Action::Publish(_)));
        match source_of(scope) {
            Some(SourceKind::PrFeedback) => true,
            Some(SourceKind::CiFailure) => publishes(),
            _ => false,
        }
    }

    pub(super) fn work_tree(&self) -> WorkTree {
        let outside = self.app_state.checkout_directory(&self.run.id);
        WorkTree {
            files: self.app_state.run_directory(&self.run.id),
            git_directory: outside.join("git"),
            history: outside.join("history"),
        }
    }

    pub(super) fn checked_out(&self, scope: &Scope<'_>) -> Option<CheckedOut> {
        let steps = self.context.steps.placed();
        let done =
            steps.iter().take(self.record.index()).rev().filter(|one| !scope.steps[&one.step.id].is_null());
        let mut is_touched = self.record.state.round > Some(1) || self.has_worked_for_items(scope);
        for step in done.map(|one| one.step) {
            if let Action::Checkout(checkout) = &step.action {
                let target = read(&scope.steps[&step.id]).ok()?;
                return Some(CheckedOut { target, depth: checkout.depth(), is_touched });
            }
            is_touched |= step.kind().is_heavy();
        }
        None
    }

    /// Whether a command or a model may have run for an item that is over, whose outputs no step can read.
    fn has_worked_for_items(&self, scope: &Scope<'_>) -> bool {
        let has_finished_one = |list: &Value| list["count"].as_u64() > Some(0) && list["number"] != 1;
        let placed = self.context.steps.placed();
        let mut heavy = placed.iter().filter(|one| one.step.kind().is_heavy());
        heavy.any(|one| one.lists().any(|list| has_finished_one(&scope.steps[list.id])))
    }

    /// Replaces the run's files, and its change, with one commit.
    async fn check_out(&mut self, repository: &Repository, commit: &str) -> StepResult<RunChange> {
        let tree = self.work_tree();
        self.unless_stopped(tree.check_out(repository, commit)).await??;
        let change = self.start_change_at(commit, tree.head_tree().await?).await?;
        self.mark_files(LocalFiles::Made, &change).await?;
        Ok(change)
    }

    /// A resumed run must not go on in an empty directory, as it would on a server that does not have its files.
    fn require_kept_files(&self, scope: &Scope<'_>) -> StepResult<()> {
        let is_lost =
            self.run.files == Some(RunFiles::Kept) && !self.app_state.run_directory(&self.run.id).exists();
        let mut earlier = self.context.steps.placed().into_iter().take(self.record.index());
        let has_worked =
            earlier.any(|one| one.step.kind().is_heavy() && !scope.steps[&one.step.id].is_null());
        if is_lost && (has_worked || self.has_worked_for_items(scope)) {
            let error = "the files that the run had when it failed are not on this server; replicas need one data directory for them";
            return Err(error.to_owned().into());
        }
        Ok(())
    }
}

fn branch_name(text: Option<&Text>, scope: &Scope<'_>) -> StepResult<Option<String>> {
    let short = render_line(text, scope)?.map(|name| name.trim_start_matches("refs/heads/").to_owned());
    short
        .map(|name| if is_branch(&name) { Ok(name) } else { Err(is_not(&name, "a branch's name")) })
        .transpose()
}

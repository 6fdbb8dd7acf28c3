//! The `git.publish` step: commit what changed, push it, and open a draft unless it is on a pull request already.
//!
//! The commit is recorded before it is pushed, and each write is looked for before it is made, so an interrupted
//! attempt can be repeated.

mod checks;
mod ci_files;
mod leaks;
mod pull_request;
mod receipt;

use self::pull_request::Destination;
use super::git_checkout::LocalFiles;
use super::prelude::*;
use super::repository::{optional_number, source_of};
use crate::clients::git_host::Repository;
use crate::domain::git::{WORK_BRANCH_PREFIX, short};
use crate::domain::pull_requests::receipt::RunReceipt;
use crate::domain::steps::git_publish::{GitPublishStep, Outputs};
use crate::domain::steps::verification::Verification;
use crate::domain::steps::{Produces, git_checkout};
use crate::policy::settings::Settings;
use crate::store::ledger::runs::PendingPush;

const MAX_TITLE_CHARS: usize = 200;

/// The texts that go to the host with a change.
struct Publication {
    title: String,
    /// The commit's message.
    message: String,
    /// All of the pull request's description that could hold a secret: `words`, and then the receipt.
    body: String,
    /// The step's own part of the description.
    words: String,
    closes: Option<u64>,
    /// It lacks its commit and its checks.
    receipt: RunReceipt,
}

fn refused(why: impl std::fmt::Display) -> StepHalt {
    format!("nothing was published, because {why}").into()
}

fn refused_for(cause: FailureCause, why: impl std::fmt::Display) -> StepHalt {
    StepHalt::failed(cause, format!("nothing was published, because {why}"))
}

impl Executor for GitPublishStep {
    async fn execute(&self, work: &mut Execution<'_>, step: &Step, scope: &Scope<'_>) -> StepResult<Outputs> {
        let repository = &work.repository().await?;
        let runtime = work.runtime_for_readers(repository, scope);
        let scope = &Scope { runtime: &runtime, ..*scope };
        let checked_out =
            work.checked_out(scope).ok_or_else(|| refused("no earlier step checked anything out"))?.target;
        let publication = work.publication(self, repository, scope).await?;
        let pending = match work.pushed_before(repository, &checked_out).await? {
            None => work.commit(repository, &checked_out, &publication, scope).await?,
            pushed => pushed,
        };
        let Some(PendingPush { commit, tree, files }) = pending else {
            let summary = "Nothing was changed, so nothing was pushed or opened.";
            work.describe(summary.to_owned());
            return Ok(Outputs { summary: summary.to_owned(), ..Outputs::default() });
        };
        let destination = work.destination(repository, &checked_out, scope).await?;
        let branch = destination.branch.clone();
        let remote = repository.branch(&branch).await?;
        let is_protected = match &remote {
            Some(remote) => remote.protected,
            None => repository.would_protect(&branch).await?,
        };
        if branch == repository.default_branch || is_protected {
            let why = format!("{branch} is a default or protected branch");
            return Err(refused_for(FailureCause::RefusedBranch, why));
        }
        work.describe(format!("Push {} to {branch}", short(&commit)));
        let produces = Some(Produces { commit: Some(Text::literal(&commit)), ..Produces::default() });
        work.record_attempt(&Step { produces, ..step.clone() }, scope, Repeatability::Repeatable, None)
            .await?;
        if remote.is_none_or(|remote| remote.head_sha != commit) {
            work.unless_stopped(work.work_tree().push(repository, &commit, &branch)).await??;
        }
        let (pull, remark) = work.offer(repository, &destination, &publication, (&commit, &tree)).await?;
        let verified = matches!(work.verification(&tree), Verification::Passed { .. });
        work.go_on_from(&commit, tree).await?;
        let (number, changed) = (pull.number, counted(files, "file"));
        let name = repository.kind().words().numbered(number);
        let summary = match destination.pull_request.is_none() {
            true if files == 0 => format!("Draft {name} has what an earlier run pushed."),
            true => format!("Draft {name} changes {changed}."),
            false => format!("Pushed {} to {name}, changing {changed}.", short(&commit)),
        };
        let summary = format!("{summary} {remark}");
        work.describe(summary.replace('`', ""));
        let (commit, url) = (Some(commit), Some(pull.url));
        Ok(Outputs {
            published: true,
            verified,
            summary,
            files,
            commit,
            branch: Some(branch),
            pull_request: Some(number),
            url,
        })
    }
}

impl Execution<'_> {
    async fn publication(
        &self,
        members: &GitPublishStep,
        repository: &Repository,
        scope: &Scope<'_>,
    ) -> StepResult<Publication> {
        let title = match members.title.render(scope, Escaping::Title)?.trim() {
            "" => Escaping::Title.escape(plain(&scope.runtime["run"]["summary"])),
            title => title.to_owned(),
        };
        let title = clip(&title, MAX_TITLE_CHARS);
        let closes = optional_number(members.closes.as_ref(), scope)?;
        let words = members
            .body
            .as_ref()
            .map(|body| body.render(scope, Escaping::Markdown))
            .transpose()?
            .unwrap_or_default();
        let receipt = self.receipt(repository).await?;
        let body = format!("{words}\n\n{}", self.first_receipt(repository, &receipt));
        let message = format!("{title}\n\nRun: {}\n", self.app_state.url(self.run.path()));
        Ok(Publication { title, message, body, words, closes, receipt })
    }

    /// The commit of an earlier attempt, if the host has it. One that it lacks is made again, which any server can do.
    async fn pushed_before(
        &self,
        repository: &Repository,
        checked_out: &git_checkout::Outputs,
    ) -> StepResult<Option<PendingPush>> {
        let branch =
            checked_out.pull_request.map_or(self.run.work_branch.as_ref(), |_| Some(&checked_out.branch));
        let Some((pending, branch)) = self.record.state.committed.clone().zip(branch) else {
            return Ok(None);
        };
        Ok(repository
            .branch(branch)
            .await?
            .is_some_and(|remote| remote.head_sha == pending.commit)
            .then_some(pending))
    }

    /// Checks the run's change and commits it. Returns `None` if there is nothing to offer.
    async fn commit(
        &mut self,
        repository: &Repository,
        checked_out: &git_checkout::Outputs,
        publication: &Publication,
        scope: &Scope<'_>,
    ) -> StepResult<Option<PendingPush>> {
        let change = self
            .have_checkout(scope)
            .await?
            .ok_or_else(|| refused("no earlier step checked anything out"))?;
        self.check_change(&change).await?;
        self.check_ci_files(repository, &change).await?;
        let (tree, files) = (change.tree, change.summary.files);
        if files == 0 {
            let commit = self.unopened_push(repository, checked_out).await?;
            if commit.is_some() {
                self.check_for_secrets(&tree, publication).await?;
            }
            return Ok(commit.map(|commit| PendingPush { commit, tree, files }));
        }
        self.check_for_secrets(&tree, publication).await?;
        let commit = self.work_tree().commit(&tree, &publication.message, self.record.started_at).await?;
        self.record.state.0.committed = Some(PendingPush { commit, tree, files });
        Ok(self.record.state.committed.clone())
    }

    /// Makes the published commit the one that later changes are measured from, and so drops the stored change.
    async fn go_on_from(&self, commit: &str, tree: String) -> StepResult<()> {
        let is_here = match self.stored_change().await?.filter(|change| change.tree == tree) {
            Some(change) => self.local_files(&change).await.is_some_and(|files| files != LocalFiles::InUse),
            None => false,
        };
        let published = self.start_change_at(commit, tree).await?;
        // A server that did not make the commit lacks it, and checks it out if a later step needs it.
        if is_here && self.work_tree().move_to(commit).await.is_ok() {
            self.mark_files(LocalFiles::Left, &published).await?;
        }
        Ok(())
    }

    /// What an earlier run pushed to the work branch and then opened no pull request for.
    async fn unopened_push(
        &self,
        repository: &Repository,
        checked_out: &git_checkout::Outputs,
    ) -> StepResult<Option<String>> {
        let Some(work_branch) = self.run.work_branch.as_ref().filter(|_| checked_out.pull_request.is_none())
        else {
            return Ok(None);
        };
        Ok(match repository.branch(work_branch).await? {
            Some(pushed)
                if pushed.head_sha == checked_out.commit
                    && repository.open_pull_request_from(work_branch).await?.is_none() =>
            {
                Some(pushed.head_sha)
            }
            _ => None,
        })
    }

    /// The branch to push to, and its pull request if that was checked out. The host is asked again, and so is
    /// the gate, since either may have changed while the agent worked.
    async fn destination(
        &self,
        repository: &Repository,
        checked_out: &git_checkout::Outputs,
        scope: &Scope<'_>,
    ) -> StepResult<Destination> {
        let base = checked_out.branch.clone();
        let Some(number) = checked_out.pull_request else {
            let branch = self.run.work_branch.clone().ok_or_else(|| refused("the run has no work branch"))?;
            return Ok(Destination { branch, base, pull_request: None });
        };
        let pull = repository.pull_request(number).await?;
        let name = repository.kind().words().numbered(number);
        if !pull.open || pull.fork || pull.branch != checked_out.branch {
            let branch = &checked_out.branch;
            return Err(refused_for(
                FailureCause::RefusedBranch,
                format!("{name} is no longer open from {branch}"),
            ));
        }
        if !pull.branch.starts_with(WORK_BRANCH_PREFIX) {
            let gate = source_of(scope).and_then(|source| source.descriptor().push_gate).ok_or_else(|| {
                refused_for(
                    FailureCause::RefusedBranch,
                    "only a CI failure or feedback can lead to a push to a pull request that no run opened",
                )
            })?;
            let owner = self.catalog.teams.get(&self.connection()?.team_id);
            if !Settings::of(self.catalog, owner).is_on(gate) {
                return Err(refused_for(
                    FailureCause::RefusedBranch,
                    format!("no run opened {name}, and the setting {gate} is off"),
                ));
            }
        }
        Ok(Destination { branch: pull.branch.clone(), base, pull_request: Some(pull) })
    }
}

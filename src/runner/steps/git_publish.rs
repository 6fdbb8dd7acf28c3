//! The `git.publish` step: commit what changed, push it, and open a draft unless it is on a pull request already.
//!
//! The commit is recorded before it is pushed, and each write is looked for before it is made, so an interrupted
//! attempt can be repeated.

use super::prelude::*;
use super::repository::{optional_number, short};
use crate::clients::git_host::Repository;
use crate::domain::git::{PullRequest, WORK_BRANCH_PREFIX, changes};
use crate::domain::sources::SourceKind;
use crate::domain::steps::git_publish::{GitPublishStep, Outputs};
use crate::domain::steps::{Produces, git_checkout};
use crate::policy::settings::Settings;
use crate::store::ledger::runs::PendingPush;

const MAX_TITLE_CHARS: usize = 200;

fn refused(why: impl std::fmt::Display) -> StepHalt {
    format!("nothing was published, because {why}").into()
}

impl Executor for GitPublishStep {
    async fn execute(&self, work: &mut Execution<'_>, step: &Step, scope: &Scope<'_>) -> StepResult<Outputs> {
        let repository = &work.repository().await?;
        let (checked_out, _) =
            work.checked_out(scope).ok_or_else(|| refused("no earlier step checked anything out"))?;
        let title = render_line(Some(&self.title), scope)?.unwrap_or_else(|| work.run.summary.clone());
        let title = clip(&title, MAX_TITLE_CHARS);
        let closes =
            optional_number(self.closes.as_ref(), scope)?.map(|issue| format!("Closes #{issue}.\n\n"));
        let body = closes.unwrap_or_default() + &work.markdown(self.body.as_ref(), &step.id, scope)?;
        let committed = match work.commit(&title, scope).await? {
            None => work.unopened_push(repository, &checked_out).await?,
            changed => changed,
        };
        let Some(PendingPush { commit, files }) = committed else {
            let summary = "Nothing was changed, so nothing was pushed or opened.";
            work.describe(summary.to_owned());
            return Ok(Outputs { summary: summary.to_owned(), ..Outputs::default() });
        };
        let (branch, existing) = work.destination(repository, &checked_out, scope).await?;
        let remote = repository.branch(&branch).await?;
        if branch == repository.default_branch || remote.as_ref().is_some_and(|remote| remote.protected) {
            return Err(refused(format!("{branch} is a default or protected branch")));
        }
        work.describe(format!("Push {} to {branch}", short(&commit)));
        let produces = Some(Produces { commit: Some(Text::literal(&commit)), ..Produces::default() });
        work.record_attempt(&Step { produces, ..step.clone() }, scope, Repeatability::Repeatable, None)
            .await?;
        let tree = work.work_tree();
        if remote.is_none_or(|remote| remote.head_sha != commit) {
            work.have_checkout(scope).await?;
            work.unless_stopped(tree.push(repository, &commit, &branch)).await??;
        }
        let opens = existing.is_none();
        let pull = match existing {
            Some(pull) => pull,
            None => match repository.open_pull_request_from(&branch).await? {
                Some(pull) => pull,
                None => {
                    let opened = repository.open_draft(&branch, &checked_out.branch, &title, &body).await;
                    opened.map_err(ClientError::into_retryable)?
                }
            },
        };
        if tree.exists() {
            tree.move_to(&commit).await?;
        }
        let (number, changed) = (pull.number, counted(files, "file"));
        let summary = match opens {
            true if files == 0 => format!("Draft pull request #{number} has what an earlier run pushed."),
            true => format!("Draft pull request #{number} changes {changed}."),
            false => format!("Pushed {} to pull request #{number}, changing {changed}.", short(&commit)),
        };
        work.describe(summary.clone());
        let (commit, url) = (Some(commit), Some(pull.url));
        Ok(Outputs {
            published: true,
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
    /// Commits what changed in the checkout, if anything did.
    async fn commit(&mut self, title: &str, scope: &Scope<'_>) -> StepResult<Option<PendingPush>> {
        if self.record.state.committed.is_some() {
            return Ok(self.record.state.committed.clone());
        }
        self.have_checkout(scope).await?;
        let tree = self.work_tree();
        if let Some(path) = self.unless_stopped(tree.find_nested_repository()).await?? {
            let path = clip(&path.to_string_lossy(), 200);
            return Err(refused(format!("{path} was made in the checkout, and git would run hooks from it")));
        }
        let (changed, bytes) = self.unless_stopped(tree.stage()).await??;
        changes::refusal(&changed, bytes).map_or(Ok(()), |why| Err(refused(why)))?;
        if changed.is_empty() {
            return Ok(None);
        }
        let message = format!("{title}\n\nRun: {}\n", self.app_state.url(self.run.path()));
        let commit = tree.commit(&message, self.record.started_at).await?;
        self.record.state.0.committed = Some(PendingPush { commit, files: changed.len() as u32 });
        Ok(self.record.state.committed.clone())
    }

    /// What an earlier run pushed to the work branch and then opened no pull request for.
    async fn unopened_push(
        &self,
        repository: &Repository,
        checked_out: &git_checkout::Outputs,
    ) -> StepResult<Option<PendingPush>> {
        let Some(work_branch) = self.run.work_branch.as_ref().filter(|_| checked_out.pull_request.is_none())
        else {
            return Ok(None);
        };
        Ok(match repository.branch(work_branch).await? {
            Some(pushed)
                if pushed.head_sha == checked_out.commit
                    && repository.open_pull_request_from(work_branch).await?.is_none() =>
            {
                Some(PendingPush { commit: pushed.head_sha, files: 0 })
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
    ) -> StepResult<(String, Option<PullRequest>)> {
        let Some(number) = checked_out.pull_request else {
            let branch = self.run.work_branch.clone().ok_or_else(|| refused("the run has no work branch"))?;
            return Ok((branch, None));
        };
        let pull = repository.pull_request(number).await?;
        if !pull.open || pull.fork || pull.branch != checked_out.branch {
            let branch = &checked_out.branch;
            return Err(refused(format!("pull request #{number} is no longer open from {branch}")));
        }
        if !pull.branch.starts_with(WORK_BRANCH_PREFIX) {
            let source = plain(&scope.keys["trigger"]["source"]).parse::<SourceKind>().ok();
            let gate = source.and_then(|source| source.descriptor().push_gate).ok_or_else(|| {
                refused(
                    "only a CI failure or feedback can lead to a push to a pull request that no run opened",
                )
            })?;
            let owner = self.catalog.teams.get(&self.connection()?.team_id);
            if !Settings::of(self.catalog, owner).is_on(gate) {
                return Err(refused(format!(
                    "no run opened pull request #{number}, and the setting {gate} is off"
                )));
            }
        }
        Ok((pull.branch.clone(), Some(pull)))
    }
}

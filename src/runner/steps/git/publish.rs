//! The `git.publish` step: commit what changed, push it, and open a draft unless it is on a pull request already.
//!
//! The commit is recorded before it is pushed, and each write is looked for before it is made, so an interrupted
//! attempt can be repeated.

use serde_json::json;

use super::checkout::CheckedOut;
use super::{filled, optional_number, short};
use crate::clients::Fault;
use crate::clients::git_host::Repository;
use crate::domain::git::{PullRequest, changes};
use crate::domain::launch::WORK_BRANCH_PREFIX;
use crate::domain::placeholder::{Landing, Scope, Text};
use crate::domain::sources::SourceKind;
use crate::domain::steps::{Produces, Publish, Step};
use crate::domain::text::{clip, counted, plain};
use crate::policy::settings::Settings;
use crate::runner::work::{Executed, Halt, Work};
use crate::store::ledger::runs::{Acting, Committed};

const MAX_TITLE_CHARS: usize = 200;

fn refused(why: impl std::fmt::Display) -> Halt {
    format!("nothing was published, because {why}").into()
}

impl Work<'_> {
    pub(super) async fn publish(&mut self, step: &Step, spec: &Publish, scope: &Scope<'_>) -> Executed {
        let repository = &self.repository().await?;
        let (checked_out, _) =
            self.checked_out(scope).ok_or_else(|| refused("no earlier step checked anything out"))?;
        let title = filled(Some(&spec.title), scope)?.unwrap_or_else(|| self.run.summary.clone());
        let title = clip(&title, MAX_TITLE_CHARS);
        let closes =
            optional_number(spec.closes.as_ref(), scope)?.map(|issue| format!("Closes #{issue}.\n\n"));
        let body = closes.unwrap_or_default() + &self.markdown(spec.body.as_ref(), &step.id, scope)?;
        let committed = match self.commit(&title, scope).await? {
            None => self.stranded(repository, &checked_out).await?,
            changed => changed,
        };
        let Some(Committed { commit, files }) = committed else {
            let summary = "Nothing was changed, so nothing was pushed or opened.";
            self.describe(summary.to_owned());
            return Ok(json!({
                "published": false, "summary": summary, "files": 0,
                "commit": null, "branch": null, "pullRequest": null, "url": null,
            }));
        };
        let (branch, existing) = self.destination(repository, &checked_out, scope).await?;
        let remote = repository.branch(&branch).await?;
        if branch == repository.default_branch || remote.as_ref().is_some_and(|remote| remote.protected) {
            return Err(refused(format!("{branch} is a default or protected branch")));
        }
        self.describe(format!("Push {} to {branch}", short(&commit)));
        let produces = Some(Produces { commit: Some(Text::literal(&commit)), ..Produces::default() });
        self.announce(&Step { produces, ..step.clone() }, scope, Acting::Repeatable, None).await?;
        let tree = self.work_tree();
        if remote.is_none_or(|remote| remote.head_sha != commit) {
            self.have_checkout(scope).await?;
            self.unless_stopped(tree.push(repository, &commit, &branch)).await??;
        }
        let opens = existing.is_none();
        let pull = match existing {
            Some(pull) => pull,
            None => match repository.open_pull_request_from(&branch).await? {
                Some(pull) => pull,
                None => {
                    let opened = repository.open_draft(&branch, &checked_out.branch, &title, &body).await;
                    opened.map_err(Fault::harmless_to_repeat)?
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
        self.describe(summary.clone());
        Ok(json!({
            "published": true, "summary": summary, "files": files,
            "commit": commit, "branch": branch, "pullRequest": number, "url": pull.url,
        }))
    }

    /// `None` if nothing has changed.
    async fn commit(&mut self, title: &str, scope: &Scope<'_>) -> Result<Option<Committed>, Halt> {
        if self.record.state.committed.is_some() {
            return Ok(self.record.state.committed.clone());
        }
        self.have_checkout(scope).await?;
        let tree = self.work_tree();
        if let Some(path) = self.unless_stopped(tree.planted_repository()).await?? {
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
        self.record.state.0.committed = Some(Committed { commit, files: changed.len() as u32 });
        Ok(self.record.state.committed.clone())
    }

    /// What an earlier run pushed to the work branch and then opened no pull request for.
    async fn stranded(
        &self,
        repository: &Repository,
        checked_out: &CheckedOut,
    ) -> Result<Option<Committed>, Halt> {
        let Some(own) = self.run.work_branch.as_ref().filter(|_| checked_out.pull_request.is_none()) else {
            return Ok(None);
        };
        Ok(match repository.branch(own).await? {
            Some(pushed)
                if pushed.head_sha == checked_out.commit
                    && repository.open_pull_request_from(own).await?.is_none() =>
            {
                Some(Committed { commit: pushed.head_sha, files: 0 })
            }
            _ => None,
        })
    }

    /// The branch to push to, and its pull request if that was checked out. The host is asked again, and so is
    /// the gate, since either may have changed while the agent worked.
    async fn destination(
        &self,
        repository: &Repository,
        checked_out: &CheckedOut,
        scope: &Scope<'_>,
    ) -> Result<(String, Option<PullRequest>), Halt> {
        let Some(number) = checked_out.pull_request else {
            return Ok((
                self.run.work_branch.clone().ok_or_else(|| refused("the run has no work branch"))?,
                None,
            ));
        };
        let pull = repository.pull_request(number).await?;
        if !pull.open || pull.fork || pull.branch != checked_out.branch {
            return Err(refused(format!(
                "pull request #{number} is no longer open from {}",
                checked_out.branch
            )));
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

    /// A body for the host, which ends with the marker that says it is ours.
    pub(super) fn markdown(
        &self,
        text: Option<&Text>,
        name: &str,
        scope: &Scope<'_>,
    ) -> Result<String, Halt> {
        // GitHub takes 65,536.
        const MAX_BODY_CHARS: usize = 60_000;
        let rendered =
            text.map(|text| text.render(scope, Landing::Markdown)).transpose()?.unwrap_or_default();
        let marker = crate::domain::git::markdown::marker(&self.cause_marker(), name);
        Ok(format!("{}\n\n{marker}", clip(rendered.trim(), MAX_BODY_CHARS)))
    }
}

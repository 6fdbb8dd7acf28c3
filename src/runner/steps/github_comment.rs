use super::prelude::*;
use super::repository::{MAX_THREADS, as_number, commit, optional_number, short};
use crate::clients::git_host::{CommentTarget, Features};
use crate::domain::git::HostKind;
use crate::domain::steps::Produces;
use crate::domain::steps::github_comment::{GithubCommentStep, Outputs};

/// Where the comment goes, and a line that says so. Gitea's API has neither replies nor comments on commits.
fn spots(
    spec: &GithubCommentStep,
    kind: HostKind,
    scope: &Scope<'_>,
) -> StepResult<(Vec<CommentTarget>, String)> {
    let threads = render_line(spec.threads.as_ref(), scope)?.filter(|_| Features::of(kind).thread_replies);
    Ok(match (optional_number(spec.number.as_ref(), scope)?, threads, commit(spec.commit.as_ref(), scope)?) {
        (Some(pull_request), Some(threads), _) => {
            let thread = |first| as_number(first).map(|first| CommentTarget::Thread { pull_request, first });
            let spots = threads.split(',').map(thread).collect::<Result<Vec<_>, _>>()?;
            if spots.len() > MAX_THREADS {
                return Err(format!("it names more than {MAX_THREADS} threads").into());
            }
            let words = format!("Reply in {} of #{pull_request}", counted(spots.len() as i64, "thread"));
            (spots, words)
        }
        (Some(number), None, _) => (vec![CommentTarget::Issue(number)], format!("Comment on #{number}")),
        (None, _, Some(sha)) if Features::of(kind).commit_comments => {
            (vec![CommentTarget::Commit(sha.clone())], format!("Comment on commit {}", short(&sha)))
        }
        (None, _, Some(_)) => {
            (Vec::new(), format!("Nothing was posted: {} has no comments on commits", kind.title()))
        }
        (None, _, None) => {
            return Err("neither its number nor its commit has a value in this run".to_owned().into());
        }
    })
}

impl Executor for GithubCommentStep {
    /// A comment is found again by its marker, so a repeat edits it and posts no second one.
    async fn execute(&self, work: &mut Execution<'_>, step: &Step, scope: &Scope<'_>) -> StepResult<Outputs> {
        let repository = &work.repository().await?;
        let (spots, words) = spots(self, repository.kind(), scope)?;
        let default_name = work.idempotency_key().split_once('/').map(|(_, name)| name.to_owned());
        let name = self.name.clone().or(default_name).unwrap_or_default();
        let body = work.markdown(Some(&self.body), &name, scope)?;
        let marker = body.lines().next_back().unwrap_or_default();
        work.describe(words);
        // Its echo is then known for ours, whoever's login the host gives it.
        let commit = Some(Text::literal(work.run.id.as_str()));
        let produces = Some(Produces { commit, ..step.produces.clone().unwrap_or_default() });
        work.record_attempt(&Step { produces, ..step.clone() }, scope, Repeatability::Repeatable, None)
            .await?;
        let mut written = None;
        for spot in &spots {
            let may_exist = self.name.is_some() || work.record.attempts > 1;
            let there = if may_exist { repository.comments(spot).await? } else { Vec::new() };
            let earlier =
                there.iter().find(|remark| remark.body.trim_end().ends_with(marker)).map(|remark| remark.id);
            let remark =
                repository.comment(spot, earlier, &body).await.map_err(ClientError::into_retryable)?;
            written.get_or_insert(remark);
        }
        Ok(Outputs { id: written.as_ref().map(|remark| remark.id), url: written.map(|remark| remark.url) })
    }
}

use super::prelude::*;
use super::repository::{MAX_THREADS, as_number, commit};
use super::status_note::RunComment;
use crate::clients::git_host::{CommentTarget, Features};
use crate::domain::git::{HostKind, markdown, short};
use crate::domain::items::ItemNumbers;
use crate::domain::sources::SourceKind;
use crate::domain::status_comment::Place;
use crate::domain::steps::github_comment::{GithubCommentStep, Outputs, STATUS};
use crate::domain::steps::{Action, Produces};
use crate::store::ledger::status_comments::Posted;

/// GitHub takes at most 65,536 characters.
const MAX_TEXT_CHARS: usize = 60_000;
/// The names of a comment that gives the diagnosis of a failed CI run.
const DIAGNOSIS_NAMES: [&str; 2] = [STATUS, "diagnosis"];

/// The number that the step names, and whether it is a pull request's. GitLab numbers those apart from issues, so that
/// is told from how the number is written, from the placeholder that gave it, or else from what fired the run.
fn numbered(spec: &GithubCommentStep, scope: &Scope<'_>) -> StepResult<Option<(u64, bool)>> {
    let Some(typed) = render_line(spec.number.as_ref(), scope)? else { return Ok(None) };
    let number = as_number(typed.trim_start_matches('!'))?;
    let reads = |names: &[&str]| {
        let mut paths = spec.number.iter().flat_map(Text::paths);
        paths.any(|path| names.contains(&path.names().last().unwrap_or(&path.root)))
    };
    let is_of_event = scope.inputs["pullRequestNumber"] == number
        || (scope.keys["number"] == number
            && (scope.keys["trigger"]["source"] == SourceKind::PrFeedback.as_str()
                || !scope.keys["head_ref"].is_null()));
    let is_pull_request = typed.starts_with('!')
        || reads(&["pullRequest", "pullRequestNumber"])
        || (is_of_event && !reads(&["issueNumber"]));
    Ok(Some((number, is_pull_request)))
}

/// Where the comment goes, and a line that says so. Not every host has replies.
fn spots(
    spec: &GithubCommentStep,
    kind: HostKind,
    scope: &Scope<'_>,
) -> StepResult<(Vec<CommentTarget>, String)> {
    let threads = render_line(spec.threads.as_ref(), scope)?.filter(|_| Features::of(kind).thread_replies);
    let sign = kind.words().sign;
    Ok(match (numbered(spec, scope)?, threads, commit(spec.commit.as_ref(), scope)?) {
        (Some((pull_request, _)), Some(threads), _) => {
            let thread = |first| as_number(first).map(|first| CommentTarget::Thread { pull_request, first });
            let spots = threads.split(',').map(thread).collect::<Result<Vec<_>, _>>()?;
            if spots.len() > MAX_THREADS {
                return Err(format!("it names more than {MAX_THREADS} threads").into());
            }
            let words = format!("Reply in {} of {sign}{pull_request}", counted(spots.len() as i64, "thread"));
            (spots, words)
        }
        (Some((number, is_pull_request)), None, _) if is_pull_request || spec.threads.is_some() => {
            (vec![CommentTarget::PullRequest(number)], format!("Comment on {sign}{number}"))
        }
        (Some((number, _)), None, _) => (vec![CommentTarget::Issue(number)], format!("Comment on #{number}")),
        (None, _, Some(sha)) => {
            (vec![CommentTarget::Commit(sha.clone())], format!("Comment on commit {}", short(&sha)))
        }
        (None, _, None) => {
            return Err("neither its number nor its commit has a value in this run".to_owned().into());
        }
    })
}

fn place_of(spots: &[CommentTarget]) -> Option<Place> {
    match spots {
        [CommentTarget::Issue(number)] => Some(Place::Issue(*number)),
        [CommentTarget::PullRequest(number)] => Some(Place::PullRequest(*number)),
        [CommentTarget::Commit(sha)] => Some(Place::Commit(sha.clone())),
        _ => None,
    }
}

/// Each item of a list has its own comment of a name, unless a step outside that list gives the name too.
fn name_for_item(name: &str, work: &Execution<'_>) -> String {
    if name == STATUS {
        return name.to_owned();
    }
    let placed = work.context.steps.placed();
    let has_name =
        |step: &Step| matches!(&step.action, Action::Comment(other) if other.name.as_deref() == Some(name));
    let sharing = Vec::from_iter(
        placed
            .iter()
            .filter(|one| has_name(one.step) || one.step.tools().iter().any(|tool| has_name(&tool.step))),
    );
    let lists = placed[work.record.index()].lists().zip(&work.record.state.item.0);
    let own = lists.filter(|(list, _)| sharing.iter().all(|one| one.is_in(list.index)));
    format!("{name}{}", ItemNumbers(own.map(|(_, number)| *number).collect()).as_suffix())
}

async fn text_of(spec: &GithubCommentStep, work: &Execution<'_>, scope: &Scope<'_>) -> StepResult<String> {
    let rendered = spec.body.render(scope, Escaping::Markdown)?;
    Ok(clip(work.without_secrets(&rendered).await?.trim(), MAX_TEXT_CHARS))
}

impl Executor for GithubCommentStep {
    /// A comment is found again by its marker, so a repeat edits it and posts no second one.
    async fn execute(&self, work: &mut Execution<'_>, step: &Step, scope: &Scope<'_>) -> StepResult<Outputs> {
        if self.name.as_deref() == Some(STATUS)
            && self.threads.is_none()
            && let Some(RunComment { place: Place::Issue(on) | Place::PullRequest(on), id, url }) =
                work.status_comment().await?
            && numbered(self, scope)?.is_some_and(|(number, _)| number == on)
        {
            let text = text_of(self, work, scope).await?;
            work.add_to_status_comment(step, scope, &text).await?;
            return Ok(Outputs { id, url });
        }

        let repository = &work.repository().await?;
        let runtime = work.runtime_for_readers(repository, scope);
        let scope = &Scope { runtime: &runtime, ..*scope };
        let mut text = text_of(self, work, scope).await?;
        let (mut spots, words) = spots(self, repository.kind(), scope)?;
        let default_name = work.idempotency_key().split_once('/').map(|(_, name)| name.to_owned());
        let chosen_name = self.name.as_deref().map(|name| name_for_item(name, work));
        let name = chosen_name.or(default_name).unwrap_or_default();
        let marker = markdown::marker(&work.cause_marker(), &name);
        work.describe(words);
        // Its echo is then known for ours, whoever's login the host gives it.
        let commit = Some(Text::literal(work.run.id.as_str()));
        let produces = Some(Produces { commit, ..step.produces.clone().unwrap_or_default() });
        work.record_attempt(&Step { produces, ..step.clone() }, scope, Repeatability::Repeatable, None)
            .await?;
        if let Some(Place::Commit(sha)) = place_of(&spots).filter(|_| !repository.features().commit_comments)
        {
            let Some(issue) = repository.issue_for_commits(&marker).await? else {
                work.describe(format!(
                    "Nothing was posted: {} has no comments on commits, and the credential can open no issue there",
                    repository.kind().title()
                ));
                return Ok(Outputs { id: None, url: None });
            };
            work.describe(format!("Comment about commit {} on #{issue}", short(&sha)));
            (spots, text) = (vec![CommentTarget::Issue(issue)], format!("About commit {sha}:\n\n{text}"));
        }
        let body = format!("{text}\n\n{marker}");
        let mut written = None;
        for spot in &spots {
            let may_exist = self.name.is_some() || work.record.attempts > 1;
            let earlier = if may_exist { repository.own_comment(spot, &marker).await? } else { None };
            let remark =
                repository.comment(spot, earlier, &body).await.map_err(ClientError::into_retryable)?;
            written.get_or_insert(Posted { id: remark.id, url: remark.url });
        }
        if let Some((place, posted)) = place_of(&spots).zip(written.clone())
            && DIAGNOSIS_NAMES.contains(&name.as_str())
        {
            work.watch_diagnosis(place, &name, &text, posted).await?;
        }
        Ok(Outputs { id: written.as_ref().map(|posted| posted.id), url: written.map(|posted| posted.url) })
    }
}

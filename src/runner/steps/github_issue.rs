//! The `github.issue` step. Its `text` is fenced, since strangers wrote it and a model will read it.

use super::prelude::*;
use super::repository::{number, quoted, source_of};
use crate::clients::git_host::CommentTarget;
use crate::domain::git::markdown;
use crate::domain::sources::SourceKind;
use crate::domain::steps::github_issue::{GithubIssueStep, Outputs};

const MAX_COMMENTS: usize = 10;

impl Executor for GithubIssueStep {
    async fn execute(&self, work: &mut Execution<'_>, _: &Step, scope: &Scope<'_>) -> StepResult<Outputs> {
        let repository = &work.repository().await?;
        let number = number(&self.number, scope)?;
        let issue = repository.issue(number).await?;
        if issue.confidential {
            let why =
                format!("issue #{number} is confidential, and a run would show its words to more readers");
            return Err(why.into());
        }
        let mut comments = repository.comments(&CommentTarget::Issue(number)).await?;
        comments.retain(|remark| work.is_by_member(remark));
        let latest = &comments[comments.len().saturating_sub(MAX_COMMENTS)..];
        let host = repository.kind();
        let present = (markdown::visible_title(&issue.title), markdown::visible_on(host, &issue.body));
        // A stranger could otherwise rewrite the task once a member has approved it with the label.
        let is_strangers = issue.author.as_ref().is_some_and(|author| !work.is_member(author));
        let labelled = as_labelled(number, scope).filter(|labelled| is_strangers && *labelled != present);
        let remark = if labelled.is_some() {
            ". Edits since its label are left out, as its author is no member"
        } else {
            ""
        };
        let (title, body) = labelled.unwrap_or(present);
        let said: String = latest.iter().map(|remark| quoted(host, remark)).collect();
        let text = format!("{title}\n\n{body}\n\n{said}");
        let count = counted(latest.len() as i64, "comment");
        work.describe(format!("Read issue #{number}, with {count} by members{remark}"));
        let text = markdown::fenced(text.trim_end());
        let state = if issue.open { "open" } else { "closed" };
        Ok(Outputs { title, state: state.into(), url: issue.url.into(), text })
    }
}

/// The issue's title and body as they were when it was labelled, if that is what started the run.
fn as_labelled(issue: u64, scope: &Scope<'_>) -> Option<(String, String)> {
    let keys = scope.keys;
    (source_of(scope) == Some(SourceKind::IssueLabel) && keys["number"].as_u64() == Some(issue))
        .then(|| (plain(&keys["title"]), plain(&keys["body"])))
}

//! The `github.issue` step. Its `text` is fenced, since strangers wrote it and a model will read it.

use super::prelude::*;
use super::repository::{number, quoted};
use crate::clients::git_host::CommentTarget;
use crate::domain::git::markdown;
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
        let (title, body) = (markdown::visible_title(&issue.title), markdown::visible_on(host, &issue.body));
        let said: String = latest.iter().map(|remark| quoted(host, remark)).collect();
        let text = format!("{title}\n\n{body}\n\n{said}");
        let count = counted(latest.len() as i64, "comment");
        work.describe(format!("Read issue #{number}, with {count} by members"));
        let text = markdown::fenced(text.trim_end());
        let state = if issue.open { "open" } else { "closed" };
        Ok(Outputs { title, state: state.into(), url: issue.url.into(), text })
    }
}

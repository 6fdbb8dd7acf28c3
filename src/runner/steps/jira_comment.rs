use super::prelude::*;
use crate::domain::jira::{Edition, Issue};
use crate::domain::steps::jira_comment::{JiraCommentStep, Outputs};

/// Jira takes at most 32,767 characters.
const MAX_COMMENT_CHARS: usize = 30_000;

impl Executor for JiraCommentStep {
    async fn execute(&self, work: &mut Execution<'_>, step: &Step, scope: &Scope<'_>) -> StepResult<Outputs> {
        let (jira, Issue { key, .. }) = work.open_issue(&self.issue, scope, "status").await?;
        let landing = if jira.site.edition == Edition::Cloud { Escaping::Text } else { Escaping::Wiki };
        let text =
            clip(work.without_secrets(&self.text.render(scope, landing)?).await?.trim(), MAX_COMMENT_CHARS);
        if text.is_empty() {
            return Err("the comment is empty".to_owned().into());
        }
        work.describe(format!("Comment on {key}"));
        work.record_attempt(step, scope, Repeatability::Once, None).await?;
        let id = jira.comment(&key, &text, &work.cause_marker()).await?;
        Ok(Outputs {
            key: key.to_string(),
            url: format!("{}?focusedCommentId={id}", jira.site.link(&key)),
            id,
        })
    }
}

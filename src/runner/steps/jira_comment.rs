use super::prelude::*;
use super::status_note::RunComment;
use crate::domain::jira::{Edition, Issue};
use crate::domain::status_comment::Place;
use crate::domain::steps::jira_comment::{JiraCommentStep, Outputs};

/// Jira takes at most 32,767 characters.
const MAX_COMMENT_CHARS: usize = 30_000;

impl Executor for JiraCommentStep {
    async fn execute(&self, work: &mut Execution<'_>, step: &Step, scope: &Scope<'_>) -> StepResult<Outputs> {
        let is_wiki = work.catalog.jira_site().is_some_and(|site| site.edition == Edition::DataCenter);
        let rendered = self.text.render(scope, if is_wiki { Escaping::Wiki } else { Escaping::Prose })?;
        let text = clip(work.without_secrets(&rendered).await?.trim(), MAX_COMMENT_CHARS);
        if self.name.is_some()
            && let Some(RunComment { place: Place::Jira(key), id, url }) = work.status_comment().await?
            && key == work.grants().issue(&self.issue.render(scope, Escaping::Header)?)?
        {
            work.add_to_status_comment(step, scope, &text).await?;
            let id = id.map(|id| id.to_string());
            return Ok(Outputs { key: key.to_string(), url: url.unwrap_or_default(), id });
        }
        let (jira, Issue { key, .. }) = work.open_issue(&self.issue, scope, "status").await?;
        if text.is_empty() {
            return Err("the comment is empty".to_owned().into());
        }
        work.describe(format!("Comment on {key}"));
        work.record_attempt(step, scope, Repeatability::Once, None).await?;
        let id = jira.comment(&key, &text, &work.cause_marker()).await?;
        Ok(Outputs { key: key.to_string(), url: jira.comment_link(&key, &id), id: Some(id) })
    }
}

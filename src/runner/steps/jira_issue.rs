use super::prelude::*;
use super::status_note::RunComment;
use crate::clients::jira::Jira;
use crate::domain::git::markdown::fenced;
use crate::domain::jira::Issue;
use crate::domain::status_comment::Place;
use crate::domain::steps::jira_issue::{JiraIssueStep, Outputs};

impl Executor for JiraIssueStep {
    async fn execute(&self, work: &mut Execution<'_>, _: &Step, scope: &Scope<'_>) -> StepResult<Outputs> {
        let (jira, mut issue) =
            work.open_issue(&self.issue, scope, &format!("{},comment", Issue::FIELDS)).await?;
        work.describe(format!("Read {}", issue.key));
        issue.parent = issue.parent.filter(|parent| work.grants().project(&parent.key.project).is_ok());
        Ok(Outputs { url: jira.site.link(&issue.key), text: fenced(&issue.in_words()), issue })
    }
}

impl<'a> Execution<'a> {
    /// Every Jira step reads its issue first, because an old key still leads to an issue that was moved to
    /// another project, and the grant must hold for where it is now.
    pub(super) async fn open_issue(
        &mut self,
        named: &Text,
        scope: &Scope<'_>,
        fields: &str,
    ) -> StepResult<(Jira<'a>, Issue)> {
        let key = self.grants().issue(&named.render(scope, Escaping::Header)?)?;
        let (site, token) = self.catalog.jira(&self.app_state.vault)?;
        let jira = Jira { site, token };
        let mut found = self.unless_stopped(jira.issue(&key, fields)).await??;
        // The run's own status comment says nothing about the work.
        if let Some(Value::Array(comments)) =
            found.as_mut().and_then(|it| it.pointer_mut("/fields/comment/comments"))
            && let Some(RunComment { place: Place::Jira(_), id: Some(own), .. }) =
                self.status_comment().await?
        {
            comments.retain(|comment| plain(&comment["id"]).parse() != Ok(own));
        }
        let issue = found.as_ref().and_then(Issue::read).ok_or_else(|| {
            format!("Jira has no issue {key} that the integration's account may see. Check the key and the account's permissions.")
        })?;
        if self.grants().project(&issue.key.project).is_err() {
            return Err(format!("{key} has moved to a project that the team is not granted").into());
        }
        Ok((jira, issue))
    }
}

//! The Jira steps. Each reads the issue first, because an old key still leads to one that was moved to another
//! project, and the grant must hold for where it is now.

use std::collections::BTreeMap;

use serde_json::json;

use crate::clients::jira::{Jira, Transition};
use crate::domain::git::markdown::fenced;
use crate::domain::guards::{Mark, Start};
use crate::domain::jira::{Edition, Issue, IssueKey, Status};
use crate::domain::keys::Key;
use crate::domain::money::Usd;
use crate::domain::placeholder::{Landing, Scope, Text};
use crate::domain::steps::{JiraComment, JiraIssue, JiraTransition, Step};
use crate::domain::text::{clip, either};
use crate::runner::work::{Executed, Halt, Work};
use crate::store::ledger::runs::Acting;

/// Jira takes 32,767.
const MAX_COMMENT_CHARS: usize = 30_000;

impl<'a> Work<'a> {
    async fn open_issue(
        &mut self,
        named: &Text,
        scope: &Scope<'_>,
        fields: &str,
    ) -> Result<(Jira<'a>, Issue), Halt> {
        let key = self.grants().issue(&named.render(scope, Landing::Header)?)?;
        let (site, token) = self.catalog.jira(&self.app_state.vault)?;
        let jira = Jira { site, token };
        let found = self.unless_stopped(jira.issue(&key, fields)).await??;
        let issue = found.as_ref().and_then(Issue::read).ok_or_else(|| {
            format!("Jira has no issue {key} that the integration's account may see. Check the key and the account's permissions.")
        })?;
        if self.grants().project(&issue.key.project).is_err() {
            return Err(format!("{key} has moved to a project that the team is not granted").into());
        }
        Ok((jira, issue))
    }

    pub(super) async fn read_issue(&mut self, read: &JiraIssue, scope: &Scope<'_>) -> Executed {
        let (jira, mut issue) =
            self.open_issue(&read.issue, scope, &format!("{},comment", Issue::FIELDS)).await?;
        self.describe(format!("Read {}", issue.key));
        issue.parent = issue.parent.filter(|parent| self.grants().project(&parent.key.project).is_ok());
        let mut output = json!(issue);
        output["url"] = jira.site.link(&issue.key).into();
        output["text"] = fenced(&issue.in_words()).into();
        Ok(output)
    }

    pub(super) async fn comment_on_issue(
        &mut self,
        step: &Step,
        comment: &JiraComment,
        scope: &Scope<'_>,
    ) -> Executed {
        let (jira, Issue { key, .. }) = self.open_issue(&comment.issue, scope, "status").await?;
        let landing = if jira.site.edition == Edition::Cloud { Landing::Text } else { Landing::Wiki };
        let text = clip(comment.text.render(scope, landing)?.trim(), MAX_COMMENT_CHARS);
        if text.is_empty() {
            return Err("the comment is empty".to_owned().into());
        }
        self.describe(format!("Comment on {key}"));
        self.announce(step, scope, Acting::Once, None).await?;
        let id = jira.comment(&key, &text, &self.cause_marker()).await?;
        Ok(json!({ "key": key, "url": format!("{}?focusedCommentId={id}", jira.site.link(&key)), "id": id }))
    }

    /// It is repeatable, since another attempt finds the issue where the last one put it.
    pub(super) async fn move_issue(
        &mut self,
        step: &Step,
        wanted: &JiraTransition,
        scope: &Scope<'_>,
    ) -> Executed {
        let status = wanted.status.render(scope, Landing::Header)?;
        let status: Status = status.parse().map_err(|message| format!("the status {message}"))?;
        let (jira, Issue { key, status: from, .. }) = self.open_issue(&wanted.issue, scope, "status").await?;
        let (from, is_wanted) =
            (from.unwrap_or_default(), |name: &str| name.parse().is_ok_and(|own: Status| own == status));
        let output = |now: &str| json!({ "key": key, "from": from, "status": now, "moved": now != from });
        if is_wanted(&from) {
            self.describe(format!("{key} is already {from}"));
            return Ok(output(&from));
        }
        let offered = jira.transitions(&key).await?;
        let chosen =
            offered.iter().find(|own| is_wanted(&own.to)).or(offered.iter().find(|own| is_wanted(&own.name)));
        let obstacle = match chosen {
            Some(transition) => match self.take_transition(step, scope, &jira, &key, transition).await? {
                Ok(()) => return Ok(output(&transition.to)),
                Err(complaint) => format!("Jira refused to move {key} to {status}: {complaint}."),
            },
            None if offered.is_empty() => {
                format!(
                    "Jira offers no move for {key}. Check that the integration's account may transition issues."
                )
            }
            None => {
                let others = either(offered.iter().map(|own| &own.to));
                format!("{key} cannot move from {from} to {status}. Its workflow offers {others}.")
            }
        };
        if !wanted.optional {
            return Err(obstacle.into());
        }
        self.describe(clip(&obstacle, 300));
        Ok(output(&from))
    }

    async fn take_transition(
        &mut self,
        step: &Step,
        scope: &Scope<'_>,
        jira: &Jira<'_>,
        key: &IssueKey,
        transition: &Transition,
    ) -> Result<Result<(), String>, Halt> {
        self.describe(format!("Move {key} to {}", clip(&transition.to, 100)));
        self.announce(step, scope, Acting::Repeatable, None).await?;
        // Left before the move, so that whatever hears of it knows it for ours.
        let start = Start { run: self.run.id.clone(), at: self.app_state.clock.now() };
        let mark = |to: Status| (Key::produced_status(key, &to), Mark { start, number: 0, expires_at: None });
        let marks = BTreeMap::from_iter(transition.to.parse().ok().map(mark));
        self.begin(Acting::Repeatable, None, Usd::default(), marks).await?;
        Ok(jira.transition(key, transition).await?)
    }
}

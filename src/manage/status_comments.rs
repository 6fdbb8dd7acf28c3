//! What the page of a run or a decision shows of its status comment.

use super::prelude::*;
use crate::domain::sources::Channel;
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::status_comments::StatusComment;
use crate::store::models::Owner;

/// The comment that tells whoever asked how their request stands.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StatusCommentView {
    /// `None` until it has been posted.
    pub url: Option<String>,
    /// Why it could not be posted or brought up to date, if the last attempt failed.
    pub error: Option<String>,
    /// When that is tried again. After an error, `None` means that the server has given up.
    pub next_attempt_at: Option<Timestamp>,
}

impl StatusCommentView {
    /// `None` while there is neither a comment nor an error to show.
    pub(super) fn of(row: StatusComment) -> Option<Self> {
        let url = row.posted().map(|posted| posted.url.clone());
        let next_attempt_at = (row.error.is_some() && row.is_watched).then_some(row.due_at);
        (url.is_some() || row.error.is_some()).then_some(Self { url, error: row.error, next_attempt_at })
    }
}

/// Other teams can read a Jira issue's decision, and are not shown its comment, as they are not shown its run.
pub(super) fn of_decision(
    tx: &mut Transaction<'_>,
    decision: &Decision,
) -> Result<Option<StatusCommentView>> {
    let owner = decision.team_id.clone().map_or(Owner::Platform, Owner::Team);
    if decision.source.descriptor().channel == Channel::Tracker && tx.access(&owner) == Access::None {
        return Ok(None);
    }
    let row = match &decision.run_id {
        Some(run) => StatusComment::of_run(tx.conn, run)?,
        None => StatusComment::find(tx.conn, decision.first_id.as_ref().unwrap_or(&decision.id))?,
    };
    Ok(row.and_then(StatusCommentView::of))
}

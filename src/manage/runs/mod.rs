//! Reading runs and their logs.

mod again;
mod change;
mod hosts;
mod resume;
mod steer;
mod transcript;
mod view;

pub use self::again::{Repeat, repeat, run_again};
pub use self::change::{ChangeView, Patch, change, change_if_any, patch};
pub use self::hosts::{HostView, allow_host, hosts};
pub use self::resume::resume;
pub(super) use self::resume::{reopen, resume_obstacle};
pub use self::steer::{AnswerRequest, RunAnswer, answer, cancel};
pub use self::transcript::{TranscriptNews, TranscriptQuery, TurnView, transcript, transcript_news};
pub use self::view::{FailureView, OutlineStep, RunView, StepView};
use super::prelude::*;
use crate::store::ledger::batch_events::{self, BatchEvent};
use crate::store::ledger::logs::{self, LogChunk};
use crate::store::ledger::runs::{Run, RunFilter};

const MAX_PIECES: i64 = 500;

#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LogQuery {
    /// Reads only the log of the step at this position.
    pub position: Option<i32>,
    /// The number of the last piece already read.
    pub after: Option<i32>,
}

/// A page of a run's log.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct LogView {
    /// Oldest first.
    pub items: Vec<LogChunk>,
    /// What to give as `after` next; `None` once the run has ended and all is read.
    pub next: Option<i32>,
}

impl LogView {
    /// Whether the page is full, so that more may be stored already.
    pub fn is_full(&self) -> bool {
        self.items.len() as i64 == MAX_PIECES
    }
}

fn find(tx: &mut Transaction<'_>, id: &RunId) -> Result<Run> {
    let visibility = tx.actor.visibility(tx.catalog);
    let run = Run::find(tx.conn, id)?
        .filter(|run| visibility.covers(run.team_id.as_ref(), run.connection_id.as_ref()));
    run.ok_or_else(|| Problem::not_found("run"))
}

pub fn list(caller: &Caller, mut filter: RunFilter, window: PageOptions) -> TxFuture<'_, Page<RunView>> {
    caller.read(move |tx| {
        if let Some(typed) = filter.search.as_ref().map(|typed| typed.trim().to_lowercase()) {
            let named = tx.catalog.templates.values().filter(|row| row.name.to_lowercase().contains(&typed));
            filter.searched_templates = named.map(|template| template.id.clone()).collect();
        }
        let page = Run::list(tx.conn, &tx.actor.visibility(tx.catalog), &filter, &window)?;
        page.try_map(|run| view::listed_view(tx, run))
    })
}

pub fn get(caller: &Caller, id: RunId) -> TxFuture<'_, RunView> {
    caller.read(move |tx| {
        let run = find(tx, &id)?;
        view::detailed_view(tx, run)
    })
}

/// The events that the run reads as `batch`, oldest first. There are none if its event was not gathered.
pub fn batch(caller: &Caller, id: RunId) -> TxFuture<'_, Vec<BatchEvent>> {
    caller.read(move |tx| {
        let run = find(tx, &id)?;
        Ok(batch_events::list(tx.conn, &run.decision_id)?)
    })
}

pub fn log(caller: &Caller, id: RunId, query: LogQuery) -> TxFuture<'_, LogView> {
    caller.read(move |tx| {
        let (run, after) = (find(tx, &id)?, query.after.unwrap_or(0));
        let items = logs::read(tx.conn, &id, query.position, after, MAX_PIECES)?;
        let more = run.status.is_open() || items.len() as i64 == MAX_PIECES;
        Ok(LogView { next: more.then(|| items.last().map_or(after, |last| last.number)), items })
    })
}

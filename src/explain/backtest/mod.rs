//! The backtest as people read it: a sentence, the counts, the deliveries that differ, and what was estimated.

mod pull_requests;
mod words;

use std::collections::HashMap;

use serde::Deserialize;
use tokio::sync::Semaphore;

use self::pull_requests::LostPullRequests;
use self::words::Findings;
use super::prelude::*;
use crate::engine::backtest::{self, BacktestItem, OutcomeTotals};
use crate::manage::automations::{self, AutomationDraft};
use crate::store::Conn;
use crate::store::catalog::Catalog;

/// Each backtest holds a connection to the database while it reads, and the rest of the server needs those too.
static AT_ONCE: Semaphore = Semaphore::const_new(2);

#[derive(Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BacktestQuery {
    pub since: Option<Timestamp>,
}

/// What a draft would have done with the logged deliveries, beside what really happened.
#[derive(Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Backtest {
    /// "Would have started 12 runs instead of 31, about $48 less."
    pub summary: String,
    /// Whether every event of the period could be tried. If not, the summary says what is missing.
    pub complete: bool,
    pub deliveries: i64,
    /// Slots of the schedule that are not in the log, and were tried too.
    pub slots: i64,
    /// When the first delivery or slot was.
    pub since: Option<Timestamp>,
    /// Logged deliveries from before that, which were not tried.
    pub earlier_deliveries: i64,
    #[serde(flatten)]
    pub would: OutcomeTotals,
    pub actual: OutcomeTotals,
    pub differing: i64,
    /// Events for which it cannot tell. They count in `actual` only.
    pub unknown_events: i64,
    /// Real runs that Decide again, a replay or Run again started. They are in neither side's counts.
    pub started_by_hand: i64,
    /// Real runs whose deliveries were not there to be tried, counted up to 1000.
    pub untried_runs: i64,
    /// Starts that no real run stands for.
    pub estimated_runs: i64,
    /// The pull requests of real runs that would not have been opened, or for which that cannot be told.
    pub lost_pull_requests: LostPullRequests,
    /// Where it had to estimate or leave something out.
    pub notes: Vec<String>,
    pub items: Vec<BacktestItem>,
}

/// Without an id, `draft` is a whole new automation. A condition can probe bodies, so this is for managers.
pub async fn run(
    caller: &Caller,
    id: Option<AutomationId>,
    draft: AutomationDraft,
    BacktestQuery { since }: BacktestQuery,
) -> Result<Backtest> {
    let draft = automations::preview(caller, id, Some(draft)).await?;
    let turn = AT_ONCE.acquire().await;
    caller
        .read(move |tx| {
            let _turn = turn;
            automations::check_gate(tx, &draft)?;
            run_draft(tx.conn, tx.catalog, &draft, since, tx.now)
        })
        .await
}

/// Backtests automations as a plan would leave them, among the endpoints and templates of that plan.
pub async fn of_planned(
    caller: &Caller,
    mut planned: Catalog,
    ids: Vec<AutomationId>,
) -> Result<HashMap<AutomationId, Backtest>> {
    caller
        .read(move |tx| {
            tx.actor.require_admin()?;
            let mut backtests = HashMap::new();
            for id in ids {
                // The catalog holds what a draft is compared with.
                let Some(draft) = planned.automations.remove(&id) else { continue };
                planned
                    .automations
                    .extend(tx.catalog.automations.get(&id).map(|saved| (id.clone(), saved.clone())));
                backtests.insert(id.clone(), run_draft(tx.conn, &planned, &draft, None, tx.now)?);
                planned.automations.insert(id, draft);
            }
            Ok(backtests)
        })
        .await
}

fn run_draft(
    conn: &mut Conn,
    catalog: &Catalog,
    draft: &Automation,
    since: Option<Timestamp>,
    now: Timestamp,
) -> Result<Backtest> {
    let saved = catalog.automations.get(&draft.id);
    let mut report = backtest::run(conn, catalog, draft, since, now)?;
    let lost_pull_requests = LostPullRequests::of(catalog, &report.losses);
    let findings = Findings { report: &report, draft, saved, lost: &lost_pull_requests };
    let (summary, notes, complete) = (findings.summary(), findings.notes(), findings.is_complete());
    Ok(Backtest {
        summary,
        notes,
        complete,
        lost_pull_requests,
        slots: report.slots,
        unknown_events: report.unknown_events(),
        started_by_hand: report.started_by_hand,
        untried_runs: report.untried_runs.min(backtest::MAX_UNTRIED_RUNS),
        items: report.take_items(),
        deliveries: report.deliveries,
        since: report.since,
        earlier_deliveries: report.earlier,
        would: report.would,
        actual: report.was,
        differing: report.differing,
        estimated_runs: report.estimated,
    })
}

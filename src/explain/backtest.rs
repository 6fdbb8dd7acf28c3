//! The backtest as people read it: a sentence, the counts, the deliveries that differ, and what was estimated.

use std::collections::HashMap;

use serde::Deserialize;
use tokio::sync::Semaphore;

use super::prelude::*;
use crate::domain::money::Usd;
use crate::domain::sources::{Channel, When};
use crate::domain::text::counted;
use crate::domain::time::span_in_words;
use crate::engine::backtest::{self, BacktestItem, BacktestReport, MAX_DELIVERIES, OutcomeTotals};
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
    pub deliveries: i64,
    /// When the first of them arrived.
    pub since: Option<Timestamp>,
    /// Logged deliveries from before that, which were not tried.
    pub earlier_deliveries: i64,
    #[serde(flatten)]
    pub would: OutcomeTotals,
    pub actual: OutcomeTotals,
    pub differing: i64,
    /// Starts that no real run stands for.
    pub estimated_runs: i64,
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
    Ok(Backtest {
        summary: summary(&report, saved.is_some()),
        notes: notes(&report, draft, saved),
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

/// Whole dollars once cents would claim more than an estimate knows.
fn about(amount: Usd) -> String {
    if amount.dollars() < 10.0 {
        format!("about {amount}")
    } else {
        format!("about ${:.0}", amount.dollars())
    }
}

fn summary(report: &BacktestReport, is_saved: bool) -> String {
    let (would, was) = (&report.would, &report.was);
    let runs = if would.starts() == 0 { "no runs".to_owned() } else { counted(would.starts(), "run") };
    let (versus, more) = match (is_saved, report.differing) {
        _ if report.deliveries == 0 => return "Nothing has arrived to try it on.".to_owned(),
        _ if report.unreadable == report.deliveries => {
            return "It cannot be tried, because the bodies of the deliveries are not kept.".to_owned();
        }
        (false, _) => (String::new(), ""),
        (true, 0) => return format!("Would have started {runs}, just as it did."),
        (true, _) if would.starts() == was.starts() => (", as many as it did".to_owned(), " more"),
        (true, _) => (format!(" instead of {}", was.starts()), " more"),
    };
    let money = match would.cost_usd.cmp(&was.cost_usd) {
        std::cmp::Ordering::Less => format!(", {} less", about(was.cost_usd - would.cost_usd)),
        std::cmp::Ordering::Equal => String::new(),
        std::cmp::Ordering::Greater => format!(", {}{more}", about(would.cost_usd - was.cost_usd)),
    };
    format!("Would have started {runs}{versus}{money}.")
}

fn estimate(BacktestReport { estimated, usual, .. }: &BacktestReport) -> String {
    let runs = format!("Estimated: {} never happened", counted(*estimated, "run"));
    let seconds = usual.lasts.as_secs();
    let lasts = match seconds {
        0 => "under a second".to_owned(),
        1..120 => span_in_words(seconds),
        _ => span_in_words((seconds + 30) / 60 * 60),
    };
    match usual.sample {
        0 => format!(
            "{runs}, and this template has no finished run to go by. Each is taken to end at once, and its cost is \
             unknown and not counted."
        ),
        sample => format!(
            "{runs}. Each is taken to last {lasts} and cost {}, going by the template's last {}.",
            usual.cost,
            counted(sample as i64, "run")
        ),
    }
}

fn notes(report: &BacktestReport, draft: &Automation, saved: Option<&Automation>) -> Vec<String> {
    let polled = |automation: &Automation| {
        let whens =
            automation.whens().iter().filter(|when| when.source().descriptor().channel == Channel::Poll);
        whens.map(When::digest).collect::<Vec<_>>()
    };
    let (unreadable, carried) = (report.unreadable, report.carried_over);
    let notes = [
        (report.estimated > 0).then(|| estimate(report)),
        (polled(draft) != saved.map(polled).unwrap_or_default()).then(|| {
            "The log has only what the saved schedule or query brought in, so a new one is not tried.".to_owned()
        }),
        (unreadable > 0).then(|| format!("Left out, because their bodies are not kept: {unreadable} of the deliveries.")),
        (carried > 0).then(|| {
            format!(
                "Kept as they really went: {} stopped by something outside the form, such as a quota, the \
                 organization's budget or a run's own output.",
                counted(carried, "event")
            )
        }),
        (report.unasked > 0).then(|| {
            let events = counted(report.unasked, "event");
            format!("Estimated: the git host would have been asked about {events}, and is taken to have raised no objection.")
        }),
        report.is_cut.then(|| format!("Only the newest {MAX_DELIVERIES} deliveries are tried.")),
        report.has_forgotten.then(|| {
            "With so many events, a repeat that comes tens of thousands after its first is taken for a new one."
                .to_owned()
        }),
    ];
    notes.into_iter().flatten().collect()
}

//! What became of the pull requests that runs opened, as far as the caller may see those runs.

use std::collections::HashMap;

use super::prelude::*;
use crate::domain::git::HostKind;
use crate::domain::money::Usd;
use crate::domain::pull_requests::PullRequestStatus;
use crate::domain::pull_requests::receipt::RunCost;
use crate::domain::pull_requests::totals::{DAYS, PullRequestCounts, PullRequestTotals};
use crate::domain::time::DAY;
use crate::store::ledger::pull_requests::OpenedPullRequest;
use crate::store::ledger::pushes::{self, Push};
use crate::store::ledger::runs::RunStep;
use crate::store::ledger::{Visibility, pull_request_counts, spend};

const LATEST: i64 = 5;

/// A pull request that a run opened.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PullRequestView {
    /// `None` once the repository is removed.
    pub repository: Option<String>,
    pub number: i64,
    /// Its page on the host.
    pub url: Option<String>,
    pub status: PullRequestStatus,
    pub opened_at: Timestamp,
    /// When it was merged or closed.
    pub ended_at: Option<Timestamp>,
    /// Why its host could not be asked about it, the last time that was tried.
    pub error: Option<String>,
    /// The host's word for it.
    #[serde(skip)]
    pub noun: &'static str,
    /// Its number as the host writes it.
    #[serde(skip)]
    pub reference: String,
}

/// A pull request, with the runs that pushed to it and that the reader may see.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PullRequestWithRuns {
    #[serde(flatten)]
    pub pull_request: PullRequestView,
    /// The run that opened it.
    pub opened_by_run_id: Option<RunId>,
    /// Oldest first.
    pub run_ids: Vec<RunId>,
    /// What those runs cost. `None` if one of them ran a command that declares no cost.
    pub cost_usd: Option<Usd>,
    /// If this is set, `cost_usd` is the most that it can have been.
    pub cost_unknown: bool,
}

pub fn view(catalog: &Catalog, pull: OpenedPullRequest) -> PullRequestView {
    let repository = catalog.connections.get(&pull.repository_id);
    let words =
        repository.and_then(|repository| catalog.host_kind(repository)).unwrap_or(HostKind::GitHub).words();
    PullRequestView {
        repository: repository.map(|repository| repository.full_name.clone()),
        number: pull.number,
        url: Some(pull.url).filter(|url| url.starts_with("https://") || url.starts_with("http://")),
        status: pull.status,
        opened_at: pull.opened_at,
        ended_at: pull.ended_at,
        error: pull.error,
        noun: words.pull_request,
        reference: format!("{}{}", words.sign, pull.number),
    }
}

fn with_runs(tx: &mut Transaction<'_>, pull: OpenedPullRequest) -> Result<PullRequestWithRuns> {
    let visibility = tx.actor.visibility(tx.catalog);
    let mut pushed = Push::to(tx.conn, &pull)?;
    pushed.retain(|push| visibility.covers(push.team_id.as_ref(), push.connection_id.as_ref()));
    let run_ids = Vec::from_iter(pushed.into_iter().map(|push| push.run_id));
    let cost = pushes::cost_of(&RunStep::of_runs(tx.conn, &Vec::from_iter(&run_ids))?);
    Ok(PullRequestWithRuns {
        opened_by_run_id: Some(pull.run_id.clone()).filter(|run| run_ids.contains(run)),
        pull_request: view(tx.catalog, pull),
        run_ids,
        cost_usd: cost.amount(),
        cost_unknown: !matches!(cost, RunCost::Known(_)),
    })
}

/// Those that the run opened or pushed to. The caller may see the run.
pub(super) fn of_run(tx: &mut Transaction<'_>, run: &RunId) -> Result<Vec<PullRequestWithRuns>> {
    Push::by(tx.conn, &[run])?.into_iter().map(|(_, pull)| with_runs(tx, pull)).collect()
}

/// The last few that an automation opened.
pub fn latest(caller: &Caller, automation: AutomationId) -> TxFuture<'_, Vec<PullRequestWithRuns>> {
    caller.read(move |tx| {
        let found =
            OpenedPullRequest::latest(tx.conn, &tx.actor.visibility(tx.catalog), &automation, LATEST)?;
        found.into_iter().map(|pull| with_runs(tx, pull)).collect()
    })
}

/// An automation that has published before has totals also for a period in which it only spent.
pub(super) fn totals(
    tx: &mut Transaction<'_>,
    visibility: &Visibility,
    automation: &AutomationId,
    counts: Option<PullRequestCounts>,
    (spent, unsettled): (Usd, Usd),
) -> Result<Option<PullRequestTotals>> {
    let is_counted = counts.is_some()
        || (spent > Usd::default() && pull_request_counts::has_ever_pushed(tx.conn, visibility, automation)?);
    Ok(is_counted
        .then(|| PullRequestTotals::of(counts.unwrap_or_default(), spent, unsettled > Usd::default())))
}

/// The totals of the last `DAYS` days, for those of these automations that have any.
pub(super) fn of_automations(
    tx: &mut Transaction<'_>,
    ids: &[&AutomationId],
) -> Result<HashMap<AutomationId, PullRequestTotals>> {
    let (visibility, since) = (tx.actor.visibility(tx.catalog), tx.now.start_of_day() - DAY * (DAYS - 1));
    let mut all = HashMap::new();
    for ids in ids.chunks(1000) {
        let counted =
            pull_request_counts::by_automation(tx.conn, &visibility, Some(ids), since..Timestamp::NEVER)?;
        let charged = spend::of_days(tx.conn, ids, since, DAYS)?;
        for id in ids {
            let (counts, charged) = (counted.get(*id).map(|found| found.counts), charged.get(*id).copied());
            let found = totals(tx, &visibility, id, counts, charged.unwrap_or_default())?;
            all.extend(found.map(|found| ((*id).clone(), found)));
        }
    }
    Ok(all)
}

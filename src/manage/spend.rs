//! A month's spend, by day and by automation.

use std::collections::BTreeMap;

use super::organizations::{self, OrganizationView};
use super::prelude::*;
use super::pull_requests;
use crate::domain::agents::trial;
use crate::domain::money::{Payer, Usd};
use crate::domain::pull_requests::totals::PullRequestTotals;
use crate::domain::time::DAY;
use crate::store::ledger::runs::Run;
use crate::store::ledger::{Visibility, budgets, pull_request_counts, spend};

#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct SpendQuery {
    /// A UTC month such as `2026-03`, by default this one.
    pub month: Option<String>,
    pub automation_id: Option<AutomationId>,
}

/// An amount of spend, with the part that is not yet settled.
#[derive(Debug, Clone, Copy, Default, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SpendTotal {
    /// What budgets were charged.
    pub spent_usd: Usd,
    /// The part of that which is reserved by running steps, or whose real cost is unknown.
    pub unsettled_usd: Usd,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct DaySpend {
    pub day: String,
    #[serde(flatten)]
    pub sum: SpendTotal,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AutomationSpend {
    /// `None` once the automation is deleted.
    pub automation_id: Option<AutomationId>,
    pub automation_name: String,
    #[serde(skip)]
    pub is_agent_trial: bool,
    pub team_name: Option<String>,
    /// The budget that it had at the end of that month.
    pub monthly_budget_usd: Option<Usd>,
    #[serde(flatten)]
    pub sum: SpendTotal,
    /// `None` unless its runs open pull requests or push to those that runs opened.
    pub pull_requests: Option<PullRequestTotals>,
}

impl AutomationSpend {
    /// With nothing spent yet. `name` is the one that it had, in case it is deleted.
    fn of(tx: &Transaction<'_>, id: &AutomationId, name: &str, team: Option<&TeamId>) -> Self {
        let current = tx.catalog.automations.get(id);
        Self {
            automation_id: current.map(|current| current.id.clone()),
            automation_name: current.map_or(name, |current| current.name.as_str()).to_owned(),
            is_agent_trial: trial::is_trial(id),
            team_name: tx.team_name(team),
            monthly_budget_usd: current.and_then(|current| current.limits.monthly_budget_usd),
            sum: SpendTotal::default(),
            pull_requests: None,
        }
    }
}

/// One month's spend.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SpendView {
    pub month: String,
    #[serde(skip)]
    pub first_day: Timestamp,
    #[serde(flatten)]
    pub sum: SpendTotal,
    /// The days that have a charge, in order.
    pub days: Vec<DaySpend>,
    /// The automations that have a charge or a pull request, most expensive first.
    pub automations: Vec<AutomationSpend>,
    /// The sum over those of them that have `pull_requests`.
    pub pull_requests: Option<PullRequestTotals>,
    /// The totals of the reader's organizations, whichever automation was asked about.
    #[serde(skip)]
    pub organizations: Vec<OrganizationView>,
}

pub fn of_month(caller: &Caller, query: SpendQuery) -> TxFuture<'_, SpendView> {
    caller.read(move |tx| {
        let asked = query.month.unwrap_or_else(|| tx.now.month());
        let first_day: Timestamp = format!("{}-01", asked.trim())
            .parse()
            .map_err(|_| Code::InvalidRequest.at("month", "must be a month such as 2026-03"))?;
        let month = first_day.month();
        let (catalog, mut total) = (tx.catalog, SpendTotal::default());
        let (mut days, mut automations) = (BTreeMap::new(), BTreeMap::new());
        let charges = spend::charges_of(tx.conn, &tx.actor.visibility(catalog), &month)?;
        for charge in charges
            .iter()
            .filter(|charge| query.automation_id.as_ref().is_none_or(|id| *id == charge.automation_id))
        {
            let automation = automations.entry(charge.automation_id.clone()).or_insert_with(|| {
                AutomationSpend::of(
                    tx,
                    &charge.automation_id,
                    &charge.automation_name,
                    charge.team_id.as_ref(),
                )
            });
            for sum in [&mut total, days.entry(charge.day.clone()).or_default(), &mut automation.sum] {
                (sum.spent_usd, sum.unsettled_usd) =
                    (sum.spent_usd + charge.amount, sum.unsettled_usd + charge.unsettled);
            }
        }
        add_pull_requests(tx, &mut automations, query.automation_id.as_ref(), first_day)?;
        let pull_requests =
            automations.values().filter_map(|row| row.pull_requests).reduce(PullRequestTotals::plus);
        for (id, row) in &mut automations {
            let payer = Payer::Automation(id.clone());
            row.monthly_budget_usd = budgets::at_end_of(tx.conn, &payer, first_day, row.monthly_budget_usd)?;
        }
        let mut automations: Vec<_> = automations.into_values().collect();
        automations.sort_by_key(|automation| std::cmp::Reverse(automation.sum.spent_usd));
        let days = days.into_iter().map(|(day, sum)| DaySpend { day, sum }).collect();
        let organizations = organizations::in_month(tx, first_day)?;
        Ok(SpendView { month, first_day, sum: total, days, automations, pull_requests, organizations })
    })
}

/// Adds a row for an automation that had a pull request in the month and no charge.
fn add_pull_requests(
    tx: &mut Transaction<'_>,
    automations: &mut BTreeMap<AutomationId, AutomationSpend>,
    only: Option<&AutomationId>,
    first_day: Timestamp,
) -> Result<()> {
    let mut visibility = tx.actor.visibility(tx.catalog);
    // Charges are shown to the paying team alone, so another team's pull requests on a shared repository are left out.
    if let Visibility::Only { connections, .. } = &mut visibility {
        connections.clear();
    }
    let mut later_days = (28..=31_u32).map(|days| first_day + DAY * days);
    let end = later_days.find(|day| day.month() != first_day.month()).unwrap_or(first_day);
    let only = only.as_ref().map(std::slice::from_ref);
    let counted = pull_request_counts::by_automation(tx.conn, &visibility, only, first_day..end)?;
    for (id, found) in &counted {
        if !automations.contains_key(id)
            && let Some(run) = Run::find(tx.conn, &found.run_id)?
        {
            automations
                .insert(id.clone(), AutomationSpend::of(tx, id, &run.automation_name, run.team_id.as_ref()));
        }
    }
    for (id, row) in automations {
        let (counts, charged) =
            (counted.get(id).map(|found| found.counts), (row.sum.spent_usd, row.sum.unsettled_usd));
        row.pull_requests = pull_requests::totals(tx, &visibility, id, counts, charged)?;
    }
    Ok(())
}

//! A month's spend, by day and by automation.

use std::collections::BTreeMap;

use super::organizations::{self, OrganizationView};
use super::prelude::*;
use crate::domain::agents::trial;
use crate::domain::money::{Payer, Usd};
use crate::store::ledger::{budgets, spend};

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
}

/// One month's spend.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct SpendView {
    pub month: String,
    #[serde(skip)]
    pub first_day: Timestamp,
    #[serde(flatten)]
    pub sum: SpendTotal,
    /// The days that have a charge, in order.
    pub days: Vec<DaySpend>,
    /// The automations that have a charge, most expensive first.
    pub automations: Vec<AutomationSpend>,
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
            let current = catalog.automations.get(&charge.automation_id);
            let automation = automations.entry(&charge.automation_id).or_insert_with(|| AutomationSpend {
                automation_id: current.map(|current| current.id.clone()),
                automation_name: current.map_or(&charge.automation_name, |current| &current.name).clone(),
                is_agent_trial: trial::is_trial(&charge.automation_id),
                team_name: tx.team_name(charge.team_id.as_ref()),
                monthly_budget_usd: current.and_then(|current| current.limits.monthly_budget_usd),
                sum: SpendTotal::default(),
            });
            for sum in [&mut total, days.entry(charge.day.clone()).or_default(), &mut automation.sum] {
                (sum.spent_usd, sum.unsettled_usd) =
                    (sum.spent_usd + charge.amount, sum.unsettled_usd + charge.unsettled);
            }
        }
        for (id, row) in &mut automations {
            let payer = Payer::Automation((*id).clone());
            row.monthly_budget_usd = budgets::at_end_of(tx.conn, &payer, first_day, row.monthly_budget_usd)?;
        }
        let mut automations: Vec<_> = automations.into_values().collect();
        automations.sort_by_key(|automation| std::cmp::Reverse(automation.sum.spent_usd));
        let days = days.into_iter().map(|(day, sum)| DaySpend { day, sum }).collect();
        let organizations = organizations::in_month(tx, first_day)?;
        Ok(SpendView { month, first_day, sum: total, days, automations, organizations })
    })
}

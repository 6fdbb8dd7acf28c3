//! Whether a step may reserve its money now, must wait for other steps to settle theirs, or can never have it.
//!
//! A step that waits holds no reservation, and the first in line lacks room only while a working step holds one. So no
//! two runs can wait for each other.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::Budget;
use crate::domain::money::{Payer, Usd};

/// What a payer has been charged in one month.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Balance {
    /// What will never come back, which includes costs that were settled as unknown.
    pub settled: Usd,
    /// What working steps have reserved.
    pub open: Usd,
}

/// The money that one step asks for.
#[derive(Debug, Clone)]
pub struct Claim {
    pub amount: Usd,
    /// The budgets that must have room for it.
    pub budgets: Vec<Budget>,
    /// Who is charged. Another organization's budget can bind a run without paying for it.
    pub payers: [Payer; 2],
}

/// The answer to a claim.
#[derive(Debug, Clone, Copy)]
pub enum Funding<'a> {
    Granted,
    /// This budget would have room if the open reservations and the earlier claims came to nothing.
    Wait(&'a Budget),
    /// Settled money alone leaves no room in this budget.
    Refused(&'a Budget),
}

/// What a step waits for while other steps' reservations fill a budget.
#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BudgetWait {
    /// What the step has to reserve.
    pub amount_usd: Usd,
    /// The name of the automation or the organization whose budget had no room when the wait began.
    pub payer: String,
}

/// Answers claims in their order of arrival.
#[derive(Debug, Default)]
pub struct BudgetLine {
    balances: HashMap<Payer, Balance>,
    /// The budgets that an earlier claim waits for. A later and smaller one must not take what comes free there.
    awaited: HashSet<Payer>,
}

impl BudgetLine {
    pub fn new(balances: HashMap<Payer, Balance>) -> Self {
        Self { balances, awaited: HashSet::new() }
    }

    /// A claim holds up later ones only under the budgets that it waits for, so one automation's full budget delays no other.
    pub fn answer<'a>(&mut self, claim: &'a Claim) -> Funding<'a> {
        let balance = |budget: &Budget| self.balances.get(&budget.payer).copied().unwrap_or_default();
        let is_passed = |budget: &&Budget| balance(budget).settled + claim.amount > budget.monthly;
        if let Some(passed) = claim.budgets.iter().find(is_passed) {
            return Funding::Refused(passed);
        }
        let is_full = |budget: &&Budget| {
            let Balance { settled, open } = balance(budget);
            self.awaited.contains(&budget.payer) || settled + open + claim.amount > budget.monthly
        };
        let full = Vec::from_iter(claim.budgets.iter().filter(is_full));
        if let Some(&first) = full.first().filter(|_| claim.amount > Usd::default()) {
            self.awaited.extend(full.iter().map(|budget| budget.payer.clone()));
            return Funding::Wait(first);
        }
        for payer in &claim.payers {
            let balance = self.balances.entry(payer.clone()).or_default();
            balance.open = balance.open + claim.amount;
        }
        Funding::Granted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn organization() -> Payer {
        Payer::Organization("org".parse().unwrap())
    }

    fn automation(name: &str) -> Payer {
        Payer::Automation(name.parse().unwrap())
    }

    /// The organization's budget is 100, and each automation's is 50.
    fn answers(balances: &[(Payer, i64, i64)], claims: &[(&str, i64)]) -> Vec<String> {
        let usd = Usd::from_micros;
        let balance = |(payer, settled, open): &(Payer, i64, i64)| {
            (payer.clone(), Balance { settled: usd(*settled), open: usd(*open) })
        };
        let mut line = BudgetLine::new(balances.iter().map(balance).collect());
        let budget =
            |payer: Payer, most| Budget { name: payer.as_str().to_owned(), payer, monthly: usd(most) };
        let answer = |&(name, amount): &(&str, i64)| {
            let budgets = vec![budget(automation(name), 50), budget(organization(), 100)];
            let claim = Claim { amount: usd(amount), budgets, payers: [automation(name), organization()] };
            match line.answer(&claim) {
                Funding::Granted => "granted".to_owned(),
                Funding::Wait(budget) => format!("waits for {}", budget.name),
                Funding::Refused(budget) => format!("refused by {}", budget.name),
            }
        };
        claims.iter().map(answer).collect()
    }

    #[test]
    fn a_small_claim_does_not_pass_a_large_one_that_waits_for_the_same_budget() {
        assert_eq!(
            answers(&[(organization(), 10, 60)], &[("a", 20), ("b", 40), ("c", 5), ("c", 0)]),
            ["granted", "waits for org", "waits for org", "granted"]
        );
    }

    #[test]
    fn a_claim_that_waits_for_its_own_budget_or_is_refused_holds_up_no_other_automation() {
        assert_eq!(
            answers(
                &[(automation("a"), 10, 30), (organization(), 10, 30)],
                &[("a", 41), ("a", 40), ("b", 50), ("a", 1)]
            ),
            ["refused by a", "waits for a", "granted", "waits for a"]
        );
    }
}

//! What follows from changing a monthly budget.

use super::prelude::*;
use crate::domain::money::{Payer, Usd};
use crate::outbox::alerts::AlertSubject;
use crate::policy::{bodies, launch};
use crate::store::ledger::alerts::{Alert, AlertKind};
use crate::store::ledger::{budgets, spend};

/// Keeps the old budget for past months, and clears the `BUDGET` alerts that the new one answers.
pub(super) fn changed(
    tx: &mut Transaction<'_>,
    payer: &Payer,
    before: Option<Usd>,
    after: Option<Usd>,
) -> Result<()> {
    if before == after {
        return Ok(());
    }
    budgets::replaced(tx.conn, payer, before, tx.now)?;
    if before.is_none_or(|before| after.is_some_and(|after| after < before)) {
        return Ok(());
    }
    let catalog = tx.catalog;
    for alert in Alert::open_of(tx.conn, AlertKind::Budget)? {
        let id = alert.subject().parse::<AutomationId>().ok();
        let Some(automation) = id.and_then(|id| catalog.automations.get(&id)) else { continue };
        let repository = automation.connection_id.as_ref().or(automation.target_connection_id.as_ref());
        let repository = repository.and_then(|id| catalog.connections.get(id));
        let organizations = launch::organizations(catalog, catalog.team_of(&automation.owner()), repository);
        let binding = launch::budgets(Some(automation), &organizations);
        let mut is_answered = binding.iter().any(|budget| budget.payer == *payer);
        for budget in binding {
            let monthly = if budget.payer == *payer { after } else { Some(budget.monthly) };
            let spent = spend::balance(tx.conn, &budget.payer, tx.now)?.settled;
            is_answered &= monthly.is_none_or(|monthly| spent < monthly);
        }
        if is_answered {
            let can_replay = !bodies::keeps_no_bodies(catalog, automation);
            AlertSubject::of(catalog, automation).clear_budget_alert(tx.conn, alert, can_replay, tx.now)?;
        }
    }
    Ok(())
}

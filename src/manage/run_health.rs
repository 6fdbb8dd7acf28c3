//! How the runs that the caller may see have ended lately.

use super::prelude::*;
use crate::domain::run_health::{RunGroups, RunHealth, first_day};
use crate::store::ledger::run_tallies;

/// One for each automation, in the order given. The number of queries does not depend on how many there are.
pub(super) fn of_automations(tx: &mut Transaction<'_>, ids: &[&AutomationId]) -> Result<Vec<RunHealth>> {
    let (visibility, since, none) = (tx.actor.visibility(tx.catalog), first_day(tx.now), RunGroups::new());
    let groups = run_tallies::of_automations(tx.conn, &visibility, ids, since)?;
    let retrying = run_tallies::retrying(tx.conn, &visibility)?;
    let health = |id: &&AutomationId| {
        let retrying = retrying.get(*id).copied().unwrap_or(0);
        RunHealth::of(since, groups.get(id.as_str()).unwrap_or(&none), retrying)
    };
    Ok(ids.iter().map(health).collect())
}

pub(crate) fn of_all(tx: &mut Transaction<'_>) -> Result<RunHealth> {
    let (visibility, since) = (tx.actor.visibility(tx.catalog), first_day(tx.now));
    let retrying = run_tallies::retrying(tx.conn, &visibility)?.values().sum();
    Ok(RunHealth::of(since, &run_tallies::of_all(tx.conn, &visibility, since)?, retrying))
}

//! Warnings about an automation: likely faults that saving cannot refuse.

use super::faults::{Faults, faults};
use crate::domain::commands::AGENT;
use crate::domain::steps::Steps;
use crate::manage::prelude::*;
use crate::policy::grants::Grants;
use crate::store::models::Automation;

pub(super) fn of(tx: &mut Transaction<'_>, automation: &Automation) -> Result<Vec<String>> {
    let catalog = tx.catalog;
    let Faults { obstacle, risks } = faults(tx, automation);
    let mut warnings = Vec::from_iter(obstacle.into_iter().chain(risks));
    warnings.extend(super::defaults::spending_warning(catalog, automation));
    warnings.extend(super::tracker::warnings(catalog, automation));
    warnings.extend(super::shadow_warning(tx, catalog, automation)?);
    // This reveals what bodies hold, which only those who manage the owner may see.
    if tx.access(&automation.owner()) == Access::Manage {
        let mismatch = super::changes::column_mismatch(tx, automation)?;
        warnings.extend(mismatch.map(|mismatch| format!("In the latest rows, {mismatch}.")));
    }
    warnings.extend(super::doubts::of(tx, automation)?);
    Ok(warnings)
}

pub(super) fn agent_warning(grants: Grants<'_>, steps: &Steps) -> Option<String> {
    let why = grants.command(AGENT).err().filter(|_| steps.runs_the_agent())?;
    Some(format!("Its runs cannot start yet: {why}."))
}

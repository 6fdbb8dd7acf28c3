//! Warnings about an automation: likely faults that saving cannot refuse.

use std::collections::BTreeSet;

use super::faults::{Faults, faults};
use crate::domain::commands::AGENT;
use crate::domain::grants::Grant;
use crate::domain::placeholder::{Escaping, Scope};
use crate::domain::steps::Steps;
use crate::manage::prelude::*;
use crate::policy::agent_trust;
use crate::policy::grants::Grants;
use crate::store::models::Automation;

pub(super) fn of(tx: &mut Transaction<'_>, automation: &Automation) -> Result<Vec<String>> {
    let catalog = tx.catalog;
    let Faults { obstacle, risks } = faults(tx, automation);
    let mut warnings = Vec::from_iter(obstacle.into_iter().chain(risks));
    warnings.extend(super::defaults::spending_warning(catalog, automation));
    if let Ok(version) = catalog.active_version(&automation.template_id) {
        let grants = Grants { catalog, team: catalog.team_of(&automation.owner()) };
        let declared = version.input_schema.iter().flat_map(|schema| schema.declared());
        let defaults = declared.filter_map(|input| Some((input.key, input.default?)));
        let inputs = Value::Object(defaults.chain(automation.inputs.0.clone()).collect());
        warnings.extend(exposures(grants, &version.steps, &inputs));
    }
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

/// What the agents that these steps run expose. A step may name one as `$agent`, by its name, or through an input.
fn exposures(grants: Grants<'_>, steps: &Steps, inputs: &Value) -> Vec<String> {
    let scope = Scope { inputs, ..Scope::of_occurrence(&Value::Null, &Value::Null, Timestamp::NEVER) };
    let named = steps.with_tools().into_iter().flat_map(|(_, step)| step.named_grants());
    let warnings = named.filter(|(grant, _)| *grant == Grant::Command).filter_map(|(_, name)| {
        let command = grants.command(&name.render(&scope, Escaping::Text).ok()?).ok()?;
        agent_trust::warning(grants.catalog, command)
    });
    Vec::from_iter(BTreeSet::from_iter(warnings))
}

/// Why the steps cannot run the coding agent, or else what it exposes.
pub(super) fn agent_warning(grants: Grants<'_>, steps: &Steps) -> Option<String> {
    match grants.command(AGENT).err().filter(|_| steps.runs_the_agent()) {
        Some(why) => Some(format!("Its runs cannot start yet: {why}.")),
        None => exposures(grants, steps, &Value::Null).pop(),
    }
}

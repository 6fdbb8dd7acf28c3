//! Warnings about an automation: likely faults that saving cannot refuse.

use std::collections::BTreeSet;

use crate::domain::commands::AGENT;
use crate::domain::placeholder::Scope;
use crate::domain::steps::{Step, Steps};
use crate::manage::prelude::*;
use crate::policy::grants::Grants;
use crate::policy::launch;
use crate::store::models::{Automation, unconnected};

pub(super) fn of(tx: &mut Transaction<'_>, automation: &Automation) -> Result<Vec<String>> {
    let catalog = tx.catalog;
    let refusal = super::checks::check(tx, automation).err();
    let mut warnings = Vec::from_iter(refusal.map(|problem| format!("It cannot start a run: {problem}")));
    warnings.extend(missing_setup(tx, automation));
    warnings.extend(super::defaults::spending_warning(catalog, automation));
    warnings.extend(super::tracker::warnings(catalog, automation));
    // The remaining warnings reveal what bodies hold, which only those who manage the owner may see.
    if tx.access(&automation.owner()) != Access::Manage {
        warnings.extend(super::doubts::of_filters(catalog, automation));
        return Ok(warnings);
    }
    let mismatch = super::changes::column_mismatch(tx, automation)?;
    warnings.extend(mismatch.map(|mismatch| format!("In the latest rows, {mismatch}.")));
    warnings.extend(super::doubts::of(tx, automation)?);
    Ok(warnings)
}

/// Lists what the steps need and an admin has yet to set up. A step whose condition does not hold needs nothing.
pub(crate) fn missing_setup(tx: &Transaction<'_>, automation: &Automation) -> BTreeSet<String> {
    let (catalog, team) = (tx.catalog, tx.catalog.team_of(&automation.owner()));
    let Ok(version) = launch::template(catalog, team, &automation.template_id) else {
        return BTreeSet::new();
    };
    let inputs = json!(automation.inputs);
    let scope = Scope { inputs: &inputs, ..Scope::of_occurrence(&Value::Null, &Value::Null, tx.now) };
    let missing = |(_, step): (_, &Step)| {
        let may_run = step.condition.as_ref().is_none_or(|test| test.evaluate(&scope).holds);
        let needed = step.integration(catalog.usual_provider()).filter(|_| may_run);
        needed.filter(|kind| !catalog.integrations.contains_key(kind)).map(unconnected)
    };
    let agent = agent_warning(Grants { catalog, team }, &version.steps);
    let acted_on =
        super::checks::repositories(catalog, automation).filter(|_| version.steps.needs_repository());
    let hosts = acted_on.filter_map(|repository| catalog.host_called(&repository.host).err());
    version.steps.with_tools().into_iter().filter_map(missing).chain(agent).chain(hosts).collect()
}

pub(super) fn agent_warning(grants: Grants<'_>, steps: &Steps) -> Option<String> {
    let why = grants.command(AGENT).err().filter(|_| steps.runs_the_agent())?;
    Some(format!("Its runs will fail: {why}."))
}

//! Warnings about an automation: likely faults that saving cannot refuse.

use std::collections::BTreeSet;

use super::faults::{Faults, faults};
use crate::domain::commands::AGENT;
use crate::domain::grants::Grant;
use crate::domain::money::Usd;
use crate::domain::placeholder::{Escaping, Scope};
use crate::domain::sources::SourceKind;
use crate::domain::steps::command::CommandStep;
use crate::domain::steps::{Action, Steps};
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
        warnings.extend(spent_in_one_round(grants, &version.steps, &inputs));
        warnings.extend(responds_to_nobody(automation, &version.steps));
    }
    warnings.extend(super::batches::warning(catalog, automation));
    warnings.extend(super::credentials::warning(catalog, automation));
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

/// Names a command that a repeat could run again, but whose first round is charged all that its rounds may cost.
fn spent_in_one_round(grants: Grants<'_>, steps: &Steps, inputs: &Value) -> Option<String> {
    let scope = Scope { inputs, ..Scope::of_occurrence(&Value::Null, &Value::Null, Timestamp::NEVER) };
    let named = |step: &CommandStep| grants.command(&step.command.render(&scope, Escaping::Text).ok()?).ok();
    let placed = steps.placed();
    placed.iter().find_map(|one| {
        let (Action::Command(step), Some(repeat)) = (&one.step.action, one.repeat()) else { return None };
        let Action::Repeat(rounds) = &placed[repeat.index].step.action else { return None };
        // A repeat that waits for a check has one round while no command is chosen for that.
        let lacks_check = placed.iter().filter(|other| other.is_in(repeat.index)).any(
            |other| matches!(&other.step.action, Action::Command(check) if check.verifies && named(check).is_none()),
        );
        let is_single = rounds.first_round(0, &scope).is_ok_and(|first| first.rounds_left == 0);
        let command = named(step).filter(|_| !lacks_check && !is_single)?;
        let most = command.registration.max_cost_usd.filter(|most| *most > Usd::default())?;
        (command.registration.model_provider.is_none() && command.registration.cost_pointer.is_none()).then(|| {
            format!(
                "The command {} gets no second round, so it cannot repair a change. It does not say what it \
                 cost, so its first round is charged all of its maxCostUsd of {most}. An admin can give it a \
                 modelProvider or a costPointer.",
                command.name
            )
        })
    })
}

/// A held call is answered at once. A Slack command's reply does not depend on that.
fn responds_to_nobody(automation: &Automation, steps: &Steps) -> Option<String> {
    let holds_every_call = automation.limits.debounce_seconds > 0 || automation.limits.batch_seconds > 0;
    let is_from_slack = automation.whens().iter().any(|when| when.source() == SourceKind::SlackTrigger);
    let responds = steps.placed().iter().any(|one| matches!(one.step.action, Action::Respond(_)));
    (responds && holds_every_call && !is_from_slack).then(|| {
        "No caller waits for its respond step, because a debounce or a batch holds every call. Set both to 0."
            .to_owned()
    })
}

/// Why the steps cannot run the coding agent, or else what it exposes.
pub(super) fn agent_warning(grants: Grants<'_>, steps: &Steps) -> Option<String> {
    match grants.command(AGENT).err().filter(|_| steps.runs_the_agent()) {
        Some(why) => Some(format!("Its runs cannot start yet: {why}.")),
        None => exposures(grants, steps, &Value::Null).pop(),
    }
}

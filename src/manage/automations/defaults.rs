//! An automation's default limits, given what its template can cost in its team.

use crate::domain::inputs::Inputs;
use crate::domain::limits::Limits;
use crate::domain::sources::{SourceKind, When, defaults};
use crate::domain::steps::spending::{PaidCommands, PaidStep, is_priced};
use crate::manage::prelude::*;
use crate::policy::grants::Grants;
use crate::store::models::Automation;

pub(super) fn paid_commands(grants: Grants<'_>) -> PaidCommands {
    let priced = grants.catalog.commands.values().filter(|command| {
        let registered = &command.registration.0;
        grants.may_run(command) && is_priced(registered.max_cost_usd, registered.cost_pointer.is_some())
    });
    PaidCommands {
        agent: grants.agent().filter(|name| grants.command(name).is_ok()).map(|name| name.to_lowercase()),
        priced: priced.map(|command| command.name.to_lowercase()).collect(),
    }
}

fn sources(automation: &Automation) -> Vec<SourceKind> {
    automation.whens().iter().map(When::source).collect()
}

/// The step that makes the automation's defaults strict, if its sources have strict ones.
fn paid_step(catalog: &Catalog, automation: &Automation) -> Option<PaidStep> {
    let version = catalog.active_version(&automation.template_id).ok();
    let version = version.filter(|_| defaults::follow_cost(&sources(automation)))?;
    let declared = version.input_schema.iter().flat_map(|schema| schema.declared());
    let mut inputs: Inputs = declared.filter_map(|input| Some((input.key, input.default?))).collect();
    inputs.extend(automation.inputs.0.clone());
    for mapped in automation.whens().iter().flat_map(When::mapped_inputs) {
        inputs.shift_remove(&mapped);
    }
    let grants = Grants { catalog, team: catalog.team_of(&automation.owner()) };
    version.steps.paid_step(inputs, &paid_commands(grants))
}

/// The limits that the automation would get if it were made now, before the team's ceiling is applied.
pub(in crate::manage) fn default_limits(catalog: &Catalog, automation: &Automation) -> Limits {
    defaults::limits(&sources(automation), paid_step(catalog, automation).is_some())
}

/// Warns of a template that can spend money under limits that are meant for one that cannot. Any stricter limit, or a
/// monthly budget, shows that someone has thought about the cost.
pub(super) fn spending_warning(catalog: &Catalog, automation: &Automation) -> Option<String> {
    let step = paid_step(catalog, automation)?;
    let ceiling = Settings::of(catalog, catalog.team_of(&automation.owner())).number(Setting::MaxRunsPerDay);
    let (limits, usual) =
        (automation.limits.under(ceiling), default_limits(catalog, automation).under(ceiling));
    let cap = |limits: Limits| limits.max_runs_per_day.unwrap_or(u32::MAX);
    let is_generous = limits.cooldown_minutes == 0
        && !limits.one_at_a_time
        && limits.monthly_budget_usd.is_none()
        && cap(limits) >= cap(Limits::OPEN.under(ceiling))
        && cap(limits) > cap(usual);
    is_generous.then(|| {
        format!(
            "Its template can spend money, because {step}, but its limits suit one that cannot. Lower its daily \
             cap or give it a monthly budget. A new automation with this template would start {}.",
            usual.describe()
        )
    })
}

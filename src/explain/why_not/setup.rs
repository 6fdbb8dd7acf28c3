//! What stands in the way of any event, because of how things are set up now.

use super::{Check, CheckCause, page};
use crate::domain::money::Payer;
use crate::domain::sources::{Channel, SourceKind, When};
use crate::domain::text::counted;
use crate::domain::trace::TraceResult;
use crate::engine::DeliveryTarget;
use crate::explain::prelude::*;
use crate::manage::automations;
use crate::outbox::alerts::AlertSubject;
use crate::policy::settings::Settings;
use crate::policy::{bodies, launch, pauses};
use crate::store::catalog::Catalog;
use crate::store::ledger::alerts::Alert;
use crate::store::ledger::{holds, polls, spend};
use crate::store::models::{Connection, EndpointKind};

pub(super) fn checks(tx: &mut Transaction<'_>, automation: &Automation) -> Result<Vec<Check>> {
    let catalog = tx.catalog;
    let mut checks = vec![
        switched_on(tx, automation)?.answering("Is it on?"),
        reachable(catalog, automation).answering("Can events reach it?"),
        unpaused(catalog, automation).answering("Is it free to act?"),
        startable(tx, automation)?.answering("Can it start its template?"),
    ];
    checks.extend(within_budget(tx, automation)?.map(|check| check.answering("Is there budget left?")));
    checks.extend(polling(tx, automation)?.map(|check| check.answering("Is its source being checked?")));
    checks.extend(shadowed(tx, automation)?.map(|check| check.answering("Is it first in line?")));
    Ok(checks)
}

fn switched_on(tx: &mut Transaction<'_>, automation: &Automation) -> Result<Check> {
    if automation.enabled {
        return Ok(Check::fine("The automation is on."));
    }
    let (id, name) = (&automation.id, &automation.name);
    let failed_runs = format!("/runs?automationId={id}");
    if let Some(stop) = &automation.failure_stop {
        let held = counted(holds::counts(tx.conn, &[id])?.remove(id).unwrap_or(0), "event");
        let failures = counted(stop.failures, "run");
        let check = CheckCause::OffAfterFailures.found(
            format!(
                "It was switched off after {failures} in a row failed. It holds what arrives: {held} so far."
            ),
            "Mend what made its runs fail, then switch it on. What it holds then goes in order of arrival.",
        );
        let check = check.shown_by("The failed runs", failed_runs, stop.at);
        return Ok(check.fixed_at("Open the automation", page(id, "")));
    }
    let key = AlertSubject { team: None, id, name }.switched_off(automation.revision, "").key;
    let check = match Alert::with_key(tx.conn, &key)? {
        Some(alert) => CheckCause::OffAfterFailures
            .found(alert.text, "Mend what made its runs fail, then switch it on.")
            .shown_by("The failed runs", failed_runs, alert.created_at),
        None => CheckCause::Off.found(
            "The automation is off.",
            match bodies::keeps_no_bodies(tx.catalog, automation) {
                true => "Switch it on. Bodies are not kept, so what it missed must be sent again.",
                false => "Switch it on, then replay what it missed.",
            },
        ),
    };
    Ok(check.fixed_at("Open the automation", page(id, "")))
}

fn repository<'a>(catalog: &'a Catalog, automation: &Automation) -> Option<&'a Connection> {
    catalog.connections.get(automation.connection_id.as_ref().or(automation.target_connection_id.as_ref())?)
}

fn reachable(catalog: &Catalog, automation: &Automation) -> Check {
    let (team, whens) = (catalog.team_of(&automation.owner()), automation.whens());
    if let Some(team) = team.filter(|team| !team.active) {
        return CheckCause::TeamInactive
            .found(format!("The team {} is inactive.", team.name), "An admin can make it active again.")
            .fixed_at("Open the team", format!("/teams/{}", team.id));
    }
    let heard = launch::repositories_by_pattern(catalog, automation);
    let retired =
        Vec::from_iter(heard.iter().copied().filter(|repository| repository.retirement().is_some()));
    let last_lost = retired.first().copied().filter(|_| heard.iter().all(|repository| !repository.active));
    if let Some(repository) =
        repository(catalog, automation).filter(|repository| !repository.active).or(last_lost)
    {
        let fix = repository.retirement().map_or_else(
            || "Make it active again.".to_owned(),
            |cause| format!("{}, and it becomes active by itself.", cause.remedy()),
        );
        return CheckCause::RepositoryInactive
            .found(repository.inactivity(), fix)
            .fixed_at("Its settings", format!("/connections/{}/settings", repository.id));
    }
    if let Some(switch) =
        whens.iter().find_map(|when| Settings::of(catalog, team).switched_off(when.source()))
    {
        return CheckCause::SourceOff
            .found(
                format!("The setting {switch} is off."),
                "An admin can switch it on, on the automation's page.",
            )
            .fixed_at("Open the automation", page(&automation.id, ""));
    }
    let mut endpoints = whens.iter().filter_map(|when| catalog.endpoints.get(when.endpoint()?));
    if let Some(endpoint) = endpoints.find(|endpoint| !endpoint.enabled) {
        return CheckCause::EndpointOff
            .found(format!("The endpoint {} is off.", endpoint.name), "Switch the endpoint on.")
            .fixed_at("Open the endpoint", format!("/endpoints/{}", endpoint.id));
    }
    let hears_one = || {
        DeliveryTarget::heard_by(catalog, automation)
            .iter()
            .any(|place| matches!(place, DeliveryTarget::Repository(_)))
    };
    if automation.listens_on(Channel::Repository) && !hears_one() {
        return CheckCause::NoRepository
            .found(
                "None of the team's repositories fits its patterns.",
                "Change the patterns, or register the repository.",
            )
            .fixed_at("Edit", page(&automation.id, "/edit"));
    }
    let is_hook = |when: &When| when.source() == SourceKind::Hook;
    if whens.iter().any(is_hook) && catalog.endpoint_of(&automation.id, EndpointKind::Hook).is_none() {
        return CheckCause::NoHook
            .found("It waits for calls to its hook, which does not exist yet.", "Generate the hook.")
            .fixed_at("Open the automation", page(&automation.id, ""));
    }
    // Nothing is logged for a repository that the App has lost, so no other answer would mention it.
    if let Some(first) = retired.first() {
        let lost = format!("The App has lost {} of the {} that it listens to.", retired.len(), heard.len());
        return Check::fine(format!("Only from some repositories. {} {lost}", first.inactivity()));
    }
    Check::fine("Its owner is active, and every switch on the way is on.")
}

fn unpaused(catalog: &Catalog, automation: &Automation) -> Check {
    let (team, id) = (catalog.team_of(&automation.owner()).map(|team| &team.id), &automation.id);
    match pauses::covering(catalog, team, id) {
        Some(pause) => CheckCause::Paused
            .found(pause, "Resume it. What arrived meanwhile is held, and is decided then.")
            .fixed_at("Open pauses", "/pause"),
        None if automation.limits.observes() => CheckCause::Observing
            .found("It only observes: it decides, and starts nothing.", "Set its mode to live.")
            .fixed_at("Edit", page(id, "/edit")),
        None => Check::fine("It is live, and no pause covers it."),
    }
}

fn startable(tx: &mut Transaction<'_>, automation: &Automation) -> Result<Check> {
    let edit = page(&automation.id, "/edit");
    let fix = match bodies::keeps_no_bodies(tx.catalog, automation) {
        true => {
            "Mend the template or what it needs, or choose another. Bodies are not kept, so what it missed must be sent again."
        }
        false => {
            "Mend the template or what it needs, or choose another. Events are kept, and can be taken again then."
        }
    };
    let automations::Faults { obstacle, risks } = automations::faults(tx, automation);
    Ok(match obstacle {
        Some(obstacle) => CheckCause::CannotStart.found(obstacle, fix).fixed_at("Edit", edit),
        None if risks.is_empty() => Check::fine("The template is active, and its inputs and grants fit."),
        None => CheckCause::SetUp
            .found(risks.join(" "), "Runs start, but some may not do all their work until this is mended.")
            .into_warning(),
    })
}

/// Returns `None` if no budget binds the automation.
fn within_budget(tx: &mut Transaction<'_>, automation: &Automation) -> Result<Option<Check>> {
    let catalog = tx.catalog;
    let organizations =
        launch::organizations(catalog, catalog.team_of(&automation.owner()), repository(catalog, automation));
    let budgets = launch::budgets(Some(automation), &organizations);
    for budget in &budgets {
        if spend::balance(tx.conn, &budget.payer, tx.now)?.settled >= budget.monthly {
            let finding = format!("{} has spent {}.", budget.name, budget.in_words());
            return Ok(Some(match &budget.payer {
                Payer::Automation(id) => CheckCause::OutOfMoney
                    .found(finding, "Raise its monthly budget, or wait for the next UTC month.")
                    .fixed_at("Edit", page(id, "/edit")),
                Payer::Organization(_) => CheckCause::OutOfMoney
                    .found(finding, "An admin can raise the organization's budget.")
                    .fixed_at("Open Spend", "/spend"),
            }));
        }
    }
    Ok((!budgets.is_empty()).then(|| Check::fine("No budget that binds it is spent.")))
}

/// Returns `None` if nothing is polled for the automation.
fn polling(tx: &mut Transaction<'_>, automation: &Automation) -> Result<Option<Check>> {
    let polls = polls::of_automation(tx.conn, &automation.id)?;
    let stalled = polls.iter().find_map(|poll| Some((poll.source, poll.stall.as_deref()?)));
    Ok(match stalled {
        Some((source, stalled)) => {
            let finding = format!("{} has stalled. {}", source.descriptor().title, stalled.stall.reason);
            let fix = "Mend that, and the next poll carries on from where it stopped.";
            let check =
                CheckCause::Stalled.found(finding, fix).fixed_at("Edit", page(&automation.id, "/edit"));
            Some(Check { at: Some(stalled.since), ..check })
        }
        None => (!polls.is_empty()).then(|| Check::fine("No poll has stalled.")),
    })
}

fn shadowed(tx: &mut Transaction<'_>, automation: &Automation) -> Result<Option<Check>> {
    let catalog = tx.catalog;
    Ok(automations::shadow_warning(tx, catalog, automation)?.map(|finding| {
        Check::blocked(TraceResult::Shadowed.as_str(), finding, super::fixes::SHADOWED)
            .fixed_at("Open Automations", "/admin/automations")
            .into_warning()
    }))
}

//! Warnings about an automation: likely faults that saving cannot refuse.

use std::collections::BTreeSet;

use crate::domain::commands::AGENT;
use crate::domain::payload::Payload;
use crate::domain::placeholder::{Path, Scope};
use crate::domain::sources::When;
use crate::domain::steps::{Step, Steps};
use crate::engine::DeliveryTarget;
use crate::manage::prelude::*;
use crate::policy::grants::Grants;
use crate::policy::launch;
use crate::store::ledger::Visibility;
use crate::store::ledger::deliveries::{Delivery, DeliveryFilter, LoggedDelivery};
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
        return Ok(warnings);
    }
    let mismatch = super::changes::column_mismatch(tx, automation)?;
    warnings.extend(mismatch.map(|mismatch| format!("In the latest rows, {mismatch}.")));
    let mut paths: Vec<Path> = automation.whens().iter().flat_map(When::payload_paths).collect();
    paths.extend(automation.condition.iter().flat_map(|condition| condition.paths()));
    paths.extend(automation.prompt.iter().flat_map(|prompt| prompt.paths().cloned()));
    let version = launch::template(catalog, catalog.team_of(&automation.owner()), &automation.template_id);
    paths.extend(version.iter().flat_map(|version| version.steps.paths().iter().cloned()));
    let open_keys = automation.whens().iter().any(|when| when.source().descriptor().open_keys);
    paths.retain(|path| {
        path.root == "payload" || (open_keys && !path.is_run_only() && path.root != "trigger")
    });

    // Data changes and repository events have many shapes, so the last delivery says nothing about the next.
    paths.retain(|_| !automation.whens().iter().any(|when| matches!(when, When::DataChange(_))));
    let place = DeliveryTarget::heard_by(catalog, automation)
        .into_iter()
        .next()
        .filter(|place| !matches!(place, DeliveryTarget::Repository(_) | DeliveryTarget::Tracker(..)));
    let Some(place) = place.filter(|_| !paths.is_empty()) else { return Ok(warnings) };
    let Some((payload, endpoint)) = last_delivery(tx, &place)? else { return Ok(warnings) };
    let spec = catalog.endpoints.get(&endpoint).and_then(|endpoint| endpoint.spec.as_ref());
    // A hook's payload is more than its body, and its rules often test for what is absent.
    if spec.is_some_and(|spec| spec.hook.is_some()) {
        return Ok(warnings);
    }
    let items = spec.filter(|spec| !spec.items_pointer.is_empty());
    let item = items
        .and_then(|spec| Some(spec.read(&Default::default(), payload.json(), "").ok()?.first()?.payload));
    let body: &Value = item.unwrap_or(payload.json());
    let scope = Scope::of_occurrence(body, body, tx.now);
    for path in paths.iter().filter(|path| scope.get(path).is_none()) {
        let warning = format!("The last delivery has nothing at {path}.");
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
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

/// The body of the last delivery that came through an endpoint, and that endpoint.
fn last_delivery(tx: &mut Transaction<'_>, place: &DeliveryTarget) -> Result<Option<(Payload, EndpointId)>> {
    let filter =
        DeliveryFilter { owner_keys: vec![place.owner_key(tx.catalog)?], ..DeliveryFilter::default() };
    let recent = Delivery::list(tx.conn, &Visibility::Everything, &filter, &PageOptions::first(10))?.items;
    let last = recent.into_iter().find_map(|delivery| Some((delivery.id, delivery.endpoint_id?)));
    let Some((id, endpoint)) = last else { return Ok(None) };
    Ok(LoggedDelivery::find(tx.conn, &id)?
        .and_then(|logged| Some((Payload::unpack(&logged.body?).ok()?, endpoint))))
}

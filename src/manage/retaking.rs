//! Whether Decide again, a replay and Run again would work, so that they are offered only where they do.

use super::prelude::*;
use crate::engine::DeliveryTarget;
use crate::engine::calls::{require_enabled, where_it_arrived};
use crate::policy::launch;
use crate::store::ledger::batch_events;
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::deliveries::LoggedDelivery;
use crate::store::ledger::runs::Run;

const BODY_NOT_KEPT: &str =
    "Its endpoint kept no body, so there is nothing to decide on. Have the sender send it again.";

/// What would refuse Decide again for a decision that started no run and is not held.
pub(crate) fn decide_again_obstacle(tx: &Transaction<'_>, decision: &Decision) -> Option<String> {
    if decision.payload_is_transient {
        return Some(BODY_NOT_KEPT.to_owned());
    }
    let Some(automation) = tx.catalog.automations.get(&decision.automation_id) else {
        return Some("The automation that decided this has been deleted.".to_owned());
    };
    if let Some(team) = tx.catalog.team_of(&automation.owner()).filter(|team| !team.active) {
        return Some(format!("The team {} is inactive.", team.name));
    }
    let named = automation.connection_id.as_ref().or(automation.target_connection_id.as_ref());
    let repository = named.and_then(|id| tx.catalog.connections.get(id));
    let allowed = require_enabled(automation)
        .and_then(|()| repository.map_or(Ok(()), launch::require_active))
        .and_then(|()| where_it_arrived(tx.catalog, decision).map(drop));
    allowed.err().map(|problem| problem.to_string())
}

/// Why replaying the delivery would be refused, or could start nothing.
pub(crate) fn replay_obstacle(tx: &Transaction<'_>, logged: &LoggedDelivery) -> Option<String> {
    let catalog = tx.catalog;
    if logged.events.is_none() {
        return Some("No event was read from it.".to_owned());
    }
    if logged.body.is_none() {
        return Some("Its body is not kept. Have the sender send it again.".to_owned());
    }
    let Some(place) = DeliveryTarget::of_delivery(catalog, &logged.delivery) else {
        return Some("No automation listens where it arrived.".to_owned());
    };
    let closed = match &place {
        DeliveryTarget::Endpoint(id) if !catalog.endpoints.get(id)?.enabled => {
            "Its endpoint is off. Switch it on first."
        }
        DeliveryTarget::Repository(id) | DeliveryTarget::Tracker(id, _)
            if !catalog.connections.get(id)?.active =>
        {
            "Its repository is inactive. Make it active first."
        }
        _ if !place.listeners(catalog).ok()?.iter().any(|automation| automation.is_listening()) => {
            "No automation that listens for it is on. Switch one on first."
        }
        _ => return None,
    };
    Some(closed.to_owned())
}

/// Whether a new run for the run's batch would read bodies that were not kept.
pub(super) fn lacks_batch_to_run_again(tx: &mut Transaction<'_>, run: &Run) -> Result<bool> {
    let automation = tx.catalog.automations.get(&run.automation_id);
    let version = automation.and_then(|automation| tx.catalog.active_version(&automation.template_id).ok());
    Ok(version.is_some_and(|version| version.steps.reads_batch())
        && batch_events::has_lost_bodies(tx.conn, &run.decision_id)?)
}

/// Whether the run has ended, and a new one for its event would need a body that was not kept.
pub(super) fn lacks_body_to_run_again(tx: &mut Transaction<'_>, run: &Run) -> Result<bool> {
    let catalog = tx.catalog;
    let Some(automation) = catalog.automations.get(&run.automation_id).filter(|_| !run.status.is_open())
    else {
        return Ok(false);
    };
    if lacks_batch_to_run_again(tx, run)? {
        return Ok(true);
    }
    let Some(decision) =
        Decision::find(tx.conn, &run.decision_id)?.filter(|found| found.payload_is_transient)
    else {
        return Ok(false);
    };
    let is_read =
        catalog.active_version(&automation.template_id).is_ok_and(|version| version.steps.reads_occurrence());
    let mut whens = automation.whens().iter().filter(|when| when.source() == decision.source);
    let is_needed = is_read || whens.any(|when| !when.payload_paths().is_empty());
    Ok(is_needed && !Decision::has_payload(tx.conn, &decision.id)?)
}

//! Whether an older automation takes what a newer one is set up for, before anything has arrived.

use super::DeliveryTarget;
use super::plan::{Plan, VerifiedDelivery};
use super::prelude::*;
use crate::domain::sources::MatchMode;
use crate::domain::trace::{TraceEntry, TraceResult};

/// A team's automation can hear hundreds of repositories.
const MAX_PLACES: usize = 20;

/// What the log would say of it, if a sample of one of its whens arrived and an older automation took that.
pub fn shadowing(catalog: &Catalog, automation: &Automation, now: Timestamp) -> Result<Option<TraceEntry>> {
    let contested =
        || automation.whens().iter().filter(|when| when.source().descriptor().acts == MatchMode::FirstMatch);
    for place in DeliveryTarget::heard_by(catalog, automation).into_iter().take(MAX_PLACES) {
        let listeners = place.listeners(catalog)?;
        for sample in contested().filter(|when| place.suits(when)).flat_map(|when| when.samples()) {
            let arrival = VerifiedDelivery::internal(place.clone(), &sample, None, None);
            let plan = Plan::among(catalog, arrival, &listeners, None, now)?;
            let mut trace = plan.delivery.into_iter().flat_map(|(delivery, _)| delivery.trace.0);
            let entry = trace.find(|entry| entry.automation_id.as_ref() == Some(&automation.id));
            if let Some(entry) = entry.filter(|entry| entry.result == TraceResult::Shadowed) {
                return Ok(Some(entry));
            }
        }
    }
    Ok(None)
}

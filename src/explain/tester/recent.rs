//! The logged deliveries that the tester offers.

use std::time::Duration;

use super::TestedSource;
use crate::domain::sources::Occurrence;
use crate::engine::recording;
use crate::explain::prelude::*;
use crate::store::ledger::deliveries::DeliveryRange;

/// How many of the newest deliveries are looked through for those of one source, and how many are offered.
const RECENT_DELIVERIES: usize = 200;
const MAX_OFFERED: usize = 20;

/// A logged delivery that can be tried.
pub struct RecentDelivery {
    pub id: DeliveryId,
    pub summary: String,
    pub received_at: Timestamp,
}

/// Lists the deliveries that can be tried, newest first. A test shows what a body holds, so the list is empty for
/// a caller who may not read bodies.
pub async fn recent(caller: &Caller, listener: TestedSource) -> Result<Vec<RecentDelivery>> {
    let source = listener.source;
    caller.read(move |tx| recent_in(tx, &listener, &|reading| reading.facts.source() == source)).await
}

/// The same, of the deliveries that have an event for which `is_heard` holds. It is given no body.
pub(in crate::explain) fn recent_in(
    tx: &mut Transaction<'_>,
    listener: &TestedSource,
    is_heard: &dyn Fn(&Occurrence) -> bool,
) -> Result<Vec<RecentDelivery>> {
    let catalog = tx.catalog;
    if tx.access(&listener.owner) != Access::Manage {
        return Ok(Vec::new());
    }
    let places = listener.places(catalog);
    let mut range = DeliveryRange {
        team_id: catalog.team_of(&listener.owner).map(|team| team.id.clone()),
        owner_keys: places.iter().map(|place| place.owner_key(catalog)).collect::<Result<_, _>>()?,
        after: None,
        until: tx.now + Duration::from_secs(1),
    };
    range.after = range.beyond_newest(tx.conn, RECENT_DELIVERIES as i64)?;
    // The access gate can close some of a team's repositories to its lead.
    let visibility = tx.actor.visibility(catalog);
    let newest = range.read(tx.conn, false, RECENT_DELIVERIES)?.into_iter().rev();
    let offered = newest.filter_map(|logged| {
        if !visibility.covers(logged.delivery.team_id.as_ref(), logged.delivery.connection_id.as_ref()) {
            return None;
        }
        let endpoint = logged.delivery.endpoint_id.as_ref().and_then(|id| catalog.endpoints.get(id));
        let has_body = endpoint.is_none_or(|endpoint| endpoint.ingress.keep_bodies);
        let mut heard = recording::readings(&logged, false)?;
        heard.retain(is_heard);
        let summary = match heard.as_slice() {
            [] => return None,
            [only] => only.facts.summary(),
            _ => logged.delivery.summary,
        };
        has_body.then_some(RecentDelivery {
            id: logged.delivery.id,
            summary,
            received_at: logged.delivery.received_at,
        })
    });
    Ok(offered.take(MAX_OFFERED).collect())
}

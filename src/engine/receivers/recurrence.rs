//! Tells a state that is reported again from a call that is sent again, by whether another call took it back between
//! the two.
//!
//! The answer goes into the event's facts, so a replay, Why not? and a backtest judge it as the commit did.

use super::intake::InboundCall;
use crate::domain::events::KnownBy;
use crate::domain::payload::unpacked_bytes;
use crate::domain::query::Query;
use crate::domain::same_body;
use crate::domain::sources::Facts;
use crate::domain::state_report::StateReport;
use crate::engine::plan::{DeliveryContent, Plan};
use crate::engine::prelude::*;
use crate::engine::recording;
use crate::store::ledger::recent_calls::{self, RecentCall};

/// How many of the endpoint's calls are looked back over.
const MAX_CALLS: usize = 100;
const MAX_BODY_BYTES: usize = 16 * 1024;

/// Where the facts note when it was taken back, if they are of an event that only its body identifies.
fn note(facts: &mut Facts) -> Option<&mut Option<Duration>> {
    match facts {
        Facts::Inbound(facts) => {
            let stand_in = facts.stand_in.as_mut().filter(|stand_in| stand_in.known_by == KnownBy::Body)?;
            Some(&mut stand_in.taken_back)
        }
        Facts::GenericTrigger(facts) if facts.idempotency_key.is_none() => Some(&mut facts.taken_back),
        _ => None,
    }
}

/// If the plan's one event is a fixed report of a state: how long ago a call took back its last copy. Storage is asked
/// only about such an event.
pub async fn taken_back(call: &InboundCall, plan: &Plan) -> Result<Option<Duration>> {
    let ([event], Some((delivery, Some(payload))), Some(kept)) =
        (plan.events.as_slice(), &plan.delivery, plan.recording.as_ref())
    else {
        return Ok(None);
    };
    let is_digest = |id: &&String| id.len() == 64;
    let Some((id, endpoint)) = event.id.as_ref().filter(is_digest).zip(delivery.endpoint_id.clone()) else {
        return Ok(None);
    };
    let recorded = kept.events.as_deref().and_then(recording::facts);
    let mut facts = recorded.into_iter().flatten().flat_map(|(_, facts)| facts);
    let Some(window) =
        facts.find_map(|mut facts| note(&mut facts).is_some().then(|| facts.keys().identity_lapses)?)
    else {
        return Ok(None);
    };
    let query = kept.query.as_deref().map_or_else(|| call.query.clone(), Query::parse);
    let Some(report) = same_body::fixed_report(&query, payload.json()) else { return Ok(None) };

    let (owner, during) = (delivery.owner_key.clone(), (call.now - window, call.now));
    let list = move |conn: &mut Conn| Ok(recent_calls::list(conn, &owner, &endpoint, during, MAX_CALLS)?);
    let calls = call.app_state.store.read(list).await?;
    let is_copy = |earlier: &RecentCall| earlier.events.as_ref().is_some_and(|events| events.contains(id));
    let since_copy = calls.iter().position(is_copy).unwrap_or(calls.len());
    let taking_back = calls.iter().take(since_copy).find(|earlier| takes_back(earlier, &report));
    Ok(taking_back.map(|earlier| call.now.since(earlier.received_at)))
}

/// A call whose body was not kept may have said anything, so it counts.
fn takes_back(earlier: &RecentCall, report: &StateReport) -> bool {
    let Some(packed) = earlier.body.as_deref() else { return true };
    let is_small = unpacked_bytes(packed).is_some_and(|bytes| bytes <= MAX_BODY_BYTES);
    let query = Query::parse(earlier.query.as_deref().unwrap_or_default());
    let body = is_small.then(|| Payload::unpack(packed).ok()).flatten();
    body.and_then(|body| StateReport::of(&query, body.json())).is_some_and(|other| other.takes_back(report))
}

/// Notes in a call's events how long ago what they say was taken back.
pub fn mark(content: &mut DeliveryContent, ago: Duration) {
    if let DeliveryContent::Events(events) = content {
        let readings = events.iter_mut().flat_map(|event| &mut event.readings);
        readings.filter_map(|reading| note(&mut reading.facts)).for_each(|noted| *noted = Some(ago));
    }
}

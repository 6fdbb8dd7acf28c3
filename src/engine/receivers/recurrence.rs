//! Tells a body that is said again from one that is sent again, by whether another call came between the two.
//!
//! The answer goes into the event's facts, so a replay, Why not? and a backtest judge it as the commit did.

use super::intake::InboundCall;
use crate::domain::events::KnownBy;
use crate::domain::same_body;
use crate::domain::sources::Facts;
use crate::engine::plan::{DeliveryContent, Plan};
use crate::engine::prelude::*;
use crate::engine::recording;
use crate::store::ledger::latest_call;

/// Where the facts note that another call came before, if they are of an event that only its body identifies.
fn note(facts: &mut Facts) -> Option<&mut bool> {
    match facts {
        Facts::Inbound(facts) => {
            let stand_in = facts.stand_in.as_mut().filter(|stand_in| stand_in.known_by == KnownBy::Body)?;
            Some(&mut stand_in.follows_another)
        }
        Facts::GenericTrigger(facts) if facts.idempotency_key.is_none() => Some(&mut facts.follows_another),
        _ => None,
    }
}

/// Whether the plan's one event is a fixed body, and its endpoint's latest call was something else. Storage is asked
/// only about such a body.
pub async fn follows_another(call: &InboundCall, plan: &Plan) -> Result<bool> {
    let ([event], Some((delivery, Some(payload)))) = (plan.events.as_slice(), &plan.delivery) else {
        return Ok(false);
    };
    let is_digest = |id: &&String| id.len() == 64;
    let Some((id, endpoint)) = event.id.as_ref().filter(is_digest).zip(delivery.endpoint_id.clone()) else {
        return Ok(false);
    };
    let recorded = plan.recording.as_ref().and_then(|kept| recording::facts(kept.events.as_ref()?));
    let mut facts = recorded.into_iter().flatten().flat_map(|(_, facts)| facts);
    let Some(window) =
        facts.find_map(|mut facts| note(&mut facts).is_some().then(|| facts.keys().identity_lapses)?)
    else {
        return Ok(false);
    };
    if !same_body::can_recur(payload.json()) {
        return Ok(false);
    }
    let (owner, during) = (delivery.owner_key.clone(), (call.now - window, call.now));
    let latest = move |conn: &mut Conn| Ok(latest_call::recording(conn, &owner, &endpoint, during)?);
    let latest = call.app_state.store.read(latest).await?.and_then(|latest| recording::facts(&latest));
    Ok(latest.is_some_and(|events| events.iter().all(|(other, _)| other.as_ref() != Some(id))))
}

/// Notes in a call's events that it follows another.
pub fn mark(content: &mut DeliveryContent) {
    if let DeliveryContent::Events(events) = content {
        let readings = events.iter_mut().flat_map(|event| &mut event.readings);
        readings.filter_map(|reading| note(&mut reading.facts)).for_each(|follows| *follows = true);
    }
}

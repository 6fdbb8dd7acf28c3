//! What a receiver read from a delivery, in the form the log keeps, and back.
//!
//! Sources are pure from their facts on, so this is all that a backtest or a replay needs of any source.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::DeliveryTarget;
use super::plan::{DeliveredEvent, DeliveryContent, VerifiedDelivery};
use super::prelude::*;
use crate::domain::headers::Headers;
use crate::domain::outline::Outline;
use crate::domain::sources::{Channel, Facts, Occurrence, SourceKind};
use crate::store::ledger::deliveries::{DeliveryContents, LoggedDelivery};

/// A delivery's events as the log stores them.
#[derive(Serialize, Deserialize)]
struct Recording<F> {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cause: Option<RunId>,
    events: Vec<(Option<String>, Vec<RecordedOccurrence<F>>)>,
}

/// The source, its facts, and where in `parts` its payload is unless that is the body.
#[derive(Serialize, Deserialize)]
struct RecordedOccurrence<F>(SourceKind, F, Option<Range<usize>>);

/// How much of a logged body to unpack.
#[derive(Clone, Copy)]
pub(super) enum BodyDetail<'a> {
    /// Every payload is null.
    None,
    Only(&'a Outline),
    Whole,
}

pub(super) fn keeps_bodies(catalog: &Catalog, endpoint: Option<&EndpointId>) -> bool {
    endpoint.and_then(|id| catalog.endpoints.get(id)).is_none_or(|endpoint| endpoint.ingress.keep_bodies)
}

pub(super) fn record(catalog: &Catalog, arrival: &VerifiedDelivery) -> DeliveryContents {
    let has_body = keeps_bodies(catalog, arrival.endpoint.as_ref());
    let DeliveryContent::Events(events) = &arrival.content else {
        return DeliveryContents { events: None, parts: None, query: None, has_body };
    };
    let mut parts = Vec::new();
    let mut place_of = |payload: &Payload| {
        let is_body = arrival.payload.as_ref().is_some_and(|body| body.is(payload));
        (has_body && !is_body).then(|| {
            let start = parts.len();
            parts.extend_from_slice(payload.packed());
            start..parts.len()
        })
    };
    let mut recording = Recording { cause: arrival.cause.clone(), events: Vec::new() };
    for DeliveredEvent { id, readings, .. } in events.iter().filter(|event| event.passed_over.is_none()) {
        let readings =
            readings.iter().map(|it| RecordedOccurrence(it.facts.source(), &it.facts, place_of(&it.payload)));
        recording.events.push((id.clone(), readings.collect()));
    }
    let events = serde_json::to_string(&recording).ok();
    DeliveryContents { events, parts: (!parts.is_empty()).then_some(parts), query: None, has_body }
}

/// The events of a delivery that a new automation could listen for, each as every source sees it that could.
pub fn open_events(logged: &LoggedDelivery, with_body: bool) -> Vec<Vec<Occurrence>> {
    let body = if with_body { BodyDetail::Whole } else { BodyDetail::None };
    let is_open = |Occurrence { facts, .. }: &Occurrence| {
        !matches!(facts.source().descriptor().channel, Channel::Call | Channel::Paired | Channel::Poll)
            && facts.ignored().is_none()
    };
    let events = recall(logged, body).into_iter().flat_map(|(_, events)| events);
    let open = events.map(|event| Vec::from_iter(event.readings.into_iter().filter(is_open)));
    open.filter(|readings| !readings.is_empty()).collect()
}

/// Each of a delivery's events, as each source sees it. `None` if too little of it is kept.
pub fn readings(logged: &LoggedDelivery, with_body: bool) -> Option<Vec<Occurrence>> {
    let body = if with_body { BodyDetail::Whole } else { BodyDetail::None };
    Some(recall(logged, body)?.1.into_iter().flat_map(|event| event.readings).collect())
}

/// Each event of a delivery's recording: the sender's id for it, and the facts that each source read.
pub fn facts(recording: &str) -> Option<Vec<(Option<String>, Vec<Facts>)>> {
    let Recording::<Value> { events, .. } = serde_json::from_str(recording).ok()?;
    let read =
        |RecordedOccurrence(source, facts, _): RecordedOccurrence<Value>| Facts::read(source, &facts).ok();
    Some(
        events
            .into_iter()
            .map(|(id, readings)| (id, readings.into_iter().filter_map(read).collect()))
            .collect(),
    )
}

/// The delivery as it would arrive at `place` again.
pub(super) fn arrival(
    logged: &LoggedDelivery,
    place: &DeliveryTarget,
    body: BodyDetail<'_>,
) -> Option<VerifiedDelivery> {
    let (cause, events) = recall(logged, body)?;
    Some(VerifiedDelivery {
        place: place.clone(),
        endpoint: logged.delivery.endpoint_id.clone(),
        name: logged.delivery.event.clone(),
        headers: Headers::default(),
        cause,
        payload: None,
        content: DeliveryContent::Events(events),
    })
}

fn recall(logged: &LoggedDelivery, wanted: BodyDetail<'_>) -> Option<(Option<RunId>, Vec<DeliveredEvent>)> {
    let Recording::<Value> { cause, events } = serde_json::from_str(logged.events.as_ref()?).ok()?;
    let body = match wanted {
        BodyDetail::Whole => Payload::unpack(logged.body.as_ref()?).ok()?,
        BodyDetail::Only(outline) => Payload::unpack_only(logged.body.as_ref()?, outline).ok()?,
        BodyDetail::None => Payload::null(),
    };
    let with_body = !matches!(wanted, BodyDetail::None);
    let head = with_body.then(|| logged.head()).flatten();
    let occurrence = |RecordedOccurrence(source, facts, part): RecordedOccurrence<Value>| {
        let payload = match part.filter(|_| with_body) {
            Some(range) => Payload::unpack(logged.parts.as_ref()?.get(range)?).ok()?,
            None => body.clone(),
        };
        let mut occurrence = Occurrence { facts: Facts::read(source, &facts).ok()?, payload };
        if let Some(head) = &head {
            occurrence.set_head(head.clone());
        }
        Some(occurrence)
    };
    let event = |(id, readings): (_, Vec<_>)| {
        let readings = readings.into_iter().map(occurrence).collect::<Option<_>>()?;
        Some(DeliveredEvent { id, readings, ..DeliveredEvent::default() })
    };
    Some((cause, events.into_iter().map(event).collect::<Option<_>>()?))
}

//! Matching a delivery against the automations that listen where it arrived. Nothing here touches storage.

use serde_json::Value;

use super::callers::ExpectedCaller;
use super::candidate::{Candidate, CandidateOrigin, EventContext};
use super::matched::MatchedOccurrence;
use super::prelude::*;
use super::suppression::SuppressionOrder;
use super::{DeliveryTarget, Replay, recording};
use crate::domain::events::Resends;
use crate::domain::headers::Headers;
use crate::domain::selection::{Selection, select};
use crate::domain::sentence::Sentence;
use crate::domain::sources::summaries;
use crate::domain::sources::{Channel, MatchMode, Occurrence, SourceKind, When};
use crate::domain::text::clip;
use crate::domain::trace::{EventKey, TraceEntry, TraceResult};
use crate::store::Json;
use crate::store::ledger::deliveries::{Delivery, DeliveryContents};
use crate::store::models::Owner;

/// Beyond this many entries a trace keeps only the events that matched.
const MAX_TRACE_ENTRIES: usize = 1000;

/// One thing that happened. A delivery can carry several.
#[derive(Default)]
pub struct DeliveredEvent {
    /// The sender's id for it.
    pub id: Option<String>,
    /// The event as each source that can read it sees it.
    pub readings: Vec<Occurrence>,
    /// Why a source could not read it.
    pub unread: Vec<(SourceKind, String)>,
    /// Why it is offered to no automation.
    pub passed_over: Option<(TraceResult, String)>,
    /// Why it is recorded as `MISSED` instead of going through the guards.
    pub missed: Option<Sentence>,
}

impl DeliveredEvent {
    pub fn of(id: Option<String>, occurrence: Occurrence) -> Self {
        Self { id, readings: vec![occurrence], ..Self::default() }
    }

    fn set_aside_ignored(&mut self) {
        self.readings.retain(|reading| {
            let ignored = reading.facts.ignored();
            self.unread.extend(ignored.clone().map(|reason| (reading.facts.source(), reason)));
            ignored.is_none()
        });
    }
}

/// What a receiver found in a delivery.
pub enum DeliveryContent {
    Events(Vec<DeliveredEvent>),
    /// Acknowledged, with nothing to act on.
    Ignored(String),
    Refused(Problem),
}

/// A verified delivery, read.
pub struct VerifiedDelivery {
    pub place: DeliveryTarget,
    pub endpoint: Option<EndpointId>,
    /// The sender's name for it.
    pub name: String,
    pub headers: Headers,
    /// The run whose marker it carried.
    pub cause: Option<RunId>,
    pub payload: Option<Payload>,
    pub content: DeliveryContent,
}

impl VerifiedDelivery {
    /// An event that came through no endpoint, such as a call or what a poll found.
    pub fn internal(
        place: DeliveryTarget,
        occurrence: &Occurrence,
        cause: Option<RunId>,
        missed: Option<Sentence>,
    ) -> Self {
        let (name, payload) = (occurrence.facts.source().to_string(), Some(occurrence.payload.clone()));
        let content = DeliveryContent::Events(vec![DeliveredEvent {
            missed,
            ..DeliveredEvent::of(None, occurrence.clone())
        }]);
        Self { place, endpoint: None, name, headers: Headers::default(), cause, payload, content }
    }
}

/// Everything that one delivery or request would store, worked out before the transaction.
#[derive(Default)]
pub struct Plan {
    /// The stamp of the catalog it was made from.
    pub stamp: i64,
    /// `None` when nothing arrived, as for Decide again.
    pub delivery: Option<(Delivery, Option<Payload>)>,
    /// What the log keeps of a new delivery. `None` for one that is in the log already, whose trace is added to.
    pub recording: Option<DeliveryContents>,
    pub events: Vec<EventKey>,
    pub candidates: Vec<Candidate>,
    pub orders: Vec<SuppressionOrder>,
    pub refusal: Option<Problem>,
    /// The sender, if a run can respond to it.
    pub caller: Option<ExpectedCaller>,
}

impl Plan {
    pub fn of_candidate(catalog: &Catalog, candidate: Candidate) -> Self {
        Self {
            stamp: catalog.stamp,
            events: vec![EventKey::default()],
            candidates: vec![candidate],
            ..Self::default()
        }
    }

    pub fn locks(&self) -> impl Iterator<Item = &str> {
        let candidates = self.candidates.iter().flat_map(Candidate::locks);
        // A replay rewrites its delivery's trace, even if it decides nothing.
        let replayed = self.delivery.iter().filter(|_| self.recording.is_none());
        let owners = replayed.map(|(delivery, _)| delivery.owner_key.as_str());
        candidates.chain(self.orders.iter().flat_map(SuppressionOrder::locks)).chain(owners)
    }

    pub fn of(catalog: &Catalog, arrival: VerifiedDelivery, now: Timestamp) -> Result<Self> {
        let is_heard = matches!(arrival.content, DeliveryContent::Events(_));
        let listeners = if is_heard { arrival.place.listeners(catalog)? } else { Vec::new() };
        let recording = Some(recording::record(catalog, &arrival));
        Ok(Self { recording, ..Self::among(catalog, arrival, &listeners, None, now)? })
    }

    /// For a delivery that is in the log, with the automations to offer it to, oldest first.
    pub fn among(
        catalog: &Catalog,
        arrival: VerifiedDelivery,
        listeners: &[&Automation],
        replay: Option<&Replay>,
        now: Timestamp,
    ) -> Result<Self> {
        let VerifiedDelivery { place, endpoint, name, headers, cause, payload, content } = arrival;
        let mut matching = Matcher {
            catalog,
            place: &place,
            cause,
            payload_is_transient: !recording::keeps_bodies(catalog, endpoint.as_ref()),
            can_be_resent: replay.is_none() && Resends::of_call(&headers) == Resends::AfterAnyFailure,
            replay,
            now,
            trace: Vec::new(),
            candidates: Vec::new(),
        };
        let (mut summary, mut keys, mut refusal) = (name.clone(), Vec::new(), None);
        let (owner_key, mut orders) = (place.owner_key(catalog)?, Vec::new());
        match content {
            DeliveryContent::Ignored(reason) => {
                matching.trace.push(TraceEntry::general(None, TraceResult::Ignored, reason))
            }
            DeliveryContent::Refused(problem) => {
                matching.trace.push(TraceEntry::general(None, TraceResult::Refused, problem.to_string()));
                refusal = Some(problem);
            }
            DeliveryContent::Events(events) => {
                summary = match events.as_slice() {
                    [only] => only.readings.first().map_or_else(
                        || summaries::of_unread(&name, only.id.as_deref()),
                        |reading| reading.facts.summary(),
                    ),
                    several => {
                        let read = several.iter().filter_map(|event| event.readings.first());
                        summaries::of_group(several.len(), read.map(|reading| reading.facts.summary()))
                    }
                };
                let numbers = numbers_within_ids(&events);
                for (index, (mut event, nth)) in events.into_iter().zip(numbers).enumerate() {
                    event.set_aside_ignored();
                    let first_entry = matching.trace.len();
                    matching.offer(index, &event, listeners)?;
                    matching.trace[first_entry..].iter_mut().for_each(|entry| entry.event_nth = nth);
                    orders.extend(SuppressionOrder::of(&event, &owner_key, listeners));
                    keys.push(EventKey { id: event.id, nth });
                }
            }
        }
        let Matcher { trace, candidates, .. } = matching;
        let owner = place.owner(catalog)?;
        let delivery = Delivery {
            id: DeliveryId::new(now),
            endpoint_id: endpoint,
            owner_key,
            team_id: catalog.team_of(&owner).map(|team| team.id.clone()),
            connection_id: if let Owner::Repository(id) = owner { Some(id) } else { None },
            event: clip(&name, 100),
            summary: clip(&summary, 200),
            result: TraceResult::Ignored,
            trace: Json(trace),
            received_at: now,
            headers: Json(headers),
            admission: None,
        };
        Ok(Self {
            stamp: catalog.stamp,
            delivery: Some((delivery, payload)),
            events: keys,
            candidates,
            orders,
            recording: None,
            caller: None,
            refusal,
        })
    }
}

/// The `nth` of each event's key. Those that are passed over are counted last, because a replay does not have them.
fn numbers_within_ids(events: &[DeliveredEvent]) -> Vec<u32> {
    let mut order = Vec::from_iter(0..events.len());
    order.sort_by_key(|index| events[*index].passed_over.is_some());
    let keys = EventKey::each(order.iter().map(|index| events[*index].id.as_deref()));
    let mut numbers = vec![0; events.len()];
    order.into_iter().zip(keys).for_each(|(index, key)| numbers[index] = key.nth);
    numbers
}

/// Offers one delivery's events to automations, and collects the trace and the candidates.
struct Matcher<'a> {
    catalog: &'a Catalog,
    place: &'a DeliveryTarget,
    cause: Option<RunId>,
    payload_is_transient: bool,
    can_be_resent: bool,
    replay: Option<&'a Replay>,
    now: Timestamp,
    trace: Vec<TraceEntry>,
    candidates: Vec<Candidate>,
}

impl Matcher<'_> {
    fn offer(&mut self, index: usize, event: &DeliveredEvent, listeners: &[&Automation]) -> Result<()> {
        if let Some((fate, reason)) = &event.passed_over {
            self.trace.push(TraceEntry::general(event.id.clone(), *fate, reason));
            return Ok(());
        }
        if listeners.is_empty() && self.trace.len() < MAX_TRACE_ENTRIES {
            self.trace.push(TraceEntry::general(
                event.id.clone(),
                TraceResult::Ignored,
                "No automation listens here.",
            ));
        }
        let mut taken: Vec<(SourceKind, &str)> = Vec::new();
        for automation in listeners {
            let settings = Settings::of(self.catalog, self.catalog.team_of(&automation.owner()));
            // An automation that only observes neither shadows others nor is shadowed.
            let observes = automation.limits.observes();
            let barrier = |source: SourceKind| {
                if let Some(switch) = settings.switched_off(source) {
                    return Some((TraceResult::SwitchedOff, format!("The setting {switch} is off.")));
                }
                let (_, older) = taken.iter().find(|(first, _)| *first == source && !observes)?;
                Some((TraceResult::Shadowed, format!("The older automation {older} matched first.")))
            };
            let implicit = implicit_when(automation, &event.readings);
            let whens = || automation.whens().iter().filter(|when| self.place.suits(when)).chain(&implicit);
            let mut selection = selected(automation, whens(), &event.readings, self.now);
            let mut barred = selection.chosen.and_then(|(when, _)| barrier(when.source()));
            if barred.is_some() {
                let unbarred = whens().filter(|when| barrier(when.source()).is_none());
                let free = selected(automation, unbarred, &event.readings, self.now);
                if free.chosen.is_some() {
                    (selection, barred) = (free, None);
                }
            }
            let (result, reason) = match (selection.chosen, barred) {
                (None, _) if selection.clauses.is_empty() => {
                    let unread =
                        event.unread.iter().find(|(source, _)| whens().any(|when| when.source() == *source));
                    (
                        TraceResult::Ignored,
                        unread.map_or_else(|| selection.mismatch(), |(_, reason)| reason.clone()),
                    )
                }
                (None, _) => (TraceResult::Filtered, selection.mismatch()),
                (Some(_), _) if !automation.is_listening() => {
                    (TraceResult::Disabled, "It matches, but the automation is off.".to_owned())
                }
                (Some(_), Some(barred)) => barred,
                (Some((when, occurrence)), None) => {
                    if when.source().descriptor().acts == MatchMode::FirstMatch
                        && !observes
                        && !occurrence.facts.is_tentative()
                    {
                        taken.push((when.source(), &automation.name));
                    }
                    let matched = MatchedOccurrence {
                        catalog: self.catalog,
                        place: self.place,
                        automation,
                        when,
                        occurrence,
                    };
                    let origin = CandidateOrigin::Delivery(self.delivered(index, event), &event.readings);
                    let candidate = Candidate::new(&matched, selection.clauses.clone(), origin, self.now)?;
                    self.candidates.push(candidate);
                    (TraceResult::Decided, String::new())
                }
            };
            if result.is_a_match() || self.trace.len() < MAX_TRACE_ENTRIES {
                self.trace.push(TraceEntry {
                    automation_id: Some(automation.id.clone()),
                    automation_name: Some(automation.name.clone()),
                    clauses: selection.clauses,
                    ..TraceEntry::general(event.id.clone(), result, reason)
                });
            }
        }
        Ok(())
    }

    fn delivered(&self, index: usize, event: &DeliveredEvent) -> EventContext {
        EventContext {
            index,
            trace_entry: self.trace.len(),
            cause: self.cause.clone(),
            payload_is_transient: self.payload_is_transient,
            can_be_resent: self.can_be_resent,
            missed: event.missed.clone(),
            // Whoever replays one delivery for every automation is waiting for the answer.
            skips_debounce: self.replay.is_some_and(|replay| replay.only.is_none()),
            is_replay: self.replay.is_some(),
        }
    }
}

/// Any automation can be called, whether or not it lists that as a when.
pub fn implicit_when(automation: &Automation, readings: &[Occurrence]) -> Option<When> {
    let source = readings.first()?.facts.source();
    let listed = automation.whens().iter().any(|when| when.source() == source);
    (source.descriptor().channel == Channel::Call && !listed)
        .then(|| When::accept(source, &Value::Null).ok())?
}

/// The Run button passes over the condition, which is about events: a press has no payload to meet it with.
pub fn selected<'a>(
    automation: &Automation,
    whens: impl Iterator<Item = &'a When>,
    readings: &'a [Occurrence],
    now: Timestamp,
) -> Selection<'a> {
    let pressed = readings.iter().any(|reading| reading.facts.source() == SourceKind::Manual);
    select(whens, automation.condition.as_deref().filter(|_| !pressed), readings, now)
}

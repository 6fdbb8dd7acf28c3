//! The events of logged deliveries, each with its one status for the automation, and counted once however often it came.

use std::collections::HashMap;

use super::{Check, CheckCause};
use crate::domain::clause::{Clause, ValueFault};
use crate::domain::guards::DecisionCause;
use crate::domain::keys::OwnerKey;
use crate::domain::outcome::{Outcome, RunStatus};
use crate::domain::runs::WaitingFor;
use crate::domain::sentence::Sentence;
use crate::domain::sources::{Channel, Facts, When};
use crate::domain::status::{EventStatus, RunState};
use crate::domain::trace::{EventKey, TraceResult};
use crate::engine::prospects::Prospect;
use crate::engine::recording;
use crate::explain::prelude::*;
use crate::manage::second_chances::{EventRef, Outlook};
use crate::manage::statuses;
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::deliveries::Delivery;
use crate::store::ledger::heard;

const READ_AT_ONCE: usize = 50;
/// One delivery can bring thousands of events, so reading stops after the deliveries that reach this many.
const MAX_EVENTS_READ: usize = 5000;

/// What became of an event, as finely as Why not? tells causes apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Fate {
    /// It did not get to the guards.
    PassedOver(TraceResult),
    /// A comparison could not be made.
    Unfit(ValueFault),
    /// With `STARTED` or `BATCHED`, its run has not gone wrong.
    Decided(Outcome),
    RunFailed,
    /// Its run waits for a person.
    RunWaiting,
    RunWaitingForBudget,
    RunSkipped,
}

impl Fate {
    pub(super) fn passed_over(result: TraceResult, clauses: &[Clause]) -> Self {
        let failed = clauses.iter().find(|clause| !clause.holds);
        let fault = failed.and_then(|clause| clause.fault).filter(|_| result == TraceResult::Filtered);
        fault.map_or(Self::PassedOver(result), Self::Unfit)
    }

    pub(super) fn decided(outcome: Outcome, run: Option<&RunState>) -> Self {
        match run.filter(|_| outcome.has_run()) {
            Some(run) if run.status.is_failure() => Self::RunFailed,
            Some(run) if run.status == RunStatus::Skipped => Self::RunSkipped,
            Some(run)
                if run.status == RunStatus::Waiting
                    && run.waiting_for.is_some_and(WaitingFor::is_a_person) =>
            {
                Self::RunWaiting
            }
            Some(run) if run.waiting_for == Some(WaitingFor::Budget) => Self::RunWaitingForBudget,
            _ => Self::Decided(outcome),
        }
    }

    pub(super) fn cause(self) -> &'static str {
        match self {
            Self::PassedOver(result) => result.as_str(),
            Self::Unfit(ValueFault::Missing) => CheckCause::MissingValue.as_str(),
            Self::Unfit(ValueFault::WrongType) => CheckCause::WrongType.as_str(),
            Self::Unfit(ValueFault::NotKept) => CheckCause::NotKept.as_str(),
            Self::Decided(outcome) => outcome.as_str(),
            Self::RunFailed => CheckCause::RunFailed.as_str(),
            Self::RunWaiting | Self::RunWaitingForBudget => CheckCause::RunWaiting.as_str(),
            Self::RunSkipped => CheckCause::RunSkipped.as_str(),
        }
    }

    pub(super) fn is_selected(self) -> bool {
        !matches!(self, Self::PassedOver(_) | Self::Unfit(_))
    }

    pub fn has_started(self) -> bool {
        matches!(
            self,
            Self::Decided(Outcome::Started | Outcome::Batched)
                | Self::RunFailed
                | Self::RunWaiting
                | Self::RunWaitingForBudget
                | Self::RunSkipped
        )
    }
}

/// One event, and what has become of it for the automation.
#[derive(Debug, Clone)]
pub(super) struct Event {
    pub summary: String,
    /// The sender's id for it.
    pub sender_id: Option<String>,
    /// What the automation's source read of it.
    pub facts: Option<Facts>,
    pub owner_key: OwnerKey,
    /// `None` once the delivery has left the log.
    pub delivery_id: Option<DeliveryId>,
    /// Its place among the delivery's recorded events.
    pub index: Option<usize>,
    pub arrived_at: Timestamp,
    pub last_sent_at: Timestamp,
    pub resends: i64,
    /// What to call its kind, if the automation does not listen for that kind.
    pub other_kind: Option<String>,
    pub fate: Fate,
    pub reason: Sentence,
    /// The clauses that ruled it out.
    pub clauses: Vec<Clause>,
    /// The automation's current decision about it.
    pub decision_id: Option<DecisionId>,
    pub cause: Option<DecisionCause>,
    pub run: Option<RunState>,
    /// Set once Why not? has tried it against things as they are now.
    pub outlook: Option<Outlook>,
}

impl Event {
    /// A resend asks again for an event that has had no run, and says nothing new about one that has.
    pub fn at(&self) -> Timestamp {
        if self.fate.has_started() { self.arrived_at } else { self.last_sent_at }
    }

    /// Whether the sender has named both alike. A name that is only the body's digest holds for a short time.
    pub fn is_sending_of(&self, other: &Self) -> bool {
        let lapse = || self.facts.as_ref()?.keys().identity_lapses;
        self.sender_id.is_some()
            && self.sender_id == other.sender_id
            && self.owner_key == other.owner_key
            && self.summary == other.summary
            && lapse().is_none_or(|lapse| self.arrived_at.distance(other.arrived_at) < lapse)
    }

    /// `None` if it has started, is held, or was never read.
    pub fn retaken_as(&self) -> Option<EventRef> {
        if self.fate.has_started() || self.fate == Fate::Decided(Outcome::Held) {
            return None;
        }
        let logged = || Some(EventRef::Logged(self.delivery_id.clone()?, self.index?));
        self.decision_id.clone().map(EventRef::Decided).or_else(logged)
    }

    /// What would become of it now, if that is known and would be no run. Otherwise what did become of it.
    pub fn standing(&self) -> Fate {
        let Some(Outlook::Known(prospect)) = &self.outlook else { return self.fate };
        match &**prospect {
            Prospect::Decided { cause, .. } if !lets_through(cause) => Fate::Decided(cause.outcome()),
            Prospect::PassedOver { result, clauses, .. } => Fate::passed_over(*result, clauses),
            Prospect::Duplicate => Fate::PassedOver(TraceResult::Duplicate),
            Prospect::Decided { .. } | Prospect::Refused(_) => self.fate,
        }
    }

    /// The page that says most about it.
    pub fn page(&self) -> (&'static str, String) {
        match (self.run.as_ref().filter(|_| self.fate.has_started()), &self.decision_id, &self.delivery_id) {
            (Some(run), ..) => ("The run", format!("/runs/{}", run.id)),
            (None, Some(id), _) => ("The decision", format!("/admin/decisions/{id}")),
            (None, None, Some(id)) => ("The delivery", format!("/deliveries/{id}")),
            (None, None, None) => ("Deliveries", "/deliveries".to_owned()),
        }
    }

    /// The check, with this event as its evidence.
    pub fn showing(&self, check: Check) -> Check {
        let (label, path) = self.page();
        check.shown_by(label, path, self.at())
    }
}

/// Whether the guards would start a run, or hold the event for something other than a pause.
pub(super) fn lets_through(cause: &DecisionCause) -> bool {
    cause.outcome() == Outcome::Started || cause.held_for().is_some_and(|held_for| !held_for.is_suspension())
}

/// The reading of an event that the automation listens for, or else what to call the event's kind.
pub(super) fn own_reading<'a>(
    automation: &Automation,
    endpoint: Option<&EndpointId>,
    readings: &'a [Facts],
) -> Result<&'a Facts, Option<String>> {
    let mut kind = None;
    for facts in readings.iter().filter(|facts| facts.ignored().is_none()) {
        if facts.source().descriptor().channel == Channel::Call {
            return Ok(facts);
        }
        let hears = |when: &&When| {
            when.source() == facts.source() && when.endpoint().is_none_or(|id| Some(id) == endpoint)
        };
        for when in automation.whens().iter().filter(hears) {
            let Some(other) = when.other_kind(facts) else { return Ok(facts) };
            kind.get_or_insert(other);
        }
    }
    Err(kind)
}

/// The events of these deliveries, newest first, and how many of the deliveries were read. `ids` are newest first too.
pub(super) fn of_deliveries(
    tx: &mut Transaction<'_>,
    automation: &Automation,
    ids: &[DeliveryId],
) -> Result<(Vec<Event>, usize)> {
    let (visibility, mut events, mut read) = (tx.actor.visibility(tx.catalog), Vec::new(), 0);
    for ids in ids.chunks(READ_AT_ONCE) {
        if events.len() >= MAX_EVENTS_READ {
            break;
        }
        read += ids.len();
        let mut rows = heard::with_events(tx.conn, ids)?;
        rows.retain(|(row, _)| {
            visibility.covers(row.team_id.as_ref(), row.connection_id.as_ref())
                && row.is_open_to(&automation.id)
        });
        let (mut deliveries, recordings): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        let statuses = statuses::of(tx, deliveries.iter_mut(), Some(&automation.id))?;
        for ((delivery, recording), statuses) in deliveries.iter().zip(recordings).zip(statuses) {
            events
                .extend(of_delivery(automation, delivery, recording.as_deref(), statuses).into_iter().rev());
        }
    }
    Ok((without_resends(events), read))
}

fn of_delivery(
    automation: &Automation,
    delivery: &Delivery,
    recording: Option<&str>,
    statuses: Vec<EventStatus>,
) -> Vec<Event> {
    let recorded = recording.and_then(recording::facts).unwrap_or_default();
    let keys = EventKey::each(recorded.iter().map(|(id, _)| id.as_deref()));
    let unheard = |sender_id: Option<String>| Event {
        summary: delivery.summary.clone(),
        sender_id,
        facts: None,
        owner_key: delivery.owner_key.clone(),
        delivery_id: Some(delivery.id.clone()),
        index: None,
        arrived_at: delivery.received_at,
        last_sent_at: delivery.received_at,
        resends: 0,
        other_kind: Some(delivery.event.clone()),
        fate: Fate::PassedOver(TraceResult::Ignored),
        reason: "The automation did not listen there when it arrived.".into(),
        clauses: Vec::new(),
        decision_id: None,
        cause: None,
        run: None,
        outlook: None,
    };
    let mut events = Vec::new();
    for (index, (id, readings)) in recorded.iter().enumerate() {
        let own = own_reading(automation, delivery.endpoint_id.as_ref(), readings);
        let facts = own.as_ref().ok().copied().or(readings.first());
        events.push(Event {
            summary: facts.map_or_else(|| delivery.summary.clone(), Facts::summary),
            facts: facts.cloned(),
            index: Some(index),
            other_kind: own.err().map(|kind| kind.unwrap_or_else(|| delivery.event.clone())),
            ..unheard(id.clone())
        });
    }
    let places: HashMap<&EventKey, usize> = keys.iter().zip(0..).collect();
    for status in statuses {
        let index = places.get(&status.event).copied().unwrap_or_else(|| {
            events.push(unheard(status.event.id.clone()));
            events.len() - 1
        });
        events[index].take_status(automation, status);
    }
    events
}

impl Event {
    /// An event whose delivery has left the log.
    pub fn of_decision(decision: Decision) -> Self {
        Self {
            reason: decision.explanation(),
            facts: Facts::read(decision.source, &decision.facts).ok(),
            summary: decision.summary,
            sender_id: None,
            owner_key: decision.owner_key,
            delivery_id: None,
            index: None,
            arrived_at: decision.created_at,
            last_sent_at: decision.created_at,
            resends: 0,
            other_kind: None,
            fate: Fate::Decided(decision.outcome),
            clauses: Vec::new(),
            decision_id: Some(decision.id),
            cause: decision.cause.map(|cause| cause.0),
            run: None,
            outlook: None,
        }
    }

    fn take_status(&mut self, automation: &Automation, status: EventStatus) {
        let EventStatus { result, outcome, reason, mut clauses, decision, run, .. } = status;
        let decision = decision.filter(|decision| decision.automation_id == automation.id);
        let outcome = outcome.filter(|_| result == TraceResult::Decided || decision.is_some());
        clauses.retain(|clause| outcome.is_none() && !clause.holds);
        self.fate = match outcome {
            Some(outcome) => Fate::decided(outcome, run.as_ref()),
            None => Fate::passed_over(result, &clauses),
        };
        // Nobody can tell the kind of what could not be read, and what the automation once selected was its own.
        if outcome.is_some() || result == TraceResult::Refused {
            self.other_kind = None;
        }
        (self.reason, self.clauses, self.run) = (reason, clauses, run);
        if let Some(decision) = decision {
            self.reason = decision.explanation();
            (self.decision_id, self.cause) = (Some(decision.id), decision.cause);
            self.resends = (result == TraceResult::Duplicate).into();
        }
    }
}

/// Joins the sendings of each event. They share a decision, or the sender's id if one of them has no decision.
fn without_resends(sendings: Vec<Event>) -> Vec<Event> {
    let mut events = Vec::<Event>::new();
    let (mut by_decision, mut by_name) = (HashMap::<DecisionId, usize>::new(), HashMap::<_, usize>::new());
    let mut times_sent = Vec::<i64>::new();
    for sending in sendings {
        let name =
            sending.sender_id.clone().map(|id| (sending.owner_key.clone(), id, sending.summary.clone()));
        let decided = sending.decision_id.as_ref().and_then(|id| by_decision.get(id));
        let named = name.as_ref().and_then(|name| by_name.get(name));
        let named = named.filter(|index| {
            let event = &events[**index];
            (sending.decision_id.is_none() || event.decision_id.is_none()) && sending.is_sending_of(event)
        });
        let index = decided.or(named).copied().unwrap_or(events.len());
        by_decision.extend(sending.decision_id.clone().map(|id| (id, index)));
        by_name.extend(name.map(|name| (name, index)));
        let Some(event) = events.get_mut(index) else {
            events.push(sending);
            times_sent.push(1);
            continue;
        };
        times_sent[index] += 1;
        if sending.decision_id.is_some() {
            *event = Event { last_sent_at: event.last_sent_at, ..sending };
        }
    }
    for (event, times) in events.iter_mut().zip(times_sent) {
        event.resends = event.resends.max(times - 1);
    }
    events.sort_by_key(|event| std::cmp::Reverse(event.at()));
    events
}

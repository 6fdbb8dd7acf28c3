//! Taking chosen events through one automation again, and saying beforehand what would become of them.
//!
//! An event that has a decision is decided again. One that has none is replayed, without the rest of its delivery.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::overtaken::Finder;
use super::prelude::*;
use super::{automations, decisions, deliveries, replays, retaking};
use crate::domain::outcome::Outcome;
use crate::domain::payload::unpacked_bytes;
use crate::domain::sentence::{Sentence, sentence};
use crate::engine::prospects::{self, Prospect, SecondChance};
use crate::engine::{DecisionReceipt, DeliveryTarget, Replay};
use crate::store::ledger::decisions::{Decision, PackedOccurrence};
use crate::store::ledger::deliveries::LoggedDelivery;
use crate::store::models::{Automation, Owner};

/// How many events one request may take again.
pub const MAX_EVENTS: usize = 500;

/// An event that can be taken again. It is written as a decision's id, or as `dlv_…:0` for a delivery's first event.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(inline)]
pub enum EventRef {
    Decided(DecisionId),
    Logged(DeliveryId, usize),
}

impl fmt::Display for EventRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decided(id) => write!(f, "{id}"),
            Self::Logged(id, index) => write!(f, "{id}:{index}"),
        }
    }
}

impl FromStr for EventRef {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((delivery, index)) = text.split_once(':') else { return text.parse().map(Self::Decided) };
        let index =
            index.trim().parse().map_err(|_| "needs the event's number after the colon".to_owned())?;
        Ok(Self::Logged(delivery.parse()?, index))
    }
}

impl TryFrom<String> for EventRef {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<EventRef> for String {
    fn from(event: EventRef) -> Self {
        event.to_string()
    }
}

impl EventRef {
    fn index(&self) -> Option<usize> {
        if let Self::Logged(_, index) = self { Some(*index) } else { None }
    }

    fn is_replayed_with(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Logged(one, _), Self::Logged(other, _)) if one == other)
    }
}

/// What can be said beforehand about taking an event again.
#[derive(Debug, Clone)]
pub enum Outlook {
    Known(Box<Prospect>),
    /// Its body is gone, so it can be neither tried nor taken.
    NoBody,
    /// The events before it used up the bytes that may be read.
    NotTried,
}

/// Whether the caller may take these events again, as far as that depends on the caller and the automation.
pub(crate) fn may_take(tx: &mut Transaction<'_>, automation: &Automation, events: &[EventRef]) -> bool {
    let team =
        tx.catalog.team_of(&automation.owner()).map_or(Owner::Platform, |team| Owner::Team(team.id.clone()));
    let (replays_some, decides_some) =
        (events.iter().any(|it| it.index().is_some()), events.iter().any(|it| it.index().is_none()));
    replays::replayable(tx, &automation.id).is_ok()
        && (!replays_some || tx.access(&team) == Access::Manage)
        && (!decides_some || automations::check_launch(tx, automation).is_ok())
}

fn replay_for(tx: &Transaction<'_>, automation: &Automation, logged: LoggedDelivery) -> Result<Replay> {
    let mut places = DeliveryTarget::heard_by(tx.catalog, automation).into_iter();
    let place = places.find(|place| place.received(tx.catalog, &logged.delivery));
    let place = place
        .ok_or_else(|| Code::NotRetryable.because("The automation does not listen where this arrived."))?;
    Ok(Replay { logged: Arc::new(logged), place, only: Some(automation.id.clone()) })
}

/// Loads events that are taken together, and counts their bodies against `bytes_left`.
fn load(
    tx: &mut Transaction<'_>,
    automation: &Automation,
    events: &[EventRef],
    bytes_left: &mut usize,
) -> Result<Result<SecondChance, Outlook>> {
    let refused = |why: String| Outlook::Known(Box::new(Prospect::Refused(why)));
    Ok(match events.first().filter(|_| *bytes_left > 0) {
        None => Err(Outlook::NotTried),
        Some(EventRef::Decided(id)) => {
            let decision = match decisions::find(tx, id) {
                // A reader may see a delivery and not the decision that it led to.
                Err(problem) if problem.code == Code::NotFound => {
                    return Ok(Err(refused("Only the team that owns its decision can take it.".to_owned())));
                }
                found => found?,
            };
            if !Decision::has_payload(tx.conn, id)? {
                return Ok(Err(Outlook::NoBody));
            }
            let is_spent = decision.retried_at.map(|_| "It has been decided again since.".to_owned());
            if let Some(why) = is_spent.or_else(|| retaking::decide_again_obstacle(tx, &decision)) {
                return Ok(Err(refused(why)));
            }
            let packed = PackedOccurrence::of(tx.conn, id)?;
            *bytes_left = bytes_left.saturating_sub(packed.body_bytes());
            let occurrence = packed.unpack().map_err(|problem| refused(problem.to_string()));
            occurrence.map(|occurrence| SecondChance::Decision(Box::new((decision, occurrence))))
        }
        Some(EventRef::Logged(id, _)) => {
            let logged = deliveries::find(tx, id, Access::Read)?;
            let Some(body) = &logged.body else { return Ok(Err(Outlook::NoBody)) };
            *bytes_left = bytes_left.saturating_sub(unpacked_bytes(body).unwrap_or(0));
            let indexes = events.iter().filter_map(EventRef::index).collect();
            let replay = replay_for(tx, automation, logged).map_err(|problem| refused(problem.to_string()));
            replay.map(|replay| SecondChance::Events(Box::new(replay), indexes))
        }
    })
}

/// One outlook for each event, in order.
pub(crate) fn foresee(
    tx: &mut Transaction<'_>,
    automation: &Automation,
    events: &[EventRef],
    bytes_left: &mut usize,
) -> Result<Vec<Outlook>> {
    let (mut chances, mut early) = (Vec::new(), Vec::new());
    for together in events.chunk_by(EventRef::is_replayed_with) {
        let outlook = load(tx, automation, together, bytes_left)?.map(|chance| chances.push(chance)).err();
        early.extend(together.iter().map(|_| outlook.clone()));
    }
    let prospects = prospects::foresee(tx.conn, tx.catalog, &chances, tx.now)?;
    let mut known = prospects.into_iter().map(|prospect| Outlook::Known(Box::new(prospect)));
    Ok(early.into_iter().filter_map(|outlook| outlook.or_else(|| known.next())).collect())
}

/// What to know before taking these events again, if newer ones have overtaken any of them.
pub(crate) fn caution(
    tx: &mut Transaction<'_>,
    automation: &Automation,
    events: &[EventRef],
) -> Result<Option<Sentence>> {
    let (mut finder, mut newer) = (Finder::default(), Vec::new());
    for together in events.chunk_by(EventRef::is_replayed_with) {
        match &together[0] {
            EventRef::Decided(id) => {
                let decision = decisions::find(tx, id)?;
                newer.extend(finder.newer_than(tx, &decision)?);
            }
            EventRef::Logged(id, _) => {
                let logged = deliveries::find(tx, id, Access::Read)?;
                let replay = replay_for(tx, automation, logged)?;
                let overtaken = finder.in_replay(tx, &replay)?.into_iter();
                let chosen =
                    overtaken.filter(|it| together.iter().any(|event| event.index() == Some(it.index)));
                newer.extend(chosen.map(|it| it.overtaken_by));
            }
        }
    }
    Ok(newer.last().map(|last| match events.len() {
        1 => last.warning(),
        _ => sentence![format!("Newer events have overtaken {} of these. ", newer.len()), last.warning()],
    }))
}

/// The events to take again, in the order in which to take them.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChosenEvents {
    pub events: Vec<EventRef>,
}

/// What became of an event that was to be taken again.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RetakenEvent {
    pub event: EventRef,
    /// `None` if it got no new decision, for example because someone else had just taken it.
    pub outcome: Option<Outcome>,
    pub reason: Sentence,
    pub decision_id: Option<DecisionId>,
    pub run_id: Option<RunId>,
}

impl RetakenEvent {
    fn left(event: &EventRef, reason: impl Into<Sentence>) -> Self {
        Self { event: event.clone(), outcome: None, reason: reason.into(), decision_id: None, run_id: None }
    }

    fn decided(event: &EventRef, decided: &DecisionReceipt) -> Self {
        if decided.duplicate {
            return Self::left(event, "It has started a run or is held, and nothing starts twice.");
        }
        Self {
            outcome: Some(decided.outcome),
            decision_id: Some(decided.id.clone()),
            run_id: decided.run_id.clone(),
            ..Self::left(event, &decided.reason)
        }
    }
}

/// Takes each event again. One that can no longer be taken is reported, and does not stop the others.
pub async fn take(caller: &Caller, id: AutomationId, chosen: ChosenEvents) -> Result<Vec<RetakenEvent>> {
    let asked = id.clone();
    caller.read(move |tx| replays::replayable(tx, &asked).map(drop)).await?;
    if !(1..=MAX_EVENTS).contains(&chosen.events.len()) {
        return Err(
            Code::InvalidRequest.at("events", format!("must have between 1 and {MAX_EVENTS} entries"))
        );
    }
    let mut items = Vec::new();
    for together in chosen.events.chunk_by(EventRef::is_replayed_with) {
        let taken = match &together[0] {
            EventRef::Decided(decision) => decide_again(caller, &id, decision).await,
            EventRef::Logged(delivery, _) => replay(caller, &id, delivery, together).await,
        };
        match taken {
            Ok(taken) => items.extend(taken),
            Err(problem) if matches!(problem.code, Code::NotRetryable | Code::NotFound) => {
                items.extend(together.iter().map(|event| RetakenEvent::left(event, problem.to_string())));
            }
            Err(problem) => return Err(problem),
        }
    }
    Ok(items)
}

async fn decide_again(
    caller: &Caller,
    automation: &AutomationId,
    id: &DecisionId,
) -> Result<Vec<RetakenEvent>> {
    let decided = decisions::retry(caller, automation.clone(), id.clone()).await?;
    Ok(vec![RetakenEvent {
        event: EventRef::Decided(id.clone()),
        outcome: Some(decided.outcome),
        reason: decided.reason,
        decision_id: Some(decided.id),
        run_id: decided.run_id,
    }])
}

async fn replay(
    caller: &Caller,
    automation: &AutomationId,
    id: &DeliveryId,
    events: &[EventRef],
) -> Result<Vec<RetakenEvent>> {
    let (automation, asked) = (automation.clone(), id.clone());
    let found = caller.read(move |tx| {
        let automation = replays::replayable(tx, &automation)?;
        let logged = deliveries::find(tx, &asked, Access::Manage)?;
        replay_for(tx, automation, logged)
    });
    let replay = found.await?;
    let summary = replay.logged.delivery.summary.clone();
    let receipt =
        caller.engine.replay_events(replay, events.iter().filter_map(EventRef::index).collect()).await?;
    let taken = |event: &EventRef| match receipt.decisions.iter().find(|it| Some(it.event) == event.index()) {
        Some(decided) => RetakenEvent::decided(event, decided),
        None => RetakenEvent::left(event, "The automation does not select it."),
    };
    let items = Vec::from_iter(events.iter().map(taken));
    let after = json!({ "outcomes": Vec::from_iter(items.iter().filter_map(|item| item.outcome)) });
    caller.audit(AuditAction::Replay, (AuditKind::Delivery, id.as_str(), &summary), after).await?;
    Ok(items)
}

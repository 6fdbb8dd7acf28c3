//! Replaying logged deliveries: one for every automation that listens, or many for one automation.
//!
//! A bulk replay is a series of steps, each of which says where the next begins. Repeating a step starts nothing
//! twice, so one that is cut off is simply carried on or begun again. A script may ask for the steps itself, and
//! `bulk::replay` has the server take them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::overtaken::{Finder, NewerEvent, OvertakenEvent};
use super::prelude::*;
use super::{automations, deliveries, statuses};
use crate::domain::bulk::{ReplayScope, is_limited};
use crate::domain::outcome::Outcome;
use crate::domain::sentence::Sentence;
use crate::domain::status::EventStatus;
use crate::domain::trace::TraceResult;
use crate::engine::calls::require_enabled;
use crate::engine::{DeliveryTarget, Receipt, Replay};
use crate::store::ledger::deliveries::{DeliveryRange, LoggedDelivery};
use crate::store::models::Automation;

const READ_AT_ONCE: usize = 100;
/// A step ends when it has found this many to replay, or has looked at this many.
pub(super) const STEP: (usize, i64) = (50, 1000);
/// A preview holds up other decisions while it is worked out, so it covers no more than this.
const PREVIEW: (usize, i64) = (300, 10_000);

/// A request for one step of replaying an automation's deliveries.
#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct BulkReplay {
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Replays only deliveries that the automation last gave this outcome.
    pub outcome: Option<Outcome>,
    /// Replays only deliveries that last got no further than this.
    pub result: Option<TraceResult>,
    /// Replays only deliveries that a limit or a budget dropped.
    #[serde(default)]
    pub limited: bool,
    /// The `next` of the step before.
    pub cursor: Option<DeliveryId>,
    /// Decides, and then undoes it all.
    #[serde(default)]
    pub preview: bool,
}

/// What an automation made of one replayed event.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Replayed")]
pub struct ReplayedEvent {
    pub delivery_id: DeliveryId,
    pub received_at: Timestamp,
    pub summary: String,
    pub result: TraceResult,
    pub outcome: Option<Outcome>,
    pub reason: Sentence,
    pub decision_id: Option<DecisionId>,
    pub run_id: Option<RunId>,
    /// The newer event that had overtaken it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overtaken_by: Option<NewerEvent>,
}

/// The result of one step of a bulk replay.
#[derive(Debug, Default, Serialize, schemars::JsonSchema)]
#[schemars(rename = "ReplayStep")]
#[serde(rename_all = "camelCase")]
pub struct ReplayStep {
    /// How many of the new decisions have each outcome.
    pub counts: BTreeMap<Outcome, i64>,
    pub items: Vec<ReplayedEvent>,
    /// How many deliveries it looked at, and how many are left.
    pub examined: i64,
    pub remaining: i64,
    /// How many it could not replay, for example because their bodies are gone.
    pub unusable: i64,
    pub next: Option<DeliveryId>,
}

fn replayed(
    replay: &Replay,
    receipt: Receipt,
    overtaken: &[OvertakenEvent],
    is_real: bool,
) -> Vec<ReplayedEvent> {
    let delivery = &replay.logged.delivery;
    let passed_over = |(result, reason): (TraceResult, String)| ReplayedEvent {
        delivery_id: delivery.id.clone(),
        received_at: delivery.received_at,
        summary: delivery.summary.clone(),
        result,
        outcome: None,
        reason: reason.into(),
        decision_id: None,
        run_id: None,
        overtaken_by: None,
    };
    let newer: HashMap<_, _> =
        overtaken.iter().map(|it| ((it.index, &it.automation_id), &it.overtaken_by)).collect();
    let decided = receipt.decisions.into_iter().map(|decided| match decided.duplicate {
        true => ReplayedEvent {
            decision_id: Some(decided.id.clone()),
            ..passed_over((
                TraceResult::Duplicate,
                format!("{} Nothing starts twice.", decided.as_original()),
            ))
        },
        false => ReplayedEvent {
            overtaken_by: newer.get(&(decided.event, &decided.automation_id)).copied().cloned(),
            reason: decided.explanation(),
            outcome: Some(decided.outcome),
            decision_id: is_real.then_some(decided.id),
            run_id: decided.run_id.filter(|_| is_real),
            ..passed_over((TraceResult::Decided, String::new()))
        },
    });
    decided.chain(receipt.passed_over.map(passed_over)).collect()
}

/// Takes out what a duplicate says of an original that is another team's.
async fn withhold_originals(caller: &Caller, items: &mut [ReplayedEvent]) -> Result<()> {
    let duplicates = items.iter().filter(|item| item.result == TraceResult::Duplicate);
    let originals = Vec::from_iter(duplicates.filter_map(|item| item.decision_id.clone()));
    let hidden = caller.read(move |tx| statuses::hidden_among(tx, originals)).await?;
    for item in items {
        if item.decision_id.take_if(|id| hidden.contains(id)).is_some() {
            item.reason = statuses::TAKEN_ELSEWHERE.into();
        }
    }
    Ok(())
}

pub async fn one(caller: &Caller, id: DeliveryId) -> Result<Vec<ReplayedEvent>> {
    let found = caller.read(move |tx| {
        let logged = deliveries::find(tx, &id, Access::Manage)?;
        let place = DeliveryTarget::of_delivery(tx.catalog, &logged.delivery).ok_or_else(|| {
            Code::NotRetryable.because("No automation listens where this arrived. Make one, then replay it.")
        })?;
        let mut listeners =
            place.listeners(tx.catalog)?.into_iter().filter(|automation| automation.is_listening());
        listeners.try_for_each(|automation| automations::check_gate(tx, automation))?;
        let replay = Replay { logged: Arc::new(logged), place, only: None };
        Ok((Finder::default().in_replay(tx, &replay)?, replay))
    });
    let (overtaken, replay) = found.await?;
    let mut items = Vec::new();
    for receipt in caller.engine.replay(vec![replay.clone()]).await? {
        items.extend(replayed(&replay, receipt?, &overtaken, true));
    }
    withhold_originals(caller, &mut items).await?;
    let after = json!({ "outcomes": Vec::from_iter(items.iter().filter_map(|item| item.outcome)) });
    let delivery = &replay.logged.delivery;
    caller
        .audit(AuditAction::Replay, (AuditKind::Delivery, delivery.id.as_str(), &delivery.summary), after)
        .await?;
    Ok(items)
}

/// Whether the delivery may be wanted, judged by its statuses alone, which saves unpacking most bodies.
fn may_want(scope: &ReplayScope, logged: &LoggedDelivery, statuses: &[EventStatus]) -> bool {
    let mut own = statuses.iter().filter(|status| status.automation_id.is_some()).peekable();
    let is_open = |status: &EventStatus| {
        let outcome = status.outcome;
        // An event that was superseded or discarded is replayed only if the request asks for that outcome.
        let is_asked_for = match scope.outcome {
            Some(asked) => outcome == Some(asked),
            None => !matches!(outcome, Some(Outcome::Superseded | Outcome::Discarded)),
        };
        status.result != TraceResult::Duplicate
            && !outcome.is_some_and(Outcome::is_started_or_held)
            && is_asked_for
            && (!scope.limited || outcome.is_some_and(is_limited))
            && scope.result.is_none_or(|asked| asked == status.result)
    };
    let was_unheard = own.peek().is_none()
        && scope.outcome.is_none()
        && !scope.limited
        && scope.result.is_none_or(|asked| asked == TraceResult::Ignored);
    logged.events.is_some() && (was_unheard || own.any(is_open))
}

/// The automation, if the caller may replay for it now.
pub(super) fn replayable<'a>(tx: &Transaction<'a>, id: &AutomationId) -> Result<&'a Automation> {
    let automation = automations::find(tx, id, Access::Manage)?;
    require_enabled(automation)?;
    automations::check_gate(tx, automation).map(|()| automation)
}

/// The deliveries that are still to be looked at.
pub(super) fn range(
    tx: &Transaction<'_>,
    automation: &Automation,
    scope: &ReplayScope,
    cursor: Option<DeliveryId>,
) -> Result<DeliveryRange> {
    let (catalog, places) = (tx.catalog, DeliveryTarget::heard_by(tx.catalog, automation));
    Ok(DeliveryRange {
        team_id: catalog.team_of(&automation.owner()).map(|team| team.id.clone()),
        owner_keys: places.iter().map(|place| place.owner_key(catalog)).collect::<Result<_, _>>()?,
        after: cursor.or(scope.since.map(DeliveryId::floor)),
        until: scope.until.unwrap_or(tx.now),
    })
}

/// What one step has found.
#[derive(Default)]
pub(super) struct Gathered {
    pub replays: Vec<Replay>,
    pub examined: i64,
    /// Those that cannot be replayed, because their bodies are gone.
    pub unusable: Vec<DeliveryId>,
    pub is_at_end: bool,
}

/// Finds the next deliveries that the automation now selects, and moves the range past them.
pub(super) fn gather(
    tx: &mut Transaction<'_>,
    automation: &Automation,
    scope: &ReplayScope,
    range: &mut DeliveryRange,
    (most, most_examined): (usize, i64),
) -> Result<Gathered> {
    let (catalog, places) = (tx.catalog, DeliveryTarget::heard_by(tx.catalog, automation));
    let (mut found, mut batch) = (Gathered::default(), Vec::new().into_iter());
    while found.replays.len() < most && found.examined < most_examined {
        if batch.len() == 0 {
            let mut read = range.read(tx.conn, true, READ_AT_ONCE)?;
            let rows = read.iter_mut().map(|logged| &mut logged.delivery);
            let statuses = statuses::of(tx, rows, Some(&automation.id))?;
            batch = Vec::from_iter(read.into_iter().zip(statuses)).into_iter();
        }
        let Some((logged, statuses)) = batch.next() else {
            found.is_at_end = true;
            break;
        };
        (range.after, found.examined) = (Some(logged.delivery.id.clone()), found.examined + 1);
        let place = places.iter().find(|place| place.received(catalog, &logged.delivery));
        let Some(place) = place.filter(|_| may_want(scope, &logged, &statuses)).cloned() else { continue };
        let replay = Replay { logged: Arc::new(logged), place, only: Some(automation.id.clone()) };
        match replay.matching(catalog, tx.now) {
            Ok(entries) if entries.iter().any(|entry| entry.result == TraceResult::Decided) => {
                found.replays.push(replay)
            }
            Ok(_) => {}
            Err(problem) if problem.code == Code::NotRetryable => {
                found.unusable.push(replay.logged.delivery.id.clone())
            }
            Err(problem) => return Err(problem),
        }
    }
    Ok(found)
}

/// Runs one step of a bulk replay, oldest delivery first.
pub async fn bulk(caller: &Caller, id: AutomationId, asked: BulkReplay) -> Result<ReplayStep> {
    let BulkReplay { since, until, outcome, result, limited, cursor, preview } = asked;
    let (scope, is_real) = (ReplayScope { since, until, outcome, result, limited }, !preview);
    let gathered = caller.read(move |tx| {
        let automation = replayable(tx, &id)?;
        let mut range = range(tx, automation, &scope, cursor)?;
        let found = gather(tx, automation, &scope, &mut range, if preview { PREVIEW } else { STEP })?;
        let remaining = range.count(tx.conn)?;
        let step = ReplayStep {
            examined: found.examined,
            unusable: found.unusable.len() as i64,
            next: range.after.filter(|_| remaining > 0),
            remaining,
            ..ReplayStep::default()
        };
        let mut finder = Finder::default();
        let overtaken =
            found.replays.iter().map(|replay| finder.in_replay(tx, replay)).collect::<Result<Vec<_>>>()?;
        Ok((found.replays, overtaken, step, id, automation.name.clone()))
    });
    let (replays, overtaken, mut step, id, name) = gathered.await?;
    let receipts = match is_real {
        true => caller.engine.replay(replays.clone()).await?,
        false => caller.engine.rehearse(replays.clone()).await?,
    };
    for ((replay, overtaken), receipt) in replays.iter().zip(&overtaken).zip(receipts) {
        step.items.extend(replayed(replay, receipt?, overtaken, is_real));
    }
    withhold_originals(caller, &mut step.items).await?;
    step.items
        .iter()
        .filter_map(|item| item.outcome)
        .for_each(|outcome| *step.counts.entry(outcome).or_default() += 1);
    if is_real && !step.counts.is_empty() {
        let after = json!({ "decided": step.counts });
        caller.audit(AuditAction::Replay, (AuditKind::Automation, id.as_str(), &name), after).await?;
    }
    Ok(step)
}

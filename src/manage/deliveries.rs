//! Reading the delivery log. Members see traces; headers and bodies are for those who manage the owner.

use std::collections::HashMap;
use std::sync::Arc;

use super::overtaken::{Finder, OvertakenEvent};
use super::prelude::*;
use super::{automations, decisions, statuses};
use crate::domain::admission::Admission;
use crate::domain::headers::Headers;
use crate::domain::keys::OwnerKey;
use crate::domain::outcome::Outcome;
use crate::domain::payload::Payload;
use crate::domain::query::Query;
use crate::domain::selection::Selection;
use crate::domain::sources::jira;
use crate::domain::status::{self, EventStatus};
use crate::domain::trace::{EventKey, TraceEntry, TraceResult};
use crate::engine::{DeliveryTarget, Replay, recording};
use crate::store::ledger::deliveries::{Delivery, DeliveryFilter, LoggedDelivery};
use crate::store::models::Owner;

/// How many pages a list may read to fill one, when it has to leave rows out after reading them.
const MAX_READS: usize = 20;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeliveryView {
    pub id: DeliveryId,
    pub endpoint_id: Option<EndpointId>,
    pub owner_key: OwnerKey,
    pub owner_name: String,
    pub team_id: Option<TeamId>,
    pub connection_id: Option<ConnectionId>,
    pub event: String,
    pub summary: String,
    /// The result and the outcome of the status that has got furthest.
    pub result: TraceResult,
    pub outcome: Option<Outcome>,
    /// What has become of each event, for each automation.
    pub statuses: Vec<EventStatus>,
    pub trace: Vec<TraceEntry>,
    pub received_at: Timestamp,
    /// Lists leave out the headers and the body.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub headers: Option<Headers>,
    /// The URL's parameters, with a list for one that is repeated. It is left out if none was kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Value>,
    /// How it was let in. Null if it was logged by a version that did not record this.
    pub admission: Option<Admission>,
    /// Whether the reader can replay it now. Lists leave it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub can_replay: Option<bool>,
    /// What is in the way, for a reader who could replay it otherwise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cannot_replay_because: Option<String>,
    /// Its events that a replay would take again although newer ones have overtaken them, if the reader can replay it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overtaken: Vec<OvertakenEvent>,
    /// Whether the reader may create an automation from it.
    #[serde(skip)]
    pub can_automate: bool,
    /// What each event is about. Lists leave it out.
    #[serde(skip)]
    pub event_summaries: HashMap<EventKey, String>,
}

impl DeliveryView {
    pub fn was_checked(&self) -> bool {
        self.admission.is_some_and(Admission::is_checked)
    }

    /// The status that has got furthest.
    pub fn leading_status(&self) -> Option<&EventStatus> {
        self.statuses.iter().min_by_key(|status| status.progress())
    }
}

#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct DeliveryQuery {
    pub automation_id: Option<AutomationId>,
    pub connection_id: Option<ConnectionId>,
    pub endpoint_id: Option<EndpointId>,
    pub result: Option<TraceResult>,
    /// Text to find in the id, the summary or the facts. Bodies are not searched.
    pub q: Option<String>,
}

fn team_access(tx: &Transaction<'_>, delivery: &Delivery) -> Access {
    tx.access(&delivery.team_id.clone().map_or(Owner::Platform, Owner::Team))
}

/// Removes from the trace what this reader may not see.
pub(crate) fn withhold(tx: &Transaction<'_>, delivery: &mut Delivery) {
    // A team that the repository is shared with does not see the owning team's own automations.
    if team_access(tx, delivery) == Access::None {
        delivery.trace.0.retain(|entry| {
            entry.automation_id.as_ref().is_none_or(|id| automations::find(tx, id, Access::Read).is_ok())
        });
        for entry in delivery.trace.0.iter_mut().filter(|entry| entry.result == TraceResult::Shadowed) {
            entry.reason = "An older automation matched first.".to_owned();
        }
        delivery.result = status::result_of(&delivery.trace);
    }
    if DeliveryTarget::is_of_a_tracker(delivery) && team_access(tx, delivery) < Access::Manage {
        for entry in &mut delivery.trace.0 {
            jira::withhold_text(&mut Value::Null, &mut entry.clauses);
            if entry.result == TraceResult::Filtered {
                entry.reason = Selection { chosen: None, clauses: entry.clauses.clone() }.mismatch();
            }
        }
    }
}

/// Shows deliveries with their statuses, which are those of one automation if `only` names it.
pub(super) fn views(
    tx: &mut Transaction<'_>,
    mut deliveries: Vec<Delivery>,
    only: Option<&AutomationId>,
) -> Result<Vec<DeliveryView>> {
    let statuses = statuses::of(tx, &mut deliveries, only)?;
    Ok(deliveries
        .into_iter()
        .zip(statuses)
        .map(|(delivery, statuses)| view(tx, delivery, statuses))
        .collect())
}

fn view(tx: &Transaction<'_>, delivery: Delivery, statuses: Vec<EventStatus>) -> DeliveryView {
    let leading = statuses.iter().min_by_key(|status| status.progress());
    DeliveryView {
        owner_name: decisions::owner_name(tx, delivery.team_id.as_ref(), &delivery.owner_key),
        admission: delivery.admission.or(delivery.endpoint_id.is_none().then_some(Admission::Internal)),
        id: delivery.id,
        endpoint_id: delivery.endpoint_id,
        owner_key: delivery.owner_key,
        team_id: delivery.team_id,
        connection_id: delivery.connection_id,
        event: delivery.event,
        summary: delivery.summary,
        result: leading.map_or(delivery.result, |status| status.result),
        outcome: leading.and_then(|status| status.outcome),
        statuses,
        trace: delivery.trace.0,
        received_at: delivery.received_at,
        headers: None,
        query: None,
        body: None,
        can_replay: None,
        cannot_replay_because: None,
        overtaken: Vec::new(),
        can_automate: false,
        event_summaries: HashMap::new(),
    }
}

pub fn list(caller: &Caller, query: DeliveryQuery, window: PageOptions) -> TxFuture<'_, Page<DeliveryView>> {
    caller.read(move |tx| {
        let catalog = tx.catalog;
        let places = match (
            &query.connection_id,
            query.automation_id.as_ref().and_then(|id| catalog.automations.get(id)),
        ) {
            (Some(id), _) => {
                tx.access(&Owner::Repository(id.clone())).require(Access::Read, "repository")?;
                vec![DeliveryTarget::Repository(id.clone())]
            }
            (None, Some(automation)) if tx.access(&automation.owner()) != Access::None => {
                DeliveryTarget::heard_by(catalog, automation)
            }
            (None, _) => Vec::from_iter(query.automation_id.clone().map(DeliveryTarget::Automation)),
        };
        let filter = DeliveryFilter {
            owner_keys: places.iter().map(|place| place.owner_key(catalog)).collect::<Result<_, _>>()?,
            automation_id: query.automation_id,
            endpoint_id: query.endpoint_id,
            result: query.result,
            search: query.q,
        };
        let (visibility, limit) = (tx.actor.visibility(catalog), window.limit);
        let (mut window, mut shown) = (window, Page { items: Vec::new(), next: None });
        for _ in 0..MAX_READS {
            let Page { items, next } = Delivery::list(tx.conn, &visibility, &filter, &window)?;
            let is_full = items.len() == limit;
            let views = views(tx, items, filter.automation_id.as_ref())?.into_iter();
            shown.items.extend(views.filter(|view| query.result.is_none_or(|asked| asked == view.result)));
            shown.next = next;
            if !is_full || shown.next.is_none() || shown.items.len() >= limit {
                break;
            }
            window.cursor.clone_from(&shown.next);
        }
        if shown.items.len() > limit {
            shown.items.truncate(limit);
            shown.next = shown.items.last().map(|last| last.id.to_string());
        }
        Ok(shown)
    })
}

/// How far back the part of the delivery log that the reader may see goes.
#[derive(Debug, Clone, Copy, Default)]
pub struct DeliveryLogRange {
    pub days: u32,
    pub oldest: Option<Timestamp>,
    pub oldest_body: Option<Timestamp>,
}

pub fn reach(caller: &Caller) -> TxFuture<'_, DeliveryLogRange> {
    caller.read(|tx| {
        let visibility = tx.actor.visibility(tx.catalog);
        Ok(DeliveryLogRange {
            days: Settings::of(tx.catalog, None).number(Setting::DeliveryRetentionDays).unwrap_or(0),
            oldest: Delivery::oldest(tx.conn, &visibility, false)?,
            oldest_body: Delivery::oldest(tx.conn, &visibility, true)?,
        })
    })
}

pub(crate) fn find(tx: &mut Transaction<'_>, id: &DeliveryId, wanted: Access) -> Result<LoggedDelivery> {
    let visibility = tx.actor.visibility(tx.catalog);
    let visible = |LoggedDelivery { delivery, .. }: &LoggedDelivery| {
        visibility.covers(delivery.team_id.as_ref(), delivery.connection_id.as_ref())
    };
    let logged =
        LoggedDelivery::find(tx.conn, id)?.filter(visible).ok_or_else(|| Problem::not_found("delivery"))?;
    team_access(tx, &logged.delivery).max(Access::Read).require(wanted, "delivery")?;
    Ok(logged)
}

fn event_summaries(logged: &LoggedDelivery) -> HashMap<EventKey, String> {
    let events = logged.events.as_deref().and_then(recording::facts).unwrap_or_default();
    let keys = EventKey::each(events.iter().map(|(id, _)| id.as_deref()));
    keys.into_iter()
        .zip(events)
        .filter_map(|(key, (_, facts))| Some((key, facts.first()?.summary())))
        .collect()
}

pub fn get(caller: &Caller, id: DeliveryId) -> TxFuture<'_, DeliveryView> {
    caller.read(move |tx| {
        let logged = find(tx, &id, Access::Read)?;
        let obstacle = super::retaking::replay_obstacle(tx, &logged);
        let is_open = !recording::open_events(&logged, false).is_empty();
        let place = DeliveryTarget::of_delivery(tx.catalog, &logged.delivery)
            .filter(|_| obstacle.is_none() && team_access(tx, &logged.delivery) == Access::Manage);
        let overtaken =
            match place.map(|place| Replay { logged: Arc::new(logged.clone()), place, only: None }) {
                Some(replay) => Finder::default().in_replay(tx, &replay)?,
                None => Vec::new(),
            };
        let event_summaries = event_summaries(&logged);
        let LoggedDelivery { mut delivery, body: packed, query, .. } = logged;
        let statuses = statuses::of(tx, std::slice::from_mut(&mut delivery), None)?.concat();
        let manages = team_access(tx, &delivery) == Access::Manage;
        let headers = manages.then(|| delivery.headers.0.clone());
        let body = packed
            .filter(|_| manages)
            .and_then(|packed| Payload::unpack(&packed).ok())
            .map(|payload| payload.json().clone());
        let (can_replay, cannot_replay_because) =
            (Some(manages && obstacle.is_none()), obstacle.filter(|_| manages));
        Ok(DeliveryView {
            headers,
            query: query.filter(|_| manages).map(|raw| Query::parse(&raw).to_json()),
            body,
            can_replay,
            cannot_replay_because,
            overtaken,
            can_automate: manages && is_open,
            event_summaries,
            ..view(tx, delivery, statuses)
        })
    })
}

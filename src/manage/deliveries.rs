//! Reading the delivery log. Members see traces; headers and bodies are for those who manage the owner.

use super::prelude::*;
use super::{automations, decisions};
use crate::domain::admission::Admission;
use crate::domain::headers::Headers;
use crate::domain::keys::OwnerKey;
use crate::domain::outcome::Outcome;
use crate::domain::payload::Payload;
use crate::domain::selection::Selection;
use crate::domain::sources::jira;
use crate::domain::trace::{TraceEntry, TraceResult};
use crate::engine::{DeliveryTarget, recording};
use crate::store::ledger::deliveries::{Delivery, DeliveryFilter, LoggedDelivery};
use crate::store::ledger::history;
use crate::store::models::Owner;
use crate::store::{Conn, QueryResult};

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
    pub result: TraceResult,
    pub trace: Vec<TraceEntry>,
    pub received_at: Timestamp,
    /// Lists leave out the headers and the body.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub headers: Option<Headers>,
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
    /// Whether the reader may create an automation from it.
    #[serde(skip)]
    pub can_automate: bool,
}

impl DeliveryView {
    pub fn was_checked(&self) -> bool {
        self.admission.is_some_and(Admission::is_checked)
    }

    /// The entry of its trace that got furthest.
    pub fn furthest_entry(&self) -> Option<&TraceEntry> {
        self.trace.iter().min_by_key(|entry| (entry.result, entry.outcome))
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
        delivery.result =
            delivery.trace.iter().map(|entry| entry.result).min().unwrap_or(TraceResult::Ignored);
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

/// Updates held entries of the traces, which were written on arrival, with what their decisions have since become.
pub(super) fn follow_held<'a>(
    conn: &mut Conn,
    deliveries: impl IntoIterator<Item = &'a mut Delivery>,
) -> QueryResult<()> {
    let entries = deliveries.into_iter().flat_map(|delivery| &mut delivery.trace.0);
    let held: Vec<&mut TraceEntry> = entries
        .filter(|entry| entry.result == TraceResult::Decided && entry.outcome == Some(Outcome::Held))
        .collect();
    let ids: Vec<_> = held.iter().filter_map(|entry| entry.decision_id.as_ref()).collect();
    let decisions = history::decisions(conn, &ids)?;
    for entry in held {
        if let Some(decision) = entry.decision_id.as_ref().and_then(|id| decisions.get(id)) {
            (entry.outcome, entry.reason) = (Some(decision.outcome), decision.reason.clone());
        }
    }
    Ok(())
}

pub(super) fn view(tx: &Transaction<'_>, mut delivery: Delivery) -> DeliveryView {
    withhold(tx, &mut delivery);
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
        result: delivery.result,
        trace: delivery.trace.0,
        received_at: delivery.received_at,
        headers: None,
        body: None,
        can_replay: None,
        cannot_replay_because: None,
        can_automate: false,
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
        let mut page = Delivery::list(tx.conn, &tx.actor.visibility(catalog), &filter, &window)?;
        follow_held(tx.conn, &mut page.items)?;
        let mut page = page.map(|delivery| view(tx, delivery));
        page.items.retain(|shown| query.result.is_none_or(|asked| asked == shown.result));
        Ok(page)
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

pub fn get(caller: &Caller, id: DeliveryId) -> TxFuture<'_, DeliveryView> {
    caller.read(move |tx| {
        let logged = find(tx, &id, Access::Read)?;
        let obstacle = super::retaking::replay_obstacle(tx, &logged);
        let is_open = !recording::open_readings(&logged, false).is_empty();
        let LoggedDelivery { mut delivery, body: packed, .. } = logged;
        follow_held(tx.conn, [&mut delivery])?;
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
            body,
            can_replay,
            cannot_replay_because,
            can_automate: manages && is_open,
            ..view(tx, delivery)
        })
    })
}

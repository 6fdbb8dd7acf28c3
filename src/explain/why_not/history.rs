//! Looking back through the log for the events of an automation's own kind, past those of other kinds.

use std::collections::{BTreeMap, BTreeSet};

use super::events::{self, Event, own_reading};
use crate::domain::keys::OwnerKey;
use crate::domain::trace::TraceResult;
use crate::engine::{DeliveryTarget, recording};
use crate::explain::prelude::*;
use crate::store::ledger::PageOptions;
use crate::store::ledger::heard::{self, DeliveryGlimpse};

/// How many deliveries of any kind are looked through.
const MAX_LOOKED_AT: usize = 5000;
const GLIMPSED_AT_ONCE: usize = 100;
const MAX_OTHER_KINDS: usize = 50;

/// A kind of event that came where the automation listens, and that it does not listen for.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct OtherKind {
    pub kind: String,
    pub count: i64,
}

/// How much of the log was looked through.
#[derive(Debug, Clone, Default, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LookBack {
    pub deliveries: usize,
    /// When the oldest of them arrived.
    pub since: Option<Timestamp>,
    /// False if the log has older deliveries, of which only those with a recent decision were read.
    pub is_whole: bool,
}

/// What has come lately where an automation listens.
#[derive(Default)]
pub(super) struct History {
    /// The events of its own kind, newest first.
    pub events: Vec<Event>,
    /// Commonest first.
    pub other_kinds: Vec<OtherKind>,
    /// The latest event of another kind. It is read only if none of the automation's own kind has come.
    pub latest_other: Option<Event>,
    /// When the latest delivery of any kind arrived, and through which endpoint.
    pub last_at: Option<Timestamp>,
    pub last_endpoint: Option<EndpointId>,
    pub look_back: LookBack,
}

pub(super) fn owner_keys(tx: &Transaction<'_>, automation: &Automation) -> Result<Vec<OwnerKey>> {
    DeliveryTarget::heard_by(tx.catalog, automation).iter().map(|place| place.owner_key(tx.catalog)).collect()
}

/// For each of the delivery's events, what to call its kind if the automation does not listen for it.
fn kinds(automation: &Automation, glimpse: &DeliveryGlimpse) -> Vec<Option<String>> {
    let recorded = glimpse.events.as_deref().and_then(recording::facts).unwrap_or_default();
    if recorded.is_empty() {
        return vec![(glimpse.result != TraceResult::Refused).then(|| glimpse.event.clone())];
    }
    let readings =
        recorded.iter().map(|(_, readings)| own_reading(automation, glimpse.endpoint_id.as_ref(), readings));
    readings.map(|own| own.err().map(|kind| kind.unwrap_or_else(|| glimpse.event.clone()))).collect()
}

impl History {
    /// Reads the newest `depth` deliveries of the automation's own kind, and those of its newest `depth` decisions.
    pub fn read(tx: &mut Transaction<'_>, automation: &Automation, depth: usize) -> Result<Self> {
        let newest = PageOptions::before(DeliveryId::horizon(tx.now).as_str(), MAX_LOOKED_AT);
        let window = PageOptions { reach: Some(MAX_LOOKED_AT as i64), ..newest };
        let (visibility, places) = (tx.actor.visibility(tx.catalog), owner_keys(tx, automation)?);
        let found = heard::ids(tx.conn, &visibility, automation, &places, &window)?;

        let (mut history, mut own, mut counts) =
            (Self::default(), BTreeSet::new(), BTreeMap::<String, i64>::new());
        let mut newest = None;
        for ids in found.items.chunks(GLIMPSED_AT_ONCE) {
            if own.len() >= depth {
                break;
            }
            for glimpse in heard::glimpses(tx.conn, ids)? {
                for kind in kinds(automation, &glimpse) {
                    match kind {
                        Some(kind) => *counts.entry(kind).or_default() += 1,
                        None => drop(own.insert(glimpse.id.clone())),
                    }
                }
                history.look_back.deliveries += 1;
                history.look_back.since = Some(glimpse.received_at);
                if newest.is_none() {
                    (history.last_at, history.last_endpoint) =
                        (Some(glimpse.received_at), glimpse.endpoint_id);
                    newest = Some(glimpse.id);
                }
            }
        }
        own.extend(heard::decided(tx.conn, &automation.id, tx.now, depth)?);
        let own = Vec::from_iter(own.into_iter().rev());
        let (mut events, read) = events::of_deliveries(tx, automation, &own)?;
        events.retain(|event| event.other_kind.is_none());
        if events.is_empty() {
            history.latest_other =
                events::of_deliveries(tx, automation, newest.as_slice())?.0.into_iter().next();
        }

        let made = DeliveryId::floor(automation.created_at);
        history.look_back.is_whole = read == own.len()
            && history.look_back.deliveries == found.items.len()
            && found.next.is_none_or(|next| next.as_str() < made.as_str());
        let mut other_kinds =
            Vec::from_iter(counts.into_iter().map(|(kind, count)| OtherKind { kind, count }));
        other_kinds.sort_by_key(|kind| -kind.count);
        other_kinds.truncate(MAX_OTHER_KINDS);
        Ok(Self { events, other_kinds, ..history })
    }
}

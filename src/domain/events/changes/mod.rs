//! The format `changes`: a database's change records, and the events that an application emits beside them.

mod extended;
mod record;
mod rule;
mod rules;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::extended::simplified;
pub use self::record::{Operation, Record, RecordError};
use self::record::{id_text, without_schema};
pub use self::rule::{ChangeRule, SuppressRule};
pub use self::rules::{ChangeRules, EventIds, KEY_IDS, MAX_RULES};
use super::EndpointSpec;
use super::envelope::{content_digest, key};
use super::locator::{Locator, get_or_create};
use super::read::MAX_CHANGES;

use crate::domain::problem::{Code, Result};
use crate::domain::time::Timestamp;
use crate::domain::trace::TraceResult;

pub const TABLE_ID: &str = "tableId";

/// One named event, as the ledger keeps it. The record's values stay in the payload.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Change {
    pub event: String,
    pub id: String,
    /// The id is the record's digest, which an equal change made later has too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub known_by_content: bool,
    pub collection: Option<String>,
    pub operation: Operation,
    pub tenant: Option<String>,
    /// What it is about, such as `document/4f0e`.
    pub entity: Option<String>,
    pub ids: BTreeMap<String, String>,
    pub actor_id: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed_fields: Vec<String>,
    pub time: Option<Timestamp>,
    /// The rule's suppression. It is applied once, on arrival, so it is not stored.
    #[serde(skip)]
    pub suppress: Option<SuppressRule>,
}

impl Change {
    /// Returns the key that detects duplicates. Two tenants may number their events alike, and a record may be two events.
    pub fn identity(&self) -> String {
        key(self.tenant.iter().chain([&self.event, &self.id]).map(String::as_str))
    }

    /// Returns the tenant and entity as one key. A change with no entity uses its own id, so that no other replaces it.
    pub fn scope(&self) -> String {
        key(self.tenant.iter().chain([self.entity.as_ref().unwrap_or(&self.id)]).map(String::as_str))
    }

    /// Every name under which a run may have said that it writes this.
    pub fn entities(&self) -> impl Iterator<Item = &str> {
        let entity = self.entity.as_deref();
        let bare = entity.and_then(|entity| Some(entity.split_once('/')?.1));
        entity.into_iter().chain(bare).chain(self.ids.values().map(String::as_str))
    }
}

/// One element of a request to a `changes` endpoint, with the events that the rules made of it.
#[derive(Debug)]
pub struct ChangeItem<'a> {
    pub id: Option<String>,
    pub sent: &'a Value,
    /// Its first event, or else what kind of record it is.
    pub name: String,
    /// The events it is, or why it starts nothing.
    pub changes: Result<Vec<Change>, (TraceResult, String)>,
}

impl EndpointSpec {
    pub fn read_changes<'a>(&self, body: &'a Value, now: Timestamp) -> Result<Vec<ChangeItem<'a>>> {
        let elements = body.as_array().map_or(std::slice::from_ref(body), Vec::as_slice);
        if elements.len() > MAX_CHANGES {
            let count = elements.len();
            return Err(Code::InvalidEvent
                .because(format!("The body holds {count} changes. Send at most {MAX_CHANGES} in a call.")));
        }
        let read = |(index, sent): (usize, &'a Value)| match Record::read(sent) {
            Ok(record) => Ok(self.item(sent, &record, now)),
            Err(RecordError::Noise(what)) => {
                let reason = format!("This is {what}, not a change to any data.");
                Ok(ChangeItem { id: None, sent, name: what, changes: Err((TraceResult::Ignored, reason)) })
            }
            Err(RecordError::Malformed(fault)) => {
                let holder =
                    if body.is_array() { format!("Item {}", index + 1) } else { "The body".to_owned() };
                Err(Code::InvalidEvent.because(format!("{holder} {fault}.")))
            }
        };
        elements.iter().enumerate().map(read).collect()
    }

    fn item<'a>(&self, sent: &'a Value, record: &Record, now: Timestamp) -> ChangeItem<'a> {
        let id = record.id.clone().unwrap_or_else(|| content_digest(sent));
        let named = self.rules.name(record, &id, now).map_err(|reason| (TraceResult::Ignored, reason));
        let changes = named.and_then(|mut changes| {
            let tenant = self.tenant(sent, record).map_err(|reason| (TraceResult::Refused, reason))?;
            changes.iter_mut().for_each(|change| change.tenant.clone_from(&tenant));
            Ok(changes)
        });
        let name =
            changes.iter().flatten().next().map_or_else(|| record.in_words(), |first| first.event.clone());
        ChangeItem { id: Some(id), sent, name, changes }
    }

    pub fn has_tenants(&self) -> bool {
        !self.tenant_pointer.is_empty()
    }

    /// Looks in what was sent, then in the record, so that one pointer serves every sender and operation.
    fn tenant(&self, sent: &Value, record: &Record) -> Result<Option<String>, String> {
        if !self.has_tenants() {
            return Ok(None);
        }
        let ids = json!(record.ids);
        let holders: Vec<&Value> =
            [sent, without_schema(sent), &ids].into_iter().chain(record.states()).collect();
        let found = self.tenant_pointer.places().find_map(|place| {
            let Locator::Body(pointer) = place else { return None };
            let mut values = holders.iter().filter_map(|holder| pointer.get(holder)).map(simplified);
            values.find_map(|value| id_text(&value).filter(|_| value.is_string() || value.is_number()))
        });
        found.map(Some).ok_or_else(|| {
            let place = self.tenant_pointer.written().concat();
            let fix =
                if record.is_partial { "Have the sender add the whole record" } else { "Send one there" };
            format!("The change has no tenant at {place}. {fix}, or change the endpoint's tenantPointer.")
        })
    }

    /// Builds a sample body. It is an emitted event, since those need no particular table.
    pub(super) fn sample_change(&self, id: &str) -> Value {
        let event = self.rules.events().first().copied().unwrap_or("orders.updated");
        let carried = self.rules.carried(event).unwrap_or_default();
        let ids: BTreeMap<_, _> = carried.ids.into_iter().map(|name| (name, "sample")).collect();
        let mut body = json!({ "event": event, "id": id, "ids": ids, "data": { "message": "Hello" } });
        if let Some(Locator::Body(pointer)) = self.tenant_pointer.places().next() {
            *get_or_create(&mut body, &pointer.members()) = "sample".into();
        }
        body
    }
}

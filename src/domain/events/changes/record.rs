//! Reads the change formats of MongoDB, Debezium, Supabase and applications into one type.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::extended::{instant, simplified};
use crate::domain::events::envelope::{bounded, content_digest};
use crate::domain::json;
use crate::domain::problem::Code;
use crate::domain::string_enum::string_enum;
use crate::domain::text::{clip, plain};
use crate::domain::time::Timestamp;

pub(super) const MAX_IDS: usize = 20;
const MAX_NAME_CHARS: usize = 100;
/// The most parts that a dotted field name in MongoDB's `updatedFields` may have.
const MAX_FIELD_DEPTH: usize = 20;
/// What Debezium sends for a large value that PostgreSQL left out because it did not change.
const UNAVAILABLE: &str = "__debezium_unavailable_value";

string_enum! {
    /// What a change did to its record.
    Operation {
        Insert = "insert",
        Update = "update",
        Delete = "delete",
        /// The application reports the event itself.
        Emit = "emit",
    }
}

/// One database change, or one event that an application emitted, whichever sender reported it.
#[derive(Debug, Clone)]
pub struct Record {
    /// `None` if the sender has nothing that tells one change from an equal one.
    pub id: Option<String>,
    pub operation: Operation,
    /// The table or collection, or an emitted event's name.
    pub name: String,
    /// The schema or database that the table is in.
    pub namespace: Option<String>,
    /// The primary key.
    pub key: Option<String>,
    pub before: Option<Value>,
    /// The record after the change, or an emitted event's `data`.
    pub after: Option<Value>,
    /// `after` holds only the key and what changed.
    pub is_partial: bool,
    /// The dotted names of the fields that changed, or `None` if the sender does not say.
    pub changed: Option<Vec<String>>,
    pub time: Option<Timestamp>,
    /// The ids that an emitted event came with.
    pub ids: BTreeMap<String, String>,
    pub actor: Option<String>,
    /// The row and the document that the change is about, if the sender adds them.
    pub row: Option<Value>,
    pub document: Option<Value>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RecordError {
    /// The element is part of a sender's stream but changes no data. The text says what it is.
    Noise(String),
    /// The element cannot be read. The text completes "It …".
    Malformed(String),
}

/// An id as it is stored and compared. A compound one is its digest.
pub(super) fn id_text(value: &Value) -> Option<String> {
    let text = if value.is_object() || value.is_array() { content_digest(value) } else { plain(value) };
    Some(text.trim().to_owned()).filter(|text| !text.is_empty()).map(bounded)
}

/// A Debezium envelope comes alone, or beside its schema.
pub(super) fn without_schema(element: &Value) -> &Value {
    element.get("payload").filter(|_| element.get("schema").is_some()).unwrap_or(element)
}

fn name_at(element: &Value, pointer: &str) -> Option<String> {
    let name = element.pointer(pointer)?.as_str()?.trim();
    (!name.is_empty()).then(|| clip(name, MAX_NAME_CHARS))
}

fn required_name(element: &Value, pointer: &str) -> Result<String, RecordError> {
    name_at(element, pointer).ok_or_else(|| RecordError::Malformed(format!("has no name at {pointer}")))
}

/// Debezium's MongoDB connector sends documents as JSON text.
fn object(value: &Value) -> Option<Value> {
    match value {
        Value::String(text) => json::parse(text, 0, Code::InvalidEvent).ok().map(|inner| simplified(&inner)),
        other => Some(simplified(other)),
    }
    .filter(Value::is_object)
}

impl Record {
    pub fn read(sent: &Value) -> Result<Self, RecordError> {
        let element = without_schema(sent);
        let has = |member: &str| element.get(member).is_some();
        let mut record = if has("operationType") {
            Self::of_mongodb(element)?
        } else if has("op") && has("source") {
            Self::of_debezium(element)?
        } else if has("type") && has("table") {
            Self::of_supabase(element)?
        } else if has("event") {
            Self::of_application(element)?
        } else {
            return Err(unknown(element));
        };
        let added = |member: &str| {
            [sent, element, &element["data"]].into_iter().find_map(|holder| object(holder.get(member)?))
        };
        (record.row, record.document) = (added("row"), added("document"));
        record.actor = id_text(&simplified(&sent["actorId"]));
        if record.key.is_none() && record.operation != Operation::Emit {
            let found = record.states().find_map(|state| id_text(state.get("_id").or(state.get("id"))?));
            record.key = found;
        }
        if let (None, Some(before), Some(after)) = (&record.changed, &record.before, &record.after) {
            record.changed = Some(differing(before, after));
        }
        Ok(record)
    }

    fn new(operation: Operation, name: String, before: &Value, after: &Value) -> Self {
        Self {
            id: None,
            operation,
            name,
            namespace: None,
            key: None,
            before: object(before),
            after: object(after),
            is_partial: false,
            changed: None,
            time: None,
            ids: BTreeMap::new(),
            actor: None,
            row: None,
            document: None,
        }
    }

    fn of_mongodb(event: &Value) -> Result<Self, RecordError> {
        let operation = match plain(&event["operationType"]).to_ascii_lowercase().as_str() {
            "insert" => Operation::Insert,
            "update" | "replace" => Operation::Update,
            "delete" => Operation::Delete,
            other => return Err(RecordError::Noise(format!("MongoDB's `{}` event", clip(other, 40)))),
        };
        let name = required_name(event, "/ns/coll")?;
        let key = simplified(&event["documentKey"]);
        let mut record = Self {
            id: id_text(event["_id"].get("_data").unwrap_or(&event["_id"])),
            namespace: name_at(event, "/ns/db"),
            key: id_text(&key["_id"]),
            time: instant(&simplified(&event["wallTime"])),
            ..Self::new(operation, name, &event["fullDocumentBeforeChange"], &event["fullDocument"])
        };
        record.lay_over(&event["updateDescription"], key);
        Ok(record)
    }

    fn of_debezium(envelope: &Value) -> Result<Self, RecordError> {
        let operation = match envelope["op"].as_str().unwrap_or_default() {
            "c" => Operation::Insert,
            "u" => Operation::Update,
            "d" => Operation::Delete,
            "r" => return Err(RecordError::Noise("a row of Debezium's snapshot".into())),
            other => return Err(RecordError::Noise(format!("Debezium's `{}` event", clip(other, 40)))),
        };
        let name = name_at(envelope, "/source/collection")
            .map_or_else(|| required_name(envelope, "/source/table"), Ok)?;
        // After a restart the same change comes again with another processing time and sequence.
        let mut position = envelope["source"].clone();
        position.as_object_mut().map(|source| source.remove("sequence"));
        let (before, after) = (&envelope["before"], &envelope["after"]);
        let mut record = Self {
            id: Some(content_digest(&json!([position, operation, before, after]))),
            namespace: name_at(envelope, "/source/schema").or_else(|| name_at(envelope, "/source/db")),
            time: instant(&envelope["source"]["ts_ms"]),
            ..Self::new(operation, name, before, after)
        };
        if let (Some(before), Some(Value::Object(after))) = (&record.before, &mut record.after) {
            for (column, value) in after.iter_mut().filter(|(_, value)| **value == UNAVAILABLE) {
                *value = before[column].clone();
            }
        }
        record.lay_over(&envelope["updateDescription"], Value::Null);
        Ok(record)
    }

    fn of_supabase(call: &Value) -> Result<Self, RecordError> {
        let operation = plain(&call["type"]).parse().ok().filter(|operation| *operation != Operation::Emit);
        let operation = operation.ok_or_else(|| {
            RecordError::Malformed("has a type that is not INSERT, UPDATE or DELETE".into())
        })?;
        Ok(Self {
            namespace: name_at(call, "/schema"),
            ..Self::new(operation, required_name(call, "/table")?, &call["old_record"], &call["record"])
        })
    }

    fn of_application(event: &Value) -> Result<Self, RecordError> {
        let ids = match simplified(&event["ids"]) {
            Value::Null => Map::new(),
            Value::Object(ids) if ids.len() <= MAX_IDS => ids,
            _ => {
                return Err(RecordError::Malformed(format!(
                    "has ids that are not an object of at most {MAX_IDS}"
                )));
            }
        };
        let named = |(name, id): (&String, &Value)| Some((clip(name, MAX_NAME_CHARS), id_text(id)?));
        Ok(Self {
            id: id_text(&simplified(&event["id"])),
            ids: ids.iter().filter_map(named).collect(),
            ..Self::new(Operation::Emit, required_name(event, "/event")?, &Value::Null, &event["data"])
        })
    }

    /// Takes the changed fields from an `updateDescription`. The document beside one is looked up later and may
    /// be newer, so the described values are laid over it.
    fn lay_over(&mut self, description: &Value, key: Value) {
        if !description.is_object() {
            return;
        }
        let updated = object(&description["updatedFields"]).unwrap_or_default();
        let listed = |member: &str| description[member].as_array().into_iter().flatten();
        let removed = listed("removedFields").map(|field| (plain(field), Value::Null));
        let set =
            updated.as_object().into_iter().flatten().map(|(field, value)| (field.clone(), value.clone()));
        self.is_partial = self.after.is_none();
        let after = self.after.get_or_insert(if key.is_object() { key } else { json!({}) });
        let mut changed: Vec<String> = listed("truncatedArrays").map(|list| plain(&list["field"])).collect();
        for (field, value) in set.chain(removed) {
            if let Some(place) = place_of(after, &field) {
                *place = value;
            }
            changed.push(field);
        }
        self.changed = Some(changed);
    }

    /// Describes the record, as in "update in orders".
    pub(super) fn in_words(&self) -> String {
        match self.operation {
            Operation::Emit => format!("emitted {}", self.name),
            operation => format!("{operation} in {}", self.name),
        }
    }

    /// The record after the change, then before it.
    pub(super) fn states(&self) -> impl Iterator<Item = &Value> {
        self.after.iter().chain(&self.before)
    }

    /// The whole record as last known.
    pub fn latest(&self) -> Option<&Value> {
        self.states().next().filter(|_| !self.is_partial)
    }

    /// The top-level fields that changed, each once.
    pub(super) fn changed_fields(&self) -> Vec<String> {
        const MOST: usize = 50;
        let mut fields = Vec::new();
        for field in self.changed.iter().flatten() {
            let field = clip(field.split('.').next().unwrap_or_default(), MAX_NAME_CHARS);
            if fields.len() < MOST && !fields.contains(&field) {
                fields.push(field);
            }
        }
        fields
    }
}

fn unknown(element: &Value) -> RecordError {
    let has = |member: &str| element.get(member).is_some();
    let is_heartbeat = has("ts_ms") && element.as_object().is_some_and(|members| members.len() == 1);
    if element.is_null() {
        RecordError::Noise("a tombstone".into())
    } else if is_heartbeat || has("ddl") || has("tableChanges") || has("data_collections") {
        RecordError::Noise("Debezium's own bookkeeping".into())
    } else {
        RecordError::Malformed(
            "is not a MongoDB change event (operationType), a Debezium envelope (op, source), a Supabase \
             webhook (type, table) or an emitted event (event)"
                .into(),
        )
    }
}

/// Where a dotted field is, making the objects that lead to it.
fn place_of<'a>(document: &'a mut Value, field: &str) -> Option<&'a mut Value> {
    if field.split('.').count() > MAX_FIELD_DEPTH || field.contains(json::RESERVED_MEMBER) {
        return None;
    }
    field.split('.').try_fold(document, |holder, name| match holder {
        Value::Array(items) => items.get_mut(name.parse::<usize>().ok()?),
        Value::Object(_) | Value::Null => Some(&mut holder[name]),
        _ => None,
    })
}

fn differing(before: &Value, after: &Value) -> Vec<String> {
    let names = |state: &Value| Vec::from_iter(state.as_object().into_iter().flat_map(Map::keys).cloned());
    let removed = names(before).into_iter().filter(|name| after.get(name).is_none());
    names(after).into_iter().chain(removed).filter(|name| before[name] != after[name]).collect()
}

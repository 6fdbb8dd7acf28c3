//! What a condition or a step can read of a change.

use serde_json::{Map, Value, json};

use crate::domain::events::changes::{Change, Record, TABLE_ID};
use crate::domain::inputs::Inputs;
use crate::domain::placeholder::Path;
use crate::domain::sources::SourceKind;
use crate::domain::sources::descriptor::members;

/// Each slot under `trigger` that is about one thing, and the id of that thing.
const THINGS: [(&str, &str); 8] = [
    ("document", "documentId"),
    ("row", "rowId"),
    ("clause", "blockId"),
    ("table", TABLE_ID),
    ("column", "columnId"),
    ("project", "projectId"),
    ("member", "memberId"),
    ("version", "versionId"),
];

/// The id without which a change leaves this path empty.
pub fn id_behind(path: &Path) -> Option<&str> {
    let of_slot = |slot: &str| THINGS.iter().find(|(name, _)| *name == slot).map(|(_, id)| *id);
    match (path.root.as_str(), path.first_member()) {
        ("trigger", Some("versionName")) => of_slot("version"),
        ("trigger", Some(slot)) | (slot @ ("document" | "row"), _) => of_slot(slot),
        ("ids", id) => id,
        (key, _) => THINGS.iter().map(|(_, id)| *id).find(|id| *id == key),
    }
}

/// A row's values and the types that its sender gave them, both by column.
#[derive(Default)]
struct Row {
    label: Option<Value>,
    values: Map<String, Value>,
    types: Map<String, Value>,
}

impl Row {
    /// `{label?, cells}` or the cells alone. A cell is a plain value or `{type, value}`.
    fn typed(row: &Value) -> Self {
        let cells = row.get("cells").and_then(Value::as_object);
        let mut read = Self { label: cells.and(row.get("label")).cloned(), ..Self::default() };
        for (column, cell) in cells.or(row.as_object()).into_iter().flatten() {
            let kind = cell.get("resultType").or(cell.get("type")).filter(|kind| kind.is_string());
            // A relation holds other rows' ids. Given their labels, it compares as a choice does.
            let (kind, value) = match (kind, cell.get("labels")) {
                (Some(_), Some(labels)) => (Some(json!("select")), labels),
                (Some(kind), None) => (Some(kind.clone()), &cell["value"]),
                (None, _) => (None, cell),
            };
            if kind.as_ref().is_some_and(|kind| kind == "identifier") {
                read.label.get_or_insert(value.clone());
            }
            read.types.extend(kind.map(|kind| (column.clone(), kind)));
            read.values.insert(column.clone(), value.clone());
        }
        read
    }

    fn supplied(record: &Record) -> Option<Self> {
        let with_cells = record.latest().filter(|data| data["cells"].is_object());
        record.row.as_ref().or(with_cells).map(Self::typed)
    }

    /// A record is its own row unless it belongs to some other table, whose cells are then kept elsewhere.
    fn of(change: &Change, record: &Record) -> Option<Self> {
        let table = change.ids.get(TABLE_ID);
        let is_own_table = table.is_some() && table == change.collection.as_ref();
        if !is_own_table && !change.ids.contains_key("rowId") {
            return None;
        }
        let data = record.latest().filter(|_| is_own_table || table.is_none());
        Self::supplied(record)
            .or_else(|| Some(Self { values: data?.as_object()?.clone(), ..Self::default() }))
    }
}

/// The types of the cells that a sender supplied with a record.
pub fn column_types(record: &Record) -> Map<String, Value> {
    Row::supplied(record).unwrap_or_default().types
}

/// The record of a clause or a signature is not its document, though it may share the document's key.
fn document<'a>(change: &Change, record: &'a Record) -> Option<&'a Value> {
    let id = change.ids.get("documentId")?;
    let is_itself = |data: &&Value| {
        record.key.as_ref() == Some(id)
            && (data.get("documentId").is_none() || change.ids.get(TABLE_ID) == change.collection.as_ref())
    };
    record.document.as_ref().or(record.latest().filter(is_itself))
}

pub(super) fn of(change: &Change, payload: &Value) -> Inputs {
    let record = Record::read(payload).ok();
    let record = record.as_ref();
    let (row, latest) = (record.and_then(|record| Row::of(change, record)), record.and_then(Record::latest));
    let version_name = latest.and_then(|data| data.get("versionName")).or(payload.get("versionName"));
    let mut trigger = json!({
        "source": SourceKind::DataChange,
        "event": change.event,
        "actor": change.actor_id,
        "versionName": version_name.cloned().unwrap_or_else(|| json!(change.ids.get("versionName"))),
        "previous": record.and_then(|record| record.before.as_ref()),
    });
    let mut keys = members(json!({
        "event": change.event,
        "eventId": change.id,
        "tenant": change.tenant,
        "collection": change.collection,
        "operation": change.operation,
        "changedFields": change.changed_fields,
        "actorId": change.actor_id,
        "time": change.time,
        "ids": change.ids,
        "record": latest,
        "document": record.and_then(|record| document(change, record)),
        "row": row.as_ref().map(|row| &row.values),
        "columnTypes": row.as_ref().map(|row| &row.types),
    }));
    for (slot, id) in THINGS {
        trigger[slot] = json!(change.ids.get(id));
        keys.insert(id.to_owned(), trigger[slot].clone());
    }
    if let Some(label) = row.and_then(|row| row.label).filter(|label| !label.is_null()) {
        trigger["row"] = label;
    }
    keys.insert("trigger".to_owned(), trigger);
    keys
}

//! What the audit log records, and the sentences that its entries read as.

mod action;
mod change;
mod names;
mod summary;
mod values;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::action::{AuditAction, AuditKind};
pub use self::change::Change;
pub use self::names::{Names, kind_of_id};
pub use self::summary::AuditedChange;

/// A member that is true if a save replaced a secret, which no view shows.
pub const REPLACED_SECRET: &str = "replacedSecret";
/// The members that a sentence needs even when they stay as they were.
const CONTEXT: [&str; 8] = ["email", "role", "value", "kind", "label", "host", "login", "teamId"];

/// The facts of one entry. They are stored, and its sentence is made when it is read.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AuditDetail {
    /// The members that changed, as they were.
    pub before: Map<String, Value>,
    pub after: Map<String, Value>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    unchanged: Map<String, Value>,
    /// What the things that it mentions by id were called at the time.
    #[serde(skip_serializing_if = "Names::is_empty")]
    pub names: Names,
}

impl AuditDetail {
    /// Compares two states of a thing. Null stands for a state that does not exist.
    pub fn between(before: &Value, after: &Value) -> Self {
        let members = |view: &Value, wanted: &dyn Fn(&str) -> bool| {
            let mut members = view.as_object().cloned().unwrap_or_default();
            members.retain(|key, _| key != "canManage" && wanted(key));
            members
        };
        let differs = |key: &str| before[key] != after[key];
        Self {
            before: members(before, &differs),
            after: members(after, &differs),
            unchanged: members(after, &|key| CONTEXT.contains(&key) && !differs(key)),
            names: Names::default(),
        }
    }

    /// The ids that it mentions and has no name for.
    pub fn unnamed_ids(&self) -> Vec<String> {
        let mut ids = Vec::new();
        let members = [&self.before, &self.after, &self.unchanged].into_iter().flatten();
        for (_, value) in members.filter(|(key, _)| *key == "teamId" || change::is_shown(key)) {
            names::gather_ids(value, &mut ids);
        }
        ids.sort();
        ids.dedup();
        ids.retain(|id| self.names.get(id).is_none());
        ids
    }

    fn old(&self, key: &str) -> &Value {
        self.before.get(key).unwrap_or(&Value::Null)
    }

    fn new_value(&self, key: &str) -> &Value {
        self.after.get(key).unwrap_or(&Value::Null)
    }

    /// The latest value that a member is known to have had.
    fn latest(&self, key: &str) -> &Value {
        let mut known =
            [&self.after, &self.unchanged, &self.before].into_iter().filter_map(|side| side.get(key));
        known.find(|value| !value.is_null()).unwrap_or(&Value::Null)
    }
}

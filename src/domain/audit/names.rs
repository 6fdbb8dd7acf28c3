//! Names in place of ids.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::AuditKind;
use crate::domain::text::is_ascii_word;

/// What things were called, by their ids. A run or a decision is called what its row shows.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Names(BTreeMap<String, String>);

impl Names {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, id: &str) -> Option<&str> {
        self.0.get(id).map(String::as_str)
    }

    pub fn insert(&mut self, id: String, name: String) {
        self.0.insert(id, name);
    }

    /// The name if `text` is an id, and otherwise the text itself.
    pub(super) fn in_words(&self, text: &str) -> String {
        match (self.get(text), kind_of_id(text)) {
            (Some(name), _) => name.to_owned(),
            (None, Some(kind)) => format!("a deleted {}", kind.noun()),
            (None, None) => text.to_owned(),
        }
    }
}

/// What an id names, if the text is the id of a part of the configuration.
pub fn kind_of_id(text: &str) -> Option<AuditKind> {
    let (prefix, rest) = text.split_once('_')?;
    let is_generated = rest.len() >= 16 && rest.starts_with('0') && is_ascii_word(rest, "");
    Some(match prefix {
        _ if !is_generated => return None,
        "org" => AuditKind::Organization,
        "team" => AuditKind::Team,
        "usr" => AuditKind::User,
        "con" => AuditKind::Connection,
        "ep" => AuditKind::Endpoint,
        "svc" => AuditKind::Service,
        "tpl" => AuditKind::WorkflowTemplate,
        "aut" => AuditKind::Automation,
        "mbx" => AuditKind::Mailbox,
        "cbe" => AuditKind::CallbackEndpoint,
        _ => return None,
    })
}

pub(super) fn gather_ids(value: &Value, ids: &mut Vec<String>) {
    match value {
        Value::String(text) if kind_of_id(text).is_some() => ids.push(text.clone()),
        Value::Array(items) => items.iter().for_each(|item| gather_ids(item, ids)),
        Value::Object(members) => members.values().for_each(|member| gather_ids(member, ids)),
        _ => {}
    }
}

//! An endpoint's ordered rules: the events they can name, and naming a record by them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::record::{Operation, Record};
use super::rule::{ChangeRule, is_key};
use super::{Change, TABLE_ID};
use crate::domain::events::envelope::bounded;
use crate::domain::invalid::Invalid;
use crate::domain::text::clip;
use crate::domain::time::Timestamp;

pub const MAX_RULES: usize = 200;
/// The ids of a change whose rule names none: its table, and its key as both a row's and a document's.
pub const KEY_IDS: [&str; 2] = ["rowId", "documentId"];

#[derive(Debug, Clone, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Rules")]
#[serde(transparent)]
pub struct ChangeRules(pub Vec<ChangeRule>);

impl PartialEq for ChangeRules {
    fn eq(&self, other: &Self) -> bool {
        json!(self) == json!(other)
    }
}

impl Eq for ChangeRules {}

/// The ids that an event can come with.
#[derive(Debug, Clone, Default)]
pub struct EventIds<'a> {
    pub ids: BTreeSet<&'a str>,
    /// The ids that exist before the event does, and so can be filtered on.
    pub known_ahead: BTreeSet<&'a str>,
    /// Whether the application chooses the ids, so that any may come.
    pub is_open: bool,
}

impl EventIds<'_> {
    pub fn has(&self, id: &str) -> bool {
        self.is_open || self.ids.contains(id)
    }
}

impl ChangeRules {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(in crate::domain::events) fn tidy(&mut self) -> Result<(), Invalid> {
        if self.0.len() > MAX_RULES {
            return Err(Invalid::new("rules", format!("must have at most {MAX_RULES} entries")));
        }
        for (index, rule) in self.0.iter_mut().enumerate() {
            rule.tidy().map_err(|invalid| invalid.within(&format!("rules[{index}]")))?;
        }
        for (index, rule) in self.0.iter().enumerate() {
            let mut suppressed = rule.suppress.iter().flat_map(|suppress| &suppress.events);
            if let Some(event) = suppressed.find(|event| self.naming(event).next().is_none()) {
                let message = format!("no rule names `{event}`, so {} cannot suppress it", rule.event);
                return Err(Invalid::new(format!("rules[{index}].suppress.events"), message));
            }
        }
        Ok(())
    }

    fn naming(&self, event: &str) -> impl Iterator<Item = &ChangeRule> {
        self.0.iter().filter(move |rule| !rule.ignore && rule.names(event))
    }

    /// Lists the events that the rules name, in the order of their first rules.
    pub fn events(&self) -> Vec<&str> {
        let mut events: Vec<&str> = Vec::new();
        for rule in self.0.iter().filter(|rule| !rule.ignore) {
            if !events.iter().any(|event| rule.names(event)) {
                events.push(&rule.event);
            }
        }
        events
    }

    /// The index of an earlier rule that leaves nothing for this one. It is no refusal, since moving a rule
    /// passes through such orders.
    pub fn shadowing(&self, index: usize) -> Option<usize> {
        let later = self.0.get(index)?;
        self.0[..index].iter().position(|earlier| earlier.shadows(later))
    }

    /// What makes the event, as a sentence for each rule.
    pub fn describe(&self, event: &str) -> String {
        self.naming(event).map(|rule| format!("{}.", rule.describe())).collect::<Vec<_>>().join(" ")
    }

    /// Returns the ids that an event comes with, or `None` if no rule names it. Without rules, any event may come.
    pub fn carried(&self, event: &str) -> Option<EventIds<'_>> {
        let mut carried = EventIds { is_open: self.is_empty(), ..EventIds::default() };
        for rule in self.naming(event) {
            let is_new = |is_own_key: bool| is_own_key && rule.operation == Some(Operation::Insert);
            let mut ids: Vec<_> = rule.ids.iter().map(|(id, at)| (id.as_str(), is_new(is_key(at)))).collect();
            match (ids.is_empty(), rule.is_emitted()) {
                (true, true) => carried.is_open = true,
                (true, false) => {
                    ids.extend(KEY_IDS.map(|id| (id, is_new(true))).into_iter().chain([(TABLE_ID, false)]))
                }
                (false, _) => {}
            }
            carried.ids.extend(ids.iter().map(|(id, _)| *id));
            carried.known_ahead.extend(ids.iter().filter(|(_, is_new)| !is_new).map(|(id, _)| *id));
        }
        (carried.is_open || !carried.ids.is_empty()).then_some(carried)
    }

    /// Returns the events that the rules make of a record, or why there are none.
    pub(super) fn name(&self, record: &Record, id: &str, now: Timestamp) -> Result<Vec<Change>, String> {
        if self.is_empty() {
            let event = match record.operation {
                Operation::Insert => format!("{}.created", record.name),
                Operation::Update => format!("{}.updated", record.name),
                Operation::Delete => format!("{}.deleted", record.name),
                Operation::Emit => record.name.clone(),
            };
            return Ok(vec![change(&ChangeRule { event, ..ChangeRule::default() }, record, id)]);
        }
        let mut changes: Vec<Change> = Vec::new();
        for (index, rule) in self.0.iter().enumerate().filter(|(_, rule)| rule.fits(record, now)) {
            if rule.ignore && changes.is_empty() {
                return Err(format!("Rule {} ignores this {}.", index + 1, record.in_words()));
            }
            if !rule.ignore && !changes.iter().any(|earlier| rule.names(&earlier.event)) {
                changes.push(change(rule, record, id));
            }
            if !rule.continues {
                break;
            }
        }
        if changes.is_empty() { Err(self.mismatch(record)) } else { Ok(changes) }
    }

    fn mismatch(&self, record: &Record) -> String {
        let fields = record.changed_fields();
        let changed = if fields.is_empty() {
            String::new()
        } else {
            format!(", which changed {}", clip(&fields.join(", "), 200))
        };
        let mut near = self.0.iter().filter(|rule| !rule.ignore && rule.covers(record));
        let lack = near.find_map(|rule| {
            Some(format!(
                " The rule for {} needs {}, which the sender left out.",
                rule.event,
                rule.lacks(record)?
            ))
        });
        format!("No rule fits this {}{changed}.{}", record.in_words(), lack.unwrap_or_default())
    }
}

fn change(rule: &ChangeRule, record: &Record, id: &str) -> Change {
    let is_emitted = record.operation == Operation::Emit;
    let found = |(name, pointer): (&String, _)| Some((name.clone(), ChangeRule::find(record, pointer)?));
    let mut ids: BTreeMap<String, String> = rule.ids.iter().filter_map(found).collect();
    ids.extend(record.ids.clone());
    if rule.ids.is_empty() && !is_emitted {
        ids.insert(TABLE_ID.to_owned(), record.name.clone());
        ids.extend(record.key.iter().flat_map(|key| KEY_IDS.map(|id| (id.to_owned(), key.clone()))));
    }
    let named = |(name, id): (&String, &String)| format!("{}/{id}", name.strip_suffix("Id").unwrap_or(name));
    let entity = match ids.get_key_value(&rule.entity) {
        Some(chosen) => Some(named(chosen)),
        None if is_emitted => (!ids.is_empty()).then(|| ids.iter().map(named).collect::<Vec<_>>().join(" ")),
        None => record.key.as_ref().map(|key| format!("{}/{key}", record.name)),
    };
    Change {
        event: rule.event.clone(),
        id: id.to_owned(),
        known_by_content: record.id.is_none(),
        collection: (!is_emitted).then(|| record.name.clone()),
        operation: record.operation,
        tenant: None,
        entity: entity.map(bounded),
        actor_id: record.actor.clone().or_else(|| ChangeRule::find(record, rule.actor.as_ref()?)),
        changed_fields: record.changed_fields(),
        time: record.time,
        suppress: rule.suppress.clone(),
        ids,
    }
}

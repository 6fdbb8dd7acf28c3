//! One rule of a `changes` endpoint: which records it matches, and which event it names them.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::record::{MAX_IDS, Operation, Record, id_text};
use crate::domain::condition::{Comparison, ComparisonKind, MAX_COMPARISONS, Pointer};
use crate::domain::invalid::Invalid;
use crate::domain::placeholder::{Path, Scope};
use crate::domain::text::{clip, either, plain};
use crate::domain::time::{Timestamp, span_in_words};
use crate::domain::validate::{self, tidy_list};

const MAX_SUPPRESS_SECONDS: u32 = 60 * 60;

/// A rule that gives matching change records an event name.
#[derive(Debug, Clone, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Rule")]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ChangeRule {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub event: String,
    /// `orders` or `public.orders`. Empty is any.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub collection: String,
    /// `None` is any change in the database.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation: Option<Operation>,
    /// One of these fields changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<String>,
    /// A value is here that was not before. `*` stands for each element of a list.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub gained: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub before: Vec<Comparison>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<Comparison>,
    /// Where in the record each id is.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub ids: BTreeMap<String, Pointer>,
    /// Which of the ids the event is about. Empty is the record itself.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub entity: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor: Option<Pointer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suppress: Option<SuppressRule>,
    /// What it fits starts nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ignore: bool,
    /// Later rules are tried too, so that one change can be two events.
    #[serde(rename = "continue", skip_serializing_if = "std::ops::Not::not")]
    pub continues: bool,
}

/// Drops the entity's held occurrences of these events, and those that follow within the time.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Suppress")]
#[serde(deny_unknown_fields)]
pub struct SuppressRule {
    pub events: Vec<String>,
    pub seconds: u32,
}

impl SuppressRule {
    pub fn describe(&self) -> String {
        format!("Suppresses {} for {}", self.events.join(", "), span_in_words(self.seconds.into()))
    }
}

/// `/_id` and `/id` both stand for the primary key, so that one rule serves documents and tables.
pub(super) fn is_key(pointer: &Pointer) -> bool {
    matches!(pointer.members().as_slice(), [only] if only == "_id" || only == "id")
}

fn optional_name(field: &str, typed: &str) -> Result<String, Invalid> {
    if typed.trim().is_empty() { Ok(String::new()) } else { validate::name(field, typed) }
}

impl ChangeRule {
    pub fn is_emitted(&self) -> bool {
        self.operation == Some(Operation::Emit)
    }

    /// Cleans what was typed and refuses what could never fit.
    pub(super) fn tidy(&mut self) -> Result<(), Invalid> {
        self.event = optional_name("event", &self.event)?;
        self.collection = optional_name("collection", &self.collection)?;
        self.gained = optional_name("gained", &self.gained)?;
        self.entity = optional_name("entity", &self.entity)?;
        // A rule's other members take pointers, so these get typed as one too.
        for field in self.changed.iter_mut().chain([&mut self.gained]) {
            if let Some(pointer) = field.trim().strip_prefix('/') {
                *field = pointer.replace('/', ".");
            }
        }
        tidy_list("changed", &mut self.changed)?;
        if let Some(suppress) = &mut self.suppress {
            tidy_list("suppress.events", &mut suppress.events)?;
        }
        for (field, tests) in [("before", &self.before), ("after", &self.after)] {
            if tests.len() > MAX_COMPARISONS {
                return Err(Invalid::new(field, format!("must have at most {MAX_COMPARISONS} comparisons")));
            }
            for (index, test) in tests.iter().enumerate() {
                let field = format!("{field}[{index}]");
                if test.kind() != ComparisonKind::Value {
                    return Err(Invalid::new(
                        field,
                        "a rule compares a pointer into the record, such as /status",
                    ));
                }
                test.check().map_err(|invalid| invalid.within(&field))?;
            }
        }
        self.fault().map_or(Ok(()), |(field, message)| Err(Invalid::new(field, message)))
    }

    fn fault(&self) -> Option<(&'static str, String)> {
        use Operation::{Delete, Emit, Insert};
        let is = |operations: &[Operation]| {
            self.operation.is_some_and(|operation| operations.contains(&operation))
        };
        let is_id = |name: &str| name.len() <= 60 && name.parse::<Path>().is_ok_and(|path| path.root == name);
        let only_updates = "only an update has this; choose that operation, or leave this empty";
        let fault = |field, message: &str| Some((field, message.to_owned()));
        match &self.suppress {
            _ if self.event.is_empty() && (!self.ignore || self.is_emitted()) => {
                fault("event", "name the event, such as order.paid")
            }
            _ if self.is_emitted() && !self.collection.is_empty() => {
                fault("collection", "an emitted event comes from no table; leave this empty")
            }
            _ if !self.changed.is_empty() && is(&[Insert, Delete, Emit]) => fault("changed", only_updates),
            _ if !self.gained.is_empty() && is(&[Insert, Delete, Emit]) => fault("gained", only_updates),
            _ if !self.before.is_empty() && is(&[Insert, Emit]) => {
                fault("before", "nothing comes before an insert or an emitted event; remove these lines")
            }
            _ if !self.after.is_empty() && is(&[Delete]) => {
                fault("after", "nothing comes after a delete; compare the record before it")
            }
            _ if self.ids.len() > MAX_IDS => fault("ids", &format!("must have at most {MAX_IDS} entries")),
            _ if !self.ids.keys().all(|name| is_id(name)) => {
                fault("ids", "name each id with one word, such as orderId")
            }
            _ if !self.entity.is_empty() && !self.ids.contains_key(&self.entity) => {
                fault("entity", &format!("`{}` is not one of the rule's ids", clip(&self.entity, 60)))
            }
            _ if self.ignore && self.continues => {
                fault("continue", "a rule that ignores a change ends there")
            }
            Some(_) if self.ignore => fault("suppress", "a rule that ignores a change suppresses nothing"),
            Some(SuppressRule { events, .. }) if events.is_empty() => {
                fault("suppress.events", "name the events to suppress")
            }
            Some(SuppressRule { events, .. }) if events.iter().any(|event| self.names(event)) => fault(
                "suppress.events",
                "a rule cannot suppress its own event; give the automation a cooldown",
            ),
            Some(SuppressRule { seconds, .. }) if !(1..=MAX_SUPPRESS_SECONDS).contains(seconds) => {
                fault("suppress.seconds", &format!("must be between 1 and {MAX_SUPPRESS_SECONDS}"))
            }
            _ => None,
        }
    }

    pub(super) fn names(&self, event: &str) -> bool {
        self.event.eq_ignore_ascii_case(event)
    }

    /// Whether the record is of its table and operation. The application may also emit any event by name.
    pub(super) fn covers(&self, record: &Record) -> bool {
        if record.operation == Operation::Emit {
            return self.names(&record.name) && (self.is_emitted() || !self.ignore);
        }
        let qualified = record.namespace.as_ref().map(|namespace| format!("{namespace}.{}", record.name));
        let is_named = |name: &String| name.eq_ignore_ascii_case(&self.collection);
        self.operation.is_none_or(|operation| operation == record.operation)
            && (self.collection.is_empty()
                || is_named(&record.name)
                || qualified.as_ref().is_some_and(is_named))
    }

    /// Whether it takes every record that a later rule could fit.
    pub(super) fn shadows(&self, later: &Self) -> bool {
        let tests_nothing = self.changed.is_empty()
            && self.gained.is_empty()
            && self.before.is_empty()
            && self.after.is_empty();
        let covers = match (self.is_emitted(), later.is_emitted()) {
            (true, true) => self.names(&later.event),
            (false, false) => {
                (self.operation.is_none() || self.operation == later.operation)
                    && (self.collection.is_empty() || self.collection.eq_ignore_ascii_case(&later.collection))
            }
            _ => false,
        };
        covers && tests_nothing && !self.continues
    }

    /// Whether the record matches. A test of something that the sender left out never does: nothing is guessed.
    pub(super) fn fits(&self, record: &Record, now: Timestamp) -> bool {
        if !self.covers(record) || (record.operation == Operation::Emit && !self.is_emitted()) {
            return self.covers(record);
        }
        let holds = |test: &Comparison, state: &Option<Value>| {
            state.as_ref().is_some_and(|state| test.evaluate(&Scope::of_occurrence(state, state, now)).holds)
        };
        let is_sent = |path: &Path| {
            let field = if path.root == "payload" { path.first_member() } else { Some(path.root.as_str()) };
            field.zip(record.after.as_ref()).is_some_and(|(field, after)| after.get(field).is_some())
        };
        let is_known = |test: &Comparison| !record.is_partial || test.paths().iter().all(is_sent);
        (self.changed.is_empty() || self.changed.iter().any(|field| has_changed(record, field)))
            && (self.gained.is_empty() || has_gained(record, &self.gained))
            && self.before.iter().all(|test| holds(test, &record.before))
            && self.after.iter().all(|test| is_known(test) && holds(test, &record.after))
    }

    /// Names what the rule needs that the sender left out of this record.
    pub(super) fn lacks(&self, record: &Record) -> Option<&'static str> {
        let needs_before = !self.before.is_empty()
            || !self.gained.is_empty()
            || (!self.changed.is_empty() && record.changed.is_none());
        if needs_before && record.before.is_none() && record.operation == Operation::Update {
            Some("the record as it was before")
        } else {
            (record.is_partial && !self.after.is_empty()).then_some("the whole record")
        }
    }

    pub(super) fn find(record: &Record, pointer: &Pointer) -> Option<String> {
        let found = record.states().find_map(|state| id_text(pointer.get(state)?));
        found.or_else(|| record.key.clone().filter(|_| is_key(pointer)))
    }

    /// Describes the rule, as in "An update of Documents that changes name".
    pub fn describe(&self) -> String {
        let table = if self.collection.is_empty() { "any table" } else { &self.collection };
        let mut words = match self.operation {
            Some(Operation::Insert) => format!("An insert into {table}"),
            Some(Operation::Update) => format!("An update of {table}"),
            Some(Operation::Delete) => format!("A delete from {table}"),
            Some(Operation::Emit) => "Emitted by the application".to_owned(),
            None => format!("Any change to {table}"),
        };
        if !self.changed.is_empty() {
            words += &format!(" that changes {}", either(&self.changed));
        }
        let tests = |tests: &[Comparison], suffix: &str| -> Vec<String> {
            tests.iter().map(|test| format!("{}{suffix}", test.describe().trim_start_matches('/'))).collect()
        };
        let gained =
            Vec::from_iter((!self.gained.is_empty()).then(|| format!("{} gains a value", self.gained)));
        let afterwards = if self.before.is_empty() { "" } else { " after" };
        let tests = [gained, tests(&self.before, " before"), tests(&self.after, afterwards)].concat();
        if tests.is_empty() { words } else { format!("{words}, where {}", tests.join(" and ")) }
    }
}

fn is_under(field: &str, parent: &str) -> bool {
    field.strip_prefix(parent).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

fn has_changed(record: &Record, field: &str) -> bool {
    let differs = || match (&record.before, &record.after) {
        (Some(before), Some(after)) => values_at(before, field) != values_at(after, field),
        _ => true,
    };
    let mut changed = record.changed.iter().flatten();
    changed.clone().any(|other| is_under(other, field))
        || (changed.any(|other| is_under(field, other)) && differs())
}

/// Values are counted rather than paired by place, so adding, moving or renaming an element gains nothing.
fn has_gained(record: &Record, field: &str) -> bool {
    let (Some(before), Some(after)) = (&record.before, &record.after) else { return false };
    let mut surplus = HashMap::<String, i64>::new();
    for (state, step) in [(before, -1), (after, 1)] {
        for value in values_at(state, field).into_iter().map(plain).filter(|value| !value.trim().is_empty()) {
            *surplus.entry(value).or_default() += step;
        }
    }
    surplus.values().any(|count| *count > 0)
}

fn values_at<'a>(state: &'a Value, field: &str) -> Vec<&'a Value> {
    let within = |holder: &'a Value, name: &str| match (holder, name) {
        (Value::Array(items), "*") => items.iter().collect(),
        (Value::Object(members), "*") => members.values().collect(),
        (Value::Array(items), _) => {
            Vec::from_iter(name.parse().ok().and_then(|index: usize| items.get(index)))
        }
        _ => Vec::from_iter(holder.get(name)),
    };
    field
        .split('.')
        .fold(vec![state], |found, name| found.into_iter().flat_map(|one| within(one, name)).collect())
}

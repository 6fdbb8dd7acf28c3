//! Helpers that read, check and describe the members of a step.

use serde_json::{Map, Value};

use crate::domain::condition::Condition;
use crate::domain::form::{Field, FieldKind};
use crate::domain::invalid::{Invalid, read};
use crate::domain::placeholder::Text;
use crate::domain::text::{clip, is_ascii_word};

pub const MAX_WAIT_SECONDS: u32 = 30 * 24 * 60 * 60;

pub fn take_condition(members: &mut Map<String, Value>, name: &str) -> Result<Option<Condition>, Invalid> {
    let typed = members.shift_remove(name).filter(|typed| !typed.is_null());
    let condition = typed.map(|typed| Condition::parse(&typed)).transpose();
    Ok(condition.map_err(|invalid| invalid.within(name))?.filter(|condition| !condition.is_empty()))
}

pub fn refuse_other_members(members: &Map<String, Value>) -> Result<(), Invalid> {
    members.keys().next().map_or(Ok(()), |name| Err(Invalid::new(clip(name, 60), "does not belong here")))
}

pub fn require(field: &str, text: &Text) -> Result<(), Invalid> {
    if text.is_blank() { Err(Invalid::new(field, "must not be empty")) } else { Ok(()) }
}

pub fn is_word(text: &str) -> bool {
    (1..=64).contains(&text.len()) && is_ascii_word(text, "_-")
}

/// Takes a member out of an object that is being read by hand. An absent one reads as null.
pub fn take<T: serde::de::DeserializeOwned>(
    members: &mut Map<String, Value>,
    name: &str,
) -> Result<T, Invalid> {
    match members.shift_remove(name) {
        Some(value) => read(&value).map_err(|invalid| invalid.within(name)),
        None => read(&Value::Null).map_err(|_| Invalid::new(name, "is required")),
    }
}

pub fn take_list<T>(
    members: &mut Map<String, Value>,
    name: &str,
    parse: impl Fn(Map<String, Value>) -> Result<T, Invalid>,
) -> Result<Vec<T>, Invalid> {
    let item = |(index, item): (usize, Value)| {
        let parsed = match item {
            Value::Object(members) => parse(members),
            _ => Err(Invalid::new("", "must be an object")),
        };
        parsed.map_err(|invalid| invalid.within(&format!("{name}[{index}]")))
    };
    match members.shift_remove(name) {
        None | Some(Value::Null) => Ok(Vec::new()),
        Some(Value::Array(items)) => items.into_iter().enumerate().map(item).collect(),
        Some(_) => Err(Invalid::new(name, "must be a list")),
    }
}

pub fn check_count(field: &str, count: usize, max: usize) -> Result<(), Invalid> {
    if count > max { Err(Invalid::new(field, format!("must be at most {max}"))) } else { Ok(()) }
}

pub fn check_seconds(field: &str, seconds: u32) -> Result<(), Invalid> {
    let refusal = || Invalid::new(field, format!("must be between 1 and {MAX_WAIT_SECONDS} (30 days)"));
    (1..=MAX_WAIT_SECONDS).contains(&seconds).then_some(()).ok_or_else(refusal)
}

/// A text with no placeholders must already parse as a `T`.
pub fn check_literal<T: std::str::FromStr<Err = String>>(field: &str, text: &Text) -> Result<(), Invalid> {
    require(field, text)?;
    match text.paths().next() {
        Some(_) => Ok(()),
        None => text.to_string().parse::<T>().map(drop).map_err(|message| Invalid::new(field, message)),
    }
}

/// The editor's field for a `Text` member of one line.
pub const fn line(key: &'static str, label: &'static str) -> Field {
    Field::new(key, label, FieldKind::PlaceholderLine)
}

/// The editor's field for a `Text` member of several lines.
pub const fn multiline(key: &'static str, label: &'static str) -> Field {
    Field::new(key, label, FieldKind::PlaceholderText)
}

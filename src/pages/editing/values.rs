//! Copies a field's value from saved JSON into the form, and reads it back.
//!
//! A control cannot hold every value: a line loses its outer spaces, and a blank one reads as absent. Such a value
//! travels in a hidden field as it was saved, and is used for as long as nobody changes the control.

use serde_json::Map;

use super::comparisons::{self, LeftSide};
use super::{EditorForm, body, pairs, timetable};
use crate::domain::commands::AGENT;
use crate::domain::condition::Condition;
use crate::domain::form::{Field, FieldKind};
use crate::domain::invalid::Invalid;
use crate::domain::money::Usd;
use crate::domain::steps::MAX_WAIT_SECONDS;
use crate::domain::time::span_in_words;
use crate::pages::prelude::*;

/// The choice of a command that stands for whatever is typed beside it.
pub const BY_PLACEHOLDER: &str = "{{}}";
pub const AGENT_LABEL: &str = "The coding agent";
pub const UNITS: [(u64, &str); 4] = [(1, "seconds"), (60, "minutes"), (3_600, "hours"), (86_400, "days")];

pub fn saved_name(name: &str) -> String {
    format!("{name}.saved")
}

pub fn by_line_name(name: &str) -> String {
    format!("{name}.byLine")
}

/// Fills the field's control from `object`, and keeps the saved value too if the control would change it.
pub fn load(form: &mut EditorForm, row: &str, field: &Field, object: &Value) {
    fill(form, row, field, object);
    let value = &object[field.key];
    if !value.is_null() && round_trip(field, value).as_ref() != Some(value) {
        form.set(&saved_name(&field.name(row)), value);
    }
}

/// Reads the object at `row`. Optional fields that were left blank are left out.
pub fn read(form: &EditorForm, row: &str, fields: &[Field]) -> Result<Map<String, Value>> {
    let mut members = Map::new();
    for field in fields {
        if field.kind == FieldKind::Timetable {
            members.extend(timetable::filters(form, row));
            continue;
        }
        let entered = entered(form, row, field)?;
        let saved = serde_json::from_str(form.text(&saved_name(&field.name(row)))).ok();
        let value =
            saved.filter(|saved| round_trip(field, saved).as_ref() == Some(&entered)).unwrap_or(entered);
        if !value.is_null() {
            members.insert(field.key.to_owned(), value);
        }
    }
    Ok(members)
}

/// What a control that is filled with `value` and left alone gives back.
fn round_trip(field: &Field, value: &Value) -> Option<Value> {
    let mut form = EditorForm::default();
    fill(&mut form, "row", field, &json!({ field.key: value }));
    entered(&form, "row", field).ok()
}

/// Fills the field's control from `object`.
pub fn fill(form: &mut EditorForm, row: &str, field: &Field, object: &Value) {
    let (name, value) = (&field.name(row), &object[field.key]);
    let items = value.as_array().into_iter().flatten();
    match field.kind {
        FieldKind::Timetable => timetable::load(form, row, object),
        _ if value.is_null() => {}
        FieldKind::PlaceholderText | FieldKind::Query => form.set(name, as_lines(value)),
        FieldKind::Command if as_line(value).contains("{{") => {
            form.set(name, BY_PLACEHOLDER);
            form.set(&format!("{name}.typed"), as_line(value));
        }
        FieldKind::Duration => {
            let seconds = value.as_u64().unwrap_or_default();
            let size = UNITS.iter().rfind(|(size, _)| seconds.is_multiple_of(*size)).map_or(1, |unit| unit.0);
            form.set(name, seconds / size);
            form.set(&format!("{name}.unit"), size);
        }
        FieldKind::List | FieldKind::AnyOf(_) => load_list(form, name, &items.map(plain).collect::<Vec<_>>()),
        FieldKind::People => form.set(name, in_words(field, value)),
        FieldKind::Headers | FieldKind::Arguments | FieldKind::Inputs => {
            pairs::load(form, name, &pairs::HEADERS, value)
        }
        FieldKind::Mapping => pairs::load(form, name, &pairs::MAPPING, value),
        FieldKind::Body => body::fill(form, name, value),
        FieldKind::Comparisons => {
            items.for_each(|item| comparisons::load_row(form, name, LeftSide::Pointer, item))
        }
        FieldKind::Condition => comparisons::load_condition(form, name, value),
        FieldKind::Group(fields) => fields.iter().for_each(|field| load(form, name, field, value)),
        _ => form.set(name, as_line(value)),
    }
}

/// What the field's control holds. It is null if the field is optional and was left blank.
pub fn entered(form: &EditorForm, row: &str, field: &Field) -> Result<Value> {
    let name = &field.name(row);
    // A field that starts with a value is sent even when emptied, or else a default would take its place.
    let is_optional = !field.is_required && field.initial.is_empty();
    let text = |text: &str| if text.trim().is_empty() && is_optional { Value::Null } else { text.into() };
    let object = |members: Map<String, Value>| if members.is_empty() { Value::Null } else { members.into() };
    let is_blank = form.text(name).is_empty();
    Ok(match field.kind {
        FieldKind::Endpoint if is_blank => {
            return Err(Code::InvalidFilters.at(name, "choose the endpoint to listen to"));
        }
        FieldKind::Mailbox if is_blank => {
            return Err(Code::InvalidFilters.at(name, "choose the mailbox to read"));
        }
        FieldKind::Command if is_blank => {
            return Err(Code::InvalidRequest.at(name, "choose the command to run"));
        }
        FieldKind::Command if form.text(name) == BY_PLACEHOLDER => text(form.text(&format!("{name}.typed"))),
        FieldKind::PlaceholderText => text(form.raw(name)),
        FieldKind::Dollars => json!(form.optional::<Usd>(name)?),
        FieldKind::Count => json!(form.whole_number::<u32>(name)?),
        FieldKind::Duration if is_blank && !field.is_required => Value::Null,
        FieldKind::Duration => seconds(form, name)?.into(),
        FieldKind::Checkbox => json!(form.checked(name).then_some(true)),
        FieldKind::List | FieldKind::AnyOf(_) | FieldKind::People => match read_list(form, name) {
            entries if entries.is_empty() && is_optional => Value::Null,
            entries => entries.into(),
        },
        FieldKind::Headers | FieldKind::Arguments | FieldKind::Inputs => object(pairs::read(form, name)?),
        FieldKind::Mapping => pairs::read_mapping(form, name)?.into(),
        FieldKind::Body => body::read(form, name)?,
        FieldKind::Comparisons => comparisons::read_rows(form, name, LeftSide::Pointer)?.into(),
        FieldKind::Condition => comparisons::read_group(form, name)?.unwrap_or_default(),
        FieldKind::Group(fields) => object(read(form, name, fields)?),
        _ => text(form.text(name)),
    })
}

fn seconds(form: &EditorForm, name: &str) -> Result<u32> {
    let amount = form.text(name).parse::<f64>();
    let amount = amount.map_err(|_| Code::InvalidRequest.at(name, "must be a number, such as 10 or 1.5"))?;
    let seconds = (amount * f64::from(form.required::<u32>(&format!("{name}.unit"))?)).round();
    if (1.0..=f64::from(MAX_WAIT_SECONDS)).contains(&seconds) {
        Ok(seconds as u32)
    } else {
        let longest = span_in_words(MAX_WAIT_SECONDS.into());
        Err(Code::InvalidRequest.at(name, format!("must be between 1 second and {longest}")))
    }
}

/// Commas separate a list's entries, unless one of them holds a comma: then lines do.
pub fn load_list(form: &mut EditorForm, name: &str, entries: &[String]) {
    let by_line = entries.iter().any(|entry| entry.contains(','));
    form.set(name, entries.join(if by_line { "\n" } else { ", " }));
    form.set(&by_line_name(name), by_line);
}

pub fn read_list(form: &EditorForm, name: &str) -> Vec<String> {
    if form.checked(&by_line_name(name)) { form.lines(name) } else { form.list(name) }
}

/// A field's value as people read it. It is empty if there is no value.
pub fn in_words(field: &Field, value: &Value) -> String {
    let text = plain(value);
    match field.kind {
        FieldKind::Select(choices) if !text.is_empty() => {
            choices.iter().find(|(choice, _)| *choice == text).map_or(text, |(_, label)| (*label).to_owned())
        }
        FieldKind::Command if text.trim() == AGENT => AGENT_LABEL.to_owned(),
        FieldKind::Dollars => text.parse::<Usd>().map_or(text, |amount| amount.to_string()),
        FieldKind::Duration => value.as_u64().map(span_in_words).unwrap_or_default(),
        FieldKind::Checkbox if *value == true => "Yes".to_owned(),
        FieldKind::List => Vec::from_iter(value.as_array().into_iter().flatten().map(plain)).join(", "),
        FieldKind::People => match value.as_array() {
            Some(people) => people.iter().map(plain).collect::<Vec<_>>().join(", "),
            None => "The team's leads".to_owned(),
        },
        FieldKind::Headers | FieldKind::Arguments | FieldKind::Inputs => {
            let pairs = value.as_object().into_iter().flatten();
            pairs.map(|(name, value)| format!("{name}: {}", plain(value))).collect::<Vec<_>>().join("\n")
        }
        FieldKind::Body if !value.is_null() => format!("{value:#}"),
        FieldKind::Condition if !value.is_null() => {
            Condition::parse(value).as_ref().map(Condition::describe).unwrap_or_default()
        }
        _ => text,
    }
}

/// A value as it would come back from a one-line input.
pub fn as_line(value: &Value) -> String {
    plain(value).replace(char::is_control, "").trim().to_owned()
}

/// A value as it would come back from a text area.
pub fn as_lines(value: &Value) -> String {
    plain(value).replace(['\r', '\0'], "")
}

/// Reads what was typed into a JSON box. A blank box is null.
pub fn parse_json(field: &str, typed: &str) -> Result<Value, Invalid> {
    match typed.trim() {
        "" => Ok(Value::Null),
        json => serde_json::from_str(json)
            .map_err(|error| Invalid::new(field, format!("is not valid JSON: {error}"))),
    }
}

//! Rows of comparisons: the condition of an automation, a step or a path, and the list in a when's filters.
//!
//! A saved comparison becomes an editable row only if reading that row back gives exactly what was saved.
//! Any other is shown in words and carried along untouched.

use super::EditorForm;
use super::rows::{self, FormRow, RowMarkup};
use crate::domain::condition::{Comparison, Condition, Conjunction, Op, Pointer};
use crate::domain::placeholder::Path;
use crate::pages::prelude::*;

pub const FIELD: &str = "field:";
pub const COLUMN: &str = "column:";
/// How a document's field and a row's column are typed, and the member that each is saved as.
const PREFIXES: [(&str, &str); 2] = [("field", FIELD), ("columnId", COLUMN)];

/// How the left side is written.
#[derive(Clone, Copy, PartialEq)]
pub enum LeftSide {
    /// A dotted path, with or without filters, or a pointer if it starts with a slash.
    Path,
    Pointer,
}

/// The component that renders a list of comparisons, or a group of them inside a condition.
#[derive(Template)]
#[template(path = "editing/comparisons.html")]
pub struct ComparisonList {
    name: String,
    left_side: LeftSide,
    is_nested: bool,
    is_any: bool,
    lines: Vec<ComparisonRow>,
    add_button: Option<RowMarkup>,
    error: String,
}

struct ComparisonRow {
    row: FormRow,
    left: String,
    op: String,
    value: String,
    /// The saved JSON and its description, if the row cannot be edited.
    read_only: Option<(String, String)>,
    group: Option<ComparisonList>,
}

/// The left side as text with placeholders, if it has any or is a path with filters.
fn as_text(left: &str) -> Option<String> {
    if left.starts_with('/') || left.parse::<Path>().is_ok() || left.parse::<Pointer>().is_ok() {
        None
    } else if left.contains("{{") {
        Some(left.to_owned())
    } else {
        left.contains('|').then(|| format!("{{{{{left}}}}}"))
    }
}

fn to_json(kind: LeftSide, left: &str, op: Op, value: &str) -> Value {
    let prefixed = PREFIXES.iter().find_map(|(key, prefix)| {
        let (start, name) = left.split_at_checked(prefix.len())?;
        start.eq_ignore_ascii_case(prefix).then(|| (*key, name.trim()))
    });
    let key = if kind == LeftSide::Pointer || left.starts_with('/') { "pointer" } else { "path" };
    let (key, left) = prefixed.filter(|_| kind == LeftSide::Path).unwrap_or((key, left));
    if let Some(text) = as_text(left).filter(|_| prefixed.is_none()) {
        let mut comparison = json!({ "left": text, "op": op });
        if op.takes_value() {
            comparison["right"] = value.into();
        }
        return comparison;
    }
    let mut comparison = json!({ key: left, "op": op });
    let is_typed = |typed: &Value| match op {
        Op::Eq | Op::Neq => typed.is_number() || typed.is_boolean(),
        Op::Gt | Op::Gte | Op::Lt | Op::Lte => typed.is_number(),
        _ => false,
    };
    if op.takes_value() {
        comparison["value"] = serde_json::from_str(value).ok().filter(is_typed).unwrap_or(value.into());
    }
    comparison
}

fn lacks_value(op: Op, value: &str) -> bool {
    op.takes_value() && value.is_empty()
}

pub fn load_row(form: &mut EditorForm, list: &str, kind: LeftSide, saved: &Value) {
    let row = form.add_row(list);
    let prefixed =
        PREFIXES.iter().find_map(|(key, prefix)| Some(format!("{prefix}{}", saved[key].as_str()?)));
    let left = prefixed
        .unwrap_or_else(|| plain(saved.get("path").or(saved.get("left")).unwrap_or(&saved["pointer"])));
    let value = plain(saved.get("right").unwrap_or(&saved["value"]));
    let is_exact = |op: &Op| {
        to_json(kind, left.trim(), *op, value.trim()) == *saved
            && !left.contains(char::is_control)
            && !value.contains(char::is_control)
            && !lacks_value(*op, &value)
    };
    match plain(&saved["op"]).parse().ok().filter(is_exact) {
        Some(op) => {
            form.set(&format!("{row}.left"), &left);
            form.set(&format!("{row}.op"), op);
            form.set(&format!("{row}.value"), &value);
        }
        None => form.set(&format!("{row}.kept"), saved),
    }
}

fn as_group(saved: &Value) -> Option<(Conjunction, &Vec<Value>)> {
    Conjunction::ALL
        .iter()
        .find_map(|&conjunction| Some((conjunction, saved[conjunction.as_str()].as_array()?)))
}

pub fn load_condition(form: &mut EditorForm, list: &str, saved: &Value) {
    let Some((conjunction, members)) = as_group(saved) else { return };
    form.set(&mode(list), conjunction);
    for member in members {
        match as_group(member) {
            Some((conjunction, inner)) => {
                let group = form.add_row(list);
                form.set(&mode(&group), conjunction);
                inner.iter().for_each(|member| load_row(form, &group, LeftSide::Path, member));
            }
            None => load_row(form, list, LeftSide::Path, member),
        }
    }
}

fn mode(list: &str) -> String {
    format!("{list}.mode")
}

/// A group is a row, named by its number, and holds no further groups.
fn is_group(form: &EditorForm, list: &str, row: &str) -> bool {
    !list.ends_with(|last: char| last.is_ascii_digit()) && form.has(&mode(row))
}

/// A group is only of use with the other conjunction, so it starts with that. Returns its first row.
fn add_group(form: &mut EditorForm, list: &str) -> String {
    let group = form.add_row(list);
    let inner = if form.text(&mode(list)) == "or" { Conjunction::And } else { Conjunction::Or };
    form.set(&mode(&group), inner);
    let first = form.add_row(&group);
    form.add_row(&group);
    first
}

/// Adds or removes the row or the group that a button named, in any list.
pub fn change_rows(form: &mut EditorForm) {
    let [added, grouped, removed] =
        ["addRow", "addGroup", "removeRow"].map(|button| form.text(button).to_owned());
    if !added.is_empty() {
        form.focus = form.add_row(&added);
    } else if !grouped.is_empty() {
        form.focus = add_group(form, &grouped);
    } else if !removed.is_empty() {
        form.remove_row(&removed);
        form.focus = rows::list_and_number(&removed).0.to_owned();
    }
}

/// Returns `None` if the row was left blank.
fn read_row(form: &EditorForm, row: &str, kind: LeftSide) -> Result<Option<Value>> {
    let [kept, left, op, value] = ["kept", "left", "op", "value"].map(|part| format!("{row}.{part}"));
    if form.has(&kept) {
        let kept = serde_json::from_str(form.text(&kept));
        return kept.map(Some).map_err(|_| Code::InvalidFilters.at(row, "cannot be read; remove it"));
    }
    match (form.text(&left), form.text(&value)) {
        ("", "") => Ok(None),
        ("", _) => Err(Code::InvalidFilters.at(&left, "name the field to compare")),
        (typed_left, typed_value) => {
            let op: Op = form.required(&op)?;
            if lacks_value(op, typed_value) {
                let fix = format!("give a value to compare with, or choose “{}”", Op::IsEmpty.label());
                return Err(Code::InvalidFilters.at(&value, fix));
            }
            let comparison = to_json(kind, typed_left, op, typed_value);
            let checked = Comparison::try_from(comparison.clone()).and_then(|comparison| comparison.check());
            checked.map(|()| Some(comparison)).map_err(|invalid| {
                let in_words =
                    invalid.message.replacen(&format!("{op} needs"), &format!("“{}” needs", op.label()), 1);
                Code::InvalidFilters.at(
                    if matches!(invalid.field.as_str(), "value" | "right") { &value } else { &left },
                    in_words,
                )
            })
        }
    }
}

pub fn read_rows(form: &EditorForm, list: &str, kind: LeftSide) -> Result<Vec<Value>> {
    let read = |row: &String| match is_group(form, list, row) {
        true => read_group(form, row),
        false => read_row(form, row, kind),
    };
    form.rows(list).iter().filter_map(|row| read(row).transpose()).collect()
}

/// Returns `None` if the group has no filled row.
pub fn read_group(form: &EditorForm, list: &str) -> Result<Option<Value>> {
    let conjunction = form.optional(&mode(list))?.unwrap_or(Conjunction::And);
    let members = read_rows(form, list, LeftSide::Path)?;
    Ok((!members.is_empty()).then(|| json!({ conjunction.as_str(): members })))
}

impl ComparisonList {
    pub fn new(form: &EditorForm, list: &str, left_side: LeftSide) -> Self {
        Self::build(form, list, left_side, false)
    }

    fn build(form: &EditorForm, list: &str, left_side: LeftSide, is_nested: bool) -> Self {
        let line = |row: &String| {
            let typed = |part: &str| form.text(&format!("{row}.{part}")).to_owned();
            let read_only = Some(typed("kept")).filter(|saved| !saved.is_empty()).map(|saved| {
                let condition =
                    serde_json::from_str(&saved).ok().and_then(|json| Condition::parse(&json).ok());
                (saved, condition.as_ref().map(Condition::describe).unwrap_or_default())
            });
            ComparisonRow {
                group: is_group(form, list, row).then(|| Self::build(form, row, left_side, true)),
                row: FormRow::new(form, row),
                left: typed("left"),
                op: typed("op"),
                value: typed("value"),
                read_only,
            }
        };
        let label = if left_side == LeftSide::Path && !is_nested { "Add a condition" } else { "Add a line" };
        Self {
            name: list.to_owned(),
            is_any: form.text(&mode(list)) == "or",
            lines: form.rows(list).iter().map(line).collect(),
            add_button: form.has_room(list).then(|| rows::add_button(form, list, label)),
            error: form.take_error(list),
            left_side,
            is_nested,
        }
    }

    /// Whether it is the top of a condition, which may hold groups.
    fn is_condition(&self) -> bool {
        self.left_side == LeftSide::Path && !self.is_nested
    }
}

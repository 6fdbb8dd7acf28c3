//! Lists whose rows each hold a name and a value: headers, arguments, the fields of a body, inputs from a payload.

use serde_json::Map;

use super::rows::{self, FormRow, RowMarkup};
use super::values::as_line;
use super::{EditorForm, body, body_type};
use crate::domain::text::clip;
use crate::pages::prelude::*;

/// What the rows of a list are called, in the form and on the page.
pub struct PairStyle {
    pub noun: &'static str,
    pub add_label: &'static str,
    /// The last part of the first input's name.
    pub key_part: &'static str,
    pub key_label: &'static str,
    pub key_example: &'static str,
    /// The id of a datalist on the page, or empty.
    pub key_suggestions: &'static str,
    pub value: PairValue,
}

/// What the second input of a row holds.
pub enum PairValue {
    /// A line that may hold placeholders.
    Line,
    /// Words for a model to read.
    Description,
    /// A text, a number or a boolean, with a select for its type.
    Typed,
    /// A JSON Pointer, with the input's label and example.
    Pointer(&'static str, &'static str),
}

const fn named(
    noun: &'static str,
    add_label: &'static str,
    key_label: &'static str,
    value: PairValue,
) -> PairStyle {
    PairStyle {
        noun,
        add_label,
        key_part: "name",
        key_label,
        key_example: "Name",
        key_suggestions: "",
        value,
    }
}

pub const HEADERS: PairStyle = named("header", "Add header", "Name of the header", PairValue::Line);
pub const INPUTS: PairStyle = named("input", "Add input", "Name of the input", PairValue::Line);
pub const ARGUMENTS: PairStyle =
    named("argument", "Add argument", "Name of the argument", PairValue::Description);
pub const BODY: PairStyle = named("field", "Add field", "Name of the field", PairValue::Typed);
pub const MAPPING: PairStyle = PairStyle {
    key_part: "input",
    key_example: "Input",
    key_suggestions: "template-inputs",
    ..named("input", "Add an input", "Input", PairValue::Pointer("Field of the payload", "/data/id"))
};

impl PairStyle {
    /// The names of a row's two inputs.
    fn input_names(&self, row: &str) -> [String; 2] {
        let value_part = if matches!(self.value, PairValue::Pointer(..)) { "pointer" } else { "value" };
        [self.key_part, value_part].map(|part| format!("{row}.{part}"))
    }
}

struct PairRow {
    row: FormRow,
    key: String,
    value: String,
    value_type: String,
}

/// The component that renders such a list.
#[derive(Template)]
#[template(path = "editing/pairs.html")]
pub struct PairList {
    name: String,
    label: &'static str,
    style: &'static PairStyle,
    pairs: Vec<PairRow>,
    /// A body that is being edited as JSON has this in place of rows.
    json: Option<String>,
    /// A body that is one text has this in place of rows.
    text: Option<String>,
    /// The ways in which a body can be sent, each with whether it is in force.
    body_types: Vec<(&'static str, bool)>,
    add_button: Option<RowMarkup>,
    error: String,
}

impl PairList {
    pub fn new(form: &EditorForm, name: &str, label: &'static str, style: &'static PairStyle) -> Self {
        let pair = |row: &String| {
            let [key, value] = style.input_names(row);
            PairRow {
                row: FormRow::new(form, row),
                key: form.text(&key).to_owned(),
                value: form.raw(&value).to_owned(),
                value_type: form.text(&format!("{row}.type")).to_owned(),
            }
        };
        let [json, text] = [body::json_name(name), body::text_name(name)]
            .map(|name| form.all(&name).first().map(|typed| (*typed).to_owned()));
        let has_room = json.is_none() && text.is_none() && form.has_room(name);
        Self {
            name: name.to_owned(),
            pairs: form.rows(name).iter().map(pair).collect(),
            add_button: has_room.then(|| rows::add_button(form, name, style.add_label)),
            error: form.take_error(name),
            label,
            style,
            json,
            text,
            body_types: body_type::choices(form, name),
        }
    }
}

/// Adds a row for each member of `object`.
pub fn load(form: &mut EditorForm, list: &str, style: &PairStyle, object: &Value) {
    for (key, value) in object.as_object().into_iter().flatten() {
        let [key_name, value_name] = style.input_names(&form.add_row(list));
        form.set(&key_name, key);
        form.set(&value_name, as_line(value));
    }
}

/// Each row that is not blank, with the name typed into it.
pub fn named_rows<'a>(form: &'a EditorForm, list: &str) -> Result<Vec<(String, &'a str)>> {
    let mut named = Vec::new();
    for row in form.rows(list) {
        match (form.text(&format!("{row}.name")), form.text(&format!("{row}.value"))) {
            ("", "") => {}
            ("", _) => return Err(Code::InvalidRequest.at(&row, "give this row a name, or remove it")),
            (name, _) => named.push((row, name)),
        }
    }
    Ok(named)
}

pub fn read(form: &EditorForm, list: &str) -> Result<Map<String, Value>> {
    let mut members = Map::new();
    for (row, name) in named_rows(form, list)? {
        if members.insert(name.to_owned(), form.text(&format!("{row}.value")).into()).is_some() {
            let fault = format!("another row is already called {}", clip(name, 60));
            return Err(Code::InvalidRequest.at(&row, fault));
        }
    }
    Ok(members)
}

pub fn read_mapping(form: &EditorForm, list: &str) -> Result<Map<String, Value>> {
    let mut mapping = Map::new();
    for row in form.rows(list) {
        let fault = match MAPPING.input_names(&row).map(|name| form.text(&name)) {
            ["", ""] => continue,
            ["", _] => "name the input to fill",
            [_, ""] => "name the field of the payload, such as /data/id",
            [input, pointer] => match mapping.insert(input.to_owned(), pointer.into()) {
                Some(_) => "another row already fills this input",
                None => continue,
            },
        };
        return Err(Code::InvalidFilters.at(&row, fault));
    }
    Ok(mapping)
}

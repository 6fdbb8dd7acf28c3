//! The pieces that every list of repeated rows is made of.

use askama::Template;

use super::EditorForm;

/// The length of the longest list that can be saved.
pub const MAX_ROWS: usize = 50;

/// Splits a row's name, such as `when.3`, into its list and its number.
pub fn list_and_number(row: &str) -> (&str, &str) {
    row.rsplit_once('.').unwrap_or_default()
}

/// What the markup of any repeated row needs to know.
pub struct FormRow {
    pub name: String,
    pub error: String,
    /// Whether the error is about the row's value rather than its first control.
    pub blames_value: bool,
    pub has_focus: bool,
}

impl FormRow {
    pub fn new(form: &EditorForm, name: &str) -> Self {
        Self {
            name: name.to_owned(),
            error: form.take_error(name),
            blames_value: !form.error(&format!("{name}.value")).is_empty(),
            has_focus: form.has_focus(name),
        }
    }
}

/// A button, a hidden field or a message that goes with a list's rows.
#[derive(Template)]
#[template(path = "editing/rows.html")]
pub enum RowMarkup {
    Marker(String, String),
    AddButton(String, String, bool),
    RemoveButton(String, String),
    ListError(String),
}

/// The hidden field that keeps a row in its list.
pub fn marker(row: &str) -> RowMarkup {
    let (list, number) = list_and_number(row);
    RowMarkup::Marker(list.to_owned(), number.to_owned())
}

pub fn add_button(form: &EditorForm, list: &str, label: &str) -> RowMarkup {
    RowMarkup::AddButton(list.to_owned(), label.to_owned(), form.has_focus(list))
}

pub fn remove_button(row: &str, label: &str) -> RowMarkup {
    RowMarkup::RemoveButton(row.to_owned(), label.to_owned())
}

/// An error about a whole list. It takes the focus in place of a field.
pub fn list_error(message: &str) -> RowMarkup {
    RowMarkup::ListError(message.to_owned())
}

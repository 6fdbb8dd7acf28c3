//! The state of a form that the server renders again after each button: its rows, its focus and its error.
//!
//! A list is a repeated field that holds its rows' numbers, and row 3 of `when` has fields such as
//! `when.3.source`. Numbers never shift, so removing a row renames nothing.

use std::cell::Cell;
use std::collections::BTreeSet;

use super::rows::{MAX_ROWS, list_and_number};
use crate::pages::prelude::*;

/// A submitted form that an editor can change. It shows its error at one field only.
#[derive(Default)]
pub struct EditorForm {
    form: Form,
    /// The row that was just added, or the list that just lost one. It takes the focus.
    pub focus: String,
    error_is_placed: Cell<bool>,
}

impl std::ops::Deref for EditorForm {
    type Target = Form;

    fn deref(&self) -> &Form {
        &self.form
    }
}

impl EditorForm {
    pub fn new(form: &Form) -> Self {
        Self { form: form.clone(), ..Self::default() }
    }

    pub fn has(&self, name: &str) -> bool {
        !self.all(name).is_empty()
    }

    /// What was typed, or `initial` if the field is not in the form yet.
    pub fn text_or(&self, name: &str, initial: &str) -> String {
        if self.has(name) { self.text(name) } else { initial }.to_owned()
    }

    /// The field's untrimmed text, which is empty if the field is absent.
    pub fn raw(&self, name: &str) -> &str {
        self.all(name).first().copied().unwrap_or_default()
    }

    pub fn has_focus(&self, row: &str) -> bool {
        self.focus == row
    }

    pub fn lines(&self, name: &str) -> Vec<String> {
        self.text(name).lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned).collect()
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.form.discard(|field, _| field == name);
        self.form.append(name, value.to_string());
    }

    pub fn set_all(&mut self, name: &str, values: impl IntoIterator<Item = impl ToString>) {
        self.form.discard(|field, _| field == name);
        values.into_iter().for_each(|value| self.form.append(name, value.to_string()));
    }

    /// Drops every field under `parent`.
    pub fn clear(&mut self, parent: &str) {
        self.form.discard(|name, _| name.strip_prefix(parent).is_some_and(|rest| rest.starts_with('.')));
    }

    fn numbers(&self, list: &str) -> Vec<u16> {
        let mut seen = BTreeSet::new();
        let numbers = self.all(list).into_iter().filter_map(|number| number.parse().ok());
        numbers.filter(|number| seen.insert(*number)).take(MAX_ROWS).collect()
    }

    /// The name that each row's fields begin with.
    pub fn rows(&self, list: &str) -> Vec<String> {
        self.numbers(list).into_iter().map(|number| format!("{list}.{number}")).collect()
    }

    pub fn has_room(&self, list: &str) -> bool {
        self.numbers(list).len() < MAX_ROWS
    }

    pub fn add_row(&mut self, list: &str) -> String {
        let number = self.numbers(list).into_iter().max().map_or(0, |last| last.wrapping_add(1));
        self.form.append(list, number.to_string());
        format!("{list}.{number}")
    }

    pub fn remove_row(&mut self, row: &str) {
        self.form.discard(|name, value| name == row || row.rsplit_once('.') == Some((name, value)));
        self.clear(row);
    }

    /// Swaps a row with the one before it, or else the one after, if there is one.
    pub fn shift_row(&mut self, row: &str, is_up: bool) {
        let (list, number) = list_and_number(row);
        let mut numbers = self.numbers(list);
        let Some(place) = numbers.iter().position(|other| other.to_string() == number) else { return };
        let other = if is_up { place.saturating_sub(1) } else { (place + 1).min(numbers.len() - 1) };
        numbers.swap(place, other);
        self.set_all(list, numbers);
    }

    /// Moves a row with all that is under it to the end of another list, and returns its new name.
    pub fn move_row(&mut self, row: &str, list: &str) -> String {
        let moved = self.add_row(list);
        let renamed = |(name, value): (&str, &str)| (name.replacen(row, &moved, 1), value.to_owned());
        let fields: Vec<_> = self.under(row).map(renamed).collect();
        self.remove_row(row);
        fields.into_iter().for_each(|(name, value)| self.form.append(name, value));
        moved
    }

    /// Answers with a page that holds this form, as a refusal if the form was refused.
    pub fn reply(&self, template: impl Template) -> Reply {
        if self.problem.is_some() { refused(template) } else { page(template) }
    }

    pub fn refuse(&mut self, problem: Problem) {
        self.form.problem = Some(problem);
    }

    /// The refusal, if it is about this field or a part of it and no other field has shown it.
    pub fn take_error(&self, name: &str) -> String {
        let error = if self.error_is_placed.get() { String::new() } else { self.error(name) };
        self.error_is_placed.set(self.error_is_placed.get() || !error.is_empty());
        error
    }

    /// The refusal, if no field has shown it. Call this after every control has been built.
    pub fn unplaced_error(&self) -> String {
        if self.error_is_placed.get() { String::new() } else { self.error_besides(&[]) }
    }
}

//! What a person typed about a sample. Building a sample asks for each field, so the form follows from that.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Overlay;
use crate::domain::inputs::Inputs;
use crate::domain::invalid::{Invalid, read};
use crate::domain::sources::Facts;
use crate::domain::text::plain;

/// One thing about a sample that the tester's form asks for.
#[derive(Debug, Clone)]
pub struct SampleField {
    pub key: String,
    pub label: String,
    /// What counts while it is left blank.
    pub hint: String,
    /// Empty for free text.
    pub choices: &'static [&'static str],
}

pub struct Typed<'a> {
    given: &'a Inputs,
    is_twin: bool,
    asked: BTreeSet<String>,
    /// The given facts that the sample was built from.
    used: BTreeSet<String>,
    fields: Vec<SampleField>,
}

impl<'a> Typed<'a> {
    pub fn new(given: &'a Inputs) -> Self {
        Self { given, is_twin: false, asked: BTreeSet::new(), used: BTreeSet::new(), fields: Vec::new() }
    }

    /// For the sample's twin, which makes up other values.
    pub fn for_twin(given: &'a Inputs) -> Self {
        Self { is_twin: true, ..Self::new(given) }
    }

    pub fn into_fields(self) -> Vec<SampleField> {
        self.fields
    }

    /// A value that nobody chose: one for the sample, and another for its twin.
    pub(super) fn made_up<T>(&self, for_sample: T, for_twin: T) -> T {
        if self.is_twin { for_twin } else { for_sample }
    }

    /// A fact that has no field in the form. Blank is not given.
    pub(super) fn get(&mut self, key: &str) -> Option<String> {
        self.asked.insert(key.to_owned());
        let value = self.given.get(key).filter(|value| !value.is_null() && !value.is_object())?;
        self.used.insert(key.to_owned());
        Some(plain(value).trim().to_owned()).filter(|text| !text.is_empty())
    }

    pub(super) fn parsed<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>, Invalid> {
        self.asked.insert(key.to_owned());
        self.used.insert(key.to_owned());
        read(self.given.get(key).unwrap_or(&Value::Null)).map_err(|invalid| invalid.within(key))
    }

    pub(super) fn flag(&mut self, key: &str) -> Result<bool, Invalid> {
        Ok(self.parsed(key)?.unwrap_or(false))
    }

    /// A number that is made up unless it is given.
    pub(super) fn number(&mut self, key: &str, usual: u64) -> Result<u64, Invalid> {
        match self.get(key) {
            Some(text) => text.parse().map_err(|_| Invalid::new(key, "must be a whole number")),
            None => Ok(self.made_up(usual, usual + 1)),
        }
    }

    /// Text that is made up unless it is given. It has no field in the form.
    pub(super) fn text(&mut self, key: &str, usual: &str) -> String {
        self.get(key).unwrap_or_else(|| self.made_up(usual.to_owned(), format!("{usual}2")))
    }

    /// A field whose text is made up while it is blank.
    pub(super) fn free(&mut self, key: &str, label: &str, usual: &str) -> String {
        self.optional(key, label, "Not known");
        self.text(key, usual)
    }

    pub(super) fn optional(&mut self, key: &str, label: &str, hint: &str) -> Option<String> {
        let (label, hint) = (label.to_owned(), hint.to_owned());
        self.fields.push(SampleField { key: key.to_owned(), label, hint, choices: &[] });
        self.get(key)
    }

    /// A field that shows the value that counts while it is blank.
    pub(super) fn field(&mut self, key: &str, label: &str, default: &str) -> String {
        self.optional(key, label, default).unwrap_or_else(|| default.to_owned())
    }

    pub(super) fn choice(
        &mut self,
        key: &str,
        label: &str,
        choices: &'static [&'static str],
        default: &str,
    ) -> String {
        let (label, hint) = (label.to_owned(), "As the filters say".to_owned());
        self.fields.push(SampleField { key: key.to_owned(), label, hint, choices });
        self.get(key).map_or_else(|| default.to_owned(), |word| word.to_lowercase())
    }

    /// The given facts that the sample was not built from. `example` is any event of its source.
    pub fn rest(&self, example: &Facts) -> Result<Overlay, Invalid> {
        let mut rest = self.given.clone();
        rest.retain(|key, _| !self.used.contains(key));
        Overlay::new(rest, example, &self.asked)
    }
}

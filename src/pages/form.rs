//! A form's fields as they were typed, kept so that a refused form can be rendered again unchanged.

use std::fmt::Display;
use std::str::FromStr;

use crate::domain::problem::{Code, Problem, Result};
use crate::domain::secret::Secret;
use crate::manage::revisions::is_stale;

const MAX_FIELDS: usize = 5000;

#[derive(Clone, Default)]
pub struct Form {
    fields: Vec<(String, String)>,
    /// Why the form was refused.
    pub problem: Option<Problem>,
}

impl Form {
    pub fn parse(encoded: &[u8]) -> Self {
        form_urlencoded::parse(encoded)
            .take(MAX_FIELDS)
            .map(|(name, value)| (name, value.replace("\r\n", "\n")))
            .collect()
    }

    #[must_use]
    pub fn refused(&self, problem: Problem) -> Self {
        Self { fields: self.fields.clone(), problem: Some(problem) }
    }

    pub fn append(&mut self, name: impl Into<String>, value: impl Into<String>) {
        self.fields.push((name.into(), value.into()));
    }

    /// Drops the fields whose name and value are `unwanted`.
    pub fn discard(&mut self, unwanted: impl Fn(&str, &str) -> bool) {
        self.fields.retain(|(name, value)| !unwanted(name, value));
    }

    /// Every value of a repeated field, untrimmed.
    pub fn all<'a>(&'a self, name: &str) -> Vec<&'a str> {
        self.fields.iter().filter(|(field, _)| field == name).map(|(_, value)| value.as_str()).collect()
    }

    /// The field of this name and every field under it, with their values untrimmed.
    pub fn under<'a>(&'a self, parent: &str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let fields = self.fields.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        fields.filter(move |(name, _)| is_within(name, parent))
    }

    /// The field's trimmed value, which is empty if the field is absent.
    pub fn text(&self, name: &str) -> &str {
        self.all(name).first().map_or("", |value| value.trim())
    }

    pub fn checked(&self, name: &str) -> bool {
        self.text(name) == "true"
    }

    /// Whether the form was sent only to be drawn again, after a choice or to bring back a draft.
    pub fn is_redraw(&self) -> bool {
        self.checked("redraw")
    }

    pub fn into_fields(self) -> Vec<(String, String)> {
        self.fields
    }

    /// The field's value untrimmed, since spaces can be part of a password.
    pub fn secret(&self, name: &str) -> Option<Secret> {
        self.all(name).first().filter(|typed| !typed.is_empty()).map(|typed| Secret::new(*typed))
    }

    /// A blank field gives an empty password, which is refused like any other wrong or short one.
    pub fn password(&self, name: &str) -> Secret {
        self.secret(name).unwrap_or_else(|| Secret::new(""))
    }

    /// A new password, which the field `repeated` must match.
    pub fn repeated_password(&self, name: &str) -> Result<Secret> {
        let password = self.password(name);
        match password.is(self.password("repeated").expose()) {
            true => Ok(password),
            false => Err(Code::InvalidRequest.at("repeated", "the two passwords differ; type both again")),
        }
    }

    /// Entries typed with commas or line ends between them.
    pub fn list(&self, name: &str) -> Vec<String> {
        let entries = self.all(name).into_iter().flat_map(|typed| typed.split([',', '\n'])).map(str::trim);
        entries.filter(|entry| !entry.is_empty()).map(str::to_owned).collect()
    }

    /// Parses the field, and gives `None` if it was left blank.
    pub fn optional<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let typed = Some(self.text(name)).filter(|typed| !typed.is_empty());
        typed
            .map(str::parse)
            .transpose()
            .map_err(|error: T::Err| Code::InvalidRequest.at(name, error.to_string()))
    }

    pub fn required<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| Code::InvalidRequest.at(name, "is required"))
    }

    /// Parses the field, and gives `None` if it was left blank.
    pub fn whole_number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let mut digits = self.text(name).replace([' ', '_'], "");
        // Any other comma may be a decimal one.
        if digits.split(',').skip(1).all(|thousands| thousands.len() == 3) {
            digits.retain(|character| character != ',');
        }
        let fault = match digits.bytes().all(|byte| byte.is_ascii_digit()) {
            true => "is too large",
            false => "must be a whole number, written in digits",
        };
        let parsed = Some(digits).filter(|digits| !digits.is_empty()).map(|digits| digits.parse());
        parsed.transpose().map_err(|_| Code::InvalidRequest.at(name, fault))
    }

    /// The refusal as a sentence, if it is about this field or a part of it; else empty.
    pub fn error(&self, name: &str) -> String {
        match &self.problem {
            Some(Problem { field: Some(field), message, .. }) if is_within(field, name) => sentence(message),
            _ => String::new(),
        }
    }

    /// The refusal, unless one of these fields or the panel of a conflict shows it; else empty.
    pub fn error_besides(&self, fields: &[&str]) -> String {
        let shown = fields.iter().any(|field| !self.error(field).is_empty());
        self.problem
            .as_ref()
            .filter(|problem| !shown && !is_stale(problem))
            .map(|problem| sentence(&problem.to_string()))
            .unwrap_or_default()
    }
}

/// Whether `name` is the field `parent` or a part of it.
pub fn is_within(name: &str, parent: &str) -> bool {
    name.strip_prefix(parent).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

pub(super) fn sentence(message: &str) -> String {
    let mut characters = message.trim_end_matches('.').chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).chain(['.']).collect()
}

impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for Form {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(fields: I) -> Self {
        Self {
            fields: fields.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
            problem: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_numbers_are_read_as_people_write_them() {
        let read = |typed: &str| Form::from_iter([("n", typed)]).whole_number::<u32>("n");
        for thousand in ["1000", " 1 000 ", "1,000", "1_000"] {
            assert_eq!(read(thousand).unwrap(), Some(1000), "{thousand}");
        }
        for (typed, fault) in [("1,5", "whole number"), ("-1", "whole number"), ("99999999999", "too large")]
        {
            assert!(read(typed).unwrap_err().to_string().contains(fault), "{typed}");
        }
    }
}

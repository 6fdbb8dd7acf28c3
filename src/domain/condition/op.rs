//! The operators, and what each can be given to compare with.

use serde_json::Value;

use super::{MAX_REGEX_CHARS, MAX_VALUE_BYTES};
use crate::domain::decimal::Decimal;
use crate::domain::string_enum::string_enum;
use crate::domain::time::Timestamp;

string_enum! {
    /// A comparison's operator.
    Op with label -> &'static str {
        /// Compares as a person reads: `5` is `"5"` and `true` is `"true"`. Case counts.
        Is = "is" => "is",
        IsNot = "is_not" => "is not",
        /// Part of a text, or an item of a list.
        Contains = "contains" => "contains",
        NotContains = "not_contains" => "does not contain",
        StartsWith = "starts_with" => "starts with",
        EndsWith = "ends_with" => "ends with",
        /// The whole text, where `*` stands for anything.
        Glob = "glob" => "matches the pattern",
        /// The whole text; `.` matches line breaks too.
        MatchesRegex = "matches_regex" => "matches the regular expression",
        /// A JSON list compares as `eq` does, and text with commas as `is` does.
        In = "in" => "is one of",
        /// Strictly typed: `5` is neither equal nor unequal to `"5"`.
        Eq = "eq" => "strictly equals",
        Neq = "neq" => "strictly differs from",
        /// Numbers, and text that is a number.
        Gt = "gt" => "is over",
        Gte = "gte" => "is at least",
        Lt = "lt" => "is under",
        Lte = "lte" => "is at most",
        /// A date without a time stands for its whole UTC day.
        Before = "before" => "is before",
        After = "after" => "is after",
        OnOrBefore = "on_or_before" => "is on or before",
        OnOrAfter = "on_or_after" => "is on or after",
        /// Present and not null.
        Exists = "exists" => "exists",
        /// Missing, null, blank, `[]` or `{}`; never `false` or `0`.
        IsEmpty = "is_empty" => "is empty",
        IsNotEmpty = "is_not_empty" => "is not empty",
        IsChecked = "is_checked" => "is true",
        IsUnchecked = "is_unchecked" => "is false",
    }
}

impl Op {
    pub fn takes_value(self) -> bool {
        !matches!(self, Self::Exists | Self::IsEmpty | Self::IsNotEmpty | Self::IsChecked | Self::IsUnchecked)
    }

    pub(super) fn orders_numbers(self) -> bool {
        matches!(self, Self::Gt | Self::Gte | Self::Lt | Self::Lte)
    }

    /// Whether it asks about a JSON type, which rendered text no longer has.
    pub(super) fn needs_types(self) -> bool {
        matches!(self, Self::Eq | Self::Neq | Self::Exists | Self::IsChecked | Self::IsUnchecked)
    }

    /// The expected value as it is kept: null if the operator takes none, and text without outer spaces
    /// unless the operator is strict.
    pub(super) fn accept(self, given: Option<&Value>) -> Result<Value, String> {
        self.accept_like(self, given)
    }

    /// Like `accept`, but the value must be of the sort that the operator `like` takes.
    pub(super) fn accept_like(self, like: Self, given: Option<&Value>) -> Result<Value, String> {
        if !self.takes_value() {
            // Ignoring `"value": false` would check the opposite of what was meant.
            let is_blank =
                |value: &Value| value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty());
            let says_nothing = given.is_none_or(|value| is_blank(value) || *value == true);
            return if says_nothing { Ok(Value::Null) } else { Err(format!("{self} takes no value")) };
        }
        let value = match given.ok_or_else(|| format!("{self} needs a value to compare with"))? {
            Value::String(text) if !like.needs_types() => text.trim().into(),
            other => other.clone(),
        };
        if value.to_string().len() > MAX_VALUE_BYTES {
            return Err(format!("must be at most {} KB", MAX_VALUE_BYTES / 1024));
        }
        match like.missing_requirement(&value) {
            Some(need) => Err(format!("{self} needs {need}")),
            None => Ok(value),
        }
    }

    fn missing_requirement(self, value: &Value) -> Option<String> {
        let text = scalar_text(value);
        let filled = text.filter(|text| !text.is_empty());
        let (is_met, need) = match self {
            Self::Eq | Self::Neq => return None,
            Self::Is | Self::IsNot => (text.is_some(), "text, a number, true or false".into()),
            Self::In => (
                value.as_array().map_or(filled.is_some(), |items| !items.is_empty()),
                "a list of values, or text with commas between them".into(),
            ),
            Self::MatchesRegex => (
                filled.is_some_and(|pattern| pattern.chars().count() <= MAX_REGEX_CHARS),
                format!("a regular expression of 1 to {MAX_REGEX_CHARS} characters"),
            ),
            Self::Before | Self::After | Self::OnOrBefore | Self::OnOrAfter => (
                value.as_str().is_some_and(|text| text.parse::<Timestamp>().is_ok()),
                "a date or time such as 2026-03-01 or 2026-03-01T09:30:00Z".into(),
            ),
            _ if self.orders_numbers() => {
                (text.and_then(Decimal::parse).is_some(), "a number such as 12.5".into())
            }
            _ => (filled.is_some(), "some text to look for".into()),
        };
        (!is_met).then_some(need)
    }
}

pub(super) fn scalar_text(value: &Value) -> Option<&str> {
    match value {
        Value::String(text) => Some(text),
        Value::Number(number) => Some(number.as_str()),
        Value::Bool(flag) => Some(if *flag { "true" } else { "false" }),
        _ => None,
    }
}

//! The fixed list of filters: how each is written, and what it does to a value.

use std::borrow::Cow;
use std::fmt;

use serde_json::{Map, Value};

use super::MAX_WHOLE_BYTES;
use super::cursor::{Cursor, Quoted};
use super::date::DateFormat;
use crate::domain::decimal::json_number;
use crate::domain::string_enum::string_enum;
use crate::domain::text::{clip, is_empty, join_list, plain};

const MAX_ENDING_CHARS: usize = 20;

string_enum! {
    /// A filter, with one line on what it does.
    FilterKind with description -> &'static str {
        Default = "default" => "Stands in for a value that is missing, null or empty",
        Number = "number" => "Reads text such as \"199.00\" as a number",
        Count = "count" => "How many items a list has, members an object, or characters a text",
        First = "first" => "The first item of a list",
        Last = "last" => "The last item of a list",
        Join = "join" => "The items of a list as one text, with a separator between them",
        Lower = "lower" => "Text in lower case",
        Upper = "upper" => "Text in upper case",
        Truncate = "truncate" => "At most so many characters, with an ellipsis where the text was cut",
        Date = "date" => "A time in a format and a time zone",
        Json = "json" => "The value as JSON; alone in a JSON string, the value itself",
    }
}

impl FilterKind {
    /// The filter with typical arguments, as it is written after a `|`.
    pub fn example(self) -> &'static str {
        match self {
            Self::Default => r#"default: "none""#,
            Self::Join => r#"join: ", ""#,
            Self::Truncate => "truncate: 80",
            Self::Date => r#"date: "%Y-%m-%d %H:%M", "Europe/Berlin""#,
            plain => plain.as_str(),
        }
    }
}

/// A filter with its arguments, which have been checked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Filter {
    pub kind: FilterKind,
    /// As they were written, for storing.
    arguments: Vec<Value>,
    operation: Operation,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Operation {
    Default(Value),
    Number,
    Count,
    First,
    Last,
    Join(String),
    Lower,
    Upper,
    Truncate { length: usize, ending: String },
    Date(DateFormat),
    Json,
}

/// Why a filter gave no result.
pub(super) enum FilterFault {
    /// What the value would have to be.
    Needs(&'static str),
    TooLong,
}

impl Filter {
    /// Reads what follows a `|`.
    pub fn read(cursor: &mut Cursor<'_>) -> Result<Self, String> {
        cursor.skip_spaces();
        let name = cursor.take_while(|c| c.is_alphanumeric() || c == '_');
        let kind: FilterKind = name.parse().map_err(|_| {
            let known = join_list(FilterKind::ALL.iter().map(ToString::to_string).collect(), "and");
            match name {
                "" => format!("needs a filter after `|`; there are {known}"),
                _ => format!("has no filter called `{}`; there are {known}", clip(name, 40)),
            }
        })?;
        let misused = || format!("misuses `{kind}`; write it as `{}`", kind.example());
        let mut arguments = Vec::new();
        while cursor.take_after_spaces(if arguments.is_empty() { ":" } else { "," }) {
            arguments.push(read_argument(cursor)?.ok_or_else(misused)?);
        }
        if !cursor.0.is_empty() && !cursor.0.starts_with(['|', '}']) {
            return Err(misused());
        }
        let operation = Operation::new(kind, &arguments)?.ok_or_else(misused)?;
        Ok(Self { kind, arguments, operation })
    }

    /// What `default` gives in place of a missing value. The other filters leave it missing.
    pub fn fallback(&self) -> Option<&Value> {
        match &self.operation {
            Operation::Default(fallback) => Some(fallback),
            _ => None,
        }
    }

    /// What `join` puts between the items.
    pub fn separator(&self) -> Option<&str> {
        match &self.operation {
            Operation::Join(separator) => Some(separator),
            _ => None,
        }
    }

    /// `None` if there is nothing to give, as for the first item of an empty list.
    pub fn apply<'v>(&self, value: &'v Value) -> Result<Option<Cow<'v, Value>>, FilterFault> {
        let needs = FilterFault::Needs;
        let made: Value = match (&self.operation, value) {
            (Operation::Default(fallback), _) if is_empty(value) => fallback.clone(),
            (Operation::Json, _) => value.to_string().into(),
            (Operation::Count, Value::Null) => 0.into(),
            (Operation::Default(_), _) | (_, Value::Null) | (Operation::Number, Value::Number(_)) => {
                return Ok(Some(Cow::Borrowed(value)));
            }
            // A form sends a field that was left blank as empty text.
            (Operation::Number | Operation::Date(_), Value::String(_)) if is_empty(value) => return Ok(None),
            (Operation::Number, _) => {
                value.as_str().and_then(json_number).ok_or(needs("a number such as 1299.50"))?.into()
            }
            (Operation::Count, Value::Array(items)) => items.len().into(),
            (Operation::Count, Value::Object(members)) => members.len().into(),
            (Operation::Count, Value::String(text)) => text.chars().count().into(),
            (Operation::Count, _) => return Err(needs("a list, an object or text")),
            (Operation::First, Value::Array(items)) => return Ok(items.first().map(Cow::Borrowed)),
            (Operation::Last, Value::Array(items)) => return Ok(items.last().map(Cow::Borrowed)),
            // Forms, queries and XML give a list of one as the item alone.
            (Operation::First | Operation::Last, _) => return Ok(Some(Cow::Borrowed(value))),
            (Operation::Join(_), Value::Object(_)) => return Err(needs("a list")),
            (Operation::Join(separator), Value::Array(items)) => join(items, separator)?.into(),
            (Operation::Join(_), _) => plain(value).into(),
            (Operation::Lower, _) => each_text(value, str::to_lowercase)?,
            (Operation::Upper, _) => each_text(value, str::to_uppercase)?,
            (Operation::Truncate { length, ending }, _) => truncate(&plain(value), *length, ending).into(),
            (Operation::Date(format), _) => {
                format.apply(value).ok_or(needs("a time such as 2026-03-01T09:30:00Z or 1772357400"))?.into()
            }
        };
        Ok(Some(Cow::Owned(made)))
    }
}

impl Operation {
    /// `None` if the arguments are not of the number or the types that the filter takes.
    fn new(kind: FilterKind, arguments: &[Value]) -> Result<Option<Self>, String> {
        Ok(Some(match (kind, arguments) {
            (FilterKind::Default, [fallback]) => Self::Default(fallback.clone()),
            (FilterKind::Number, []) => Self::Number,
            (FilterKind::Count, []) => Self::Count,
            (FilterKind::First, []) => Self::First,
            (FilterKind::Last, []) => Self::Last,
            (FilterKind::Join, []) => Self::Join(", ".to_owned()),
            (FilterKind::Join, [Value::String(separator)]) => Self::Join(separator.clone()),
            (FilterKind::Lower, []) => Self::Lower,
            (FilterKind::Upper, []) => Self::Upper,
            (FilterKind::Truncate, [length]) => return Ok(Self::truncate(length, "…")),
            (FilterKind::Truncate, [length, Value::String(ending)]) => {
                return Ok(Self::truncate(length, ending));
            }
            (FilterKind::Date, [] | [Value::String(_)] | [Value::String(_), Value::String(_)]) => {
                let texts = Vec::from_iter(arguments.iter().filter_map(Value::as_str));
                Self::Date(DateFormat::new(&texts).map_err(|cause| format!("has a `date` that {cause}"))?)
            }
            (FilterKind::Json, []) => Self::Json,
            _ => return Ok(None),
        }))
    }

    fn truncate(length: &Value, ending: &str) -> Option<Self> {
        let length: usize = plain(length).trim().parse().ok().filter(|length| *length > 0)?;
        let fits = ending.chars().count() <= length.min(MAX_ENDING_CHARS);
        fits.then(|| Self::Truncate { length, ending: ending.to_owned() })
    }
}

/// Reads quoted text, a number, `true`, `false`, `null`, `[]` or `{}`. An argument is never a path.
fn read_argument(cursor: &mut Cursor<'_>) -> Result<Option<Value>, String> {
    cursor.skip_spaces();
    if let Some(text) = cursor.take_quoted()? {
        return Ok(Some(text.into()));
    }
    if cursor.take("[]") {
        return Ok(Some(Value::Array(Vec::new())));
    }
    if cursor.take("{}") {
        return Ok(Some(Value::Object(Map::new())));
    }
    Ok(match cursor.take_while(|c| c.is_ascii_alphanumeric() || "+-.".contains(c)) {
        "true" => Some(true.into()),
        "false" => Some(false.into()),
        "null" => Some(Value::Null),
        word => json_number(word).map(Value::Number),
    })
}

fn join(items: &[Value], separator: &str) -> Result<String, FilterFault> {
    let mut joined = String::new();
    for (position, item) in items.iter().filter(|item| !item.is_null()).enumerate() {
        if position > 0 {
            joined.push_str(separator);
        }
        joined.push_str(&plain(item));
        if joined.len() > MAX_WHOLE_BYTES {
            return Err(FilterFault::TooLong);
        }
    }
    Ok(joined)
}

/// Changes a text, or each text in a list.
fn each_text(value: &Value, change: fn(&str) -> String) -> Result<Value, FilterFault> {
    match value {
        Value::Null => Ok(Value::Null),
        Value::Array(items) => items.iter().map(|item| each_text(item, change)).collect(),
        Value::Object(_) => Err(FilterFault::Needs("text or a list of texts")),
        other => Ok(change(&plain(other)).into()),
    }
}

/// The ending counts towards the length, so the result always fits a field of that size.
fn truncate(text: &str, length: usize, ending: &str) -> String {
    match text.chars().nth(length) {
        None => text.to_owned(),
        Some(_) => text.chars().take(length - ending.chars().count()).chain(ending.chars()).collect(),
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind.as_str())?;
        self.arguments.iter().enumerate().try_for_each(|(position, argument)| {
            f.write_str(if position == 0 { ": " } else { ", " })?;
            match argument {
                Value::String(text) => write!(f, "{}", Quoted(text)),
                other => write!(f, "{other}"),
            }
        })
    }
}

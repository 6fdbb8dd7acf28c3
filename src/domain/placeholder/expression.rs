//! What stands between `{{` and `}}`: a path, and the filters that its value goes through.

use std::borrow::Cow;
use std::fmt;

use serde_json::Value;

use super::cursor::Cursor;
use super::filter::{Filter, FilterFault};
use super::path::not_a_path;
use super::{FilterKind, MAX_WHOLE_BYTES, Path, RenderError, Scope};
use crate::domain::text::clip;

const MAX_FILTERS: usize = 10;
/// The most that the filters of one text may copy, so that repeating a placeholder cannot multiply the work.
const MAX_COPIED_BYTES: usize = 4 * MAX_WHOLE_BYTES;
const MAX_SHOWN_BYTES: usize = 80;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Expression {
    pub path: Path,
    filters: Vec<Filter>,
}

/// Counts the bytes that have been copied while one text is rendered.
#[derive(Default)]
pub(super) struct Allowance(usize);

impl Allowance {
    fn spend(&mut self, value: &Value) -> Result<(), RenderError> {
        let bytes = weight(value);
        self.0 += bytes;
        if bytes > MAX_WHOLE_BYTES || self.0 > MAX_COPIED_BYTES {
            return Err(RenderError::TooLong { limit: MAX_WHOLE_BYTES });
        }
        Ok(())
    }
}

/// Roughly the length of a value as text.
fn weight(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 2,
        Value::Number(number) => number.as_str().len() + 1,
        Value::Array(items) => items.iter().map(weight).sum::<usize>() + 2,
        Value::Object(members) => {
            members.iter().map(|(name, member)| name.len() + weight(member)).sum::<usize>() + 2
        }
        Value::Null | Value::Bool(_) => 4,
    }
}

impl Expression {
    /// Reads what follows a `{{`, up to and including its `}}`.
    pub fn read(cursor: &mut Cursor<'_>) -> Result<Self, String> {
        let (typed, _) = cursor.0.split_once("}}").ok_or("has a `{{` that is never closed")?;
        let refuse = |fault: String| format!("`{{{{{}}}}}` {fault}", clip(typed.trim(), 60));
        cursor.skip_spaces();
        let path = Path::read(cursor).ok_or_else(|| not_a_path(typed))?;
        path.check()?;
        let mut filters = Vec::new();
        while cursor.take_after_spaces("|") {
            filters.push(Filter::read(cursor).map_err(refuse)?);
            if filters.len() > MAX_FILTERS {
                return Err(refuse(format!("has more than {MAX_FILTERS} filters")));
            }
        }
        if !cursor.take("}}") {
            return Err(if filters.is_empty() {
                not_a_path(typed)
            } else {
                refuse("is not closed by `}}`".into())
            });
        }
        // A secret is found by its text wherever it is echoed, which a changed or shortened one would not be.
        if path.root == "secrets" && !filters.is_empty() {
            return Err(refuse(
                "filters a secret, which must be sent as it is so that it can be masked in answers".into(),
            ));
        }
        Ok(Self { path, filters })
    }

    pub fn has_filters(&self) -> bool {
        !self.filters.is_empty()
    }

    pub fn has_default(&self) -> bool {
        self.filters.iter().any(|filter| filter.kind == FilterKind::Default)
    }

    /// Whether text in the value could come out in a spelling that redaction does not know.
    pub fn alters_text(&self) -> bool {
        let keeps = |kind| {
            matches!(kind, FilterKind::Default | FilterKind::First | FilterKind::Last | FilterKind::Join)
        };
        let mut others = self.filters.iter().map(|filter| filter.kind).filter(|kind| !keeps(*kind));
        !matches!((others.next(), others.next()), (None | Some(FilterKind::Json), None))
    }

    /// Whether it is what a command printed, of which the end matters most.
    pub fn is_printed_output(&self) -> bool {
        self.filters.is_empty() && self.path.root == "steps" && self.path.names().skip(1).eq(["stdout"])
    }

    pub fn ends_in_json(&self) -> bool {
        self.filters.last().is_some_and(|filter| filter.kind == FilterKind::Json)
    }

    /// What stands between the items, if it ends in `join`.
    pub fn separator(&self) -> Option<&str> {
        self.filters.last()?.separator()
    }

    /// The value before a `join` or a `json` at the end has made text of it.
    pub fn value_before_writing<'a>(&self, scope: &Scope<'a>) -> Result<Cow<'a, Value>, RenderError> {
        if self.separator().is_some() || self.ends_in_json() {
            self.value_before_last_filter(scope)
        } else {
            self.value(scope, &mut Allowance::default())
        }
    }

    /// Refuses an output that its step cut, unless the author has asked for a part of it.
    pub fn check_whole(&self, scope: &Scope<'_>) -> Result<(), RenderError> {
        if scope.is_cut(&self.path) && self.filters.iter().all(|filter| filter.kind != FilterKind::Truncate) {
            return Err(RenderError::Cut(self.path.clone()));
        }
        Ok(())
    }

    pub fn value<'a>(
        &self,
        scope: &Scope<'a>,
        allowance: &mut Allowance,
    ) -> Result<Cow<'a, Value>, RenderError> {
        self.through(&self.filters, scope, allowance)
    }

    /// The value that the last filter would be given.
    pub fn value_before_last_filter<'a>(&self, scope: &Scope<'a>) -> Result<Cow<'a, Value>, RenderError> {
        let others = self.filters.split_last().map_or(&[][..], |(_, others)| others);
        self.through(others, scope, &mut Allowance::default())
    }

    /// A missing value passes through every filter until a `default` replaces it.
    fn through<'a>(
        &self,
        filters: &[Filter],
        scope: &Scope<'a>,
        allowance: &mut Allowance,
    ) -> Result<Cow<'a, Value>, RenderError> {
        let mut current = scope.require(&self.path);
        if let Ok(Cow::Owned(copied)) = &current {
            allowance.spend(copied)?;
        }
        for filter in filters {
            let result = match current {
                Ok(Cow::Borrowed(value)) => self.apply(filter, value)?,
                Ok(Cow::Owned(value)) => {
                    self.apply(filter, &value)?.map(|made| Cow::Owned(made.into_owned()))
                }
                Err(missing) => {
                    current = filter.fallback().cloned().map(Cow::Owned).ok_or(missing);
                    continue;
                }
            };
            if let Some(Cow::Owned(copied)) = &result {
                allowance.spend(copied)?;
            }
            current = result.ok_or_else(|| RenderError::Emptied(self.path.clone(), filter.kind));
        }
        current
    }

    fn apply<'v>(&self, filter: &Filter, value: &'v Value) -> Result<Option<Cow<'v, Value>>, RenderError> {
        filter.apply(value).map_err(|fault| match fault {
            FilterFault::TooLong => RenderError::TooLong { limit: MAX_WHOLE_BYTES },
            FilterFault::Needs(needs) => RenderError::WrongType {
                path: self.path.clone(),
                filter: filter.kind,
                needs,
                given: shown(value),
            },
        })
    }
}

/// A value is shown whole or not at all, because redaction would not find a part of a secret.
fn shown(value: &Value) -> String {
    match value {
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "an object".to_owned(),
        _ if weight(value) > MAX_SHOWN_BYTES => "a long value of another kind".to_owned(),
        short => short.to_string(),
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{{{{}", self.path)?;
        self.filters.iter().try_for_each(|filter| write!(f, " | {filter}"))?;
        f.write_str("}}")
    }
}

//! One comparison: where to look, what to expect, and the clause that says how it went.

use std::borrow::Cow;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::apply::{ComparisonResult, LazyRegex, compiled};
use super::finding::{Finding, shown};
use super::{ComparisonKind, Op, Pointer, cells, each_item, fields};
use crate::domain::clause::Clause;
use crate::domain::invalid::{Invalid, read};
use crate::domain::placeholder::{Escaping, Items, Path, RenderError, Scope, Text};
use crate::domain::text::{clip, either, plain};
use crate::domain::validate;

/// One comparison, written `{path, op, value?}`, `{pointer, op, value?}` or, with placeholders, `{left, op, right?}`.
/// Data changes also take `{field, op, value?}` and `{columnId, op, value?}`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub struct Comparison {
    left: LeftOperand,
    op: Op,
    right: RightOperand,
}

#[derive(Debug, Clone)]
enum LeftOperand {
    Path(Path),
    Pointer(Pointer),
    Text(Text),
    Field(&'static str),
    Column(String),
}

#[derive(Debug, Clone)]
enum RightOperand {
    /// Clones share the regular expression, so it is compiled once.
    Fixed(Value, Arc<LazyRegex>),
    Text(Text),
}

impl Comparison {
    pub(super) fn parse(value: &Value) -> Result<Self, Invalid> {
        let object = value
            .as_object()
            .ok_or_else(|| Invalid::new("", "must be an object with a path, op and value"))?;
        let left = LeftOperand::parse(object)?;
        let [left_key, right_key] = left.keys();
        // A saved view's filters each have an id, which means nothing here.
        let known = [left_key, "op", right_key, "id"];
        deny_unknown_members(
            object,
            if matches!(left, LeftOperand::Column(_)) { &known } else { &known[..3] },
        )?;
        let op: Op = optional(object, "op")?
            .ok_or_else(|| Invalid::new("op", "is required, such as is or contains"))?;
        let allowed = match left {
            LeftOperand::Field(_) => fields::OPS.to_vec(),
            LeftOperand::Column(_) => cells::ops(),
            _ => vec![op],
        };
        if !allowed.contains(&op) {
            let message = format!("{op} cannot compare the {left}; use {}", either(allowed));
            return Err(Invalid::new("op", message));
        }
        let is_text = matches!(left, LeftOperand::Text(_));
        if is_text && op.needs_types() {
            return Err(Invalid::new(
                "op",
                format!("{op} needs a typed value, but left is text; give a path instead"),
            ));
        }
        let refuse = |message: String| Invalid::new(right_key, message);
        let text = match object.get(right_key) {
            Some(Value::String(typed)) if is_text && op.takes_value() => {
                Some(typed.parse::<Text>().map_err(refuse)?)
            }
            _ => None,
        };
        let right = match text.filter(|text| text.paths().next().is_some()) {
            Some(text) => RightOperand::Text(text),
            None => {
                RightOperand::Fixed(left.accept(op, object.get(right_key)).map_err(refuse)?, Arc::default())
            }
        };
        Ok(Self { left, op, right })
    }

    pub fn kind(&self) -> ComparisonKind {
        match self.left {
            LeftOperand::Field(_) => ComparisonKind::Fields,
            LeftOperand::Column(_) => ComparisonKind::RowFilter,
            LeftOperand::Path(_) | LeftOperand::Pointer(_) | LeftOperand::Text(_) => ComparisonKind::Value,
        }
    }

    /// Why it can never hold for a row whose columns have these types.
    pub fn mismatch(&self, column_types: &Map<String, Value>) -> Option<String> {
        let LeftOperand::Column(column) = &self.left else { return None };
        Some(format!(
            "the column {column} is {}",
            cells::mismatch(self.op, column_types.get(column)?.as_str()?)?
        ))
    }

    /// Compiles the regular expression, if there is one.
    pub fn check(&self) -> Result<(), Invalid> {
        match &self.right {
            RightOperand::Fixed(pattern, regex) if self.op == Op::MatchesRegex => {
                compiled(regex, pattern).map(drop).map_err(|cause| {
                    Invalid::new(self.left.keys()[1], format!("is not a usable regular expression: {cause}"))
                })
            }
            _ => Ok(()),
        }
    }

    pub fn evaluate(&self, scope: &Scope<'_>) -> Clause {
        let expected_from = matches!(self.right, RightOperand::Text(_)).then(|| self.expectation());
        Clause { expected_from, ..self.compare(scope) }
    }

    fn compare(&self, scope: &Scope<'_>) -> Clause {
        let (expected, regex) = match &self.right {
            RightOperand::Fixed(value, regex) => (Cow::Borrowed(value), Arc::clone(regex)),
            RightOperand::Text(text) => {
                let rendered = render(text, scope).map_err(|error| error.to_string());
                match rendered.and_then(|rendered| self.op.accept(Some(&rendered.into()))) {
                    Ok(value) => (Cow::Owned(value), Arc::default()),
                    Err(cause) => {
                        let found = format!("nothing to compare with: {cause}");
                        return Clause::new(self.left.to_string(), self.expectation(), found, false);
                    }
                }
            }
        };
        let of_items = |items: Items<'_>| each_item::test(items, self.op, &expected, &regex);
        let of_path = |path: &Path| match scope.items(path) {
            // The time and whether a step failed are worked out, and so are not among the stored values.
            Items::Missing => of_items(scope.get(path).as_deref().map_or(Items::Missing, Items::One)),
            items => of_items(items),
        };
        let tested = |(found, result): (Value, ComparisonResult)| Finding::of_result(&found, result);
        let Finding { found, result } = match &self.left {
            LeftOperand::Path(path) => of_path(path),
            LeftOperand::Pointer(pointer) => of_items(pointer.items(scope.payload)),
            LeftOperand::Text(text) => match text.sole_path().filter(|path| path.has_wildcard()) {
                Some(path) => of_path(path),
                None => match render(text, scope) {
                    Ok(rendered) => of_items(Items::One(&self.as_compared(rendered))),
                    Err(RenderError::Missing(_) | RenderError::Emptied(..)) if text.is_one_placeholder() => {
                        Finding::missing(self.op)
                    }
                    Err(error) => Finding::of_error(&error),
                },
            },
            LeftOperand::Field(field) => fields::test(scope.keys, field, self.op, &expected, &regex)
                .map_or_else(Finding::nothing, tested),
            LeftOperand::Column(column) => {
                cells::test(scope.keys, column, self.op, &expected).map_or_else(Finding::nothing, tested)
            }
        };
        let clause =
            Clause::new(self.left.to_string(), expecting(self.op, &expected), found, result == Ok(true));
        Clause { fault: result.err(), ..clause }
    }

    /// A rendered number that is ordered shows in the trace without quotes, as the value it is compared with does.
    fn as_compared(&self, rendered: String) -> Value {
        let number = self.op.orders_numbers().then(|| rendered.trim().parse().ok()).flatten();
        number.map_or(rendered.into(), Value::Number)
    }

    /// Describes the comparison, as in `payload.size is over 3`.
    pub fn describe(&self) -> String {
        format!("{} {}", self.left, self.expectation())
    }

    fn expectation(&self) -> String {
        match &self.right {
            RightOperand::Fixed(value, _) => expecting(self.op, value),
            RightOperand::Text(text) => format!("{} {}", self.op.label(), clip(&text.to_string(), 100)),
        }
    }

    pub fn paths(&self) -> Vec<Path> {
        let mut paths = match &self.left {
            LeftOperand::Path(path) => vec![path.clone()],
            LeftOperand::Pointer(pointer) => vec![pointer.path()],
            LeftOperand::Text(text) => text.paths().cloned().collect(),
            LeftOperand::Field(field) => vec![Path::of_root("document").child(*field)],
            LeftOperand::Column(column) => vec![Path::of_root("row").child(column.as_str())],
        };
        if let RightOperand::Text(text) = &self.right {
            paths.extend(text.paths().cloned());
        }
        paths
    }
}

impl LeftOperand {
    fn parse(object: &Map<String, Value>) -> Result<Self, Invalid> {
        let path = optional(object, "path")?.map(Self::Path);
        let pointer = optional(object, "pointer")?.map(Self::Pointer);
        let text = optional(object, "left")?.map(Self::Text);
        let field = optional::<String>(object, "field")?.map(|typed| fields::named(&typed).map(Self::Field));
        let field = field.transpose().map_err(|message| Invalid::new("field", message))?;
        let column = optional::<String>(object, "columnId")?.map(|typed| {
            let id = bare_id(&typed).map_err(|message| Invalid::new("columnId", message))?;
            validate::name("columnId", id).map(Self::Column)
        });
        path.or(pointer).or(text).or(field).or(column.transpose()?).ok_or_else(|| {
            Invalid::new("", "needs a path such as payload.issue.title, or a pointer such as /issue/title")
        })
    }

    fn accept(&self, op: Op, given: Option<&Value>) -> Result<Value, String> {
        match self {
            Self::Column(_) => cells::accept(op, given),
            Self::Field(_) if op.takes_value() => op.accept(given).map(|value| plain(&value).into()),
            _ => op.accept(given),
        }
    }

    /// Returns the operand as it is stored.
    fn written(&self) -> String {
        match self {
            Self::Field(field) => (*field).to_owned(),
            Self::Column(column) => column.clone(),
            other => other.to_string(),
        }
    }

    /// The members that hold the two sides in this spelling.
    fn keys(&self) -> [&'static str; 2] {
        match self {
            Self::Path(_) => ["path", "value"],
            Self::Pointer(_) => ["pointer", "value"],
            Self::Text(_) => ["left", "right"],
            Self::Field(_) => ["field", "value"],
            Self::Column(_) => ["columnId", "value"],
        }
    }
}

impl std::fmt::Display for LeftOperand {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Path(path) => path.fmt(f),
            Self::Pointer(pointer) => pointer.fmt(f),
            Self::Text(text) => text.fmt(f),
            Self::Field(field) => write!(f, "document's {field}"),
            Self::Column(column) => write!(f, "column {column}"),
        }
    }
}

/// A lone placeholder is compared as a path is, even if it reads an output that its step has cut.
fn render(text: &Text, scope: &Scope<'_>) -> Result<String, RenderError> {
    match text.sole_path() {
        Some(path) => Ok(plain(&*scope.require(path)?)),
        None => text.render(scope, Escaping::Text),
    }
}

fn expecting(op: Op, expected: &Value) -> String {
    match expected {
        _ if !op.takes_value() => op.label().to_owned(),
        Value::String(number) if op.orders_numbers() => format!("{} {}", op.label(), clip(number, 100)),
        _ => format!("{} {}", op.label(), shown(expected)),
    }
}

impl TryFrom<Value> for Comparison {
    type Error = Invalid;

    fn try_from(value: Value) -> Result<Self, Invalid> {
        Self::parse(&value)
    }
}

impl From<Comparison> for Value {
    fn from(Comparison { left, op, right }: Comparison) -> Self {
        let [left_key, right_key] = left.keys();
        let right = match right {
            RightOperand::Fixed(value, _) => value,
            RightOperand::Text(text) => text.to_string().into(),
        };
        let members = [(left_key, left.written().into()), ("op", op.as_str().into())];
        members.into_iter().chain(op.takes_value().then_some((right_key, right))).collect()
    }
}

/// Extracts the id from `hero:table/0fcb`, `hero:column/0fcb.77` or `@[Orders](hero:table/0fcb)`.
pub fn bare_id(typed: &str) -> Result<&str, String> {
    let typed = typed.trim();
    let linked = typed.strip_prefix("@[").and_then(|rest| rest.split_once("](")?.1.strip_suffix(')'));
    let token = linked.unwrap_or(typed).strip_prefix("hero:");
    match token.map(|token| token.split_once('/')) {
        None if !typed.contains("{{") => Ok(typed),
        Some(Some((kind, id))) if !matches!(kind, "trigger" | "step") => {
            Ok(id.rsplit('.').next().unwrap_or(id))
        }
        _ => Err(format!(
            "`{}` has a value only once something has fired; give the id itself",
            clip(typed, 60)
        )),
    }
}

/// Refuses other members, since ignoring a misspelt one would change what the condition means.
pub(super) fn deny_unknown_members(object: &Map<String, Value>, known: &[&str]) -> Result<(), Invalid> {
    match object.keys().find(|key| !known.contains(&key.as_str())) {
        Some(key) => {
            Err(Invalid::new(clip(key, 60), format!("does not belong here; expected {}", either(known))))
        }
        None => Ok(()),
    }
}

pub(super) fn optional<T: DeserializeOwned>(
    object: &Map<String, Value>,
    key: &str,
) -> Result<Option<T>, Invalid> {
    read(object.get(key).unwrap_or(&Value::Null)).map_err(|invalid| invalid.within(key))
}

//! The kind `rowFilter`: a comparison with one cell of a changed row, as the column's type reads it.

use serde_json::Value;

use super::Op;
use super::apply::{ComparisonResult, LazyRegex, apply, as_number, time_order};
use super::op::scalar_text;
use crate::domain::text::{clip, either, is_empty, plain};
use crate::domain::time::Timestamp;

/// A time of day is compared as that time on this date.
const ANY_DAY: &str = "1970-01-01T";

/// A group of column types that compare alike.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum ColumnType {
    Text,
    Number,
    Date,
    Select,
    Checkbox,
    /// A button holds no value, so it passes every comparison.
    Button,
    /// A relation holds other rows' ids, so it passes no comparison.
    Relation,
}

impl ColumnType {
    fn named(kind: &str) -> Self {
        match kind.to_ascii_lowercase().replace(['_', '-', ' '], "").as_str() {
            "number" | "money" => Self::Number,
            "date" | "time" | "datetime" => Self::Date,
            "select" | "multiselect" => Self::Select,
            "checkbox" => Self::Checkbox,
            "button" => Self::Button,
            "relation" => Self::Relation,
            _ => Self::Text,
        }
    }

    /// Guesses the type of an untyped column. Databases send dates and exact numbers as text, so the operator decides.
    fn guessed(value: &Value, op: Op) -> Self {
        let first_taking =
            |types: &[Self]| types.iter().copied().find(|column_type| column_type.ops().contains(&op));
        let column_type = match value {
            Value::Array(_) => Some(Self::Select),
            Value::Number(_) => first_taking(&[Self::Number, Self::Text]),
            _ => first_taking(&[Self::Text, Self::Number, Self::Date, Self::Checkbox]),
        };
        column_type.unwrap_or(Self::Number)
    }

    fn ops(self) -> &'static [Op] {
        use Op::*;
        match self {
            Self::Text => &[Contains, NotContains, Is, IsNot, IsEmpty, IsNotEmpty],
            Self::Number => &[Eq, Neq, Gt, Gte, Lt, Lte, IsEmpty, IsNotEmpty],
            Self::Date => &[Is, IsNot, Before, After, OnOrBefore, OnOrAfter, IsEmpty, IsNotEmpty],
            Self::Select => &[Is, IsNot, IsEmpty, IsNotEmpty],
            Self::Checkbox => &[IsChecked, IsUnchecked],
            Self::Button => Op::ALL,
            Self::Relation => &[],
        }
    }
}

pub(super) fn ops() -> Vec<Op> {
    let types = [ColumnType::Text, ColumnType::Number, ColumnType::Date, ColumnType::Checkbox];
    Op::ALL
        .iter()
        .copied()
        .filter(|op| types.iter().any(|column_type| column_type.ops().contains(op)))
        .collect()
}

/// Why the operator can never hold for a column of this type. Completes "It is …".
pub(super) fn mismatch(op: Op, kind: &str) -> Option<String> {
    match ColumnType::named(kind) {
        column_type if column_type.ops().contains(&op) => None,
        ColumnType::Relation => Some(
            "a relation, which holds ids and never matches; use a plain column, or send its labels"
                .to_owned(),
        ),
        column_type => {
            Some(format!("a {} column, which takes {}", clip(kind, 40), either(column_type.ops())))
        }
    }
}

/// Normalizes the expected value: a number for the numeric operators, otherwise text or a list of choices.
pub(super) fn accept(op: Op, given: Option<&Value>) -> Result<Value, String> {
    let text = given.and_then(scalar_text).map(str::trim);
    match (op, given, text) {
        (Op::Eq | Op::Neq | Op::Gt | Op::Gte | Op::Lt | Op::Lte, ..) => {
            let number = op.accept_like(Op::Gt, given)?;
            Ok(plain(&number).parse().map_or(number, Value::Number))
        }
        (Op::Is | Op::IsNot, Some(Value::Array(choices)), _) => {
            let choices = choices.iter().map(|choice| op.accept(Some(choice))).collect::<Result<_, _>>()?;
            op.accept_like(Op::In, Some(&choices))
        }
        (_, _, Some(text)) if op.takes_value() => {
            let as_time = |_| op.accept(Some(&dated(text).into())).map(|_| text.into());
            op.accept(Some(&text.into())).or_else(as_time)
        }
        _ => op.accept(given),
    }
}

fn dated(text: &str) -> String {
    match text.find(':') {
        Some(1) => format!("{ANY_DAY}0{text}"),
        Some(2) => format!("{ANY_DAY}{text}"),
        _ => text.to_owned(),
    }
}

/// Returns the cell's value and the result, or why there was nothing to compare.
pub(super) fn test(
    keys: &Value,
    column: &str,
    op: Op,
    expected: &Value,
) -> Result<(Value, ComparisonResult), String> {
    let Some(row) = keys["row"].as_object() else {
        let cause =
            if keys["rowId"].is_null() { "this is about no row" } else { "the sender supplied no row" };
        return Err(format!("nothing: {cause}"));
    };
    let Some(value) = row.get(column) else {
        let unknown = || "nothing: the row has no such column".to_owned();
        return (op == Op::IsEmpty).then_some((Value::Null, Ok(true))).ok_or_else(unknown);
    };
    let kind = keys["columnTypes"][column].as_str();
    if let Some(mismatch) = kind.and_then(|kind| mismatch(op, kind)) {
        return Err(mismatch);
    }
    let column_type = kind.map_or_else(|| ColumnType::guessed(value, op), ColumnType::named);
    Ok((value.clone(), compare(column_type, op, value, expected)))
}

fn compare(column_type: ColumnType, op: Op, value: &Value, expected: &Value) -> ComparisonResult {
    let is_negative = matches!(op, Op::IsNot | Op::NotContains | Op::Neq | Op::IsUnchecked);
    let plainly = |found: &Value, expected: &Value| apply(op, found, expected, &LazyRegex::new());
    let lower = |value: &Value| plain(value).trim().to_lowercase();
    let each =
        |value: &Value| value.as_array().map_or(vec![lower(value)], |all| all.iter().map(lower).collect());
    match (column_type, op) {
        (ColumnType::Button, _) => Ok(true),
        (_, Op::IsEmpty | Op::IsNotEmpty) => plainly(value, expected),
        _ if !column_type.ops().contains(&op) => Err("of a type that takes this operator"),
        _ if is_empty(value) => Ok(is_negative),
        (ColumnType::Text | ColumnType::Select, Op::Is | Op::IsNot) => {
            let mut wanted = each(expected);
            if let (ColumnType::Select, Value::String(listed)) = (column_type, expected) {
                wanted.extend(listed.split(',').map(|choice| choice.trim().to_lowercase()));
            }
            Ok(each(value).iter().any(|choice| wanted.contains(choice)) != is_negative)
        }
        (ColumnType::Text, _) => plainly(&lower(value).into(), &lower(expected).into()),
        (ColumnType::Number, _) => {
            let order = as_number(value)?.compare(&as_number(expected)?);
            Ok(match op {
                Op::Gt => order.is_gt(),
                Op::Gte => order.is_ge(),
                Op::Lt => order.is_lt(),
                Op::Lte => order.is_le(),
                _ => order.is_eq() != is_negative,
            })
        }
        (ColumnType::Date, _) => {
            let in_milliseconds = value.as_i64().map(|at| Timestamp::from_micros(at.saturating_mul(1000)));
            let found =
                in_milliseconds.map_or_else(|| dated(plain(value).trim()), |at| at.to_string()).into();
            let wanted = dated(&plain(expected));
            match op {
                Op::Is | Op::IsNot => Ok(time_order(&found, &wanted)?.is_eq() != is_negative),
                _ => plainly(&found, &wanted.into()),
            }
        }
        _ => plainly(value, expected),
    }
}

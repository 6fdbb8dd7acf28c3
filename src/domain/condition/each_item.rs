//! Tests the values at a path. With a `*` the question is whether any item passes, or for a negative operator whether
//! none does.

use serde_json::Value;

use super::Op;
use super::apply::{LazyRegex, apply};
use super::finding::{Finding, shown_within};
use super::op::scalar_text;
use crate::domain::clause::ValueFault;
use crate::domain::placeholder::Items;
use crate::domain::text::{counted, is_empty};

/// The most tests that one comparison makes. Each choice of `in` is a test of its own for each item.
const MAX_TESTS: usize = 1_000_000;
const MAX_ITEM_CHARS: usize = 60;
/// No further item is listed in the trace once the list is this long.
const LISTED_CHARS: usize = 80;

/// Tests what a path found: one value, many or none.
pub(super) fn test(items: Items<'_>, op: Op, expected: &Value, regex: &LazyRegex) -> Finding {
    match items {
        Items::Missing => Finding::missing(op),
        Items::One(value) => Finding::of_result(value, apply(op, value, expected, regex)),
        Items::NotAList(value) if op == Op::IsEmpty => Finding::of_result(value, Ok(true)),
        Items::NotAList(value) => Finding::of_result(value, Err("a list")),
        Items::Many { values, lacking } => FoundItems { values, lacking }.test(op, expected, regex),
    }
}

/// The values that a path found in the items of a list.
struct FoundItems<'a> {
    values: Vec<&'a Value>,
    /// How many items do not have the rest of the path.
    lacking: usize,
}

impl FoundItems<'_> {
    fn test(&self, op: Op, expected: &Value, regex: &LazyRegex) -> Finding {
        if matches!(op, Op::IsEmpty | Op::IsNotEmpty) {
            let empty = self.values.iter().position(|value| is_empty(value));
            let has_empty = empty.is_some() || self.lacking > 0 || self.values.is_empty();
            return Finding { found: self.describe(empty), result: Ok(has_empty == (op == Op::IsEmpty)) };
        }
        let is_negative = matches!(op, Op::IsNot | Op::NotContains | Op::Neq);
        let most = MAX_TESTS / tests_for_each_item(op, expected);
        let (mut compared, mut unfit) = (0, None);
        for (position, value) in self.values.iter().enumerate().take(most) {
            match apply(op, value, expected, regex) {
                // One item settles it: by passing a positive test, or by failing a negative one.
                Ok(holds) if holds != is_negative => {
                    return Finding { found: self.describe(Some(position)), result: Ok(holds) };
                }
                Ok(_) => compared += 1,
                Err(_) if value.is_null() => {}
                Err(wanted) => unfit = unfit.or(Some((*value, wanted))),
            }
        }
        let (found, result) = match unfit {
            _ if self.values.len() > most => (
                format!("{} items, of which this test can look at only {most}", self.values.len()),
                Ok(false),
            ),
            // An item that cannot be compared may be the very one that a negative operator is meant to find.
            Some((value, wanted)) if is_negative || compared == 0 => {
                let item = shown_within(value, 2 * MAX_ITEM_CHARS);
                (format!("the item {item}, which is not {wanted}"), Err(ValueFault::WrongType))
            }
            _ if !is_negative && self.values.is_empty() && self.lacking > 0 => {
                (self.describe(None), Err(ValueFault::Missing))
            }
            _ => (self.describe(None), Ok(is_negative)),
        };
        Finding { found, result }
    }

    /// Lists the first values, and the one at `deciding` even if it comes later.
    fn describe(&self, deciding: Option<usize>) -> String {
        let items = |count: usize| counted(i64::try_from(count).unwrap_or(i64::MAX), "item");
        if self.values.is_empty() {
            return match self.lacking {
                0 => "an empty list".to_owned(),
                lacking => format!("nothing (it is missing from the list's {})", items(lacking)),
            };
        }
        let (mut listed, mut chars) = (Vec::new(), 0);
        for value in &self.values {
            let item = shown_within(value, MAX_ITEM_CHARS);
            chars += item.chars().count() + 2;
            listed.push(item);
            if chars > LISTED_CHARS {
                break;
            }
        }
        let mut found = listed.join(", ");
        if self.values.len() > listed.len() {
            found.push_str(&format!(" and {} more", self.values.len() - listed.len()));
        }
        if let Some(position) = deciding.filter(|position| *position >= listed.len()) {
            found.push_str(&format!(", among them {}", shown_within(self.values[position], MAX_ITEM_CHARS)));
        }
        if self.lacking > 0 {
            found.push_str(&format!(" (it is missing from {})", items(self.lacking)));
        }
        found
    }
}

/// A long value counts as several tests, since it is read again for each item.
fn tests_for_each_item(op: Op, expected: &Value) -> usize {
    let choices = match (op, expected) {
        (Op::In, Value::Array(choices)) => choices.len(),
        (Op::In, Value::String(choices)) => choices.split(',').count(),
        _ => scalar_text(expected).map_or(0, |text| text.len() / 100),
    };
    choices.max(1)
}

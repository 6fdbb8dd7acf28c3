//! Applies each operator to a value that is present.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::mem::discriminant;
use std::sync::OnceLock;

use parking_lot::Mutex;
use regex::{Regex, RegexBuilder};
use serde_json::Value;

use super::Op;
use super::op::scalar_text;
use crate::domain::decimal::Decimal;
use crate::domain::text::is_empty;
use crate::domain::time::Timestamp;

const MAX_COMPILED_BYTES: usize = 1024 * 1024;

/// Whether the comparison holds, or what the value would have to be for the question to make sense.
/// Negating leaves the error alone, so a wrong type cannot pass a negative operator.
pub(super) type ComparisonResult = Result<bool, &'static str>;

pub(super) type LazyRegex = OnceLock<Result<Regex, String>>;

/// `expected` has been through `Op::accept`, and `regex` belongs to it.
pub(super) fn apply(op: Op, found: &Value, expected: &Value, regex: &LazyRegex) -> ComparisonResult {
    let text = || found.as_str().ok_or("text");
    let flag = || as_flag(found).ok_or("true or false");
    let wanted = scalar_text(expected).unwrap_or("");
    Ok(match op {
        Op::Is => reads_as(found, wanted)?,
        Op::IsNot => !reads_as(found, wanted)?,
        Op::Contains => contains(found, wanted)?,
        Op::NotContains => !contains(found, wanted)?,
        Op::StartsWith => text()?.starts_with(wanted),
        Op::EndsWith => text()?.ends_with(wanted),
        Op::Glob => glob(wanted, text()?),
        Op::MatchesRegex => {
            compiled(regex, expected).map_err(|_| "tested: the pattern is malformed")?.is_match(text()?)
        }
        Op::In => match expected {
            Value::Array(items) => any(items.iter().map(|item| equals(found, item)))?,
            _ => any(wanted
                .split(',')
                .map(str::trim)
                .filter(|item| !item.is_empty())
                .map(|item| reads_as(found, item)))?,
        },
        Op::Eq => equals(found, expected)?,
        Op::Neq => !equals(found, expected)?,
        Op::Gt => number_order(found, wanted)?.is_gt(),
        Op::Gte => number_order(found, wanted)?.is_ge(),
        Op::Lt => number_order(found, wanted)?.is_lt(),
        Op::Lte => number_order(found, wanted)?.is_le(),
        Op::Before => time_order(found, wanted)?.is_lt(),
        Op::After => time_order(found, wanted)?.is_gt(),
        Op::OnOrBefore => time_order(found, wanted)?.is_le(),
        Op::OnOrAfter => time_order(found, wanted)?.is_ge(),
        Op::Exists => !found.is_null(),
        Op::IsEmpty => is_empty(found),
        Op::IsNotEmpty => !is_empty(found),
        Op::IsChecked => flag()?,
        Op::IsUnchecked => !flag()?,
    })
}

pub(super) fn compiled<'a>(regex: &'a LazyRegex, pattern: &Value) -> Result<&'a Regex, &'a String> {
    let build = |pattern: &str| {
        let built =
            RegexBuilder::new(pattern).dot_matches_new_line(true).size_limit(MAX_COMPILED_BYTES).build();
        built.map_err(|error| match error {
            regex::Error::CompiledTooBig(_) => {
                "it is too large once compiled; lower its repeat counts".to_owned()
            }
            // The lines above the last one draw the pattern.
            other => other.to_string().lines().last().unwrap_or("").trim_start_matches("error: ").to_owned(),
        })
    };
    let pattern = scalar_text(pattern).unwrap_or("");
    // Alone first, or `a)|(b` would slip out of the anchors.
    let anchored = || build(pattern).and_then(|_| build(&format!(r"\A(?:{pattern})\z")));
    regex.get_or_init(|| cached(pattern, anchored)).as_ref()
}

/// Conditions are read afresh whenever any configuration changes, and compiling is slow.
fn cached(pattern: &str, compile: impl FnOnce() -> Result<Regex, String>) -> Result<Regex, String> {
    const MOST: usize = 256;
    static KNOWN: Mutex<BTreeMap<String, Regex>> = Mutex::new(BTreeMap::new());
    if let Some(regex) = KNOWN.lock().get(pattern) {
        return Ok(regex.clone());
    }
    let regex = compile()?;
    let mut known = KNOWN.lock();
    if known.len() >= MOST {
        known.clear();
    }
    known.insert(pattern.to_owned(), regex.clone());
    Ok(regex)
}

fn reads_as(found: &Value, wanted: &str) -> ComparisonResult {
    match found {
        Value::String(text) => Ok(text.trim() == wanted),
        Value::Number(_) => Ok(number_order(found, wanted).is_ok_and(Ordering::is_eq)),
        Value::Bool(flag) => {
            wanted.to_ascii_lowercase().parse().map(|wanted: bool| wanted == *flag).or(Err("text"))
        }
        _ => Err("text, a number, true or false"),
    }
}

fn contains(found: &Value, wanted: &str) -> ComparisonResult {
    match found {
        Value::String(text) => Ok(text.contains(wanted)),
        Value::Array(items) if items.iter().any(|item| reads_as(item, wanted) == Ok(true)) => Ok(true),
        Value::Array(items) if items.iter().all(|item| scalar_text(item).is_some()) => Ok(false),
        _ => Err("text or a list of plain values"),
    }
}

/// Holds if any item does. It reports a wrong type only if the type is wrong for every item.
fn any(results: impl Iterator<Item = ComparisonResult>) -> ComparisonResult {
    results.max_by_key(|result| result.ok()).unwrap_or(Ok(false))
}

fn equals(found: &Value, expected: &Value) -> ComparisonResult {
    if discriminant(found) == discriminant(expected) {
        return Ok(same(found, expected));
    }
    match expected {
        Value::Null => Ok(false),
        Value::Bool(_) => Err("true or false"),
        Value::Number(_) => Err("a number"),
        Value::String(_) => Err("text"),
        Value::Array(_) => Err("a list"),
        Value::Object(_) => Err("an object"),
    }
}

fn same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(_), Value::Number(right)) => {
            number_order(left, right.as_str()).is_ok_and(Ordering::is_eq)
        }
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(left, right)| same(left, right))
        }
        (Value::Object(left), Value::Object(right)) => {
            left.len() == right.len()
                && left.iter().all(|(key, left)| right.get(key).is_some_and(|right| same(left, right)))
        }
        _ => left == right,
    }
}

fn number_order(found: &Value, wanted: &str) -> Result<Ordering, &'static str> {
    Ok(as_number(found)?.compare(&Decimal::parse(wanted).ok_or("a number")?))
}

/// Reads a number, or text that is one.
pub(super) fn as_number(value: &Value) -> Result<Decimal, &'static str> {
    let text = scalar_text(value).unwrap_or_default();
    Decimal::parse(text).ok_or_else(|| match Decimal::parse(&text.replace(',', "")) {
        Some(_) => "a number: its comma could mark thousands or decimals",
        None => "a number",
    })
}

/// Reads true or false, or the words that forms send for them.
fn as_flag(value: &Value) -> Option<bool> {
    let Value::String(text) = value else { return value.as_bool() };
    let is_among = |words: [&str; 5]| words.iter().any(|word| text.trim().eq_ignore_ascii_case(word));
    if is_among(["true", "on", "yes", "1", "checked"]) {
        return Some(true);
    }
    is_among(["false", "off", "no", "0", "unchecked"]).then_some(false)
}

pub(super) fn time_order(found: &Value, wanted: &str) -> Result<Ordering, &'static str> {
    // A small number is more likely a year, a count or "never" than a moment in the early 1970s.
    let is_small =
        scalar_text(found).and_then(|text| text.trim().parse::<f64>().ok()).is_some_and(|count| count < 1e8);
    let found =
        if is_small { found.as_str().and_then(|text| text.parse().ok()) } else { Timestamp::as_sent(found) };
    let (found, limit) = found.zip(wanted.parse::<Timestamp>().ok()).ok_or("a date or time")?;
    let day = |at: Timestamp| at.seconds().div_euclid(24 * 60 * 60);
    let is_bare_date = wanted.len() <= "2026-03-01".len();
    Ok(if is_bare_date { day(found).cmp(&day(limit)) } else { found.cmp(&limit) })
}

/// Taking each inner piece at its first place never loses a match, so there is no backtracking.
fn glob(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (inner, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let middle = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    middle.is_some_and(|middle| {
        inner.split('*').try_fold(middle, |text, piece| Some(text.split_once(piece)?.1)).is_some()
    })
}

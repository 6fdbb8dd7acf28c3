//! Converting a trigger rule to a condition over the texts that the endpoint puts in the payload.
//!
//! In webhook a missing value is false and also an error. `not` turns the first and passes on the second, `or`
//! forgets the error, and `and` fails on it. So a match has three states, and a rule is a formula over those.

use serde_json::{Value, json};

use crate::domain::condition::{Condition, Op};
use crate::domain::events::hook_call::{MATCHES, MISSING, Rule, RuleMatch, Test, VALUES};
use crate::domain::placeholder::Path;

/// What a match comes to for one call.
#[derive(Clone, Copy, PartialEq, Eq)]
enum MatchState {
    Holds,
    Differs,
    Missing,
}

/// A Boolean formula over the states of matches.
enum Formula<'a> {
    All(Vec<Self>),
    Any(Vec<Self>),
    /// The match is in this state or, with `false`, in another.
    Is(&'a RuleMatch, MatchState, bool),
}

pub fn of(rule: &Rule) -> Result<Value, String> {
    let written = is_true(rule).write()?;
    let usable = Condition::parse(&written).and_then(|condition| condition.check());
    usable
        .map(|()| written)
        .map_err(|invalid| format!("its rule makes no usable condition: {}", invalid.message))
}

fn comparison(one: &RuleMatch, state: MatchState) -> Value {
    let member = |name: &str| Path::of_root("payload").child(name);
    let (key, holds) = (one.parameter.key(), state == MatchState::Holds);
    match &one.test {
        _ if state == MatchState::Missing => {
            json!({ "path": member(MISSING), "op": Op::Contains, "value": key })
        }
        _ if one.verdict_only => {
            json!({ "path": member(MATCHES).child(one.key()), "op": if holds { Op::IsChecked } else { Op::IsUnchecked } })
        }
        Test::Value(value) => {
            json!({ "path": member(VALUES).child(key), "op": if holds { Op::Eq } else { Op::Neq }, "value": value })
        }
        // In webhook a pattern may match anywhere, and `.` stops at a line end. One that must not match has a verdict.
        Test::Regex(pattern) => {
            json!({ "path": member(VALUES).child(key), "op": Op::MatchesRegex, "value": format!(".*(?-s:{pattern}).*") })
        }
    }
}

fn is_true(rule: &Rule) -> Formula<'_> {
    match rule {
        Rule::Match(one) => Formula::Is(one, MatchState::Holds, true),
        Rule::Not(rule) => is_true(rule).opposite(),
        Rule::Or(rules) => Formula::Any(rules.iter().map(is_true).collect()),
        Rule::And(rules) => Formula::All(rules.iter().map(is_cleanly_true).collect()),
    }
}

/// The formula for the rule being true with no error, which is what `and` needs.
fn is_cleanly_true(rule: &Rule) -> Formula<'_> {
    if let Rule::Not(rule) = rule { is_cleanly_false(rule) } else { is_true(rule) }
}

fn is_cleanly_false(rule: &Rule) -> Formula<'_> {
    match rule {
        Rule::Match(one) => Formula::Is(one, MatchState::Differs, true),
        Rule::Not(rule) => is_cleanly_true(rule),
        Rule::Or(_) => is_true(rule).opposite(),
        // An `and` stops at its first member that is not cleanly true.
        Rule::And(rules) => {
            let stops_at = |(index, rule): (usize, _)| {
                Formula::All(
                    rules[..index].iter().map(is_cleanly_true).chain([is_cleanly_false(rule)]).collect(),
                )
            };
            Formula::Any(rules.iter().enumerate().map(stops_at).collect())
        }
    }
}

impl Formula<'_> {
    fn opposite(self) -> Self {
        match self {
            Self::All(parts) => Self::Any(parts.into_iter().map(Self::opposite).collect()),
            Self::Any(parts) => Self::All(parts.into_iter().map(Self::opposite).collect()),
            Self::Is(one, state, is) => Self::Is(one, state, !is),
        }
    }

    fn write(&self) -> Result<Value, String> {
        let (word, parts): (_, Result<Vec<Value>, String>) = match self {
            Self::All(parts) => ("and", parts.iter().map(Self::write).collect()),
            Self::Any(parts) => ("or", parts.iter().map(Self::write).collect()),
            Self::Is(one, state, is) => {
                let states = [MatchState::Holds, MatchState::Differs, MatchState::Missing].into_iter();
                (
                    "or",
                    states
                        .filter(|other| (other == state) == *is)
                        .map(|state| Ok(comparison(one, state)))
                        .collect(),
                )
            }
        };
        let spread = |part: Value| part[word].as_array().cloned().unwrap_or_else(|| vec![part]);
        match Vec::from_iter(parts?.into_iter().flat_map(spread)).as_slice() {
            [] => Err("a list in its rule is empty".to_owned()),
            [only] => Ok(only.clone()),
            several => Ok(json!({ word: several })),
        }
    }
}

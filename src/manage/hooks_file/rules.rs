//! Converting a trigger rule to a condition.
//!
//! In webhook a missing value is false and also an error. `not` turns the first and passes on the second, `or`
//! forgets the error, and `and` fails on it. So a match has three states, and a rule is a formula over those.

use serde_json::{Value, json};

use super::parameter::{Parameter, ParameterReader};
use crate::domain::condition::{Condition, MAX_COMPARISONS, Op};
use crate::domain::events::hook::{Proof, ProofKind};
use crate::domain::text::{clip, plain};

/// A `not` around an `and` repeats its members, so this bounds the work.
const MAX_DEPTH: usize = 6;

/// One `match` of a hooks file's trigger rule.
pub enum RuleMatch {
    Value(Parameter, String),
    Regex(Parameter, String),
    /// A signature or token check, with its secret.
    Proof(Proof, String),
    Addresses(String),
}

/// A hooks file's `trigger-rule`.
pub enum TriggerRule {
    And(Vec<TriggerRule>),
    Or(Vec<TriggerRule>),
    Not(Box<TriggerRule>),
    Match(RuleMatch),
}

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

impl RuleMatch {
    fn read(typed: &Value, reader: &ParameterReader) -> Result<Self, String> {
        let (kind, text) = (plain(&typed["type"]), |key: &str| plain(&typed[key]));
        let parameter = || reader.read(&typed["parameter"]);
        let proof = |kind, secret| {
            let parameter = parameter()?;
            let part = parameter.part.ok_or("its signature is in no header, parameter or field")?;
            Ok(Self::Proof(Proof { kind, part, name: parameter.name_in_part()? }, secret))
        };
        match kind.replace("payload-hash-", "payload-hmac-").as_str() {
            "ip-whitelist" => Ok(Self::Addresses(text("ip-range"))),
            "payload-hmac-sha1" => proof(ProofKind::Sha1, text("secret")),
            "payload-hmac-sha256" => proof(ProofKind::Sha256, text("secret")),
            "payload-hmac-sha512" => proof(ProofKind::Sha512, text("secret")),
            "value" if parameter()?.holds_a_secret() => proof(ProofKind::Secret, text("value")),
            "value" => Ok(Self::Value(parameter()?, text("value"))),
            "regex" if parameter()?.is_withheld() => Err(format!(
                "it matches a pattern against {}, which is a credential and is not kept",
                parameter()?.name
            )),
            "regex" => Ok(Self::Regex(parameter()?, text("regex"))),
            _ => Err(format!("a match of type `{}` has no counterpart", clip(&kind, 40))),
        }
    }

    fn comparison(&self, state: MatchState) -> Result<Value, String> {
        let (parameter, op, value) = match (self, state) {
            (Self::Proof(..) | Self::Addresses(_), _) => {
                return Err("a secret or an address is only one way to satisfy it, and here every call must pass those".to_owned());
            }
            (Self::Regex(..), MatchState::Differs) => {
                return Err("it needs a regular expression not to match".to_owned());
            }
            (Self::Value(_, value), MatchState::Missing) if value.trim().is_empty() => {
                return Err("it tells an empty value from a missing one".to_owned());
            }
            (Self::Value(parameter, _) | Self::Regex(parameter, _), MatchState::Missing) => {
                (parameter, Op::IsEmpty, None)
            }
            (Self::Value(parameter, value), MatchState::Holds) => (parameter, Op::Is, Some(value.clone())),
            (Self::Value(parameter, value), MatchState::Differs) => {
                (parameter, Op::IsNot, Some(value.clone()))
            }
            // In webhook a pattern may match anywhere, and `.` stops at a line end.
            (Self::Regex(parameter, pattern), MatchState::Holds) => {
                (parameter, Op::MatchesRegex, Some(format!(".*(?-s:{pattern}).*")))
            }
        };
        Ok(match parameter.path() {
            // The value is rendered, so that a number or a list is matched as text.
            Some(path) if op == Op::MatchesRegex => {
                json!({ "left": format!("{{{{{path}}}}}"), "op": op, "right": value })
            }
            Some(path) => json!({ "path": path, "op": op, "value": value }),
            None => json!({ "pointer": parameter.pointer()?, "op": op, "value": value }),
        })
    }
}

impl TriggerRule {
    pub fn read(typed: &Value, reader: &ParameterReader) -> Result<Self, String> {
        Self::nested(typed, reader, 0, &mut 0)
    }

    fn nested(
        typed: &Value,
        reader: &ParameterReader,
        depth: usize,
        count: &mut usize,
    ) -> Result<Self, String> {
        *count += 1;
        if depth > MAX_DEPTH || *count > MAX_COMPARISONS {
            return Err(format!(
                "its rule is over {MAX_DEPTH} levels deep or has over {MAX_COMPARISONS} parts"
            ));
        }
        let mut inner = |rule: &Value| Self::nested(rule, reader, depth + 1, count);
        match (&typed["and"], &typed["or"], &typed["not"], &typed["match"]) {
            (Value::Array(rules), ..) => rules.iter().map(inner).collect::<Result<_, _>>().map(Self::And),
            (_, Value::Array(rules), ..) => rules.iter().map(inner).collect::<Result<_, _>>().map(Self::Or),
            (_, _, rule @ Value::Object(_), _) => Ok(Self::Not(Box::new(inner(rule)?))),
            (.., one @ Value::Object(_)) => RuleMatch::read(one, reader).map(Self::Match),
            _ => Err("a rule of it is none of and, or, not and match".to_owned()),
        }
    }

    pub fn condition(&self) -> Result<Value, String> {
        let written = self.is_true().write()?;
        let usable = Condition::parse(&written).and_then(|condition| condition.check());
        usable
            .map(|()| written)
            .map_err(|invalid| format!("its rule makes no usable condition: {}", invalid.message))
    }

    fn is_true(&self) -> Formula<'_> {
        match self {
            Self::Match(one) => Formula::Is(one, MatchState::Holds, true),
            Self::Not(rule) => rule.is_true().opposite(),
            Self::Or(rules) => Formula::Any(rules.iter().map(Self::is_true).collect()),
            Self::And(rules) => Formula::All(rules.iter().map(Self::is_cleanly_true).collect()),
        }
    }

    /// The formula for the rule being true with no error, which is what `and` needs.
    fn is_cleanly_true(&self) -> Formula<'_> {
        if let Self::Not(rule) = self { rule.is_cleanly_false() } else { self.is_true() }
    }

    fn is_cleanly_false(&self) -> Formula<'_> {
        match self {
            Self::Match(one) => Formula::Is(one, MatchState::Differs, true),
            Self::Not(rule) => rule.is_cleanly_true(),
            Self::Or(_) => self.is_true().opposite(),
            // An `and` stops at its first member that is not cleanly true.
            Self::And(rules) => {
                let stops_at = |(index, rule): (usize, _)| {
                    let earlier = rules[..index].iter().map(Self::is_cleanly_true);
                    Formula::All(earlier.chain([Self::is_cleanly_false(rule)]).collect())
                };
                Formula::Any(rules.iter().enumerate().map(stops_at).collect())
            }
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
                        .map(|state| one.comparison(state))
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

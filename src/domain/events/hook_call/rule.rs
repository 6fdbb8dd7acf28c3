//! A trigger rule without its proofs. The automation's condition decides whether a call starts a run. The endpoint
//! keeps the rule to know which values that condition needs, and which calls webhook would have failed on.

use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::node::{Absence, lossy};
use super::parameter::Parameter;
use crate::domain::condition::{MAX_COMPARISONS, MAX_REGEX_CHARS, MAX_VALUE_BYTES};
use crate::domain::text::{clip, digest};

pub const MAX_RULE_DEPTH: usize = 6;
const MAX_COMPILED_BYTES: usize = 1024 * 1024;
const MAX_KEY_PATTERN_CHARS: usize = 60;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Rule {
    And(Vec<Rule>),
    Or(Vec<Rule>),
    Not(Box<Rule>),
    Match(RuleMatch),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RuleMatch {
    pub parameter: Parameter,
    pub test: Test,
    /// Whether the payload says only if it holds. That keeps a value that may hold a credential out of the payload,
    /// and lets a condition ask that a pattern does not match.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub verdict_only: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Test {
    /// All of the text, exactly.
    Value(String),
    /// Anywhere in the text.
    Regex(String),
}

/// What a rule comes to in webhook, where a missing value is false and also an error.
struct Verdict {
    holds: bool,
    met_missing: bool,
}

fn compile(pattern: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(pattern).size_limit(MAX_COMPILED_BYTES).build()
}

impl RuleMatch {
    /// What an event's payload calls its verdict, such as `body.ref ~ ^refs/tags/`.
    pub fn key(&self) -> String {
        let (sign, wanted) = match &self.test {
            Test::Value(value) => ('=', value),
            Test::Regex(pattern) => ('~', pattern),
        };
        let is_short = wanted.len() <= MAX_KEY_PATTERN_CHARS && !wanted.contains(char::is_control);
        let wanted = if is_short { wanted.clone() } else { format!("#{:.12}", digest(wanted)) };
        format!("{} {sign} {wanted}", self.parameter.key())
    }

    pub(super) fn holds_for(&self, text: &[u8]) -> bool {
        match &self.test {
            Test::Value(value) => value.as_bytes() == text,
            Test::Regex(pattern) => compile(pattern).is_ok_and(|regex| regex.is_match(&lossy(text))),
        }
    }

    fn check(&self) -> Result<(), String> {
        match &self.test {
            Test::Value(value) if value.len() > MAX_VALUE_BYTES => {
                Err(format!("a value is over {} KB", MAX_VALUE_BYTES / 1024))
            }
            Test::Regex(pattern)
                if pattern.chars().count() > MAX_REGEX_CHARS || compile(pattern).is_err() =>
            {
                Err(format!(
                    "`{}` is not a usable regular expression of at most {MAX_REGEX_CHARS} characters",
                    clip(pattern, 60)
                ))
            }
            _ => self.parameter.check(),
        }
    }
}

impl Rule {
    pub fn matches(&self) -> Vec<&RuleMatch> {
        match self {
            Self::And(rules) | Self::Or(rules) => rules.iter().flat_map(Self::matches).collect(),
            Self::Not(rule) => rule.matches(),
            Self::Match(one) => vec![one],
        }
    }

    fn depth(&self) -> usize {
        match self {
            Self::And(rules) | Self::Or(rules) => 1 + rules.iter().map(Self::depth).max().unwrap_or(0),
            Self::Not(rule) => 1 + rule.depth(),
            Self::Match(_) => 0,
        }
    }

    pub fn check(&self) -> Result<(), String> {
        let matches = self.matches();
        if self.depth() > MAX_RULE_DEPTH || matches.len() > MAX_COMPARISONS {
            return Err(format!(
                "must be at most {MAX_RULE_DEPTH} levels deep, with at most {MAX_COMPARISONS} matches"
            ));
        }
        matches.into_iter().try_for_each(RuleMatch::check)
    }

    /// The parameter under a null at which webhook gives up on the call, if it gets as far as one.
    pub(super) fn fails_at(&self, call: &Call<'_>) -> Option<&Parameter> {
        self.verdict(call).err()
    }

    fn verdict(&self, call: &Call<'_>) -> Result<Verdict, &Parameter> {
        let clean = |holds| Verdict { holds, met_missing: false };
        match self {
            Self::Match(one) => match call.get(&one.parameter) {
                Ok(found) => Ok(clean(one.holds_for(&found.text))),
                Err(Absence::Missing) => Ok(Verdict { holds: false, met_missing: true }),
                Err(Absence::UnderNull) => Err(&one.parameter),
            },
            Self::Not(rule) => rule.verdict(call).map(|inner| Verdict { holds: !inner.holds, ..inner }),
            Self::And(rules) => {
                for rule in rules {
                    let inner = rule.verdict(call)?;
                    if !inner.holds || inner.met_missing {
                        return Ok(Verdict { holds: false, ..inner });
                    }
                }
                Ok(clean(true))
            }
            Self::Or(rules) => {
                for rule in rules {
                    if rule.verdict(call)?.holds {
                        return Ok(clean(true));
                    }
                }
                Ok(clean(false))
            }
        }
    }
}

//! Reading a hooks file's trigger rule.

use serde_json::Value;

use super::{parameter, pattern};
use crate::domain::condition::MAX_COMPARISONS;
use crate::domain::events::hook::{Proof, ProofKind, RequestPart};
use crate::domain::events::hook_call::{
    MAX_RULE_DEPTH, Parameter, PassedValue, Rule, RuleMatch, Source, Test,
};
use crate::domain::text::{clip, plain};

pub const ONE_WAY: &str =
    "a secret or an address is only one way to satisfy it, and here every call must pass those";

/// One `match` of a hooks file's trigger rule.
pub enum Match {
    Text(Parameter, Test),
    /// A signature or token check, with its secret.
    Proof(Proof, String),
    Addresses(String),
}

/// A hooks file's `trigger-rule`.
pub enum TriggerRule {
    And(Vec<TriggerRule>),
    Or(Vec<TriggerRule>),
    Not(Box<TriggerRule>),
    Match(Match),
}

fn proof(kind: ProofKind, Parameter { source, name }: Parameter) -> Result<Proof, String> {
    let (part, name) = match source {
        Source::Header => (RequestPart::Header, name),
        Source::Query => (RequestPart::Query, name),
        Source::Payload => {
            (RequestPart::Body, format!("/{}", name.replace('~', "~0").replace('/', "~1").replace('.', "/")))
        }
        _ => return Err("its signature is in no header, parameter or field".to_owned()),
    };
    Ok(Proof { kind, part, name })
}

impl Match {
    fn read(typed: &Value, passed: &[PassedValue]) -> Result<Self, String> {
        let (kind, text) = (plain(&typed["type"]), |key: &str| plain(&typed[key]));
        let parameter = || {
            let source = clip(&plain(&typed["parameter"]["source"]), 40);
            parameter::read(&typed["parameter"])?
                .ok_or(format!("its rule reads the source `{source}`, which is no part of a call"))
        };
        let is_sealed = |one: &Parameter| {
            passed.iter().any(|passed| passed.is_secret() && passed.parameter.key() == one.key())
        };
        let proof = |kind, secret| Ok(Self::Proof(proof(kind, parameter()?)?, secret));
        match kind.replace("payload-hash-", "payload-hmac-").as_str() {
            "ip-whitelist" => Ok(Self::Addresses(text("ip-range"))),
            "payload-hmac-sha1" => proof(ProofKind::Sha1, text("secret")),
            "payload-hmac-sha256" => proof(ProofKind::Sha256, text("secret")),
            "payload-hmac-sha512" => proof(ProofKind::Sha512, text("secret")),
            "value" if parameter::holds_a_secret(&parameter()?) || is_sealed(&parameter()?) => {
                proof(ProofKind::Secret, text("value"))
            }
            "value" => Ok(Self::Text(parameter()?, Test::Value(text("value")))),
            "regex" if parameter::is_withheld(&parameter()?) || is_sealed(&parameter()?) => Err(format!(
                "it matches a pattern against the credential {}, and a pattern cannot be kept secret; use a value match",
                parameter()?.name
            )),
            "regex" => Ok(Self::Text(parameter()?, Test::Regex(pattern::respell(&text("regex"))))),
            _ => Err(format!("a match of type `{}` has no counterpart", clip(&kind, 40))),
        }
    }
}

impl TriggerRule {
    /// `passed` is what the hook's command is given.
    pub fn read(typed: &Value, passed: &[PassedValue]) -> Result<Self, String> {
        Self::nested(typed, passed, 0, &mut 0)
    }

    fn nested(
        typed: &Value,
        passed: &[PassedValue],
        depth: usize,
        count: &mut usize,
    ) -> Result<Self, String> {
        *count += 1;
        if depth > MAX_RULE_DEPTH || *count > MAX_COMPARISONS {
            return Err(format!(
                "its rule is over {MAX_RULE_DEPTH} levels deep or has over {MAX_COMPARISONS} parts"
            ));
        }
        let mut inner = |rule: &Value| Self::nested(rule, passed, depth + 1, count);
        match (&typed["and"], &typed["or"], &typed["not"], &typed["match"]) {
            (Value::Array(rules), ..) => rules.iter().map(inner).collect::<Result<_, _>>().map(Self::And),
            (_, Value::Array(rules), ..) => rules.iter().map(inner).collect::<Result<_, _>>().map(Self::Or),
            (_, _, rule @ Value::Object(_), _) => Ok(Self::Not(Box::new(inner(rule)?))),
            (.., one @ Value::Object(_)) => Match::read(one, passed).map(Self::Match),
            _ => Err("a rule of it is none of and, or, not and match".to_owned()),
        }
    }

    /// Converts what is left once the caller's checks are out. `is_private` says which values the payload must not hold.
    pub fn into_rule(
        self,
        is_private: &dyn Fn(&Parameter) -> bool,
        is_negated: bool,
    ) -> Result<Rule, String> {
        let all = |rules: Vec<Self>| -> Result<Vec<Rule>, String> {
            rules.into_iter().map(|rule| rule.into_rule(is_private, is_negated)).collect()
        };
        match self {
            Self::And(rules) => all(rules).map(Rule::And),
            Self::Or(rules) => all(rules).map(Rule::Or),
            Self::Not(rule) => Ok(Rule::Not(Box::new(rule.into_rule(is_private, true)?))),
            Self::Match(Match::Text(parameter, test)) => {
                let verdict_only = is_private(&parameter) || (is_negated && matches!(test, Test::Regex(_)));
                Ok(Rule::Match(RuleMatch { parameter, test, verdict_only }))
            }
            Self::Match(_) => Err(ONE_WAY.to_owned()),
        }
    }
}

//! Reading a call to an imported hook as adnanh/webhook 2.8 reads it, so that its rule and its command see the same
//! text there and here.
//!
//! A body that webhook cannot read has no fields here either. What webhook would read, and cannot be read alike here,
//! is refused.

mod call;
mod event;
mod form;
mod json;
mod multipart;
mod node;
mod parameter;
mod rule;
#[cfg(test)]
mod tests;
mod xml;

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

pub use self::event::{MATCHES, MISSING, PASSED, UNREAD, VALUES};
pub use self::parameter::{Parameter, PassedAs, PassedValue, Source};
pub use self::rule::{MAX_RULE_DEPTH, Rule, RuleMatch, Test};
use crate::domain::headers::Headers;
use crate::domain::invalid::Invalid;
use crate::domain::query::Query;

pub const MAX_PASSED: usize = 50;
const MAX_TYPE_BYTES: usize = 200;

/// A request to an imported hook.
#[derive(Clone, Copy)]
pub struct HookRequest<'a> {
    pub method: &'a str,
    pub headers: &'a Headers,
    pub query: &'a Query,
    pub body: &'a [u8],
    /// Whether the body is JSON whatever its declared type, as it is in a call that was typed into the tester.
    pub is_json: bool,
    pub peer: Option<SocketAddr>,
}

/// What a hook reads from each call, and how.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "HookReading")]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Reading {
    /// Counts in place of the call's Content-Type.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content_type: Option<String>,
    /// The parameters whose text is a JSON object.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parse_as_json: Vec<Parameter>,
    /// The rule whose values are put in the payload, for the automation's condition.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Value>")]
    pub rule: Option<Rule>,
    /// The values that are put in the payload for the command.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passed: Vec<PassedValue>,
}

impl Reading {
    pub fn check(&self) -> Result<(), Invalid> {
        if self.content_type.as_ref().is_some_and(|text| text.len() > MAX_TYPE_BYTES) {
            return Err(Invalid::new("contentType", format!("must be at most {MAX_TYPE_BYTES} bytes")));
        }
        let passed = Vec::from_iter(self.passed.iter().map(|passed| &passed.parameter));
        for (field, parameters) in [("parseAsJson", Vec::from_iter(&self.parse_as_json)), ("passed", passed)]
        {
            if parameters.len() > MAX_PASSED {
                return Err(Invalid::new(field, format!("must have at most {MAX_PASSED} entries")));
            }
            for (index, parameter) in parameters.into_iter().enumerate() {
                parameter.check().map_err(|message| Invalid::new(format!("{field}[{index}]"), message))?;
            }
        }
        self.rule.iter().try_for_each(Rule::check).map_err(|message| Invalid::new("rule", message))
    }
}

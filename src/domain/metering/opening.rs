//! A provider may accept a request with status 200, and then refuse it in the stream before it has written anything.

use serde_json::Value;

/// Errors that say that the model was not run. After any other, it may have thought without showing that.
const REFUSALS: [&str; 7] = [
    "overloaded_error",
    "rate_limit_error",
    "rate_limit_exceeded",
    "server_is_overloaded",
    "slow_down",
    "insufficient_quota",
    "context_length_exceeded",
];
/// Events that come before any output.
const PRELUDES: [&str; 5] =
    ["ping", "message_start", "response.created", "response.queued", "response.in_progress"];

/// How an answer has begun.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Opening {
    Pending,
    Refused,
    Begun,
}

impl Opening {
    pub fn after(self, event: &Value) -> Self {
        let is_among = |names: &[&str], name: &Value| name.as_str().is_some_and(|name| names.contains(&name));
        let is_refusal =
            |error: &Value| is_among(&REFUSALS, &error["type"]) || is_among(&REFUSALS, &error["code"]);
        if self == Self::Begun || is_among(&PRELUDES, &event["type"]) {
            self
        } else if [event, &event["error"], &event["response"]["error"]].into_iter().any(is_refusal) {
            Self::Refused
        } else {
            Self::Begun
        }
    }
}

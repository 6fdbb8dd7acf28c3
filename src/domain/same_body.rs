//! When a call that has no id is the same event as an earlier one with the same body.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde_json::Value;

use super::query::Query;
use super::text::digest;
use super::time::HOUR;

/// At an event endpoint. It outlasts a sender's first retries, and a job that runs every five minutes is not a retry.
pub const AT_ENDPOINTS: Duration = Duration::from_mins(3);
/// At a generic trigger. No window is longer.
pub const AT_TRIGGERS: Duration = HOUR;
/// Copies that arrive this close together are one event, whatever came between them.
const AT_ONCE: Duration = Duration::from_secs(2);

/// How long after an event the same body is that event again. A monitor that says down, up and down means each, so
/// a body that `follows_another` is not a resend.
pub fn window(usual: Duration, follows_another: bool) -> Duration {
    if follows_another { AT_ONCE } else { usual }
}

/// Whether a sender could say exactly this about two events. A body that holds a time would differ the second time.
pub fn can_recur(body: &Value) -> bool {
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        // A time of day with seconds, or unix time in seconds, milliseconds, microseconds or nanoseconds.
        Regex::new(r"(?-u)(?:T|\b)\d\d?:[0-5]\d:[0-5]\d|\b(?:1[6-9]|2[01])\d{8}(?:\d{3}){0,3}\b")
            .expect("the pattern is fixed")
    });
    match body {
        Value::String(text) => !TIME.is_match(text),
        Value::Number(number) => !TIME.is_match(number.as_str()),
        Value::Array(items) => items.iter().all(can_recur),
        Value::Object(members) => members.values().all(can_recur),
        Value::Null | Value::Bool(_) => true,
    }
}

/// The digest of a body together with its query, which may be all that tells two events apart. The secret is left out.
pub fn digest_with(query: &Query, body_digest: String) -> String {
    let query = Query::from_iter(query.iter().filter(|(name, _)| *name != "token"));
    if query.is_empty() { body_digest } else { digest(format!("{body_digest}?{}", query.raw())) }
}

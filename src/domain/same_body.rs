//! When a call that has no id is the same event as an earlier one with the same body.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde_json::Value;

use super::query::Query;
use super::state_report::StateReport;
use super::text::digest;
use super::time::HOUR;

/// At an event endpoint. It outlasts a sender's first retries, and a job that runs every five minutes is not a retry.
pub const AT_ENDPOINTS: Duration = Duration::from_mins(3);
/// At a generic trigger. No window is longer.
pub const AT_TRIGGERS: Duration = HOUR;

/// How long after an event the same body is that event again. A monitor that says down, up and down means each, so
/// a body is no resend of one from before it was `taken_back`.
pub fn window(usual: Duration, taken_back: Option<Duration>) -> Duration {
    taken_back.map_or(usual, |ago| ago.min(usual))
}

/// The state that a call reports, if its sender could say exactly this about two events.
pub fn fixed_report(query: &Query, body: &Value) -> Option<StateReport> {
    StateReport::of(query, body).filter(|_| can_recur(body))
}

/// Whether an event shows that it has an id, though no pointer names it. The same body is then never a new event.
pub fn holds_event_id(event: &Value) -> bool {
    let text = |name: &str| match &event[name] {
        Value::String(text) if !text.trim().is_empty() => Some(text.as_str()),
        Value::Number(number) => Some(number.as_str()),
        _ => None,
    };
    // A type such as `payment.failed` marks an event's envelope, whose id is the event's.
    let is_envelope = text("type")
        .and_then(|kind| kind.rsplit_once('.'))
        .is_some_and(|(_, what)| !["up", "down"].iter().any(|state| what.eq_ignore_ascii_case(state)));
    // The id of `{"id": "doorbell"}` or `{"id": 7, "status": "down"}` names a thing, which can say the same again.
    let is_of_one_event = |id: &str| {
        id.starts_with("evt")
            || !can_recur(event)
            || (id.bytes().any(|byte| byte.is_ascii_digit())
                && (is_envelope || StateReport::of(&Query::default(), event).is_none()))
    };
    ["event_id", "eventId", "eventID", "event_uuid", "delivery_id", "deliveryId"]
        .into_iter()
        .any(|name| text(name).is_some())
        || ["id", "Id", "ID", "_id", "uuid", "guid"].into_iter().filter_map(text).any(is_of_one_event)
}

/// A body that holds a time would differ the second time.
fn can_recur(body: &Value) -> bool {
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

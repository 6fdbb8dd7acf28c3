//! Times as senders write them.

use jiff::fmt::rfc2822::DateTimeParser;
use serde_json::Value;

use super::Timestamp;

impl Timestamp {
    /// Reads ISO 8601, RFC 2822, or a count since 1970 as a number or as text.
    pub fn as_sent(value: &Value) -> Option<Self> {
        match value {
            Value::Number(number) => since_1970(number.as_str()),
            Value::String(text) => {
                let text = text.trim();
                text.parse()
                    .ok()
                    .or_else(|| since_1970(text))
                    .or_else(|| with_zone_name(text))
                    .or_else(|| in_mail(text))
            }
            _ => None,
        }
    }
}

/// The number of digits tells the unit. A length that no unit has for a time near today is not guessed at.
fn since_1970(text: &str) -> Option<Timestamp> {
    let (is_negative, unsigned) = text.strip_prefix('-').map_or((false, text), |rest| (true, rest));
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    if !whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let digits_of_micros = whole.len().checked_add_signed(match whole.len() {
        1..=10 => 6,
        12 | 13 => 3,
        15 | 16 => 0,
        18 | 19 => -3,
        _ => return None,
    })?;
    let digits = whole.chars().chain(fraction.chars()).chain(std::iter::repeat('0'));
    let micros: i64 = String::from_iter(digits.take(digits_of_micros)).parse().ok()?;
    Some(Timestamp::from_micros(if is_negative { -micros } else { micros }))
}

/// Ruby writes `2026-03-01 09:30:00 UTC` and `2026-03-01 09:30:00 +0100`, and Go adds the zone's name to the latter.
fn with_zone_name(text: &str) -> Option<Timestamp> {
    let words = Vec::from_iter(text.split_whitespace().take(5));
    match words.as_slice() {
        [date, time, "UTC" | "GMT" | "Z"] => format!("{date}T{time}Z").parse().ok(),
        [date, time, offset] | [date, time, offset, _] if offset.starts_with(['+', '-']) => {
            format!("{date}T{time}{offset}").parse().ok()
        }
        _ => None,
    }
}

fn in_mail(text: &str) -> Option<Timestamp> {
    let text = text.strip_suffix(" UTC").map_or_else(|| text.to_owned(), |rest| format!("{rest} GMT"));
    let at = DateTimeParser::new().relaxed_weekday(true).parse_timestamp(text).ok()?;
    Some(Timestamp::from_micros(at.as_microsecond()))
}

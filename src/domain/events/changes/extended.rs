//! MongoDB's Extended JSON, relaxed or canonical, as plain JSON that a condition can compare.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value};

use crate::domain::time::Timestamp;

pub(super) fn simplified(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(simplified).collect(),
        Value::Object(members) => unwrapped(members).unwrap_or_else(|| {
            members.iter().map(|(name, member)| (name.clone(), simplified(member))).collect()
        }),
        scalar => scalar.clone(),
    }
}

fn unwrapped(members: &Map<String, Value>) -> Option<Value> {
    let (wrapper, inner) = members.iter().next().filter(|_| members.len() == 1)?;
    match wrapper.as_str() {
        "$oid" | "$uuid" => inner.as_str().map(Value::from),
        "$numberInt" | "$numberLong" | "$numberDouble" | "$numberDecimal" => {
            // NaN and the infinities are no JSON numbers, so they stay text.
            inner.as_str().map(|digits| digits.parse().map_or(digits.into(), Value::Number))
        }
        "$date" => instant(&simplified(inner)).map(|at| at.to_string().into()),
        "$binary" if inner["subType"] == "04" => uuid(inner["base64"].as_str()?).map(Value::from),
        _ => None,
    }
}

/// Reads a time given in RFC 3339 or in unix milliseconds.
pub(super) fn instant(value: &Value) -> Option<Timestamp> {
    const YEAR_9999: i64 = 253_370_764_800_000;
    match value.as_i64() {
        Some(milliseconds) => (-YEAR_9999..YEAR_9999)
            .contains(&milliseconds)
            .then(|| Timestamp::from_micros(milliseconds * 1000)),
        None => value.as_str()?.parse().ok(),
    }
}

fn uuid(encoded: &str) -> Option<String> {
    let digits = hex::encode(STANDARD.decode(encoded).ok().filter(|bytes| bytes.len() == 16)?);
    Some([0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]).join("-"))
}

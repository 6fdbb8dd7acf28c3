//! The kind `fields`: a comparison with one field of the document that a data change is about.

use serde_json::Value;

use super::Op;
use super::apply::{ComparisonResult, LazyRegex, apply};
use crate::domain::text::{clip, either, plain};

const PUBLISHED: &str = "isPublished";
pub const FIELDS: [&str; 6] = ["name", "parentId", "type", PUBLISHED, "projectId", "userId"];
pub(super) const OPS: &[Op] =
    &[Op::Is, Op::IsNot, Op::Contains, Op::StartsWith, Op::MatchesRegex, Op::IsEmpty, Op::IsNotEmpty];

pub(super) fn named(typed: &str) -> Result<&'static str, String> {
    FIELDS.into_iter().find(|field| field.eq_ignore_ascii_case(typed.trim())).ok_or_else(|| {
        let typed = clip(typed.trim(), 60);
        format!(
            "`{typed}` is not one of {}; for another field, compare the path document.{typed}",
            either(FIELDS)
        )
    })
}

/// Returns the field's value and the result, or why there was nothing to compare.
pub(super) fn test(
    keys: &Value,
    field: &str,
    op: Op,
    expected: &Value,
    regex: &LazyRegex,
) -> Result<(Value, ComparisonResult), String> {
    let Some(document) = keys["document"].as_object() else {
        let cause = if keys["documentId"].is_null() {
            "this is about no document"
        } else {
            "the sender supplied no document"
        };
        return Err(format!("nothing: {cause}"));
    };
    // The document is there, so a field that it lacks is unset rather than unknown.
    let found = match (document.get(field).unwrap_or(&Value::Null), op) {
        (Value::Null, Op::Is | Op::IsNot) if field == PUBLISHED => false.into(),
        (flag @ Value::Bool(_), Op::Is | Op::IsNot) | (flag, Op::IsEmpty | Op::IsNotEmpty) => flag.clone(),
        (other, _) => plain(other).into(),
    };
    let result = apply(op, &found, expected, regex);
    Ok((found, result))
}

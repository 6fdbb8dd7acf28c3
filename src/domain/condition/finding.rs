//! What a comparison found, in the words of the trace.

use serde_json::Value;

use super::Op;
use super::apply::ComparisonResult;
use crate::domain::clause::ValueFault;
use crate::domain::placeholder::RenderError;
use crate::domain::text::clip;

const MAX_SHOWN_CHARS: usize = 200;

pub(super) struct Finding {
    pub found: String,
    /// Whether the comparison holds, or why the value could not be compared.
    pub result: Result<bool, ValueFault>,
}

impl Finding {
    pub fn of_result(found: &Value, result: ComparisonResult) -> Self {
        match result {
            Ok(holds) => Self { found: shown(found), result: Ok(holds) },
            Err(wanted) => Self {
                found: format!("{}, which is not {wanted}", shown(found)),
                result: Err(ValueFault::WrongType),
            },
        }
    }

    pub fn missing(op: Op) -> Self {
        let result = if op == Op::IsEmpty { Ok(true) } else { Err(ValueFault::Missing) };
        Self { found: "nothing (it is missing)".to_owned(), result }
    }

    /// Text with placeholders could not be rendered.
    pub fn of_error(error: &RenderError) -> Self {
        let result = match error {
            RenderError::Missing(_) | RenderError::Emptied(..) => Err(ValueFault::Missing),
            RenderError::WrongType { .. } => Err(ValueFault::WrongType),
            RenderError::Cut(_) | RenderError::TooLong { .. } => Ok(false),
        };
        Self { found: format!("nothing: {error}"), result }
    }

    /// There was nothing to compare, for this reason.
    pub fn nothing(reason: String) -> Self {
        Self { found: reason, result: Ok(false) }
    }
}

/// Quotes a value briefly enough that the rest of the clause is never cut. Quotes tell `"5"` from `5`.
pub(super) fn shown(value: &Value) -> String {
    shown_within(value, MAX_SHOWN_CHARS)
}

pub(super) fn shown_within(value: &Value, max_chars: usize) -> String {
    match value {
        Value::String(text) => format!("\"{}\"", clip(text, max_chars)),
        other => clip(&other.to_string(), max_chars),
    }
}

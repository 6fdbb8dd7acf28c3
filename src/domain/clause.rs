//! One check in an explanation: what was checked, what was expected and what was found.

use serde::{Deserialize, Serialize};

use super::ids::RunId;
use super::sentence::Sentence;
use super::string_enum::string_enum;
use super::text::clip;

const MAX_CHARS: usize = 300;
/// The guard that finds a whole sentence, where the others find a value.
pub const PRECONDITION: &str = "precondition";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Clause {
    /// What was looked at, such as "branch" or "cooldown".
    pub clause: String,
    pub expected: String,
    pub found: String,
    pub holds: bool,
    /// The placeholders that `expected` was rendered from, as they were written.
    #[serde(default, rename = "expectedFrom", skip_serializing_if = "Option::is_none")]
    pub expected_from: Option<String>,
    /// Set if a comparison failed because the value was missing or of the wrong type.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<ValueFault>,
    /// The run that a guard found in the way.
    #[serde(default, rename = "runId", skip_serializing_if = "Option::is_none")]
    pub run_id: Option<RunId>,
}

string_enum! {
    /// Why a value could not be compared.
    ValueFault { Missing = "missing", WrongType = "wrongType", NotKept = "notKept" }
}

impl Clause {
    pub fn new(
        clause: impl AsRef<str>,
        expected: impl AsRef<str>,
        found: impl AsRef<str>,
        holds: bool,
    ) -> Self {
        Self {
            clause: clip(clause.as_ref(), MAX_CHARS),
            expected: clip(expected.as_ref(), MAX_CHARS),
            found: clip(found.as_ref(), MAX_CHARS),
            holds,
            expected_from: None,
            fault: None,
            run_id: None,
        }
    }

    /// What was found, as a page draws it. A sender's value stays as it is.
    pub fn finding(&self) -> Sentence {
        if self.clause == PRECONDITION { Sentence::recorded(&self.found) } else { self.found.as_str().into() }
    }
}

impl std::fmt::Display for Clause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: expected {}, found {}", self.clause, self.expected, self.found)
    }
}

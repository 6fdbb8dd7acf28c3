//! A step's `retry`: how often, and for how long, it is tried.

use super::prelude::*;

pub const MAX_ATTEMPTS: u32 = 1_000;
pub const MAX_RETRY_SECONDS: u32 = 7 * 24 * 60 * 60;

/// The bounds on trying a step again. The first that is reached ends it. With neither, it is tried for an hour.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Retry {
    /// The most attempts, the first included, so 1 means that the step is never tried again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_ATTEMPTS))]
    pub attempts: Option<u32>,
    /// How long after its first failure the step is still tried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_RETRY_SECONDS))]
    pub for_seconds: Option<u32>,
}

impl Retry {
    pub(super) fn parse(typed: Option<Value>) -> Result<Option<Self>, Invalid> {
        match typed.unwrap_or_default() {
            Value::Null => Ok(None),
            members @ Value::Object(_) => read(&members).map(Some),
            _ => Err(Invalid::new("", "must be an object with attempts, forSeconds or both")),
        }
    }

    pub(super) fn check(self) -> Result<(), Invalid> {
        if self.attempts.is_some_and(|attempts| !(1..=MAX_ATTEMPTS).contains(&attempts)) {
            let message = format!("must be between 1 and {MAX_ATTEMPTS}, the first attempt included");
            return Err(Invalid::new("attempts", message));
        }
        if self.for_seconds.is_some_and(|seconds| !(1..=MAX_RETRY_SECONDS).contains(&seconds)) {
            return Err(Invalid::new(
                "forSeconds",
                format!("must be between 1 and {MAX_RETRY_SECONDS} (7 days)"),
            ));
        }
        Ok(())
    }
}

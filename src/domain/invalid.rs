//! Refusals of what a person typed, each pointing at the field to fix.

use serde::de::DeserializeOwned;
use serde_json::Value;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Invalid {
    /// A path such as `filters.branchPatterns[1]`; empty when the whole input is at fault.
    pub field: String,
    pub message: String,
}

impl Invalid {
    pub fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { field: field.into(), message: message.into() }
    }

    /// The same refusal, seen from the object that holds the field.
    #[must_use]
    pub fn within(mut self, parent: &str) -> Self {
        let dot =
            if parent.is_empty() || self.field.is_empty() || self.field.starts_with('[') { "" } else { "." };
        self.field = format!("{parent}{dot}{}", self.field);
        self
    }
}

impl std::fmt::Display for Invalid {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.field.as_str() {
            "" => f.write_str(&self.message),
            field => write!(f, "{field}: {}", self.message),
        }
    }
}

impl std::error::Error for Invalid {}

impl<E: std::fmt::Display> From<serde_path_to_error::Error<E>> for Invalid {
    fn from(error: serde_path_to_error::Error<E>) -> Self {
        let path = error.path().to_string();
        Self::new(if path == "." { "" } else { &path }, super::text::clip(&error.inner().to_string(), 600))
    }
}

/// Reads JSON into a type, naming the member that does not fit.
pub fn read<T: DeserializeOwned>(value: &Value) -> Result<T, Invalid> {
    Ok(serde_path_to_error::deserialize(value)?)
}

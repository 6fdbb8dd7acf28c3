//! Refusals of what a person typed, each pointing at the field to fix.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::grants::Grant;

/// What is wrong with one field of an input.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Invalid {
    /// A path such as `filters.branchPatterns[1]`; empty when the whole input is at fault.
    pub field: String,
    pub message: String,
    pub culprit: Option<OffendingValue>,
}

/// The value at fault in a step that is refused as a whole, so that its editor can mark the control.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum OffendingValue {
    /// The path of a placeholder, such as `secrets.TOKEN`.
    Placeholder(String),
    MisplacedSecret,
    Grant(Grant),
    Approver,
}

impl Invalid {
    pub fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { field: field.into(), message: message.into(), culprit: None }
    }

    #[must_use]
    pub fn caused_by(self, culprit: OffendingValue) -> Self {
        Self { culprit: Some(culprit), ..self }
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
        Self::new(
            if path == "." { "" } else { &path },
            super::text::clip(&in_plain_words(error.inner()), 600),
        )
    }
}

/// serde ends a refusal with the Rust type that it wanted.
fn in_plain_words(error: impl std::fmt::Display) -> String {
    let said = error.to_string();
    if said == "invalid number" {
        return "this number is negative, has a fraction or is too large; expected a whole number".to_owned();
    }
    let Some((found, wanted)) = said.rsplit_once(", expected ") else { return said };
    let wanted = match wanted {
        "u8" => "a whole number from 0 to 255",
        "u16" => "a whole number from 0 to 65535",
        "u32" => "a whole number from 0 to 4294967295",
        "u64" | "usize" => "a whole number that is not negative",
        "i32" | "i64" => "a whole number",
        "f64" => "a number",
        "a boolean" => "true or false",
        "a sequence" => "a list",
        "a map" => "an object",
        _ if wanted.starts_with("struct ") => "an object",
        _ => wanted,
    };
    format!("{found}, expected {wanted}")
}

/// Reads JSON into a type, naming the member that does not fit.
pub fn read<T: DeserializeOwned>(value: &Value) -> Result<T, Invalid> {
    Ok(serde_path_to_error::deserialize(value)?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_wrong_type_is_refused_without_naming_a_rust_type() {
        let refusal = read::<Vec<u32>>(&json!([1, "many"])).unwrap_err().to_string();
        assert_eq!(
            refusal,
            r#"[1]: invalid type: string "many", expected a whole number from 0 to 4294967295"#
        );
        let refusal = read::<Vec<u32>>(&json!("many")).unwrap_err().to_string();
        assert!(refusal.ends_with("expected a list"), "{refusal}");
        for number in [json!(-1), json!(1.5), json!(99_999_999_999_u64)] {
            assert!(read::<u32>(&number).unwrap_err().message.ends_with("expected a whole number"));
        }
    }
}

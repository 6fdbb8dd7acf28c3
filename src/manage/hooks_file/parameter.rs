//! The parameters of a hooks file.

use serde_json::Value;

use super::items;
use crate::domain::events::hook_call::{Parameter, Source};
use crate::domain::headers::names_a_credential;
use crate::domain::secret_names::sounds_secret;
use crate::domain::text::{clip, plain};

/// Returns `None` for a source that is no part of a call: `string`, or one that webhook does not know.
pub fn read(typed: &Value) -> Result<Option<Parameter>, String> {
    let source = match plain(&typed["source"]).as_str() {
        "query" => Some(Source::Query),
        word => Source::ALL.iter().copied().find(|source| source.as_str() == word),
    };
    let Some(source) = source else { return Ok(None) };
    let parameter =
        Parameter { source, name: if source.is_whole() { String::new() } else { plain(&typed["name"]) } };
    parameter.check().map(|()| Some(parameter))
}

/// Reads `parse-parameters-as-json`. webhook passes over those that have no name in the call.
pub fn parsed_as_json(hook: &Value) -> Result<Vec<Parameter>, String> {
    let parameters = items(&hook["parse-parameters-as-json"]).map(read).collect::<Result<Vec<_>, _>>()?;
    let is_named = |one: &Parameter| matches!(one.source, Source::Header | Source::Query | Source::Payload);
    let parameters = Vec::from_iter(parameters.into_iter().flatten().filter(is_named));
    match parameters.iter().find(|one| one.name.contains('.')) {
        Some(one) => Err(format!(
            "it parses {} as JSON, and webhook itself fails on a name with a dot",
            clip(&one.name, 60)
        )),
        None => Ok(parameters),
    }
}

/// Whether it is a header that is never logged.
pub fn is_withheld(parameter: &Parameter) -> bool {
    parameter.source == Source::Header && names_a_credential(&parameter.name.to_ascii_lowercase())
}

/// Whether a `value` match on it is the check of a secret.
pub fn holds_a_secret(parameter: &Parameter) -> bool {
    let last = parameter.name.rsplit('.').next().unwrap_or_default().to_lowercase();
    match parameter.source {
        Source::Header => is_withheld(parameter) || sounds_secret(&parameter.name) || last.contains("auth"),
        Source::Query => sounds_secret(&parameter.name) || ["key", "auth", "pass"].contains(&last.as_str()),
        Source::Payload => sounds_secret(&last),
        _ => false,
    }
}

//! The one builder of a run's inputs, used when an automation is saved and again each time it fires.

use serde_json::{Map, Value};

use super::invalid::Invalid;
use super::schema::InputSchema;
use super::text::either;

pub type Inputs = Map<String, Value>;

/// The inputs that are filled for every run, and so are never an automation's options.
pub const ALWAYS_FILLED: [&str; 3] = ["connectionId", "description", "ticketId"];

/// The inputs that an occurrence supplies to its run.
#[derive(Debug, Clone, Default)]
pub struct OccurrenceInputs {
    /// The inputs that the caller gave, which must fit the schema as they are.
    pub given: Inputs,
    /// The inputs that the source filled, whether or not the template declares them.
    pub filled: Inputs,
}

/// Which required inputs may still be missing: at save, those that only a real call brings.
#[derive(Debug, Clone, Copy)]
pub enum DeferredInputs<'a> {
    Nothing,
    These(&'a [String]),
    Anything,
}

/// Layers the declared defaults, the automation's options, and what the occurrence brings; later wins.
pub fn build(
    schema: Option<&InputSchema>,
    options: &Inputs,
    brought: OccurrenceInputs,
    pending: DeferredInputs<'_>,
) -> Result<Inputs, Invalid> {
    let declared = schema.map(InputSchema::declared).unwrap_or_default();
    let declares = |key: &str| schema.is_some_and(|schema| schema.declares(key));
    let mut inputs: Inputs =
        declared.iter().filter_map(|input| Some((input.key.clone(), input.default.clone()?))).collect();

    for (key, value) in options {
        let field = format!("inputs.{key}");
        let mapped = matches!(pending, DeferredInputs::These(keys) if keys.contains(key));
        if mapped || brought.filled.contains_key(key) || ALWAYS_FILLED.contains(&key.as_str()) {
            return Err(Invalid::new(field, "is filled by each occurrence, so an automation cannot set it"));
        }
        if !declares(key) {
            let known = either(declared.iter().map(|input| &input.key));
            let hint =
                if known.is_empty() { "it declares none".to_owned() } else { format!("it declares {known}") };
            return Err(Invalid::new(field, format!("is not an option of the template; {hint}")));
        }
        inputs.insert(key.clone(), value.clone());
    }
    inputs.extend(brought.given);

    let mut undeclared = Inputs::new();
    for (key, value) in brought.filled.into_iter().filter(|(_, value)| !value.is_null()) {
        if declares(&key) {
            let kind = declared.iter().find(|input| input.key == key).map(|input| &input.kind);
            inputs.insert(key, kind.map_or(value.clone(), |kind| kind.coerce(value)));
        } else {
            undeclared.insert(key, value);
        }
    }
    if let Some(schema) = schema {
        schema.validate(&inputs.clone().into(), |key| match pending {
            DeferredInputs::Nothing => false,
            DeferredInputs::These(keys) => keys.iter().any(|pending| pending == key),
            DeferredInputs::Anything => true,
        })?;
    }
    // Added last, so that a schema which forbids extra members still fits a source that brings some.
    inputs.extend(undeclared);
    Ok(inputs)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn built(options: Value, filled: Value) -> Result<Value, String> {
        let schema = InputSchema::accept(json!({
            "type": "object",
            "additionalProperties": false,
            "required": ["githubRunId"],
            "properties": { "mode": { "enum": ["triage", "fix"], "default": "triage" }, "githubRunId": { "type": "string" } },
        }));
        let brought =
            OccurrenceInputs { filled: filled.as_object().cloned().unwrap(), ..OccurrenceInputs::default() };
        let inputs =
            build(Some(&schema.unwrap()), options.as_object().unwrap(), brought, DeferredInputs::Nothing);
        inputs.map(Value::from).map_err(|invalid| invalid.field)
    }

    #[test]
    fn defaults_then_options_then_the_occurrence() {
        let filled = json!({ "githubRunId": 7, "headSha": "abc", "pullRequestNumber": null });
        assert_eq!(
            built(json!({}), filled.clone()),
            Ok(json!({ "mode": "triage", "githubRunId": "7", "headSha": "abc" }))
        );
        assert_eq!(built(json!({ "mode": "fix" }), filled).unwrap()["mode"], "fix");
    }

    #[test]
    fn refusals_name_the_input() {
        let filled = json!({ "githubRunId": 7 });
        assert_eq!(built(json!({ "mood": "fix" }), filled.clone()), Err("inputs.mood".into()));
        assert_eq!(built(json!({ "mode": "merge" }), filled.clone()), Err("inputs.mode".into()));
        assert_eq!(built(json!({ "githubRunId": "1" }), filled), Err("inputs.githubRunId".into()));
        assert_eq!(built(json!({}), json!({})), Err("inputs.githubRunId".into()));
    }
}

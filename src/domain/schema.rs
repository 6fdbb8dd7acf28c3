//! A template's input schema, and the inputs it declares.

use std::sync::{Arc, OnceLock};

use jsonschema::error::ValidationErrorKind;
use jsonschema::{PatternOptions, Validator};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::invalid::Invalid;
use super::text::{clip, plain};

const MAX_SCHEMA_BYTES: usize = 32 * 1024;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct InputSchema {
    json: Value,
    #[serde(skip)]
    validator: OnceLock<Result<Arc<Validator>, String>>,
}

/// What a form draws for an input.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase", tag = "type", content = "choices")]
pub enum InputKind {
    Text,
    Integer,
    Number,
    Boolean,
    Choice(Vec<Value>),
    /// Of strings.
    List,
    /// Anything a plain control cannot express.
    Json,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[schemars(rename = "Declared")]
pub struct DeclaredInput {
    pub key: String,
    pub title: String,
    pub description: Option<String>,
    #[serde(flatten)]
    pub kind: InputKind,
    pub default: Option<Value>,
    pub required: bool,
    /// Only a source fills it, so no form offers it.
    #[serde(skip)]
    pub read_only: bool,
}

impl InputKind {
    fn of(property: &Value) -> Self {
        match (property["enum"].as_array(), property["type"].as_str()) {
            (Some(choices), _) => Self::Choice(choices.clone()),
            (_, Some("string")) => Self::Text,
            (_, Some("integer")) => Self::Integer,
            (_, Some("number")) => Self::Number,
            (_, Some("boolean")) => Self::Boolean,
            (_, Some("array")) if property["items"]["type"] == "string" => Self::List,
            _ => Self::Json,
        }
    }

    /// The value as this kind spells it: an id may be a number to its sender and text to the template.
    /// What cannot be respelled is left for the schema to refuse.
    pub fn coerce(&self, value: Value) -> Value {
        let respelled = match (self, &value) {
            (Self::Text, Value::Number(_) | Value::Bool(_)) => Some(plain(&value).into()),
            (Self::Integer | Self::Number, Value::String(text)) => {
                text.trim().parse().ok().map(Value::Number)
            }
            (Self::Boolean, Value::String(text)) => text.trim().to_lowercase().parse().ok().map(Value::Bool),
            (Self::Choice(choices), _) => {
                choices.iter().find(|choice| plain(choice) == plain(&value)).cloned()
            }
            _ => None,
        };
        respelled.unwrap_or(value)
    }
}

impl InputSchema {
    pub fn accept(json: Value) -> Result<Self, Invalid> {
        let refuse = |message: &str| Err(Invalid::new("inputSchema", message));
        if !json.is_object() || json.get("type").is_some_and(|kind| kind != "object") {
            return refuse("must be a JSON Schema of type object");
        }
        if json.to_string().len() > MAX_SCHEMA_BYTES {
            return refuse("must be at most 32 KB");
        }
        // References can loop or fan out without bound, and a form cannot draw them.
        if has_reference(&json) {
            return refuse("must not use $ref; write each input's schema in place");
        }
        let schema = Self { json, validator: OnceLock::new() };
        let validator = schema.validator()?;
        let defaults: Map<String, Value> =
            schema.declared().into_iter().filter_map(|input| Some((input.key, input.default?))).collect();
        if let Some(error) =
            validator.iter_errors(&defaults.into()).find(|error| !error.instance_path().as_str().is_empty())
        {
            return refuse(&format!(
                "the default of `{}` does not fit: {error}",
                &error.instance_path().as_str()[1..]
            ));
        }
        Ok(schema)
    }

    fn validator(&self) -> Result<&Validator, Invalid> {
        let compile = || {
            let options = jsonschema::options().with_pattern_options(PatternOptions::regex());
            options.build(&self.json).map(Arc::new).map_err(|error| clip(&error.to_string(), 300))
        };
        self.validator.get_or_init(compile).as_deref().map_err(|message| Invalid::new("inputSchema", message))
    }

    pub fn json(&self) -> &Value {
        &self.json
    }

    pub fn declares(&self, key: &str) -> bool {
        self.json["properties"].get(key).is_some() || self.requires(key)
    }

    fn requires(&self, key: &str) -> bool {
        self.json["required"].as_array().is_some_and(|keys| keys.iter().any(|required| required == key))
    }

    pub fn declared(&self) -> Vec<DeclaredInput> {
        let declare = |(key, property): (&String, &Value)| DeclaredInput {
            key: key.clone(),
            title: property["title"].as_str().unwrap_or(key).to_owned(),
            description: property["description"].as_str().map(str::to_owned),
            kind: InputKind::of(property),
            default: property.get("default").cloned(),
            required: self.requires(key),
            read_only: property["readOnly"] == true,
        };
        self.json["properties"].as_object().into_iter().flatten().map(declare).collect()
    }

    /// `may_be_absent` names required inputs whose values only a real occurrence can bring.
    pub fn validate(&self, inputs: &Value, may_be_absent: impl Fn(&str) -> bool) -> Result<(), Invalid> {
        for error in self.validator()?.iter_errors(inputs) {
            let field = format!("inputs{}", error.instance_path().as_str().replace('/', "."));
            match error.kind() {
                ValidationErrorKind::Required { property } if field == "inputs" => {
                    let key = plain(property);
                    if !may_be_absent(&key) {
                        return Err(Invalid::new(
                            format!("inputs.{key}"),
                            "the template requires it, and nothing sets it",
                        ));
                    }
                }
                _ => return Err(Invalid::new(field, clip(&error.to_string(), 300))),
            }
        }
        Ok(())
    }
}

fn has_reference(schema: &Value) -> bool {
    match schema {
        Value::Object(members) => members.iter().any(|(name, member)| {
            matches!(name.as_str(), "$ref" | "$dynamicRef" | "$recursiveRef") || has_reference(member)
        }),
        Value::Array(items) => items.iter().any(has_reference),
        _ => false,
    }
}

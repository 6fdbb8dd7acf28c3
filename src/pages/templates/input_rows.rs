//! A template's input schema as rows of plain fields.

use serde_json::{Map, Value, json};

use crate::domain::invalid::Invalid;
use crate::domain::schema::{InputKind, InputSchema};
use crate::domain::string_enum::string_enum;
use crate::domain::text::{clip, either};
use crate::pages::editing::values::{as_line, as_lines};
use crate::pages::form::Form;

pub const MAX_INPUTS: usize = 100;

string_enum! {
    InputType {
        Text = "text",
        Number = "number",
        Integer = "integer",
        YesNo = "yes-no",
        Choice = "choice",
        List = "list",
    }
}

pub const INPUT_TYPES: [(InputType, &str); 6] = [
    (InputType::Text, "Text"),
    (InputType::Number, "Number"),
    (InputType::Integer, "Whole number"),
    (InputType::YesNo, "Yes or no"),
    (InputType::Choice, "Choice"),
    (InputType::List, "List of texts"),
];

/// One input of a template, as it was typed.
#[derive(Debug, Clone, PartialEq)]
pub struct InputRow {
    pub name: String,
    pub kind: InputType,
    pub choices: String,
    pub default: String,
    pub minimum: String,
    pub maximum: String,
    pub required: bool,
    pub read_only: bool,
    pub label: String,
    pub description: String,
}

fn entries(typed: &str) -> Vec<&str> {
    typed.split(',').map(str::trim).filter(|entry| !entry.is_empty()).collect()
}

fn number(typed: &str) -> Option<serde_json::Number> {
    typed.trim_start_matches('+').parse().ok()
}

pub fn value_text(value: &Value) -> String {
    match value {
        Value::Array(items) => items.iter().map(as_line).collect::<Vec<_>>().join(", "),
        Value::Bool(yes) => (if *yes { "yes" } else { "no" }).to_owned(),
        other => as_line(other),
    }
}

impl InputRow {
    pub fn read(form: &Form, at: &str) -> Self {
        let text = |member: &str| form.text(&format!("{at}.{member}")).to_owned();
        Self {
            name: text("name"),
            kind: text("type").parse().unwrap_or(InputType::Text),
            choices: text("choices"),
            default: text("default"),
            minimum: text("minimum"),
            maximum: text("maximum"),
            required: form.checked(&format!("{at}.required")),
            read_only: form.checked(&format!("{at}.readOnly")),
            label: text("label"),
            description: text("description"),
        }
    }

    pub fn blank() -> Self {
        Self::read(&Form::default(), "")
    }

    fn default_value(&self) -> Result<Value, String> {
        let typed = self.default.as_str();
        let (value, wanted) = match self.kind {
            InputType::Text => return Ok(typed.into()),
            InputType::List => return Ok(entries(typed).into()),
            InputType::Number => (number(typed).map(Value::Number), "a number such as 2.5".to_owned()),
            InputType::Integer => (
                number(typed).filter(|_| !typed.contains(['.', 'e', 'E'])).map(Value::Number),
                "a whole number".to_owned(),
            ),
            InputType::YesNo => {
                let answer = match typed.to_lowercase().as_str() {
                    "yes" | "true" => Some(true),
                    "no" | "false" => Some(false),
                    _ => None,
                };
                (answer.map(Value::Bool), "yes or no".to_owned())
            }
            InputType::Choice => {
                let choices = entries(&self.choices);
                let exact = choices.iter().find(|choice| **choice == typed);
                let choice = exact.or(choices.iter().find(|choice| choice.eq_ignore_ascii_case(typed)));
                (choice.map(|choice| json!(choice)), either(&choices))
            }
        };
        value.ok_or_else(|| format!("must be {}", clip(&wanted, 200)))
    }

    fn property(&self) -> Result<Value, Invalid> {
        if self.name.is_empty() || !self.name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) {
            return Err(Invalid::new(
                "name",
                "must be letters, digits, `_` or `-`, so that a placeholder can name it",
            ));
        }
        let mut property = match self.kind {
            InputType::Text => json!({ "type": "string" }),
            InputType::Number => json!({ "type": "number" }),
            InputType::Integer => json!({ "type": "integer" }),
            InputType::YesNo => json!({ "type": "boolean" }),
            InputType::List => json!({ "type": "array", "items": { "type": "string" } }),
            InputType::Choice if entries(&self.choices).is_empty() => {
                return Err(Invalid::new("choices", "needs at least one choice"));
            }
            InputType::Choice => json!({ "type": "string", "enum": entries(&self.choices) }),
        };
        for (key, text) in [("title", &self.label), ("description", &self.description)] {
            if !text.is_empty() {
                property[key] = json!(text);
            }
        }
        if self.read_only {
            property["readOnly"] = true.into();
        }
        let is_numeric = matches!(self.kind, InputType::Number | InputType::Integer);
        for (key, typed) in [("minimum", &self.minimum), ("maximum", &self.maximum)] {
            if is_numeric && !typed.is_empty() {
                property[key] = number(typed).ok_or_else(|| Invalid::new(key, "must be a number"))?.into();
            }
        }
        if property["minimum"]
            .as_f64()
            .zip(property["maximum"].as_f64())
            .is_some_and(|(low, high)| low > high)
        {
            return Err(Invalid::new("maximum", "must not be below the minimum"));
        }
        if !self.default.is_empty() {
            property["default"] = self.default_value().map_err(|message| Invalid::new("default", message))?;
        }
        Ok(property)
    }
}

/// Rows left blank are skipped. Without any, there is no schema.
pub fn schema_of(rows: &[InputRow]) -> Result<Value, Invalid> {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for (index, row) in rows.iter().enumerate().filter(|(_, row)| **row != InputRow::blank()) {
        let at = |invalid: Invalid| invalid.within(&format!("inputs[{index}]"));
        if properties.insert(row.name.clone(), row.property().map_err(at)?).is_some() {
            return Err(at(Invalid::new("name", format!("another input is already called {}", row.name))));
        }
        required.extend(row.required.then_some(&row.name));
    }
    Ok(match (properties.is_empty(), required.is_empty()) {
        (true, _) => Value::Null,
        (_, true) => json!({ "type": "object", "properties": properties }),
        (_, false) => json!({ "type": "object", "properties": properties, "required": required }),
    })
}

/// Returns `None` unless the rows say all that the schema says.
pub fn rows_of(schema: &InputSchema) -> Option<Vec<InputRow>> {
    let rows = schema.declared().into_iter().map(|input| {
        let property = &schema.json()["properties"][&input.key];
        let kind = match input.kind {
            InputKind::Text => InputType::Text,
            InputKind::Number => InputType::Number,
            InputKind::Integer => InputType::Integer,
            InputKind::Boolean => InputType::YesNo,
            InputKind::Choice(_) => InputType::Choice,
            InputKind::List => InputType::List,
            InputKind::Json => return None,
        };
        Some(InputRow {
            choices: value_text(&property["enum"]),
            default: value_text(&property["default"]),
            minimum: as_line(&property["minimum"]),
            maximum: as_line(&property["maximum"]),
            label: as_line(&property["title"]),
            description: as_line(&property["description"]),
            required: input.required,
            read_only: input.read_only,
            name: input.key,
            kind,
        })
    });
    let rows: Vec<InputRow> = rows.collect::<Option<_>>()?;
    (rows.len() <= MAX_INPUTS && normalized(schema_of(&rows).ok()?) == normalized(schema.json().clone()))
        .then_some(rows)
}

/// Evens out what does not change a schema's meaning: its type, a type beside an enum, and the order of `required`.
fn normalized(mut schema: Value) -> Value {
    let Some(members) = schema.as_object_mut() else { return schema };
    members.shift_remove("type");
    if let Some(required) = members.entry("required").or_insert(json!([])).as_array_mut() {
        required.sort_by_key(as_lines);
    }
    let properties = members.get_mut("properties").and_then(Value::as_object_mut);
    for property in properties.into_iter().flat_map(|properties| properties.values_mut()) {
        if property["enum"].is_array() && property.get("type").is_none() {
            property["type"] = json!("string");
        }
    }
    schema
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(schema: Value) -> Option<Vec<InputRow>> {
        rows_of(&InputSchema::accept(schema).unwrap())
    }

    #[test]
    fn plain_schemas_become_rows_and_come_back() {
        let schema = json!({ "type": "object", "required": ["mode"], "properties": {
            "mode": { "type": "string", "enum": ["triage", "fix"], "default": "fix", "title": "Mode" },
            "id": { "type": "integer", "minimum": 1, "default": 7615917337495251231_i64 },
            "dry": { "type": "boolean", "default": false, "description": "Changes nothing" },
            "tags": { "type": "array", "items": { "type": "string" }, "default": ["a", "b"] },
        } });
        assert_eq!(schema_of(&rows(schema.clone()).unwrap()), Ok(schema));
    }

    #[test]
    fn what_rows_would_change_is_not_offered_as_rows() {
        for property in [
            json!({ "type": "string", "minLength": 3 }),
            json!({ "type": "string", "default": "" }),
            json!({ "type": "string", "default": " padded" }),
            json!({ "type": "string", "description": "two\nlines" }),
            json!({ "enum": [1, 2] }),
            json!({ "enum": ["a, b"] }),
            json!({ "type": "object" }),
            json!(true),
        ] {
            assert_eq!(rows(json!({ "properties": { "x": property } })), None, "{property}");
        }
        assert_eq!(rows(json!({ "properties": { "x": { "type": "string" } }, "required": ["y"] })), None);
        assert_eq!(rows(json!({ "type": "object" })), None);
    }
}

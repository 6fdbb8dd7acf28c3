//! Taking a body that was read and is sent back whole, with members that only an answer has.

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};

use crate::api::operation::{OperationSpec, SchemaFn};
use crate::manage::revisions::REVISION;

/// The members that an operation answers with and does not take.
pub struct ReadOnlyMembers {
    all: Vec<String>,
    /// Those that every answer has.
    required: Vec<String>,
}

fn schema(shape: Option<SchemaFn>, settings: SchemaSettings) -> Value {
    let mut generator = settings.with(|settings| settings.inline_subschemas = true).into_generator();
    shape.map(|shape| shape(&mut generator).into()).unwrap_or_default()
}

impl ReadOnlyMembers {
    pub fn of(signature: &OperationSpec) -> Self {
        let request = schema(signature.body, SchemaSettings::draft2020_12());
        let answer = schema(signature.answer, SchemaSettings::draft2020_12().for_serialize());
        let is_read_only = |name: &&str| *name != REVISION && request["properties"].get(*name).is_none();
        let all = answer["properties"].as_object().into_iter().flat_map(Map::keys).map(String::as_str);
        let required = answer["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        Self {
            all: all.filter(is_read_only).map(str::to_owned).collect(),
            required: required.filter(is_read_only).map(str::to_owned).collect(),
        }
    }

    /// Drops them if the body is a whole answer, and says whether it is. In any other body they stay, to be refused.
    pub fn drop_from(&self, body: &mut Map<String, Value>) -> bool {
        let is_whole = !self.required.is_empty() && self.required.iter().all(|name| body.contains_key(name));
        if is_whole {
            body.retain(|name, _| !self.all.contains(name));
        }
        is_whole
    }
}

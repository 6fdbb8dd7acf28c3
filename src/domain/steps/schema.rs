//! What follows from the JSON Schemas of a kind's members and outputs.

use schemars::{Schema, SchemaGenerator};
use serde_json::{Value, json};

use super::step::MAX_TIMEOUT_SECONDS;
use super::{Produces, Retry, StepKind};
use crate::domain::condition::Condition;
use crate::domain::text::plain;

/// One member of a step's output, which later steps read as `{{steps.<id>.<name>}}`.
pub struct OutputMember {
    pub name: String,
    /// The member's doc comment, if it has one.
    pub meaning: String,
}

impl StepKind {
    /// The schema of a step or a tool of this kind, with the members that all kinds share. A member is
    /// described by its doc comment, or else by the help of its field in the editor.
    pub fn schema(self, generator: &mut SchemaGenerator) -> Schema {
        let mut schema = self.members_schema(generator);
        let properties = schema.ensure_object().entry("properties").or_insert(json!({}));
        for field in self.descriptor().fields.iter().filter(|field| !field.help.is_empty()) {
            if let Some(member) = properties.get_mut(field.key).and_then(Value::as_object_mut) {
                member.entry("description").or_insert(field.help.into());
            }
        }
        properties["id"] = json!({ "type": "string", "description": "What later steps call it." });
        properties["kind"] = json!({ "description": self.descriptor().purpose });
        properties["if"] = generator.subschema_for::<Option<Condition>>().into();
        properties["produces"] = generator.subschema_for::<Option<Produces>>().into();
        properties["retry"] = generator.subschema_for::<Option<Retry>>().into();
        if !self.has_own_timeout() {
            properties["timeoutSeconds"] = json!({
                "type": ["integer", "null"],
                "minimum": 1,
                "maximum": MAX_TIMEOUT_SECONDS,
                "description": "The longest that one attempt may take.",
            });
        }
        properties["continueOnError"] = json!({ "type": ["boolean", "null"], "description": "Whether the run goes on if this step fails." });
        properties["description"] = json!({ "type": "string", "description": "What a tool is for." });
        properties["arguments"] =
            json!({ "type": "object", "description": "A tool's arguments, each with its meaning." });
        schema
    }

    pub fn output_members(self) -> Vec<OutputMember> {
        let schema = self.outputs_schema(&mut SchemaGenerator::default());
        let members = schema.as_value()["properties"].as_object().into_iter().flatten();
        members
            .map(|(name, member)| OutputMember { name: name.clone(), meaning: plain(&member["description"]) })
            .collect()
    }
}

//! The JSON Schema of the files, put together from the types that their entries are read into. Editors use it, and
//! reading a file checks each entry's members against it.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

use super::entries::API_NAMES;
use super::lists::ListKind;
use super::lists::automations::entry::{AutomationEntry, SigningMembers, SourceMembers, TriggerMembers};
use super::lists::commands::{CommandEntry, ServiceEntry};
use super::lists::endpoints::{EndpointEntry, MailboxEntry};
use super::lists::repositories::RepositoryEntry;
use super::lists::teams::{SecretEntry, SettingEntry, TeamEntry};
use super::lists::templates::TemplateEntry;
use super::names::EntryName;
use crate::domain::condition::Op;
use crate::domain::events::EndpointSpecFields;
use crate::domain::mail::account::{Imap, OAuthMailbox};
use crate::domain::sources::{SourceKind, schedule};
use crate::domain::steps::StepKind;
use crate::manage::automations::{AutomationDraft, WhenDraft};
use crate::manage::commands::CommandDraft;
use crate::manage::endpoints::IngressChange;
use crate::manage::organizations::OrganizationDraft;
use crate::manage::services::ServiceDraft;

/// Builds the schema of an object whose members are read by several types.
struct ObjectSchema<'a> {
    generator: &'a mut SchemaGenerator,
    properties: Map<String, Value>,
    required: Vec<Value>,
}

impl<'a> ObjectSchema<'a> {
    fn new(generator: &'a mut SchemaGenerator) -> Self {
        Self { generator, properties: Map::new(), required: Vec::new() }
    }

    /// Adds the members of a type. A member that an earlier type has stays as it is.
    fn with(mut self, members: fn(&mut SchemaGenerator) -> Schema) -> Self {
        let schema = members(self.generator).to_value();
        for (key, member) in schema["properties"].as_object().into_iter().flatten() {
            self.properties.entry(key).or_insert_with(|| member.clone());
        }
        self.required.extend(schema["required"].as_array().into_iter().flatten().cloned());
        self
    }

    /// Adds the members of a type, and requires none of them.
    fn with_optional(self, members: fn(&mut SchemaGenerator) -> Schema) -> Self {
        Self { required: self.required.clone(), ..self.with(members) }
    }

    fn without(mut self, keys: &[&str]) -> Self {
        self.properties.retain(|key, _| !keys.contains(&key.as_str()));
        self
    }

    fn build(self) -> Schema {
        let Self { properties, required, .. } = self;
        json_schema!({ "type": "object", "additionalProperties": false, "properties": properties, "required": required })
    }
}

/// The types that read an entry of each list. The API's members that hold ids are left out, since files give names.
fn entry(list: ListKind, generator: &mut SchemaGenerator) -> Schema {
    let object = ObjectSchema::new(generator);
    let object = match list {
        ListKind::Settings | ListKind::Secrets | ListKind::Repositories => object,
        _ => object.with(EntryName::json_schema),
    };
    let object = match list {
        ListKind::Organizations => object.with(OrganizationDraft::json_schema),
        ListKind::Teams => object.with(TeamEntry::json_schema),
        ListKind::Settings => object.with(SettingEntry::json_schema),
        ListKind::Secrets => object.with(SecretEntry::json_schema),
        ListKind::Repositories => object.with(RepositoryEntry::json_schema).with(IngressChange::json_schema),
        ListKind::Workspaces => object.without(&["renamedFrom"]),
        ListKind::Commands => object.with(CommandEntry::json_schema).with(CommandDraft::json_schema),
        ListKind::Services => object.with(ServiceEntry::json_schema).with(ServiceDraft::json_schema),
        ListKind::Mailboxes => object
            .with(MailboxEntry::json_schema)
            .with_optional(Imap::json_schema)
            .with_optional(OAuthMailbox::json_schema),
        ListKind::Templates => object.with(TemplateEntry::json_schema),
        ListKind::Endpoints => object
            .with(EndpointEntry::json_schema)
            .with(EndpointSpecFields::json_schema)
            .with(IngressChange::json_schema),
        ListKind::Automations => object
            .with(AutomationEntry::json_schema)
            .with_optional(SourceMembers::json_schema)
            .with(TriggerMembers::json_schema)
            .with(AutomationDraft::json_schema),
        ListKind::Schedules => object
            .with(AutomationEntry::json_schema)
            .with(AutomationDraft::json_schema)
            .with(schedule::Filters::json_schema)
            .without(&["source", "filters", "when", "repositoryPatterns"]),
    };
    object.without(&API_NAMES.map(|(api, _)| api)).build()
}

/// The member `endpoint` of a trigger or a template webhook.
pub fn paired_endpoint(generator: &mut SchemaGenerator) -> Schema {
    ObjectSchema::new(generator).with(SigningMembers::json_schema).with(IngressChange::json_schema).build()
}

/// The member `when`.
pub fn whens(generator: &mut SchemaGenerator) -> Schema {
    let mut when = ObjectSchema::new(generator).with(WhenDraft::json_schema).build();
    when.insert("allOf".to_owned(), json!([definition("Filters")]));
    json_schema!({ "type": "array", "items": when })
}

fn definition(name: &str) -> Value {
    json!({ "$ref": format!("#/definitions/{name}") })
}

/// Applies a schema to objects whose member `key` is this word.
fn case(key: &str, word: &str, schema: Value) -> Value {
    json!({ "if": { "required": [key], "properties": { key: { "const": word } } }, "then": schema })
}

/// The names come from the source's type of filters, and the descriptions from its form.
fn filters(source: SourceKind) -> Value {
    let member = |&key: &&'static str| {
        let field = source.descriptor().filters.iter().find(|field| field.key == key);
        match API_NAMES.iter().find(|(api, _)| *api == key) {
            Some(&(_, name)) => {
                (name, json!({ "type": "string", "description": format!("The {name}'s name.") }))
            }
            None => (key, field.map_or(json!({}), |field| json!({ "description": field.help }))),
        }
    };
    let members = Value::from_iter(source.filter_names().iter().map(member));
    json!({ "type": ["object", "null"], "additionalProperties": false, "properties": members })
}

/// The definitions that go further than the API's schemas, which leave conditions, filters and steps open.
fn definitions(generator: &mut SchemaGenerator) -> Map<String, Value> {
    let sources = SourceKind::ALL.iter().map(|&source| {
        case("source", source.as_str(), json!({ "properties": { "filters": filters(source) } }))
    });
    let kinds =
        StepKind::ALL.iter().map(|kind| case("kind", kind.as_str(), kind.schema(generator).to_value()));
    let step = json!({
        "type": "object",
        "required": ["id", "kind"],
        "properties": { "kind": { "enum": StepKind::ALL } },
        "allOf": Value::from_iter(kinds),
    });
    let conditions = json!({ "type": "array", "items": definition("Condition") });
    let mut definitions = generator.take_definitions(false);
    definitions.insert("Filters".to_owned(), json!({ "allOf": Value::from_iter(sources) }));
    definitions["StepList"] = json!({ "type": "array", "items": step });
    definitions["Condition"] = json!({
        "type": ["object", "array"],
        "items": definition("Condition"),
        "properties": {
            "and": conditions,
            "or": conditions,
            "path": { "type": "string", "description": "Such as branch or payload.issue.title." },
            "pointer": { "type": "string", "description": "A JSON Pointer into the payload, in place of path." },
            "op": { "enum": Op::ALL },
            "value": {},
        },
    });
    definitions
}

/// The schema of each member that an entry of this list may have, with no references in it.
pub fn members(list: ListKind) -> Map<String, Value> {
    let inlining = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let schema = entry(list, &mut inlining.into_generator()).to_value();
    schema["properties"].as_object().cloned().unwrap_or_default()
}

/// The schema of a whole file.
pub fn file() -> Value {
    let mut generator = SchemaSettings::draft07().into_generator();
    let lists = ListKind::ALL.iter().map(|&list| {
        let mut entry = entry(list, &mut generator);
        if list == ListKind::Automations {
            entry.insert("allOf".to_owned(), json!([definition("Filters")]));
        }
        (list.as_str(), json!({ "type": ["array", "null"], "items": entry }))
    });
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Sluicegate configuration",
        "type": ["object", "null"],
        "properties": Value::from_iter(lists),
        "patternProperties": { "^x-": {} },
        "additionalProperties": false,
        "definitions": definitions(&mut generator), })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::domain::json::field_names;
    use crate::domain::runs::RunBudget;
    use crate::domain::sources::When;
    use crate::manage::templates::TemplateDraft;

    #[test]
    fn whatever_the_api_takes_a_file_can_say() {
        let automation = members(ListKind::Automations);
        let budget = automation["runBudget"]["properties"].as_object().unwrap().clone();
        for (known, taken) in [
            (automation, field_names::<AutomationDraft>().to_vec()),
            (budget, field_names::<RunBudget>().to_vec()),
            (members(ListKind::Templates), field_names::<TemplateDraft>().to_vec()),
            (members(ListKind::Commands), field_names::<CommandDraft>().to_vec()),
            (members(ListKind::Services), field_names::<ServiceDraft>().to_vec()),
            (
                members(ListKind::Endpoints),
                [field_names::<EndpointSpecFields>(), field_names::<IngressChange>()].concat(),
            ),
            (members(ListKind::Mailboxes), [field_names::<Imap>(), field_names::<OAuthMailbox>()].concat()),
        ] {
            assert!(!taken.is_empty());
            for &key in &taken {
                let is_by_name = key.ends_with("Id") || key.ends_with("Ids");
                assert!(known.contains_key(key) || is_by_name || key == "version", "{key}");
            }
        }
    }

    #[test]
    fn each_source_has_the_filters_that_it_reads() {
        for &source in SourceKind::ALL {
            let refusal = When::accept(source, &json!({ "unknown": 1 })).unwrap_err().message;
            let read = refusal.split('`').skip(3).step_by(2).map(|key| key.replace("endpointId", "endpoint"));
            let read: BTreeSet<String> = read.map(|key| key.replace("mailboxId", "mailbox")).collect();
            let listed = filters(source)["properties"].as_object().unwrap().keys().cloned().collect();
            assert_eq!(read, listed, "{source}");
        }
    }

    #[test]
    fn nested_steps_conditions_and_filters_are_checked() {
        let validator = jsonschema::validator_for(&file()).unwrap();
        let condition = json!([{ "path": "branch", "op": "is", "value": "main" }]);
        let path = json!({ "name": "Main", "if": condition, "steps": [{ "id": "say", "kind": "note", "text": "Hi" }] });
        let steps = json!([{ "id": "fork", "kind": "control.paths", "paths": [path] }]);
        let when = json!({ "source": "inbound.event", "filters": { "endpoint": "Alerts" } });
        let valid = json!({
            "settings": [{ "key": "workflow.inboundEventsEnabled", "value": null }],
            "templates": [{ "name": "Say", "steps": steps }],
            "automations": [{ "name": "Listen", "when": [when], "hook": { "keepBodies": false } }],
        });
        assert_eq!(Vec::from_iter(validator.iter_errors(&valid).map(|error| error.to_string())), [""; 0]);
        for word in ["is", "text", "note", "endpoint", "keepBodies", "inbound.event"] {
            let mistaken = valid.to_string().replace(&format!("\"{word}\""), "\"other\"");
            assert!(!validator.is_valid(&serde_json::from_str(&mistaken).unwrap()), "{word}");
        }
    }
}

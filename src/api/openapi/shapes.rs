//! Bodies that no single type stands for, since their members are read or written by several.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

use crate::domain::events::EndpointSpecFields;
use crate::domain::ids::TeamId;
use crate::domain::integration::{ModelApi, SlackApi, Smtp};
use crate::domain::jira::Site;
use crate::domain::mail::account::{Imap, MailProvider, OAuthMailbox};
use crate::domain::outcome::Outcome;
use crate::domain::problem::Code;
use crate::domain::secret::Secret;
use crate::domain::sources::schedule;
use crate::manage::automations::AutomationDraft;
use crate::manage::endpoints::IngressChange;

pub(super) fn members<T: JsonSchema>(generator: &mut SchemaGenerator) -> Value {
    T::json_schema(generator).remove("properties").unwrap_or_default()
}

/// An object that may have any of these members. If two have the same name, the later one is used.
pub(super) fn any_of<const N: usize>(groups: [Value; N]) -> Schema {
    let members: Map<_, _> = groups.iter().filter_map(Value::as_object).flat_map(Map::clone).collect();
    json_schema!({ "type": "object", "properties": members })
}

fn only<const N: usize>(groups: [Value; N]) -> Schema {
    let mut schema = any_of(groups);
    schema.insert("additionalProperties".into(), false.into());
    schema
}

pub fn endpoint(generator: &mut SchemaGenerator) -> Schema {
    let extra = json!({
        "name": { "type": "string" },
        "enabled": { "type": "boolean" },
        "secret": generator.subschema_for::<Secret>(),
    });
    only([extra, members::<IngressChange>(generator), members::<EndpointSpecFields>(generator)])
}

pub fn schedule(generator: &mut SchemaGenerator) -> Schema {
    only([members::<AutomationDraft>(generator), members::<schedule::Filters>(generator)])
}

pub fn mailbox(generator: &mut SchemaGenerator) -> Schema {
    let extra = json!({
        "name": { "type": "string" },
        "provider": generator.subschema_for::<MailProvider>(),
        "secret": generator.subschema_for::<Secret>(),
        "refreshToken": generator.subschema_for::<Secret>(),
        "teamIds": generator.subschema_for::<Vec<TeamId>>(),
    });
    only([extra, members::<Imap>(generator), members::<OAuthMailbox>(generator)])
}

pub(super) fn integration_members(generator: &mut SchemaGenerator) -> Schema {
    let kinds = [members::<Smtp>, members::<SlackApi>, members::<ModelApi>, members::<Site>];
    any_of(kinds.map(|members| members(generator)))
}

pub fn integration(generator: &mut SchemaGenerator) -> Schema {
    let extra = json!({ "secret": generator.subschema_for::<Option<Secret>>() });
    any_of([integration_members(generator).remove("properties").unwrap_or_default(), extra])
}

pub fn run_response(generator: &mut SchemaGenerator) -> Schema {
    any_of([json!({
        "outcome": generator.subschema_for::<Outcome>(),
        "reason": { "type": ["string", "null"] },
        "decisionId": { "type": "string" },
        "runId": { "type": ["string", "null"] },
        "runUrl": { "type": ["string", "null"] },
        "decisionUrl": { "type": "string", "description": "For a held call, the page that links its run once that has started." },
        "replayed": { "type": "boolean", "description": "The idempotency key had been used, and this is its decision." },
        "filtered": { "type": "boolean", "description": "The condition did not hold, so nothing was decided." },
    })])
}

pub(super) fn problem(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "description": "RFC 9457. One that follows from a decision also has that decision's members.",
        "required": ["type", "title", "status", "code", "detail"],
        "properties": {
            "type": { "type": "string" },
            "title": { "type": "string" },
            "status": { "type": "integer" },
            "code": generator.subschema_for::<Code>(),
            "detail": { "type": "string", "description": "For people. It may be reworded; the code never is." },
            "field": { "type": "string", "description": "The member of the request at fault." },
            "dependents": generator.subschema_for::<Vec<crate::manage::dependents::Dependent>>(),
        },
    })
}

//! The OpenAPI document, made from the route table and the types that its handlers take and give.

mod public;
pub mod shapes;
mod values;

use std::sync::LazyLock;

use actix_web::http::{Method, StatusCode};
use actix_web::{HttpResponse, web};
use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::operation::{Operation, SchemaFn};
use crate::domain::integration::IntegrationKind;
use crate::domain::settings::Setting;
use crate::engine::Engine;
use crate::web::query::{DEFAULT_LIMIT, MAX_LIMIT};

pub async fn serve(engine: web::Data<Engine>) -> HttpResponse {
    static DOCUMENT: LazyLock<Value> = LazyLock::new(document);
    let mut document = DOCUMENT.clone();
    document["servers"] = json!([{ "url": engine.app_state.public_url.to_string() }]);
    HttpResponse::Ok().json(document)
}

struct OpenApiBuilder {
    /// Request schemas are written out in place, since a type that is also an answer requires more members there.
    requests: SchemaGenerator,
    answers: SchemaGenerator,
    paths: Value,
}

fn document() -> Value {
    let settings = SchemaSettings::draft2020_12;
    let mut document = OpenApiBuilder {
        requests: settings().with(|settings| settings.inline_subschemas = true).into_generator(),
        answers: settings()
            .for_serialize()
            .with(|settings| settings.definitions_path = "/components/schemas".into())
            .into_generator(),
        paths: json!({}),
    };
    public::describe(&mut document);
    for (tag, operations) in super::subjects() {
        operations.iter().for_each(|operation| document.manage(tag, operation));
    }
    let problem = shapes::problem(&mut document.answers);
    let mut schemas = document.answers.take_definitions(true);
    schemas.insert("Problem".into(), problem.into());
    schemas.sort_keys();
    let mut whole = json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Sluicegate",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "Lists are `{items, next}`, newest first. `PATCH` takes only what changes, and null clears \
                a value. An unknown member is a 400. Every answer has an `X-Request-Id` header.",
        },
        "security": [{ "token": [] }],
        "paths": document.paths,
        "components": {
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer", "description": "An API token." } },
            "responses": {
                "Problem": {
                    "description": "A refusal or a failure. 429 and 503 have a `Retry-After` header.",
                    "content": { "application/problem+json": { "schema": { "$ref": "#/components/schemas/Problem" } } },
                },
            },
            "schemas": schemas,
        },
    });
    super::revisions::describe(&mut whole, &super::operations());
    whole
}

impl OpenApiBuilder {
    fn request(&mut self, shape: SchemaFn) -> Value {
        // A client that sent these defaults would clear what it meant to leave alone.
        let no_null_default = |schema: &mut Schema| {
            if schema.get("default").is_some_and(Value::is_null) {
                schema.remove("default");
            }
        };
        let mut schema = shape(&mut self.requests);
        RecursiveTransform(no_null_default).transform(&mut schema);
        schema.into()
    }

    fn manage(&mut self, tag: &str, Operation { method, path, summary, signature, .. }: &Operation) {
        let mut parameters = signature.query.map(|shape| filters(self.request(shape))).unwrap_or_default();
        if signature.is_paged {
            let limit =
                json!({ "type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": DEFAULT_LIMIT });
            parameters.push(json!({ "name": "limit", "in": "query", "schema": limit }));
            let cursor = json!({ "type": "string", "description": "The `next` of the page before." });
            parameters.push(json!({ "name": "cursor", "in": "query", "schema": cursor }));
        }
        // Of the POSTs, only the one that replaces a team's secret can take anything away.
        if !method.is_safe() && (*method != Method::POST || path.ends_with("/secrets")) {
            parameters.push(super::dependents::parameter());
        }
        if signature.takes_idempotency_key {
            parameters
                .push(json!({ "name": "Idempotency-Key", "in": "header", "schema": { "type": "string" } }));
        }
        let body = signature.body.map(|shape| self.request(shape));
        let answer =
            signature.answer.map(|shape| content(signature.answer_type, shape(&mut self.answers).into()));
        let operation = self.add(tag, method, path, summary, parameters);
        if let Some(body) = body {
            // No body is read as an empty object.
            let is_required = body.get("required").is_some();
            operation["requestBody"] =
                json!({ "required": is_required, "content": content("application/json", body) });
        }
        answer_with(operation, signature.statuses, answer);
    }

    /// Returns the new operation, which so far answers only with problems.
    fn add(
        &mut self,
        tag: &str,
        method: &Method,
        path: &str,
        summary: &str,
        others: Vec<Value>,
    ) -> &mut Value {
        let names = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let in_path = |name: &str| {
            let schema = match name {
                "setting" => json!({ "type": "string", "enum": Setting::ALL }),
                "integration" => json!({ "type": "string", "enum": IntegrationKind::ALL }),
                _ => json!({ "type": "string", "pattern": "^[A-Za-z0-9_-]+$" }),
            };
            json!({ "name": name, "in": "path", "required": true, "schema": schema })
        };
        let problem = json!({ "$ref": "#/components/responses/Problem" });
        let operation = &mut self.paths[path][method.as_str().to_lowercase()];
        *operation = json!({
            "operationId": identifier(summary),
            "summary": summary,
            "tags": [tag],
            "parameters": Vec::from_iter(names.map(in_path).chain(others)),
            "responses": { "4XX": problem, "5XX": problem },
        });
        operation
    }
}

fn content(kind: &str, schema: Value) -> Value {
    json!({ kind: { "schema": schema } })
}

fn answer_with(operation: &mut Value, statuses: &[u16], content: Option<Value>) {
    for status in statuses {
        let reason = StatusCode::from_u16(*status).unwrap_or_default().canonical_reason();
        let mut answer = json!({ "description": reason });
        if let Some(content) = &content {
            answer["content"] = content.clone();
        }
        operation["responses"][status.to_string()] = answer;
    }
}

/// A query's members as parameters. Text cannot say null, so that is left out of what each takes.
fn filters(query: Value) -> Vec<Value> {
    let parameter = |(name, mut schema): (String, Value)| {
        for (keyword, null) in [("type", json!("null")), ("enum", Value::Null)] {
            if let Some(Value::Array(choices)) = schema.get_mut(keyword) {
                choices.retain(|choice| *choice != null);
            }
        }
        if let Some([only]) = schema["type"].as_array().map(Vec::as_slice) {
            schema["type"] = only.clone();
        }
        json!({ "name": name, "in": "query", "schema": schema })
    };
    query["properties"].as_object().cloned().unwrap_or_else(Map::new).into_iter().map(parameter).collect()
}

/// "List a team's secrets" is `listTeamSecrets`.
fn identifier(summary: &str) -> String {
    let summary = summary.replace("'s", "").to_lowercase();
    let words = summary.split(|c: char| !c.is_ascii_alphanumeric());
    let mut words = words.filter(|word| !matches!(*word, "" | "a" | "an" | "the"));
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |name, word| name + &word[..1].to_uppercase() + &word[1..])
}

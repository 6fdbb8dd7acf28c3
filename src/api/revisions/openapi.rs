//! What the OpenAPI document says about revisions.

use serde_json::{Value, json};

use super::resource::{Resource, SCOPES};
use crate::api::operation::Operation;
use crate::manage::revisions::REVISION;

/// Adds `revision` to the requests that take it, and to the schemas of the things that have one.
pub fn describe(document: &mut Value, operations: &[Operation]) {
    for Operation { method, path, .. } in operations {
        let Some(resource) = Resource::at(path) else { continue };
        let operation = &mut document["paths"][*path][method.as_str().to_lowercase()];
        if resource.takes_revision(method) {
            take_revision(operation);
        }
        let answers = operation["responses"].as_object().into_iter().flat_map(|answers| answers.values());
        let mut schemas = answers.map(|answer| &answer["content"]["application/json"]["schema"]);
        let Some(answer) = schemas.find_map(pointer) else { continue };
        let listed = document.pointer(&format!("{answer}/properties/items/items")).and_then(pointer);
        let Some(members) = document.pointer_mut(&format!("{}/properties", listed.unwrap_or(answer))) else {
            continue;
        };
        members[REVISION] = json!({ "type": "integer", "description": "Rises with every change." });
        for scope in SCOPES.into_iter().filter(|_| resource == Resource::Setting) {
            members[scope] = json!({ "type": "string", "description": "The scope that the request named." });
        }
    }
}

/// Where in the document a reference leads.
fn pointer(schema: &Value) -> Option<String> {
    Some(schema["$ref"].as_str()?.strip_prefix('#')?.to_owned())
}

fn take_revision(operation: &mut Value) {
    let description = "The revision that was read. If it has changed since, the answer is 409.";
    let mut schema =
        json!({ "type": "integer", "minimum": 0, "maximum": i32::MAX, "description": description });
    if let Some(body) = operation.pointer_mut("/requestBody/content/application~1json/schema") {
        schema["type"] = json!(["integer", "null"]);
        body["properties"][REVISION] = schema;
    } else if let Some(parameters) = operation["parameters"].as_array_mut() {
        parameters.push(json!({ "name": REVISION, "in": "query", "schema": schema }));
    }
}

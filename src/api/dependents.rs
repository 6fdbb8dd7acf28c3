//! The parameter `checkDependents`, with which any change is refused if it would break something that depends on it.

use std::rc::Rc;

use serde_json::{Value, json};

use super::operation::Operation;
use super::request::ApiRequest;
use crate::domain::problem::Code;
use crate::manage::Intent;
use crate::manage::dependents::FoundDependents;

const PARAMETER: &str = "checkDependents";

/// Makes every operation that may change something take the parameter.
pub fn add_to(operations: &mut [Operation]) {
    for operation in operations.iter_mut().filter(|operation| !operation.method.is_safe()) {
        let handle = operation.handle.clone();
        operation.handle = Rc::new(move |mut req: ApiRequest| {
            let handle = handle.clone();
            Box::pin(async move {
                let found = FoundDependents::default();
                match req.take_parameter(PARAMETER).map(|typed| typed.trim().to_lowercase()).as_deref() {
                    Some("true") => req.caller.intent = Intent::UnlessDependedOn(found.clone()),
                    Some("false") | None => {}
                    Some(_) => return Err(Code::InvalidRequest.at(PARAMETER, "must be true or false")),
                }
                match handle(req).await {
                    Err(problem) if problem.code == Code::HasDependents => {
                        Ok(problem.response_with(json!({ "dependents": found.take() })))
                    }
                    answer => answer,
                }
            })
        });
    }
}

/// The parameter as the OpenAPI document lists it.
pub fn parameter() -> Value {
    json!({
        "name": PARAMETER,
        "in": "query",
        "description": "If true, a change that would break an automation, a template or an alert destination is not \
            made. The answer is then 409 `HAS_DEPENDENTS`, which lists them in `dependents`.",
        "schema": { "type": "boolean" },
    })
}

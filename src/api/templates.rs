//! Templates and their webhooks.

use super::prelude::*;
use crate::manage::{template_webhooks as webhooks, templates};

pub fn operations() -> Vec<Operation> {
    vec![
        operation!(get "/api/v1/workflow-templates" "List templates" => ok(templates::list(window))),
        operation!(post "/api/v1/workflow-templates" "Create a template" => created(templates::create(body))),
        operation!(get "/api/v1/workflow-templates/{id}" "Get a template" => ok(templates::get("id"))),
        operation!(patch "/api/v1/workflow-templates/{id}" "Change a template"
            => ok(templates::update("id", body))),
        operation!(get "/api/v1/workflow-templates/{id}/versions" "List a template's versions"
            => ok(templates::versions("id", window))),
        operation!(post "/api/v1/workflow-templates/{id}/webhook" "Create a template's webhook"
            => created(webhooks::generate("id"))),
        operation!(delete "/api/v1/workflow-templates/{id}/webhook" "Delete a template's webhook"
            => no_content(webhooks::delete("id"))),
        operation!(post "/api/v1/workflow-templates/{id}/webhook/signing-secret/rotate"
            "Rotate a signing secret" => ok(webhooks::rotate_secret("id", body))),
        operation!(delete "/api/v1/workflow-templates/{id}/webhook/signing-secret" "Remove a signing secret"
            => ok(webhooks::remove_secret("id"))),
        operation!(put "/api/v1/workflow-templates/{id}/webhook/require-signature" "Require signatures"
            => ok(webhooks::require_signature("id", body))),
    ]
}

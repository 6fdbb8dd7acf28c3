//! Templates and their webhooks.

use super::answers::{created, gone, ok};
use super::call::{Body, Call};
use super::operation::{Operation, delete, get, patch, post, put};
use crate::manage::{template_webhooks as webhooks, templates};
use crate::store::ledger::Window;

pub fn operations() -> Vec<Operation> {
    vec![
        get("/api/v1/workflow-templates", "List templates", async |call: Call, window: Window| {
            ok(templates::list(&call.caller, window).await?)
        }),
        post("/api/v1/workflow-templates", "Create a template", async |call: Call, Body(body)| {
            created(templates::create(&call.caller, body).await?)
        }),
        get("/api/v1/workflow-templates/{id}", "Get a template", async |call: Call| {
            ok(templates::get(&call.caller, call.id()?).await?)
        }),
        patch("/api/v1/workflow-templates/{id}", "Change a template", async |call: Call, Body(body)| {
            ok(templates::update(&call.caller, call.id()?, body).await?)
        }),
        get(
            "/api/v1/workflow-templates/{id}/versions",
            "List a template's versions",
            async |call: Call, window: Window| {
                ok(templates::versions(&call.caller, call.id()?, window).await?)
            },
        ),
        post("/api/v1/workflow-templates/{id}/webhook", "Create a template's webhook", async |call: Call| {
            created(webhooks::generate(&call.caller, call.id()?).await?)
        }),
        delete(
            "/api/v1/workflow-templates/{id}/webhook",
            "Delete a template's webhook",
            async |call: Call| gone(webhooks::delete(&call.caller, call.id()?).await?),
        ),
        post(
            "/api/v1/workflow-templates/{id}/webhook/signing-secret/rotate",
            "Rotate a signing secret",
            async |call: Call, Body(body)| ok(webhooks::rotate_secret(&call.caller, call.id()?, body).await?),
        ),
        delete(
            "/api/v1/workflow-templates/{id}/webhook/signing-secret",
            "Remove a signing secret",
            async |call: Call| ok(webhooks::remove_secret(&call.caller, call.id()?).await?),
        ),
        put(
            "/api/v1/workflow-templates/{id}/webhook/require-signature",
            "Require signatures",
            async |call: Call, Body(body)| {
                ok(webhooks::require_signature(&call.caller, call.id()?, body).await?)
            },
        ),
    ]
}

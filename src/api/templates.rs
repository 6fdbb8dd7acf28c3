//! Templates and their webhooks.

use super::call::{Call, created, gone, ok};
use crate::manage::{template_webhooks as webhooks, templates};
use crate::web::routes::{Route, delete, get, patch, post, put};

pub fn routes() -> Vec<Route> {
    vec![
        get("/api/v1/workflow-templates", async |call: Call| {
            ok(templates::list(&call.desk, call.window()?).await?)
        }),
        post("/api/v1/workflow-templates", async |call: Call| {
            created(templates::create(&call.desk, call.json()?).await?)
        }),
        get("/api/v1/workflow-templates/{id}", async |call: Call| {
            ok(templates::get(&call.desk, call.id()?).await?)
        }),
        patch("/api/v1/workflow-templates/{id}", async |call: Call| {
            ok(templates::update(&call.desk, call.id()?, call.json()?).await?)
        }),
        get("/api/v1/workflow-templates/{id}/versions", async |call: Call| {
            ok(templates::versions(&call.desk, call.id()?, call.window()?).await?)
        }),
        post("/api/v1/workflow-templates/{id}/webhook", async |call: Call| {
            created(webhooks::generate(&call.desk, call.id()?).await?)
        }),
        delete("/api/v1/workflow-templates/{id}/webhook", async |call: Call| {
            gone(webhooks::delete(&call.desk, call.id()?).await?)
        }),
        post("/api/v1/workflow-templates/{id}/webhook/signing-secret/rotate", async |call: Call| {
            ok(webhooks::rotate_secret(&call.desk, call.id()?, call.json()?).await?)
        }),
        delete("/api/v1/workflow-templates/{id}/webhook/signing-secret", async |call: Call| {
            ok(webhooks::remove_secret(&call.desk, call.id()?).await?)
        }),
        put("/api/v1/workflow-templates/{id}/webhook/require-signature", async |call: Call| {
            ok(webhooks::require_signature(&call.desk, call.id()?, call.json()?).await?)
        }),
    ]
}

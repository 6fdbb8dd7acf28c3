//! Repositories, their sharing, and App secrets.

use super::answers::{created, gone, ok};
use super::call::{Body, Call};
use super::operation::{Operation, delete, get, patch, post};
use crate::manage::{app_secrets, connections};
use crate::store::ledger::Window;

pub fn operations() -> Vec<Operation> {
    vec![
        get("/api/v1/connections", "List repositories", async |call: Call, window: Window| {
            ok(connections::list(&call.caller, window).await?)
        }),
        post("/api/v1/connections", "Register a repository", async |call: Call, Body(body)| {
            created(connections::create(&call.caller, body).await?)
        }),
        get("/api/v1/connections/{id}", "Get a repository", async |call: Call| {
            ok(connections::get(&call.caller, call.id()?).await?)
        }),
        patch("/api/v1/connections/{id}", "Change a repository", async |call: Call, Body(body)| {
            ok(connections::update(&call.caller, call.id()?, body).await?)
        }),
        delete("/api/v1/connections/{id}", "Remove a repository", async |call: Call| {
            gone(connections::delete(&call.caller, call.id()?).await?)
        }),
        post(
            "/api/v1/connections/{id}/rotate",
            "Rotate a repository's secret",
            async |call: Call, Body(body)| ok(connections::rotate(&call.caller, call.id()?, body).await?),
        ),
        post("/api/v1/connections/{id}/shares", "Share a repository", async |call: Call, Body(body)| {
            created(connections::share(&call.caller, call.id()?, body).await?)
        }),
        delete("/api/v1/connections/{id}/shares/{team}", "Stop sharing a repository", async |call: Call| {
            gone(connections::unshare(&call.caller, call.id()?, call.part("team")?).await?)
        }),
        post("/api/v1/app-secrets", "Create an App secret", async |call: Call, Body(body)| {
            created(app_secrets::create(&call.caller, body).await?)
        }),
    ]
}

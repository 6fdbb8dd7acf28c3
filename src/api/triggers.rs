//! Workspaces, services and their triggers.

use super::answers::{Answer, Json, created, gone, ok};
use super::call::{Body, Call};
use super::operation::{Operation, delete, get, patch, post};
use crate::manage::services;
use crate::manage::triggers::{self, TriggerDraft, TriggerView};
use crate::store::ledger::Window;

pub fn operations() -> Vec<Operation> {
    vec![
        get("/api/v1/workspaces", "List workspaces", async |call: Call, window: Window| {
            ok(services::list_workspaces(&call.caller, window).await?)
        }),
        post("/api/v1/workspaces", "Create a workspace", async |call: Call, Body(body)| {
            created(services::create_workspace(&call.caller, body).await?)
        }),
        delete("/api/v1/workspaces/{id}", "Delete a workspace", async |call: Call| {
            gone(services::delete_workspace(&call.caller, call.id()?).await?)
        }),
        get("/api/v1/services", "List services", async |call: Call, window: Window| {
            ok(services::list(&call.caller, window).await?)
        }),
        post("/api/v1/services", "Create a service", async |call: Call, Body(body)| {
            created(services::create(&call.caller, body).await?)
        }),
        get("/api/v1/services/{id}", "Get a service", async |call: Call| {
            ok(services::get(&call.caller, call.id()?).await?)
        }),
        patch("/api/v1/services/{id}", "Change a service", async |call: Call, Body(body)| {
            ok(services::update(&call.caller, call.id()?, body).await?)
        }),
        delete("/api/v1/services/{id}", "Delete a service", async |call: Call| {
            gone(services::delete(&call.caller, call.id()?).await?)
        }),
        get("/api/services/{id}/triggers", "List triggers", async |call: Call, window: Window| {
            ok(triggers::list(&call.caller, call.id()?, window).await?)
        }),
        post("/api/services/{id}/triggers", "Create a trigger", async |call: Call, Body(body)| {
            created(triggers::create(&call.caller, call.id()?, body).await?)
        }),
        get("/api/services/{id}/triggers/{trigger}", "Get a trigger", async |call: Call| {
            ok(triggers::get(&call.caller, call.id()?, call.part("trigger")?).await?)
        }),
        patch("/api/services/{id}/triggers/{trigger}", "Change a trigger", async |call: Call, Body(body)| {
            update(&call, body).await
        }),
        delete("/api/services/{id}/triggers/{trigger}", "Delete a trigger", async |call: Call| {
            gone(triggers::delete(&call.caller, call.id()?, call.part("trigger")?).await?)
        }),
        post("/api/services/{id}/triggers/{trigger}/enable", "Enable a trigger", async |call: Call| {
            update(&call, switched(true)).await
        }),
        post("/api/services/{id}/triggers/{trigger}/disable", "Disable a trigger", async |call: Call| {
            update(&call, switched(false)).await
        }),
        post(
            "/api/services/{id}/triggers/{trigger}/regenerate",
            "Regenerate a trigger's secret",
            async |call: Call, Body(body)| {
                ok(triggers::regenerate(&call.caller, call.id()?, call.part("trigger")?, body).await?)
            },
        ),
    ]
}

fn switched(on: bool) -> TriggerDraft {
    TriggerDraft { enabled: Some(on), ..TriggerDraft::default() }
}

async fn update(call: &Call, draft: TriggerDraft) -> Answer<Json<TriggerView>> {
    ok(triggers::update(&call.caller, call.id()?, call.part("trigger")?, draft).await?)
}

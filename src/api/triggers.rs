//! Workspaces, services and their triggers.

use super::call::{Answer, Call, created, gone, ok};
use crate::manage::services;
use crate::manage::triggers::{self, TriggerDraft};
use crate::web::routes::{Route, delete, get, patch, post};

pub fn routes() -> Vec<Route> {
    vec![
        get("/api/v1/workspaces", async |call: Call| {
            ok(services::list_workspaces(&call.desk, call.window()?).await?)
        }),
        post("/api/v1/workspaces", async |call: Call| {
            created(services::create_workspace(&call.desk, call.json()?).await?)
        }),
        delete("/api/v1/workspaces/{id}", async |call: Call| {
            gone(services::delete_workspace(&call.desk, call.id()?).await?)
        }),
        get("/api/v1/services", async |call: Call| ok(services::list(&call.desk, call.window()?).await?)),
        post("/api/v1/services", async |call: Call| {
            created(services::create(&call.desk, call.json()?).await?)
        }),
        get("/api/v1/services/{id}", async |call: Call| ok(services::get(&call.desk, call.id()?).await?)),
        patch("/api/v1/services/{id}", async |call: Call| {
            ok(services::update(&call.desk, call.id()?, call.json()?).await?)
        }),
        delete("/api/v1/services/{id}", async |call: Call| {
            gone(services::delete(&call.desk, call.id()?).await?)
        }),
        get("/api/services/{id}/triggers", async |call: Call| {
            ok(triggers::list(&call.desk, call.id()?, call.window()?).await?)
        }),
        post("/api/services/{id}/triggers", async |call: Call| {
            created(triggers::create(&call.desk, call.id()?, call.json()?).await?)
        }),
        get("/api/services/{id}/triggers/{trigger}", async |call: Call| {
            ok(triggers::get(&call.desk, call.id()?, call.part("trigger")?).await?)
        }),
        patch("/api/services/{id}/triggers/{trigger}", async |call: Call| update(&call, call.json()?).await),
        delete("/api/services/{id}/triggers/{trigger}", async |call: Call| {
            gone(triggers::delete(&call.desk, call.id()?, call.part("trigger")?).await?)
        }),
        post("/api/services/{id}/triggers/{trigger}/enable", async |call: Call| {
            update(&call, switched(true)).await
        }),
        post("/api/services/{id}/triggers/{trigger}/disable", async |call: Call| {
            update(&call, switched(false)).await
        }),
        post("/api/services/{id}/triggers/{trigger}/regenerate", async |call: Call| {
            ok(triggers::regenerate(&call.desk, call.id()?, call.part("trigger")?, call.json()?).await?)
        }),
    ]
}

fn switched(on: bool) -> TriggerDraft {
    TriggerDraft { enabled: Some(on), ..TriggerDraft::default() }
}

async fn update(call: &Call, draft: TriggerDraft) -> Answer {
    ok(triggers::update(&call.desk, call.id()?, call.part("trigger")?, draft).await?)
}

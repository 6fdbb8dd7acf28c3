//! Repositories, their sharing, and App secrets.

use super::call::{Call, created, gone, ok};
use crate::manage::{app_secrets, connections};
use crate::web::routes::{Route, delete, get, patch, post};

pub fn routes() -> Vec<Route> {
    vec![
        get("/api/v1/connections", async |call: Call| {
            ok(connections::list(&call.desk, call.window()?).await?)
        }),
        post("/api/v1/connections", async |call: Call| {
            created(connections::create(&call.desk, call.json()?).await?)
        }),
        get("/api/v1/connections/{id}", async |call: Call| {
            ok(connections::get(&call.desk, call.id()?).await?)
        }),
        patch("/api/v1/connections/{id}", async |call: Call| {
            ok(connections::update(&call.desk, call.id()?, call.json()?).await?)
        }),
        delete("/api/v1/connections/{id}", async |call: Call| {
            gone(connections::delete(&call.desk, call.id()?).await?)
        }),
        post("/api/v1/connections/{id}/rotate", async |call: Call| {
            ok(connections::rotate(&call.desk, call.id()?, call.json()?).await?)
        }),
        post("/api/v1/connections/{id}/shares", async |call: Call| {
            created(connections::share(&call.desk, call.id()?, call.json()?).await?)
        }),
        delete("/api/v1/connections/{id}/shares/{team}", async |call: Call| {
            gone(connections::unshare(&call.desk, call.id()?, call.part("team")?).await?)
        }),
        post("/api/v1/app-secrets", async |call: Call| {
            created(app_secrets::create(&call.desk, call.json()?).await?)
        }),
    ]
}

//! Organizations, teams, users, tokens and settings.

use super::call::{Answer, Call, all, created, gone, ok};
use crate::manage::{organizations, settings, teams, tokens, users};
use crate::web::routes::{Route, delete, get, patch, post, put};

pub fn routes() -> Vec<Route> {
    vec![
        get("/api/v1/organizations", async |call: Call| {
            ok(organizations::list(&call.desk, call.window()?).await?)
        }),
        post("/api/v1/organizations", async |call: Call| {
            created(organizations::create(&call.desk, call.json()?).await?)
        }),
        get("/api/v1/organizations/{id}", async |call: Call| {
            ok(organizations::get(&call.desk, call.id()?).await?)
        }),
        patch("/api/v1/organizations/{id}", async |call: Call| {
            ok(organizations::update(&call.desk, call.id()?, call.json()?).await?)
        }),
        get("/api/v1/teams", async |call: Call| ok(teams::list(&call.desk, call.window()?).await?)),
        post("/api/v1/teams", async |call: Call| created(teams::create(&call.desk, call.json()?).await?)),
        get("/api/v1/teams/{id}", async |call: Call| ok(teams::get(&call.desk, call.id()?).await?)),
        patch("/api/v1/teams/{id}", async |call: Call| {
            ok(teams::update(&call.desk, call.id()?, call.json()?).await?)
        }),
        get("/api/v1/teams/{id}/members", async |call: Call| {
            all(teams::get(&call.desk, call.id()?).await?.members)
        }),
        post("/api/v1/teams/{id}/members", async |call: Call| {
            created(teams::put_member(&call.desk, call.id()?, call.json()?).await?)
        }),
        delete("/api/v1/teams/{id}/members/{user}", async |call: Call| {
            gone(teams::remove_member(&call.desk, call.id()?, call.part("user")?).await?)
        }),
        get("/api/v1/me", async |call: Call| ok(users::me(&call.desk).await?)),
        get("/api/v1/users", async |call: Call| ok(users::list(&call.desk, call.window()?).await?)),
        post("/api/v1/users", async |call: Call| created(users::create(&call.desk, call.json()?).await?)),
        get("/api/v1/users/{id}", async |call: Call| ok(users::get(&call.desk, call.id()?).await?)),
        patch("/api/v1/users/{id}", async |call: Call| {
            ok(users::update(&call.desk, call.id()?, call.json()?).await?)
        }),
        delete("/api/v1/users/{id}", async |call: Call| gone(users::delete(&call.desk, call.id()?).await?)),
        get("/api/v1/tokens", async |call: Call| all(tokens::list(&call.desk).await?)),
        post("/api/v1/tokens", async |call: Call| created(tokens::create(&call.desk, call.json()?).await?)),
        delete("/api/v1/tokens/{id}", async |call: Call| gone(tokens::revoke(&call.desk, call.id()?).await?)),
        get(
            "/api/v1/settings",
            async |call: Call| all(settings::effective(&call.desk, call.query()?).await?),
        ),
        get("/api/v1/settings/{setting}", async |call: Call| {
            ok(settings::get(&call.desk, call.part("setting")?, call.query()?).await?)
        }),
        put("/api/v1/settings/{setting}", async |call: Call| {
            ok(settings::put(&call.desk, call.part("setting")?, call.json()?).await?)
        }),
        delete("/api/v1/settings/{setting}", reset_setting),
    ]
}

async fn reset_setting(call: Call) -> Answer {
    ok(settings::reset(&call.desk, call.part("setting")?, call.query()?).await?)
}

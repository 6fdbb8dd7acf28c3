//! Organizations, teams, users, tokens, settings and single sign-on.

use super::answers::{all, created, gone, ok};
use super::call::{Body, Call, Query};
use super::operation::{Operation, delete, get, patch, post, put};
use crate::manage::{organizations, settings, sso, teams, tokens, users};
use crate::store::ledger::Window;

pub fn operations() -> Vec<Operation> {
    vec![
        get("/api/v1/organizations", "List organizations", async |call: Call, window: Window| {
            ok(organizations::list(&call.caller, window).await?)
        }),
        post("/api/v1/organizations", "Create an organization", async |call: Call, Body(body)| {
            created(organizations::create(&call.caller, body).await?)
        }),
        get("/api/v1/organizations/{id}", "Get an organization", async |call: Call| {
            ok(organizations::get(&call.caller, call.id()?).await?)
        }),
        patch("/api/v1/organizations/{id}", "Change an organization", async |call: Call, Body(body)| {
            ok(organizations::update(&call.caller, call.id()?, body).await?)
        }),
        get("/api/v1/teams", "List teams", async |call: Call, window: Window| {
            ok(teams::list(&call.caller, window).await?)
        }),
        post("/api/v1/teams", "Create a team", async |call: Call, Body(body)| {
            created(teams::create(&call.caller, body).await?)
        }),
        get("/api/v1/teams/{id}", "Get a team", async |call: Call| {
            ok(teams::get(&call.caller, call.id()?).await?)
        }),
        patch("/api/v1/teams/{id}", "Change a team", async |call: Call, Body(body)| {
            ok(teams::update(&call.caller, call.id()?, body).await?)
        }),
        get("/api/v1/teams/{id}/members", "List a team's members", async |call: Call| {
            all(teams::get(&call.caller, call.id()?).await?.members)
        }),
        post("/api/v1/teams/{id}/members", "Add or change a member", async |call: Call, Body(body)| {
            created(teams::put_member(&call.caller, call.id()?, body).await?)
        }),
        delete("/api/v1/teams/{id}/members/{user}", "Remove a member", async |call: Call| {
            gone(teams::remove_member(&call.caller, call.id()?, call.part("user")?).await?)
        }),
        get("/api/v1/me", "Get the caller", async |call: Call| ok(users::me(&call.caller).await?)),
        get("/api/v1/users", "List users", async |call: Call, window: Window| {
            ok(users::list(&call.caller, window).await?)
        }),
        post("/api/v1/users", "Create a user", async |call: Call, Body(body)| {
            created(users::create(&call.caller, body).await?)
        }),
        get("/api/v1/users/{id}", "Get a user", async |call: Call| {
            ok(users::get(&call.caller, call.id()?).await?)
        }),
        patch("/api/v1/users/{id}", "Change a user", async |call: Call, Body(body)| {
            ok(users::update(&call.caller, call.id()?, body).await?)
        }),
        delete("/api/v1/users/{id}", "Delete a user", async |call: Call| {
            gone(users::delete(&call.caller, call.id()?).await?)
        }),
        get("/api/v1/tokens", "List own tokens", async |call: Call| all(tokens::list(&call.caller).await?)),
        post("/api/v1/tokens", "Create a token", async |call: Call, Body(body)| {
            created(tokens::create(&call.caller, body).await?)
        }),
        delete("/api/v1/tokens/{id}", "Revoke a token", async |call: Call| {
            gone(tokens::revoke(&call.caller, call.id()?).await?)
        }),
        get("/api/v1/settings", "List settings", async |call: Call, Query(query)| {
            all(settings::effective(&call.caller, query).await?)
        }),
        get("/api/v1/settings/{setting}", "Get a setting", async |call: Call, Query(query)| {
            ok(settings::get(&call.caller, call.part("setting")?, query).await?)
        }),
        put("/api/v1/settings/{setting}", "Change a setting", async |call: Call, Body(body)| {
            ok(settings::put(&call.caller, call.part("setting")?, body).await?)
        }),
        delete("/api/v1/settings/{setting}", "Reset a setting", async |call: Call, Query(query)| {
            ok(settings::reset(&call.caller, call.part("setting")?, query).await?)
        }),
        get("/api/v1/single-sign-on", "Get single sign-on", async |call: Call| {
            ok(sso::get(&call.caller).await?.ok_or_else(sso::missing)?)
        }),
        put("/api/v1/single-sign-on", "Set up single sign-on", async |call: Call, Body(body)| {
            ok(sso::put(&call.caller, body).await?)
        }),
        delete("/api/v1/single-sign-on", "Turn off single sign-on", async |call: Call| {
            gone(sso::delete(&call.caller).await?)
        }),
    ]
}

//! What runs reach the outside with: commands, integrations, secrets, and where alerts and callbacks go.

use schemars::JsonSchema;
use serde::Serialize;

use super::answers::{accepted, all, created, gone, ok};
use super::call::{Body, Call, Query};
use super::openapi::shapes;
use super::operation::{Operation, delete, get, patch, post, put};
use crate::domain::ids::MessageId;
use crate::domain::problem::Problem;
use crate::manage::{
    alerts, callback_endpoints as callbacks, commands, integrations, jira, messages, team_secrets,
};
use crate::store::ledger::Window;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Sent {
    message_id: MessageId,
}

pub fn operations() -> Vec<Operation> {
    vec![
        get("/api/v1/commands", "List commands", async |call: Call, window: Window| {
            ok(commands::list(&call.caller, window).await?)
        }),
        post("/api/v1/commands", "Register a command", async |call: Call, Body(body)| {
            created(commands::create(&call.caller, body).await?)
        }),
        get("/api/v1/commands/{id}", "Get a command", async |call: Call| {
            ok(commands::get(&call.caller, call.id()?).await?)
        }),
        patch("/api/v1/commands/{id}", "Change a command", async |call: Call, Body(body)| {
            ok(commands::update(&call.caller, call.id()?, body).await?)
        }),
        delete("/api/v1/commands/{id}", "Delete a command", async |call: Call| {
            gone(commands::delete(&call.caller, call.id()?).await?)
        }),
        post("/api/v1/sandbox/test", "Test the sandbox", async |call: Call| {
            ok(commands::test_sandbox(&call.caller).await?)
        }),
        get("/api/v1/integrations", "List integrations", async |call: Call| {
            all(integrations::list(&call.caller).await?)
        }),
        put(
            "/api/v1/integrations/{integration}",
            "Connect an integration",
            async |call: Call, Body(body)| {
                ok(integrations::put(&call.caller, call.part("integration")?, body).await?)
            },
        )
        .taking(shapes::integration),
        delete("/api/v1/integrations/{integration}", "Disconnect an integration", async |call: Call| {
            gone(integrations::delete(&call.caller, call.part("integration")?).await?)
        }),
        post("/api/v1/integrations/{integration}/test", "Test an integration", async |call: Call| {
            ok(integrations::test(&call.caller, call.part("integration")?).await?)
        }),
        post(
            "/api/v1/integrations/jira/webhook",
            "Create the Jira webhook",
            async |call: Call, Body(body)| created(jira::create_webhook(&call.caller, body).await?),
        ),
        get("/api/v1/teams/{id}/secrets", "List a team's secrets", async |call: Call| {
            all(team_secrets::list(&call.caller, call.id()?).await?)
        }),
        post("/api/v1/teams/{id}/secrets", "Store a team's secret", async |call: Call, Body(body)| {
            created(team_secrets::put(&call.caller, call.id()?, body).await?)
        }),
        delete("/api/v1/teams/{id}/secrets/{secret}", "Delete a team's secret", async |call: Call| {
            gone(team_secrets::delete(&call.caller, call.id()?, call.part("secret")?).await?)
        }),
        get("/api/v1/teams/{id}/alert-destination", "Get an alert destination", async |call: Call| {
            ok(alerts::destination(&call.caller, call.id()?)
                .await?
                .ok_or_else(|| Problem::not_found("alert destination"))?)
        }),
        put(
            "/api/v1/teams/{id}/alert-destination",
            "Set an alert destination",
            async |call: Call, Body(body)| ok(alerts::set_destination(&call.caller, call.id()?, body).await?),
        ),
        delete("/api/v1/teams/{id}/alert-destination", "Remove an alert destination", async |call: Call| {
            gone(alerts::remove_destination(&call.caller, call.id()?).await?)
        }),
        post("/api/v1/teams/{id}/alert-destination/test", "Send a test alert", async |call: Call| {
            accepted(Sent { message_id: alerts::send_test(&call.caller, call.id()?).await? })
        }),
        get("/api/v1/teams/{id}/callback-endpoints", "List callback endpoints", async |call: Call| {
            all(callbacks::list(&call.caller, call.id()?).await?)
        }),
        post(
            "/api/v1/teams/{id}/callback-endpoints",
            "Create a callback endpoint",
            async |call: Call, Body(body)| created(callbacks::create(&call.caller, call.id()?, body).await?),
        ),
        get("/api/v1/callback-endpoints/{id}", "Get a callback endpoint", async |call: Call| {
            ok(callbacks::get(&call.caller, call.id()?).await?)
        }),
        patch(
            "/api/v1/callback-endpoints/{id}",
            "Change a callback endpoint",
            async |call: Call, Body(body)| ok(callbacks::update(&call.caller, call.id()?, body).await?),
        ),
        delete("/api/v1/callback-endpoints/{id}", "Delete a callback endpoint", async |call: Call| {
            gone(callbacks::delete(&call.caller, call.id()?).await?)
        }),
        post(
            "/api/v1/callback-endpoints/{id}/rotate",
            "Rotate a callback secret",
            async |call: Call, Body(body)| ok(callbacks::rotate(&call.caller, call.id()?, body).await?),
        ),
        get(
            "/api/v1/teams/{id}/messages",
            "List outgoing messages",
            async |call: Call, Query(query), window: Window| {
                ok(messages::list(&call.caller, call.id()?, query, window).await?)
            },
        ),
        post("/api/v1/teams/{id}/messages/{message}/redeliver", "Redeliver a message", async |call: Call| {
            ok(messages::redeliver(&call.caller, call.id()?, call.part("message")?).await?)
        }),
    ]
}

//! What runs reach the outside with: commands, integrations, secrets, and where alerts and callbacks go.

use super::openapi::shapes;
use super::prelude::*;
use super::response::accepted;
use crate::domain::problem::Problem;
use crate::manage::{
    agent, alerts, callback_endpoints as callbacks, commands, dependents, integrations, jira, messages,
    team_secrets,
};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Sent")]
struct SentMessage {
    message_id: MessageId,
}

pub fn operations() -> Vec<Operation> {
    vec![
        operation!(get "/api/v1/commands" "List commands" => ok(commands::list(window))),
        operation!(post "/api/v1/commands" "Register a command" => created(commands::create(body))),
        operation!(get "/api/v1/commands/{id}" "Get a command" => ok(commands::get("id"))),
        operation!(patch "/api/v1/commands/{id}" "Change a command" => ok(commands::update("id", body))),
        operation!(delete "/api/v1/commands/{id}" "Delete a command" => no_content(commands::delete("id"))),
        operation!(get "/api/v1/commands/{id}/dependents" "List what depends on a command"
            => all(dependents::of_command("id"))),
        operation!(get "/api/v1/agent" "Get the coding agent" => ok(agent::get())),
        operation!(put "/api/v1/agent" "Set up the coding agent" => ok(agent::put(body))),
        operation!(post "/api/v1/agent/test" "Start a test of the coding agent" => accepted(agent::test())),
        operation!(post "/api/v1/sandbox/test" "Test the sandbox" => ok(commands::test_sandbox())),
        operation!(get "/api/v1/integrations" "List integrations" => all(integrations::list())),
        operation!(put "/api/v1/integrations/{integration}" "Connect an integration"
            => ok(integrations::put("integration", body)))
        .taking(shapes::integration),
        operation!(delete "/api/v1/integrations/{integration}" "Disconnect an integration"
            => no_content(integrations::delete("integration"))),
        operation!(post "/api/v1/integrations/{integration}/test" "Test an integration"
            => ok(integrations::test("integration"))),
        operation!(post "/api/v1/integrations/jira/webhook" "Create the Jira webhook"
            => created(jira::create_webhook(body))),
        operation!(get "/api/v1/teams/{id}/secrets" "List a team's secrets" => all(team_secrets::list("id"))),
        operation!(post "/api/v1/teams/{id}/secrets" "Store a team's secret"
            => created(team_secrets::put("id", body))),
        operation!(delete "/api/v1/teams/{id}/secrets/{secret}" "Delete a team's secret"
            => no_content(team_secrets::delete("id", "secret"))),
        get("/api/v1/teams/{id}/alert-destination", "Get an alert destination", async |req: ApiRequest| {
            ok(alerts::destination(&req.caller, req.id()?)
                .await?
                .ok_or_else(|| Problem::not_found("alert destination"))?)
        }),
        operation!(put "/api/v1/teams/{id}/alert-destination" "Set an alert destination"
            => ok(alerts::set_destination("id", body))),
        operation!(delete "/api/v1/teams/{id}/alert-destination" "Remove an alert destination"
            => no_content(alerts::remove_destination("id"))),
        post("/api/v1/teams/{id}/alert-destination/test", "Send a test alert", async |req: ApiRequest| {
            accepted(SentMessage { message_id: alerts::send_test(&req.caller, req.id()?).await? })
        }),
        operation!(get "/api/v1/teams/{id}/callback-endpoints" "List callback endpoints"
            => all(callbacks::list("id"))),
        operation!(post "/api/v1/teams/{id}/callback-endpoints" "Create a callback endpoint"
            => created(callbacks::create("id", body))),
        operation!(get "/api/v1/callback-endpoints/{id}" "Get a callback endpoint"
            => ok(callbacks::get("id"))),
        operation!(patch "/api/v1/callback-endpoints/{id}" "Change a callback endpoint"
            => ok(callbacks::update("id", body))),
        operation!(delete "/api/v1/callback-endpoints/{id}" "Delete a callback endpoint"
            => no_content(callbacks::delete("id"))),
        operation!(post "/api/v1/callback-endpoints/{id}/rotate" "Rotate a callback secret"
            => ok(callbacks::rotate("id", body))),
        operation!(delete "/api/v1/callback-endpoints/{id}/previous-secrets/{secret}"
            "End an old callback secret" => no_content(callbacks::end_previous_secret("id", "secret"))),
        operation!(get "/api/v1/teams/{id}/messages" "List outgoing messages"
            => ok(messages::list("id", query, window))),
        operation!(post "/api/v1/teams/{id}/messages/{message}/redeliver" "Redeliver a message"
            => ok(messages::redeliver("id", "message"))),
    ]
}

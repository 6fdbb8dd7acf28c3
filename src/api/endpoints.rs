//! Endpoints of every kind, and a team's event endpoints.

use super::answers::{created, gone, ok};
use super::call::{Body, Call, Query};
use super::openapi::shapes;
use super::operation::{Operation, delete, get, patch, post};
use crate::manage::endpoints::{self, EndpointDraft, EndpointQuery};
use crate::manage::event_endpoints;
use crate::store::ledger::Window;
use crate::store::models::EndpointKind;

pub fn operations() -> Vec<Operation> {
    vec![
        get(
            "/api/v1/teams/{id}/event-endpoints",
            "List a team's event endpoints",
            async |call: Call, window: Window| {
                let query = EndpointQuery { team_id: Some(call.id()?), kind: Some(EndpointKind::Events) };
                ok(endpoints::list(&call.caller, query, window).await?)
            },
        ),
        post(
            "/api/v1/teams/{id}/event-endpoints",
            "Create an event endpoint",
            async |call: Call, Body(body)| {
                created(event_endpoints::create(&call.caller, call.id()?, EndpointDraft::parse(body)?).await?)
            },
        )
        .taking(shapes::endpoint),
        get("/api/v1/endpoints", "List endpoints", async |call: Call, Query(query), window: Window| {
            ok(endpoints::list(&call.caller, query, window).await?)
        }),
        get("/api/v1/endpoints/{id}", "Get an endpoint", async |call: Call| {
            ok(endpoints::get(&call.caller, call.id()?).await?)
        }),
        patch("/api/v1/endpoints/{id}", "Change an endpoint", async |call: Call, Body(body)| {
            ok(endpoints::update(&call.caller, call.id()?, EndpointDraft::parse(body)?).await?)
        })
        .taking(shapes::endpoint),
        delete("/api/v1/endpoints/{id}", "Delete an endpoint", async |call: Call| {
            gone(endpoints::delete(&call.caller, call.id()?).await?)
        }),
        post(
            "/api/v1/endpoints/{id}/rotate",
            "Rotate an endpoint's secret",
            async |call: Call, Body(body)| ok(endpoints::rotate(&call.caller, call.id()?, body).await?),
        ),
        get("/api/v1/endpoints/{id}/activity", "Get an endpoint's activity", async |call: Call| {
            ok(endpoints::activity(&call.caller, call.id()?).await?)
        }),
    ]
}

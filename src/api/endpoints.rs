//! Endpoints of every kind, and a team's event endpoints.

use super::openapi::shapes;
use super::prelude::*;
use crate::manage::endpoints::{self, EndpointDraft, EndpointQuery};
use crate::manage::event_endpoints;
use crate::store::ledger::PageOptions;
use crate::store::models::EndpointKind;

pub fn operations() -> Vec<Operation> {
    vec![
        get(
            "/api/v1/teams/{id}/event-endpoints",
            "List a team's event endpoints",
            async |req: ApiRequest, window: PageOptions| {
                let query =
                    EndpointQuery { team_id: Some(req.id()?), kind: Some(EndpointKind::Events), q: None };
                ok(endpoints::list(&req.caller, query, window).await?)
            },
        ),
        post(
            "/api/v1/teams/{id}/event-endpoints",
            "Create an event endpoint",
            async |req: ApiRequest, Body(body)| {
                created(event_endpoints::create(&req.caller, req.id()?, EndpointDraft::parse(body)?).await?)
            },
        )
        .taking(shapes::endpoint),
        operation!(get "/api/v1/endpoints" "List endpoints" => ok(endpoints::list(query, window))),
        operation!(get "/api/v1/endpoints/{id}" "Get an endpoint" => ok(endpoints::get("id"))),
        patch("/api/v1/endpoints/{id}", "Change an endpoint", async |req: ApiRequest, Body(body)| {
            ok(endpoints::update(&req.caller, req.id()?, EndpointDraft::parse(body)?).await?)
        })
        .taking(shapes::endpoint),
        operation!(delete "/api/v1/endpoints/{id}" "Delete an endpoint"
            => no_content(endpoints::delete("id"))),
        operation!(post "/api/v1/endpoints/{id}/rotate" "Rotate an endpoint's secret"
            => ok(endpoints::rotate("id", body))),
        operation!(delete "/api/v1/endpoints/{id}/previous-secrets/{secret}" "End an endpoint's old secret"
            => no_content(endpoints::end_previous_secret("id", "secret"))),
        operation!(get "/api/v1/endpoints/{id}/activity" "Get an endpoint's activity"
            => ok(endpoints::activity("id"))),
    ]
}

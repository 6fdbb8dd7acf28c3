//! Endpoints of every kind, and a team's event endpoints.

use super::call::{Answer, Call, created, gone, ok};
use crate::manage::endpoints::{self, EndpointDraft, EndpointQuery};
use crate::manage::event_endpoints;
use crate::store::models::EndpointKind;
use crate::web::routes::{Route, delete, get, patch, post};

pub fn routes() -> Vec<Route> {
    vec![
        get("/api/v1/teams/{id}/event-endpoints", of_team),
        post("/api/v1/teams/{id}/event-endpoints", async |call: Call| {
            created(
                event_endpoints::create(&call.desk, call.id()?, EndpointDraft::parse(call.json()?)?).await?,
            )
        }),
        get("/api/v1/endpoints", async |call: Call| {
            ok(endpoints::list(&call.desk, call.query()?, call.window()?).await?)
        }),
        get("/api/v1/endpoints/{id}", async |call: Call| ok(endpoints::get(&call.desk, call.id()?).await?)),
        patch("/api/v1/endpoints/{id}", async |call: Call| {
            ok(endpoints::update(&call.desk, call.id()?, EndpointDraft::parse(call.json()?)?).await?)
        }),
        delete("/api/v1/endpoints/{id}", async |call: Call| {
            gone(endpoints::delete(&call.desk, call.id()?).await?)
        }),
        post("/api/v1/endpoints/{id}/rotate", async |call: Call| {
            ok(endpoints::rotate(&call.desk, call.id()?, call.json()?).await?)
        }),
        get("/api/v1/endpoints/{id}/activity", async |call: Call| {
            ok(endpoints::activity(&call.desk, call.id()?).await?)
        }),
    ]
}

async fn of_team(call: Call) -> Answer {
    let query = EndpointQuery { team_id: Some(call.id()?), kind: Some(EndpointKind::Events) };
    ok(endpoints::list(&call.desk, query, call.window()?).await?)
}

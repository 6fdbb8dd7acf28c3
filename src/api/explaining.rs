//! Why something did or did not happen, what would have, and having it happen after all.

use super::prelude::*;
use super::request::Query;
use crate::explain::{backtest, overview, preview, search, why_not};
use crate::manage::{replays, second_chances};

pub fn operations() -> Vec<Operation> {
    vec![
        operation!(get "/api/v1/overview" "Get the overview" => ok(overview::take())),
        operation!(get "/api/v1/search" "Search" => ok(search::find(query))),
        get("/api/v1/automations/{id}/why-not", "Ask why not", async |req: ApiRequest, Query(query)| {
            ok(why_not::WhyNotAnswer::from(why_not::ask(&req.caller, req.id()?, query).await?))
        }),
        operation!(post "/api/v1/automations/{id}/why-not/retry" "Take chosen events again"
            => all(second_chances::take("id", body))),
        post(
            "/api/v1/automations/backtest",
            "Backtest an unsaved automation",
            async |req: ApiRequest, Query(query), Body(body)| {
                ok(backtest::run(&req.caller, None, body, query).await?)
            },
        ),
        post(
            "/api/v1/automations/{id}/backtest",
            "Backtest a change",
            async |req: ApiRequest, Query(query), Body(body)| {
                ok(backtest::run(&req.caller, Some(req.id()?), body, query).await?)
            },
        ),
        operation!(post "/api/v1/workflow-templates/{id}/preview" "Preview a template's steps"
            => ok(preview::of_template("id", body))),
        operation!(post "/api/v1/automations/{id}/replay" "Replay deliveries in bulk"
            => ok(replays::bulk("id", body))),
        operation!(post "/api/v1/deliveries/{id}/replay" "Replay a delivery" => all(replays::one("id"))),
    ]
}

//! Why something did or did not happen, what would have, and having it happen after all.

use super::answers::{all, ok};
use super::call::{Body, Call, Query};
use super::operation::{Operation, get, post};
use crate::explain::{backtest, overview, search, why_not};
use crate::manage::replays;

pub fn operations() -> Vec<Operation> {
    vec![
        get("/api/v1/overview", "Get the overview", async |call: Call| {
            ok(overview::take(&call.caller).await?)
        }),
        get("/api/v1/search", "Search", async |call: Call, Query(query)| {
            ok(search::find(&call.caller, query).await?)
        }),
        get("/api/v1/automations/{id}/why-not", "Ask why not", async |call: Call| {
            all(why_not::ask(&call.caller, call.id()?).await?.worst_first())
        }),
        post(
            "/api/v1/automations/backtest",
            "Backtest an unsaved automation",
            async |call: Call, Query(query), Body(body)| {
                ok(backtest::run(&call.caller, None, body, query).await?)
            },
        ),
        post(
            "/api/v1/automations/{id}/backtest",
            "Backtest a change",
            async |call: Call, Query(query), Body(body)| {
                ok(backtest::run(&call.caller, Some(call.id()?), body, query).await?)
            },
        ),
        post(
            "/api/v1/automations/{id}/replay",
            "Replay deliveries in bulk",
            async |call: Call, Body(body)| ok(replays::bulk(&call.caller, call.id()?, body).await?),
        ),
        post("/api/v1/deliveries/{id}/replay", "Replay a delivery", async |call: Call| {
            all(replays::one(&call.caller, call.id()?).await?)
        }),
    ]
}

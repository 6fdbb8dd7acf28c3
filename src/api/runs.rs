//! Runs, what is held, pauses, spend and alerts.

use serde_json::json;

use super::call::{Answer, Call, all, gone, ok};
use crate::manage::{alerts, holds, pauses, runs, spend};
use crate::web::routes::{Route, get, post};

pub fn routes() -> Vec<Route> {
    vec![
        get("/api/v1/runs", async |call: Call| {
            ok(runs::list(&call.desk, call.query()?, call.window()?).await?)
        }),
        get("/api/v1/runs/{id}", async |call: Call| ok(runs::get(&call.desk, call.id()?).await?)),
        get("/api/v1/runs/{id}/log", async |call: Call| {
            ok(runs::log(&call.desk, call.id()?, call.query()?).await?)
        }),
        post("/api/v1/runs/{id}/cancel", async |call: Call| ok(runs::cancel(&call.desk, call.id()?).await?)),
        post("/api/v1/runs/{id}/approve", async |call: Call| answer(call, runs::Answer::Approve).await),
        post("/api/v1/runs/{id}/reject", async |call: Call| answer(call, runs::Answer::Reject).await),
        post("/api/v1/runs/{id}/confirm-step", async |call: Call| answer(call, runs::Answer::Happened).await),
        post("/api/v1/runs/{id}/retry-step", async |call: Call| answer(call, runs::Answer::Retry).await),
        post("/api/v1/runs/{id}/run-again", async |call: Call| {
            ok(runs::run_again(&call.desk, call.id()?).await?)
        }),
        get("/api/v1/holds", async |call: Call| {
            ok(holds::list(&call.desk, call.query()?, call.window()?).await?)
        }),
        post("/api/v1/decisions/{id}/discard", async |call: Call| {
            ok(holds::discard(&call.desk, call.id()?).await?)
        }),
        post("/api/v1/automations/{id}/discard-held", async |call: Call| {
            ok(json!({ "discarded": holds::discard_all(&call.desk, call.id()?).await? }))
        }),
        get("/api/v1/pauses", async |call: Call| all(pauses::list(&call.desk).await?)),
        post("/api/v1/pause", async |call: Call| ok(pauses::pause(&call.desk, call.json()?).await?)),
        post("/api/v1/resume", async |call: Call| gone(pauses::resume(&call.desk, call.json()?).await?)),
        get("/api/v1/spend", async |call: Call| ok(spend::of_month(&call.desk, call.query()?).await?)),
        get("/api/v1/alerts", async |call: Call| {
            ok(alerts::list(&call.desk, call.query()?, call.window()?).await?)
        }),
        post("/api/v1/alerts/{id}/dismiss", async |call: Call| {
            gone(alerts::dismiss(&call.desk, call.id()?).await?)
        }),
    ]
}

async fn answer(call: Call, answer: runs::Answer) -> Answer {
    ok(runs::answer(&call.desk, call.id()?, answer, call.json()?).await?)
}

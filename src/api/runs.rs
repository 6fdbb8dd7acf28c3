//! Runs, what is held, pauses, spend and alerts.

use schemars::JsonSchema;
use serde::Serialize;

use super::answers::{all, gone, ok};
use super::call::{Body, Call, Query};
use super::operation::{Operation, get, post};
use crate::manage::{alerts, holds, pauses, runs, spend};
use crate::store::ledger::Window;

#[derive(Serialize, JsonSchema)]
struct Discarded {
    discarded: usize,
}

pub fn operations() -> Vec<Operation> {
    vec![
        get("/api/v1/runs", "List runs", async |call: Call, Query(query), window: Window| {
            ok(runs::list(&call.caller, query, window).await?)
        }),
        get("/api/v1/runs/{id}", "Get a run", async |call: Call| {
            ok(runs::get(&call.caller, call.id()?).await?)
        }),
        get("/api/v1/runs/{id}/log", "Read a run's log", async |call: Call, Query(query)| {
            ok(runs::log(&call.caller, call.id()?, query).await?)
        }),
        post("/api/v1/runs/{id}/cancel", "Cancel a run", async |call: Call| {
            ok(runs::cancel(&call.caller, call.id()?).await?)
        }),
        post("/api/v1/runs/{id}/approve", "Approve a step", async |call: Call, Body(body)| {
            ok(runs::answer(&call.caller, call.id()?, runs::Answer::Approve, body).await?)
        }),
        post("/api/v1/runs/{id}/reject", "Reject a step", async |call: Call, Body(body)| {
            ok(runs::answer(&call.caller, call.id()?, runs::Answer::Reject, body).await?)
        }),
        post(
            "/api/v1/runs/{id}/confirm-step",
            "Confirm an interrupted step",
            async |call: Call, Body(body)| {
                ok(runs::answer(&call.caller, call.id()?, runs::Answer::Happened, body).await?)
            },
        ),
        post("/api/v1/runs/{id}/retry-step", "Retry an interrupted step", async |call: Call, Body(body)| {
            ok(runs::answer(&call.caller, call.id()?, runs::Answer::Retry, body).await?)
        }),
        post("/api/v1/runs/{id}/run-again", "Run again", async |call: Call| {
            ok(runs::run_again(&call.caller, call.id()?).await?)
        }),
        get("/api/v1/holds", "List held decisions", async |call: Call, Query(query), window: Window| {
            ok(holds::list(&call.caller, query, window).await?)
        }),
        post("/api/v1/decisions/{id}/discard", "Discard a held decision", async |call: Call| {
            ok(holds::discard(&call.caller, call.id()?).await?)
        }),
        post("/api/v1/automations/{id}/discard-held", "Discard all held decisions", async |call: Call| {
            ok(Discarded { discarded: holds::discard_all(&call.caller, call.id()?).await? })
        }),
        get("/api/v1/pauses", "List pauses", async |call: Call| all(pauses::list(&call.caller).await?)),
        post("/api/v1/pause", "Pause", async |call: Call, Body(body)| {
            ok(pauses::pause(&call.caller, body).await?)
        }),
        post("/api/v1/resume", "Resume", async |call: Call, Body(body)| {
            gone(pauses::resume(&call.caller, body).await?)
        }),
        get("/api/v1/spend", "Get a month's spend", async |call: Call, Query(query)| {
            ok(spend::of_month(&call.caller, query).await?)
        }),
        get("/api/v1/alerts", "List alerts", async |call: Call, Query(query), window: Window| {
            ok(alerts::list(&call.caller, query, window).await?)
        }),
        post("/api/v1/alerts/{id}/dismiss", "Dismiss an alert", async |call: Call| {
            gone(alerts::dismiss(&call.caller, call.id()?).await?)
        }),
    ]
}

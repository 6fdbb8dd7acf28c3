//! Runs, what is held, pauses, spend and alerts.

use super::prelude::*;
use super::response::PatchFile;
use crate::manage::{alerts, batches, holds, pauses, runs, spend};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Discarded")]
struct DiscardCount {
    discarded: usize,
}

pub fn operations() -> Vec<Operation> {
    vec![
        operation!(get "/api/v1/runs" "List runs" => ok(runs::list(query, window))),
        operation!(get "/api/v1/runs/{id}" "Get a run" => ok(runs::get("id"))),
        operation!(get "/api/v1/runs/{id}/log" "Read a run's log" => ok(runs::log("id", query))),
        operation!(get "/api/v1/runs/{id}/hosts" "List the hosts that a run's commands asked for"
            => all(runs::hosts("id"))),
        operation!(get "/api/v1/runs/{id}/batch" "List the events of a run's batch" => all(runs::batch("id"))),
        operation!(get "/api/v1/runs/{id}/transcript" "Read what a run's agents did"
            => ok(runs::transcript("id", query, window))),
        operation!(get "/api/v1/runs/{id}/change" "Get a run's unpublished change" => ok(runs::change("id"))),
        get("/api/v1/runs/{id}/patch", "Download a run's unpublished change", async |req: ApiRequest| {
            Ok(PatchFile(runs::patch(&req.caller, req.id()?).await?))
        }),
        operation!(post "/api/v1/runs/{id}/cancel" "Cancel a run" => ok(runs::cancel("id"))),
        answer_step("/api/v1/runs/{id}/approve", "Approve a step", runs::RunAnswer::Approve),
        answer_step("/api/v1/runs/{id}/reject", "Reject a step", runs::RunAnswer::Reject),
        answer_step(
            "/api/v1/runs/{id}/confirm-step",
            "Confirm an interrupted step",
            runs::RunAnswer::Happened,
        ),
        answer_step("/api/v1/runs/{id}/retry-step", "Retry an interrupted step", runs::RunAnswer::Retry),
        operation!(post "/api/v1/runs/{id}/resume" "Resume a failed run" => ok(runs::resume("id"))),
        operation!(post "/api/v1/runs/{id}/run-again" "Run again" => ok(runs::run_again("id"))),
        operation!(get "/api/v1/holds" "List held decisions" => ok(holds::list(query, window))),
        operation!(post "/api/v1/decisions/{id}/discard" "Discard a held decision"
            => ok(holds::discard("id"))),
        operation!(post "/api/v1/decisions/{id}/start-batch" "Start a held decision's batch now"
            => ok(batches::start("id"))),
        post(
            "/api/v1/automations/{id}/discard-held",
            "Discard all held decisions",
            async |req: ApiRequest| {
                ok(DiscardCount { discarded: holds::discard_all(&req.caller, req.id()?).await? })
            },
        ),
        post(
            "/api/v1/automations/{id}/stop-holding",
            "Discard what a switched-off automation holds, and stop holding",
            async |req: ApiRequest| {
                ok(DiscardCount { discarded: holds::stop_holding(&req.caller, req.id()?).await? })
            },
        ),
        operation!(get "/api/v1/pauses" "List pauses" => all(pauses::list())),
        operation!(post "/api/v1/pause" "Pause" => ok(pauses::pause(body))),
        operation!(post "/api/v1/resume" "Resume" => no_content(pauses::resume(body))),
        operation!(get "/api/v1/spend" "Get a month's spend" => ok(spend::of_month(query))),
        operation!(get "/api/v1/alerts" "List alerts" => ok(alerts::list(query, window))),
        operation!(post "/api/v1/alerts/{id}/dismiss" "Dismiss an alert"
            => no_content(alerts::dismiss("id"))),
    ]
}

fn answer_step(path: &'static str, summary: &'static str, answer: runs::RunAnswer) -> Operation {
    post(path, summary, move |req: ApiRequest, Body(body)| async move {
        ok(runs::answer(&req.caller, req.id()?, answer, body).await?)
    })
}

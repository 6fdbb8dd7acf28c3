//! Resuming and replaying in bulk, and the jobs that do it.

use super::prelude::*;
use super::response::accepted;
use crate::manage::bulk::{self, replay, resume};

pub fn operations() -> Vec<Operation> {
    vec![
        operation!(post "/api/v1/automations/{id}/resume-failed" "Resume failed runs"
            => ok(resume::request("id", body))),
        operation!(post "/api/v1/automations/{id}/replay-all" "Replay deliveries as a job"
            => accepted(replay::start("id", body))),
        operation!(get "/api/v1/automations/{id}/bulk-jobs" "List an automation's bulk jobs"
            => ok(bulk::list("id", window))),
        operation!(get "/api/v1/bulk-jobs/{id}" "Get a bulk job" => ok(bulk::get("id"))),
        operation!(post "/api/v1/bulk-jobs/{id}/stop" "Stop a bulk job" => ok(bulk::stop("id"))),
    ]
}

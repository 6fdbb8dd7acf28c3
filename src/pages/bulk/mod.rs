//! Resuming and replaying: the previews, and the jobs that then do the work.

pub(super) mod job;
mod replay;
mod resume;

use crate::pages::prelude::*;

/// The spans that a preview can be narrowed to, in hours.
const SPANS: [(&str, &str); 4] = [
    ("1", "The last hour"),
    ("6", "The last 6 hours"),
    ("24", "The last 24 hours"),
    ("72", "The last 3 days"),
];

pub fn routes() -> Vec<Route> {
    vec![
        get("/admin/automations/{id}/replay", replay::preview),
        post("/admin/automations/{id}/replay", replay::start),
        post("/deliveries/{id}/replay", replay::one),
        get("/admin/automations/{id}/resume-failed", resume::preview),
        post("/admin/automations/{id}/resume-failed", resume::start),
        get("/bulk-jobs/{id}", job::show),
        post("/bulk-jobs/{id}/stop", job::stop),
    ]
}

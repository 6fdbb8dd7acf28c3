//! The pages that explain: the overview, search, Why not?, and a delivery's fields.

pub(super) mod bars;
mod fields;
mod overview;
pub(super) mod pull_requests;
pub(super) mod run_health;
mod search;
mod why_not;

use crate::web::routes::{Route, get, post};

pub fn routes() -> Vec<Route> {
    vec![
        get("/overview", overview::show),
        get("/search", search::show),
        get("/admin/automations/{id}/why-not", why_not::show),
        post("/admin/automations/{id}/why-not/retry", why_not::retry),
        get("/deliveries/{id}/automate", fields::show),
    ]
}

//! The pages that explain: the overview, search, Why not?, replays, and a delivery's fields.

pub(super) mod bars;
mod fields;
mod overview;
mod replay;
pub(super) mod run_health;
mod search;
mod why_not;

use crate::web::routes::{Route, get, post};

pub fn routes() -> Vec<Route> {
    vec![
        get("/overview", overview::show),
        get("/search", search::show),
        get("/admin/automations/{id}/why-not", why_not::show),
        get("/admin/automations/{id}/replay", replay::preview),
        post("/admin/automations/{id}/replay", replay::step),
        post("/deliveries/{id}/replay", replay::one),
        get("/deliveries/{id}/automate", fields::show),
    ]
}

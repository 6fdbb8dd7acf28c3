//! The record: what arrived, what was decided or is held, what ran and what it cost; and steering it.

mod alerts;
mod chart;
mod cost;
mod decisions;
mod deliveries;
mod export;
mod held;
mod pauses;
mod run;
mod runs;
mod spend;

use super::listing::{Choices, Listing, sorted};
use super::request::PageRequest;
use crate::domain::problem::Problem;
use crate::manage::{automations, connections};
use crate::web::query::MAX_LIMIT;
use crate::web::routes::{Route, get, post};

pub fn routes() -> Vec<Route> {
    vec![
        get("/admin/decisions", decisions::list),
        get("/admin/decisions.csv", export::ledger),
        get("/admin/decisions/{id}", decisions::show),
        post("/admin/decisions/{id}/link", decisions::link),
        post("/admin/decisions/{id}/retry", decisions::retry),
        post("/admin/decisions/{id}/discard", held::discard),
        get("/held", held::list),
        post("/held/discard", held::discard_all),
        get("/pause", pauses::choose),
        post("/pause", pauses::pause),
        post("/resume", pauses::resume),
        get("/spend", spend::show),
        get("/alerts", alerts::list),
        post("/alerts/{id}/dismiss", alerts::dismiss),
        get("/runs", runs::list),
        get("/runs/{id}", run::show),
        get("/runs/{id}/steps/{position}/log", run::log::download),
        post("/runs/{id}/answer", run::steer::answer),
        post("/runs/{id}/cancel", run::steer::cancel),
        post("/runs/{id}/again", run::steer::again),
        get("/deliveries", deliveries::list),
        get("/deliveries/{id}", deliveries::show),
        get("/deliveries/{id}/body", deliveries::body),
    ]
}

/// The newest automations. An older one's page links here with its id.
async fn automation_choices(req: &PageRequest, listing: &Listing) -> Result<Choices, Problem> {
    let newest = automations::names(&req.caller, MAX_LIMIT).await?;
    let choices = newest.into_iter().map(|(id, name)| (id.to_string(), name));
    Ok(listing.choices("automationId", sorted(choices)))
}

/// The repository that a link narrowed the list to, if one did.
async fn repository_choice(req: &PageRequest) -> Result<Choices, Problem> {
    let Some(id) = req.form.optional("connectionId")? else { return Ok(Choices::new()) };
    let repository = connections::get(&req.caller, id).await?;
    Ok(vec![(repository.id.to_string(), repository.full_name)])
}

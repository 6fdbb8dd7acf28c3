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

pub(super) use self::decisions::warn_first;
use super::listing::{Listing, choices, sorted};
use crate::manage::{automations, connections};
use crate::pages::prelude::*;
use crate::web::query::MAX_LIMIT;

pub fn routes() -> Vec<Route> {
    vec![
        get("/admin/decisions", decisions::list),
        get("/admin/decisions.csv", export::ledger),
        get("/admin/decisions/{id}", decisions::show),
        post("/admin/decisions/{id}/link", decisions::link),
        post("/admin/decisions/{id}/retry", decisions::retry),
        post("/admin/decisions/{id}/discard", held::discard),
        post("/admin/decisions/{id}/start-batch", held::start_batch),
        get("/held", held::list),
        post("/held/discard", held::discard_all),
        post("/admin/automations/{id}/stop-holding", held::stop_holding),
        get("/pause", pauses::choose),
        get("/pause/banners", pauses::banners),
        post("/pause", pauses::pause),
        post("/resume", pauses::resume),
        get("/spend", spend::show),
        get("/alerts", alerts::list),
        post("/alerts/{id}/dismiss", alerts::dismiss),
        get("/runs", runs::list),
        get("/runs/{id}", run::show),
        get("/runs/{id}/steps/{position}/log", run::log::download),
        get("/runs/{id}/steps/{position}/transcript", run::transcript::show),
        get("/runs/{id}/patch", run::change::download),
        post("/runs/{id}/allow-host", run::network::allow),
        post("/runs/{id}/answer", run::steer::answer),
        post("/runs/{id}/cancel", run::steer::cancel),
        post("/runs/{id}/resume", run::steer::resume),
        post("/runs/{id}/again", run::steer::again),
        get("/deliveries", deliveries::list),
        get("/deliveries/{id}", deliveries::show),
        get("/deliveries/{id}/body", deliveries::body),
    ]
}

/// Offers the newest automations. An older one's page links to the list with its id.
async fn add_automation_filter(req: &PageRequest, listing: &mut Listing) -> Result<()> {
    let newest = automations::names(&req.caller, MAX_LIMIT).await?;
    listing.add_select("automationId", "Automation", "Any automation", sorted(newest));
    Ok(())
}

/// Shows the repository that a link narrowed the list to, if one did.
async fn add_repository_filter(req: &PageRequest, listing: &mut Listing) -> Result<()> {
    if let Some(id) = req.form.optional("connectionId")? {
        let repository = connections::get(&req.caller, id).await?;
        let choice = choices([(repository.id, repository.full_name)]);
        listing.add_select("connectionId", "Repository", "Any repository", choice);
    }
    Ok(())
}

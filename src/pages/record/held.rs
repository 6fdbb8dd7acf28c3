//! What is held, why, and when it goes.

use super::add_automation_filter;
use crate::domain::guards::holding::HeldFor;
use crate::manage::automations::{self, AutomationView};
use crate::manage::batches;
use crate::manage::holds::{self, HoldView};
use crate::pages::access::next_path;
use crate::pages::listing::Listing;
use crate::pages::prelude::*;

#[derive(Template)]
#[template(path = "record/held.html")]
struct HeldListPage<'a> {
    shell: Shell,
    listing: &'a Listing,
    holds: Vec<HoldView>,
    /// The automation that the list is narrowed to, if it holds anything.
    automation: Option<AutomationView>,
}

impl HeldListPage<'_> {
    /// The first row, if the list is of one automation and the reader may discard all that it holds.
    fn discardable(&self) -> Option<&HoldView> {
        self.holds.first().filter(|hold| hold.can_discard && !self.listing.filter("automationId").is_empty())
    }
}

pub async fn list(req: PageRequest) -> Reply {
    let found = holds::list(&req.caller, req.query()?, req.window()?).await?;
    let mut listing = Listing::new(&req, &found);
    if !listing.is_fragment {
        add_automation_filter(&req, &mut listing).await?;
    }
    let automation = match req.form.optional("automationId")?.filter(|_| !found.items.is_empty()) {
        Some(id) => automations::get(&req.caller, id).await.ok(),
        None => None,
    };
    let shell = req.shell(Section::Held);
    listing.respond(HeldListPage { shell, listing: &listing, holds: found.items, automation })
}

pub async fn discard(req: PageRequest) -> Reply {
    let decision = holds::discard(&req.caller, req.id()?).await?;
    let decision_page = format!("/admin/decisions/{}", decision.id);
    req.done(next_path(&req.form).unwrap_or(&decision_page), "Discarded. No run will start from it.")
}

pub async fn start_batch(req: PageRequest) -> Reply {
    let closed = batches::start(&req.caller, req.id()?).await?;
    let decision_page = format!("/admin/decisions/{}", req.id::<DecisionId>()?);
    let events = counted(closed.events as i64, "event");
    let notice = format!("The batch of {events} starts now, unless a limit holds it back.");
    req.done(next_path(&req.form).unwrap_or(&decision_page), notice)
}

pub async fn discard_all(req: PageRequest) -> Reply {
    let count = holds::discard_all(&req.caller, req.form.required("automationId")?).await?;
    req.done("/held", format!("Discarded {}.", counted(count as i64, "held event")))
}

pub async fn stop_holding(req: PageRequest) -> Reply {
    let count = holds::stop_holding(&req.caller, req.id()?).await?;
    let notice = format!(
        "Discarded {}. It ignores what arrives while it is off.",
        counted(count as i64, "held event")
    );
    req.done(format!("/admin/automations/{}", req.id::<AutomationId>()?), notice)
}

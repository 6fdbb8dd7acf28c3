//! What is held, why, and when it goes.

use super::add_automation_filter;
use crate::domain::guards::holding::HeldFor;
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
    listing.respond(HeldListPage { shell: req.shell(Section::Held), listing: &listing, holds: found.items })
}

pub async fn discard(req: PageRequest) -> Reply {
    let decision = holds::discard(&req.caller, req.id()?).await?;
    let decision_page = format!("/admin/decisions/{}", decision.id);
    req.done(next_path(&req.form).unwrap_or(&decision_page), "Discarded. No run will start from it.")
}

pub async fn discard_all(req: PageRequest) -> Reply {
    let count = holds::discard_all(&req.caller, req.form.required("automationId")?).await?;
    req.done("/held", format!("Discarded {}.", counted(count as i64, "held event")))
}

//! What is held, why, and when it goes.

use askama::Template;

use super::automation_choices;
use crate::domain::guards::holding::HeldFor;
use crate::domain::text::counted;
use crate::manage::holds::{self, HoldView};
use crate::pages::access::next_path;
use crate::pages::listing::{Choices, Listing};
use crate::pages::request::{PageRequest, Reply, page};
use crate::pages::shell::{Section, Shell};
use crate::pages::tones::Badge;

#[derive(Template)]
#[template(path = "record/held.html", blocks = ["list"])]
struct HeldPage {
    shell: Shell,
    listing: Listing,
    holds: Vec<HoldView>,
    automations: Choices,
}

impl HeldPage {
    /// Any of the rows, if all are of one automation and the reader may discard them.
    fn discardable(&self) -> Option<&HoldView> {
        self.holds.first().filter(|hold| hold.can_discard && !self.listing.filter("automationId").is_empty())
    }
}

pub async fn list(req: PageRequest) -> Reply {
    let found = holds::list(&req.caller, req.query()?, req.window()?).await?;
    let mut held = HeldPage {
        shell: req.shell(Section::Held),
        listing: Listing::new(&req, found.next),
        holds: found.items,
        automations: Choices::new(),
    };
    if req.is_partial() {
        return held.listing.fragment(&req, held.as_list());
    }
    held.automations = automation_choices(&req, &held.listing).await?;
    page(held)
}

pub async fn discard(req: PageRequest) -> Reply {
    let decision = holds::discard(&req.caller, req.id()?).await?;
    let own = format!("/admin/decisions/{}", decision.id);
    req.done(next_path(&req.form).unwrap_or(&own), "Discarded. No run will start from it.")
}

pub async fn discard_all(req: PageRequest) -> Reply {
    let count = holds::discard_all(&req.caller, req.form.required("automationId")?).await?;
    req.done("/held", format!("Discarded {}.", counted(count as i64, "held event")))
}

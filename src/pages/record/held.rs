//! What is held, why, and when it goes.

use askama::Template;

use super::automation_choices;
use crate::domain::guards::holding::HeldFor;
use crate::domain::text::counted;
use crate::manage::holds::{self, HoldView};
use crate::pages::access::next_path;
use crate::pages::listing::{Choices, Listing};
use crate::pages::shell::{Section, Shell};
use crate::pages::tones::Badge;
use crate::pages::visit::{Reply, Visit, page};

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

pub async fn list(visit: Visit) -> Reply {
    let found = holds::list(&visit.desk, visit.query()?, visit.window()?).await?;
    let mut held = HeldPage {
        shell: visit.shell(Section::Held),
        listing: Listing::new(&visit, found.next),
        holds: found.items,
        automations: Choices::new(),
    };
    if visit.is_partial() {
        return held.listing.fragment(&visit, held.as_list());
    }
    held.automations = automation_choices(&visit, &held.listing).await?;
    page(held)
}

pub async fn discard(visit: Visit) -> Reply {
    let decision = holds::discard(&visit.desk, visit.id()?).await?;
    let own = format!("/admin/decisions/{}", decision.id);
    visit.done(next_path(&visit.form).unwrap_or(&own), "Discarded. No run will start from it.")
}

pub async fn discard_all(visit: Visit) -> Reply {
    let count = holds::discard_all(&visit.desk, visit.form.required("automationId")?).await?;
    visit.done("/held", format!("Discarded {}.", counted(count as i64, "held event")))
}

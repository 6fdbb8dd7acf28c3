//! The list of runs.

use super::add_automation_filter;
use super::cost::CostLabel;
use crate::domain::outcome::RunStatus;
use crate::manage::runs::{self, RunView};
use crate::pages::display;
use crate::pages::listing::{Listing, end_of_range};
use crate::pages::prelude::*;
use crate::pages::tones::badge_choices;
use crate::store::ledger::runs::RunFilter;

#[derive(Template)]
#[template(path = "record/runs.html")]
struct RunListPage<'a> {
    shell: Shell,
    listing: &'a Listing,
    runs: Vec<RunView>,
}

pub(super) fn took(run: &RunView) -> Option<String> {
    run.took.map(display::duration)
}

pub async fn list(req: PageRequest) -> Reply {
    let filter: RunFilter = req.query()?;
    let filter = RunFilter { until: end_of_range(&req, filter.until), ..filter };
    let found = runs::list(&req.caller, filter, req.window()?.with_scan_limit()).await?;
    let mut listing = Listing::of_bounded_search(&req, &found)?;
    if !listing.is_fragment {
        listing.add_search("Search runs");
        listing.add_select("status", "Status", "Any status", badge_choices(RunStatus::ALL));
        add_automation_filter(&req, &mut listing).await?;
        listing.add_date_range();
    }
    listing.respond(RunListPage { shell: req.shell(Section::Runs), listing: &listing, runs: found.items })
}

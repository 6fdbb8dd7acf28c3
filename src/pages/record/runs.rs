//! The list of runs.

use askama::Template;

use super::automation_choices;
use super::cost::Cost;
use crate::domain::outcome::RunStatus;
use crate::domain::time::Timestamp;
use crate::manage::runs::{self, RunView};
use crate::pages::display;
use crate::pages::listing::{Choices, Listing};
use crate::pages::request::{PageRequest, Reply, page};
use crate::pages::shell::{Section, Shell};
use crate::pages::tones::Badge;

#[derive(Template)]
#[template(path = "record/runs.html", blocks = ["list"])]
struct RunsPage {
    shell: Shell,
    listing: Listing,
    runs: Vec<RunView>,
    statuses: Choices,
    automations: Choices,
}

pub(super) fn took(started: &Option<Timestamp>, finished: &Option<Timestamp>) -> Option<String> {
    Some(display::duration((*finished)?.since((*started)?)))
}

pub async fn list(req: PageRequest) -> Reply {
    let found = runs::list(&req.caller, req.query()?, req.window()?.at_a_glance()).await?;
    let listing = Listing::of(&req, &found)?;
    let statuses = RunStatus::ALL.iter().map(|status| (status.to_string(), status.words().to_owned()));
    let mut runs = RunsPage {
        shell: req.shell(Section::Runs),
        statuses: listing.choices("status", statuses.collect()),
        automations: Choices::new(),
        runs: found.items,
        listing,
    };
    if req.is_partial() {
        return runs.listing.fragment(&req, runs.as_list());
    }
    runs.automations = automation_choices(&req, &runs.listing).await?;
    page(runs)
}

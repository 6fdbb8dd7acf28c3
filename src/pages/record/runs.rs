//! Runs, and one run's steps as they happen.

use actix_web::HttpResponse;
use askama::Template;
use serde_json::json;

use super::automation_choices;
use crate::domain::outcome::{RunStatus, StepStatus};
use crate::domain::text::digest;
use crate::domain::time::Timestamp;
use crate::manage::runs::{self, RunView, StepView};
use crate::pages::display::{self, Drawn};
use crate::pages::listing::{Choices, Listing};
use crate::pages::shell::{Section, Shell};
use crate::pages::tones::Badge;
use crate::pages::visit::{Reply, Visit, page};

#[derive(Template)]
#[template(path = "record/runs.html", blocks = ["list"])]
struct RunsPage {
    shell: Shell,
    listing: Listing,
    runs: Vec<RunView>,
    statuses: Choices,
    automations: Choices,
}

fn took(started: &Option<Timestamp>, finished: &Option<Timestamp>) -> Option<String> {
    Some(display::duration((*finished)?.since((*started)?)))
}

pub async fn list(visit: Visit) -> Reply {
    let found = runs::list(&visit.desk, visit.query()?, visit.window()?).await?;
    let listing = Listing::new(&visit, found.next);
    let statuses = RunStatus::ALL.iter().map(|status| (status.to_string(), status.words().to_owned()));
    let mut runs = RunsPage {
        shell: visit.shell(Section::Runs),
        statuses: listing.choices("status", statuses.collect()),
        automations: Choices::new(),
        runs: found.items,
        listing,
    };
    if visit.is_partial() {
        return runs.listing.fragment(&visit, runs.as_list());
    }
    runs.automations = automation_choices(&visit, &runs.listing).await?;
    page(runs)
}

#[derive(Template)]
#[template(path = "record/run.html", blocks = ["run"])]
struct RunPage {
    shell: Shell,
    run: RunView,
    /// Changes whenever the run does.
    state: String,
}

fn step_icon(step: &StepView) -> &'static str {
    match step.status {
        StepStatus::Running => "play",
        StepStatus::Retrying => "rotate-cw",
        StepStatus::Success => "check",
        StepStatus::Waiting => "clock",
        StepStatus::Unknown => "triangle-alert",
        StepStatus::Skipped => "minus",
        StepStatus::Failed | StepStatus::Cancelled => "x",
    }
}

fn step_took(step: &StepView) -> Option<String> {
    took(&Some(step.started_at), &step.finished_at)
}

pub async fn show(visit: Visit) -> Reply {
    let run = runs::get(&visit.desk, visit.id()?).await?;
    let shown = RunPage { shell: visit.shell(Section::Runs), state: digest(json!(run).to_string()), run };
    match visit.is_partial() {
        // Redrawing an unchanged run would lose the reader's selection and their place in an output.
        true if visit.form.text("seen") == shown.state => Ok(HttpResponse::NoContent().finish()),
        true => page(shown.as_run()),
        false => page(shown),
    }
}

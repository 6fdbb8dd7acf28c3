//! What needs someone's attention, and what did.

use crate::domain::sentence::Sentence;
use crate::manage::alerts::{self, AlertQuery, AlertView};
use crate::pages::listing::Listing;
use crate::pages::prelude::*;
use crate::store::ledger::alerts::AlertKind;

#[derive(Template)]
#[template(path = "record/alerts.html")]
struct AlertListPage<'a> {
    shell: Shell,
    listing: &'a Listing,
    alerts: Vec<AlertView>,
    dismissed: bool,
}

fn what_to_do(view: &AlertView) -> &'static str {
    match view.alert.kind {
        AlertKind::Approval | AlertKind::OutcomeUnknown | AlertKind::ReplyLost => "Open the run",
        AlertKind::SwitchedOff
        | AlertKind::DailyCap
        | AlertKind::Budget
        | AlertKind::Silence
        | AlertKind::Stalled => "Open the automation",
        AlertKind::RunFailed => "Resume them",
        AlertKind::FailedToStart => "See the decisions",
        AlertKind::Retrying => "See the runs",
        AlertKind::Dropped => "See the fix",
        AlertKind::Backlog => "See what waits",
        AlertKind::Refused => "Change the limit",
        AlertKind::Retired => "See the repositories",
    }
}

/// The first sentence of its text, and the rest.
fn sentences(view: &AlertView) -> (&str, Sentence) {
    let (headline, rest) = view.alert.text.split_once(". ").unwrap_or((&view.alert.text, ""));
    (
        headline,
        view.alert.silent_since().map_or_else(|| rest.into(), |since| Sentence::mentioning(rest, since)),
    )
}

pub async fn list(req: PageRequest) -> Reply {
    let dismissed = req.form.checked("dismissed");
    let found = alerts::list(&req.caller, AlertQuery { dismissed: Some(dismissed) }, req.window()?).await?;
    let (shell, listing) = (req.shell(Section::Alerts), &Listing::new(&req, &found));
    listing.respond(AlertListPage { shell, listing, alerts: found.items, dismissed })
}

pub async fn dismiss(req: PageRequest) -> Reply {
    alerts::dismiss(&req.caller, req.id()?).await?;
    req.redirect("/alerts")
}

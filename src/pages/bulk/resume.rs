//! A preview of resuming an automation's failed runs, and the button that begins it.

use super::SPANS;
use super::job::{self, JobLabels};
use crate::domain::bulk::{BulkKind, MAX_WORKING};
use crate::domain::time::{HOUR, Timestamp};
use crate::manage::automations::{self, AutomationView};
use crate::manage::bulk::BulkJobView;
use crate::manage::bulk::resume::{self, ResumeReport};
use crate::pages::listing::{Listing, choices};
use crate::pages::prelude::*;

/// The choice of the filter `hours` that reaches past what the alert counts.
const ANY_TIME: (&str, &str) = ("all", "Any time");

#[derive(Template)]
#[template(path = "bulk/resume.html")]
struct ResumePage<'a> {
    shell: Shell,
    item: AutomationView,
    listing: &'a Listing,
    running: Option<BulkJobView>,
    report: ResumeReport,
    since: Option<Timestamp>,
}

impl ResumePage<'_> {
    fn headline(&self) -> String {
        match self.report.skipped {
            0 => format!("{} would be resumed", counted(self.report.resumed, "run")),
            skipped => {
                format!("{} would be resumed, and {skipped} cannot be", counted(self.report.resumed, "run"))
            }
        }
    }

    fn is_cut_short(&self) -> bool {
        self.report.total > self.report.oldest.len() as i64
    }
}

/// While the automation has an open alert, the preview begins with the failures that it counts. Someone who may only
/// read the automation is sent to its page, since the alert leads them here too.
pub async fn preview(req: PageRequest) -> Reply {
    let (item, now) = (automations::get(&req.caller, req.id()?).await?, req.engine.app_state.clock.now());
    if !item.can_manage {
        let notice = "Only an admin or a lead of the owning team may resume failed runs.";
        return req.done(format!("/admin/automations/{}", item.id), notice);
    }
    let alerted = resume::alerted_since(&req.caller, item.id.clone()).await?;
    let since = match req.form.text("hours") == ANY_TIME.0 {
        true => None,
        false => req.form.whole_number::<u32>("hours")?.map(|hours| now - HOUR * hours).or(alerted),
    };
    let report = resume::preview(&req.caller, item.id.clone(), since).await?;
    let running = job::running(&req, &item.id, BulkKind::Resume).await?;

    let (shell, mut listing) = (req.shell(Section::Automations), Listing::unpaged(&req));
    let (usual, mut spans) = (alerted.map_or(ANY_TIME.1, |_| "What the alert counts"), choices(SPANS));
    if alerted.is_some() || listing.filter("hours") == ANY_TIME.0 {
        spans.extend(choices([ANY_TIME]));
    }
    listing.add_select("hours", "Failed in", usual, spans);
    listing.submit_label = "Preview";
    listing.respond(ResumePage { shell, item, listing: &listing, running, report, since })
}

pub async fn start(req: PageRequest) -> Reply {
    let id: AutomationId = req.id()?;
    match resume::start(&req.caller, id.clone(), req.form.optional("since")?).await? {
        Some(job) => req.redirect(job.path),
        None => req.done(format!("/admin/automations/{id}"), "No failed run is left to resume."),
    }
}

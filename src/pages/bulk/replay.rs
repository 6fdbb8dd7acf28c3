//! Replaying deliveries: one, or a preview of many and the job that takes them.

use std::time::Duration;

use super::SPANS;
use super::job::{self, JobLabels};
use crate::domain::bulk::{BulkKind, ReplayScope, is_limited};
use crate::domain::outcome::Outcome;
use crate::domain::sentence::{Sentence, sentence};
use crate::domain::time::HOUR;
use crate::domain::trace::TraceResult;
use crate::manage::automations::{self, AutomationView};
use crate::manage::bulk::{self, BulkJobView};
use crate::manage::deliveries;
use crate::manage::replays::{self, BulkReplay, ReplayStep, ReplayedEvent};
use crate::pages::listing::{Choices, Listing, choices};
use crate::pages::prelude::*;
use crate::pages::tones::{badge_choices, result_badge};

const MAX_LISTED_ITEMS: usize = 50;
/// The value of the filter `was` that stands for every limit.
const LIMITED: &str = "LIMITED";

#[derive(Template)]
#[template(path = "bulk/replay.html")]
struct ReplayPage<'a> {
    shell: Shell,
    item: AutomationView,
    listing: &'a Listing,
    running: Option<BulkJobView>,
    /// The preview, or `None` while the automation is off or a job is running.
    step: Option<ReplayStep>,
    scope: ReplayScope,
}

impl ReplayPage<'_> {
    /// How many events would have one of the outcomes that `is_meant` picks.
    fn count(&self, is_meant: fn(Outcome) -> bool) -> i64 {
        let counts = self.step.iter().flat_map(|step| &step.counts);
        counts.filter(|(outcome, _)| is_meant(**outcome)).map(|(_, count)| count).sum()
    }

    fn decided(&self) -> String {
        counted(self.count(|_| true), "event")
    }

    fn starts(&self) -> String {
        counted(self.count(|outcome| outcome == Outcome::Started), "run")
    }

    fn held(&self) -> Option<String> {
        let held = self.count(|outcome| outcome == Outcome::Held);
        (held > 0).then(|| counted(held, "event"))
    }

    fn dropped(&self) -> Option<String> {
        let dropped = self.count(is_limited);
        (dropped > 0).then(|| counted(dropped, "event"))
    }

    /// A warning that names the first of the events that newer ones have overtaken, if there are any.
    fn overtaken(&self) -> Option<Sentence> {
        let items = self.step.iter().flat_map(|step| &step.items);
        let overtaken = Vec::from_iter(items.filter_map(|item| Some((item, item.overtaken_by.as_ref()?))));
        let (first, newer) = overtaken.first()?;
        let which = match overtaken.len() {
            1 => format!("One of these has been overtaken: {}. ", first.summary),
            count => format!("{count} of these have been overtaken, such as {}. ", first.summary),
        };
        Some(sentence![which, newer.warning()])
    }

    fn badge(&self, item: &ReplayedEvent) -> (&'static str, &'static str) {
        result_badge(item.result, item.outcome)
    }
}

fn kinds() -> Choices {
    let fates = badge_choices(&[
        TraceResult::Filtered,
        TraceResult::Shadowed,
        TraceResult::Disabled,
        TraceResult::SwitchedOff,
    ]);
    let outcomes =
        Vec::from_iter(Outcome::ALL.iter().copied().filter(|outcome| !outcome.is_started_or_held()));
    [choices([(LIMITED, "Dropped by any limit")]), fates, badge_choices(&outcomes)].concat()
}

/// The scope that the filter `was` stands for, at any time.
fn scope_of(form: &Form) -> Result<ReplayScope> {
    let outcome = form.text("was").parse::<Outcome>().ok();
    let limited = form.text("was").eq_ignore_ascii_case(LIMITED);
    let result = if outcome.is_some() || limited { None } else { form.optional("was")? };
    Ok(ReplayScope { outcome, result, limited, ..ReplayScope::default() })
}

pub async fn preview(req: PageRequest) -> Reply {
    let (item, now) = (automations::get(&req.caller, req.id()?).await?, req.engine.app_state.clock.now());
    let scope = ReplayScope {
        since: req.form.whole_number::<u32>("hours")?.map(|hours| now - HOUR * hours),
        // A time in a form is cut to the millisecond.
        until: Some(now + Duration::from_millis(1)),
        ..scope_of(&req.form)?
    };
    let ReplayScope { since, until, outcome, result, limited } = scope;
    let asked = BulkReplay { since, until, outcome, result, limited, cursor: None, preview: true };
    let running = job::running(&req, &item.id, BulkKind::Replay).await?;
    let is_waiting = item.can_manage && (running.is_some() || !item.definition.enabled);
    let step =
        if is_waiting { None } else { Some(replays::bulk(&req.caller, item.id.clone(), asked).await?) };

    let (shell, mut listing) = (req.shell(Section::Automations), Listing::unpaged(&req));
    listing.add_select("hours", "Arrived in", "The whole log", choices(SPANS));
    listing.add_select("was", "What became of it", "All that were stopped or missed", kinds());
    listing.submit_label = "Preview";
    listing.respond(ReplayPage { shell, item, listing: &listing, running, step, scope })
}

pub async fn start(req: PageRequest) -> Reply {
    let (since, until) = (req.form.optional("since")?, req.form.optional("until")?);
    let scope = ReplayScope { since, until, ..scope_of(&req.form)? };
    req.redirect(bulk::replay::start(&req.caller, req.id()?, scope).await?.path)
}

pub async fn one(req: PageRequest) -> Reply {
    let delivery = deliveries::get(&req.caller, req.id()?).await?;
    let path = format!("/deliveries/{}", delivery.id);
    // The delivery's page has the warning.
    if !delivery.overtaken.is_empty() && !req.form.checked("warned") {
        return req.redirect(path);
    }
    let items = replays::one(&req.caller, req.id()?).await?;
    let started = items.iter().filter(|item| item.outcome == Some(Outcome::Started)).count();
    let notice = match items.first() {
        _ if started > 0 => format!("Replayed, and {} started.", counted(started as i64, "run")),
        Some(_) => "Replayed, and no run started. Its path below says why.".to_owned(),
        None => "Replayed, and no automation listens for it.".to_owned(),
    };
    req.done(path, notice)
}

//! Replaying deliveries. The browser asks for one step of a bulk replay after another, carrying the counts along.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::domain::outcome::Outcome;
use crate::domain::time::{HOUR, Timestamp};
use crate::domain::trace::TraceResult;
use crate::manage::automations::{self, AutomationView};
use crate::manage::replays::{self, BulkReplay, ReplayStep, ReplayedEvent};
use crate::pages::listing::{Choices, Listing, choices};
use crate::pages::prelude::*;
use crate::pages::tones::{badge_choices, result_badge};

const MAX_LISTED_ITEMS: usize = 50;
const SPANS: [(&str, &str); 4] = [
    ("1", "The last hour"),
    ("6", "The last 6 hours"),
    ("24", "The last 24 hours"),
    ("72", "The last 3 days"),
];

#[derive(Template)]
#[template(path = "explaining/replay.html")]
struct ReplayPage<'a> {
    shell: Shell,
    item: AutomationView,
    listing: &'a Listing,
    /// The step's results, or `None` while the automation is off.
    step: Option<ReplayStep>,
    /// Whether the step was taken, and not only previewed.
    is_real: bool,
    /// The outcomes of this step and of the steps before it.
    counts: BTreeMap<Outcome, i64>,
    examined: i64,
    /// The hidden fields of the form that asks for the next step.
    carried: Vec<(String, String)>,
}

impl ReplayPage<'_> {
    fn decided(&self) -> String {
        counted(self.counts.values().sum::<i64>(), "event")
    }

    fn starts(&self) -> String {
        counted(self.counts.get(&Outcome::Started).copied().unwrap_or(0), "run")
    }

    fn held(&self) -> Option<String> {
        self.counts.get(&Outcome::Held).map(|held| counted(*held, "event"))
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
    [fates, badge_choices(&outcomes)].concat()
}

async fn render(req: &PageRequest, since: Option<Timestamp>, until: Timestamp, is_real: bool) -> Reply {
    let (form, item) = (&req.form, automations::get(&req.caller, req.id()?).await?);
    let outcome = form.text("was").parse().ok();
    let result = if outcome.is_some() { None } else { form.optional("was")? };
    let asked = BulkReplay {
        since,
        until: Some(until),
        outcome,
        result,
        cursor: form.optional("cursor")?,
        preview: !is_real,
    };
    let is_waiting = !is_real && item.can_manage && !item.definition.enabled;
    let step =
        if is_waiting { None } else { Some(replays::bulk(&req.caller, item.id.clone(), asked).await?) };

    let earlier = |name: &str| Ok::<_, Problem>(i64::from(form.whole_number::<u32>(name)?.unwrap_or(0)));
    let mut counts = BTreeMap::new();
    for outcome in Outcome::ALL {
        let count =
            earlier(outcome.as_str())? + step.iter().filter_map(|step| step.counts.get(outcome)).sum::<i64>();
        counts.extend((count > 0).then_some((*outcome, count)));
    }
    let examined = earlier("examined")? + step.as_ref().map_or(0, |step| step.examined);
    let mut carried =
        vec![("until".to_owned(), until.to_string()), ("was".to_owned(), form.text("was").to_owned())];
    carried.extend(since.map(|since| ("since".to_owned(), since.to_string())));
    if let Some(next) = step.as_ref().and_then(|step| step.next.as_ref()).filter(|_| is_real) {
        carried
            .extend([("cursor".to_owned(), next.to_string()), ("examined".to_owned(), examined.to_string())]);
        carried.extend(counts.iter().map(|(outcome, count)| (outcome.to_string(), count.to_string())));
    }
    let (shell, mut listing) = (req.shell(Section::Automations), Listing::unpaged(req));
    listing.add_select("hours", "Arrived in", "The whole log", choices(SPANS));
    listing.add_select("was", "What became of it", "All that were stopped or missed", kinds());
    listing.submit_label = "Preview";
    listing.respond(ReplayPage { shell, item, listing: &listing, step, is_real, counts, examined, carried })
}

pub async fn preview(req: PageRequest) -> Reply {
    let now = req.engine.app_state.clock.now();
    let since = req.form.whole_number::<u32>("hours")?.map(|hours| now - HOUR * hours);
    // A time in a form is cut to the millisecond.
    render(&req, since, now + Duration::from_millis(1), false).await
}

pub async fn step(req: PageRequest) -> Reply {
    render(&req, req.form.optional("since")?, req.form.required("until")?, true).await
}

pub async fn one(req: PageRequest) -> Reply {
    let items = replays::one(&req.caller, req.id()?).await?;
    let started = items.iter().filter(|item| item.outcome == Some(Outcome::Started)).count();
    let notice = match items.iter().min_by_key(|item| item.result) {
        _ if started > 0 => format!("Replayed, and {} started.", counted(started as i64, "run")),
        Some(item) => format!("Replayed, and no run started. {}", item.reason),
        None => "Replayed, and no automation listens for it.".to_owned(),
    };
    req.done(format!("/deliveries/{}", req.id::<DeliveryId>()?), notice)
}

//! Replaying deliveries. The browser asks for one step of a bulk replay after another, carrying the counts along.

use std::collections::BTreeMap;
use std::time::Duration;

use askama::Template;

use crate::domain::ids::DeliveryId;
use crate::domain::outcome::Outcome;
use crate::domain::problem::Problem;
use crate::domain::text::counted;
use crate::domain::time::{HOUR, Timestamp};
use crate::domain::trace::Fate;
use crate::manage::automations::{self, AutomationView};
use crate::manage::replays::{self, BulkReplay, Replayed, Step};
use crate::pages::listing::{Choices, Listing};
use crate::pages::request::{PageRequest, Reply, page};
use crate::pages::shell::{Section, Shell};
use crate::pages::tones::{Badge, of_result};

const MAX_DRAWN_ITEMS: usize = 50;
const SPANS: [(&str, &str); 4] = [
    ("1", "The last hour"),
    ("6", "The last 6 hours"),
    ("24", "The last 24 hours"),
    ("72", "The last 3 days"),
];

#[derive(Template)]
#[template(path = "explaining/replay.html", blocks = ["list"])]
struct ReplayPage {
    shell: Shell,
    item: AutomationView,
    listing: Listing,
    spans: Choices,
    kinds: Choices,
    /// `None` while the automation is off.
    step: Option<Step>,
    /// Whether the step was taken, and not only previewed.
    is_real: bool,
    /// With those of the steps before.
    counts: BTreeMap<Outcome, i64>,
    examined: i64,
    /// What the next step is asked with.
    carried: Vec<(String, String)>,
}

impl ReplayPage {
    fn decided(&self) -> String {
        counted(self.counts.values().sum::<i64>(), "event")
    }

    fn starts(&self) -> String {
        counted(self.counts.get(&Outcome::Started).copied().unwrap_or(0), "run")
    }

    fn held(&self) -> Option<String> {
        self.counts.get(&Outcome::Held).map(|held| counted(*held, "event"))
    }

    fn badge(&self, item: &Replayed) -> (&'static str, &'static str) {
        of_result(item.result, item.outcome)
    }
}

fn kinds() -> Choices {
    let fates = [Fate::Filtered, Fate::Shadowed, Fate::Disabled, Fate::SwitchedOff];
    let fates = fates.into_iter().map(|fate| (fate.to_string(), fate.words().to_owned()));
    let outcomes = Outcome::ALL.iter().filter(|outcome| !outcome.stands());
    fates.chain(outcomes.map(|outcome| (outcome.to_string(), outcome.words().to_owned()))).collect()
}

async fn draw(req: &PageRequest, since: Option<Timestamp>, until: Timestamp, is_real: bool) -> Reply {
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
    let listing = Listing::new(req, None);
    let spans = SPANS.map(|(hours, words)| (hours.to_owned(), words.to_owned())).to_vec();
    let shown = ReplayPage {
        shell: req.shell(Section::Automations),
        spans: listing.choices("hours", spans),
        kinds: kinds(),
        item,
        listing,
        step,
        is_real,
        counts,
        examined,
        carried,
    };
    if req.is_partial() { shown.listing.fragment(req, shown.as_list()) } else { page(shown) }
}

pub async fn preview(req: PageRequest) -> Reply {
    let now = req.engine.app_state.clock.now();
    let since = req.form.whole_number::<u32>("hours")?.map(|hours| now - HOUR * hours);
    // A time in a form is cut to the millisecond.
    draw(&req, since, now + Duration::from_millis(1), false).await
}

pub async fn step(req: PageRequest) -> Reply {
    draw(&req, req.form.optional("since")?, req.form.required("until")?, true).await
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

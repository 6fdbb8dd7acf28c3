//! "Why didn't it fire?", on one page, and the button that takes events again from it.

use crate::domain::clause::ValueFault;
use crate::domain::outcome::Outcome;
use crate::explain::why_not::{self, Check, CheckStatus, Fate, Group, WhyNot, WhyNotQuery};
use crate::manage::automations::{self, AutomationView};
use crate::manage::second_chances::{self, ChosenEvents, RetakenEvent};
use crate::pages::prelude::*;

#[derive(Template)]
#[template(path = "explaining/why_not.html", blocks = ["checks"])]
struct WhyNotPage {
    shell: Shell,
    item: AutomationView,
    /// What was typed to name one event, or nothing.
    asked: String,
    why: WhyNot,
}

impl WhyNotPage {
    fn glyph(&self, check: &Check) -> &'static str {
        match check.status {
            CheckStatus::Blocked => "x",
            CheckStatus::Warning => "triangle-alert",
            CheckStatus::Fine => "check",
        }
    }

    fn count(&self, group: &Group) -> String {
        counted(group.count as i64, "event")
    }

    /// What to add to the all-clear, if events before the latest have had no run.
    fn left_behind(&self) -> Option<String> {
        let groups = self.why.groups.iter().filter(|group| !group.fate.has_started());
        let count = groups.map(|group| group.count as i64).sum::<i64>();
        (count > 0)
            .then(|| format!("{} started no run. The list below says why.", counted(count, "earlier event")))
    }
}

impl Badge for Fate {
    fn badge(&self) -> (&'static str, &'static str) {
        match self {
            Self::PassedOver(result) => result.badge(),
            Self::Unfit(ValueFault::Missing) => ("warn", "Missing value"),
            Self::Unfit(ValueFault::WrongType) => ("warn", "Wrong type"),
            Self::Unfit(ValueFault::NotKept) => ("muted", "Cannot tell"),
            Self::Decided(outcome) => outcome.badge(),
            Self::RunFailed => ("bad", "Run failed"),
            Self::RunWaiting | Self::RunWaitingForBudget => ("warn", "Run waiting"),
            Self::RunSkipped => ("muted", "Run skipped"),
        }
    }
}

pub async fn show(req: PageRequest) -> Reply {
    let asked = req.form.text("event").to_owned();
    let view = WhyNotPage {
        item: automations::get(&req.caller, req.id()?).await?,
        why: why_not::ask(&req.caller, req.id()?, WhyNotQuery { event: Some(asked.clone()) }).await?,
        shell: req.shell(Section::Automations),
        asked,
    };
    if req.is_partial() { page(view.as_checks()) } else { page(view) }
}

pub async fn retry(req: PageRequest) -> Reply {
    let events = req.form.text("events").split_whitespace().map(str::parse).collect::<Result<_, String>>();
    let events = events.map_err(|message| Code::InvalidRequest.at("events", message))?;
    let id: AutomationId = req.id()?;
    let taken = second_chances::take(&req.caller, id.clone(), ChosenEvents { events }).await?;
    let query = match req.form.text("event") {
        "" => String::new(),
        asked => format!("?event={}", String::from_iter(form_urlencoded::byte_serialize(asked.as_bytes()))),
    };
    req.done(format!("/admin/automations/{id}/why-not{query}"), in_words(&taken))
}

fn in_words(taken: &[RetakenEvent]) -> String {
    let count = |outcome| taken.iter().filter(|event| event.outcome == Some(outcome)).count() as i64;
    let (started, held) = (count(Outcome::Started), count(Outcome::Held));
    let stopped = taken.len() as i64 - started - held;
    let sentences = [
        (started > 0).then(|| format!("{} started.", counted(started, "run"))),
        (held > 0).then(|| format!("{} put in line.", counted(held, "event"))),
        (stopped > 0)
            .then(|| format!("{} started no new run, since things had changed.", counted(stopped, "event"))),
    ];
    Vec::from_iter(sentences.into_iter().flatten()).join(" ")
}

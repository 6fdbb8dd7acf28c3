//! One run as it happens, and what a person can do to it.

pub mod log;
mod overview;
mod part;
pub mod steer;
mod timeline;

use actix_web::HttpResponse;
use askama::Template;

use self::log::Printed;
use self::overview::Overview;
use self::part::Part;
use self::timeline::Item;
use crate::domain::problem::Problem;
use crate::domain::runs::WaitingFor;
use crate::manage::decisions;
use crate::manage::runs::{self, RunView};
use crate::pages::display;
use crate::pages::form::Form;
use crate::pages::request::{PageRequest, Reply, page};
use crate::pages::shell::{Section, Shell};

#[derive(Template)]
#[template(path = "record/run/page.html")]
struct RunPage {
    shell: Shell,
    run: RunView,
    typed: Form,
    printed: Printed,
    head: Part,
    state: Part,
    question: Part,
    side: Part,
    alert_count: Part,
    timeline: Vec<Item>,
}

#[derive(Template)]
#[template(path = "record/run/changes.html")]
struct Changes<'a> {
    shown: &'a RunPage,
    parts: Vec<&'a Part>,
}

impl RunPage {
    /// With the log from the piece after the one numbered `after`.
    async fn load(req: &PageRequest, typed: Form, after: i32) -> Result<Self, Problem> {
        // The run is read first: if it has ended, no more of its log is to come.
        let run = runs::get(&req.caller, req.id()?).await?;
        let printed = Printed::read(&req.caller, &run.id, after).await?;
        let chain = decisions::get(&req.caller, run.decision_id.clone()).await?.chain;
        let shell = req.shell(Section::Runs);
        let overview = Overview { shell: &shell, run: &run, chain: &chain, typed: &Form::default() };
        // A refused answer has the version of the untouched form, or the next poll would replace it.
        let question = Part {
            version: Part::draw("", overview.as_question())?.version,
            ..Part::draw("run-question", Overview { typed: &typed, ..overview }.as_question())?
        };
        Ok(Self {
            head: Part::draw("run-head", overview.as_head())?,
            state: Part::draw("run-state", overview.as_state())?,
            side: Part::draw("run-side", overview.as_side())?,
            alert_count: Part::new("open-alerts", &shell.open_alerts()),
            timeline: timeline::draw(&run)?,
            question,
            shell,
            run,
            typed,
            printed,
        })
    }

    fn parts(&self) -> Vec<&Part> {
        let own = [&self.head, &self.state, &self.question, &self.side, &self.alert_count];
        own.into_iter().chain(self.timeline.iter().flat_map(Item::parts)).collect()
    }

    /// The address to poll and the seconds between polls, until the run ends.
    fn poll(&self) -> Option<(String, u8)> {
        let (id, after, seen) = (&self.run.id, self.printed.after, part::versions(&self.parts()));
        let is_at_rest =
            self.run.waiting_for.is_some_and(|what| what != WaitingFor::Slot) && !self.run.cancelling;
        let seconds = if is_at_rest { 3 } else { 1 };
        self.run.status.is_open().then(|| (format!("/runs/{id}?after={after}&seen={seen}"), seconds))
    }
}

pub async fn show(req: PageRequest) -> Reply {
    if !req.is_partial() {
        return page(RunPage::load(&req, Form::default(), 0).await?);
    }
    let shown = RunPage::load(&req, Form::default(), req.form.whole_number("after")?.unwrap_or(0)).await?;
    let parts = part::changed(&shown.parts(), req.form.text("seen"));
    if parts.is_empty() && shown.printed.tails.is_empty() {
        return Ok(HttpResponse::NoContent().finish());
    }
    page(Changes { shown: &shown, parts })
}

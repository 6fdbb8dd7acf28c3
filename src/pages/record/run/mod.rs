//! One run as it happens, and what a person can do to it.

pub mod change;
mod items;
pub mod log;
pub mod network;
mod overview;
mod part;
pub mod steer;
mod timeline;
pub mod transcript;

use actix_web::HttpResponse;

use self::change::KeptChange;
use self::log::RunLog;
use self::network::RunNetwork;
use self::overview::RunOverview;
use self::part::LivePart;
use self::timeline::TimelineItem;
use self::transcript::RunTranscript;
use crate::domain::runs::WaitingFor;
use crate::manage::decisions;
use crate::manage::runs::{self, RunView};
use crate::pages::display;
use crate::pages::prelude::*;
use crate::pages::request::render;
use crate::store::ledger::batch_events::BatchEvent;

#[derive(Template)]
#[template(path = "record/run/page.html")]
struct RunPage {
    shell: Shell,
    run: RunView,
    typed: Form,
    run_log: RunLog,
    transcript: RunTranscript,
    head: LivePart,
    state: LivePart,
    question: LivePart,
    side: LivePart,
    refused_hosts: LivePart,
    network: LivePart,
    change_notice: LivePart,
    change: LivePart,
    alert_count: LivePart,
    timeline: Vec<TimelineItem>,
    /// It never changes, so a poll leaves it empty.
    batch: Vec<BatchEvent>,
}

/// The answer to a poll: the parts that changed, and the new log.
#[derive(Template)]
#[template(path = "record/run/changes.html")]
struct RunPageUpdate<'a> {
    view: &'a RunPage,
    parts: Vec<&'a LivePart>,
    /// Whether the list of steps is replaced as a whole, because a loop has added a round or an item to it.
    redraws_steps: bool,
}

/// The steps with their logs and transcripts.
#[derive(Template)]
#[template(path = "record/run/steps.html")]
struct RunSteps<'a> {
    run: &'a RunView,
    run_log: &'a RunLog,
    transcript: &'a RunTranscript,
    timeline: &'a [TimelineItem],
}

impl RunPage {
    async fn load(req: &PageRequest, typed: Form) -> Result<Self> {
        let page = Self::load_since(req, typed, 0, 0).await?;
        Ok(Self { batch: runs::batch(&req.caller, page.run.id.clone()).await?, ..page })
    }

    /// Loads the page, with the pieces of log whose number is above `after`, and the turns that changed since `turns`.
    async fn load_since(req: &PageRequest, typed: Form, after: i32, turns: i32) -> Result<Self> {
        // The run is read first: if it has ended, no more of its log is to come.
        let run = runs::get(&req.caller, req.id()?).await?;
        let run_log = RunLog::read(&req.caller, &run.id, after).await?;
        let transcript = RunTranscript::read(&req.caller, &run, turns).await?;
        let chain = decisions::get(&req.caller, run.decision_id.clone()).await?.chain;
        let hosts = runs::hosts(&req.caller, run.id.clone()).await?;
        let change = change::read(req, &run).await?;
        let kept = KeptChange { run: &run, change: change.as_ref() };
        let shell = req.shell(Section::Runs);
        let network = RunNetwork { shell: &shell, run: &run, hosts: &hosts };
        let overview = RunOverview { shell: &shell, run: &run, chain: &chain, typed: &Form::default() };
        // A refused answer has the version of the untouched form, or the next poll would replace it.
        let question = LivePart {
            version: LivePart::render("", overview.as_question())?.version,
            ..LivePart::render("run-question", RunOverview { typed: &typed, ..overview }.as_question())?
        };
        Ok(Self {
            head: LivePart::render("run-head", overview.as_head())?,
            state: LivePart::render("run-state", overview.as_state())?,
            side: LivePart::render("run-side", overview.as_side())?,
            refused_hosts: LivePart::render("run-refused-hosts", network.as_notice())?,
            network: LivePart::render("run-network", network.as_card())?,
            change_notice: LivePart::render("run-change-notice", kept.as_notice())?,
            change: LivePart::render("run-change", kept.as_card())?,
            alert_count: LivePart::new("open-alerts", &shell.open_alerts()),
            timeline: timeline::render(&run)?,
            batch: Vec::new(),
            question,
            shell,
            run,
            typed,
            run_log,
            transcript,
        })
    }

    fn parts(&self) -> Vec<&LivePart> {
        let fixed = [
            &self.head,
            &self.state,
            &self.question,
            &self.side,
            &self.refused_hosts,
            &self.network,
            &self.change_notice,
            &self.change,
            &self.alert_count,
        ];
        fixed.into_iter().chain(self.timeline.iter().flat_map(TimelineItem::parts)).collect()
    }

    fn steps(&self) -> Result<String> {
        let Self { run, run_log, transcript, timeline, .. } = self;
        render(&RunSteps { run, run_log, transcript, timeline })
    }

    /// The address to poll and the seconds between polls, until the run ends.
    fn poll(&self) -> Option<(String, u8)> {
        let (id, after, seen) = (&self.run.id, self.run_log.after, part::versions(&self.parts()));
        let is_at_rest =
            self.run.waiting_for.is_some_and(|what| what != WaitingFor::Slot) && !self.run.cancelling;
        let seconds = if is_at_rest { 3 } else { 1 };
        let (turns, layout) = (self.transcript.revision(), part::layout(&self.parts()));
        self.run
            .status
            .is_open()
            .then(|| (format!("/runs/{id}?after={after}&turns={turns}&layout={layout}&seen={seen}"), seconds))
    }
}

/// The steps of one item that is over, for the fold that was opened.
async fn show_item(req: &PageRequest, position: usize) -> Reply {
    let run = runs::get(&req.caller, req.id()?).await?;
    let timeline = timeline::render_item(&run, position)?.ok_or_else(|| Problem::not_found("item"))?;
    let run_log = RunLog::read(&req.caller, &run.id, 0).await?;
    let transcript = RunTranscript::read(&req.caller, &run, 0).await?;
    page(RunSteps { run: &run, run_log: &run_log, transcript: &transcript, timeline: &timeline })
}

pub async fn show(req: PageRequest) -> Reply {
    if !req.is_partial() {
        return page(RunPage::load(&req, Form::default()).await?);
    }
    if let Some(position) = req.form.whole_number("item")? {
        return show_item(&req, position).await;
    }
    let (after, turns) = (req.form.whole_number("after")?, req.form.whole_number("turns")?);
    let view = RunPage::load_since(&req, Form::default(), after.unwrap_or(0), turns.unwrap_or(0)).await?;
    if !["", part::layout(&view.parts()).as_str()].contains(&req.form.text("layout")) {
        let view = RunPage::load(&req, Form::default()).await?;
        let mut outside = view.parts();
        outside.truncate(outside.len() - view.timeline.iter().flat_map(TimelineItem::parts).count());
        let parts = part::changed(&outside, req.form.text("seen"));
        return page(RunPageUpdate { view: &view, parts, redraws_steps: true });
    }
    let parts = part::changed(&view.parts(), req.form.text("seen"));
    if parts.is_empty() && view.run_log.tails.is_empty() && !view.transcript.has_changed() {
        return Ok(HttpResponse::NoContent().finish());
    }
    page(RunPageUpdate { view: &view, parts, redraws_steps: false })
}

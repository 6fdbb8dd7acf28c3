//! The editor's backtest, which htmx asks for again whenever the form changes.

use super::state::AutomationEditor;
use crate::domain::sources::SourceKind;
use crate::domain::time::Timestamp;
use crate::engine::backtest::{BacktestItem, EventResult};
use crate::explain::backtest::{self, Backtest, BacktestQuery};
use crate::manage::automations::{AutomationDraft, WhenDraft};
use crate::pages::prelude::*;
use crate::pages::tones::result_badge;

const MAX_DRAWN_ITEMS: usize = 25;

#[derive(Template)]
#[template(path = "explaining/backtest.html")]
pub struct BacktestPanel {
    shell: Shell,
    /// An error says what is unfinished about the form.
    tried: Result<Backtest, String>,
    is_new: bool,
    covers_whole_log: bool,
    has_schedule: bool,
    /// Whether it is swapped in by itself, and so also brings the line in the form's footer.
    is_alone: bool,
}

/// Whether the request asks for the backtest panel alone.
pub fn is_requested(req: &PageRequest) -> bool {
    req.request.headers().get("hx-trigger").is_some_and(|element| element == "backtest")
}

impl BacktestPanel {
    pub async fn of(req: &PageRequest, editor: &AutomationEditor) -> Result<Self> {
        let (id, covers_whole_log) =
            (editor.saved.as_ref().map(|saved| saved.id.clone()), editor.form.checked("wholeLog"));
        let query = BacktestQuery { since: covers_whole_log.then_some(Timestamp::from_micros(0)) };
        let is_new = id.is_none();
        let is_schedule = |when: &WhenDraft| when.source == SourceKind::Schedule;
        let has_schedule = editor.draft().is_ok_and(|draft| draft.when.iter().flatten().any(is_schedule));
        let tried = async {
            backtest::run(&req.caller, id, AutomationDraft { name: None, ..editor.draft()? }, query).await
        };
        let tried = match tried.await {
            Ok(backtest) => Ok(backtest),
            Err(problem) => Err(fixable(problem)?.message.trim_end_matches('.').to_owned()),
        };
        let shell = req.shell(Section::Automations);
        Ok(Self { shell, tried, is_new, covers_whole_log, has_schedule, is_alone: is_requested(req) })
    }

    fn differing<'a>(&self, backtest: &'a Backtest) -> Vec<&'a BacktestItem> {
        backtest.items.iter().filter(|item| item.differs).take(MAX_DRAWN_ITEMS).collect()
    }

    /// Completes "Tried on …", up to the time of the first.
    fn material(&self, backtest: &Backtest) -> String {
        let deliveries = match backtest.deliveries {
            0 => None,
            1 => Some("1 logged delivery".to_owned()),
            count => Some(format!("{count} logged deliveries")),
        };
        let slots =
            (backtest.slots > 0).then(|| format!("{} of the schedule", counted(backtest.slots, "slot")));
        let first = if backtest.deliveries + backtest.slots == 1 { "from" } else { "the first from" };
        format!("{}, {first}", Vec::from_iter(deliveries.into_iter().chain(slots)).join(" and "))
    }

    fn heading(&self, backtest: &Backtest) -> String {
        let verb = if self.is_new { "would have got a decision" } else { "would have gone differently" };
        format!("{} {verb}", counted(backtest.differing, "event"))
    }

    fn badge(&self, became: &EventResult) -> (&'static str, &'static str) {
        result_badge(became.result, became.outcome)
    }
}

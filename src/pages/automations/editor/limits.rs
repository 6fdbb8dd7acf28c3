//! The editor's limits: their fields, their controls, and reading them back.

use std::collections::BTreeMap;

use crate::domain::form::Field;
use crate::domain::form::FieldKind::{Checkbox, Count, Dollars, Text};
use crate::domain::limits::{BatchBy, Limits, Mode, WhenLimited};
use crate::domain::runs::RunBudget;
use crate::manage::automations::AutomationDraft;
use crate::pages::editing::{Control, EditorForm, Widget};
use crate::pages::prelude::*;

pub const WHEN_LIMITED: [(&str, &str, &str); 3] = [
    (WhenLimited::Drop.as_str(), "Drop it", "The ledger says why, and nothing starts."),
    (WhenLimited::Queue.as_str(), "Each in turn", "An event that is stopped waits, then runs in order."),
    (WhenLimited::Latest.as_str(), "Newest wins", "One event waits, and a newer one replaces it."),
];

const MODES: [(&str, &str, &str); 2] = [
    (Mode::Live.as_str(), "Live", "What passes the guards starts a run."),
    (Mode::Observe.as_str(), "Observe", "The ledger says what would start, and nothing does."),
];

const BATCH_BY: [(&str, &str, &str); 2] = [
    (
        BatchBy::Scope.as_str(),
        "One for each scope",
        "Each branch, alert, object or event type has a batch of its own.",
    ),
    (
        BatchBy::Automation.as_str(),
        "One for everything",
        "All its events share a batch. Choose this for a digest.",
    ),
];

/// Each key is a dotted path into `Limits` as JSON.
const FIELDS: [Field; 18] = [
    Field::new("maxRunsPerDay", "Runs a day, at most", Count)
        .help("In any 24 hours. Leave empty for no cap."),
    Field::new("cooldownMinutes", "Cooldown in minutes", Count)
        .help("Between runs for one branch or scope. 0 is none."),
    Field::new("oneAtATime", "One at a time", Checkbox)
        .help("Start nothing while a run for the same branch or scope is still going."),
    Field::new("whenLimited", "When the cap, the cooldown or a run in progress stops an event", Text),
    Field::new("refuseAtQuota", "At a full quota, ask senders to come back", Checkbox).help(
        "A sender that retries gets 429, and its event does not wait here. Other senders' events still do.",
    ),
    Field::new("monthlyBudgetUsd", "Monthly budget in dollars", Dollars)
        .help("For its paid steps. Leave empty for none of its own."),
    Field::new("disableAfterFailures", "Switch off after this many failures", Count)
        .help("Runs in a row that fail or time out. Leave empty for never."),
    Field::new("mode", "Mode", Text),
    Field::new("expectEveryMinutes", "Alert after this many minutes of silence", Count)
        .help("Tells the team when nothing at all arrives for so long. Leave empty for never."),
    Field::new("debounceSeconds", "Seconds of quiet to wait for", Count)
        .help("Of a burst of events for one branch or scope, only the last runs. 0 starts each at once."),
    Field::new("batchSeconds", "Seconds to gather events for", Count)
        .help("From the first event. 3600 is an hour and 86400 a day. 0 gives each event its own run."),
    Field::new("batchMaxEvents", "Events in a batch, at most", Count)
        .help("Up to 1000. A full batch goes at once, and the rest begin the next."),
    Field::new("batchBy", "Batches", Text),
    Field::new("runBudget.wallClockMinutes", "Minutes of work", Count).help(
        "Waiting is free. Left empty: 10, or 60 with a list or the coding agent, or 180 if that runs in a loop.",
    ),
    Field::new("runBudget.toolCalls", "Tool calls", Count).help("Made by its AI steps."),
    Field::new("runBudget.externalWrites", "External writes", Count)
        .help("Messages, mail and requests that change something. Left empty: 10, or 250 with a list."),
    Field::new("runBudget.rowsTouched", "Rows touched", Count).help("As its steps declare them."),
    Field::new("runBudget.documentWrites", "May write documents", Checkbox)
        .help("While off, a step that declares a document write fails."),
];

/// Each limit's name in the form, with its value as text.
pub fn fields(limits: Limits) -> [(&'static str, String); FIELDS.len()] {
    let limits = json!(limits);
    FIELDS.map(|field| {
        let value = field.key.split('.').fold(&limits, |object, member| &object[member]);
        // JSON would write a small amount of money with an exponent.
        (field.key, value.as_f64().map_or_else(|| plain(value), |number| number.to_string()))
    })
}

pub fn read(form: &EditorForm, saved: Option<Limits>, draft: &mut AutomationDraft) -> Result<()> {
    // An unchanged cap is not sent, since one saved under a higher ceiling would be refused.
    draft.max_runs_per_day = Some(form.whole_number("maxRunsPerDay")?)
        .filter(|cap| saved.is_none_or(|saved| saved.max_runs_per_day != *cap));
    draft.cooldown_minutes = Some(form.whole_number("cooldownMinutes")?.unwrap_or(0));
    draft.one_at_a_time = Some(form.checked("oneAtATime"));
    draft.when_limited = form.optional("whenLimited")?;
    draft.refuse_at_quota = Some(form.checked("refuseAtQuota"));
    draft.monthly_budget_usd = Some(form.optional("monthlyBudgetUsd")?);
    draft.disable_after_failures = Some(form.whole_number("disableAfterFailures")?);
    draft.batch_seconds = Some(form.whole_number("batchSeconds")?.unwrap_or(0));
    draft.batch_by = form.optional("batchBy")?;
    draft.batch_max_events =
        Some(form.whole_number("batchMaxEvents")?.unwrap_or(Limits::NONE.batch_max_events));
    // A debounce that was left at its default is not sent with a batch, to which it then gives way.
    let is_usual = form.text("debounceSeconds") == form.text("default.debounceSeconds");
    let gives_way = is_usual && draft.batch_seconds != Some(0);
    draft.debounce_seconds = Some(form.whole_number("debounceSeconds")?.filter(|_| !gives_way).unwrap_or(0));
    draft.mode = form.optional("mode")?;
    draft.expect_every_minutes = Some(form.whole_number("expectEveryMinutes")?);
    let usual = RunBudget::USUAL;
    draft.run_budget = Some(RunBudget {
        wall_clock_minutes: form.whole_number("runBudget.wallClockMinutes")?,
        tool_calls: form.whole_number("runBudget.toolCalls")?.unwrap_or(usual.tool_calls),
        external_writes: form.whole_number("runBudget.externalWrites")?,
        rows_touched: form.whole_number("runBudget.rowsTouched")?.unwrap_or(usual.rows_touched),
        document_writes: form.checked("runBudget.documentWrites"),
    });
    Ok(())
}

/// Whether a limit that is folded away is set or at fault, and so must be in view.
pub fn shows_advanced(form: &EditorForm) -> bool {
    let is_advanced = |name: &str| name == "debounceSeconds" || name.starts_with("runBudget.");
    let is_changed = |name, usual: &str| form.text(name) != usual || !form.error(name).is_empty();
    fields(Limits::NONE).iter().any(|(name, usual)| is_advanced(name) && is_changed(name, usual))
}

/// Whether the controls for batches are set or at fault, and so must be in view.
pub fn shows_batches(form: &EditorForm) -> bool {
    let is_at_fault = ["batchBy", "batchMaxEvents"].iter().any(|name| !form.error(name).is_empty());
    is_at_fault || !matches!(form.text("batchSeconds"), "" | "0")
}

/// The limits' controls, by name.
pub fn controls(form: &EditorForm, highest_daily_cap: Option<u32>) -> BTreeMap<&'static str, Control> {
    let control = |field: Field| {
        let widget = match (field.key, field.kind) {
            ("mode", _) => Widget::RadioCards(MODES.into()),
            ("whenLimited", _) => Widget::RadioCards(WHEN_LIMITED.into()),
            ("batchBy", _) => Widget::RadioCards(BATCH_BY.into()),
            (_, Checkbox) => Widget::Switch,
            (_, Count) => Widget::NumberInput,
            _ => Widget::TextInput,
        };
        let help = match highest_daily_cap.filter(|_| field.key == "maxRunsPerDay") {
            Some(highest) => format!("In any 24 hours, up to {highest}."),
            None => field.help.to_owned(),
        };
        let default = format!("default.{}", field.key);
        let control = Control::new(form, field.key, field.label, widget).help(help);
        (field.key, control.with_hidden(&default, form.text(&default)))
    };
    FIELDS.map(control).into()
}

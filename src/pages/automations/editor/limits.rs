//! The editor's limits: their fields, their controls, and reading them back.

use crate::domain::limits::{Limits, Mode, WhenLimited};
use crate::domain::problem::Problem;
use crate::domain::runs::RunBudget;
use crate::manage::automations::AutomationDraft;
use crate::pages::editing::{Control, EditorForm, Widget};

pub const WHEN_LIMITED: [(WhenLimited, &str, &str); 3] = [
    (WhenLimited::Drop, "Drop it", "The ledger says why, and nothing starts."),
    (WhenLimited::Queue, "Each in turn", "Every event waits, then runs in order."),
    (WhenLimited::Latest, "Newest wins", "One event waits, and a newer one replaces it."),
];

/// The controls of the editor's Limits section.
pub struct LimitControls {
    pub rates: [Control; 2],
    pub one_at_a_time: Control,
    pub when_limited: Control,
    pub stops: [Control; 2],
    pub mode: Control,
    pub silence: Control,
    pub debounce: Control,
    pub run_budget: [Control; 4],
    pub document_writes: Control,
    /// Whether a rarely used limit is set or at fault, and so must be in view.
    pub shows_advanced: bool,
}

fn or_blank(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn advanced_fields(limits: Limits) -> [(&'static str, String); 6] {
    let budget = limits.run_budget;
    [
        ("debounceSeconds", limits.debounce_seconds.to_string()),
        ("runBudget.wallClockMinutes", or_blank(budget.wall_clock_minutes)),
        ("runBudget.toolCalls", budget.tool_calls.to_string()),
        ("runBudget.externalWrites", budget.external_writes.to_string()),
        ("runBudget.rowsTouched", budget.rows_touched.to_string()),
        ("runBudget.documentWrites", budget.document_writes.to_string()),
    ]
}

pub fn fields(limits: Limits) -> impl Iterator<Item = (&'static str, String)> {
    let usual = [
        ("cooldownMinutes", limits.cooldown_minutes.to_string()),
        ("maxRunsPerDay", or_blank(limits.max_runs_per_day)),
        ("oneAtATime", limits.one_at_a_time.to_string()),
        ("whenLimited", limits.when_limited.to_string()),
        ("monthlyBudgetUsd", or_blank(limits.monthly_budget_usd.map(|budget| budget.dollars()))),
        ("disableAfterFailures", or_blank(limits.disable_after_failures)),
        ("expectEveryMinutes", or_blank(limits.expect_every_minutes)),
        ("mode", limits.mode.to_string()),
    ];
    usual.into_iter().chain(advanced_fields(limits))
}

pub fn read(form: &EditorForm, saved: Option<Limits>, draft: &mut AutomationDraft) -> Result<(), Problem> {
    // An unchanged cap is not sent, since one saved under a higher ceiling would be refused.
    draft.max_runs_per_day = Some(form.whole_number("maxRunsPerDay")?)
        .filter(|cap| saved.is_none_or(|saved| saved.max_runs_per_day != *cap));
    draft.cooldown_minutes = Some(form.whole_number("cooldownMinutes")?.unwrap_or(0));
    draft.one_at_a_time = Some(form.checked("oneAtATime"));
    draft.when_limited = form.optional("whenLimited")?;
    draft.monthly_budget_usd = Some(form.optional("monthlyBudgetUsd")?);
    draft.disable_after_failures = Some(form.whole_number("disableAfterFailures")?);
    draft.debounce_seconds = Some(form.whole_number("debounceSeconds")?.unwrap_or(0));
    draft.mode = form.optional("mode")?;
    draft.expect_every_minutes = Some(form.whole_number("expectEveryMinutes")?);
    let usual = RunBudget::USUAL;
    draft.run_budget = Some(RunBudget {
        wall_clock_minutes: form.whole_number("runBudget.wallClockMinutes")?,
        tool_calls: form.whole_number("runBudget.toolCalls")?.unwrap_or(usual.tool_calls),
        external_writes: form.whole_number("runBudget.externalWrites")?.unwrap_or(usual.external_writes),
        rows_touched: form.whole_number("runBudget.rowsTouched")?.unwrap_or(usual.rows_touched),
        document_writes: form.checked("runBudget.documentWrites"),
    });
    Ok(())
}

pub fn draw(form: &EditorForm, highest_daily_cap: Option<u32>) -> LimitControls {
    let control = |name: &str, label: &str, widget, help: &str| {
        let default = format!("default.{name}");
        Control::new(form, name, label, widget).help(help).with_hidden(&default, form.text(&default))
    };
    let digits = |name, label, help| control(name, label, Widget::NumberInput, help);
    let cap_help = match highest_daily_cap {
        Some(highest) => format!("In any 24 hours, up to {highest}."),
        None => "In any 24 hours. Leave empty for no cap.".to_owned(),
    };
    let is_changed =
        |(name, usual): &(&str, String)| form.text(name) != usual || !form.error(name).is_empty();
    LimitControls {
        rates: [
            digits("maxRunsPerDay", "Runs a day, at most", &cap_help),
            digits(
                "cooldownMinutes",
                "Cooldown in minutes",
                "Between runs for one branch or scope. 0 is none.",
            ),
        ],
        one_at_a_time: control(
            "oneAtATime",
            "One at a time",
            Widget::Switch,
            "Start nothing while a run for the same branch or scope is still going.",
        ),
        when_limited: control(
            "whenLimited",
            "When the cap, the cooldown or a run in progress stops an event",
            Widget::RadioCards(
                WHEN_LIMITED.map(|(choice, words, note)| (choice.as_str(), words, note)).to_vec(),
            ),
            "",
        ),
        stops: [
            control(
                "monthlyBudgetUsd",
                "Monthly budget in dollars",
                Widget::TextInput,
                "For its paid steps. Leave empty for none of its own.",
            ),
            digits(
                "disableAfterFailures",
                "Switch off after this many failures",
                "Runs in a row that fail or time out. Leave empty for never.",
            ),
        ],
        mode: control(
            "mode",
            "Mode",
            Widget::RadioCards(vec![
                (Mode::Live.as_str(), "Live", "What passes the guards starts a run."),
                (Mode::Observe.as_str(), "Observe", "The ledger says what would start, and nothing does."),
            ]),
            "",
        ),
        silence: digits(
            "expectEveryMinutes",
            "Alert after this many minutes of silence",
            "Tells the team when nothing at all arrives for so long. Leave empty for never.",
        ),
        debounce: digits(
            "debounceSeconds",
            "Seconds of quiet to wait for",
            "Of a burst of events for one branch or scope, only the last runs. 0 starts each at once.",
        ),
        run_budget: [
            digits(
                "runBudget.wallClockMinutes",
                "Minutes of work",
                "Waiting is free. Left empty: 10, or 60 with the coding agent.",
            ),
            digits("runBudget.toolCalls", "Tool calls", "Made by its AI steps."),
            digits(
                "runBudget.externalWrites",
                "External writes",
                "Messages, mail and requests that change something.",
            ),
            digits("runBudget.rowsTouched", "Rows touched", "As its steps declare them."),
        ],
        document_writes: control(
            "runBudget.documentWrites",
            "May write documents",
            Widget::Switch,
            "While off, a step that declares a document write fails.",
        ),
        shows_advanced: advanced_fields(Limits::NONE).iter().any(is_changed),
    }
}

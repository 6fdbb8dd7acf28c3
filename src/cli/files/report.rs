//! What a plan, an apply and an import print.

use std::collections::HashMap;
use std::io::Write;

use crate::domain::diff;
use crate::domain::ids::AutomationId;
use crate::domain::text::counted;
use crate::explain::backtest::Backtest;
use crate::manage::dependents::Dependent;
use crate::manage::files::{ApplyReport, ChangeKind, EntryChange};
use crate::manage::hooks_file::HooksImport;

const CONTEXT_LINES: usize = 2;
const MAX_UNLISTED: usize = 10;

/// Prints text without control characters, because names and backtests quote outsiders, who must not steer the terminal.
pub fn print(text: &str) -> anyhow::Result<()> {
    let text = text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}");
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}

fn heading(change: &EntryChange) -> String {
    let sign = match change.verb {
        ChangeKind::Add => '+',
        ChangeKind::Change => '~',
        ChangeKind::Remove => '-',
    };
    format!("{sign} {} {}", change.noun, change.label)
}

fn differences(change: &EntryChange) -> Vec<String> {
    let lines = diff::hunks(&change.before, &change.after, CONTEXT_LINES).join(&"  …".to_owned());
    indented(&lines).map(|line| line.trim_end().to_owned()).collect()
}

fn indented<'a>(
    lines: impl IntoIterator<Item = &'a (impl std::fmt::Display + 'a)>,
) -> impl Iterator<Item = String> {
    lines.into_iter().map(|line| format!("    {line}"))
}

/// Adds what the changes break, the unlisted entries and a summary, in the future tense for a plan and otherwise in the past.
fn finish(
    mut lines: Vec<String>,
    changes: &[EntryChange],
    unlisted: &[String],
    dependents: &[Dependent],
    is_plan: bool,
) -> String {
    if !dependents.is_empty() {
        lines.push(format!("These depend on what {} changed:", if is_plan { "would be" } else { "was" }));
        lines.extend(indented(dependents));
        lines.push(String::new());
    }
    if !unlisted.is_empty() {
        lines.push("Not in the files, and left alone without --prune:".to_owned());
        lines.extend(indented(unlisted.iter().take(MAX_UNLISTED)));
        lines.extend(
            (unlisted.len() > MAX_UNLISTED)
                .then(|| format!("    and {} more", unlisted.len() - MAX_UNLISTED)),
        );
        lines.push(String::new());
    }
    let count = |verb| changes.iter().filter(|change| change.verb == verb).count();
    lines.push(match ([ChangeKind::Add, ChangeKind::Change, ChangeKind::Remove].map(count), is_plan) {
        ([0, 0, 0], true) => "Nothing would change.".to_owned(),
        ([0, 0, 0], false) => "Nothing changed.".to_owned(),
        ([add, change, remove], true) => format!("Would add {add}, change {change} and remove {remove}."),
        ([add, change, remove], false) => format!("Added {add}, changed {change} and removed {remove}."),
    });
    lines.join("\n") + "\n"
}

pub fn plan(
    changes: &[EntryChange],
    unlisted: &[String],
    dependents: &[Dependent],
    backtests: &HashMap<AutomationId, Backtest>,
) -> String {
    let mut lines = Vec::new();
    for change in changes {
        lines.push(heading(change));
        lines.extend(if change.verb == ChangeKind::Remove { Vec::new() } else { differences(change) });
        lines.extend(indented(&change.remarks.notes));
        if let Some(backtest) = change.automation.as_ref().and_then(|id| backtests.get(id)) {
            let over = backtest.since.map(|since| format!(" since {}", since.in_words()));
            lines.push(format!("    Backtest{}: {}", over.unwrap_or_default(), backtest.summary));
            lines.extend(indented(&backtest.notes));
        }
        lines.push(String::new());
    }
    finish(lines, changes, unlisted, dependents, true)
}

pub fn applied(
    ApplyReport { changes, unlisted, dependents, .. }: &ApplyReport,
    shows_secrets: bool,
) -> String {
    let mut lines = Vec::new();
    for change in changes {
        lines.push(heading(change));
        lines.extend(indented(&change.remarks.notes));
        lines.extend(change.remarks.urls.iter().map(|path| format!("    URL: {path}")));
        lines.extend(change.remarks.generated.iter().map(|(what, secret)| match shows_secrets {
            true => format!("    Generated {what}: {}", secret.expose()),
            false => format!(
                "    The generated {what} is not shown without --show-secrets. The dashboard can replace it."
            ),
        }));
    }
    lines.extend((!changes.is_empty()).then(String::new));
    finish(lines, changes, unlisted, dependents, false)
}

const DIFFERENCES_OF_ALL_HOOKS: [&str; 6] = [
    "A command inherits no variables. It has PATH, LANG and a HOME of its own, and the run as JSON on standard input.",
    "Where neither the hook nor --directory names a directory, it works in an empty one.",
    "It is stopped after an hour, and what it leaves running in the background is stopped when it ends.",
    "Output in an answer is text with credentials masked, and at most its last megabyte.",
    "A wrong or missing proof gets 401, and a call that repeats a delivery's id runs nothing.",
    "After 500 runs of one hook in a day, its further calls wait.",
];

pub fn import(import: &HooksImport) -> String {
    let mut lines = vec![format!("That is {}.", counted(import.hooks as i64, "hook"))];
    if import.hooks > 0 {
        lines.push("\nFor every hook, unlike in webhook:".to_owned());
        lines.extend(DIFFERENCES_OF_ALL_HOOKS.map(|text| format!("  {text}")));
    }
    for (title, remarks) in
        [("Carried over with a difference:", &import.differences), ("Left out:", &import.left_out)]
    {
        if !remarks.is_empty() {
            lines.push(format!("\n{title}"));
            lines.extend(indented(remarks));
        }
    }
    lines.join("\n") + "\n"
}

//! The checks about the latest events of the automation's own kind: selected, through the guards, and run.

use super::check::Precedence;
use super::events::{Event, Fate};
use super::{Check, CheckStatus, fixes, groups};
use crate::domain::guards::DecisionCause;
use crate::domain::guards::holding::HeldFor;
use crate::domain::outcome::Outcome;
use crate::domain::sentence::sentence;
use crate::domain::trace::TraceResult;
use crate::explain::prelude::*;

/// When the newest of the events that `is_meant` picks came. The events of one delivery share that time.
fn newest(events: &[Event], is_meant: impl Fn(&Event) -> bool) -> Option<Timestamp> {
    events.iter().find(|event| is_meant(event)).map(Event::at)
}

/// The events whose outlook the checks depend on.
pub(super) fn telling(events: &mut [Event]) -> Vec<&mut Event> {
    let times = [newest(events, |_| true), newest(events, |event| event.fate.is_selected())];
    events.iter_mut().filter(|event| times.contains(&Some(event.at()))).collect()
}

/// `events` are newest first.
pub(super) fn checks(
    tx: &mut Transaction<'_>,
    automation: &Automation,
    events: &[Event],
) -> Result<Vec<Check>> {
    let Some(latest) = events.first() else { return Ok(Vec::new()) };
    let last_selected = newest(events, |event| event.fate.is_selected());
    let weighed = |event: &Event| {
        let check = fixes::of_event(automation, event);
        // A filter that lets other events through is doing its job, one run is enough for a subject, and a batch is meant to wait.
        let is_as_meant = match event.standing() {
            Fate::Decided(Outcome::Held) => {
                event.cause.as_ref().and_then(DecisionCause::held_for) == Some(HeldFor::Batch)
            }
            Fate::Decided(outcome) => {
                matches!(outcome, Outcome::SameSubject | Outcome::OwnOutput | Outcome::Superseded)
            }
            fate => !fate.is_selected() && last_selected.is_some(),
        };
        match event.fate {
            Fate::RunFailed => check.ranked(Precedence::FailedRun),
            _ if event.at() < latest.at() => check.into_warning().ranked(Precedence::Earlier),
            _ if is_as_meant && check.would_pass != Some(true) => {
                check.into_warning().ranked(Precedence::TurnedDown)
            }
            Fate::RunWaiting | Fate::RunWaitingForBudget | Fate::RunSkipped => {
                check.ranked(Precedence::TurnedDown)
            }
            _ => check.ranked(Precedence::Owed),
        }
    };
    let mut worst_at = |at: Option<Timestamp>, is_meant: &dyn Fn(&Event) -> bool| -> Result<Option<Check>> {
        let meant = events.iter().filter(|event| Some(event.at()) == at && is_meant(event));
        let worst = meant.map(|event| (weighed(event), event)).min_by_key(|(check, _)| check.rank());
        worst.map(|(check, event)| groups::with_action(tx, automation, check, event)).transpose()
    };

    let selection = worst_at(Some(latest.at()), &|event| !event.fate.is_selected())?
        .unwrap_or_else(|| latest.showing(Check::fine(format!("{} matched.", latest.summary))));
    let stopped = worst_at(last_selected, &|event| event.fate.is_selected() && !event.fate.has_started())?;
    let guards = stopped.or_else(|| passed(events));
    // Decide again can give an old event the newest run.
    let with_runs = events.iter().filter(|event| event.fate.has_started());
    let last_run = with_runs.filter_map(|event| Some((&event.run.as_ref()?.id, event.at()))).max();
    let run = worst_at(last_run.map(|(_, at)| at), &|event| event.fate.has_started() && event.run.is_some())?;

    let answers = [
        (Some(selection), "Did it select the latest event?"),
        (guards, "Did the last one it selected pass the guards?"),
        (run, "Did its run go well?"),
    ];
    Ok(answers.into_iter().filter_map(|(check, question)| Some(check?.answering(question))).collect())
}

/// The check of the guards, when the last events that the automation selected have all started.
fn passed(events: &[Event]) -> Option<Check> {
    let started = || events.iter().filter(|event| event.fate.has_started());
    let last_news = events.first()?.at();
    // What was sent again while it had no run was no repeat.
    let resent = started().filter(|event| {
        event.last_sent_at > last_news
            && event.run.as_ref().is_none_or(|run| event.last_sent_at > run.created_at)
    });
    let Some(repeat) = resent.max_by_key(|event| event.last_sent_at) else {
        return started().next().map(|event| event.showing(Check::fine(&event.reason)));
    };
    let finding = sentence![
        format!("{} was sent again. Already decided: it has had its run since it came at ", repeat.summary),
        repeat.arrived_at,
        "."
    ];
    let check = Check::blocked(TraceResult::Duplicate.as_str(), finding, fixes::DUPLICATE);
    let check =
        Check { status: CheckStatus::Warning, at: Some(repeat.last_sent_at), ..repeat.showing(check) };
    Some(check.routine().ranked(Precedence::Repeat))
}

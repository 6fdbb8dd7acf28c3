//! What to say and what to do about each thing that can become of an event.

use super::events::{Event, Fate, lets_through};
use super::{Check, page};
use crate::domain::clause::{Clause, ValueFault};
use crate::domain::guards::DecisionCause;
use crate::domain::guards::holding::HeldFor;
use crate::domain::outcome::{Outcome, RunStatus};
use crate::domain::sentence::{Sentence, sentence};
use crate::domain::trace::TraceResult;
use crate::engine::prospects::Prospect;
use crate::explain::prelude::*;
use crate::manage::second_chances::Outlook;

pub(super) const SHADOWED: &str =
    "Only the oldest automation that matches acts. Narrow the older one's filters, or switch it off.";
pub(super) const DUPLICATE: &str =
    "Nothing is decided twice. If it is a new event, have the sender give it a new id.";

const EARLIER: &str = " What stopped it earlier: ";

/// What became of the event, and what stands in its way now.
pub(super) fn of_event(automation: &Automation, event: &Event) -> Check {
    if event.fate.has_started() {
        return event.showing(of_run(event));
    }
    let finding = sentence![format!("{}. ", event.summary), &event.reason];
    let past = obstacle(automation, event.fate, event.cause.as_ref(), finding, event.clauses.clone());
    event.showing(match &event.outlook {
        None => past,
        Some(Outlook::Known(prospect)) => as_it_is_now(automation, event, past, prospect),
        Some(Outlook::NoBody) => without_body(event, past),
        Some(Outlook::NotTried) => Check {
            finding: past
                .finding
                .clone()
                .and(" It was not tried again, since newer events' bodies were too large."),
            fix: Some("Ask about this event alone, by its id.".to_owned()),
            fix_at: None,
            ..past.into_warning()
        },
    })
}

fn without_body(event: &Event, past: Check) -> Check {
    let untold = ": its body is not kept, so Sluicegate cannot tell whether it would pass now.";
    let sending = match event.fate {
        Fate::Decided(outcome) if !outcome.is_retaken_by_redelivery() => "as a new event",
        _ => "again",
    };
    // The checks of the set-up say whether a switch is still off.
    let was_off = matches!(event.fate, Fate::PassedOver(TraceResult::Disabled | TraceResult::SwitchedOff));
    Check {
        finding: sentence![&event.summary, untold, EARLIER, &event.reason],
        fix: Some(format!(
            "Without its body it cannot be taken again. See that the settings suit the events to come, \
             and have the sender send this one {sending}."
        )),
        fix_at: past.fix_at.clone().filter(|_| !was_off),
        ..past.into_warning()
    }
}

fn as_it_is_now(automation: &Automation, event: &Event, past: Check, prospect: &Prospect) -> Check {
    let now = |reason: Sentence| {
        sentence![&event.summary, " would be stopped now. ", reason, EARLIER, &event.reason]
    };
    let fate = event.standing();
    let check = match prospect {
        Prospect::Decided { cause, .. } if lets_through(cause) => return mended(event, past, cause),
        Prospect::Decided { cause, .. } => {
            let reason = cause.explanation();
            // Only the words are compared, since a stored cause has its times less precisely.
            let is_as_it_was =
                event.cause.as_ref().is_some_and(|was| *was.underlying().explanation() == *reason);
            let finding = if is_as_it_was { past.finding.clone() } else { now(reason) };
            obstacle(automation, fate, Some(cause), finding, Vec::new())
        }
        Prospect::PassedOver { reason, .. } if fate == Fate::Unfit(ValueFault::NotKept) => {
            let finding =
                sentence![&event.summary, " cannot be judged again. ", reason, EARLIER, &event.reason];
            obstacle(automation, fate, None, finding, Vec::new())
        }
        Prospect::PassedOver { reason, clauses, .. } => {
            let failed = Vec::from_iter(clauses.iter().filter(|clause| !clause.holds).cloned());
            let rule = |clauses: &[Clause]| {
                clauses.first().map(|first| (first.clause.clone(), first.expected.clone()))
            };
            match fate == event.fate && (failed.is_empty() || rule(&failed) == rule(&event.clauses)) {
                true => past,
                false => obstacle(automation, fate, None, now(reason.into()), failed),
            }
        }
        Prospect::Duplicate => {
            let taken = " has started a run or is held, through another delivery or another automation.";
            let (finding, fix) =
                (sentence![&event.summary, taken], "Nothing needs doing, and nothing starts twice.");
            Check::blocked(fate.cause(), finding, fix).routine().into_warning()
        }
        Prospect::Refused(why) => Check {
            finding: sentence![&past.finding, " It cannot be taken again as things are. ", why],
            fix: Some("Once that is mended, it can be taken again here.".to_owned()),
            fix_at: past.fix_at.clone().filter(|_| event.decision_id.is_none()),
            ..past.into_warning()
        },
    };
    Check { would_pass: Some(false), ..check }
}

/// The check of an event that would get through if it were taken again.
fn mended(event: &Event, past: Check, cause: &DecisionCause) -> Check {
    let outlook: Sentence = match (cause.outcome(), event.decision_id.is_some()) {
        (Outcome::Started, true) => ".".into(),
        (Outcome::Started, false) => ", since it would be selected.".into(),
        _ if cause.held_for() == Some(HeldFor::Batch) => ", and be gathered into a batch.".into(),
        _ => sentence![", and wait its turn. ", cause.explanation()],
    };
    let fix = match event.fate {
        Fate::Decided(Outcome::Superseded | Outcome::Discarded | Outcome::Missed) => past.fix.clone(),
        Fate::Decided(Outcome::Quota) if cause.underlying().outcome() == Outcome::Quota => {
            Some(format!("Decide again, and it waits for room. {}", past.fix.as_deref().unwrap_or_default()))
        }
        _ if event.decision_id.is_some() => Some("Nothing needs changing, so decide again.".to_owned()),
        _ => Some("Replay it. Nothing needs changing.".to_owned()),
    };
    let finding = sentence![&event.summary, ": this would pass now", outlook, EARLIER, &event.reason];
    Check { finding, fix, fix_at: None, clauses: Vec::new(), would_pass: Some(true), ..past.into_warning() }
}

fn obstacle(
    automation: &Automation,
    fate: Fate,
    cause: Option<&DecisionCause>,
    finding: Sentence,
    clauses: Vec<Clause>,
) -> Check {
    let (fix, link) = match fate {
        Fate::Decided(outcome) => of_outcome(automation, outcome, cause),
        _ => of_selection(automation, fate),
    };
    let is_fault = matches!(
        fate,
        Fate::Unfit(_) | Fate::PassedOver(TraceResult::Refused) | Fate::Decided(Outcome::FailedToStart)
    );
    let check = Check { clauses, is_routine: !is_fault, ..Check::blocked(fate.cause(), finding, fix) };
    match link {
        Some((label, path)) => check.fixed_at(label, path),
        None => check,
    }
}

/// A fix in words, and the label and the path of the page where it is made.
type Advice = (&'static str, Option<(&'static str, String)>);

fn of_selection(automation: &Automation, fate: Fate) -> Advice {
    let at = |label, part| Some((label, page(&automation.id, part)));
    match fate {
        Fate::Unfit(ValueFault::Missing) => (
            "Compare the field's name with the delivery's body and correct it, then replay the event here.",
            at("Edit", "/edit"),
        ),
        Fate::Unfit(ValueFault::WrongType) => (
            "Choose a test that suits the type the sender gives this field, or put .* after a list to test its \
             items. Then replay the event here.",
            at("Edit", "/edit"),
        ),
        Fate::Unfit(ValueFault::NotKept) => {
            ("New calls are logged with their headers and query, so the next one can be judged.", None)
        }
        Fate::PassedOver(TraceResult::Filtered) => (
            "If it should have matched, widen that filter or condition, then replay the event here.",
            at("Edit", "/edit"),
        ),
        Fate::PassedOver(TraceResult::Shadowed) => {
            (SHADOWED, Some(("Open Automations", "/admin/automations".to_owned())))
        }
        Fate::PassedOver(TraceResult::Disabled | TraceResult::SwitchedOff) => {
            ("Switch it on, then replay the event here.", at("Open the automation", ""))
        }
        Fate::PassedOver(TraceResult::Duplicate) => (DUPLICATE, None),
        Fate::PassedOver(TraceResult::Refused) => {
            ("No event could be read from it. Once that is mended, have the sender send it again.", None)
        }
        _ => ("It does not act on such an event. If it should, choose another source.", at("Edit", "/edit")),
    }
}

fn of_outcome(automation: &Automation, outcome: Outcome, cause: Option<&DecisionCause>) -> Advice {
    let id = &automation.id;
    let (edit, held) =
        (Some(("Edit", page(id, "/edit"))), Some(("Open Held", format!("/held?automationId={id}"))));
    match (outcome, cause.map(DecisionCause::underlying)) {
        (Outcome::Started | Outcome::WouldStart | Outcome::Batched | Outcome::WouldBatch, _) => {
            ("Set its mode to live, then decide again here.", edit)
        }
        (Outcome::Precondition, _) => ("Once that no longer holds, decide again here.", None),
        (Outcome::Budget, Some(DecisionCause::Budget { is_automation: false, .. })) => (
            "Have an admin raise the organization's budget, then decide again here.",
            Some(("Open Spend", "/spend".to_owned())),
        ),
        (Outcome::Budget, _) => ("Raise the budget, then decide again here.", edit),
        (Outcome::OwnOutput, _) => (
            "A run's own output never starts another. Press Run if you want one.",
            Some(("Run", page(id, "/run"))),
        ),
        (Outcome::Loop, _) => (
            "Narrow the filters of one automation in the chain, so that runs stop setting each other off.",
            edit,
        ),
        (Outcome::SameSubject, cause) => (
            "One run is enough for a subject. For another, use Run again on the earlier run.",
            Some(match cause {
                Some(DecisionCause::SameSubject { earlier, .. }) if earlier.run != RunId::simulated() => {
                    ("Open the run", format!("/runs/{}", earlier.run))
                }
                _ => ("Its runs", format!("/runs?automationId={id}")),
            }),
        ),
        (Outcome::Cooldown, _) => (
            "Shorten the cooldown or wait for it to end, or let events wait their turn. Then decide again here.",
            edit,
        ),
        (Outcome::InFlight, Some(DecisionCause::SameRequest { .. })) => (
            "The earlier request does this work. To start afresh, let it end or cancel it, then decide again here.",
            Some(("Its runs", format!("/runs?automationId={id}"))),
        ),
        (Outcome::InFlight, _) => {
            ("Finish or cancel that run, or let events wait their turn. Then decide again here.", edit)
        }
        (Outcome::DailyCap, _) => {
            ("Raise the daily cap, or let events wait their turn. Then decide again here.", edit)
        }
        (Outcome::Quota, _) => (
            "Let runs finish, or have an admin raise the service's quota or the queue depth.",
            Some(("Open Runs", "/runs".to_owned())),
        ),
        (Outcome::FailedToStart, _) => {
            ("Mend the template or the automation's options, then decide again here.", edit)
        }
        (Outcome::Held, _) => match cause.and_then(DecisionCause::held_for) {
            _ if automation.failure_stop.is_some() => (
                "Switch the automation on, and it is decided in its turn.",
                Some(("Open the automation", page(id, ""))),
            ),
            Some(HeldFor::Pause) => ("End the pause.", Some(("Open pauses", "/pause".to_owned()))),
            Some(HeldFor::Batch) => {
                ("Nothing needs doing. Held says when its batch goes, and can start it sooner.", held)
            }
            Some(HeldFor::Fault) => (
                "An admin can find the cause in the server's log. Discard it to let those behind it go on.",
                held,
            ),
            Some(HeldFor::Lookup) => (
                "It is decided when the git host has answered. If that takes long, an admin can test the connection.",
                held,
            ),
            _ => ("It is decided when its wait is over. Change the limit to end the wait sooner.", held),
        },
        (Outcome::Superseded | Outcome::Discarded, _) => {
            ("Decide again, if this one should run after all.", None)
        }
        (Outcome::Missed, _) => {
            ("Decide again to run it now, and set the schedule to catch up after downtime.", None)
        }
    }
}

fn of_run(event: &Event) -> Check {
    let summary = &event.summary;
    let did = if event.fate == Fate::Decided(Outcome::Batched) { "is in the batch of" } else { "started" };
    let Some(run) = &event.run else { return Check::fine(format!("{summary} {did} a run.")) };
    let (what, fix) = match event.fate {
        Fate::RunFailed => (
            format!("the run failed. {}", run.error.as_deref().unwrap_or_default()),
            "Mend what made the step fail, then resume the run.",
        ),
        Fate::RunWaitingForBudget => (
            "the run is waiting for room in a monthly budget, which other runs have reserved.".to_owned(),
            "It goes on by itself when they have settled. Raise the budget to let more run at once.",
        ),
        Fate::RunWaiting => ("the run is waiting for a person.".to_owned(), "Answer it on its page."),
        Fate::RunSkipped => {
            ("every step's condition ruled that step out.".to_owned(), "Change the steps' conditions.")
        }
        _ => {
            let state = match run.status {
                RunStatus::Success => "succeeded",
                RunStatus::Cancelled => "was cancelled",
                _ => "is under way",
            };
            return Check::fine(format!("{summary} {did} a run, which {state}."));
        }
    };
    let check = Check::blocked(event.fate.cause(), format!("It did fire for {summary}, and {what}"), fix);
    check.fixed_at("Open the run", format!("/runs/{}", run.id)).into_warning()
}

//! What to do about each thing that can happen to a call or an event.

use super::{Check, CheckCause, page};
use crate::domain::clause::{Clause, ValueFault};
use crate::domain::guards::DecisionCause;
use crate::domain::guards::holding::HeldFor;
use crate::domain::outcome::Outcome;
use crate::domain::refusal::RefusalCause;
use crate::domain::signature::SignatureError;
use crate::domain::sources::Channel;
use crate::domain::trace::{TraceEntry, TraceResult};
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::deliveries::Delivery;
use crate::store::ledger::holds::Hold;
use crate::store::ledger::refusals::Refusal;
use crate::store::models::Automation;

pub(super) const SHADOWED: &str =
    "Only the oldest automation that matches acts. Narrow the older one's filters, or switch it off.";
pub(super) const DUPLICATE: &str =
    "Nothing is decided twice. If it is a new event, have the sender give it a new id.";

fn advice(cause: &RefusalCause) -> (CheckCause, &'static str) {
    use RefusalCause::*;
    match cause {
        BadSignature { fault: SignatureError::Mismatch, .. } | SecretMismatch => {
            (CheckCause::WrongSecret, "Give the sender the current secret. If it is lost, rotate it.")
        }
        BadSignature { fault: SignatureError::Stale, .. } => (
            CheckCause::StaleTimestamp,
            "Set the sender's clock right, and have it sign just before it sends.",
        ),
        BadSignature { fault: SignatureError::Missing, .. } | SecretMissing => {
            (CheckCause::Unsigned, "Set the secret at the sender, so that it signs its calls.")
        }
        BadSignature { fault: SignatureError::Malformed, .. } => {
            (CheckCause::Unsigned, "Check that the endpoint's scheme is the one the sender signs with.")
        }
        ProofFailed { .. } => {
            (CheckCause::WrongSecret, "Have the sender send that proof, made with the current secret.")
        }
        NoSigningSecret => (CheckCause::Unsigned, "Generate a signing secret on the template's page."),
        RateLimited { .. } => {
            (CheckCause::RateLimited, "Raise the endpoint's calls a minute, or have the sender try again.")
        }
        BodyTooLarge { .. } => (CheckCause::TooLarge, "Raise the endpoint's largest body."),
        AddressNotAllowed => {
            (CheckCause::AddressRefused, "Add the sender's address to the endpoint's allowed addresses.")
        }
        MethodNotAllowed { .. } => {
            (CheckCause::TurnedAway, "Have the sender use a method that the hook takes.")
        }
        BodyTooSlow { .. } => {
            (CheckCause::TurnedAway, "Check the sender's connection, and have it send the call again.")
        }
        TooManySlowBodies => (
            CheckCause::TurnedAway,
            "The server was busy with slow uploads. Have the sender try again, or send faster.",
        ),
        NoRoomForBody => (
            CheckCause::TurnedAway,
            "Have the sender try again. If it goes on, check the server's space for temporary files.",
        ),
        SecretUnreadable => (
            CheckCause::TurnedAway,
            "An admin can start the server with the right master key. Or rotate the secret.",
        ),
    }
}

/// A row that was stored without its cause shows its sentence and gets no advice.
pub(super) fn refused(refusal: &Refusal) -> Check {
    let (obstacle, fix) = refusal.cause.as_deref().map(advice).unzip();
    let path = format!("/endpoints/{}", refusal.endpoint_id);
    let finding = match refusal.calls {
        1 => format!("The latest call was turned away. {}", refusal.reason),
        calls => format!("The latest call was turned away, one of {calls} in that hour. {}", refusal.reason),
    };
    let check = obstacle.unwrap_or(CheckCause::TurnedAway).found(finding, "");
    let check = Check { fix: fix.map(str::to_owned), ..check }.fixed_at("Open the endpoint", &path);
    check.shown_by("Refused calls", path, refusal.last_at)
}

pub(super) fn nothing_arrived(automation: &Automation) -> &'static str {
    match automation.whens().first().map(|when| when.source().descriptor().channel) {
        Some(Channel::Repository) => {
            "Check that the repository's webhook has this server's URL, and sends these events."
        }
        Some(Channel::Call) => "It starts only when called. Press Run, or call its hook or the API.",
        Some(Channel::Poll) => {
            "It acts on what comes due or turns up after it is saved. Check its schedule or query."
        }
        Some(Channel::Tracker) => {
            "Check that its query finds a new issue, or that Jira's webhook reaches this server."
        }
        _ => "Check that the sender has the right URL and can reach this server.",
    }
}

pub(super) fn passed_over(automation: &Automation, delivery: &Delivery, entry: &TraceEntry) -> Check {
    let failed: Vec<Clause> = entry.clauses.iter().filter(|clause| !clause.holds).cloned().collect();
    let fault = failed.first().and_then(|clause| clause.fault);
    let (finding, result) = (format!("{}. {}", delivery.summary, entry.reason), entry.result.as_str());
    let edit = |check: Check| check.fixed_at("Edit", page(&automation.id, "/edit"));
    let check = match entry.result {
        TraceResult::Filtered if fault == Some(ValueFault::Missing) => edit(CheckCause::MissingValue.found(
            finding,
            "Compare the field's name with the delivery's body and correct it, then replay the delivery.",
        )),
        TraceResult::Filtered if fault == Some(ValueFault::WrongType) => edit(CheckCause::WrongType.found(
            finding,
            "Choose a test that suits the type the sender gives this field, then replay the delivery.",
        )),
        TraceResult::Filtered => edit(Check::blocked(
            result,
            finding,
            "If it should have matched, widen that filter or condition, then replay the delivery.",
        )),
        TraceResult::Shadowed => {
            Check::blocked(result, finding, SHADOWED).fixed_at("Open Automations", "/admin/automations")
        }
        TraceResult::Disabled | TraceResult::SwitchedOff => {
            Check::blocked(result, finding, "Switch it on, then replay the delivery.")
        }
        TraceResult::Refused => {
            Check::blocked(result, finding, "Mend that, and have the sender send it again.")
        }
        _ => edit(Check::blocked(
            result,
            finding,
            "Nothing that it listens for has come. Have the sender send those events, or choose another source.",
        )),
    };
    Check {
        clauses: failed,
        is_routine: entry.result != TraceResult::Refused && check.cause == Some(result),
        ..check
    }
}

pub(super) fn not_started(automation: &Automation, decision: &Decision, hold: Option<Hold>) -> Check {
    let (id, again) = (&automation.id, format!("/admin/decisions/{}", decision.id));
    let (edit, again) = (("Edit", page(id, "/edit")), ("Decide again", again));
    let held_for = hold.map(|hold| hold.held_for);
    let cause = decision.cause.as_deref().map(DecisionCause::underlying);
    let is_same_request = matches!(cause, Some(DecisionCause::SameRequest { .. }));
    let (fix, (label, path)) = match decision.outcome {
        Outcome::Started | Outcome::WouldStart => {
            ("Once it is live, decide again or replay what it observed.", again)
        }
        Outcome::Precondition => ("Once that no longer holds, decide again.", again),
        Outcome::Budget => ("Raise the budget, then decide again.", again),
        Outcome::OwnOutput => {
            ("A run's own output never starts another. Press Run if you want one.", ("Run", page(id, "/run")))
        }
        Outcome::Loop => (
            "Narrow the filters of one automation in the chain, so that runs stop setting each other off.",
            edit,
        ),
        Outcome::SameSubject => (
            "One run is enough for a subject. For another, use Run again on the earlier run.",
            ("Its runs", format!("/runs?automationId={id}")),
        ),
        Outcome::Cooldown => {
            ("Shorten the cooldown, or let events wait their turn instead of being dropped.", edit)
        }
        Outcome::InFlight if is_same_request => (
            "The earlier request does this work. To start afresh, let it end or cancel it, then decide again.",
            again,
        ),
        Outcome::InFlight => {
            ("Finish or cancel that run, or let events wait their turn instead of being dropped.", edit)
        }
        Outcome::DailyCap => {
            ("Raise the daily cap, or let events wait their turn instead of being dropped.", edit)
        }
        Outcome::Quota => (
            "Let runs finish, or have an admin raise the service's quota or the queue depth.",
            ("Open Runs", "/runs".to_owned()),
        ),
        Outcome::FailedToStart => ("Mend the template or the automation's options, then decide again.", edit),
        Outcome::Held if automation.failure_stop.is_some() => (
            "Switch the automation on, and it is decided in its turn.",
            ("Open the automation", page(id, "")),
        ),
        Outcome::Held if held_for == Some(HeldFor::Fault) => (
            "An admin can find the cause in the server's log. Discard it to let those behind it go on.",
            ("Open Held", format!("/held?automationId={id}")),
        ),
        Outcome::Held if held_for == Some(HeldFor::Lookup) => (
            "It is decided when the git host has answered. If that takes long, an admin can test the connection.",
            ("Open Held", format!("/held?automationId={id}")),
        ),
        Outcome::Held => (
            "It is decided when its wait is over. Change the limit to end the wait sooner.",
            ("Open Held", format!("/held?automationId={id}")),
        ),
        Outcome::Superseded | Outcome::Discarded => {
            ("Decide again, if this one should run after all.", again)
        }
        Outcome::Missed => {
            ("Decide again to run it now, and set the schedule to catch up after downtime.", again)
        }
    };
    let check = Check::blocked(decision.outcome.as_str(), &decision.reason, fix).fixed_at(label, path);
    if decision.outcome == Outcome::FailedToStart { check } else { check.routine() }
}

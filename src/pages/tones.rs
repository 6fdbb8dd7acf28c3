//! The colour and the words of each badge.

use super::listing::Choices;
use crate::domain::guards::holding::HeldFor;
use crate::domain::outcome::{Outcome, RunStatus, StepStatus};
use crate::domain::runs::WaitingFor;
use crate::domain::trace::TraceResult;
use crate::explain::needs::AttentionKind;
use crate::explain::why_not::{Check, CheckStatus};
use crate::store::ledger::alerts::AlertKind;

/// The tone of a meter that shows how much of a budget is used.
pub fn usage_tone(used: f64, budget: f64) -> &'static str {
    match used {
        _ if used >= budget => "bad",
        _ if used >= 0.8 * budget => "warn",
        _ => "busy",
    }
}

/// What became of an event: the outcome if the guards decided, else how far it got.
pub fn result_badge(result: TraceResult, outcome: Option<Outcome>) -> (&'static str, &'static str) {
    outcome.filter(|_| result == TraceResult::Decided).map_or(result.badge(), |outcome| outcome.badge())
}

/// A select's options for these values, each in the words of its badge.
pub fn badge_choices<T: Badge + ToString>(values: &[T]) -> Choices {
    values.iter().map(|value| (value.to_string(), value.words().to_owned())).collect()
}

/// A status or an outcome that pages show as a badge.
pub trait Badge {
    /// The tone and the text.
    fn badge(&self) -> (&'static str, &'static str);

    fn tone(&self) -> &'static str {
        self.badge().0
    }

    fn words(&self) -> &'static str {
        self.badge().1
    }
}

impl Badge for Outcome {
    fn badge(&self) -> (&'static str, &'static str) {
        match self {
            Self::Started => ("good", "Started"),
            Self::WouldStart => ("busy", "Would start"),
            Self::Batched => ("good", "Batched"),
            Self::WouldBatch => ("busy", "Would be batched"),
            Self::Precondition => ("muted", "Precondition"),
            Self::OwnOutput => ("muted", "Own output"),
            Self::Loop => ("warn", "Loop"),
            Self::Held => ("busy", "Held"),
            Self::Superseded => ("muted", "Superseded"),
            Self::Discarded => ("muted", "Discarded"),
            Self::Missed => ("warn", "Missed"),
            Self::SameSubject => ("muted", "Same subject"),
            Self::Budget => ("warn", "Over budget"),
            Self::Cooldown => ("warn", "Cooldown"),
            Self::InFlight => ("warn", "In flight"),
            Self::DailyCap => ("warn", "Daily cap"),
            Self::Quota => ("warn", "Over quota"),
            Self::FailedToStart => ("bad", "Failed to start"),
        }
    }
}

impl Badge for RunStatus {
    fn badge(&self) -> (&'static str, &'static str) {
        match self {
            Self::Queued => ("busy", "Queued"),
            Self::Running => ("busy", "Running"),
            Self::Waiting => ("warn", "Waiting"),
            Self::Success => ("good", "Succeeded"),
            Self::Failed => ("bad", "Failed"),
            Self::TimedOut => ("bad", "Timed out"),
            Self::Skipped => ("muted", "Skipped"),
            Self::Cancelled => ("muted", "Cancelled"),
        }
    }
}

impl Badge for StepStatus {
    fn badge(&self) -> (&'static str, &'static str) {
        match self {
            Self::Running => ("busy", "Running"),
            Self::Retrying => ("warn", "Retrying"),
            Self::Waiting => ("warn", "Waiting"),
            Self::Unknown => ("warn", "Outcome unknown"),
            Self::Skipped => ("muted", "Skipped"),
            Self::Cancelled => ("muted", "Cancelled"),
            Self::Success => ("good", "Succeeded"),
            Self::Failed => ("bad", "Failed"),
        }
    }
}

impl Badge for WaitingFor {
    fn badge(&self) -> (&'static str, &'static str) {
        match self {
            Self::Approval => ("warn", "Waiting for approval"),
            Self::OutcomeUnknown => ("warn", "Waiting to hear whether a step happened"),
            Self::Retry => ("muted", "Waiting to try a step again"),
            Self::Timer => ("muted", "Waiting for a timer"),
            Self::Pause => ("muted", "Waiting for a pause to end"),
            Self::Slot => ("muted", "Waiting for a free slot"),
            Self::Turn => ("muted", "Waiting for its turn"),
            Self::Budget => ("muted", "Waiting for room in a budget"),
            Self::Workflow => ("muted", "Waiting for a Temporal workflow"),
        }
    }
}

impl Badge for HeldFor {
    fn badge(&self) -> (&'static str, &'static str) {
        match self {
            Self::Pause => ("warn", "Pause"),
            Self::Debounce => ("busy", "Quiet period"),
            Self::Batch => ("busy", "Batch"),
            Self::Lookup => ("busy", "Git host"),
            Self::Turn => ("busy", "Its turn"),
            Self::Limit => ("warn", "Limit"),
            Self::SwitchedOff => ("bad", "Switched off"),
            Self::Fault => ("bad", "Fault"),
        }
    }
}

impl Badge for AlertKind {
    fn badge(&self) -> (&'static str, &'static str) {
        match self {
            Self::Approval => ("warn", "Approval"),
            Self::OutcomeUnknown => ("warn", "Outcome unknown"),
            Self::SwitchedOff => ("bad", "Switched off"),
            Self::DailyCap => ("warn", "Daily cap"),
            Self::Budget => ("warn", "Budget"),
            Self::Silence => ("warn", "Silence"),
            Self::Stalled => ("bad", "Stalled"),
            Self::RunFailed => ("bad", "Runs failed"),
            Self::FailedToStart => ("bad", "Failed to start"),
            Self::Retrying => ("warn", "Retrying"),
            Self::Dropped => ("bad", "Events dropped"),
            Self::Refused => ("bad", "Calls refused"),
            Self::Retired => ("bad", "App retired"),
            Self::Backlog => ("warn", "Events waiting"),
            Self::ReplyLost => ("warn", "Reply not sent"),
        }
    }
}

impl Badge for AttentionKind {
    fn badge(&self) -> (&'static str, &'static str) {
        self.alert_kind().badge()
    }
}

impl Badge for Check {
    fn badge(&self) -> (&'static str, &'static str) {
        match self.status {
            CheckStatus::Blocked if self.is_routine => ("warn", "In the way"),
            CheckStatus::Blocked => ("bad", "In the way"),
            CheckStatus::Warning => ("warn", "May be in the way"),
            CheckStatus::Fine => ("good", "Fine"),
        }
    }
}

impl Badge for TraceResult {
    fn badge(&self) -> (&'static str, &'static str) {
        match self {
            Self::Decided => ("good", "Decided"),
            Self::Duplicate => ("muted", "Duplicate"),
            Self::Filtered => ("muted", "Filtered"),
            Self::Shadowed => ("muted", "Shadowed"),
            Self::Ignored => ("muted", "Ignored"),
            Self::Disabled => ("warn", "Automation off"),
            Self::SwitchedOff => ("warn", "Source off"),
            Self::Refused => ("bad", "Refused"),
        }
    }
}

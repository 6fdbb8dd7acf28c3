//! How a request stands, as far as anyone who reads the issue may know. Nothing here holds a name, an amount or an
//! error's text, so none can reach a comment.

use std::time::Duration;

use crate::domain::failure::FailureCause;
use crate::domain::guards::DecisionCause;
use crate::domain::outcome::RunStatus;
use crate::domain::runs::WaitingFor;
use crate::domain::steps::StepKind;
use crate::domain::string_enum::string_enum;
use crate::domain::time::Timestamp;

/// How a request stands.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Stage {
    Held(Wait),
    Dropped(DropReason),
    Superseded,
    Queued,
    Working,
    AwaitingApproval,
    /// A person must say whether an interrupted step happened.
    AwaitingMaintainer,
    Paused,
    Done(Publication),
    Cancelled {
        cancellation: Cancellation,
        publication: Publication,
    },
    Failed {
        failure: Failure,
        publication: Publication,
    },
}

/// What a held request waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    Cooldown(Timestamp),
    DailyCap(Timestamp),
    Quiet(Timestamp),
    EarlierRun,
    EarlierRequests,
    Room,
    Pause,
    SwitchedOff,
}

/// Why a request starts no run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DropReason {
    Refused(Refusal),
    Budget,
    Limit,
    NotSetUp,
    Discarded,
    SwitchedOff,
    /// The same work has been asked for already, or the event is a run's own doing.
    Repeat,
    /// The automation does not select it after all, or the git host could not confirm that it does.
    NotSelected,
}

string_enum! {
    /// Which precondition a request does not meet.
    Refusal {
        NotLinked = "NOT_LINKED",
        /// The pull request is closed, or comes from a fork.
        CannotPush = "CANNOT_PUSH",
        Other = "OTHER",
    }
}

/// What a run has published so far.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Publication {
    /// It has not come to a step that publishes.
    #[default]
    None,
    NothingChanged,
    PullRequest(Pushed),
}

/// A run's latest push to a pull request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pushed {
    pub number: u64,
    pub url: String,
    pub commit: String,
    /// Whether the run's record says that this very commit passed its checks.
    pub is_verified: bool,
}

/// Why a run was cancelled, if it was.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cancellation {
    Stopped,
    Rejected,
    /// The pull request was merged or closed while its feedback waited.
    NoLongerOpen,
}

/// What may be said of a run's failure.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Failure {
    pub cause: Option<FailureCause>,
    pub step: Option<StepKind>,
    pub is_change_kept: bool,
}

/// What a run's records say of it.
#[derive(Debug, Clone)]
pub struct RunProgress {
    pub status: RunStatus,
    pub waiting_for: Option<WaitingFor>,
    pub publication: Publication,
    /// Whether it has come to a step that waits for its pull request to be merged.
    pub awaits_merge: bool,
    pub cancellation: Cancellation,
    pub failure: Failure,
}

impl Stage {
    /// The stage of a request that has no run. It is `None` while the git host is asked about it, and for an automation
    /// that only observes. `refusal` matters only if a precondition is not met.
    pub fn of_decision(cause: &DecisionCause, refusal: Refusal) -> Option<Self> {
        use DecisionCause::*;
        let (held, dropped) = (|wait| Some(Self::Held(wait)), |reason| Some(Self::Dropped(reason)));
        match cause {
            Started { .. } => Some(Self::Queued),
            // A request is never gathered into a batch.
            Gathering { .. } | StartedBatch { .. } | Batched { .. } | WouldBatch => None,
            WouldStart { .. } | AwaitingHost { .. } | RetryingHost { .. } => None,
            Released { cause, .. } => Self::of_decision(cause, refusal),
            AwaitingLimit(limit) => held(Wait::for_limit(limit)),
            Debouncing { until } => held(Wait::Quiet(*until)),
            BehindOthers { .. } | BehindEarlier | PlaceGivenBack => held(Wait::EarlierRequests),
            ReleaseFailed { .. } => held(Wait::Room),
            Paused { .. } => held(Wait::Pause),
            OffAfterFailures { .. } => held(Wait::SwitchedOff),
            Replaced { .. } | NewerIsWaiting(_) | NewerWasBehind => Some(Self::Superseded),
            Precondition { .. } => dropped(DropReason::Refused(refusal)),
            Budget { .. } => dropped(DropReason::Budget),
            Cooldown { .. } | InFlight { .. } | DailyCap { .. } => dropped(DropReason::Limit),
            ServiceQuota { .. } | QueueFull { .. } | TooManyHeld => dropped(DropReason::Limit),
            FailedToStart { .. } => dropped(DropReason::NotSetUp),
            DiscardedBy { .. } => dropped(DropReason::Discarded),
            SwitchedOffBy { .. } | DeletedBy { .. } | FailureStreak { .. } => {
                dropped(DropReason::SwitchedOff)
            }
            SameSubject { .. } | SameRequest { .. } => dropped(DropReason::Repeat),
            OwnOutput { .. } | OwnTransition { .. } | Loop { .. } => dropped(DropReason::Repeat),
            HostUnreachable { .. } | RuledOutByHost { .. } | NotReleasable { .. } => {
                dropped(DropReason::NotSelected)
            }
            Missed { .. } | SuppressedByRule { .. } => dropped(DropReason::NotSelected),
        }
    }

    pub fn of_run(run: RunProgress) -> Self {
        let RunProgress { status, waiting_for, publication, awaits_merge, cancellation, failure } = run;
        match (status, waiting_for) {
            (RunStatus::Failed | RunStatus::TimedOut, _) => Self::Failed { failure, publication },
            (RunStatus::Cancelled, _) => Self::Cancelled { cancellation, publication },
            (RunStatus::Success | RunStatus::Skipped, _) => Self::Done(publication),
            (_, Some(WaitingFor::Approval)) => Self::AwaitingApproval,
            (_, Some(WaitingFor::OutcomeUnknown)) => Self::AwaitingMaintainer,
            // The wait for a merge may take weeks, and what was asked for is done by then.
            _ if awaits_merge && publication != Publication::None => Self::Done(publication),
            (_, Some(WaitingFor::Pause)) => Self::Paused,
            (RunStatus::Queued, _) | (_, Some(WaitingFor::Slot | WaitingFor::Turn | WaitingFor::Budget)) => {
                Self::Queued
            }
            _ => Self::Working,
        }
    }

    /// Whether it is worth a comment to somebody who has not had one. Any stage is written into a comment that exists.
    pub fn is_news(&self) -> bool {
        !matches!(self, Self::Superseded | Self::Dropped(DropReason::Repeat | DropReason::NotSelected))
    }
}

impl Wait {
    fn for_limit(limit: &DecisionCause) -> Self {
        match limit {
            DecisionCause::Cooldown { earlier, seconds, .. } => {
                Self::Cooldown(earlier.at + Duration::from_secs(*seconds))
            }
            DecisionCause::DailyCap { next_at, .. } => Self::DailyCap(*next_at),
            DecisionCause::InFlight { .. } | DecisionCause::SameRequest { .. } => Self::EarlierRun,
            _ => Self::Room,
        }
    }
}

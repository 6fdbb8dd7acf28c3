//! One question that Why not? asks, and its answer.

use crate::domain::clause::Clause;
use crate::domain::sentence::Sentence;
use crate::domain::string_enum::string_enum;
use crate::explain::prelude::*;
use crate::manage::second_chances::EventRef;

string_enum! {
    /// How much a check stands in the way, worst first.
    CheckStatus {
        Blocked = "BLOCKED",
        /// What the check found may be the cause, or was until lately.
        Warning = "WARNING",
        Fine = "OK",
    }
}

string_enum! {
    /// The causes that are neither a decision's outcome nor a delivery's result.
    CheckCause {
        Off = "AUTOMATION_OFF",
        OffAfterFailures = "OFF_AFTER_FAILURES",
        TeamInactive = "TEAM_INACTIVE",
        RepositoryInactive = "REPOSITORY_INACTIVE",
        SourceOff = "SOURCE_OFF",
        EndpointOff = "ENDPOINT_OFF",
        NoRepository = "NO_REPOSITORY",
        NoHook = "NO_HOOK",
        Paused = "PAUSED",
        Observing = "OBSERVING",
        CannotStart = "CANNOT_START",
        SetUp = "SET_UP",
        OutOfMoney = "BUDGET_SPENT",
        Stalled = "POLL_STALLED",
        DoubtfulFilter = "DOUBTFUL_FILTER",
        NothingArrived = "NOTHING_ARRIVED",
        Silent = "SILENT",
        WrongSecret = "WRONG_SECRET",
        StaleTimestamp = "STALE_TIMESTAMP",
        Unsigned = "SIGNATURE_MISSING",
        RateLimited = "RATE_LIMITED",
        TooLarge = "TOO_LARGE",
        AddressRefused = "ADDRESS_NOT_ALLOWED",
        TurnedAway = "TURNED_AWAY",
        MissingValue = "MISSING_VALUE",
        WrongType = "WRONG_TYPE",
        NotKept = "NOT_KEPT",
        RunFailed = "RUN_FAILED",
        RunWaiting = "RUN_WAITING",
        RunSkipped = "RUN_SKIPPED",
    }
}

/// A link to a page of the dashboard.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Link {
    pub label: &'static str,
    pub path: String,
}

/// A request that takes events again: post `events` to `path`.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[schemars(rename = "WhyNotAction")]
pub struct Action {
    pub label: &'static str,
    pub path: String,
    pub events: Vec<EventRef>,
    /// What to know first, such as that a newer event has already run.
    pub caution: Option<Sentence>,
}

/// Which of two checks with the same status is the better answer. The first is the best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precedence {
    SetUp,
    /// The latest event is still owed its run.
    Owed,
    FailedRun,
    /// A filter or a rule turned the latest event down, as it was set up to.
    TurnedDown,
    Earlier,
    Repeat,
}

/// One question that Why not? asks, with what it found and how to fix that.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    pub question: &'static str,
    pub status: CheckStatus,
    /// What stands in the way, an outcome or a delivery's result.
    pub cause: Option<&'static str>,
    pub finding: Sentence,
    /// The clauses that failed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub clauses: Vec<Clause>,
    /// When it happened, if it is about something that did.
    pub at: Option<Timestamp>,
    pub evidence: Option<Link>,
    pub fix: Option<String>,
    pub fix_at: Option<Link>,
    /// Whether the event would get its run if it were taken again now. Null if that cannot be told or does not apply.
    pub would_pass: Option<bool>,
    /// Set if the event would pass now, and the reader may take it again.
    pub action: Option<Action>,
    #[serde(skip)]
    pub(super) precedence: Precedence,
    /// Filters and guards stop events all day, and that is no fault.
    #[serde(skip)]
    pub is_routine: bool,
}

impl Check {
    pub(super) fn fine(finding: impl Into<Sentence>) -> Self {
        Self {
            question: "",
            status: CheckStatus::Fine,
            cause: None,
            finding: finding.into(),
            clauses: Vec::new(),
            at: None,
            evidence: None,
            fix: None,
            fix_at: None,
            would_pass: None,
            action: None,
            precedence: Precedence::SetUp,
            is_routine: false,
        }
    }

    pub(super) fn blocked(cause: &'static str, finding: impl Into<Sentence>, fix: impl Into<String>) -> Self {
        Self {
            status: CheckStatus::Blocked,
            cause: Some(cause),
            fix: Some(fix.into()),
            ..Self::fine(finding)
        }
    }

    pub(super) fn answering(self, question: &'static str) -> Self {
        Self { question, ..self }
    }

    pub(super) fn routine(self) -> Self {
        Self { is_routine: true, ..self }
    }

    pub(super) fn ranked(self, precedence: Precedence) -> Self {
        Self { precedence, ..self }
    }

    /// The best answer has the lowest rank.
    pub(super) fn rank(&self) -> (CheckStatus, Precedence) {
        (self.status, if self.status == CheckStatus::Fine { Precedence::SetUp } else { self.precedence })
    }

    pub(super) fn into_warning(self) -> Self {
        Self { status: self.status.max(CheckStatus::Warning), ..self }
    }

    pub(super) fn fixed_at(self, label: &'static str, path: impl Into<String>) -> Self {
        Self { fix_at: Some(Link { label, path: path.into() }), ..self }
    }

    pub(super) fn shown_by(self, label: &'static str, path: String, at: Timestamp) -> Self {
        Self { evidence: Some(Link { label, path }), at: Some(at), ..self }
    }
}

impl CheckCause {
    pub(super) fn found(self, finding: impl Into<Sentence>, fix: impl Into<String>) -> Check {
        Check::blocked(self.as_str(), finding, fix)
    }
}

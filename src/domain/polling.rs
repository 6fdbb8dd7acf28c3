//! Why a poll failed.

use serde::{Deserialize, Serialize};

use super::problem::Problem;
use super::string_enum::string_enum;
use super::text::clip;
use super::time::Timestamp;

string_enum! {
    PollErrorCode {
        /// The source's switch is off for the team.
        SwitchedOff = "SWITCHED_OFF",
        /// The saved when can no longer be read.
        InvalidFilters = "INVALID_FILTERS",
        /// The poll was given up at its time limit.
        TimedOut = "TIMED_OUT",
        /// What was found could not start its run, and holds up what is behind it.
        StartFailed = "START_FAILED",
        /// The team is granted no Jira project.
        NoAllowedProjects = "NO_ALLOWED_PROJECTS",
        RepositoryInactive = "REPOSITORY_INACTIVE",
        /// A Jira filter's result is too long, or could not be read to its end.
        FilterTooBroad = "FILTER_TOO_BROAD",
        JqlRejected = "JQL_REJECTED",
        /// Jira cannot be reached, refuses the token, or failed to give an issue.
        TrackerUnavailable = "TRACKER_UNAVAILABLE",
        MailboxNotGranted = "MAILBOX_NOT_GRANTED",
        /// The password or the OAuth sign-in is missing or refused.
        MailboxSignIn = "MAILBOX_SIGN_IN",
        /// The server, the folder or a message could not be read.
        MailboxUnavailable = "MAILBOX_UNAVAILABLE",
        /// Something went wrong on this side, such as storage.
        Internal = "INTERNAL",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Stall")]
pub struct PollError {
    pub code: PollErrorCode,
    /// A sentence that every reader of the automation may see, with the fix if there is one.
    pub reason: String,
}

impl PollErrorCode {
    pub fn because(self, reason: impl AsRef<str>) -> PollError {
        PollError { code: self, reason: clip(reason.as_ref(), 500) }
    }
}

impl From<Problem> for PollError {
    fn from(problem: Problem) -> Self {
        PollErrorCode::Internal.because(problem.to_string())
    }
}

/// The error that a poll keeps failing with, and when it began to fail.
#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Stalled")]
pub struct PollStall {
    #[serde(flatten)]
    pub stall: PollError,
    /// The first of the polls in a row that have stalled, for whatever reason.
    pub since: Timestamp,
}

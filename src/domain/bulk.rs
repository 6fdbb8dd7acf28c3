//! Work on many runs or deliveries of one automation: what is asked, how far it has got, and how fast it may go.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ids::{DeliveryId, RunId};
use super::outcome::Outcome;
use super::resume::ResumeObstacle;
use super::runs::WaitingFor;
use super::string_enum::string_enum;
use super::time::Timestamp;
use super::trace::TraceResult;

/// How many of the runs that a job has resumed may be working, or about to, at once.
pub const MAX_WORKING: usize = 16;
/// How many may be working or retrying. A target that is still down therefore meets no more than these.
const MAX_UNSETTLED: usize = 100;

string_enum! {
    BulkKind {
        Resume = "RESUME",
        Replay = "REPLAY",
    }
}

string_enum! {
    BulkStatus {
        Running = "RUNNING",
        Done = "DONE",
        Stopped = "STOPPED",
    }
}

/// Which deliveries a bulk replay takes.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReplayScope {
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Replays only deliveries that the automation last gave this outcome.
    pub outcome: Option<Outcome>,
    /// Replays only deliveries that last got no further than this.
    pub result: Option<TraceResult>,
    /// Replays only deliveries that a limit or a budget dropped.
    #[serde(default)]
    pub limited: bool,
}

/// Whether a limit or a budget dropped the event.
pub fn is_limited(outcome: Outcome) -> bool {
    outcome.is_a_limit() || outcome == Outcome::Budget
}

/// What a job was asked to do.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum BulkTask {
    Resume { since: Option<Timestamp> },
    Replay(ReplayScope),
}

impl BulkTask {
    pub fn kind(&self) -> BulkKind {
        match self {
            Self::Resume { .. } => BulkKind::Resume,
            Self::Replay(_) => BulkKind::Replay,
        }
    }
}

string_enum! {
    /// Why a replay leaves something out.
    ReplayObstacle with words -> &'static str {
        BodyNotKept = "BODY_NOT_KEPT" => "The delivery's body is not kept.",
        AlreadyStarted = "ALREADY_STARTED" => "It has started a run or is held, and nothing starts twice.",
    }
}

/// Why a job left something out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum SkipCause {
    Resume(ResumeObstacle),
    Replay(ReplayObstacle),
}

impl SkipCause {
    pub fn words(self) -> &'static str {
        match self {
            Self::Resume(obstacle) => obstacle.words(),
            Self::Replay(obstacle) => obstacle.words(),
        }
    }
}

/// What was left out for one cause.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Skips {
    pub cause: SkipCause,
    pub count: i64,
    /// The page of the first run or delivery among them.
    pub first: String,
}

/// How far a job has got. It is stored in the transaction that does the work, so each item is done once.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BulkProgress {
    /// How many runs or deliveries there are to look at, and how many it has looked at.
    pub total: i64,
    pub examined: i64,
    pub resumed: i64,
    /// How many of a replay's decisions have each outcome.
    pub decided: BTreeMap<Outcome, i64>,
    pub skips: Vec<Skips>,
    /// The last run or delivery that it has looked at.
    pub last_run: Option<RunId>,
    pub last_delivery: Option<DeliveryId>,
    /// The automation's newest run when the job began. Later ones are left out, or an automation that keeps failing
    /// would keep the job going for ever.
    pub newest_run: Option<RunId>,
    /// The runs that it has resumed and that were still working or retrying when it last looked.
    pub unsettled: Vec<RunId>,
}

impl BulkProgress {
    pub fn skip(&mut self, cause: SkipCause, path: String) {
        match self.skips.iter_mut().find(|skips| skips.cause == cause) {
            Some(skips) => skips.count += 1,
            None => self.skips.push(Skips { cause, count: 1, first: path }),
        }
    }

    pub fn skipped(&self) -> i64 {
        self.skips.iter().map(|skips| skips.count).sum()
    }

    pub fn remaining(&self) -> i64 {
        (self.total - self.examined).max(0)
    }
}

string_enum! {
    StopCause {
        /// Someone stopped it.
        Asked = "ASKED",
        /// The person who began it has lost the right to start the automation's runs.
        NotAllowed = "NOT_ALLOWED",
        AutomationOff = "AUTOMATION_OFF",
        /// Something else that would have refused the request.
        Refused = "REFUSED",
    }
}

/// Why a job ended before it had looked at everything.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct BulkStop {
    pub cause: StopCause,
    pub reason: String,
}

/// Whether an open run may call its target at any moment. One that waits for a person or a timer must not hold up a job.
pub fn is_unsettled(waiting_for: Option<WaitingFor>) -> bool {
    matches!(
        waiting_for,
        None | Some(
            WaitingFor::Retry | WaitingFor::Pause | WaitingFor::Slot | WaitingFor::Turn | WaitingFor::Budget
        )
    )
}

/// How many more runs a job may resume, given what each of its unsettled runs waits for.
pub fn room(unsettled: &[Option<WaitingFor>]) -> usize {
    let is_working = |what: &&Option<WaitingFor>| !matches!(what, Some(WaitingFor::Retry));
    let working = unsettled.iter().filter(is_working).count();
    MAX_WORKING.saturating_sub(working).min(MAX_UNSETTLED.saturating_sub(unsettled.len()))
}

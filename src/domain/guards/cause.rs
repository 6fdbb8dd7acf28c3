//! Why a decision came out as it did. The ledger stores the cause, and the outcome and the sentence follow from it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::holding::{HeldFor, MAX_HELD};
use super::{MAX_CHAIN, MAX_CHAINED_A_MINUTE, RunStart};
use crate::domain::chain::{Chain, ChainLink};
use crate::domain::ids::{DecisionId, RunId};
use crate::domain::jira::{IssueKey, Status};
use crate::domain::money::Usd;
use crate::domain::outcome::Outcome;
use crate::domain::sentence::{Part, Sentence, sentence, stored};
use crate::domain::text::{clip, counted};
use crate::domain::time::{Timestamp, span_in_words};

const MAX_SENTENCE_CHARS: usize = 2000;

/// The cause of a decision's outcome, with its facts. The names of variants and fields are stored.
///
/// A `detail` is a sentence from elsewhere, such as a source or a git host, which is only ever shown.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum DecisionCause {
    Started {
        caused_by: Option<ChainLink>,
    },
    WouldStart {
        caused_by: Option<ChainLink>,
    },
    /// It is the first event of a batch, which one run takes.
    StartedBatch {
        events: u32,
        observes: bool,
        /// When someone asked for the batch to start before its time.
        hurried_at: Option<Timestamp>,
    },
    Batched {
        run: RunId,
    },
    WouldBatch,
    Precondition {
        #[serde(with = "stored")]
        detail: Sentence,
    },
    HostUnreachable {
        detail: String,
    },
    Budget {
        payer: String,
        is_automation: bool,
        spent_of_budget: Option<(Usd, Usd)>,
        at: Timestamp,
    },
    OwnOutput {
        run: RunId,
        output: String,
    },
    OwnTransition {
        issue: IssueKey,
        status: Status,
        is_certain: bool,
    },
    Loop {
        run: RunId,
        chain: Chain,
        fault: LoopFault,
    },
    SameSubject {
        subject: String,
        earlier: RunStart,
    },
    Cooldown {
        scope: String,
        earlier: RunStart,
        seconds: u64,
    },
    InFlight {
        scope: String,
        earlier: RunStart,
    },
    SameRequest {
        scope: String,
        earlier: Option<RunStart>,
    },
    DailyCap {
        cap: u32,
        next_at: Timestamp,
    },
    ServiceQuota {
        service: String,
        open: i64,
        max_open: u32,
    },
    QueueFull {
        queued: i64,
        depth: u32,
    },
    TooManyHeld,
    FailedToStart {
        detail: String,
    },
    Missed {
        #[serde(with = "stored")]
        detail: Sentence,
    },
    Paused {
        #[serde(with = "stored")]
        detail: Sentence,
    },
    OffAfterFailures {
        failures: u32,
    },
    BehindEarlier,
    ReleaseFailed {
        detail: String,
    },
    Debouncing {
        until: Timestamp,
    },
    /// Only the first of a line is judged again when the window is edited, so only it names a time.
    Gathering {
        scope: String,
        until: Option<Timestamp>,
    },
    BehindOthers {
        scope: String,
    },
    AwaitingHost {
        question: String,
    },
    RetryingHost {
        detail: String,
        next_at: Timestamp,
    },
    AwaitingLimit(Box<Self>),
    Released {
        cause: Box<Self>,
        at: Timestamp,
    },
    Replaced {
        by: Option<DecisionId>,
    },
    NewerIsWaiting(DecisionId),
    NewerWasBehind,
    /// It had been superseded by one that the git host then did not confirm.
    PlaceGivenBack,
    DiscardedBy {
        person: String,
    },
    SwitchedOffBy {
        person: String,
    },
    DeletedBy {
        person: String,
    },
    FailureStreak {
        failures: u32,
    },
    SuppressedByRule {
        #[serde(with = "stored")]
        detail: Sentence,
    },
    RuledOutByHost {
        detail: String,
    },
    NotReleasable {
        detail: String,
    },
}

/// Which rule a chain of runs breaks.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum LoopFault {
    Cycle,
    TooDeep,
    TooFast,
}

impl DecisionCause {
    pub fn outcome(&self) -> Outcome {
        use DecisionCause::*;
        match self {
            Started { .. } | StartedBatch { observes: false, .. } => Outcome::Started,
            WouldStart { .. } | StartedBatch { observes: true, .. } => Outcome::WouldStart,
            Batched { .. } => Outcome::Batched,
            WouldBatch => Outcome::WouldBatch,
            Precondition { .. } | HostUnreachable { .. } => Outcome::Precondition,
            Budget { .. } => Outcome::Budget,
            OwnOutput { .. } | OwnTransition { .. } => Outcome::OwnOutput,
            Loop { .. } => Outcome::Loop,
            SameSubject { .. } => Outcome::SameSubject,
            Cooldown { .. } => Outcome::Cooldown,
            InFlight { .. } | SameRequest { .. } => Outcome::InFlight,
            DailyCap { .. } => Outcome::DailyCap,
            ServiceQuota { .. } | QueueFull { .. } | TooManyHeld => Outcome::Quota,
            FailedToStart { .. } => Outcome::FailedToStart,
            Missed { .. } => Outcome::Missed,
            Paused { .. } | Debouncing { .. } | BehindOthers { .. } | AwaitingLimit(_) => Outcome::Held,
            Gathering { .. } | AwaitingHost { .. } | RetryingHost { .. } => Outcome::Held,
            OffAfterFailures { .. } | BehindEarlier | PlaceGivenBack | ReleaseFailed { .. } => Outcome::Held,
            Released { cause, .. } => cause.outcome(),
            Replaced { .. } | NewerIsWaiting(_) | NewerWasBehind => Outcome::Superseded,
            DiscardedBy { .. } | SwitchedOffBy { .. } | DeletedBy { .. } | FailureStreak { .. } => {
                Outcome::Discarded
            }
            SuppressedByRule { .. } | RuledOutByHost { .. } | NotReleasable { .. } => Outcome::Discarded,
        }
    }

    /// What the decision waits for, if it is held.
    pub fn held_for(&self) -> Option<HeldFor> {
        Some(match self {
            Self::Paused { .. } => HeldFor::Pause,
            Self::Debouncing { .. } => HeldFor::Debounce,
            Self::Gathering { .. } => HeldFor::Batch,
            Self::BehindOthers { .. } | Self::PlaceGivenBack => HeldFor::Turn,
            Self::AwaitingHost { .. } | Self::RetryingHost { .. } => HeldFor::Lookup,
            Self::AwaitingLimit(_) | Self::BehindEarlier => HeldFor::Limit,
            Self::OffAfterFailures { .. } => HeldFor::SwitchedOff,
            Self::ReleaseFailed { .. } => HeldFor::Fault,
            _ => return None,
        })
    }

    pub(super) fn is_chained_too_fast(&self) -> bool {
        matches!(self, Self::Loop { fault: LoopFault::TooFast, .. })
    }

    /// The cause itself, or what the guards said if the decision waits that out or was held before.
    pub fn underlying(&self) -> &Self {
        match self {
            Self::AwaitingLimit(cause) | Self::Released { cause, .. } => cause,
            cause => cause,
        }
    }

    /// The run that the cause is about, if it names a real one.
    pub(super) fn run(&self) -> Option<&RunId> {
        use DecisionCause::*;
        let run = match self {
            OwnOutput { run, .. } | Loop { run, .. } => run,
            SameSubject { earlier, .. } | Cooldown { earlier, .. } | InFlight { earlier, .. } => &earlier.run,
            SameRequest { earlier, .. } => &earlier.as_ref()?.run,
            _ => return None,
        };
        Some(run).filter(|run| **run != RunId::simulated() && !run.is_status_comment())
    }

    /// The decision's reason as plain text, which is stored so that it can be searched.
    pub fn sentence(&self) -> String {
        clip(&self.explanation(), MAX_SENTENCE_CHARS)
    }

    /// The decision's reason, with the runs, decisions and times that it names.
    pub fn explanation(&self) -> Sentence {
        use DecisionCause::*;
        const ECHO: &str = "acting on it would answer our own output with more.";
        let passed = |caused_by: &Option<ChainLink>| {
            let link = caused_by.as_ref().map(|by| {
                sentence![" ", Part::run(&by.run_id, "A run"), " of ", &by.automation_name, " caused it."]
            });
            sentence!["Every guard passed.", link.unwrap_or_default()]
        };
        match self {
            Started { caused_by } => passed(caused_by),
            WouldStart { caused_by } => {
                passed(caused_by).and(" The automation only observes, so no run started.")
            }
            StartedBatch { events, observes, hurried_at } => {
                let events = counted(*events, "event");
                let rest = match observes {
                    true => {
                        format!("The automation only observes, so no run started for its batch of {events}.")
                    }
                    false => format!("One run took its batch of {events}."),
                };
                sentence![
                    "Every guard passed. ",
                    rest,
                    hurried_at.map_or("", |_| " Someone had it start early.")
                ]
            }
            Batched { run } if *run == RunId::simulated() => {
                "A simulated run took it with the rest of its batch.".into()
            }
            Batched { run } => Part::run(run, "A run").and(" took it with the rest of its batch."),
            WouldBatch => {
                "The automation only observes, so no run took it with the rest of its batch.".into()
            }
            FailedToStart { detail } => detail.into(),
            Precondition { detail } | Missed { detail } | SuppressedByRule { detail } => detail.clone(),
            HostUnreachable { detail } => sentence!["The git host could not be asked. ", detail],
            Budget { payer, spent_of_budget, at, .. } => format!(
                "{payer} has spent {} budget for {}.",
                spent_of_budget
                    .map_or("its".to_owned(), |(spent, budget)| format!("{spent} of its {budget}")),
                at.format("%B %Y")
            )
            .into(),
            OwnOutput { run, .. } if run.is_status_comment() => {
                sentence!["This is Sluicegate's own status comment; ", ECHO]
            }
            OwnOutput { run, output } => sentence![Part::run(run, "A run"), " made ", output, "; ", ECHO],
            OwnTransition { issue, status, is_certain: true } => {
                format!("A run moved {issue} to {status}; {ECHO}").into()
            }
            OwnTransition { issue, status, .. } => {
                format!("A run has worked on {issue}, and runs move their issues to {status}; {ECHO}").into()
            }
            Loop { run, chain, fault } => {
                let fault = match fault {
                    LoopFault::Cycle => "which this automation is already part of".to_owned(),
                    LoopFault::TooDeep => format!("which is deeper than {MAX_CHAIN}"),
                    LoopFault::TooFast => {
                        format!("and runs have already caused {MAX_CHAINED_A_MINUTE} others within a minute")
                    }
                };
                Part::run(run, "A run")
                    .and(format!(" caused this through the chain {}, {fault}.", chain.describe()))
            }
            SameSubject { subject, earlier } => {
                sentence![earlier.subject(), " already started for ", subject, " at ", earlier.at, "."]
            }
            Cooldown { scope, earlier, seconds } => sentence![
                earlier.subject(),
                format!(" started for {scope} at "),
                earlier.at,
                format!("; the cooldown of {} lasts until ", span_in_words(*seconds)),
                earlier.at + Duration::from_secs(*seconds),
                "."
            ],
            InFlight { scope, earlier } => sentence![
                earlier.subject(),
                ", started at ",
                earlier.at,
                format!(", has not finished, and only one runs at a time for {scope}.")
            ],
            SameRequest { scope, earlier: Some(earlier) } => sentence![
                earlier.subject(),
                ", started at ",
                earlier.at,
                format!(", has not finished, and this asks for the same work on {scope}.")
            ],
            SameRequest { scope, earlier: None } => {
                sentence!["An earlier request for ", scope, " is held, and this asks for the same work."]
            }
            DailyCap { cap, next_at } => sentence![
                format!("This automation reached its cap of {} in 24 hours; ", counted(*cap, "run")),
                "the next can start at ",
                *next_at,
                "."
            ],
            ServiceQuota { service, open, max_open } => {
                let open = counted(*open, "unfinished run");
                format!("The service {service} has {open}, and its quota is {max_open}.").into()
            }
            QueueFull { queued, depth } => {
                let queued = counted(*queued, "unfinished run");
                format!("The queue holds {queued}, and the setting limits.queueDepth is {depth}.").into()
            }
            TooManyHeld => {
                format!("This automation already holds {MAX_HELD} decisions, the most it can.").into()
            }
            Paused { detail } => sentence![detail, " This is decided when the pause ends."],
            OffAfterFailures { failures } => sentence![
                format!(
                    "The automation was switched off after {} in a row failed. ",
                    counted(*failures, "run")
                ),
                "This is decided when it is switched on."
            ],
            BehindEarlier => "Events that came earlier need the room that its limits leave.".into(),
            ReleaseFailed { detail } => sentence![
                "It could not be taken again. ",
                detail,
                " It is tried every minute, and those behind it wait."
            ],
            Debouncing { until } => sentence!["Waiting until ", *until, " in case a newer one follows."],
            Gathering { scope, until: Some(until) } => {
                sentence![
                    "It waits in a batch for ",
                    scope,
                    ", which goes at ",
                    *until,
                    " or when it is full."
                ]
            }
            Gathering { scope, until: None } => sentence!["It waits in a batch for ", scope, "."],
            BehindOthers { scope } => {
                sentence!["Waiting its turn behind what is already held for ", scope, "."]
            }
            AwaitingHost { question } => sentence!["Waiting for the git host to say ", question, "."],
            RetryingHost { detail, next_at } => sentence![detail, " It is asked again at ", *next_at, "."],
            AwaitingLimit(limit) => limit.explanation().and(" This waits for that."),
            Released { cause, at } => sentence![cause.explanation(), " It was held until ", *at, "."],
            Replaced { by: Some(newer) } => {
                sentence!["A newer one took its place: ", Part::decision(newer, "see what became of it"), "."]
            }
            Replaced { by: None } => "A newer one took its place.".into(),
            NewerIsWaiting(newer) => {
                sentence!["A newer one is waiting: ", Part::decision(newer, "see what became of it"), "."]
            }
            PlaceGivenBack => "The newer one that took its place came to nothing, so it waits again.".into(),
            NewerWasBehind => "A newer one was waiting behind it.".into(),
            DiscardedBy { person } => sentence!["Discarded by ", person, "."],
            SwitchedOffBy { person } => sentence!["The automation was switched off by ", person, "."],
            DeletedBy { person } => sentence!["The automation was deleted by ", person, "."],
            FailureStreak { failures } => {
                sentence!["The automation was switched off. ", counted(*failures, "run"), " in a row failed."]
            }
            RuledOutByHost { detail } => {
                sentence!["The git host's answer shows that it is not for this automation. ", detail]
            }
            NotReleasable { detail } => sentence!["It could not be taken again. ", detail],
        }
    }
}

//! Holding: whether a decision waits instead of being final, and for what.
//!
//! Held decisions wait in a line for each automation and scope. Only the first of a line is ever taken again,
//! so they start in order of arrival. The commit keeps its lines in the database and the backtest keeps them in
//! memory; both call `arrive` and `retake` for every rule.

use std::time::Duration;

use super::deferral::{self, Deferral, Timing};
use super::{DecisionCause, GuardInput, GuardMemory, Recheck, Verdict, decide};
use crate::domain::clause::Clause;
use crate::domain::keys::Key;
use crate::domain::limits::{Limits, WhenLimited};
use crate::domain::outcome::Outcome;
use crate::domain::sentence::Sentence;
use crate::domain::string_enum::string_enum;
use crate::domain::time::Timestamp;

/// How many decisions one automation may hold.
pub const MAX_HELD: i64 = 10_000;
/// A burst that never goes quiet is decided after this many times the debounce.
const MAX_WAITS: u32 = 10;

string_enum! {
    /// What a held decision waits for.
    HeldFor {
        Pause = "PAUSE",
        Debounce = "DEBOUNCE",
        /// Its batch to close.
        Batch = "BATCH",
        /// Those ahead of it in its line.
        Turn = "TURN",
        /// An answer from the git host.
        Lookup = "LOOKUP",
        Limit = "LIMIT",
        /// Its automation to be switched on, after failures switched it off.
        SwitchedOff = "SWITCHED_OFF",
        /// The end of a fault of the server, which keeps it from being taken again.
        Fault = "FAULT",
    }
}

impl HeldFor {
    pub fn is_suspension(self) -> bool {
        matches!(self, Self::Pause | Self::SwitchedOff)
    }
}

/// Why an automation holds everything that arrives.
#[derive(Debug, Clone)]
pub enum Suspension {
    /// The pause that covers it, in a sentence.
    Pause(Sentence),
    /// This many failures in a row have switched it off.
    Failures {
        failures: u32,
        /// Of the occurrences that share this key, only the newest is kept.
        newest_of: Option<Key>,
    },
}

impl Suspension {
    pub fn cause(&self) -> DecisionCause {
        match self {
            Self::Pause(detail) => DecisionCause::Paused { detail: detail.clone() },
            Self::Failures { failures, .. } => DecisionCause::OffAfterFailures { failures: *failures },
        }
    }

    pub fn newest_of(&self) -> Option<&Key> {
        match self {
            Self::Pause(_) => None,
            Self::Failures { newest_of, .. } => newest_of.as_ref(),
        }
    }
}

/// Where a decision stands with regard to a pause and to other lines. The backtest knows of neither.
#[derive(Debug, Clone, Default)]
pub struct Standing {
    pub deferral: Option<Deferral>,
    /// When to look again, if earlier decisions in other lines need the room that is left.
    pub gives_way: Option<Recheck>,
}

impl Standing {
    /// What has made the decision late, once it has this verdict.
    pub fn deferral_after(&self, limits: Limits, verdict: &Verdict) -> Option<Deferral> {
        match verdict.cause.held_for() {
            Some(held_for) if held_for.is_suspension() => Some(Deferral::Suspended),
            Some(HeldFor::Limit) if limits.when_limited == WhenLimited::Drop => {
                self.deferral.or(Some(Deferral::Following))
            }
            _ => self.deferral,
        }
    }
}

/// Within `wait`, a newer occurrence of the same event takes the place of one that is held.
pub struct Debounce {
    pub event: Key,
    pub wait: Duration,
}

/// Occurrences of one automation, event and scope, each close behind the last.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Burst {
    pub first_at: Timestamp,
    pub quiet_at: Timestamp,
}

/// What an arrival finds in its line. `T` is the caller's handle on a held decision.
pub struct HoldQueue<T> {
    pub length: i64,
    /// How many decisions the automation holds, in this line and its others.
    pub held_by_automation: i64,
    /// Under a debounce, the held decision of the same event whose burst has not gone quiet.
    pub bursting: Option<(Burst, T)>,
    /// The first in the line. It matters only under `WhenLimited::Latest`.
    pub head: Option<(HeldFor, T)>,
}

/// What becomes of an arrival and its line.
pub struct Admission<'a, T> {
    pub verdict: Verdict,
    pub burst: Burst,
    /// Whether the arrival, if it is held, is the first in its line.
    pub is_head: bool,
    /// The held decisions whose place it takes, the later one first.
    pub superseded: Vec<&'a T>,
}

impl<T: PartialEq> HoldQueue<T> {
    /// The held decisions that give their place to a newer arrival.
    pub fn outdated(&self, limits: Limits) -> Vec<&T> {
        // After a pause these limits are certain to let only one through, and that should be the newest.
        let only_one = limits.one_at_a_time || limits.cooldown_minutes > 0;
        let gives_way = |(held_for, _): &&(HeldFor, T)| {
            limits.when_limited == WhenLimited::Latest
                && (*held_for == HeldFor::Limit || (held_for.is_suspension() && only_one))
        };
        let bursting = self.bursting.as_ref().map(|(_, held)| held);
        let head = self.head.as_ref().filter(gives_way).map(|(_, head)| head);
        bursting.into_iter().chain(head.filter(|head| Some(*head) != bursting)).collect()
    }

    /// Decides a new occurrence, which may take the place of one that is held, and may be held itself.
    pub fn arrive(
        &self,
        case: &GuardInput,
        debounce: Option<&Debounce>,
        standing: &Standing,
        memory: &GuardMemory,
        now: Timestamp,
    ) -> Admission<'_, T> {
        let wait = debounce.map_or(Duration::ZERO, |debounce| debounce.wait);
        let first_at = self.bursting.as_ref().map_or(now, |(burst, _)| burst.first_at);
        let burst = Burst { first_at, quiet_at: (now + wait).min(first_at + wait * MAX_WAITS) };
        let mut superseded = self.outdated(case.limits);
        let leaving = superseded.len() as i64;
        let is_head = self.length == leaving;
        let others_held = self.held_by_automation - leaving;
        let verdict = decide_or_hold(case, memory, burst, standing, is_head, others_held, now);
        let outcome = verdict.cause.outcome();
        if !outcome.passed() && outcome != Outcome::Held {
            superseded.clear();
        }
        Admission { verdict, burst, is_head, superseded }
    }
}

/// Decides the first of a line again. `has_followers` matters only under `WhenLimited::Latest`.
pub fn retake(
    case: &GuardInput,
    memory: &GuardMemory,
    burst: Burst,
    standing: &Standing,
    has_followers: bool,
    now: Timestamp,
) -> Verdict {
    let mut verdict = decide_or_hold(case, memory, burst, standing, true, 0, now);
    let newest_wins = has_followers && case.limits.when_limited == WhenLimited::Latest;
    if newest_wins && verdict.cause.held_for() == Some(HeldFor::Limit) {
        verdict.cause = DecisionCause::NewerWasBehind;
    }
    verdict
}

/// The guards' verdict, or `HELD` with what it waits for.
fn decide_or_hold(
    case: &GuardInput,
    memory: &GuardMemory,
    burst: Burst,
    standing: &Standing,
    is_head: bool,
    others_held: i64,
    now: Timestamp,
) -> Verdict {
    let mut verdict = decide(case, memory, now);
    let timing = Timing { due_at: burst.quiet_at, deferral: standing.deferral };
    let sends_away =
        case.sender_retries && (case.limits.refuse_at_quota || case.limits.when_limited == WhenLimited::Drop);
    (verdict.cause, verdict.recheck) = if let Some(pause) = &case.pause {
        (pause.cause(), Recheck::default())
    } else if now < burst.quiet_at {
        (DecisionCause::Debouncing { until: burst.quiet_at }, Recheck::at(burst.quiet_at))
    } else if sends_away && verdict.cause.outcome() == Outcome::Quota && standing.deferral.is_none() {
        // The sender keeps the event until there is room, so an overloaded server takes on nothing more.
        return verdict;
    } else if !is_head {
        (DecisionCause::BehindOthers { scope: case.scope.name.clone() }, Recheck::at(now))
    } else if let Some(question) = &case.awaits {
        (DecisionCause::AwaitingHost { question: question.clone() }, Recheck::at(now))
    } else if verdict.cause.outcome().is_a_limit() && case.limits.when_limited != WhenLimited::Drop {
        (DecisionCause::AwaitingLimit(Box::new(verdict.cause)), verdict.recheck)
    } else if let Some(recheck) = deferral::reprieve(case, memory, &verdict, timing, now) {
        (DecisionCause::AwaitingLimit(Box::new(verdict.cause)), recheck)
    } else if let Some(recheck) = standing.gives_way.clone() {
        (DecisionCause::BehindEarlier, recheck)
    } else {
        return verdict;
    };
    // An obstacle that no waiting can remove is reported at once.
    let lasting = decide(&case.clone().unlimited(), memory, now);
    if !lasting.has_passed() && !deferral::is_bunched_chain(&lasting.cause, standing.deferral) {
        verdict.cause = lasting.cause;
    } else if !is_head && case.known_request().is_some() {
        verdict.trace.push(Clause::new("same request", "none held", "one held", false));
        verdict.cause = DecisionCause::SameRequest { scope: case.scope.name.clone(), earlier: None };
    } else {
        refuse_if_full(&mut verdict, others_held);
    }
    verdict
}

/// Changes a verdict to hold into a refusal, if the automation holds all that it can.
pub(super) fn refuse_if_full(verdict: &mut Verdict, others_held: i64) {
    if others_held >= MAX_HELD {
        let found = format!("{others_held} held");
        verdict.trace.push(Clause::new("holding", format!("fewer than {MAX_HELD}"), found, false));
        verdict.cause = DecisionCause::TooManyHeld;
    }
}

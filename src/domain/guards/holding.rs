//! Holding: whether a decision waits instead of being final, and for what.
//!
//! Held decisions stand in a line for each automation and scope. Only the first of a line is ever taken again,
//! so they start in order of arrival.

use std::time::Duration;

use super::{Case, Clears, Memory, Verdict, decide};
use crate::domain::clause::Clause;
use crate::domain::limits::{Limits, WhenLimited};
use crate::domain::outcome::Outcome;
use crate::domain::string_enum::string_enum;
use crate::domain::time::Timestamp;

/// For each automation.
pub const MAX_HELD: i64 = 10_000;
/// A burst that never goes quiet is decided after this many times the debounce.
const MAX_WAITS: u32 = 10;

string_enum! {
    HeldFor {
        Pause = "PAUSE",
        Debounce = "DEBOUNCE",
        /// Those ahead of it in its line.
        Turn = "TURN",
        /// An answer from the git host.
        Lookup = "LOOKUP",
        Limit = "LIMIT",
    }
}

impl HeldFor {
    /// Whether the first of a line, held for this, gives its place to a newer arrival.
    pub fn gives_way_under(self, limits: Limits) -> bool {
        // After a pause these limits are certain to let only one through, and that should be the newest.
        let only_one = limits.one_at_a_time || limits.cooldown_minutes > 0;
        limits.when_limited == WhenLimited::Latest
            && (self == Self::Limit || (self == Self::Pause && only_one))
    }
}

/// Occurrences of one automation, event and scope, each close behind the last.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Burst {
    pub first_at: Timestamp,
    pub quiet_at: Timestamp,
}

impl Burst {
    /// The burst that an arrival is part of. `open` is the one it finds, if that has not gone quiet.
    pub fn joined(open: Option<Self>, debounce: Duration, now: Timestamp) -> Self {
        let first_at = open.map_or(now, |burst| burst.first_at);
        Self { first_at, quiet_at: (now + debounce).min(first_at + debounce * MAX_WAITS) }
    }
}

/// Where an occurrence stands among those that are held.
#[derive(Debug, Clone, Copy)]
pub struct Standing {
    pub burst: Burst,
    /// Whether any is ahead of it in its line.
    pub behind: bool,
    /// How many others its automation holds.
    pub others: i64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Wait {
    pub held_for: HeldFor,
    pub clears: Clears,
}

/// The guards' verdict, or `HELD` with what it waits for.
pub fn decide_or_hold(
    case: &Case,
    memory: &Memory,
    standing: Standing,
    now: Timestamp,
) -> (Verdict, Option<Wait>) {
    let mut verdict = decide(case, memory, now);
    let quiet_at = standing.burst.quiet_at;
    let (held_for, clears, reason) = if let Some(pause) = &case.pause {
        (HeldFor::Pause, Clears::default(), format!("{pause} This is decided when the pause ends."))
    } else if now < quiet_at {
        let reason = format!("Waiting until {} in case a newer one follows.", quiet_at.in_words());
        (HeldFor::Debounce, Clears::at(quiet_at), reason)
    } else if standing.behind {
        let reason = format!("Waiting its turn behind what is already held for {}.", case.scope.name);
        (HeldFor::Turn, Clears::at(now), reason)
    } else if let Some(answer) = &case.awaits {
        (HeldFor::Lookup, Clears::at(now), format!("Waiting for the git host to say {answer}."))
    } else if verdict.outcome.is_a_limit() && case.limits.when_limited != WhenLimited::Drop {
        (HeldFor::Limit, verdict.clears.clone(), format!("{} This waits for that.", verdict.reason))
    } else {
        return (verdict, None);
    };
    // What no waiting can mend is said at once.
    let lasting = decide(&case.clone().unlimited(), memory, now);
    if lasting.outcome != Outcome::Started {
        return (Verdict { trace: verdict.trace, ..lasting }, None);
    }
    if standing.others >= MAX_HELD {
        let found = format!("{} held", standing.others);
        verdict.trace.push(Clause::new("holding", format!("fewer than {MAX_HELD}"), found, false));
        let reason = format!("This automation already holds {MAX_HELD} decisions, the most it can.");
        return (Verdict { outcome: Outcome::Quota, reason, ..verdict }, None);
    }
    let limit = (held_for == HeldFor::Limit).then_some(verdict.outcome);
    (Verdict { outcome: Outcome::Held, reason, limit, ..verdict }, Some(Wait { held_for, clears }))
}

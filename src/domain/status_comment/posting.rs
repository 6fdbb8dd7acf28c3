//! Whether a request gets a comment of its own, so that nobody can have us flood an issue, and when a write that failed
//! is tried again.

use std::time::Duration;

use super::Place;
use crate::domain::time::{DAY, HOUR, Timestamp};

/// How many comments about requests that have no run one issue or pull request gets in a day.
const MAX_WITHOUT_RUN: usize = 3;
/// How long the last word on a request is tried for.
const PATIENCE: Duration = DAY.saturating_mul(3);

/// A comment in the same place about another request, which has no run.
#[derive(Debug, Clone, Copy)]
pub struct Neighbour {
    pub begun_at: Timestamp,
    /// Whether its request has ended, and the comment says so.
    pub is_over: bool,
}

/// How a request that has no comment comes by one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Opening {
    Post,
    /// It takes over the comment of the neighbour at this index.
    Reuse(usize),
    /// It has none for now, and asks again when its stage changes.
    Wait,
}

pub fn opening(place: &Place, has_run: bool, neighbours: &[Neighbour], now: Timestamp) -> Opening {
    let recent = || neighbours.iter().enumerate().filter(|(_, other)| now < other.begun_at + DAY);
    let reusable = recent().filter(|(_, other)| other.is_over).max_by_key(|(_, other)| other.begun_at);
    let is_full = !has_run && recent().count() >= MAX_WITHOUT_RUN;
    // Requests on an issue all ask for the same work, so the latest makes the answer to an earlier one obsolete.
    let asks_the_same = !matches!(place, Place::PullRequest(_));
    match reusable {
        Some((index, _)) if asks_the_same || is_full => Opening::Reuse(index),
        _ if is_full => Opening::Wait,
        _ => Opening::Post,
    }
}

/// When to try again after writes have failed since `since`. `asked` is the wait that the host named, and is `None` for
/// a refusal that only a person can mend. The result is `None` if it is time to give up.
pub fn next_attempt(
    since: Timestamp,
    asked: Option<Duration>,
    is_last_word: bool,
    now: Timestamp,
) -> Option<Timestamp> {
    let waited = now.since(since);
    let wait = match asked {
        Some(asked) => asked.max(waited.clamp(Duration::from_secs(10), Duration::from_mins(15))),
        None => waited.clamp(Duration::from_mins(1), HOUR),
    };
    (!is_last_word || waited < PATIENCE).then_some(now + wait)
}

//! Whether an occurrence has been decided before. The commit and the backtest both ask here.

use std::time::Duration;

use crate::domain::keys::Key;
use crate::domain::outcome::Outcome;
use crate::domain::time::Timestamp;

/// How an occurrence is compared with earlier decisions, besides by its dedupe key.
#[derive(Debug, Default)]
pub struct DuplicateRule {
    /// The event's dedupe keys under the automation's other sources.
    pub aliases: Vec<Key>,
    /// After this long, the same dedupe key is a new occurrence.
    pub lapses_after: Option<Duration>,
}

/// The decision that has a dedupe key. `T` is what the caller wants back if that is the original.
pub struct EarlierDecision<T> {
    pub decision: T,
    pub outcome: Outcome,
    pub at: Timestamp,
    pub is_same_automation: bool,
}

pub enum DuplicateCheck<T> {
    New,
    DuplicateOf(T),
    /// The occurrence takes an earlier decision again, and takes over its dedupe key.
    Retry,
    /// An earlier decision has the dedupe key but is too old to count, so it gives the key up.
    Lapsed,
}

impl DuplicateRule {
    /// Whether the same dedupe key at these two times stands for two occurrences.
    pub fn has_lapsed(&self, earlier: Timestamp, now: Timestamp) -> bool {
        self.lapses_after.is_some_and(|lapse| now.distance(earlier) >= lapse)
    }

    pub fn check<T>(
        &self,
        dedupe_key: Option<&Key>,
        now: Timestamp,
        mut find: impl FnMut(&Key) -> Option<EarlierDecision<T>>,
    ) -> DuplicateCheck<T> {
        let counts = |earlier: &EarlierDecision<T>| {
            earlier.is_same_automation && !earlier.outcome.is_retaken_by_redelivery()
        };
        if let Some(earlier) = self.aliases.iter().filter_map(&mut find).find(counts) {
            return DuplicateCheck::DuplicateOf(earlier.decision);
        }
        match dedupe_key.and_then(find) {
            None => DuplicateCheck::New,
            Some(earlier) if earlier.outcome.is_retaken_by_redelivery() => DuplicateCheck::Retry,
            Some(earlier) if self.has_lapsed(earlier.at, now) => DuplicateCheck::Lapsed,
            Some(earlier) => DuplicateCheck::DuplicateOf(earlier.decision),
        }
    }
}

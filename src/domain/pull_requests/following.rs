//! Following a pull request until it is merged or closed.
//!
//! A delivery is believed at once, so that pages are current. It can be late, repeated or signed by a lead, so the
//! host is asked soon after, and the host's answer stands.

use std::time::Duration;

use super::PullRequestStatus;
use crate::domain::time::{DAY, HOUR, Timestamp};

/// How long after a delivery the host is asked whether it is true.
const CONFIRM_AFTER: Duration = Duration::from_mins(1);
const LEAST_WAIT: Duration = Duration::from_mins(10);
/// How long a closed pull request is watched, in case it is reopened.
const CLOSED_WATCHED_FOR: Duration = Duration::from_hours(14 * 24);
/// With waits of up to a day, so many failures in a row take about a month.
const MAX_FAILURES: i32 = 38;

/// What is known of a pull request, and when its host is next asked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Following {
    pub opened_at: Timestamp,
    pub status: PullRequestStatus,
    /// When it was merged or closed.
    pub ended_at: Option<Timestamp>,
    /// A delivery about an earlier time than this is out of date.
    pub known_as_of: Timestamp,
    /// How many times in a row the host could not be asked.
    pub failures: i32,
    pub due_at: Timestamp,
}

impl Following {
    pub fn opened(now: Timestamp) -> Self {
        Self {
            opened_at: now,
            status: PullRequestStatus::Open,
            ended_at: None,
            known_as_of: Timestamp::from_micros(0),
            failures: 0,
            due_at: now + LEAST_WAIT,
        }
    }

    /// The times of the host's clock are kept between the opening and the present.
    fn with_status(self, status: PullRequestStatus, at: Timestamp, now: Timestamp) -> Self {
        let has_ended = matches!(status, PullRequestStatus::Merged | PullRequestStatus::Closed);
        Self { status, ended_at: has_ended.then(|| at.max(self.opened_at).min(now)), ..self }
    }

    /// A delivery says that the pull request came to have `status` at `at`.
    #[must_use]
    pub fn after_delivery(self, status: PullRequestStatus, at: Option<Timestamp>, now: Timestamp) -> Self {
        // Nothing follows a merge, and the host has confirmed it or is about to be asked.
        if self.status == PullRequestStatus::Merged {
            return self;
        }
        let (at, due_at) = (at.unwrap_or(now).min(now), self.due_at.min(now + CONFIRM_AFTER));
        // Hosts give whole seconds.
        if at.seconds() < self.known_as_of.seconds() {
            return Self { due_at, ..self };
        }
        Self { known_as_of: at, due_at, ..self.with_status(status, at, now) }
    }

    /// The host says that the pull request has `status`, and has had it since `at`.
    #[must_use]
    pub fn after_answer(self, status: PullRequestStatus, at: Option<Timestamp>, now: Timestamp) -> Self {
        let at = at.or(self.ended_at.filter(|_| status == self.status)).unwrap_or(now);
        let answered = Self { known_as_of: now, failures: 0, ..self.with_status(status, at, now) };
        let age = now.since(answered.ended_at.unwrap_or(self.opened_at));
        let due_at = match status {
            PullRequestStatus::Merged => Timestamp::NEVER,
            PullRequestStatus::Closed if age >= CLOSED_WATCHED_FOR => Timestamp::NEVER,
            PullRequestStatus::Closed => now + (age / 2).clamp(HOUR, DAY),
            PullRequestStatus::Open | PullRequestStatus::Unknown => now + (age / 8).clamp(LEAST_WAIT, DAY),
        };
        Self { due_at, ..answered }
    }

    /// The host could not be asked, and wants to be left alone for `wait`.
    #[must_use]
    pub fn after_failure(self, wait: Duration, now: Timestamp) -> Self {
        let failures = self.failures.saturating_add(1);
        if failures >= MAX_FAILURES {
            return Self { failures, ..self.given_up() };
        }
        let doubled = LEAST_WAIT * (1_u32 << self.failures.clamp(0, 8));
        Self { failures, due_at: now + doubled.max(wait).min(DAY), ..self }
    }

    /// The host is not asked again, unless a delivery comes.
    #[must_use]
    pub fn given_up(self) -> Self {
        let status = if self.ended_at.is_some() { self.status } else { PullRequestStatus::Unknown };
        Self { status, due_at: Timestamp::NEVER, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::PullRequestStatus::{Closed, Merged, Open, Unknown};
    use super::*;

    fn minute(number: i64) -> Timestamp {
        Timestamp::from_seconds(1_000_000 + 60 * number)
    }

    #[test]
    fn deliveries_in_any_order_and_repeated_end_alike() {
        let events = [(Closed, 1), (Open, 2), (Closed, 3)];
        for order in [[0, 1, 2, 0], [2, 1, 0, 1], [1, 2, 0, 2], [0, 2, 1, 1]] {
            let heard = order.into_iter().fold(Following::opened(minute(0)), |known, index: usize| {
                known.after_delivery(events[index].0, Some(minute(events[index].1)), minute(5))
            });
            assert_eq!((heard.status, heard.ended_at, heard.due_at), (Closed, Some(minute(3)), minute(6)));
        }
    }

    #[test]
    fn the_host_overrules_a_delivery_and_its_merge_is_final() {
        let claimed = Following::opened(minute(0)).after_delivery(Merged, Some(minute(900)), minute(1));
        assert_eq!(claimed.ended_at, Some(minute(1)));
        let denied = claimed.after_answer(Open, None, minute(2));
        assert_eq!((denied.status, denied.ended_at), (Open, None));
        let merged = denied.after_answer(Merged, Some(minute(3)), minute(20));
        assert_eq!(merged.after_delivery(Open, None, minute(30)), merged);
        assert_eq!(merged.due_at, Timestamp::NEVER);
    }

    #[test]
    fn a_host_that_never_answers_is_given_up_after_about_a_month() {
        let (mut known, mut now) = (Following::opened(minute(0)), minute(0));
        while known.due_at != Timestamp::NEVER {
            now = known.due_at;
            known = known.after_failure(Duration::ZERO, now);
        }
        assert_eq!(known.status, Unknown);
        assert!((DAY * 28..DAY * 33).contains(&now.since(minute(0))));
    }
}

//! Whether and when a step is tried again after a failure that may pass.

use std::time::Duration;

use super::Retry;
use super::prelude::*;
use super::retry::MAX_RETRY_SECONDS;
use crate::domain::text::counted;
use crate::domain::time::{DAY, HOUR, Timestamp, span_in_words};

const USUAL_WINDOW: Duration = HOUR;
const FIRST_WAIT: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_mins(5);
const LONGEST_RETRY_AFTER: Duration = DAY;
/// Each run that waits for an origin adds this to the others' waits, so that their calls together stay few.
const WAIT_PER_RUN: Duration = Duration::from_secs(1);
/// How many attempts that cost money may fail, unless the step gives `attempts`.
const MAX_PAID_FAILURES: u32 = 3;
/// How many attempts in a row may be cut short by the end of their server.
const MAX_INTERRUPTIONS: u32 = 3;
/// How often one of the runs that wait for an origin is tried early, to learn whether the origin is back.
const PROBE_EVERY: Duration = Duration::from_secs(5);
/// The least time between two early attempts of a run that fails while its origin answers others.
const REST_WHEN_ALONE: Duration = Duration::from_secs(10);

/// Where a step stands that has failed and will be tried again. It is stored with the step.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BackOff {
    /// When the first of these attempts failed.
    pub since: Timestamp,
    pub failed_at: Timestamp,
    /// When the next attempt is due. It comes sooner if the run probes its origin or is woken.
    pub next_at: Timestamp,
    /// The next attempt never comes before this.
    pub not_before: Timestamp,
    /// When the last attempt is due, or `None` if only their number is bounded.
    pub until: Option<Timestamp>,
    pub attempts_left: Option<u32>,
    /// The server that the step calls, if it calls one.
    pub origin: Option<String>,
    /// Whether further attempts are free, in money and in number, so that the run may probe its origin.
    pub may_probe: bool,
    /// Whether the step has failed just after its origin answered another, so that the fault may be its own.
    pub fails_alone: bool,
    /// Whether a pause has held the run since `failed_at`.
    pub was_paused: bool,
    failures: u32,
    paid_failures: u32,
    /// The time lost to pauses, which does not count against the step.
    paused_seconds: u64,
}

/// A server that does not answer a waiting step. The step goes on asking, and uses up no attempt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outage {
    pub since: Timestamp,
    pub origin: Option<String>,
}

/// An attempt that has just failed in a way that may pass.
#[derive(Debug, Clone)]
pub struct FailedAttempt {
    pub at: Timestamp,
    /// Its number, from 1, among the attempts since the step last made progress.
    pub number: u32,
    /// The wait that the other side asked for, or zero.
    pub retry_after: Duration,
    /// Whether it may have cost money, as the next would again.
    pub is_paid: bool,
    /// Whether it was made because its origin had answered another run.
    pub was_woken: bool,
    pub origin: Option<String>,
    /// How many other runs wait for that origin.
    pub others_waiting: u32,
    /// A random number from 0 to 1.
    pub jitter: f64,
}

/// Why a step is not tried again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GiveUp {
    Attempts(u32),
    Window(Duration),
    PaidFailures,
    /// The other side asked for this wait, which ends after `forSeconds` does.
    AskedTooLong(Duration),
}

impl GiveUp {
    /// The step's last error, followed by the reason.
    pub fn explain(self, error: &str) -> String {
        let reason = match self {
            Self::Attempts(1) => return error.to_owned(),
            Self::Attempts(attempts) => format!("That was the last of its {attempts} attempts"),
            Self::Window(window) => format!("It was tried for {}", span_in_words(window.as_secs())),
            Self::PaidFailures => format!(
                "It was stopped after {} that can cost money; retry.attempts allows more",
                counted(MAX_PAID_FAILURES, "attempt")
            ),
            Self::AskedTooLong(wait) => format!(
                "It was asked to wait {}, which is past its retry.forSeconds",
                span_in_words(wait.as_secs())
            ),
        };
        format!("{}. {reason}.", error.trim_end_matches('.'))
    }
}

impl Retry {
    /// How long the step is tried for, unless only the number of its attempts is bounded.
    fn window(self) -> Option<Duration> {
        let given = self.for_seconds.map(|seconds| Duration::from_secs(seconds.into()));
        given.or(self.attempts.is_none().then_some(USUAL_WINDOW))
    }

    /// Decides what follows a failed attempt. `earlier` is what this returned for the attempt before it.
    pub fn after_failure(self, earlier: Option<&BackOff>, attempt: FailedAttempt) -> Result<BackOff, GiveUp> {
        let now = attempt.at;
        let since = earlier.map_or(now, |earlier| earlier.since.min(now));
        let failures = earlier.map_or(0, |earlier| earlier.failures) + 1;
        let paid_failures = earlier.map_or(0, |earlier| earlier.paid_failures) + u32::from(attempt.is_paid);
        let paused_seconds = earlier.map_or(0, |earlier| earlier.paused_seconds_at(now));
        let window = self.window().unwrap_or(Duration::from_secs(MAX_RETRY_SECONDS.into()));
        let end = since + window + Duration::from_secs(paused_seconds);
        let asked_for =
            now + attempt.retry_after.min(self.for_seconds.map_or(LONGEST_RETRY_AFTER, |_| Duration::MAX));
        match self.attempts {
            Some(attempts) if attempt.number >= attempts => return Err(GiveUp::Attempts(attempts)),
            None if paid_failures >= MAX_PAID_FAILURES => return Err(GiveUp::PaidFailures),
            _ if now >= end => return Err(GiveUp::Window(window)),
            _ if asked_for > end && self.for_seconds.is_some() => {
                return Err(GiveUp::AskedTooLong(attempt.retry_after));
            }
            _ => {}
        }

        let may_probe = attempt.origin.is_some() && self.attempts.is_none() && !attempt.is_paid;
        let doubled = FIRST_WAIT.saturating_mul(2_u32.saturating_pow(failures - 1)).min(LONGEST_WAIT);
        // Only a run that can probe waits longer in a crowd, since the probe then makes up for it.
        let crowded = if may_probe { WAIT_PER_RUN * attempt.others_waiting } else { Duration::ZERO };
        let wait = doubled.max(crowded).mul_f64(0.5 + attempt.jitter.clamp(0.0, 1.0) / 2.0);
        let next_at = (now + wait).min(end).max(asked_for);
        let fails_alone = attempt.was_woken || earlier.is_some_and(|earlier| earlier.fails_alone);
        Ok(BackOff {
            since,
            failed_at: now,
            next_at,
            not_before: asked_for
                .max(now + if fails_alone { REST_WHEN_ALONE } else { FIRST_WAIT })
                .min(next_at),
            until: self.window().map(|_| end.max(next_at)),
            attempts_left: self.attempts.map(|attempts| attempts - attempt.number),
            origin: attempt.origin,
            may_probe,
            fails_alone,
            was_paused: false,
            failures,
            paid_failures,
            paused_seconds,
        })
    }

    /// Whether a repeatable step is tried again after attempt `number` was cut short, as were `in_a_row` so far.
    pub fn goes_on_after_interruption(self, number: u32, in_a_row: u32) -> bool {
        in_a_row < MAX_INTERRUPTIONS && self.attempts.is_none_or(|attempts| number < attempts)
    }
}

impl BackOff {
    fn paused_seconds_at(&self, now: Timestamp) -> u64 {
        self.paused_seconds + if self.was_paused { now.since(self.failed_at).as_secs() } else { 0 }
    }

    /// Whether the step has failed often enough that its success shows the end of an outage, and not just luck.
    pub fn is_persistent(&self) -> bool {
        self.failures > 1
    }
}

/// The time between two probes of an origin. Runs that fail alone probe apart from the others, and less often, so
/// that they take no turn from those.
pub fn probe_interval(fails_alone: bool) -> Duration {
    if fails_alone { REST_WHEN_ALONE } else { PROBE_EVERY }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const START: Timestamp = Timestamp::from_seconds(1_000_000);
    const SECOND: Duration = Duration::from_secs(1);

    fn first() -> FailedAttempt {
        FailedAttempt {
            at: START,
            number: 1,
            retry_after: Duration::ZERO,
            is_paid: false,
            was_woken: false,
            origin: Some("https://api.example.com".to_owned()),
            others_waiting: 0,
            jitter: 1.0,
        }
    }

    /// Fails every attempt when it is due. Returns the second of each, and why they ended.
    fn fail_throughout(retry: Retry, mut attempt: FailedAttempt) -> (Vec<u64>, GiveUp) {
        let (mut seconds, mut earlier) = (Vec::new(), None);
        loop {
            seconds.push(attempt.at.since(START).as_secs());
            match retry.after_failure(earlier.as_ref(), attempt.clone()) {
                Ok(back_off) => {
                    (attempt.at, attempt.number) = (back_off.next_at, attempt.number + 1);
                    earlier = Some(back_off);
                }
                Err(why) => return (seconds, why),
            }
        }
    }

    #[test]
    fn waits_double_up_to_five_minutes_and_the_last_attempt_ends_the_hour() {
        let (seconds, why) = fail_throughout(Retry::default(), first());
        assert_eq!(seconds[..11], [0, 2, 6, 14, 30, 62, 126, 254, 510, 810, 1110]);
        assert_eq!((seconds.last(), why), (Some(&3600), GiveUp::Window(HOUR)));
        let (halved, _) = fail_throughout(Retry::default(), FailedAttempt { jitter: 0.0, ..first() });
        assert_eq!(halved[..4], [0, 1, 3, 7]);
    }

    #[test]
    fn attempts_alone_are_not_cut_off_by_the_hour_and_never_probe() {
        let retry = Retry { attempts: Some(40), for_seconds: None };
        assert_eq!(fail_throughout(retry, first()).1, GiveUp::Attempts(40));
        let back_off = retry.after_failure(None, first()).unwrap();
        assert_eq!((back_off.may_probe, back_off.until, back_off.attempts_left), (false, None, Some(39)));
    }

    #[test]
    fn paid_attempts_end_after_three_unless_their_number_is_given() {
        let paid = || FailedAttempt { is_paid: true, ..first() };
        let for_a_day = Retry { attempts: None, for_seconds: Some(86_400) };
        assert_eq!(fail_throughout(for_a_day, paid()), (vec![0, 2, 6], GiveUp::PaidFailures));
        assert_eq!(fail_throughout(Retry { attempts: Some(5), ..for_a_day }, paid()).0.len(), 5);
        assert!(!for_a_day.after_failure(None, paid()).unwrap().may_probe);
    }

    #[test]
    fn retry_after_outlasts_the_usual_hour_but_not_a_given_time() {
        let asked = || FailedAttempt { retry_after: HOUR * 2, ..first() };
        assert_eq!(fail_throughout(Retry::default(), asked()).0, [0, 7200]);
        let bounded = Retry { attempts: None, for_seconds: Some(3600) };
        assert_eq!(fail_throughout(bounded, asked()), (vec![0], GiveUp::AskedTooLong(HOUR * 2)));
    }

    #[test]
    fn a_crowd_calls_a_dead_origin_about_once_a_second() {
        let (seconds, _) =
            fail_throughout(Retry::default(), FailedAttempt { others_waiting: 900, ..first() });
        assert_eq!(seconds, [0, 900, 1800, 2700, 3600]);
    }

    #[test]
    fn a_pause_is_added_to_the_window() {
        let earlier = BackOff { was_paused: true, ..Retry::default().after_failure(None, first()).unwrap() };
        let later = FailedAttempt { at: START + DAY, number: 2, ..first() };
        assert_eq!(
            Retry::default().after_failure(Some(&earlier), later).unwrap().until,
            Some(START + DAY + HOUR)
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn both_bounds_and_retry_after_always_hold(
            attempts in 1..50_u32,
            for_seconds in 1..20_000_u32,
            asked in 0..600_u32,
            jitter in 0.0..1.0_f64,
        ) {
            let retry = Retry { attempts: Some(attempts), for_seconds: Some(for_seconds) };
            let (seconds, _) = fail_throughout(retry, FailedAttempt { retry_after: SECOND * asked, jitter, ..first() });
            prop_assert!(seconds.len() <= attempts as usize);
            prop_assert!(seconds.iter().all(|second| *second <= u64::from(for_seconds)));
            prop_assert!(seconds.windows(2).all(|pair| pair[1] - pair[0] >= u64::from(asked)));
        }
    }
}

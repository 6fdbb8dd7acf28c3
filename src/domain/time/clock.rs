//! The injected clock, which compares the machine's time of day with the time that has really passed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{DAY, HOUR, Timestamp, micros};

/// A smaller change of the machine's clock is drift, and is followed at once.
const STEP: Duration = Duration::from_secs(2);
/// How long a step of the machine's clock must last before it is followed.
pub const DOUBTED_FOR: Duration = Duration::from_secs(5);
/// A stored time that is no further ahead than this may come from a replica whose clock differs a little.
pub const TOLERANCE: Duration = Duration::from_secs(30);
/// A step longer than this is a leap.
const LEAP: Duration = DAY;
/// How long a leap must last before anything that cannot be undone relies on it.
pub const CONFIRMED_AFTER: Duration = HOUR;

/// A change of the time by more than a day, while a server ran or between two of its starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Leap {
    pub from: Timestamp,
    pub to: Timestamp,
}

impl Leap {
    pub fn skips(self, deadline: Timestamp) -> bool {
        self.from < deadline && deadline <= self.to
    }

    /// Moves the start of a period across a forward leap, so that the leap uses up none of the period.
    pub fn carry(self, start: Timestamp) -> Timestamp {
        if start <= self.from + TOLERANCE { start + self.to.since(self.from) } else { start }
    }

    pub fn confirmed_at(self) -> Timestamp {
        self.to + CONFIRMED_AFTER
    }

    fn is_undone_by(self, reading: Timestamp) -> bool {
        reading.distance(self.from) < reading.distance(self.to)
    }
}

/// The one source of time. Its readings rise, so ids made from it sort in order of creation. It goes back only when the
/// machine's clock has been set back and has stayed there.
#[derive(Debug, Clone)]
pub struct Clock(Arc<Mutex<ClockState>>);

#[derive(Debug)]
struct ClockState {
    /// `None` for a stopped clock.
    started: Option<Instant>,
    advanced: Duration,
    /// Added to the system's time, or to zero for a stopped clock, to give the machine's time.
    offset: i64,
    /// Added to the machine's time while another replica's clock is believed instead.
    correction: i64,
    /// The time that is believed, less the time that has elapsed.
    origin: Timestamp,
    /// The elapsed time at which the machine's clock began to disagree.
    doubted_since: Option<Duration>,
    leap: Option<Leap>,
    last: Timestamp,
}

impl ClockState {
    fn elapsed(&self) -> Duration {
        self.advanced + self.started.map_or(Duration::ZERO, |started| started.elapsed())
    }

    #[expect(clippy::disallowed_methods, reason = "this is the clock")]
    fn machine_time(&self) -> Timestamp {
        let base = if self.started.is_some() { jiff::Timestamp::now().as_microsecond() } else { 0 };
        Timestamp(base + self.offset) + self.advanced
    }

    fn reading(&self) -> Timestamp {
        Timestamp(self.machine_time().0 + self.correction)
    }

    fn now(&mut self) -> Timestamp {
        let (elapsed, reading) = (self.elapsed(), self.reading());
        let expected = self.origin + elapsed;
        self.leap = self.leap.filter(|leap| expected < leap.confirmed_at());
        if reading.distance(expected) <= STEP {
            (self.origin, self.doubted_since) = (reading - elapsed, None);
        } else if self.leap.is_some_and(|leap| leap.is_undone_by(reading)) {
            self.leap = None;
            self.follow(reading, elapsed);
        } else if elapsed >= *self.doubted_since.get_or_insert(elapsed) + DOUBTED_FOR {
            if reading.distance(expected) > LEAP {
                self.leap = Some(Leap { from: self.leap.map_or(expected, |leap| leap.from), to: reading });
            }
            self.follow(reading, elapsed);
        }
        self.last = (self.origin + elapsed).max(Timestamp(self.last.0 + 1));
        self.last
    }

    fn follow(&mut self, reading: Timestamp, elapsed: Duration) {
        (self.origin, self.last, self.doubted_since) = (reading - elapsed, Timestamp(reading.0 - 1), None);
    }
}

impl Clock {
    fn new(started: Option<Instant>, offset: i64) -> Self {
        let mut state = ClockState {
            started,
            advanced: Duration::ZERO,
            offset,
            correction: 0,
            origin: Timestamp(0),
            doubted_since: None,
            leap: None,
            last: Timestamp(0),
        };
        state.follow(state.reading(), state.elapsed());
        Self(Arc::new(Mutex::new(state)))
    }

    pub fn system() -> Self {
        Self::behind(Duration::ZERO)
    }

    /// Runs at the system's pace, `lag` in the past until it is advanced.
    pub fn behind(lag: Duration) -> Self {
        Self::new(Some(Instant::now()), -micros(lag))
    }

    /// Returns a clock that stays at `at` until it is advanced.
    pub fn stopped(at: Timestamp) -> Self {
        Self::new(None, at.0)
    }

    pub fn is_stopped(&self) -> bool {
        self.0.lock().started.is_none()
    }

    /// Lets time pass.
    pub fn advance(&self, by: Duration) {
        let mut state = self.0.lock();
        state.advanced += by;
        if state.started.is_none() {
            state.last = state.last + by;
        }
    }

    /// Acts as if someone had set the machine's clock to `to`. Unlike with `advance`, no time passes.
    pub fn set_machine_time(&self, to: Timestamp) {
        let mut state = self.0.lock();
        state.offset += to.0 - state.machine_time().0;
        state.now();
    }

    pub fn now(&self) -> Timestamp {
        self.0.lock().now()
    }

    /// How much time has passed since the clock was made. Setting the machine's clock does not change it, so it suits
    /// time limits that are kept in memory.
    pub fn elapsed(&self) -> Duration {
        self.0.lock().elapsed()
    }

    /// What the machine's clock says, believed or not.
    pub fn machine_time(&self) -> Timestamp {
        self.0.lock().machine_time()
    }

    /// Takes this many microseconds more than the machine's time for the right time.
    pub fn correct_by(&self, micros: i64) {
        self.0.lock().correction = micros;
    }

    /// For a process that is starting, and has no earlier reading of its own to go by. `confirmed` is the last time that
    /// an earlier process was sure of.
    pub fn resume(&self, confirmed: Option<Timestamp>) {
        let mut state = self.0.lock();
        if state.started.is_some() {
            let (elapsed, to) = (state.elapsed(), state.reading());
            state.follow(to, elapsed);
            state.leap = confirmed.filter(|from| to.distance(*from) > LEAP).map(|from| Leap { from, to });
        }
    }

    /// The leap that led to the present time, while that may still turn out to be a mistake.
    pub fn unconfirmed_leap(&self) -> Option<Leap> {
        let mut state = self.0.lock();
        state.now();
        state.leap
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Timestamp = Timestamp::from_seconds(1_800_000_000);
    const MONTH: Duration = Duration::from_hours(30 * 24);
    const BRIEFLY: Duration = Duration::from_secs(3);

    #[test]
    fn a_stopped_clock_still_orders_its_readings() {
        let clock = Clock::stopped(START);
        let (first, second) = (clock.now(), clock.now());
        assert!(first < second);
        clock.advance(MONTH);
        assert!(clock.now().since(second) >= MONTH);
        assert_eq!(clock.unconfirmed_leap(), None);
    }

    #[test]
    fn a_brief_jump_either_way_is_never_seen() {
        for wrong in [START + MONTH, START - MONTH, START + HOUR] {
            let clock = Clock::stopped(START);
            clock.set_machine_time(wrong);
            clock.advance(BRIEFLY);
            assert_eq!(clock.now().seconds(), (START + BRIEFLY).seconds());
            clock.set_machine_time(START + BRIEFLY);
            clock.advance(HOUR);
            assert_eq!(clock.now().seconds(), (START + BRIEFLY + HOUR).seconds());
        }
    }

    #[test]
    fn a_step_that_lasts_is_followed_and_later_confirmed() {
        for right in [START + MONTH, START - MONTH] {
            let clock = Clock::stopped(START);
            clock.set_machine_time(right);
            clock.advance(DOUBTED_FOR);
            assert_eq!(clock.now(), right + DOUBTED_FOR);
            assert!(clock.unconfirmed_leap().is_some());
            clock.advance(CONFIRMED_AFTER);
            assert_eq!((clock.unconfirmed_leap(), clock.elapsed()), (None, DOUBTED_FOR + CONFIRMED_AFTER));
        }
    }

    #[test]
    fn the_correction_of_a_leap_is_followed_at_once() {
        let clock = Clock::system();
        let right = clock.now() - MONTH;
        clock.resume(Some(right));
        assert!(clock.unconfirmed_leap().is_some_and(|leap| leap.skips(right + DAY)));
        clock.set_machine_time(right);
        assert!(clock.now() < right + DAY);
        assert_eq!(clock.unconfirmed_leap(), None);
    }
}

//! Instants, and the one clock everything reads them from.

mod clock;
mod sent;

use std::fmt;
use std::ops::{Add, Sub};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::clock::{CONFIRMED_AFTER, Clock, DOUBTED_FOR, Leap, TOLERANCE};
use super::text::{clip, counted, string_conversions};

pub const HOUR: Duration = Duration::from_hours(1);
pub const DAY: Duration = Duration::from_hours(24);

/// Microseconds since 1970, UTC. Sent as RFC 3339.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Timestamp(i64);

string_conversions!(Timestamp);

impl Timestamp {
    /// The due time of something that waits for a person or a change.
    pub const NEVER: Self = Self(i64::MAX);

    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    pub const fn from_seconds(seconds: i64) -> Self {
        Self(seconds.saturating_mul(1_000_000))
    }

    pub const fn micros(self) -> i64 {
        self.0
    }

    pub const fn seconds(self) -> i64 {
        self.0.div_euclid(1_000_000)
    }

    /// How long after `earlier` this is; zero if it is not after it.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }

    /// How far apart the two are, whichever is the earlier.
    pub fn distance(self, other: Self) -> Duration {
        Duration::from_micros(self.0.abs_diff(other.0))
    }

    pub fn start_of_hour(self) -> Self {
        Self(self.0 - self.0.rem_euclid(micros(HOUR)))
    }

    pub fn start_of_day(self) -> Self {
        Self(self.0 - self.0.rem_euclid(micros(DAY)))
    }

    /// Formats in UTC with `strftime` directives.
    pub fn format(self, directives: &str) -> String {
        jiff::Timestamp::from_microsecond(self.0).unwrap_or_default().strftime(directives).to_string()
    }

    /// The form used inside sentences, such as a decision's reason.
    pub fn in_words(self) -> String {
        self.format("%Y-%m-%d %H:%M:%S UTC")
    }

    /// The UTC month that budgets count over.
    pub fn month(self) -> String {
        self.format("%Y-%m")
    }
}

/// Writes a duration in the largest unit that divides it: "90 seconds", "5 minutes", "3 days".
pub fn span_in_words(seconds: u64) -> String {
    let units = [(86_400, "day"), (3_600, "hour"), (60, "minute")];
    let whole = units.into_iter().find(|(size, _)| seconds > 0 && seconds.is_multiple_of(*size));
    let (size, unit) = whole.unwrap_or((1, "second"));
    counted(i64::try_from(seconds / size).unwrap_or(i64::MAX), unit)
}

fn micros(duration: Duration) -> i64 {
    duration.as_micros().try_into().unwrap_or(i64::MAX)
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(micros(duration)))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(micros(duration)))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.format("%Y-%m-%dT%H:%M:%S%.3fZ"))
    }
}

impl std::str::FromStr for Timestamp {
    type Err = String;

    /// Reads RFC 3339; without an offset the time is UTC, and a bare date is its midnight.
    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let in_utc = |_| jiff::tz::Offset::UTC.to_timestamp(text.parse()?);
        // In a query, the `+` of an offset arrives as a space unless it was escaped.
        let with_plus = |error| {
            text.rsplit_once(' ').map_or(Err(error), |(time, offset)| format!("{time}+{offset}").parse())
        };
        text.parse::<jiff::Timestamp>()
            .or_else(in_utc)
            .or_else(with_plus)
            .map(|at| Self(at.as_microsecond()))
            .map_err(|_| format!("`{}` is not a date or time such as 2026-03-01T09:30:00Z", clip(text, 60)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_instant_agree() {
        let clean: Timestamp = "2026-03-01T00:00:00Z".parse().unwrap();
        for typed in
            [" 2026-03-01 ", "2026-03-01 00:00", "2026-03-01t01:00:00+01:00", "2026-03-01T01:00:00+0100"]
        {
            assert_eq!(typed.parse(), Ok(clean), "{typed}");
        }
        assert_eq!(clean.to_string(), "2026-03-01T00:00:00.000Z");
    }
}

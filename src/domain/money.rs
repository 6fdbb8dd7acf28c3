//! US dollars, counted in millionths so that sums are exact.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::ids::{AutomationId, OrganizationId};
use super::text::{clip, plain};
use super::time::Timestamp;

const MICROS: f64 = 1e6;
const MAX_DOLLARS: f64 = 1e9;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Usd(i64);

/// The automation or organization whose monthly budget a cost counts against.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Payer {
    Automation(AutomationId),
    Organization(OrganizationId),
}

impl Payer {
    pub fn as_str(&self) -> &str {
        match self {
            Self::Automation(id) => id.as_str(),
            Self::Organization(id) => id.as_str(),
        }
    }
}

impl Usd {
    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    pub const fn micros(self) -> i64 {
        self.0
    }

    pub fn dollars(self) -> f64 {
        self.0 as f64 / MICROS
    }
}

/// Money set aside for one step, and what the step has used of it.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reservation {
    pub amount: Usd,
    pub at: Timestamp,
    known: Usd,
    /// The most that the calls can have cost whose real cost is not known.
    unknown: Usd,
    /// The part of `unknown` that is for the latest call.
    at_stake: Usd,
    /// The part of `unknown` that is for calls which are still open. It is not stored: after a restart
    /// nothing can close them, so their stakes stay spent.
    #[serde(skip)]
    in_flight: Usd,
    /// Something without a price was used, so nothing of the amount is given back.
    pub unpriced: bool,
}

impl Reservation {
    pub fn new(amount: Usd, at: Timestamp) -> Self {
        let none = Usd(0);
        Self { amount, at, known: none, unknown: none, at_stake: none, in_flight: none, unpriced: false }
    }

    pub fn left(self) -> Usd {
        (self.amount - self.known - self.unknown).max(Usd(0))
    }

    /// Counts a call at its highest possible cost, until `learn` replaces that with the real one.
    pub fn stake(&mut self, most: Usd) {
        (self.unknown, self.at_stake) = (self.unknown + most, most);
    }

    pub fn learn(&mut self, cost: Usd) {
        (self.known, self.unknown, self.at_stake) = (self.known + cost, self.unknown - self.at_stake, Usd(0));
    }

    /// Replaces the latest stake with a closer bound, for a call whose price is not known.
    pub fn narrow(&mut self, most: Usd) {
        (self.unknown, self.at_stake) = (self.unknown - self.at_stake + most, Usd(0));
    }

    /// Counts one of several simultaneous calls at its highest possible cost, until `close` is given that stake.
    pub fn open(&mut self, stake: Usd) {
        (self.unknown, self.in_flight) = (self.unknown + stake, self.in_flight + stake);
    }

    /// Replaces a stake with the call's cost. If that is not known, the whole stake stays spent.
    pub fn close(&mut self, stake: Usd, cost: Option<Usd>) {
        self.in_flight = (self.in_flight - stake).max(Usd(0));
        if let Some(cost) = cost {
            (self.known, self.unknown) = (self.known + cost, (self.unknown - stake).max(Usd(0)));
        }
    }

    /// Adds what was spent of a part of this reservation that was managed apart.
    #[must_use]
    pub fn including(self, part: Self) -> Self {
        Self { known: self.known + part.known, unknown: self.unknown + part.unknown, ..self }
    }

    pub fn in_flight(self) -> Usd {
        self.in_flight
    }

    pub fn unknown(self) -> Usd {
        if self.unpriced { self.unknown + self.left() } else { self.unknown }
    }

    pub fn spent(self) -> Usd {
        self.known + self.unknown()
    }
}

impl std::ops::Add for Usd {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl std::ops::Sub for Usd {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl std::fmt::Display for Usd {
    /// Cents, or two significant digits of an amount under a cent.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if (1..10_000).contains(&self.0) {
            let step = 10_i64.pow(self.0.ilog10().saturating_sub(1));
            write!(f, "${}", Self((self.0 + step / 2) / step * step).dollars())
        } else {
            write!(f, "${:.2}", self.dollars())
        }
    }
}

impl std::str::FromStr for Usd {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let amount = text.trim().trim_start_matches('$').trim_start();
        // A comma is taken only as a thousands mark: `1,5` might mean one and a half.
        let whole = amount.split('.').next().unwrap_or_default();
        let grouped = whole.split(',').skip(1).all(|group| group.len() == 3);
        match amount.replace(',', "").parse::<f64>() {
            Ok(dollars) if grouped && (0.0..=MAX_DOLLARS).contains(&dollars) => {
                Ok(Self((dollars * MICROS).round() as i64))
            }
            _ => Err(format!("`{}` is not an amount of dollars between 0 and 1,000,000,000", clip(text, 40))),
        }
    }
}

impl Serialize for Usd {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0 % 1_000_000 == 0 {
            serializer.serialize_i64(self.0 / 1_000_000)
        } else {
            serializer.serialize_f64(self.dollars())
        }
    }
}

impl<'de> Deserialize<'de> for Usd {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        plain(&Value::deserialize(deserializer)?).parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_read_as_people_type_them() {
        assert_eq!(" $1,250.50".parse(), Ok(Usd(1_250_500_000)));
        for typed in ["1,5", "-1", "NaN", "inf", ""] {
            assert!(typed.parse::<Usd>().is_err(), "{typed}");
        }
    }

    #[test]
    fn a_small_amount_never_shows_as_zero() {
        assert_eq!(Usd(400).to_string(), "$0.0004");
        assert_eq!(
            [1, 1_250, 9_969].map(|micros| Usd(micros).to_string()),
            ["$0.000001", "$0.0013", "$0.01"]
        );
        assert_eq!(Usd(40_000_000).to_string(), "$40.00");
    }
}

//! Tokens, and what they cost.

use serde::{Deserialize, Serialize};

use crate::domain::money::Usd;
use crate::domain::prices::Price;

/// Costs are summed in these parts of a millionth of a dollar, in which every rate for one token is whole.
const PARTS: i128 = 4_000_000;

/// The tokens of a call. Each token is in one member only.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Usage {
    pub input: u64,
    /// Thinking included.
    pub output: u64,
    pub cache_read: u64,
    /// Written to the cache for the provider's shortest time.
    pub cache_write: u64,
    pub cache_write_1h: u64,
    pub cache_write_12h: u64,
}

/// How long a request asks for its input to be cached. Longer is dearer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum CacheLifetime {
    #[default]
    Minutes,
    OneHour,
    TwelveHours,
}

impl Usage {
    pub(super) fn written(tokens: u64, lifetime: CacheLifetime) -> Self {
        match lifetime {
            CacheLifetime::Minutes => Self { cache_write: tokens, ..Self::default() },
            CacheLifetime::OneHour => Self { cache_write_1h: tokens, ..Self::default() },
            CacheLifetime::TwelveHours => Self { cache_write_12h: tokens, ..Self::default() },
        }
    }

    /// The dearest way in which a provider can bill this much input.
    pub(super) fn dearest_input(tokens: u64, lifetime: CacheLifetime, price: Price) -> Self {
        let others =
            [Self { input: tokens, ..Self::default() }, Self { cache_read: tokens, ..Self::default() }];
        others.into_iter().fold(Self::written(tokens, lifetime), |dearest, other| {
            if other.parts(price) > dearest.parts(price) { other } else { dearest }
        })
    }

    pub fn cache_writes(self) -> u64 {
        self.cache_write.saturating_add(self.cache_write_1h).saturating_add(self.cache_write_12h)
    }

    /// All input, cached or not.
    pub fn total_input(self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_writes())
    }

    /// Rounded up, so that many small calls never add up to nothing.
    pub(super) fn cost(self, price: Price) -> Usd {
        Usd::from_micros(((self.parts(price) + PARTS - 1) / PARTS).try_into().unwrap_or(i64::MAX))
    }

    /// How many more output tokens `money` buys, if it pays for these tokens at all.
    pub(super) fn output_within(self, money: Usd, price: Price) -> Option<u64> {
        let spare = i128::from(money.micros()) * PARTS - self.parts(price);
        let tokens = spare.checked_div(Self { output: 1, ..Self::default() }.parts(price));
        (spare >= 0).then(|| tokens.and_then(|tokens| tokens.try_into().ok()).unwrap_or(u64::MAX))
    }

    /// A cache price that was left out is the most that providers ask: a read costs as much as input, and a
    /// write 1.25 times as much. A write for an hour costs 2 times input, and one for twelve hours 2.5 times.
    fn parts(self, price: Price) -> i128 {
        let quarters = |rate: Usd, count: i128| i128::from(rate.micros()) * count;
        let write = price.cache_write.map_or(quarters(price.input, 5), |rate| quarters(rate, 4));
        let rated = [
            (self.input, quarters(price.input, 4)),
            (self.output, quarters(price.output, 4)),
            (self.cache_read, quarters(price.cache_read.unwrap_or(price.input), 4)),
            (self.cache_write, write),
            (self.cache_write_1h, write.max(quarters(price.input, 8))),
            (self.cache_write_12h, write.max(quarters(price.input, 10))),
        ];
        rated.into_iter().map(|(tokens, rate)| i128::from(tokens) * rate).sum()
    }

    pub(super) fn combine(self, other: Self, with: fn(u64, u64) -> u64) -> Self {
        Self {
            input: with(self.input, other.input),
            output: with(self.output, other.output),
            cache_read: with(self.cache_read, other.cache_read),
            cache_write: with(self.cache_write, other.cache_write),
            cache_write_1h: with(self.cache_write_1h, other.cache_write_1h),
            cache_write_12h: with(self.cache_write_12h, other.cache_write_12h),
        }
    }
}

impl std::ops::Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }
}

//! A month's spend as one bar a day. Every measure is a percentage, so the chart stretches and its text does not.

use crate::domain::money::Usd;
use crate::domain::time::DAY;
use crate::manage::spend::{SpendTotal, SpendView};

/// No amount but zero is rendered lower than this.
const LEAST_HEIGHT: f64 = 0.8;
const CENT: i64 = 10_000;

pub struct SpendChart {
    /// Each line's distance from the top, and its amount.
    pub lines: Vec<(f64, String)>,
    pub bars: Vec<DayBar>,
    /// The width of each day's column.
    pub width: f64,
}

pub struct DayBar {
    /// The day of the month, from 1.
    pub day: usize,
    pub left: f64,
    pub height: f64,
    /// The top part of `height`.
    pub unsettled: f64,
    pub title: String,
}

/// The distance between lines: the least round amount of which four reach `most`.
fn interval(most: Usd) -> i64 {
    let powers = std::iter::successors(Some(CENT), |power| power.checked_mul(10));
    let mut round = powers.flat_map(|power| [1, 2, 5].map(|factor| power.saturating_mul(factor)));
    round.find(|step| step.saturating_mul(4) >= most.micros()).unwrap_or(i64::MAX)
}

impl SpendChart {
    pub fn of(spend: &SpendView) -> Self {
        let step = interval(spend.days.iter().map(|day| day.sum.spent_usd).max().unwrap_or_default());
        let height = |amount: Usd| match amount.micros() {
            ..=0 => 0.0,
            micros => (micros as f64 / step as f64 * 25.0).max(LEAST_HEIGHT),
        };
        let days = std::iter::successors(Some(spend.first_day), |day| Some(*day + DAY));
        let days: Vec<_> = days.take(31).filter(|day| day.month() == spend.month).collect();
        let width = 100.0 / days.len() as f64;
        let bars = days.iter().enumerate().map(|(index, at)| {
            let found = spend.days.iter().find(|spent| spent.day == at.format("%Y-%m-%d"));
            let SpendTotal { spent_usd, unsettled_usd } = found.map(|day| day.sum).unwrap_or_default();
            let of_which = if unsettled_usd.micros() > 0 {
                format!(", of which {unsettled_usd} unsettled")
            } else {
                String::new()
            };
            DayBar {
                day: index + 1,
                left: index as f64 * width,
                height: height(spent_usd),
                unsettled: height(unsettled_usd),
                title: format!("{}: {spent_usd}{of_which}", at.format("%-d %B")),
            }
        });
        let line = |count: i64| {
            let amount = Usd::from_micros(step.saturating_mul(count)).to_string();
            let short = amount.strip_suffix(".00").filter(|_| step >= 100 * CENT).unwrap_or(&amount);
            (100.0 - count as f64 * 25.0, short.to_owned())
        };
        Self { lines: (0..=4).map(line).collect(), bars: bars.collect(), width }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lines_are_round_amounts_that_reach_the_dearest_day() {
        for (most, step) in [("0", "0.01"), ("0.0004", "0.01"), ("4", "1"), ("4.01", "2"), ("81", "50")] {
            assert_eq!(Usd::from_micros(interval(most.parse().unwrap())), step.parse().unwrap(), "{most}");
        }
    }
}

//! Decisions over time as stacked bars. Every measure is a percentage, so a chart stretches and its text does not.

use crate::domain::outcome::Outcome;
use crate::domain::run_health::DAYS;
use crate::explain::overview::DecisionCounts;
use crate::pages::prelude::*;

/// The CSS class and the label of each part of a bar, from the bottom up.
pub const GROUPS: [(&str, &str); 5] = [
    ("started", "Started"),
    ("waiting", "Held or observed"),
    ("suppressed", "Suppressed"),
    ("failed", "Failed to start"),
    ("batched", "Batched"),
];
/// No count but zero is rendered lower than this.
const LEAST_HEIGHT: f64 = 1.0;

pub struct DecisionChart {
    pub bars: Vec<StackedBar>,
    /// The width of each column.
    pub width: f64,
    /// The count at the top of the chart.
    pub top: i64,
    pub totals: [i64; GROUPS.len()],
}

pub struct StackedBar {
    pub left: f64,
    /// The day, if the bar is the first of one.
    pub day: Option<String>,
    pub title: String,
    /// Each part's class, distance from the top, and height.
    pub parts: Vec<(&'static str, f64, f64)>,
}

fn grouped(bucket: &DecisionCounts) -> [i64; GROUPS.len()] {
    let mut counts = [0; GROUPS.len()];
    for (outcome, count) in &bucket.counts {
        let group = match outcome {
            Outcome::Started => 0,
            Outcome::Held | Outcome::WouldStart | Outcome::WouldBatch => 1,
            Outcome::Batched => 4,
            Outcome::FailedToStart => 3,
            _ => 2,
        };
        counts[group] += count;
    }
    counts
}

/// The least count that reaches `most` and whose quarters are round.
fn round_top(most: i64) -> i64 {
    let powers = std::iter::successors(Some(1_i64), |power| power.checked_mul(10));
    let mut tops = powers.flat_map(|power| [4, 8, 20].map(|factor| power.saturating_mul(factor)));
    tops.find(|top| *top >= most).unwrap_or(most)
}

impl DecisionChart {
    /// `directives` say how a bar's title gives its time.
    pub fn of(buckets: &[DecisionCounts], directives: &str) -> Self {
        let top = round_top(buckets.iter().map(|bucket| bucket.counts.values().sum()).max().unwrap_or(0));
        let (width, mut totals) = (100.0 / buckets.len().max(1) as f64, [0; GROUPS.len()]);
        let bar = |(index, bucket): (usize, &DecisionCounts)| {
            let (mut parts, mut words, mut base) = (Vec::new(), Vec::new(), 100.0);
            for (group, count) in grouped(bucket).into_iter().enumerate().filter(|(_, count)| *count > 0) {
                let height = (count as f64 / top as f64 * 100.0).max(LEAST_HEIGHT);
                (base, totals[group]) = (base - height, totals[group] + count);
                parts.push((GROUPS[group].0, base, height));
                words.push(format!("{count} {}", GROUPS[group].1.to_lowercase()));
            }
            let words = if words.is_empty() { "no decisions".to_owned() } else { words.join(", ") };
            StackedBar {
                left: index as f64 * width,
                day: (bucket.from.format("%H") == "00").then(|| bucket.from.format("%a %-d")),
                title: format!("{}: {words}", bucket.from.format(directives)),
                parts,
            }
        };
        let bars = buckets.iter().enumerate().map(bar).collect();
        Self { bars, width, top, totals }
    }

    /// Each line's distance from the top, and its count.
    pub fn lines(&self) -> Vec<(i64, i64)> {
        (0..=4).map(|quarter| (100 - quarter * 25, self.top / 4 * quarter)).collect()
    }

    pub fn total(&self) -> i64 {
        self.totals.iter().sum()
    }
}

/// An automation's week, the size of a word.
#[derive(Template)]
#[template(path = "explaining/activity.html")]
pub struct ActivityChart {
    chart: DecisionChart,
    observed: i64,
}

impl ActivityChart {
    pub fn of(days: &[DecisionCounts]) -> Self {
        let observed = days.iter().filter_map(|day| day.counts.get(&Outcome::WouldStart)).sum();
        Self { chart: DecisionChart::of(days, "%a %-d %b"), observed }
    }

    fn caption(&self) -> String {
        match (self.chart.totals[0], self.observed) {
            (0, observed @ 1..) => format!("{observed} would start"),
            (started, _) => format!("{} in {DAYS} days", counted(started, "run")),
        }
    }
}

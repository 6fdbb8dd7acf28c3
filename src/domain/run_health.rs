//! How runs ended: counts, the failure rate and durations, worked out from groups of similar runs.

use std::collections::BTreeMap;

use serde::Serialize;

use super::outcome::RunStatus;
use super::time::{DAY, Timestamp};

/// How many UTC days the overview and run health cover, today included.
pub const DAYS: u32 = 7;

/// The start of the days that are covered.
pub fn first_day(now: Timestamp) -> Timestamp {
    now.start_of_day() - DAY * (DAYS - 1)
}

/// Numbers durations so that those in one band differ by less than a tenth, or by less than 10 ms.
pub fn band(millis: i64) -> i64 {
    if millis < 100 {
        return millis / 10;
    }
    let digits = millis.ilog10() + 1;
    i64::from(digits) * 100 + millis / 10_i64.pow(digits - 2)
}

/// Runs that ended alike and took about as long. A negative number of runs takes some back.
#[derive(Debug, Clone, Copy, Default)]
pub struct RunGroup {
    pub runs: i64,
    pub total_millis: i64,
    pub longest_millis: i64,
}

impl RunGroup {
    pub fn add(&mut self, other: Self) {
        self.runs += other.runs;
        self.total_millis += other.total_millis;
        self.longest_millis = self.longest_millis.max(other.longest_millis);
    }

    fn mean(self) -> i64 {
        self.total_millis / self.runs
    }

    /// `longest_millis` may be of a run that was taken back, which matters most when only one is left.
    fn longest(self) -> i64 {
        if self.runs == 1 { self.total_millis } else { self.longest_millis }
    }
}

/// Groups of runs by their ending and their band of duration.
pub type RunGroups = BTreeMap<(RunStatus, i64), RunGroup>;

/// How the runs of the last days ended.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunHealth {
    /// Runs made from this time on are counted.
    pub since: Timestamp,
    /// How many have each ending. A run that was resumed counts once, under its latest ending.
    pub counts: BTreeMap<RunStatus, i64>,
    /// How many runs are waiting to try a step again, whenever they were made.
    pub retrying: i64,
    /// The share, from 0 to 1, that failed or timed out. Like the durations, it leaves out skipped and cancelled runs.
    pub failure_rate: Option<f64>,
    pub median_millis: Option<i64>,
    pub slowest_millis: Option<i64>,
}

impl RunHealth {
    pub fn of(since: Timestamp, groups: &RunGroups, retrying: i64) -> Self {
        let (mut counts, mut bands) = (BTreeMap::new(), BTreeMap::<i64, RunGroup>::new());
        for (&(status, band), &group) in groups.iter().filter(|(_, group)| group.runs > 0) {
            *counts.entry(status).or_default() += group.runs;
            if !matches!(status, RunStatus::Skipped | RunStatus::Cancelled) {
                bands.entry(band).or_default().add(group);
            }
        }
        let judged: i64 = bands.values().map(|group| group.runs).sum();
        let failed = judged - counts.get(&RunStatus::Success).copied().unwrap_or(0);
        let duration_at = |rank: i64| {
            let mut passed = 0;
            let holds_rank = |group: &&RunGroup| {
                passed += group.runs;
                rank < passed
            };
            bands.values().find(holds_rank).map(|group| group.mean())
        };
        let middle = duration_at((judged - 1) / 2).zip(duration_at(judged / 2));
        Self {
            since,
            counts,
            retrying,
            failure_rate: (judged > 0).then(|| failed as f64 / judged as f64),
            median_millis: middle.map(|(lower, upper)| lower.midpoint(upper)),
            slowest_millis: bands.values().next_back().map(|group| group.longest()),
        }
    }

    /// Whether at least half of the runs failed.
    pub fn is_failing(&self) -> bool {
        self.failure_rate.is_some_and(|rate| rate >= 0.5)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(15), failure_persistence: None, ..Config::default() })]

        #[test]
        fn the_slowest_is_exact_and_the_median_is_within_a_tenth(
            mut durations in prop::collection::vec(prop_oneof![0..300_i64, 0..100_000_000_i64], 1..80),
        ) {
            let mut groups = RunGroups::new();
            for &millis in &durations {
                let run = RunGroup { runs: 1, total_millis: millis, longest_millis: millis };
                groups.entry((RunStatus::Success, band(millis))).or_default().add(run);
            }
            let health = RunHealth::of(Timestamp::from_seconds(0), &groups, 0);

            durations.sort_unstable();
            let median = durations[(durations.len() - 1) / 2].midpoint(durations[durations.len() / 2]);
            prop_assert_eq!(health.slowest_millis, durations.last().copied());
            prop_assert!((health.median_millis.unwrap() - median).abs() <= median / 10 + 10);
        }
    }
}

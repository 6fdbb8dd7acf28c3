//! How many pull requests were opened, merged and closed in a period, and what each merged one cost.

use serde::Serialize;

use crate::domain::money::Usd;

/// How many UTC days an automation's own figures cover, including today.
pub const DAYS: u32 = 30;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PullRequestCounts {
    pub opened: i64,
    /// Merged in the period, whenever they were opened.
    pub merged: i64,
    /// Closed without a merge in the period, and not reopened since.
    pub closed: i64,
    /// Opened in the period, and still open.
    pub open: i64,
    /// Opened in the period, and their host has not said what became of them.
    pub unknown: i64,
    /// Runs that pushed to a pull request which an earlier run had opened.
    pub follow_ups: i64,
}

impl std::ops::Add for PullRequestCounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            opened: self.opened + other.opened,
            merged: self.merged + other.merged,
            closed: self.closed + other.closed,
            open: self.open + other.open,
            unknown: self.unknown + other.unknown,
            follow_ups: self.follow_ups + other.follow_ups,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PullRequestTotals {
    #[serde(flatten)]
    pub counts: PullRequestCounts,
    /// All that was charged in the period, also for runs that failed or opened nothing.
    pub spent_usd: Usd,
    /// `None` if nothing was merged, or if no cost was recorded.
    pub cost_per_merged_usd: Option<Usd>,
    /// Whether part of what was charged is a reservation, so that both amounts are the most they can have been.
    pub cost_unknown: bool,
}

impl PullRequestTotals {
    pub fn of(counts: PullRequestCounts, spent: Usd, cost_unknown: bool) -> Self {
        let can_divide = counts.merged > 0 && spent > Usd::default();
        let cost_per_merged_usd = can_divide.then(|| Usd::from_micros(spent.micros() / counts.merged));
        Self { counts, spent_usd: spent, cost_per_merged_usd, cost_unknown }
    }

    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        let cost_unknown = self.cost_unknown || other.cost_unknown;
        Self::of(self.counts + other.counts, self.spent_usd + other.spent_usd, cost_unknown)
    }
}

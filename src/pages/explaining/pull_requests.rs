//! The words in which pages say what became of pull requests, and what they cost.

use crate::domain::pull_requests::PullRequestStatus;
use crate::domain::pull_requests::totals::PullRequestTotals;
use crate::manage::pull_requests::PullRequestWithRuns;
use crate::pages::prelude::*;

impl Badge for PullRequestStatus {
    fn badge(&self) -> (&'static str, &'static str) {
        match self {
            Self::Open => ("busy", "Open"),
            Self::Merged => ("good", "Merged"),
            Self::Closed => ("muted", "Closed"),
            Self::Unknown => ("warn", "Not known"),
        }
    }
}

/// A cost in words that never pass an unknown one off as known.
pub trait CostInWords {
    fn cost_in_words(&self) -> String;
}

impl CostInWords for PullRequestTotals {
    fn cost_in_words(&self) -> String {
        match self.cost_per_merged_usd {
            Some(cost) if self.cost_unknown => format!("At most {cost}"),
            Some(cost) => cost.to_string(),
            None if self.counts.merged == 0 => "None merged".to_owned(),
            None => "Unknown".to_owned(),
        }
    }
}

impl CostInWords for PullRequestWithRuns {
    fn cost_in_words(&self) -> String {
        match self.cost_usd {
            Some(cost) if self.cost_unknown => format!("At most {cost}"),
            Some(cost) => cost.to_string(),
            None => "Unknown".to_owned(),
        }
    }
}

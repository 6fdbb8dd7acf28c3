//! What a backtest says of the pull requests that the real runs opened.

use serde::Serialize;

use crate::domain::text::counted;
use crate::engine::backtest::{Doubt, Loss, Losses};
use crate::manage::pull_requests::{self, PullRequestView};
use crate::store::catalog::Catalog;

const MAX_LISTED: usize = 100;

#[derive(Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LostPullRequests {
    /// Merged pull requests that would not have been opened.
    pub merged: i64,
    /// Merged pull requests for which that cannot be told.
    pub cannot_tell: i64,
    /// Pull requests that would not have been opened, and that are still open or whose status is not known.
    pub undecided: i64,
    /// Up to 100 of all three, in that order.
    pub items: Vec<LostPullRequest>,
    /// The host's word for them.
    #[serde(skip)]
    noun: &'static str,
    /// Whether there was anything to lose.
    #[serde(skip)]
    has_merged: bool,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LostPullRequest {
    #[serde(flatten)]
    pub pull_request: PullRequestView,
    /// Why it cannot be told. `None` if it would not have been opened.
    pub doubt: Option<Doubt>,
    pub reason: &'static str,
}

fn reason(doubt: Option<Doubt>) -> &'static str {
    match doubt {
        None => "The run that opened it would not have started.",
        Some(Doubt::EventNotTried) => "The event behind it could not be tried.",
        Some(Doubt::AnotherRun) => {
            "Its run would not have started, but another might have done the same work."
        }
        Some(Doubt::RunAgain) => "It came from Run again, of a run that would not have started.",
        Some(Doubt::FollowUp) => "A run that pushed to it later would not have started.",
        Some(Doubt::OtherWork) => "Its run would have had another template or other inputs.",
    }
}

impl LostPullRequests {
    pub fn of(catalog: &Catalog, losses: &Losses) -> Self {
        let listed = |loss: &Loss| LostPullRequest {
            pull_request: pull_requests::view(catalog, loss.pull_request.clone()),
            doubt: loss.doubt,
            reason: reason(loss.doubt),
        };
        let items = Vec::from_iter(losses.listed().into_iter().take(MAX_LISTED).map(listed));
        Self {
            merged: losses.merged(),
            cannot_tell: losses.doubtful(),
            undecided: losses.undecided(),
            noun: items.first().map_or("pull request", |first| first.pull_request.noun),
            has_merged: losses.has_merged,
            items,
        }
    }

    /// Ends the sentence "Would have started …". `drops_runs` says whether fewer runs would have started.
    pub fn clause(&self, drops_runs: bool) -> String {
        let noun = format!("merged {}", self.noun);
        match self.merged {
            0 if drops_runs && self.has_merged && self.cannot_tell == 0 => {
                format!(", and would have lost no {noun}")
            }
            0 => String::new(),
            lost => format!(", and would have lost {}", counted(lost, &noun)),
        }
    }

    /// What the summary adds about those that may be losses too.
    pub fn caveats(&self) -> Vec<String> {
        let more = if self.merged > 0 { "more " } else { "" };
        let doubtful = (self.cannot_tell > 0).then(|| {
            let count = counted(self.cannot_tell, &format!("{more}merged {}", self.noun));
            format!("It cannot tell whether it would have lost {count}.")
        });
        let undecided = (self.undecided > 0).then(|| {
            let count = counted(self.undecided, &format!("{more}{}", self.noun));
            format!("It would not have opened {count} that may still be merged.")
        });
        doubtful.into_iter().chain(undecided).collect()
    }
}

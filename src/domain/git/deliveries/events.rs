//! What a delivery can say, in terms that are the same for every git host.

use crate::domain::git::{HostUser, PullRequest};
use crate::domain::ids::RunId;
use crate::domain::string_enum::string_enum;
use crate::domain::text::clip;
use crate::domain::time::Timestamp;

/// The repository that a delivery says it is about.
#[derive(Debug, Clone, Copy)]
pub struct RepositoryRef<'a> {
    pub full_name: &'a str,
    pub id: Option<i64>,
    pub default_branch: Option<&'a str>,
}

impl RepositoryRef<'_> {
    pub fn default_branch(self) -> Option<String> {
        self.default_branch.filter(|name| !name.is_empty()).map(|name| clip(name, 300))
    }
}

/// What any event says of itself.
#[derive(Debug, Clone, Default)]
pub struct EventOutline {
    pub event: String,
    pub action: Option<String>,
    /// Every name of an event that has several, the host's own first. Empty if `event` is the only one.
    pub event_names: Vec<String>,
    /// The same for the action.
    pub action_names: Vec<String>,
    pub sender: Option<String>,
    pub git_ref: Option<String>,
    /// The branch pushed to, run on, or, for a pull request, merged into.
    pub branch: Option<String>,
    pub head_sha: Option<String>,
    /// The number of its issue or pull request.
    pub number: Option<String>,
    /// Set if that is a pull request, on a host that numbers those apart from its issues.
    pub is_numbered_apart: bool,
    pub title: Option<String>,
    /// Which release, workflow, check, label, comment or review it is about.
    pub about: Option<String>,
    /// The run whose comment this is.
    pub written_by: Option<RunId>,
}

/// The issue or pull request of an event.
#[derive(Debug, Clone)]
pub struct Thread {
    pub number: Option<u64>,
    pub title: Option<String>,
    pub body: Option<String>,
    pub url: Option<String>,
    /// `None` for an issue.
    pub branches: Option<ThreadBranches>,
}

#[derive(Debug, Clone)]
pub struct ThreadBranches {
    pub base: Option<String>,
    pub head: Option<String>,
}

/// A workflow run or a pipeline that failed.
#[derive(Debug, Clone)]
pub struct FailedRun {
    /// Its id in the host's API.
    pub id: u64,
    pub attempt: Attempt,
    pub timed_out: bool,
    /// What started it: `push`, `pull_request`, `schedule`, or the host's word for anything else.
    pub event: String,
    pub workflow_name: String,
    pub workflow_path: String,
    pub branch: RunBranch,
    pub head_sha: String,
    /// The pull request that it ran for, unless that is known to be closed.
    pub pull_request: Option<u64>,
    /// Whether it is known to have run the code of another repository.
    pub fork: bool,
    pub url: Option<String>,
    pub actor: Option<String>,
}

/// What tells one failure of a run from the next, after the run was tried again.
#[derive(Debug, Clone)]
pub enum Attempt {
    Numbered(u64),
    /// The host numbers no attempts. This is its text for when the run ended.
    EndedAt(Option<String>),
}

/// How much a delivery says of the branch that a run was on.
#[derive(Debug, Clone)]
pub enum RunBranch {
    Named(String),
    /// A pull request's branch. The delivery may be out of date about the pull request, or name a commit that is not
    /// on the branch.
    Unconfirmed(String),
    /// Only the ref that the host keeps for a pull request. The host must be asked whose branch that is.
    Unknown(String),
}

/// A change to the labels of an open issue.
#[derive(Debug, Clone)]
pub struct Labelling {
    pub issue: u64,
    pub title: String,
    /// As it was written, hidden text included.
    pub body: String,
    pub url: String,
    pub labels: AddedLabels,
    pub actor: HostUser,
    /// `None` if the host's time for the issue need not move when its labels change.
    pub at: Option<Timestamp>,
}

#[derive(Debug, Clone)]
pub enum AddedLabels {
    Each(Vec<String>),
    /// The labels that the issue now has. One of them may have been added, or another removed.
    OneOf(Vec<String>),
}

string_enum! {
    FeedbackKind {
        ChangesRequested = "changes_requested",
        Review = "review",
        Comment = "comment",
    }
}

/// A new review of a pull request, or a new comment on one.
#[derive(Debug, Clone)]
pub struct Feedback {
    pub number: u64,
    pub title: String,
    pub kind: FeedbackKind,
    /// The host's id for the review or the comment, if it has one.
    pub id: Option<String>,
    /// As it was written, hidden text included.
    pub body: String,
    pub actor: HostUser,
    /// `None` if the delivery leaves it out.
    pub pull_request: Option<PullRequest>,
}

/// A pull request was merged, closed or reopened.
#[derive(Debug, Clone)]
pub struct PullRequestChange {
    pub number: u64,
    pub state: PullRequestState,
    /// When it happened, by the host's clock.
    pub at: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PullRequestState {
    Merged,
    /// Closed without being merged.
    Closed,
    Reopened,
}

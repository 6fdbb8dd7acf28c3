//! The one comment that tells whoever asked for work how their request stands.

pub(crate) mod posting;
pub(crate) mod stage;
pub(crate) mod wording;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::jira::IssueKey;
use super::sources::{Channel, Facts, SourceKind};
use super::steps::{StepKind, Steps};

/// What a request was made on, and so where its comment goes. The names of the variants are stored.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Place {
    Issue(u64),
    PullRequest(u64),
    /// Only the diagnosis of a failed CI run is on a commit.
    Commit(String),
    Jira(IssueKey),
}

impl Place {
    /// `None` if the facts are not those of a request.
    pub fn of(facts: &Facts) -> Option<Self> {
        let number = || facts.placeholder_keys(&Value::Null)["number"].as_u64();
        match facts.source() {
            SourceKind::IssueLabel => number().map(Self::Issue),
            SourceKind::PrFeedback => number().map(Self::PullRequest),
            _ => facts.jira_issue().cloned().map(Self::Jira),
        }
    }
}

/// Whether a source's events are requests that somebody waits to hear about.
pub fn is_request(source: SourceKind) -> bool {
    matches!(source, SourceKind::IssueLabel | SourceKind::PrFeedback)
        || source.descriptor().channel == Channel::Tracker
}

/// Whether a template writes to its repository. One that only tells people elsewhere leaves no status comment.
pub fn acts_on_repository(steps: &Steps) -> bool {
    steps.with_tools().iter().any(|(_, step)| matches!(step.kind(), StepKind::Publish | StepKind::Comment))
}

//! What a sample of a git host is made from, and the trait by which each host writes it as a delivery.

use serde_json::Value;

use super::scene::Scene;
use crate::domain::git::deliveries::FeedbackKind;
use crate::domain::git::{HostAnswer, PullRequest};
use crate::domain::invalid::Invalid;
use crate::domain::sources::host_events;
use crate::domain::sources::sample::{Specimen, Surroundings, Typed};
use crate::domain::time::Timestamp;

/// How one kind of host writes its deliveries.
pub(super) trait SampleFormat {
    /// Asks for as much of a workflow as this host tells.
    fn workflow(&self, around: &Surroundings<'_>, typed: &mut Typed<'_>) -> Workflow;

    fn failed_run(&self, scene: &Scene, run: &Run, typed: &mut Typed<'_>) -> Result<Specimen, Invalid>;

    fn labelling(&self, scene: &Scene, labelling: &Labelling, typed: &mut Typed<'_>) -> Specimen;

    fn feedback(&self, scene: &Scene, feedback: &Feedback, typed: &mut Typed<'_>) -> Specimen;

    /// The actions that an event can have, if those are known.
    fn actions_of(&self, event: &str) -> Option<Vec<&'static str>> {
        host_events::actions_of(event)
    }

    fn any_event(&self, scene: &Scene, event: &AnyEvent<'_>, typed: &mut Typed<'_>) -> Specimen;
}

/// What is not told is empty.
#[derive(Default)]
pub(super) struct Workflow {
    pub name: String,
    pub path: String,
}

impl Workflow {
    pub(super) fn file_name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

pub(super) struct Run {
    pub id: u64,
    pub workflow: Workflow,
    pub event: String,
    pub conclusion: String,
    pub actor: Value,
    /// The pull request that it ran for. For a push, one that is open from the same branch, at the same commit.
    pub pull: PullRequest,
}

impl Run {
    pub(super) fn is_for_pull_request(&self) -> bool {
        self.event == "pull_request"
    }

    /// What the host would say if it were asked about the pull request.
    pub(super) fn answer(&self) -> Option<HostAnswer> {
        self.is_for_pull_request().then(|| HostAnswer::PullRequestRun(Some(self.pull.clone()), None))
    }
}

/// An issue or a pull request, and who did something to it.
pub(super) struct Deed {
    pub number: u64,
    pub title: String,
    /// It has a `login`, and may have an `id`.
    pub sender: Value,
}

pub(super) struct Labelling {
    pub deed: Deed,
    pub label: String,
    pub at: Timestamp,
}

pub(super) struct Feedback {
    pub deed: Deed,
    pub kind: FeedbackKind,
    /// The review's or the comment's.
    pub id: u64,
    pub text: String,
    pub branch: String,
}

pub(super) struct AnyEvent<'a> {
    pub deed: Deed,
    pub name: &'a str,
    /// The action that was typed, or that the filters ask for.
    pub action: Option<&'a str>,
    /// The action that stands in if there is none, unless the event never has one.
    pub made_up_action: Option<&'a str>,
    pub git_ref: String,
    /// Whether the filters ask for a branch.
    pub is_on_a_branch: bool,
}

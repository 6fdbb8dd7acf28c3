//! Gitea's deliveries, which are GitHub's but for labels, reviews and workflow runs.

use serde_json::json;

use super::format::{AnyEvent, Feedback, Labelling, Run, SampleFormat, Workflow};
use super::github::{self, GitHub};
use super::scene::Scene;
use crate::domain::git::HostAnswer;
use crate::domain::git::deliveries::FeedbackKind;
use crate::domain::invalid::Invalid;
use crate::domain::sources::sample::{Specimen, Surroundings, Typed};

const PULL_PAGE: &str = "pulls";

pub(super) const GITEA: Gitea = Gitea { headers: &["x-github-event", "x-gitea-event"] };

pub(super) struct Gitea {
    /// Those that name the event.
    pub headers: &'static [&'static str],
}

impl SampleFormat for Gitea {
    fn workflow(&self, around: &Surroundings<'_>, typed: &mut Typed<'_>) -> Workflow {
        GitHub.workflow(around, typed)
    }

    fn failed_run(&self, scene: &Scene, run: &Run, typed: &mut Typed<'_>) -> Result<Specimen, Invalid> {
        let mut body = github::workflow_run(scene, run, typed)?;
        let mut git_ref = format!("refs/heads/{}", scene.branch);
        if run.is_for_pull_request() {
            git_ref = format!("refs/pull/{}/head", run.pull.number);
            body["workflow_run"]["head_branch"] = "".into();
        }
        body["workflow_run"]["path"] = format!("{}@{git_ref}", run.workflow.file_name()).into();
        Ok(github::delivery(self.headers, "workflow_run", body, run.answer()))
    }

    fn labelling(&self, scene: &Scene, labelling: &Labelling, typed: &mut Typed<'_>) -> Specimen {
        let mut body = github::labelled_issue(scene, labelling, typed);
        body["action"] = "label_updated".into();
        let answer = HostAnswer::Labelling(Some((labelling.label.clone(), 1)));
        github::delivery(self.headers, "issues", body, Some(answer))
    }

    fn feedback(&self, scene: &Scene, feedback: &Feedback, typed: &mut Typed<'_>) -> Specimen {
        let review = |kind: &str| {
            let members =
                json!({ "action": "reviewed", "review": { "type": kind, "content": feedback.text } });
            github::body(scene, &feedback.deed.sender, members)
        };
        let (event, mut body) = match feedback.kind {
            FeedbackKind::ChangesRequested => {
                ("pull_request_rejected", review("pull_request_review_rejected"))
            }
            FeedbackKind::Review => ("pull_request_comment", review("pull_request_review_comment")),
            FeedbackKind::Comment => ("issue_comment", github::comment(scene, feedback, PULL_PAGE, typed)),
        };
        body["pull_request"] = github::pull_request(scene, feedback, PULL_PAGE, typed);
        github::delivery(self.headers, event, body, None)
    }

    fn any_event(&self, scene: &Scene, event: &AnyEvent<'_>, typed: &mut Typed<'_>) -> Specimen {
        github::delivery(self.headers, event.name, github::any_body(scene, event, PULL_PAGE, typed), None)
    }
}

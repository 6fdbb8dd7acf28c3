//! Forgejo's deliveries, which are Gitea's but for workflow runs.

use serde_json::json;

use super::format::{AnyEvent, Feedback, Labelling, Run, SampleFormat, Workflow};
use super::gitea::Gitea;
use super::github;
use super::scene::{self, Scene};
use crate::domain::invalid::Invalid;
use crate::domain::sources::sample::{Specimen, Surroundings, Typed};

const HEADERS: &[&str] = &["x-github-event", "x-gitea-event", "x-forgejo-event"];
const AS_GITEA: Gitea = Gitea { headers: HEADERS };

pub(super) struct Forgejo;

impl SampleFormat for Forgejo {
    fn workflow(&self, around: &Surroundings<'_>, typed: &mut Typed<'_>) -> Workflow {
        Workflow { path: github::workflow_file(around, typed), ..Workflow::default() }
    }

    fn failed_run(&self, scene: &Scene, run: &Run, _typed: &mut Typed<'_>) -> Result<Specimen, Invalid> {
        let pretty_ref =
            if run.is_for_pull_request() { format!("#{}", run.pull.number) } else { scene.branch.clone() };
        let own = json!({
            "id": run.id,
            "workflow_id": run.workflow.file_name(),
            "trigger_user": run.actor,
            "prettyref": pretty_ref,
            "commit_sha": run.pull.head_sha,
            "is_fork_pull_request": run.pull.fork,
            "trigger_event": run.event,
            "status": if run.conclusion == "timed_out" { "failure" } else { &run.conclusion },
            "html_url": format!("{}/actions/runs/{}", scene.url, run.id),
            "repository": github::repository(scene),
        });
        Ok(github::delivery(
            HEADERS,
            "action_run_failure",
            json!({ "action": "failure", "run": own }),
            run.answer(),
        ))
    }

    fn labelling(&self, scene: &Scene, labelling: &Labelling, typed: &mut Typed<'_>) -> Specimen {
        AS_GITEA.labelling(scene, labelling, typed)
    }

    fn feedback(&self, scene: &Scene, feedback: &Feedback, typed: &mut Typed<'_>) -> Specimen {
        AS_GITEA.feedback(scene, feedback, typed)
    }

    /// Forgejo tells of a workflow run only when it has ended, under an event that says how.
    fn any_event(&self, scene: &Scene, event: &AnyEvent<'_>, typed: &mut Typed<'_>) -> Specimen {
        let ending = match (event.name.strip_prefix("action_run_"), event.action) {
            (Some(ending), _) => ending,
            (None, _) if event.name != "workflow_run" => return AS_GITEA.any_event(scene, event, typed),
            (None, Some(ending @ ("failure" | "success"))) => ending,
            (None, None | Some("completed")) => typed.made_up("failure", "success"),
            (None, Some(_)) => {
                return Specimen::Impossible(
                    "Forgejo tells of a workflow run only when it has completed.".to_owned(),
                );
            }
        };
        let run = json!({
            "trigger_user": event.deed.sender,
            "prettyref": scene.branch,
            "commit_sha": scene::commit(typed),
            "repository": github::repository(scene),
        });
        github::delivery(
            HEADERS,
            &format!("action_run_{ending}"),
            json!({ "action": ending, "run": run }),
            None,
        )
    }
}

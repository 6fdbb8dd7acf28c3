//! Each git host's delivery for a workflow run or a pipeline that failed.

use serde_json::{Value, json};

use super::repository::{self, Scene};
use super::{Specimen, Surroundings, Typed, gitlab};
use crate::domain::git::{HostAnswer, HostKind, PullRequest};
use crate::domain::invalid::{Invalid, read};
use crate::domain::pattern::WorkflowPatterns;

const WORKFLOWS: &str = ".github/workflows";

/// What every host says of a run.
struct Run {
    scene: Scene,
    id: u64,
    event: String,
    conclusion: String,
    commit: String,
    actor: Value,
    /// The pull request that it ran for. For a push, one that is open from the same branch.
    pull: PullRequest,
}

impl Run {
    fn is_for_pull_request(&self) -> bool {
        self.event == "pull_request"
    }

    /// What the host would say if it were asked about the pull request.
    fn answer(&self) -> Option<HostAnswer> {
        self.is_for_pull_request().then(|| HostAnswer::PullRequestRun(self.pull.clone(), None))
    }
}

fn workflow_file(around: &Surroundings<'_>, typed: &mut Typed<'_>) -> String {
    let usual = format!("{WORKFLOWS}/ci.yml");
    let patterns = read::<WorkflowPatterns>(&around.filters["workflowPatterns"]).ok();
    let other = patterns.filter(|patterns| !patterns.selects(&usual));
    let default = other.and_then(|patterns| patterns.examples().into_iter().next()).unwrap_or(usual);
    let path = typed.field("workflowPath", "Workflow file", &default);
    if path.contains('/') { path } else { format!("{WORKFLOWS}/{path}") }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub(super) fn sample(around: &Surroundings<'_>, typed: &mut Typed<'_>) -> Result<Specimen, Invalid> {
    let usual = around.listed("events").first().copied().unwrap_or("push");
    let event = typed.choice("event", "Started by", &["push", "pull_request", "schedule"], usual);
    let scene = Scene::new(around, typed, true);
    let path = if scene.host == HostKind::GitLab { String::new() } else { workflow_file(around, typed) };
    let name = match scene.host {
        HostKind::Forgejo => String::new(),
        HostKind::GitLab => typed.free("workflowName", "Pipeline name", "Pipeline"),
        HostKind::GitHub | HostKind::Gitea => typed.free("workflowName", "Workflow name", "CI"),
    };
    let commit = repository::commit(typed);
    let pull = PullRequest {
        number: typed.number("pullRequestNumber", 1)?,
        open: true,
        merged: false,
        fork: typed.flag("fork")?,
        branch: scene.branch.clone(),
        head_sha: commit.clone(),
        base: scene.default_branch.clone(),
        url: String::new(),
        ended_at: None,
    };
    let run = Run {
        actor: json!({ "login": typed.free("actor", "Actor", "someone") }),
        id: typed.number("githubRunId", 1001)?,
        conclusion: typed.get("conclusion").unwrap_or_else(|| "failure".to_owned()),
        scene,
        event,
        commit,
        pull,
    };
    Ok(match run.scene.host {
        HostKind::GitHub | HostKind::Gitea => workflow_run(&run, typed, &name, &path)?,
        HostKind::Forgejo => action_run(&run, &path),
        HostKind::GitLab => pipeline(&run, typed, &name),
    })
}

fn workflow_run(run: &Run, typed: &mut Typed<'_>, name: &str, path: &str) -> Result<Specimen, Invalid> {
    let Run { scene, id, pull, .. } = run;
    let mut own = json!({
        "id": id,
        "event": run.event,
        "status": "completed",
        "conclusion": run.conclusion,
        "run_attempt": typed.number("runAttempt", 1)?,
        "head_branch": scene.branch,
        "head_sha": run.commit,
        "html_url": format!("{}/actions/runs/{id}", scene.url),
        "actor": run.actor,
    });
    if !scene.is_gitea() {
        // A push to the branch of an open pull request lists that too.
        let is_listed = run.is_for_pull_request() || typed.made_up(false, true);
        own["pull_requests"] = if is_listed { json!([{ "number": pull.number }]) } else { json!([]) };
        own["head_repository"] =
            json!({ "full_name": if pull.fork { "someone/fork" } else { &scene.full_name } });
        (own["name"], own["path"]) = (name.into(), path.into());
    } else if run.is_for_pull_request() {
        own["path"] = format!("{}@refs/pull/{}/head", file_name(path), pull.number).into();
        own["head_branch"] = "".into();
    } else {
        own["path"] = format!("{}@refs/heads/{}", file_name(path), scene.branch).into();
    }
    let body =
        json!({ "action": "completed", "workflow": { "name": name, "path": path }, "workflow_run": own });
    let answer = run.answer().filter(|_| scene.is_gitea());
    Ok(scene.delivery("workflow_run", scene.body(run.actor.clone(), body), answer))
}

fn action_run(run: &Run, path: &str) -> Specimen {
    let Run { scene, id, pull, .. } = run;
    let mut own = json!({
        "id": id,
        "workflow_id": file_name(path),
        "trigger_user": run.actor,
        "prettyref": scene.branch,
        "commit_sha": run.commit,
        "is_fork_pull_request": pull.fork,
        "trigger_event": run.event,
        "status": if run.conclusion == "timed_out" { "failure" } else { &run.conclusion },
        "html_url": format!("{}/actions/runs/{id}", scene.url),
        "repository": scene.body(Value::Null, json!({}))["repository"],
    });
    if run.is_for_pull_request() {
        own["prettyref"] = format!("#{}", pull.number).into();
    }
    scene.delivery("action_run_failure", json!({ "action": "failure", "run": own }), run.answer())
}

fn pipeline(run: &Run, typed: &Typed<'_>, name: &str) -> Specimen {
    let Run { scene, id, pull, .. } = run;
    let is_failed = matches!(run.conclusion.as_str(), "failure" | "timed_out");
    let mut body = json!({ "object_attributes": {
        "id": id,
        "name": name,
        "ref": scene.branch,
        "sha": run.commit,
        "source": if run.is_for_pull_request() { "merge_request_event" } else { &run.event },
        "status": if is_failed { "failed" } else { &run.conclusion },
        "url": format!("{}/-/pipelines/{id}", scene.url),
    } });
    if run.is_for_pull_request() {
        let project = typed.made_up(1, 2);
        body["merge_request"] = json!({
            "iid": pull.number,
            "state": "opened",
            "source_branch": scene.branch,
            "source_project_id": if pull.fork { project + 2 } else { project },
            "target_project_id": project,
        });
    }
    gitlab::delivery(gitlab::body(scene, &run.actor, "pipeline", body), run.answer())
}
